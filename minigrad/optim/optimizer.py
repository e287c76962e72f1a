"""What all optimisers share: groups of parameters, their state, and the guards on a step."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from minigrad.engine.mode import enable_grad, grad_mode
from minigrad.ops.memory import all_finite
from minigrad.tensors import updates
from minigrad.tensors.anomaly import NonFiniteError
from minigrad.tensors.core import Tensor
from minigrad.tensors.storage import LOCK

__all__ = ["Optimizer"]

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Tensor]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group]


def _with_numbers(group: Group) -> Group:
    """A setting may be a tensor, whose type must not become that of the parameters."""
    if Tensor not in map(type, group.values()):
        return group
    return {name: x.item() if type(x) is Tensor else x for name, x in group.items()}


class Optimizer:
    """Updates parameters from their gradients: all of them, or none if one would overflow.

    To write your own, define `update`.
    """

    def __init__(self, params: Params, defaults: Group) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, State] = {}
        self._warned = False
        if not isinstance(params, Iterable) or isinstance(params, Tensor):
            raise TypeError("an optimiser takes a list of tensors: pass model.parameters() or [w]")
        items: list[Any] = list(params)
        if not items:
            raise ValueError(
                "the optimiser got no parameters. A module's own tensors must be nn.Parameter, "
                "and a generator such as model.parameters() can be used only once."
            )
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters with settings of their own, as in `{"params": [w], "lr": 0.1}`."""
        given = param_group["params"]
        params = [given] if isinstance(given, Tensor) else list(given)
        for p in params:
            if not isinstance(p, Tensor):
                raise TypeError(f"an optimiser updates tensors, not {type(p).__name__}")
            if not p.is_leaf:
                raise ValueError(
                    f"this tensor is the result of {p.grad_fn}, and only leaves get a .grad. "
                    "Set the flag last, as in (randn(3) * 0.1).requires_grad_()."
                )
        if any(not set(params).isdisjoint(group["params"]) for group in self.param_groups):
            raise ValueError("a parameter is in two groups: keep it in the one that should apply")
        if unknown := param_group.keys() - {"params", "name", *self.defaults}:
            raise TypeError(f"{type(self).__name__} has no setting {unknown.pop()!r}")
        group = {**self.defaults, **param_group, "params": list(dict.fromkeys(params))}
        self._check(group)
        self.param_groups.append(group)

    def _check(self, group: Group) -> None:
        for name in group.keys() & {"lr", "eps", "alpha", "momentum", "weight_decay"}:
            if not 0 <= group[name] < math.inf:
                raise ValueError(f"{name} must be a number of at least 0, not {group[name]}")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, before the next backward pass adds to them."""
        for group in self.param_groups:
            updates.zero_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, for its loss."""
        loss = None if closure is None else enable_grad(closure)()
        with LOCK:  # another thread's step must not come between the read and the write
            grad_mode.run(False, self._step)
        return loss

    def _step(self) -> None:
        groups = map(_with_numbers, self.param_groups)
        work = [(p, group) for group in groups for p in group["params"] if p.grad is not None]
        params = [p for p, _ in work]
        if not any(map(updates.has_new_grad, params)):
            raise RuntimeError(
                "step() found no gradients. Call loss.backward() after zero_grad() and before "
                "step(), and check that the loss is computed from this optimiser's parameters."
            )
        if not self._warned and any(map(updates.has_carried_over_grad, params)):
            self._warned = True
            warnings.warn(
                "this step's gradients were added to those of the step before. "
                "Call optimizer.zero_grad() before each backward().",
                stacklevel=4,
            )
        writes, started = [], {}
        for p, group in work:
            state = self.state.get(p, {})
            new, new_state = self.update(p, p.grad, state, group)
            if not (all_finite(new) and all(map(all_finite, new_state.values()))):
                self._check_divergence(p, new, new_state, group)
            writes.append((p, new))
            if new_state.keys() <= state.keys():
                writes += [(state[name], value) for name, value in new_state.items()]
            else:
                started[p] = {**state, **{name: x.clone() for name, x in new_state.items()}}
        updates.assign_all(writes, lambda: self.state.update(started), add_up=True)
        updates.mark_grads_used(params)

    def _check_divergence(self, p: Tensor, new: Tensor, state: State, group: Group) -> None:
        # An entry that was infinite on purpose, such as a mask, may stay so.
        kept = ~new.isfinite() & (new == p)
        if all((x.isfinite() | kept).all() for x in (new, *state.values())):
            return
        raise NonFiniteError(
            f"training has diverged: this step would make {p.name or 'a parameter'} of shape "
            f"{p.shape} NaN or infinite, so no weight was changed. Try a lower learning rate than "
            f"{group['lr']:g}, or scale the inputs to about 1. If a gradient was NaN from the "
            "start, autograd.detect_anomaly() finds the op."
        )

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        """A parameter's next value and next state, given its gradient. It must change nothing.

        The state is empty at first. Nothing in here is recorded.
        """
        raise NotImplementedError("an optimiser needs a method update(p, g, state, group)")

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"
