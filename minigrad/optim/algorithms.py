"""The update rules that treat each entry of a parameter on its own."""

import difflib
import math
from typing import TypedDict, Unpack

from minigrad.ops.steps import add_normalized, average, average_square
from minigrad.optim.optimizer import Group, Optimizer, Params, State, misfit
from minigrad.tensors import Tensor, float64, tensor

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "RAdam", "RMSprop"]


class Flags(TypedDict, total=False):
    """What each optimiser here takes by keyword. PyTorch's last three change its speed alone."""

    maximize: bool
    foreach: bool | None
    fused: bool | None
    capturable: bool


class _BuiltIn(Optimizer):
    """An optimiser whose settings and state are known, and so can be checked."""

    _not_called = "_init_group"

    def __init__(self, params: Params, options: Flags, **settings: object) -> None:
        if unknown := options.keys() - Flags.__annotations__:
            raise TypeError(
                f"{type(self).__name__} takes {', '.join(settings)}, and no {unknown.pop()}"
            )
        super().__init__(params, {**settings, "maximize": options.get("maximize", False)})

    def _check_settings(self, group: Group) -> None:
        if missing := self.defaults.keys() - group.keys():
            raise misfit(f"it has no setting {min(missing)!r}")
        # A group may carry keys for the user's own code, but a near miss is surely a typo.
        for key in map(str, group.keys() - self.defaults.keys()):
            if meant := difflib.get_close_matches(key.lower(), self.defaults, cutoff=0.85):
                raise TypeError(f"{type(self).__name__} has no setting {key!r}: write {meant[0]!r}")
        for name in self.defaults.keys() - {"betas", "dampening"}:
            if isinstance(group[name], str | None) or not 0 <= group[name] < math.inf:
                raise ValueError(f"{name} must be a number of at least 0, not {group[name]!r}")
        betas = group["betas"] if "betas" in self.defaults else (0, 0)
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be two numbers from 0 to below 1, not {betas}")

    def _fitted(self, state: State, p: Tensor) -> State:
        for name, x in state.items():
            if isinstance(x, Tensor) and name != "step" and x.shape != p.shape:
                raise misfit(f"its {name} has shape {x.shape}, but the parameter has {p.shape}")
        return super()._fitted(state, p)


def _gradient(p: Tensor, g: Tensor, group: Group) -> Tensor:
    """The gradient to step against, with `maximize` and weight decay taken into account."""
    g = -g if group["maximize"] else g
    return g.add(p, alpha=group["weight_decay"]) if group["weight_decay"] else g


def _decay(p: Tensor, g: Tensor, group: Group) -> tuple[Tensor, Tensor]:
    """The parameter and the gradient after weight decay. AdamW's groups decouple the two."""
    if not group.get("decoupled_weight_decay"):
        return p, _gradient(p, g, group)
    return p * (1 - group["lr"] * group["weight_decay"]), -g if group["maximize"] else g


def _next_step(state: State) -> Tensor:
    return state["step"] + 1 if "step" in state else tensor(1.0, float64)


def _moments(g: Tensor, state: State, group: Group) -> State:
    """Adam's next state: the count of steps, and the running means of `g` and of its square."""
    beta1, beta2 = group["betas"]
    mean = average(state.get("exp_avg", 0), g, beta1)
    square = average_square(state.get("exp_avg_sq", 0), g, beta2)
    return {"step": _next_step(state), "exp_avg": mean, "exp_avg_sq": square}


class SGD(_BuiltIn):
    """Stochastic gradient descent: `p = p - lr * g`, for each parameter `p` with gradient `g`.

    With momentum it steps along a velocity instead: `v = momentum * v + g`, and `p = p - lr * v`.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        momentum: The fraction of the velocity that is kept at each step. 0.9 is usual.
        dampening: The velocity gains only `(1 - dampening) * g`.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        nesterov: Whether to look ahead, by stepping along `g + momentum * v`.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.SGD([w], lr=0.1)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.8000, -3.2000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        **options: Unpack[Flags],
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        super().__init__(params, options, **settings, weight_decay=weight_decay, nesterov=nesterov)

    def _check_settings(self, group: Group) -> None:
        super()._check_settings(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening")

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g, new = _gradient(p, g, group), {}
        if group["momentum"]:
            momentum, old = group["momentum"], state.get("momentum_buffer")
            velocity = g if old is None else (momentum * old).add(g, alpha=1 - group["dampening"])
            g = g.add(velocity, alpha=momentum) if group["nesterov"] else velocity
            new["momentum_buffer"] = velocity
        return p.add(g, alpha=-group["lr"]), new


class Adam(_BuiltIn):
    """Gradient descent with momentum and a step size for each entry. It is a good first choice.

    It keeps running averages `m` of the gradient and `v` of its square, and corrects both for
    having started at 0. Then `p = p - lr * m / (sqrt(v) + eps)`, which is a step of about `lr`.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        betas: The decay rates of the two running averages.
        eps: Added to the denominator, to avoid dividing by 0.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        amsgrad: Whether to divide by the largest `v` so far.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.Adam([w], lr=0.1)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.9000, -3.9000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        **options: Unpack[Flags],
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, options, **settings, amsgrad=amsgrad)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        (p, g), (beta1, beta2) = _decay(p, g, group), group["betas"]
        new = _moments(g, state, group)
        mean, square = new["exp_avg"], new["exp_avg_sq"]
        if group["amsgrad"]:
            square = new["max_exp_avg_sq"] = square.maximum(state.get("max_exp_avg_sq", 0))
        # Both averages started at 0, and are too small by these factors.
        step = new["step"].item()
        first, second = 1 - beta1**step, (1 - beta2**step) ** 0.5
        eps, lr = group["eps"] * second, group["lr"] * second / first
        return add_normalized(p, mean, square, eps, -lr), new


class AdamW(Adam):
    """Adam with decoupled weight decay, which shrinks the weights directly.

    Each step sets `p = p * (1 - lr * weight_decay)`, and then takes Adam's step. In `Adam` the
    decay joins the gradient instead, and is rescaled with it.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        betas: The decay rates of the two running averages.
        eps: Added to the denominator, to avoid dividing by 0.
        weight_decay: The rate at which the weights shrink.
        amsgrad: Whether to divide by the largest `v` so far.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.AdamW([w], lr=0.1, weight_decay=0.5)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.8500, -3.7000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Unpack[Flags],
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, **options)

    def _check_settings(self, group: Group) -> None:
        # The flag is saved with the group, so that `Adam` can go on from this optimiser's state.
        group["decoupled_weight_decay"] = True
        super()._check_settings(group)


class RAdam(_BuiltIn):
    """Rectified Adam, which needs no warm-up of the learning rate.

    While Adam's `v` rests on too few gradients, it steps by `lr * m` alone. After that it takes
    Adam's step, times a factor that rises toward 1.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        betas: The decay rates of the two running averages.
        eps: Added to the denominator, to avoid dividing by 0.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.RAdam([w], lr=0.1)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.8000, -3.2000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        **options: Unpack[Flags],
    ) -> None:
        super().__init__(params, options, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        (p, g), (beta1, beta2) = _decay(p, g, group), group["betas"]
        new = _moments(g, state, group)
        mean, square, step = new["exp_avg"], new["exp_avg_sq"], new["step"].item()
        lr, second = group["lr"] / (1 - beta1**step), 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        n = limit - 2 * step * beta2**step / second  # about how many gradients `square` rests on
        if n <= 5:
            return p.add(mean, alpha=-lr), new
        lr *= (second * (n - 4) * (n - 2) * limit / ((limit - 4) * (limit - 2) * n)) ** 0.5
        return add_normalized(p, mean, square, group["eps"], -lr), new


class Adamax(_BuiltIn):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square.

    With `u = max(beta2 * u, abs(g) + eps)` and Adam's `m`, it steps by `p = p - lr * m / u`.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        betas: The decay rates of the two running averages.
        eps: Added to the denominator, to avoid dividing by 0.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.Adamax([w], lr=0.1)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.9000, -3.9000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        **options: Unpack[Flags],
    ) -> None:
        super().__init__(params, options, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g, (beta1, beta2), step = _gradient(p, g, group), group["betas"], _next_step(state)
        mean = average(state.get("exp_avg", 0), g, beta1)
        peak = (g.abs() + group["eps"]).maximum(beta2 * state.get("exp_inf", 0))
        new = {"step": step, "exp_avg": mean, "exp_inf": peak}
        return p.add(mean / peak, alpha=-group["lr"] / (1 - beta1 ** step.item())), new


class RMSprop(_BuiltIn):
    """Divides each entry of the gradient by its running root mean square.

    With `v = alpha * v + (1 - alpha) * g**2`, it steps by `p = p - lr * g / (sqrt(v) + eps)`.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        alpha: The decay rate of the running average.
        eps: Added to the denominator, to avoid dividing by 0.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        momentum: As in `SGD`, applied to the scaled gradient.
        centered: Whether to divide by the standard deviation instead.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.RMSprop([w], lr=0.01)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.9000, -3.9000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        **options: Unpack[Flags],
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, options, **settings, momentum=momentum, centered=centered)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g = _gradient(p, g, group)
        square = average_square(state.get("square_avg", 0), g, group["alpha"])
        new = {"step": _next_step(state), "square_avg": square}
        if group["centered"]:
            mean = new["grad_avg"] = average(state.get("grad_avg", 0), g, group["alpha"])
            square = (square - mean * mean).clamp(min=0)  # rounding can take it below 0
        g = g / (square.sqrt() + group["eps"])
        if momentum := group["momentum"]:
            g = new["momentum_buffer"] = momentum * state.get("momentum_buffer", 0) + g
        return p.add(g, alpha=-group["lr"]), new


class Adagrad(_BuiltIn):
    """Divides each entry of the gradient by the root of the sum of its squares so far.

    With `s = s + g**2`, it steps by `p = p - lr * g / (sqrt(s) + eps)`. Entries that are seldom
    updated, such as the embeddings of rare words, keep taking large steps.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        lr_decay: After `t` steps, the rate is `lr / (1 + t * lr_decay)`.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        initial_accumulator_value: The value that `s` starts at.
        eps: Added to the denominator, to avoid dividing by 0.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.Adagrad([w], lr=0.1)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.9000, -3.9000])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        **options: Unpack[Flags],
    ) -> None:
        settings = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        settings["initial_accumulator_value"] = initial_accumulator_value
        super().__init__(params, options, **settings)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g, step = _gradient(p, g, group), _next_step(state)
        total = g * g + state.get("sum", group["initial_accumulator_value"])
        lr = group["lr"] / (1 + (step.item() - 1) * group["lr_decay"])
        return add_normalized(p, g, total, group["eps"], -lr), {"step": step, "sum": total}


class Adadelta(_BuiltIn):
    """RMSprop, scaled by the running root mean square of its own steps.

    With running averages `v` of `g**2` and `u` of `d**2`, it takes `d = g * sqrt((u + eps) /
    (v + eps))`, and steps by `p = p - lr * d`.

    Args:
        params: The tensors to train, such as `model.parameters()`, or a list of groups.
        lr: The learning rate.
        rho: The decay rate of both running averages.
        eps: It sets the size of the first steps, and avoids dividing by 0.
        weight_decay: Adds this times the parameter to its gradient, which is an L2 penalty.
        options: `maximize=True` climbs the gradient. PyTorch's speed flags change nothing.

    >>> w = mg.tensor([1.0, -4.0], requires_grad=True)
    >>> optimizer = optim.Adadelta([w], lr=1.0)
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([ 0.9968, -3.9968])
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        **options: Unpack[Flags],
    ) -> None:
        super().__init__(params, options, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g, rho, eps = _gradient(p, g, group), group["rho"], group["eps"]
        square = average_square(state.get("square_avg", 0), g, rho)
        delta = g * ((state.get("acc_delta", 0) + eps) / (square + eps)).sqrt()
        deltas = average_square(state.get("acc_delta", 0), delta, rho)
        new = {"step": _next_step(state), "square_avg": square, "acc_delta": deltas}
        return p.add(delta, alpha=-group["lr"]), new
