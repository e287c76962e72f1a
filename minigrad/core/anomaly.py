"""Find the op that first makes a NaN or an infinity."""

import functools
import operator
import os
import traceback
from collections.abc import Sequence

import numpy as np

from minigrad.core.graph import Node
from minigrad.ops.op import Array, Op, Traced, Value

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class NonFiniteError(FloatingPointError, RuntimeError):
    """A NaN or an infinity where a number is needed."""


def made(out: Array, sources: Sequence[Array], op: Op | None = None) -> str | None:
    """Which of NaN and infinity `out` holds, if none of `sources` accounts for it."""
    if np.isfinite(out).all():
        return None
    # In an elementwise op, a mask of -inf in one entry is no excuse for an overflow in another.
    entrywise = op and op.kind == "elementwise" and np.ndim(out)

    def anywhere(test: np.ufunc) -> Array:
        found = [test(x) if entrywise else test(x).any() for x in sources]
        return functools.reduce(operator.or_, found, np.False_)

    if (np.isnan(out) & ~anywhere(np.isnan)).any():
        return "NaN"
    excused = anywhere(np.isnan) | anywhere(np.isinf)
    return "an infinity" if (np.isinf(out) & ~excused).any() else None


def users_line() -> str:
    """The innermost line on the call stack that is not minigrad's own."""
    for frame, _ in traceback.walk_stack(None):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return "".join(traceback.format_stack(frame, limit=1)).rstrip()
    return ""


def check_forward(op: Op, out: Array, values: Sequence[Array], node: Node) -> None:
    """Raise if `op` made a NaN or an infinity, and else note the line that called it."""
    line = users_line()
    if what := made(out, values, op):
        raise NonFiniteError(
            f"{op.name} made {what} in the forward pass, at\n{line}\n"
            "Keep its input in range, for instance with clamp."
        )
    if node.op:
        node.line = line


def check_backward(node: Node, g: Value, i: int, grad: Value) -> None:
    """Raise if the rule for input `i` of `node` made a NaN or an infinity out of `g`."""
    g, grad = (x._read() if isinstance(x, Traced) else x for x in (g, grad))
    if node.op and (what := made(grad, [g])):
        unknown = "  an unknown line: run the forward pass inside detect_anomaly() too"
        tainted = any(type(x) is np.ndarray and not np.isfinite(x).all() for x in node.values)
        cure = (
            "Its input already held a NaN or an infinity: check the data."
            if tainted
            else "Keep its input away from where the slope is undefined, for instance with clamp."
        )
        raise NonFiniteError(
            f"{node.op.name} made {what} in the backward pass. It was called at\n"
            f"{getattr(node, 'line', unknown)}\n{cure}"
        )
