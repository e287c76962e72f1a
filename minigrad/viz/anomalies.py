"""Mark where a graph first holds a NaN or an infinity, and the op that fails a gradient check."""

import math
from typing import Any

import numpy as np

from minigrad.ops.op import Array, Op
from minigrad.tensors.backward.anomaly import non_finite
from minigrad.viz.diagram import Box, Mark
from minigrad.viz.labels import known, largest


def _bad(x: Array) -> bool:
    return not math.isfinite(largest(x) or 0)


def _values(op: Box) -> list[Array]:
    return [x.recorded if isinstance(x, Box) else x for x in op.inputs]


def _mark(box: Box, message: str, array: Array) -> None:
    """Mark a box, and point it to the first NaN in an array, or else to the first infinity."""
    found = [np.argwhere(test(array)) for test in (np.isnan, np.isposinf, np.isinf) if known(array)]
    index = next((places[0].tolist() for places in found if len(places)), [])
    box.mark = Mark(
        "non-finite", f"{box.title} {message}" + f"; first at {index}" * bool(index), (*index,)
    )


def _mark_leaf(uses: list[tuple[Box, str]], failed: bool) -> bool:
    for leaf, user in uses:
        if _bad(value := leaf.recorded):
            nan = np.isnan(value).any()
            # Minus infinity is no fault where it is used as a mask.
            mask = user in ("add", "where", "masked_fill") and not np.isposinf(value).any()
            if nan or (failed and not mask):
                _mark(leaf, f"already holds {'NaN' if nan else 'an infinity'}", value)
                return True
    return False


def _mark_forward(ops: dict[Box, Op]) -> bool:
    for box, op in ops.items():
        if _bad(box.value):
            values = _values(box)
            # A plain number has no box of its own, so a NaN there is put down to the op.
            sources = [x for x in values if known(x) and (type(x) is not float or x == x)]
            if what := non_finite(box.value, sources, op):
                message = f"made {what} in the forward pass"
                if not all(map(known, values)):
                    message = f"is the first place known to hold {what}"
                _mark(box, message, box.value)
                return True
    return False


def _mark_backward(ops: list[Box], explained: bool) -> None:
    for box in reversed(ops):
        sizes = [contribution.size for contribution in box.contributions if contribution]
        if not all(map(math.isfinite, sizes)):
            # If its own gradient is bad and no op is to blame, the sum over its uses overflowed.
            what = "NaN" if np.isnan(sizes).any() else "an infinity"
            if explained and any(map(_bad, [box.value, *_values(box)])):
                return  # it only follows from the forward pass
            message = f"made {what} in the backward pass"
            if not known(box.grad):
                message = "is the first place known to pass back NaN or inf"
            _mark(box, message, next((x.grad for x in box.sources if _bad(x.grad)), None))
            return


def mark(ops: dict[Box, Op], outputs: list[Box]) -> None:
    """Mark the first bad leaf, and the first op of each pass to make a bad number."""
    uses = [(x, op.title) for op in ops for x in op.sources if x.is_leaf]
    uses += [(x, "") for x in outputs if x.is_leaf]
    in_leaf = _mark_leaf(uses, failed=any(_bad(box.value) for box in outputs))
    _mark_backward(list(ops), explained=_mark_forward(ops) or in_leaf)


def blame(ops: list[Box], report: Any) -> str:
    """Mark the culprit of a failed gradcheck report, and return a caption on it."""
    culprit = report.culprit if report.verdict == "fail" else None
    if not culprit:
        return f"gradcheck: {report.verdict}, and no op is blamed."
    calls, wrong = [box for box in ops if box.title == culprit], set(report.culprit_calls)
    guilty = [box for k, box in enumerate(calls) if k in wrong or not wrong]
    for box in guilty:
        before = f"{box.mark.message}; " if box.mark else ""
        box.mark = Mark("wrong gradient", f"{before}wrong gradient")
    where = "It is marked." if guilty else "It is no op of this graph, so none is marked."
    return f"gradcheck blames {culprit}. {where}"
