"""Find the op that first makes a NaN or an infinity."""

import functools
import operator
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad.engine.backward import ChainRule
from minigrad.engine.forward import TensorBase
from minigrad.engine.node import Node
from minigrad.engine.notes import current_notes
from minigrad.ops.op import Args, Array, Observer, Op, Results, Value, observer, unobserved
from minigrad.ops.select import Sparse
from minigrad.state.frames import user_frame
from minigrad.switch import ImmediateSwitch, Switch

__all__ = ["detect_anomaly", "set_detect_anomaly"]


class NonFiniteError(FloatingPointError, RuntimeError):
    """A NaN or an infinity where a number is needed."""


def arrays_in(value: Value) -> list[Array]:
    """The arrays and numbers in a value or a gradient, of whatever form."""
    parts = list(value) if type(value) is Results else [value]
    if type(value) is Sparse:
        parts = [value.total, *[piece for _, piece, _ in value.pieces]]
    parts = [x._array() if isinstance(x, TensorBase) else x for x in parts]
    return [x for x in parts if isinstance(x, np.ndarray | np.generic | int | float)]


def non_finite(out: Value, sources: Sequence[Value], op: Op | None = None) -> str | None:
    """Which of NaN and infinity `out` holds, if none of `sources` accounts for it."""

    def in_sources(test: np.ufunc, part: Array) -> Array:
        # In an elementwise op, a mask of -inf in one entry is no excuse for an overflow in another.
        entrywise = op and op.kind == "elementwise" and np.ndim(part)
        arrays = [x for source in sources for x in arrays_in(source)]
        found = [test(x) if entrywise else test(x).any() for x in arrays]
        return functools.reduce(operator.or_, found, np.False_)

    for part in arrays_in(out):
        if not np.isfinite(part).all():
            excused = in_sources(np.isnan, part)
            if (np.isnan(part) & ~excused).any():
                return "NaN"
            if (np.isinf(part) & ~(excused | in_sources(np.isinf, part))).any():
                return "an infinity"
    return None


class Detector:
    """The observer that checks each result of the forward pass."""

    def __init__(self, outer: Observer | None) -> None:
        self.outer = outer

    def __call__(self, op: Op, values: Sequence[Array], args: Args) -> Array:
        out = (self.outer or unobserved)(op, values, args)
        self.check(op, out, values)
        return out

    def check(self, op: Op, out: Array, values: Sequence[Array]) -> None:
        """Raise if `op` made a NaN or an infinity, and else note the line for its node."""
        line = "".join(traceback.format_stack(user_frame(), limit=1)).rstrip()
        if what := non_finite(out, values, op):
            raise NonFiniteError(
                f"{op.name} made {what} in the forward pass, at\n{line}\n"
                "Keep its input in range, for instance with clamp."
            )
        current_notes.set({**current_notes.get(), "line": line})


def checked(rule: ChainRule) -> ChainRule:
    """The chain rule, raising where a VJP makes a NaN or an infinity."""

    def wrapper(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
        for i, contribution in rule(node, g):
            if node.op and (what := non_finite(contribution, [g])):
                unknown = "  an unknown line: run the forward pass inside detect_anomaly() too"
                fix = (
                    "Its input already held a NaN or an infinity: check the data."
                    if any(non_finite(x, []) for x in node.values if hasattr(x, "dtype"))
                    else "Keep its input away from where the derivative is undefined, for instance "
                    "with clamp."
                )
                raise NonFiniteError(
                    f"{node.op.name} made {what} in the backward pass. It was called at\n"
                    f"{node.notes.get('line') or unknown}\n{fix}"
                )
            yield i, contribution

    return wrapper


class detect_anomaly(Switch):
    """Raise at the first op that makes a NaN or an infinity, forward or backward."""

    setting = observer

    @property
    def value(self) -> Any:
        outer = observer.get()
        return outer if isinstance(outer, Detector) else Detector(outer)

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        current_notes.set({**current_notes.get(), "line": None})


class set_detect_anomaly(ImmediateSwitch, detect_anomaly):
    """Turn `detect_anomaly` on or off: by a plain call, in a `with` block or as a decorator."""

    @property
    def value(self) -> Any:
        outer = self.setting.get()
        return super().value if self.mode else outer.outer if isinstance(outer, Detector) else outer
