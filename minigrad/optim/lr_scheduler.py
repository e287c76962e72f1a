"""Schedules for the learning rate. Call `scheduler.step()` after the optimiser's steps."""

import copy
import functools
import inspect
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from minigrad.optim.optimizer import Optimizer
from minigrad.switch import F
from minigrad.tensors.core import Tensor
from minigrad.tensors.missing import missing_from

__all__ = [
    "CosineAnnealingLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR",
    "ReduceLROnPlateau", "StepLR",
]  # fmt: skip
__getattr__ = missing_from(__name__)


def _per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries: give one, or one per group ({count})")
    return values


def _whole_or_none(step: F) -> F:
    """A scheduler's `step`, made to undo itself if it fails or is interrupted."""

    @functools.wraps(step)
    def undoing(self: "LRScheduler", *args: Any, **kwargs: Any) -> None:
        attributes, rates = vars(self).copy(), self._rates()
        try:
            step(self, *args, **kwargs)
        except BaseException:
            vars(self).update(attributes)
            self._set_rates(rates)
            raise

    return cast(F, undoing)


class LRScheduler:
    """Sets the rate of each group at each `step`. To write your own, define `get_lr`."""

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

    @_whole_or_none
    def step(self, epoch: Any = None) -> None:
        """Go on to the next epoch, or jump to the one given."""
        if epoch is not None and epoch % 1:
            message = "step(x) jumps to epoch x. Use step(): only ReduceLROnPlateau takes a loss."
            warnings.warn(message, stacklevel=3)
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        self._last_lr: list[float] = self._rates()

    def state_dict(self) -> dict[str, Any]:
        """All attributes but the optimiser."""
        return {name: copy.copy(x) for name, x in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on what `state_dict` returned."""
        if "last_epoch" not in state_dict:
            raise ValueError("this is no scheduler's state dict: pass what state_dict() returned")
        # If the optimiser was loaded before this was built, building it has reset the rates.
        was_reset = self._rates() == getattr(self, "_last_lr", None)
        vars(self).update({name: copy.copy(x) for name, x in state_dict.items()})
        if was_reset:
            self._set_rates(self._last_lr)


_LRScheduler = LRScheduler  # PyTorch has both names


class _Relative(LRScheduler):
    """Changes the present rate by a ratio, so it combines with other schedulers and with edits."""

    eta_min = 0.0

    def _factor(self, epoch: int) -> float:
        """The share of the first rate that is left at an epoch, both counted from `eta_min`."""
        raise NotImplementedError

    def _ratio(self, epoch: int) -> float:
        if self._step_count == 1:  # a resumed optimiser already has its rate
            return self._factor(0) if epoch == 0 else 1
        return self._factor(epoch) / self._factor(epoch - 1)

    def _scaled(self, rates: list[float], factor: float) -> list[float]:
        return [self.eta_min + (lr - self.eta_min) * factor for lr in rates]

    def _get_closed_form_lr(self) -> list[float]:
        return self._scaled(self.base_lrs, self._factor(self.last_epoch))

    def get_lr(self) -> list[float]:
        try:
            return self._scaled(self._rates(), self._ratio(self.last_epoch))
        except ZeroDivisionError:  # no ratio leads up from a factor of 0
            return self._get_closed_form_lr()


class StepLR(_Relative):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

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
    """Takes the rate down to `eta_min` along half a cosine, over `T_max` epochs."""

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
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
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


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` epochs."""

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

    @_whole_or_none
    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Go on to the next epoch, given this one's metric, such as the validation loss."""
        value = float(metrics.item() if isinstance(metrics, Tensor) else metrics)
        margin = -self.threshold if self.mode == "min" else self.threshold
        goal = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if value < goal if self.mode == "min" else value > goal:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            for i, group in enumerate(self.optimizer.param_groups):
                least = self.min_lrs[min(i, len(self.min_lrs) - 1)]  # groups may have been added
                if group["lr"] - (lower := max(group["lr"] * self.factor, least)) > self.eps:
                    group["lr"] = lower
        self._last_lr = self._rates()
