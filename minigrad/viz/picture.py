"""`draw`, and the picture that it returns."""

import os
import warnings
from pathlib import Path
from typing import Any

from minigrad.core.graph import Gone
from minigrad.core.mode import quiet
from minigrad.core.tensors import Tensor
from minigrad.nn.module import Module
from minigrad.utils.files import write_whole
from minigrad.viz import budget, dot, folding
from minigrad.viz.diagram import Diagram
from minigrad.viz.listing import listing
from minigrad.viz.reading import Reader
from minigrad.viz.rendering import render

SPENT = (
    "backward() let go of the large tensors. To see their numbers, draw before it, "
    "or call backward(retain_graph=True)."
)
FOLDED = "A loop shows its last step unless it says otherwise; 1st grad is from its first."


class Picture:
    """A drawn graph. Save it, print it, or end a Jupyter cell with it. `source` is its DOT text."""

    def __init__(self, source: str, text: str, timeout: float | None) -> None:
        self.source, self._text, self._timeout = source, text, timeout

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .svg, .png, .pdf or .dot file. An old file stays whole until the new one is."""
        format, source = Path(path).suffix.lower()[1:], self.source
        if format not in ("svg", "png", "pdf", "dot"):
            raise ValueError(f"cannot save {path}: end the name in .svg, .png, .pdf or .dot")
        write_whole(
            path, source.encode() if format == "dot" else render(source, format, self._timeout)
        )

    def __repr__(self) -> str:
        return self._text

    def _repr_svg_(self) -> str | None:
        try:
            return render(self.source, "svg", self._timeout).decode()
        except (RuntimeError, OSError) as error:  # Jupyter then shows the text
            warnings.warn(str(error), stacklevel=2)
            return None


def draw(
    output: Tensor,
    model: Module | None = None,
    *,
    report: Any = None,
    depth: int | None = None,
    fold: bool = True,
    max_nodes: int | None = None,
    timeout: float | None = 30,
) -> Picture:
    """A picture of the graph behind `output`, with values and gradients. It changes nothing.

    `model` gives names to parameters and modules, and a failed gradcheck `report` has its culprit
    marked. Modules inside `depth` others become one box each; repeated steps become one if `fold`;
    what exceeds `max_nodes` (120, or 60 past 1,000 ops) is summarised. Graphviz is stopped after
    `timeout` seconds.
    """
    if not isinstance(output, Tensor):
        raise TypeError(f"draw takes a tensor, such as the loss, not {type(output).__name__}")
    if not isinstance(model, Module | None):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    if depth is not None and depth < 0:
        raise ValueError(f"depth must be at least 0, not {depth}")
    if max_nodes is not None and max_nodes < 10:
        raise ValueError(f"max_nodes must be at least 10, not {max_nodes}")
    reader = quiet().run(Reader, output, model)
    notes = reader.evidence.caption + ([] if report is None else reader.blame(report))
    whole = folding.arrange(reader.ops, fold) if reader.ops else Diagram([reader.output])
    # A small graph is worth seeing whole. Of a large one, an overview serves better.
    diagram = budget.fit(whole, depth, max_nodes or (120 if len(reader.ops) <= 1000 else 60))
    if reader.evidence.stored and any(Gone in (type(b.value), type(b.grad)) for b in whole.boxes):
        notes.append(SPENT)
    if any(not frame.cls for box in diagram.boxes for frame in box.path):
        notes.append(FOLDED)
    diagram.caption += notes
    return Picture(dot.source(diagram), listing(diagram), timeout)
