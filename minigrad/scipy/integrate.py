"""`scipy.integrate`: solutions of ODEs that are differentiable in the start, times and parameters.

SciPy solves twice. The first solution is the result, and the graphs of the right-hand side `f`
show which values with a gradient it uses. The second adds the sensitivities `S = dy/dp`, which
obey `dS/dt = df/dy S + df/dp`. Both end before the call returns, so a backward pass never calls
`f`, whose variables may have changed by then.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np
import scipy.integrate

from minigrad.arrays import Array, asarray, in_transform, is_traced, to_numpy
from minigrad.engine.backward import chain_rule
from minigrad.engine.node import Node, ancestors, leaf
from minigrad.ops.op import Op
from minigrad.ops.select import Sparse
from minigrad.scipy.jumps import Evaluation, find_jump, noting_branches
from minigrad.scipy.wrapping import rest_from
from minigrad.tensors import Tensor, Value, no_grad, wrap
from minigrad.tensors.backward.passes import backpropagate

__all__ = ["odeint", "solve_ivp"]
__getattr__ = rest_from(scipy.integrate)

Function: TypeAlias = Callable[..., Any]
_FAILED = "where SciPy fails: "
_STEP_OPTIONS = {"method", "rtol", "atol", "first_step", "max_step", "tcrit", "h0", "hmax"}


def _refuse(what: str, *_: Any) -> NoReturn:
    raise RuntimeError(f"minigrad cannot differentiate the solution of an ODE {what}")


# Each VJP of a solution adds this 0, so that differentiating it by an input raises.
_TWICE = "twice. For standard errors, use J.T @ J with the Jacobian J of the residuals."
_once = Op("ode_backward", lambda p, t: np.float64(0), *[functools.partial(_refuse, _TWICE)] * 2)
_solution = Op(
    "ode_solution",
    lambda p, t, y, dy_dp, dy_dt: y,
    lambda g, out, p, t, y, dy_dp, dy_dt: g.reshape(-1) @ dy_dp + _once(p, t),
    lambda g, out, p, t, y, dy_dp, dy_dt: (g * dy_dt).sum(-1) + _once(p, t),
)


class _Problem:
    """`dy/dt = f(t, y)` with the start `y0`, and the parameters that `f` has been seen to use."""

    def __init__(self, f: Function, y0: Any, t: Any, args: Any) -> None:
        self.f, self.y0, self.as_tensors = f, y0, is_traced([y0, t], Tensor)
        self.is_traced = in_transform() or is_traced([y0, t, args])
        self.before = leaf(False)  # A node that is older than this one is a parameter.
        self.parameters: dict[int, Tensor] = {}
        self.calls: list[Evaluation] = []  # those that may lie beside a jump

    def call(self, t: float, y: Tensor) -> Any:
        """`f(t, y)`. It gets a copy of `y`, which is a tensor if the start is one."""
        return self.f(t, y.clone() if isinstance(self.y0, Tensor) else Array(y.clone()))

    def rate(self, t: float, y: Any) -> Any:
        """`f(t, y)` in plain numbers. It notes the parameters."""
        start = leaf(False)  # An array that `f` reuses leads back through all earlier calls.
        if self.is_traced:
            dy, branches = noting_branches(self.call, t, wrap(y.copy()))
            if branches:
                self.calls.append(Evaluation(np.append(t, y), np.ravel(to_numpy(dy)), branches))
        else:
            dy = self.f(t, y)
        if not is_traced(dy):
            return dy
        self.is_traced, self.as_tensors = True, self.as_tensors or is_traced(dy, Tensor)
        for node in ancestors(asarray(dy).tensor.clone()._node, since=start):
            for parent, value in zip(node.inputs, node.values):
                if parent.requires_grad and parent.order > self.before.order:
                    self.parameters[parent.order] = wrap(value, parent)
        return to_numpy(dy)

    def _probe(self, point: Any) -> Evaluation:
        dy, branches = noting_branches(self.call, point[0], wrap(point[1:].copy()))
        return Evaluation(point, np.nan_to_num(np.ravel(to_numpy(dy))), branches)  # for 0 / abs(0)

    def _rule(self, node: Node, g: Value) -> Any:
        """The chain rule, as far back as the parameters."""
        if type(g) is Sparse and not np.any(g.dense()):  # `f` has overwritten all of this array.
            return ()
        if node.order <= self.before.order or not node.requires_grad:
            return chain_rule(node, g)
        if node.order not in self.parameters:
            _refuse("where the solver steps over a branch of it. Limit the step size.")
        return ()

    def linearize(self, t: float, *y: float) -> tuple[Any, ...]:
        """`f(t, y)`, and its Jacobians by `y` and by the parameters, a backward pass per row."""
        state = wrap(np.array(y), leaf(True, from_arrays=True))
        dy = asarray(self.call(t, state), float).tensor.flatten().clone()
        inputs, rows = {x._node: x for x in (state, *self.parameters.values())}, []
        for seed in map(wrap, np.eye(len(y))):
            grads = backpropagate({dy._node: seed}, inputs, self._rule, run_hooks=False).grads
            row = [grads[n]._read() if n in grads else np.zeros(x.shape) for n, x in inputs.items()]
            rows.append(np.concatenate(row, None))
        return dy._read(), *np.hsplit(np.array(rows), [len(y)])

    def rates(self, t: Any, y: Any) -> Any:
        """`f` at each of some times, with the row of `y` for that time."""
        return np.array([np.ravel(self.rate(*pair)) for pair in zip(to_numpy(t), y)], float)

    def differentiate(self, t0: Any, end: Any, options: dict[str, Any], solve: Function) -> None:
        """Find the inputs `p` that have a gradient, and the sensitivities to them.

        `solve(rate, z0, options)` must return the solution of a system as a function of time.
        """
        t0, y0 = asarray(t0, float), asarray(self.y0, float).flatten()
        span, start, n = to_numpy([t0, end]), to_numpy(y0), len(y0)
        if t0.has_gradient():  # To start later is to start from an earlier value.
            y0 = y0 - (t0 - span[0]) * self.rates([t0], [start])[0]
        given = [y0] * y0.has_gradient() + [*map(Array, self.parameters.values())]
        self.p = p = asarray(np.concatenate([np.empty(0), *(x.flatten() for x in given)]))
        calls = self.calls if in_transform() or p.has_gradient() else []
        if (time := find_jump(calls, self._probe, *span)) is not None:
            _refuse(f"across its jump at {time:g}. Solve up to it, and start again there.")
        # A large parameter has a small S, which would fall below the absolute tolerance.
        scale = np.maximum(abs(to_numpy(p)), 1)[:, None]
        # A stiff solver varies each entry of S in turn for its Jacobian, which changes no df/dy.
        linearize = functools.lru_cache(n + 1)(self.linearize)

        def rate(t: float, z: Any) -> Any:
            dy, by_y, by_parameters = linearize(t, *z[:n])
            # A sensitivity of 0 stays 0 where df/dy is infinite, as for sqrt(y) from a start of 0.
            by_y = np.where(z[n:].reshape(-1, n).any(0), by_y, 0)
            by_p = np.vstack([np.zeros((n * y0.has_gradient(), n)), by_parameters.T])
            return np.append(dy, z[n:].reshape(-1, n) @ by_y.T + scale * by_p)

        self.dy_dp: Function = lambda t: np.zeros((len(t), n, len(p)))
        if p.has_gradient():
            if options.get("events"):
                _refuse("with events. Solve up to a time that you give, and start again there.")
            z0 = np.append(start, scale * np.eye(len(p), n) * y0.has_gradient())
            steps = {key: x for key, x in options.items() if key in _STEP_OPTIONS}
            if np.ndim(steps.get("atol", 0)):
                steps["atol"] = np.resize(steps["atol"], len(z0))
            z = solve(rate, z0, steps)
            self.dy_dp = lambda t: (z(t)[:, n:].reshape(len(t), -1, n) / scale).mT

    def attach(self, t: Any, y: Any) -> Any:
        """Rows `y` of the first solution, at the times `t`, as a value in the graph."""
        t = asarray(t, float).flatten()
        dy_dt = self.rates(t, y) if t.has_gradient() else np.zeros(y.shape)
        dy_dp = self.dy_dp(to_numpy(t)).reshape(y.size, -1)
        solution = _solution(self.p.tensor, t.tensor, y, dy_dp, dy_dt)
        if self.as_tensors:
            return solution
        return Array(solution) if in_transform() or solution._is_live() else y


def _for_scipy(options: dict[str, Any]) -> dict[str, Any]:
    """The options with no gradient. A Jacobian that the user gives only steers the solver."""
    for key in "jac", "Dfun":
        if callable(jacobian := options.get(key)):
            options[key] = no_grad()(lambda *args, f=jacobian: to_numpy(f(*args)))
    return to_numpy(options)  # type: ignore[no-any-return]


def odeint(func: Function, y0: Any, t: Any, args: Any = (), *more: Any, **options: Any) -> Any:
    """SciPy's `odeint`, differentiable once in `y0`, `t` and all that `func(y, t, *args)` uses.

    The result has one row for each time, of which the first is that of `y0`.

    >>> from minigrad.scipy.integrate import odeint
    >>> final = lambda k: odeint(lambda y, t: -k * y, 1.0, [0, 2])[-1, 0]
    >>> print(f"{mg.grad(final)(0.5):.5f} {-2 * np.exp(-1):.5f}")
    -0.73576 -0.73576
    """
    options |= zip([*inspect.signature(scipy.integrate.odeint).parameters][4:], more)
    options, order = _for_scipy(options), 1 if options.get("tfirst") else -1
    problem, times = _Problem(lambda *pair: func(*pair[::order], *args), y0, t, args), to_numpy(t)
    result = scipy.integrate.odeint(
        lambda *given: problem.rate(*given[:2][::order]), to_numpy(y0), times, args, **options
    )

    def solve(rate: Function, z0: Any, steps: Any) -> Any:
        steps["mxstep"] = 10 * (options.get("mxstep") or 500)
        z, info = scipy.integrate.odeint(rate, z0, times, tfirst=True, full_output=True, **steps)
        is_done = "success" in info["message"] or np.ptp(times) == 0
        return (lambda t: z) if is_done else _refuse(_FAILED + info["message"])

    if not problem.is_traced:
        return result
    problem.differentiate(asarray(t)[0], np.asarray(times)[-1], options, solve)
    if options.get("full_output"):
        return problem.attach(t, result[0]), result[1]
    return problem.attach(t, result)


def solve_ivp(fun: Function, t_span: Any, y0: Any, *more: Any, **options: Any) -> Any:
    """SciPy's `solve_ivp`, whose `.y` is differentiable once in `y0`, the times and all `fun` uses.

    `.y` has one column for each time. The dense output `.sol(t)` is differentiable too. With a
    gradient, `events` raises.

    >>> from minigrad.scipy.integrate import solve_ivp
    >>> final = lambda y0: solve_ivp(lambda t, y: -y, (0, 1), [y0], "Radau").y[0, -1]
    >>> print(f"{mg.grad(final)(3.0):.3f} {np.exp(-1):.3f}")
    0.368 0.368
    """
    options |= zip([*inspect.signature(scipy.integrate.solve_ivp).parameters][3:], more)
    args, t_eval = options.pop("args", None), options.get("t_eval")
    extra, options = () if args is None else args, _for_scipy(options)
    shape = (len(y0), -1) if options.get("vectorized") else -1
    problem = _Problem(lambda t, y: fun(t, y.reshape(shape), *extra), y0, [t_span, t_eval], args)
    result = scipy.integrate.solve_ivp(
        lambda t, y, *_: problem.rate(t, y), *to_numpy((t_span, y0)), args=args, **options
    )
    if not problem.is_traced or not len(result.t):
        return result
    end, dense = result.t[-1] if result.status else t_span[1], result.sol

    def solve(rate: Function, z0: Any, steps: Any) -> Any:
        span = to_numpy([t_span[0], end])
        z = scipy.integrate.solve_ivp(rate, span, z0, dense_output=True, **steps)
        return (lambda t: z.sol(t).T) if z.success else _refuse(_FAILED + z.message)

    def interpolate(t: Any) -> Any:
        y = problem.attach(t, dense(np.ravel(to_numpy(t))).T)
        return y.T if np.ndim(t) else y[0]

    problem.differentiate(t_span[0], end, options, solve)
    # Without `t_eval` the times are the solver's own, but for the first and the last.
    t = asarray([t_span[0], *result.t[1:-1], end] if t_eval is None else t_eval)[: len(result.t)]
    result.t, result.y = t if t.has_gradient() else result.t, problem.attach(t, result.y.T).T
    if dense and is_traced(result.y):
        result.sol = interpolate
    return result
