"""The words and numbers on a box."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from minigrad.core.graph import Gone, Node
from minigrad.ops.op import Array
from minigrad.viz.diagram import Box

FEW = 10
"""Tensors of up to this many entries are written out."""

_DIGITS = str.maketrans("", "", "0123456789")


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey and XML would refuse."""
    unfit = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff\ufffe\uffff]"
    return re.sub(unfit, lambda match: ascii(match[0])[1:-1], text)


def largest(x: Array) -> float | None:
    """The largest magnitude in `x`: NaN if it holds one, and None if its numbers are unknown."""
    if x is None or type(x) is Gone:
        return None
    return float(np.abs(x).max(initial=0)) if type(x) is np.ndarray else abs(float(x))


@functools.lru_cache(maxsize=64, typed=True)  # a long loop asks for the same few
def number(x: float) -> str:
    """Four significant digits; an integer in full."""
    if isinstance(x, int):
        return str(x)
    text = f"{x:.3e}" if 0 < abs(x) < 1e-3 else f"{x + 0.0:.4g}"
    return re.sub(r"\.?0*e\+?(-?)0?", r"e\1", text).replace("nan", "NaN")


def numbers(x: Array, few: int = FEW) -> list[str]:
    """Lines with all the entries of `x` if they are few, and else with their range."""
    if x is None or type(x) is Gone:
        return [] if x is None else ["not kept"]
    x = np.asarray(x)
    if x.size <= min(few, 4) or (x.size <= few and (x != x.flat[0]).any()):
        texts = list(map(number, x.ravel().tolist())) or ["empty"]
        width = x.shape[-1] if x.ndim and 1 < x.shape[-1] <= 4 else 4 if x.size == 4 else 3
        lines = [", ".join(texts[i : i + width]) for i in range(0, len(texts), width)]
        # A comma at its end tells a line that runs on from a row of a matrix.
        return [line + "," * (width != x.shape[-1]) for line in lines[:-1]] + lines[-1:]
    finite = x[np.isfinite(x)]
    ends = dict.fromkeys(number(end(finite).item()) for end in (np.min, np.max) if finite.size)
    lines = [" to ".join(ends)] if ends else []
    if len(ends) == 1 and finite.size == x.size:
        return [f"all {lines[0]}"]
    counts = {"NaN": np.isnan(x).sum(), "inf": np.isposinf(x).sum(), "-inf": np.isneginf(x).sum()}
    return lines + [f"{what} in {n:,} of {x.size:,}" for what, n in counts.items() if n]


def _subscript(part: object) -> str:
    if isinstance(part, slice):
        ends = [part.start, part.stop, part.step][: 2 if part.step is None else 3]
        return ":".join("" if end is None else str(end) for end in ends)
    return "..." if part is ... else "·" if getattr(part, "shape", ()) else str(part)


def arguments(node: Node, inputs: Sequence[Box | None]) -> str:
    """What arrows cannot show: an index, or plain numbers among the inputs, as in `(·, 2)`."""
    if "at" in node.args:
        at = ", ".join(map(_subscript, node.args["at"])).removesuffix(", ...")
        return "" if at == "·" else f"[{at}]"
    if all(inputs) or len(inputs) > 3:
        return ""
    return f"({', '.join('·' if box else number(x) for box, x in zip(inputs, node.values))})"


def counted(n: int, thing: str) -> str:
    """`1 op`, `2 ops`."""
    return f"{n:,} {thing}{'s' * (n != 1)}"


def stem(name: str) -> str:
    """A name without its numbering. Things that differ in more than that are shown apart."""
    return name.translate(_DIGITS)


def span(first: str, last: str) -> str:
    """The name for a row of things, from those of its ends: `layers.{0…9}.bias`."""
    a, b = first.split("."), last.split(".")
    if len(a) != len(b):
        return f"{first} … {last}"
    return ".".join(x if x == y else f"{{{x}…{y}}}" for x, y in zip(a, b))


def heading(box: Box) -> tuple[str, str]:
    """A box's title and its shape."""
    title = f"{box.name} = " * bool(box.name) + box.title + box.detail
    return title, "" if box.value is None else str(box.value.shape or "scalar")


def rows(box: Box) -> list[tuple[str, list[str]]]:
    """A box's numbers with their labels. A first step's gradient shows if it is ten times off."""
    table = [(box.value_label, numbers(box.value)), (box.grad_label, numbers(box.grad))]
    first, shown = largest(box.first_grad), largest(box.grad)
    if first is not None and shown is not None and (first > 10 * shown or shown > 10 * first):
        table.append(("1st grad", numbers(box.first_grad, few=1)))
    return [(label, lines) for label, lines in table if lines]
