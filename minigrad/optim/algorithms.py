"""The update rules."""

from minigrad.optim.optimizer import Group, Optimizer, Params, State
from minigrad.tensors.core import Tensor
from minigrad.tensors.creation import tensor, zeros_like

__all__ = ["SGD", "Adam", "AdamW", "RMSprop"]


def _decayed(p: Tensor, g: Tensor, group: Group) -> Tensor:
    return g.add(p, alpha=group["weight_decay"]) if group["weight_decay"] else g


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

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g = _decayed(p, g, group)
        if group["momentum"]:
            momentum, share = group["momentum"], 1 - group["dampening"]
            speed = (momentum * state["momentum_buffer"]).add(g, alpha=share) if state else g
            g = g.add(speed, alpha=momentum) if group["nesterov"] else speed
            state = {"momentum_buffer": speed}
        return p.add(g, alpha=-group["lr"]), state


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

    def _decay(self, p: Tensor, g: Tensor, group: Group) -> tuple[Tensor, Tensor]:
        return p, _decayed(p, g, group)

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        (p, g), (beta1, beta2) = self._decay(p, g, group), group["betas"]
        state = state or {
            "step": tensor(0.0),
            "exp_avg": zeros_like(p),
            "exp_avg_sq": zeros_like(p),
        }
        step = state["step"] + 1
        mean = (beta1 * state["exp_avg"]).add(g, alpha=1 - beta1)
        square = (beta2 * state["exp_avg_sq"]).add(g * g, alpha=1 - beta2)
        # Both averages started at 0, and are too small by these factors.
        first, second = 1 - beta1 ** step.item(), (1 - beta2 ** step.item()) ** 0.5
        direction = mean / (square.sqrt() + group["eps"] * second)
        state = {"step": step, "exp_avg": mean, "exp_avg_sq": square}
        return p.add(direction, alpha=-group["lr"] * second / first), state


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

    def _decay(self, p: Tensor, g: Tensor, group: Group) -> tuple[Tensor, Tensor]:
        return p * (1 - group["lr"] * group["weight_decay"]), g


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

    def update(self, p: Tensor, g: Tensor, state: State, group: Group) -> tuple[Tensor, State]:
        g, alpha, state = _decayed(p, g, group), group["alpha"], dict(state)
        square = state["square_avg"] = alpha * state.get("square_avg", 0) + (1 - alpha) * g * g
        if group["centered"]:
            mean = state["grad_avg"] = alpha * state.get("grad_avg", 0) + (1 - alpha) * g
            square = (square - mean * mean).clamp(min=0)  # rounding can take it below 0
        g = g / (square.sqrt() + group["eps"])
        if momentum := group["momentum"]:
            g = state["momentum_buffer"] = momentum * state.get("momentum_buffer", 0) + g
        return p.add(g, alpha=-group["lr"]), state
