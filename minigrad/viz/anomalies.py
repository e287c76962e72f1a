"""Mark where a graph first holds a NaN or an infinity, and the op that fails a gradient check."""

import math
from typing import Any

import numpy as np

from minigrad.ops.op import Array
from minigrad.tensors.backward.anomaly import non_finite
from minigrad.viz.diagram import Box, Mark
from minigrad.viz.labels import first_bad, known, largest


def _is_bad(x: Array) -> bool:
    return not math.isfinite(largest(x) or 0)


def _recorded(x: Box | float) -> Array:
    """A value as the forward pass saw it, if that is known."""
    return x if not isinstance(x, Box) else x.value if x.labels[0] == "value" else None


def _mark(box: Box, words: str, array: Array) -> None:
    where = f"; first at {list(index)}" if (index := first_bad(array)) else ""
    box.mark = Mark("non-finite", f"{box.title} {words}{where}", index)


def _mark_leaf(uses: list[tuple[Box, str]], failed: bool) -> None:
    for leaf, user in uses:
        if leaf.is_leaf and _is_bad(value := _recorded(leaf)):
            nan = np.isnan(value).any()
            # Minus infinity is no fault where it is used as a mask.
            mask = user in ("add", "where", "masked_fill") and not np.isposinf(value).any()
            if nan or (failed and not mask):
                return _mark(leaf, f"already holds {'NaN' if nan else 'an infinity'}", value)


def _mark_forward(ops: list[Box]) -> None:
    for box in ops:
        if _is_bad(box.value) and (values := list(map(_recorded, box.inputs))):
            # A plain number has no box of its own, so a NaN there is put down to the op.
            sources = [x for x in values if known(x) and (type(x) is not float or x == x)]
            if what := non_finite(box.value, sources, box.op):
                words = "made" if all(map(known, values)) else "is the first known to hold"
                return _mark(box, f"{words} {what} in the forward pass", box.value)


def _mark_backward(ops: list[Box], is_explained: bool) -> None:
    for box in reversed(ops):
        # Where a contribution is lost, the whole gradient of that input stands in for it.
        sizes = [x.size for x in box.contributions.values()]
        grads = [x.grad for x in box.sources if x.labels[1] == "grad" and _is_bad(x.grad)]
        if _is_bad(found := np.array(sizes or [largest(x) or 0 for x in grads])):
            if is_explained and any(map(_is_bad, map(_recorded, [box, *box.inputs]))):
                return None  # It only follows from the forward pass.
            # If its own gradient is bad and no op is to blame, the sum over its uses overflowed.
            what = "NaN" if np.isnan(found).any() else "an infinity"
            words = "made" if known(box.grad) else "is the first known to pass back"
            return _mark(box, f"{words} {what} in the backward pass", next(iter(grads), None))


def mark(ops: list[Box], outputs: list[Box]) -> None:
    """Mark the first bad leaf, and the first op of each pass to make a bad number."""
    uses = [(x, op.title) for op in ops for x in op.sources] + [(x, "") for x in outputs]
    _mark_leaf(uses, failed=any(_is_bad(box.value) for box in outputs))
    _mark_forward(ops)
    _mark_backward(ops, is_explained=any(box.mark for box, _ in uses))


def blame(ops: list[Box], report: Any) -> str:
    """Mark the culprit of a failed gradcheck report, and return a caption on it."""
    if not (culprit := report.verdict == "fail" and report.culprit):
        return f"gradcheck: {report.verdict}, and no op is blamed."
    calls, wrong = [box for box in ops if box.title == culprit], set(report.culprit_calls)
    guilty = [box for k, box in enumerate(calls) if k in wrong or not wrong]
    for box in guilty:
        before = f"{box.mark.message}; " if box.mark else ""
        box.mark = Mark("wrong gradient", f"{before}{culprit} has a wrong gradient")
    return f"gradcheck blames {culprit}. It is {'marked' if guilty else 'no op of this graph'}."
