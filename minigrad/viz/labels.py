"""The words and numbers on boxes, arrows and frames."""

import math
import re
import sys
from typing import Any

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, Contribution, Frame, Use

FEW = 10
"""Tensors of up to this many entries are written out."""

SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "matmul": "@"}
ROLES = dict.fromkeys(["sub", "matmul"], ("left operand", "right operand"))
ROLES |= {"div": ("numerator", "denominator"), "pow": ("base", "exponent")}

_LETTERS = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # of the scripts that run right to left
_ASCII = dict(zip("∂×·…▁▂▃▄▅▆▇█", "dx.~12345678"))


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey and XML would refuse.

    Hebrew and Arabic words get a left-to-right mark on each side, so that they move nothing else.
    """
    unfit = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    text = re.sub(unfit, lambda match: ascii(match[0])[1:-1], text)
    return re.sub(f"{_LETTERS}+(?: {_LETTERS}+)*", "\u200e\\g<0>\u200e", text)


def printable(text: str) -> str:
    """The text in the characters that standard output can encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    table = {ord(x): plain for x, plain in _ASCII.items() if not x.encode(encoding, "ignore")}
    return text.translate(table).encode(encoding, "backslashreplace").decode(encoding)


def known(x: Array) -> bool:
    """Whether `x` has numbers. After `backward()`, only a large tensor's shape may be left."""
    return isinstance(x, np.ndarray | np.generic | int | float)


def largest(x: Array) -> float | None:
    """The largest magnitude in `x`: NaN if it holds one, and None if its numbers are unknown."""
    return float(np.asarray(abs(x)).max(initial=0)) if known(x) else None


def moments(*arrays: Array) -> tuple[Any, Any]:
    """The mean and the standard deviation of all the entries, if they are known."""
    if not all(map(known, arrays)) or not sum(map(np.size, arrays)):
        return None, None
    x = np.concatenate(arrays, axis=None, dtype=float)
    scale = largest(x) or 1  # The squares of huge or tiny numbers would leave the range.
    return float(np.mean(x / scale) * scale), float(np.std(x / scale) * scale)


def norm(*arrays: Array) -> float | None:
    """The Euclidean norm of all the entries, if they are known."""
    mean, std = moments(*arrays)
    return None if std is None else math.hypot(mean, std) * sum(map(np.size, arrays)) ** 0.5


def first_bad(x: Array) -> tuple[int, ...]:
    """The index of the first NaN, or else of the first infinity, or else an empty one."""
    found = [np.argwhere(test(x)) for test in (np.isnan, np.isposinf, np.isinf) if known(x)]
    return next((tuple(places[0].tolist()) for places in found if len(places)), ())


def number(x: float, digits: int = 4) -> str:
    """A float to some significant digits, or an integer in full."""
    if isinstance(x, int):
        return str(x)
    text = f"{x:.{digits - 1}e}" if 0 < abs(x) < 1e-3 else f"{x + 0.0:.{digits}g}"
    return re.sub(r"\.?0*e\+?(-?)0?", r"e\1", text).replace("nan", "NaN")


def numbers(x: Array, with_std: bool = False) -> list[str]:
    """Lines with all the entries of `x` if they are few, and else with their range."""
    if not known(x):
        return [] if x is None else ["not kept"]
    x = np.asarray(x)
    if x.size <= 4 or (x.size <= FEW and (x != x.flat[0]).any()):
        texts = list(map(number, x.ravel().tolist())) or ["empty"]
        width = x.shape[-1] if x.ndim and 1 < x.shape[-1] <= 4 else 4 if x.size == 4 else 3
        lines = [", ".join(texts[i : i + width]) for i in range(0, len(texts), width)]
        # A comma at its end tells a line that runs on from a row of a matrix.
        return [line + "," * (width != x.shape[-1]) for line in lines[:-1]] + lines[-1:]
    if x.dtype == bool:
        return [f"True in {x.sum():,} of {x.size:,}"]
    finite = x[np.isfinite(x)]
    ends = dict.fromkeys(number(end(finite).item()) for end in (np.min, np.max) if finite.size)
    if len(ends) == 1 and finite.size == x.size:
        return [f"all {''.join(ends)}"]
    std = f", std {number(moments(finite)[1], 3)}" if with_std and len(ends) > 1 else ""
    lines = [" to ".join(ends) + std * (x.dtype.kind == "f")] * bool(ends)
    counts = {"NaN": np.isnan(x).sum(), "inf": np.isposinf(x).sum(), "-inf": np.isneginf(x).sum()}
    return lines + [f"{what} in {n:,} of {x.size:,}" for what, n in counts.items() if n]


def counted(n: int, thing: str) -> str:
    """`1 op`, `2 ops`."""
    return f"{n:,} {thing}{'s' * (n != 1)}"


def stem(name: str) -> str:
    """A name without its numbering. Things that differ in more than that are shown apart."""
    return re.sub("[0-9]", "", name)


def operand(x: Box | float) -> str:
    """What a formula calls a tensor or a number."""
    name = x.symbol or x.name or x.title if isinstance(x, Box) else number(x)
    return f"({name})" if isinstance(x, Box) and re.search("[-+*/ ]", name) else name


def formula(box: Box) -> str:
    """The op as it would be typed, if that says more than its arrows do: `7 / a`."""
    names, op = list(map(operand, box.inputs)), box.title
    has_numbers = len(box.sources) < len(names) <= 3
    if box.is_leaf or not (box.symbol or box.settings or has_numbers or op in ROLES):
        return ""
    if op in SIGNS and len(names) == 2:
        return f" {SIGNS[op]} ".join(f"({x})" if x.startswith("-") else x for x in names)
    if op in ("where", "masked_fill", "tril", "triu") and len(names) == 3:
        return "{1} where {0}, else {2}".format(*names)
    if box.settings.startswith("["):
        # An op writes a dot for each array in its index. They are its last inputs.
        arrays = names[len(names) - box.settings.count("·") :]
        place = box.settings.replace("·", "{}").format(*arrays)
        return f"{names[0]}{place} = {names[1]}" if op == "assign" else names[0] + place
    names = names if len(names) <= 4 else [names[0], "…", names[-1]]
    return f"{op}({', '.join(filter(None, [*names, box.settings]))})"


def title(box: Box) -> str:
    """The op or the leaf, after the user's name for it."""
    return f"{box.name} = {box.title}" if box.name else box.title


def size(box: Box) -> int:
    """The number of entries, which is known even where their values are not."""
    return 1 if box.value is None else math.prod(box.value.shape)


def shape(box: Box) -> str:
    return "" if box.value is None else str(box.value.shape or "scalar")


def heading(box: Box) -> tuple[str, str, str]:
    """A box's title, the small print beside it, and the line below it."""
    if not box.symbol:
        return title(box), shape(box), formula(box)
    aside = shape(box) if size(box) != 1 else "" if box.is_leaf else box.title
    return " = ".join(filter(None, [box.symbol, formula(box)])), aside, ""


def _sum(terms: tuple[float, ...], total: str) -> list[str]:
    """`-2.625 + 18 = 15.38`, in lines of three terms."""
    texts = [number(terms[0]), *[f"{'-' if x < 0 else '+'} {number(abs(x))}" for x in terms[1:]]]
    texts[-1] += f" = {total}"
    return [" ".join(texts[i : i + 3]) for i in range(0, len(texts), 3)]


def rows(box: Box) -> list[tuple[str, list[str]]]:
    """A box's numbers with their labels."""
    grad = _sum(box.terms, *numbers(box.grad)) if box.terms else numbers(box.grad)
    return [row for row in zip(box.labels, [numbers(box.value, with_std=True), grad]) if row[1]]


def place(box: Box) -> str:
    """Where in its loops a tensor is: `step 3, inner step 1`."""
    return ", inner ".join(f"{loop.unit} {k + 1:,}" for loop, k in box.steps)


def marks(box: Box) -> list[str]:
    """What went wrong in any of the tensors that a box stands for, where, and what to try."""
    first = {x.mark: f"; in {place(x)}" * bool(x.steps) for x in box.members[::-1] if x.mark}
    return [str(mark._replace(message=mark.message + at)) for mark, at in reversed(first.items())]


def origin(use: Use) -> str:
    """The tensor that an op passes a gradient back to, with its step if that is another one."""
    name, steps = use.source.symbol or title(use.source), use.source.steps
    return f"{name} of {place(use.source)}" if steps and steps != use.op.steps else name


def signed(contribution: Contribution) -> str:
    """A contribution to a gradient, or its range."""
    return " to ".join(dict.fromkeys([number(contribution.low), number(contribution.high)]))


def chain_rule(use: Use) -> list[str]:
    """The local derivative along an arrow, and that times the gradient which arrives."""
    if not (grad := use.contribution) or grad.derivative is None:
        return []
    product = f"{number(grad.derivative)} × {numbers(use.op.grad)[0]} = {signed(grad)}"
    return [f"∂{operand(use.op)}/∂{operand(use.source)} = {number(grad.derivative)}", product]


def plot(loop: Frame, bars: int = 24) -> tuple[list[float], str]:
    """Bars from 0 to 1 for the gradient's size over a loop's steps, and words on them.

    The scale is logarithmic and spans at least a factor of 100, so that a constant size looks flat.
    """
    if not loop.sizes:
        return [], ""
    parts = np.array_split(loop.sizes, min(bars, loop.steps))
    logs = [math.log10(top) if top else -math.inf for top in map(np.max, parts)]
    finite = [x for x in logs if math.isfinite(x)] or [0]
    span = max(2, max(finite) - min(finite))
    heights = [0 if x == -math.inf else min(1, 1 - 0.9 * (max(finite) - x) / span) for x in logs]
    first, last = (number(loop.sizes[k], 2) for k in (0, -1))
    return heights, f"grad {first} at {loop.unit} 1, {last} at {loop.unit} {loop.steps:,}"
