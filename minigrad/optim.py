"""Optimisers, with PyTorch's formulas and defaults."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from minigrad.core.anomaly import NonFiniteError
from minigrad.core.graph import CARRIED, USED, ZEROED
from minigrad.core.mode import enable_grad, quiet
from minigrad.core.tensors import Tensor, clear_grads
from minigrad.ops.kernels import all_finite
from minigrad.ops.op import Array

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group]


class Optimizer:
    """Updates parameters from their gradients: all of them, or none if one would overflow."""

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
            clear_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, for its loss."""
        loss = None if closure is None else enable_grad(closure)()
        if quiet().run(self._step) and not self._warned:
            self._warned = True
            warnings.warn(
                "this step's gradients were added to those of the step before. "
                "Call optimizer.zero_grad() before each backward().",
                stacklevel=2,
            )
        return loss

    def _step(self) -> bool:
        """Take a step, and tell whether it used gradients that an earlier one had used."""
        updates, found, carried, states = [], False, False, self.state
        for group in self.param_groups:
            for p in group["params"]:
                if (grad := p._grad) is None:
                    continue
                if isinstance(grad, Tensor):
                    grad = grad._read()
                old, stage = p._read(), p._node.stage
                new, state = self._update(old, grad, states.get(p) if states else None, group)
                if new.dtype is not old.dtype:  # the state may be of an older type
                    new = new.astype(old.dtype)
                if not all_finite(new) or (state and not all(map(all_finite, state.values()))):
                    self._check_divergence(p, new, state, group)
                if stage != ZEROED or grad.any():
                    found, carried = True, carried or (stage == CARRIED and grad.any())
                updates.append((p, old, new, state))
        if not found:
            raise RuntimeError(
                "step() found no gradients. Call loss.backward() after zero_grad() and before "
                "step(), and check that the loss is computed from this optimiser's parameters."
            )
        for p, old, new, state in updates:
            if p._alias is None:
                p._value = new
            else:  # if it shares its entries with another parameter, both steps count
                p._replace(new if p._read() is old else new + (p._read() - old))
            p._node.stage = USED
            if state:
                states[p] = state
        return carried

    def _check_divergence(self, p: Tensor, new: Array, state: State | None, group: Group) -> None:
        # An entry that was infinite on purpose, such as a mask, may stay so.
        kept = np.isinf(new) & (new == p._read())
        if all(np.all(np.isfinite(x) | kept) for x in (new, *(state or {}).values())):
            return
        raise NonFiniteError(
            f"training has diverged: this step would make {p.name or 'a parameter'} of shape "
            f"{p.shape} NaN or infinite, so no weight was changed. Try a lower learning rate than "
            f"{group['lr']:g}, or scale the inputs to about 1. If a gradient was NaN from the "
            "start, autograd.detect_anomaly() finds the op."
        )

    def _update(
        self, p: Array, g: Array, state: State | None, group: Group
    ) -> tuple[Array, State | None]:
        """A parameter's next value and state, in new arrays. A setting may be a tensor.

        Write `g * -lr + p` for `p - lr * g`: in that order NumPy reuses the temporary array.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def _decayed(p: Array, g: Array, group: Group) -> Array:
    return g + float(group["weight_decay"]) * p if group["weight_decay"] else g


class SGD(Optimizer):
    """Gradient descent, with momentum and weight decay if given."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        super().__init__(params, {**settings, "weight_decay": weight_decay, "nesterov": nesterov})

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening")

    def _update(
        self, p: Array, g: Array, state: State | None, group: Group
    ) -> tuple[Array, State | None]:
        g = _decayed(p, g, group)
        if group["momentum"]:
            momentum, share = float(group["momentum"]), 1 - float(group["dampening"])
            # The first is a copy, as the state is the user's to edit.
            speed = momentum * state["momentum_buffer"] + share * g if state else g.copy()
            g = g + momentum * speed if group["nesterov"] else speed
            state = {"momentum_buffer": speed}
        return g * -float(group["lr"]) + p, state


class Adam(Optimizer):
    """Steps by the running mean of the gradient over its running root mean square."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    def _check(self, group: Group) -> None:
        super()._check(group)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must be two numbers from 0 to below 1, not {group['betas']}")

    def _decay(self, p: Array, g: Array, group: Group) -> tuple[Array, Array]:
        return p, _decayed(p, g, group)

    def _update(
        self, p: Array, g: Array, state: State | None, group: Group
    ) -> tuple[Array, State | None]:
        (p, g), (beta1, beta2) = self._decay(p, g, group), map(float, group["betas"])
        step, mean, square = state.values() if state else (0, 0.0, 0.0)
        step += 1
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        # Both averages started at 0, and are too small by these factors.
        first, second = 1 - beta1**step, math.sqrt(1 - beta2**step)
        direction = mean / (np.sqrt(square) + float(group["eps"]) * second)
        state = {"step": step, "exp_avg": mean, "exp_avg_sq": square}
        return direction * (-float(group["lr"]) * second / first) + p, state


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, not through the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def _decay(self, p: Array, g: Array, group: Group) -> tuple[Array, Array]:
        return p * (1 - float(group["lr"] * group["weight_decay"])), g


class RMSprop(Optimizer):
    """Steps by the gradient over its running root mean square."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "momentum": momentum, "centered": centered})

    def _update(
        self, p: Array, g: Array, state: State | None, group: Group
    ) -> tuple[Array, State | None]:
        g, alpha, state = _decayed(p, g, group), float(group["alpha"]), dict(state or {})
        square = state["square_avg"] = alpha * state.get("square_avg", 0) + (1 - alpha) * g * g
        if group["centered"]:
            mean = state["grad_avg"] = alpha * state.get("grad_avg", 0) + (1 - alpha) * g
            square = square - mean * mean
        g = g / (np.sqrt(square) + float(group["eps"]))
        if momentum := float(group["momentum"]):
            g = state["momentum_buffer"] = momentum * state.get("momentum_buffer", 0) + g
        return g * -float(group["lr"]) + p, state
