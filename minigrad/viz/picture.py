"""`draw`, and the picture that it returns."""

import functools
import math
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

FOLDED = "Loops: 1st grad is from the first step. Bars show each step's grad, log scale."

ROWS = 48
"""Modules are closed to keep a picture this short, unless `max_nodes` is given."""


@dataclass(eq=False)
class Picture:
    """A drawn graph. Save it, print it, or end a Jupyter cell with it. `source` is its DOT text."""

    source: str
    marks: list[dict[str, str]]
    _text: str
    _page: Callable[[], str]  # laid out only when it is asked for
    _height: int  # of the page in a notebook, in pixels
    _timeout: float | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html, .svg, .png, .pdf or .dot file. If that fails, an old file stays."""
        format = Path(path).suffix.lower()[1:]
        if format in ("html", "dot"):
            write_whole(path, (self._page() if format == "html" else self.source).encode())
        elif format in ("svg", "png", "pdf"):
            write_whole(path, render(self.source, format, self._timeout))
        else:
            raise ValueError(f"cannot save {path}: end the name in .html, .svg, .png, .pdf or .dot")

    def __repr__(self) -> str:
        return labels.printable(self._text)

    def _repr_html_(self) -> str | None:
        try:
            return explorer.embed(self._page(), self._height)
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

    Of several outputs, the first scalar gives the gradients; `gradients=False` leaves them out.
    `rankdir` runs the picture from top to bottom or from left to right. `model` gives names to
    parameters and modules, and a failed gradcheck `report` has its culprit marked. Modules inside
    `depth` others become one box each; repeated steps become one if `fold`; what exceeds
    `max_nodes` (120, or 60 past 1,000 ops) is summarised. Graphviz stops after `timeout` seconds.
    """
    if rankdir not in ("TB", "LR"):
        raise ValueError(f'rankdir must be "TB" (downward) or "LR" (rightward), not {rankdir!r}')
    if depth is not None and depth < 0:
        raise ValueError(f"depth must be at least 0, not {depth}")
    if max_nodes is not None and max_nodes < 10:
        raise ValueError(f"max_nodes must be at least 10, not {max_nodes}")
    ops, outputs, found, notes = read(output, model, gradients, report)
    whole = folding.arrange(ops, fold)
    whole.caption = notes
    used = {use.source for uses in whole.arrows.values() for use in uses}
    whole.boxes += [box for box in dict.fromkeys(outputs) if box.is_leaf and box not in used]
    if any(path[-1].steps for path in whole.paths()):
        whole.caption.append(FOLDED)
    # A small graph is worth seeing whole. Of a large one, an overview serves better.
    rows = math.inf if max_nodes else ROWS
    max_nodes = max_nodes or (120 if len(ops) <= 1000 else 60)

    @functools.cache
    def page() -> str:
        # The page can open and close modules itself, so it takes more boxes if they are in some.
        room = max(max_nodes, explorer.BOXES if any(op.path for op in ops) else 0)
        return quietly(explorer.page, shrinking.fit(whole, None, room), rankdir, depth, timeout)

    diagram = shrinking.fit(whole, depth, max_nodes, rows)
    height = min(max(200 + 85 * diagram.rows(), 480), 900) if rankdir == "TB" else 480
    source, marks = dot.source(diagram, rankdir), layers.marks(found)
    return Picture(source, marks, listing(diagram), page, height, timeout)
