"""Find where the right-hand side of an ODE jumps, at a time that may depend on the inputs.

Sensitivities would miss the effect of moving such a jump. It takes a step function of a traced
value, such as a comparison, so only two calls that differ in one of those can have it between them.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import arithmetic, memory
from minigrad.ops.op import Args, Array, Op, observer, unobserved
from minigrad.ops.select import flat

# These ops hide a step function. `int(x)`, `round(x)` and `x / abs(x)` are the usual ones.
_STEPS: dict[Op, Callable[..., Array]] = {
    arithmetic.remainder: np.floor_divide,
    arithmetic.fmod: np.floor_divide,
    arithmetic.abs: np.sign,
    memory.item: lambda x: np.floor(2 * x) + np.ceil(2 * x),
}


class Evaluation(NamedTuple):
    """One call of `f`: its `t` and `y` in a row, its result, and those of its step functions."""

    point: Array
    rate: Array
    branches: list[bytes]


def noting_branches(f: Callable[..., Any], *inputs: Any) -> tuple[Any, list[bytes]]:
    """The result of `f`, and the result of each step function that it applied to a tensor."""
    outer, branches = observer.get() or unobserved, []

    def observe(op: Op, values: Sequence[Array], args: Args) -> Array:
        out = outer(op, values, args)
        if op in _STEPS:
            branches.append(_STEPS[op](*values).tobytes())
        elif isinstance(out, np.ndarray | np.generic) and (
            out.dtype.kind != "f" or {*op.vjps} == {flat}
        ):
            branches.append(out.tobytes())
        return out

    return observer.run(observe, f, *inputs), branches


def find_jump(
    calls: list[Evaluation], call: Callable[..., Evaluation], *span: float
) -> float | None:
    """The time of a jump inside the span. Bisection tells it from a kink, whose gap shrinks."""
    scale = np.max([abs(call.rate) for call in calls], 0, initial=1e-300)

    def gap(pair: tuple[Evaluation, Evaluation]) -> float:
        a, b = pair
        differ = any(x != y for x, y in zip(a.branches, b.branches))
        return float(np.max(abs(a.rate - b.rate) / scale)) if differ else 0

    pairs = pairwise(sorted(calls, key=lambda call: call.point[0]))
    # The shortest steps, which the solver did not reject, are taken first.
    for a, b in sorted(pairs, key=lambda pair: abs(pair[0].point - pair[1].point).sum()):
        for _ in range(60):
            if not gap((a, b)) > 1e-6:
                break
            middle = call((a.point + b.point) / 2)
            a, b = max((a, middle), (middle, b), key=gap)
        else:
            if min(span) < a.point[0] and b.point[0] < max(span):
                return float(b.point[0])
    return None
