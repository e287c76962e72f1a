"""What a picture holds, whichever way it is written out: boxes, arrows and frames."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple, TypeAlias

from minigrad.ops.op import Array

Kind: TypeAlias = Literal["input", "parameter", "result", "summary"]


@dataclass(eq=False, slots=True)
class Frame:
    """A border around boxes: one call of a module of class `cls`, or else a folded loop."""

    name: str
    cls: type | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.name, self.cls.__name__ if self.cls else ""]))


Path: TypeAlias = tuple[Frame, ...]


@dataclass(eq=False, slots=True)
class Box:
    """A tensor with the op that made it, or a summary of many."""

    kind: Kind
    title: str
    value: Array = None  # a `Gone` if only the shape is known
    grad: Array = None
    path: Path = ()  # the frames around it, outermost first
    name: str = ""
    value_label: str = "value"
    grad_label: str = "grad"
    detail: str = ""  # the op's plain arguments
    note: str = ""
    mark: str = ""  # what went wrong here
    count: int = 1  # how many tensors it stands for
    first_grad: Array = None  # that of the oldest of them
    owned: bool = False  # a leaf that belongs inside the module that uses it
    # Only as read from the graph: each input (None for a number), and its gradient's size.
    inputs: tuple[Box | None, ...] = ()
    sizes: tuple[float | None, ...] = ()

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("input", "parameter")


class Arrow(NamedTuple):
    """`source` is input `slot` of `target` (-1 for any), a step later if it closes a `loop`."""

    source: Box
    target: Box
    slot: int
    loop: Frame | None


@dataclass
class Diagram:
    """Boxes in forward order, arrows with the size of their gradient, and a caption."""

    boxes: list[Box] = field(default_factory=list)
    arrows: dict[Arrow, float | None] = field(default_factory=dict)
    caption: list[str] = field(default_factory=list)

    def connect(self, arrow: Arrow, size: float | None) -> None:
        """Add an arrow. Of several that coincide, keep the largest gradient, or a NaN.

        One that closes a loop keeps the first step's: what is left after going all the way back.
        """
        old = self.arrows.get(arrow)
        if old is None or not (arrow.loop or size is None or size <= old or old != old):
            self.arrows[arrow] = size

    def ranks(self) -> dict[Box, int]:
        """Each box's row: minus the length of the longest path from it to the output."""
        ranks = dict.fromkeys(self.boxes, 0)
        places = {box: i for i, box in enumerate(self.boxes)}
        for source, target, _, loop in sorted(self.arrows, key=lambda a: -places[a.target]):
            if not loop:
                ranks[source] = min(ranks[source], ranks[target] - 1)
        return ranks


def shared(a: Path, b: Path) -> Path:
    """The frames that are around both."""
    return a[: len(list(takewhile(lambda pair: pair[0] is pair[1], zip(a, b))))]
