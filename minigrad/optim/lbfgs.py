"""L-BFGS and its line search: algorithms 7.4, 3.5 and 3.6 of Nocedal and Wright."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from minigrad.engine.mode import grad_mode
from minigrad.optim import optimizer
from minigrad.optim.optimizer import Group, Optimizer, Params, State
from minigrad.tensors import NonFiniteError, Tensor, as_tensor, cat, enable_grad, zeros_like
from minigrad.tensors.memory import updates


class LBFGS(Optimizer):
    """A quasi-Newton method, which converges quickly on a smooth loss over all the data.

    It steps by `p = p - t * H @ g`, where `H` is an estimate of the inverse Hessian from the last
    few gradients. It evaluates the loss many times, so call it as `step(closure)`.

    Args:
        params: The tensors to train, as one group.
        lr: The step length `t`, or the first one that the line search tries.
        max_iter: The most iterations in one call of `step`.
        max_eval: The most calls of the closure in one call of `step`: 1.25 * `max_iter` by default.
        tolerance_grad: It stops once no entry of the gradient is larger than this.
        tolerance_change: It stops once the loss or the parameters change by less than this.
        history_size: How many earlier gradients the estimate uses.
        line_search_fn: None, or "strong_wolfe", which is more reliable.

    >>> w = mg.zeros(2, requires_grad=True)
    >>> optimizer = optim.LBFGS([w])
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = ((w - mg.tensor([1.5, -4.0])) ** 2).sum()
    ...     loss.backward()
    ...     return loss
    >>> first_loss = optimizer.step(closure)
    >>> w.detach()
    tensor([ 1.5000, -4.0000])
    """

    _not_called = "_add_grad _clone_param _directional_evaluate _gather_flat_grad _set_param"

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        settings: Group = {"lr": lr, "max_iter": max_iter, "max_eval": max_eval}
        settings |= {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        settings |= {"history_size": history_size, "line_search_fn": line_search_fn}
        super().__init__(params, settings)

    def _check_settings(self, group: Group) -> None:
        if self.param_groups and group["params"] is not self.param_groups[0]["params"]:
            raise ValueError("LBFGS moves all parameters together: pass them as one group")
        if group["line_search_fn"] not in (None, "strong_wolfe") or not group["lr"] >= 0:
            raise ValueError("LBFGS needs lr >= 0, and None or 'strong_wolfe' as line_search_fn")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Make up to `max_iter` moves, or none if they diverge. Return the loss at the start."""
        if closure is None:
            raise TypeError(
                "LBFGS needs step(closure), where closure() calls zero_grad(), computes the loss, "
                "calls backward() and returns the loss"
            )
        group = optimizer.with_numbers(self.param_groups[0])
        first, start = group["params"][0], [(p, p.detach().clone()) for p in group["params"]]
        state = {"func_evals": 0, "n_iter": 0} | self.state[first]
        try:
            loss = grad_mode.run(False, self._minimize, enable_grad(closure), state, group)
        except NonFiniteError:  # The moves that led there were already on their way to infinity.
            updates.assign_all(start)
            raise
        self.state[first].update(state)
        return loss

    def _minimize(self, closure: Callable[[], Any], state: State, group: Group) -> Any:
        params, tolerance, losses = group["params"], group["tolerance_change"], []

        def evaluate() -> tuple[float, Tensor]:
            """The loss and the gradient of all parameters, as one vector."""
            losses.append(closure())
            state["func_evals"] += 1
            optimizer.use_gradients(self, params)
            grads = [zeros_like(p) if p.grad is None else p.grad for p in params]
            return as_tensor(losses[-1]).item(), cat([g.flatten() for g in grads])

        def move(t: float) -> None:
            for p, x, part in zip(params, start, d.split([p.numel() for p in params])):
                new = x.add(part.view_as(x), alpha=t)
                optimizer.check_divergence(p, new, (), group)
                p.copy_(new)

        def probe(t: float) -> _Point:
            move(t)
            loss, g = evaluate()
            return _Point(t, loss, g.dot(d).item(), g)

        loss, g = evaluate()
        for moves_left in reversed(range(group["max_iter"])):
            if g.abs().max() <= group["tolerance_grad"]:
                break
            d, t = _direction(g, state, group["history_size"]), group["lr"]
            if state["n_iter"] == 1:  # nothing is known of the curvature yet
                t *= min(1.0, 1 / g.abs().sum().item())
            state.update(d=d, t=t, prev_flat_grad=g, prev_loss=loss)
            start, here = [p.clone() for p in params], _Point(0, loss, g.dot(d).item(), g)
            if here.slope > -tolerance:
                break
            if group["line_search_fn"]:
                budget, finest = group["max_eval"] - len(losses), 1e-9 / d.abs().max().item()
                state["t"], loss, _, g = _line_search(probe, here, t, budget, finest)
            move(state["t"])
            if moves_left and not group["line_search_fn"]:
                loss, g = evaluate()
            stalled = (d * state["t"]).abs().max() <= tolerance or abs(loss - here.loss) < tolerance
            if stalled or len(losses) >= group["max_eval"]:
                break
        return losses[0]


def _direction(g: Tensor, state: State, history_size: int) -> Tensor:
    """Learn from the last move, and return `-g` times the estimate of the inverse Hessian."""
    state["n_iter"] += 1
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        return -g
    y, s = g - state["prev_flat_grad"], state["d"] * state["t"]
    if (curvature := y.dot(s)) > 1e-10:
        for name, x in ("old_dirs", y), ("old_stps", s), ("ro", 1 / curvature):
            state[name] = [*state[name], x][-history_size:]
        state["H_diag"] = curvature / y.dot(y)
    history, weights = list(zip(state["old_dirs"], state["old_stps"], state["ro"])), []
    d = -g
    for y, s, ro in reversed(history):
        weights.append(s.dot(d) * ro)
        d = d.sub(y, alpha=weights[-1])
    d = d * state["H_diag"]
    for y, s, ro in history:
        d = d.add(s, alpha=weights.pop() - y.dot(d) * ro)
    return as_tensor(d)


class _Point(NamedTuple):
    """The loss, its slope along the line and its gradient, at `t` times the direction."""

    t: float
    loss: float
    slope: float
    g: Tensor


def _interpolate(a: _Point, b: _Point, low: float, high: float) -> float:
    """The minimum of the cubic through two points, kept within bounds; or else their middle."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    try:
        d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
        d2 = math.sqrt(d1**2 - a.slope * b.slope)
        t = b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2))
    except (ArithmeticError, ValueError):
        t = math.nan
    return (low + high) / 2 if math.isnan(t) else min(max(t, low), high)


def _line_search(
    probe: Callable[[float], _Point], start: _Point, t: float, budget: int, finest: float
) -> _Point:
    """A point that meets the strong Wolfe conditions, or the best that `budget` probes find."""

    def is_lower(point: _Point) -> bool:  # a NaN loss is not
        return point.loss <= start.loss + 1e-4 * point.t * start.slope

    def is_flat(point: _Point) -> bool:
        return abs(point.slope) <= -0.9 * start.slope

    # Go further and further, until a minimum lies between the last two points.
    last, new, used = start, probe(t), 0
    while used < budget and is_lower(new) and (used < 2 or new.loss < last.loss):
        if is_flat(new):
            return new
        if new.slope >= 0:
            break
        t = _interpolate(last, new, new.t + 0.01 * (new.t - last.t), 10 * new.t)
        last, new, used = new, probe(t), used + 1
    if used >= budget:
        last = start

    # Close in on it. A second guess in a row that hugs an end is moved a tenth inward.
    best, other = (new, last) if new.loss < last.loss else (last, new)
    hugged = False
    for _ in range(budget - used):
        low, high = sorted([best.t, other.t])
        if high - low < finest:
            break
        t, margin = _interpolate(best, other, low, high), 0.1 * (high - low)
        inward = min(max(t, low + margin), high - margin)
        t = inward if hugged or not low < t < high else t
        new, hugged = probe(t), t != inward
        if not is_lower(new) or new.loss >= best.loss:
            best, other = (new, best) if new.loss < best.loss else (best, new)
        elif is_flat(new):
            return new
        else:
            best, other = new, best if new.slope * (other.t - best.t) >= 0 else other
    return best
