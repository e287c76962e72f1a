"""Schedules for the learning rate. Call `scheduler.step()` after the optimiser's steps."""

import copy
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from minigrad.optim.optimizer import Optimizer
from minigrad.state.frames import warn
from minigrad.utils.overrides import Subclassable

__all__ = [
    "CosineAnnealingLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR",
    "OneCycleLR", "ReduceLROnPlateau", "StepLR",
]  # fmt: skip

_Schedule: TypeAlias = Callable[[int], float]


def _per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries: give one, or one per group ({count})")
    return values


class LRScheduler(Subclassable):
    """The base class of schedulers, which set each group's learning rate at each `step()`.

    To write your own, define `get_lr`, which returns a rate for each group. It may use
    `self.last_epoch`, the count of steps, and `self.base_lrs`, the rates at the start.
    """

    _not_called = "_initial_step _update_lr"

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        groups = optimizer.param_groups
        if last_epoch != -1 and not all("initial_lr" in group for group in groups):
            raise KeyError("last_epoch needs initial_lr: load the optimiser's state dict first")
        self.optimizer, self.last_epoch, self._step_count = optimizer, last_epoch, 0
        self.base_lrs: list[Any] = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        self.step()

    def get_lr(self) -> list[float]:
        """Work out each group's rate for `self.last_epoch`. It is for `step` to call."""
        raise NotImplementedError("a scheduler needs a method get_lr()")

    def _get_closed_form_lr(self) -> list[float]:
        return self.get_lr()

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[float]) -> None:
        for group, lr in zip(self.optimizer.param_groups, list(rates), strict=True):
            group["lr"] = lr

    def get_last_lr(self) -> list[float]:
        """Each group's rate, as the last `step` left it."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or jump to the one given."""
        if epoch is not None and epoch % 1:
            warn("step(x) jumps to epoch x. Use step(): only ReduceLROnPlateau takes a loss.")
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        self._last_lr: list[float] = self._rates()
        self.optimizer._rates_from = "schedule" if self.last_epoch else "new schedule"

    def state_dict(self) -> dict[str, Any]:
        """All attributes but the optimiser."""
        return {name: copy.copy(x) for name, x in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on what `state_dict` returned."""
        if "last_epoch" not in state_dict:
            raise ValueError("this is no scheduler's state dict: pass what state_dict() returned")
        # If the optimiser was loaded before this was built, building it has reset the rates.
        is_loaded = self.optimizer._rates_from == "checkpoint"
        was_reset = not is_loaded and self._rates() == getattr(self, "_last_lr", None)
        vars(self).update({name: copy.copy(x) for name, x in state_dict.items()})
        if was_reset:
            self._set_rates(self._last_lr)


_LRScheduler = LRScheduler  # PyTorch has both names


class _Relative(LRScheduler):
    """Changes the present rate by a ratio, so it combines with other schedulers and with edits."""

    eta_min = 0.0

    def _factor(self, epoch: int) -> float:
        """The fraction of the first rate that is left at an epoch, both counted from `eta_min`."""
        raise NotImplementedError

    def _ratio(self, epoch: int) -> float:
        if self._step_count == 1:  # a resumed optimiser already has its rate
            return self._factor(0) if epoch == 0 else 1
        return self._factor(epoch) / self._factor(epoch - 1)

    def _scaled(self, rates: list[float], factor: float) -> list[float]:
        return [self.eta_min + (lr - self.eta_min) * factor for lr in rates]

    def _get_closed_form_lr(self) -> list[float]:
        return self._scaled(self.base_lrs, self._factor(self.last_epoch))

    def _lacks_a_rate_to_go_on_from(self) -> bool:
        """Whether the optimiser is fresh though the schedule is not, or its rate has run out."""
        if self.last_epoch:
            return self._rates() == self.base_lrs
        # A warm-up that has just been built also has a rate of 0, which must stay.
        is_warming_up = self.optimizer._rates_from == "new schedule"
        return max(self._rates()) <= self.eta_min and not is_warming_up

    def get_lr(self) -> list[float]:
        if self._step_count == 1 and self._lacks_a_rate_to_go_on_from():
            return self._get_closed_form_lr()
        try:
            return self._scaled(self._rates(), self._ratio(self.last_epoch))
        except ZeroDivisionError:  # No ratio leads up from a factor of 0, so add the difference.
            pairs = zip(self._rates(), self._get_closed_form_lr())
            return [lr - self.eta_min + new for lr, new in pairs]


class StepLR(_Relative):
    """Multiplies the learning rate by `gamma` every `step_size` epochs.

    >>> optimizer = optim.SGD([mg.zeros(1)], lr=1.0)
    >>> scheduler = optim.lr_scheduler.StepLR(optimizer, step_size=2)
    >>> for epoch in range(5):
    ...     print(round(optimizer.param_groups[0]["lr"], 3), end=" ")
    ...     scheduler.step()
    1.0 1.0 0.1 0.1 0.01
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _ratio(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(_Relative):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(n for at, n in self.milestones.items() if at <= epoch)

    def _ratio(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Relative):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _ratio(self, epoch: int) -> float:
        return self.gamma if self._step_count > 1 else 1


class LinearLR(_Relative):
    """Takes the rate from `start_factor` to `end_factor` times itself, in a straight line."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        done = min(epoch, self.total_iters) / max(self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * done


class CosineAnnealingLR(_Relative):
    """Lowers the learning rate to `eta_min` along half a cosine, over `T_max` epochs.

    At epoch `t` it is `eta_min + (lr - eta_min) * (1 + cos(pi * t / T_max)) / 2`.

    >>> optimizer = optim.SGD([mg.zeros(1)], lr=1.0)
    >>> scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)
    >>> for epoch in range(5):
    ...     print(round(optimizer.param_groups[0]["lr"], 3), end=" ")
    ...     scheduler.step()
    1.0 0.854 0.5 0.146 0.0
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2


class LambdaLR(LRScheduler):
    """Sets the rate to the first one times `lr_lambda(epoch)`."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Schedule | Sequence[_Schedule], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = _per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * f(self.last_epoch) for lr, f in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        """Of a callable object it holds the attributes, and of a function nothing."""
        states = [None if inspect.isroutine(f) else dict(vars(f)) for f in self.lr_lambdas]
        return {**super().state_dict(), "lr_lambdas": states}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for f, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if state:
                vars(f).update(state)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})


class OneCycleLR(LRScheduler):
    """Raises the learning rate to `max_lr` and then anneals it. Step it after each batch.

    The rate starts at `max_lr / div_factor`, peaks after the fraction `pct_start` of `total_steps`,
    and ends `final_div_factor` times below its start. Momentum moves the opposite way, between
    `max_momentum` and `base_momentum`. With `three_phase`, the rate first returns to its start.

    >>> optimizer = optim.SGD([mg.zeros(1)], lr=1.0)
    >>> scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 1.0, 5, pct_start=0.4)
    >>> for epoch in range(5):
    ...     print(round(optimizer.param_groups[0]["lr"], 3), end=" ")
    ...     scheduler.step()
    0.04 1.0 0.75 0.25 0.0
    """

    _not_called = "_anneal_func _annealing_cos _annealing_linear"

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = total = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        if total < 1 or not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                "OneCycleLR needs total_steps, or epochs and steps_per_epoch; a pct_start from 0 "
                "to 1; and 'cos' or 'linear' as anneal_strategy"
            )
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("this optimiser has no momentum: pass cycle_momentum=False")
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        # Each turning point is a step, with the keys of a group's rate and momentum there.
        peak = pct_start * total - 1
        self._turns = [(0.0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
        self._turns += [(2 * peak, "initial_lr", "max_momentum")] * three_phase
        self._turns += [(total - 1, "min_lr", "max_momentum")]
        given = {"max_lr": max_lr, "base_momentum": base_momentum, "max_momentum": max_momentum}
        for i, group in enumerate(optimizer.param_groups if last_epoch == -1 else []):
            group |= {name: _per_group(optimizer, name, x)[i] for name, x in given.items()}
            group["initial_lr"] = group["max_lr"] / div_factor
            group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step, groups, turns = self.last_epoch, self.optimizer.param_groups, self._turns
        if step > self.total_steps:
            raise ValueError(f"OneCycleLR has used up its {self.total_steps} steps: give it more")
        phase = next(((a, b) for a, b in pairwise(turns) if step <= b[0]), turns[-2:])
        (start, old_lr, old_beta), (end, new_lr, new_beta) = phase
        done = (step - start) / (end - start) if end != start else 1
        left = (1 + math.cos(math.pi * done)) / 2 if self._anneal_func_type == "cos" else 1 - done
        for g in groups if self.cycle_momentum else []:
            beta = g[new_beta] + (g[old_beta] - g[new_beta]) * left
            g |= {"betas": (beta, g["betas"][1])} if "betas" in g else {"momentum": beta}
        return [g[new_lr] + (g[old_lr] - g[new_lr]) * left for g in groups]

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.get_lr()  # This puts the momentum back too.


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the learning rate by `factor` once a metric has stopped improving.

    Call `step(metric)` after each epoch. The rate falls after more than `patience` epochs in which
    the metric was not better than its best by `threshold`. Use `mode="max"` if higher is better.

    >>> optimizer = optim.SGD([mg.zeros(1)], lr=1.0)
    >>> scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    >>> for epoch in range(5):
    ...     print(round(optimizer.param_groups[0]["lr"], 3), end=" ")
    ...     scheduler.step(0.7)
    1.0 1.0 1.0 0.1 0.1
    """

    _not_called = "_init_is_better _reset in_cooldown"

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or factor >= 1:
            raise ValueError("mode is 'min' or 'max', threshold_mode 'rel' or 'abs', factor < 1")
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode, self.eps = threshold, threshold_mode, eps
        self.cooldown, self.min_lrs = cooldown, _per_group(optimizer, "min_lr", min_lr)
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best, self._last_lr = math.inf if mode == "min" else -math.inf, self._rates()

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Go on to the next epoch, given this one's metric, such as the validation loss."""
        value = float(metrics.item() if hasattr(metrics, "item") else metrics)
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            self._reduce_lr(self.last_epoch)
        self._last_lr = self._rates()

    def _is_better(self, a: float, best: float) -> bool:
        # A relative threshold is a fraction of the best value's magnitude, whatever its sign.
        is_relative = self.threshold_mode == "rel" and math.isfinite(best)
        margin = self.threshold * (abs(best) if is_relative else 1)
        return a < best - margin if self.mode == "min" else a > best + margin

    def _reduce_lr(self, epoch: int) -> None:
        for i, group in enumerate(self.optimizer.param_groups):
            least = self.min_lrs[min(i, len(self.min_lrs) - 1)]  # Groups may have been added.
            if group["lr"] - (lower := max(group["lr"] * self.factor, least)) > self.eps:
                group["lr"] = lower
