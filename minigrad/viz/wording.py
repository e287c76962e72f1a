"""The words and numbers on a box."""

import re
from collections.abc import Sequence

import numpy as np

from minigrad.core.graph import Gone, Node
from minigrad.ops.op import Array
from minigrad.viz.diagram import Box

FEW = 9
"""Tensors of up to this many entries are written out."""


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey and XML would refuse."""
    unfit = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff\ufffe\uffff]"
    return re.sub(unfit, lambda match: ascii(match[0])[1:-1], text)


def number(x: float) -> str:
    """Four significant digits; an integer in full."""
    if isinstance(x, int):
        return str(x)
    text = f"{x:.3e}" if 0 < abs(x) < 1e-3 else f"{x + 0.0:.4g}"
    return re.sub(r"\.?0*e\+?(-?)0?", r"e\1", text).replace("nan", "NaN")


def numbers(x: Array) -> list[str]:
    """Lines with all the entries of `x` if they are few, and else with their range."""
    if x is None or type(x) is Gone:
        return [] if x is None else ["not kept"]
    x = np.asarray(x)
    if x.size <= FEW:
        texts = list(map(number, x.ravel().tolist())) or ["empty"]
        width = x.shape[-1] if x.ndim and 1 < x.shape[-1] <= 4 else 4 if x.size == 4 else 3
        return [", ".join(texts[i : i + width]) for i in range(0, len(texts), width)]
    finite = x[np.isfinite(x)]
    ends = dict.fromkeys(number(end(finite).item()) for end in (np.min, np.max) if finite.size)
    span = [" to ".join(ends) if len(ends) > 1 else f"all {end}" for end in list(ends)[:1]]
    counts = {"NaN": np.isnan(x).sum(), "inf": np.isinf(x).sum()}
    return span + [f"{n:,} of {x.size:,} {what}" for what, n in counts.items() if n]


def _subscript(part: object) -> str:
    if isinstance(part, slice):
        ends = [part.start, part.stop, part.step][: 2 if part.step is None else 3]
        return ":".join("" if end is None else str(end) for end in ends)
    return "..." if part is ... else "·" if getattr(part, "shape", ()) else str(part)


def arguments(node: Node, inputs: Sequence[Box | None]) -> str:
    """What arrows cannot show: an index, or plain numbers among the inputs, as in `(·, 2)`."""
    if "at" in node.args:
        return f"[{', '.join(map(_subscript, node.args['at']))}]"
    if all(inputs) or len(inputs) > 3:
        return ""
    return f"({', '.join('·' if box else number(x) for box, x in zip(inputs, node.values))})"


def span(first: str, last: str) -> str:
    """The name for a row of things, from those of its ends."""
    return last if first == last or not first else f"{first} … {last}"


def heading(box: Box) -> tuple[str, str]:
    """A box's title and its shape."""
    first = box.first or box
    title = span(first.title, box.title) + box.detail
    if box.name:
        title = f"{span(first.name, box.name)} = {title}"
    if box.value is None:
        return title, ""
    shapes = [str(x.value.shape) if x.value.shape else "scalar" for x in (first, box)]
    return title, span(*shapes)


def rows(box: Box) -> list[tuple[str, list[str]]]:
    """A box's numbers, each with its label."""
    table = [("value", numbers(box.value)), ("grad", numbers(box.grad))]
    if box.first and box.first is not box and type(box.first.grad) is not Gone:
        table.append(("1st grad", numbers(box.first.grad)))
    return [(label, lines) for label, lines in table if lines]
