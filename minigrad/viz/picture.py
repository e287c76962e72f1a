"""`draw`, and the picture that it returns."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from minigrad.nn.module import Module
from minigrad.ops.op import quietly
from minigrad.tensors.core import Tensor
from minigrad.utils.files import write_whole
from minigrad.viz import dot, explorer, folding, labels, layers, shrinking
from minigrad.viz.listing import listing
from minigrad.viz.reading import read
from minigrad.viz.rendering import render

FOLDED = "What repeats is drawn once. Bars: the gradient at each repeat, on a log scale."

ROWS = 48
"""Modules are closed to keep a picture this short, unless `max_nodes` is given."""


@dataclass(eq=False)
class Picture:
    """A drawn graph. Save it, print it, or end a Jupyter cell with it.

    `source` is its DOT text. `marks` has a dict for each fault that it marks, with the keys
    `layer`, `fault`, `message` and `advice`.
    """

    source: str
    marks: list[dict[str, str]]
    _text: str
    _page: Callable[[], str]  # laid out only when it is asked for
    _timeout: float | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html, .svg, .png, .pdf or .dot file. If that fails, an old file stays."""
        format = Path(path).suffix.lower()[1:]
        if format not in ("html", "svg", "png", "pdf", "dot"):
            raise ValueError(f"cannot save {path}: end the name in .html, .svg, .png, .pdf or .dot")
        text = self._page() if format == "html" else self.source if format == "dot" else ""
        write_whole(path, text.encode() or render(self.source, format, self._timeout))

    def __repr__(self) -> str:
        return labels.printable(self._text)

    def _repr_html_(self) -> str | None:
        try:
            return explorer.embed(self._page(), self._text)
        except (RuntimeError, OSError):  # Jupyter then shows the SVG, or warns why it cannot
            return None

    def _repr_svg_(self) -> str | None:
        try:
            svg = render(self.source, "svg", self._timeout).decode()
        except (RuntimeError, OSError) as error:  # Jupyter then shows the text
            warnings.warn(str(error), stacklevel=2)
            return None
        return svg.replace("<svg ", '<svg style="max-width: 100%; height: auto" ', 1)


def draw(
    output: Tensor | Sequence[Tensor] | Mapping[str, Tensor],
    model: Module | None = None,
    *,
    gradients: bool = True,
    rankdir: Literal["TB", "LR"] = "TB",
    report: Any = None,
    depth: int | None = None,
    fold: bool = True,
    max_nodes: int | None = None,
    timeout: float | None = 30,
) -> Picture:
    """A picture of the graph behind `output`, with values and gradients. It changes nothing.

    Each tensor is a box, and each use of one is an arrow. In a small graph of scalars, an arrow
    shows the chain rule: `local derivative × grad of the result = contribution`. NaNs, and layers
    that keep a net from learning, are marked. Draw before `backward()` to get every number.

    - `output`: a tensor of any shape, or a tuple or dict of them. The gradients are those of the
      first that has one entry, such as a loss.
    - `model`: a module, which gives the parameters and layers their names.
    - `gradients`: False shows the forward pass alone.
    - `rankdir`: "TB" runs from top to bottom, and "LR" from left to right.
    - `report`: a failed `gradcheck` report, whose culprit is marked.
    - `depth`: how many levels of modules stay open. Deeper ones become one box each.
    - `fold`: whether steps or layers that repeat are drawn once.
    - `max_nodes`: the most boxes to draw. The default is 120, or 60 past 1,000 ops.
    - `timeout`: the seconds that Graphviz may take when the picture is saved or shown.

    >>> w = mg.tensor(3.0, requires_grad=True, name="w")
    >>> picture = mg.draw(w * w)
    >>> print(picture)
    #1 w  scalar  parameter
        value 3
        grad  3 + 3 = 6
    #2 mul  v1 = w * w  scalar  from #1, #1
        value 9
        grad  1
        ...
    >>> picture.save("graph.dot")  # With Graphviz, also .html, .svg, .png or .pdf.
    >>> picture.marks
    []
    """
    if rankdir not in ("TB", "LR"):
        raise ValueError(f'rankdir must be "TB" (downward) or "LR" (rightward), not {rankdir!r}')
    for name, value, least in ("depth", depth, 0), ("max_nodes", max_nodes, 10):
        if value is not None and value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    reading = read(output, model, gradients, report)
    ops, marks = reading.ops, layers.marks(layers.find(reading.ops, reading.outputs))
    whole = folding.arrange(ops, fold)
    whole.boxes += [x for x in dict.fromkeys(reading.outputs) if x.is_leaf and not x.last_use]
    whole.caption = reading.notes + [FOLDED] * any(op.steps for op in ops)
    # A small graph is worth seeing whole. Of a large one, an overview serves better.
    most = max_nodes or (120 if len(ops) <= 1000 else 60)
    page = functools.cache(lambda: quietly(explorer.page, whole, most, rankdir, depth, timeout))
    diagram = shrinking.fit(whole, depth, most, max_nodes or ROWS)
    source = dot.source(diagram, rankdir, title_rows=rankdir == "TB")
    return Picture(source, marks, listing(diagram), page, timeout)
