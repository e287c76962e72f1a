"""What a picture holds, whichever way it is written out: boxes, arrows and frames."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple, TypeAlias

from minigrad.ops.op import Array

Kind: TypeAlias = Literal["input", "parameter", "result", "backward", "group"]

ADVICE = {
    "non-finite": "try looking at the inputs there, and keep them in the op's domain",
    "wrong gradient": "try the fix that the gradcheck report gives",
    "dead": "try a lower learning rate, zero biases or LeakyReLU",
    "saturated": "try smaller weights, scaled inputs or a norm layer",
    "vanishing": "try nn.init.kaiming_normal_, a norm layer or skip connections",
    "exploding": "try smaller weights, a norm layer or clip_grad_norm_",
    "collapsed": "try nn.init.kaiming_normal_, BatchNorm or fewer layers",
    "symmetric": "try random weights, as from nn.init.kaiming_normal_",
    "no gradient": "try random weights, and look for dead units or a factor of 0",
}


class Mark(NamedTuple):
    """A fault, which is a key of `ADVICE`, with its description and the index of its first entry."""

    fault: str
    message: str  # A semicolon in it starts a new line.
    index: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.message}; {ADVICE[self.fault]}"


@dataclass(eq=False, slots=True)
class Frame:
    """A border around boxes: a call of a module of class `cls`, a loop, or a backward pass."""

    name: str
    cls: type | None = None
    full_name: str = ""  # a module's dotted name in the model
    steps: int = 0  # only a loop has any
    is_stack: bool = False  # each step has weights of its own, so the steps are layers
    shown: int = 0  # the step that its boxes show, counted from 0
    sizes: list[float] = field(default_factory=list)  # of the gradient at each step, if known

    @property
    def unit(self) -> str:
        """What a loop's steps are called."""
        return "layer" if self.is_stack else "step"

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.name, self.cls.__name__ if self.cls else ""]))


Path: TypeAlias = tuple[Frame, ...]


class Contribution(NamedTuple):
    """The gradient that an op passes back to one input, by its least and greatest entry."""

    low: float
    high: float
    derivative: float | None = None  # the local derivative, where both ends are scalars
    label: str = "grad"  # or what stands in for a gradient that is lost

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))


class Units(NamedTuple):
    """How a layer's units, or its channels, fare on the batch. Each array has an entry for each."""

    meaning: str  # of the levels
    levels: Array
    axis: int  # along which the units lie in the layer's output
    state: str = ""  # "dead" or "saturated", if the units can be
    faulty: Array = None  # which of them are


@dataclass(eq=False, slots=True)
class Box:
    """A tensor with the op that made it, or a group of many."""

    kind: Kind
    title: str
    value: Array = None  # not an array if only the shape is known
    grad: Array = None
    path: Path = ()  # the frames around it, outermost first
    name: str = ""  # the user's name for an op's result
    symbol: str = ""  # what formulas call it; only in a small graph of scalars
    value_label: str = "value"
    grad_label: str = "grad"
    settings: str = ""  # the op's arguments that are not inputs
    note: str = ""
    mark: Mark | None = None
    units: Units | None = None
    count: int = 1  # how many tensors it stands for
    is_output: bool = False
    owned: bool = False  # a leaf that belongs inside the module that uses it
    results: tuple[Array, ...] = ()  # of an op that has several; each used one has a box too
    inputs: tuple[Box | float, ...] = ()  # a plain number gets no box
    order: int = 0  # an op's place in the forward pass
    last_use: int = 0  # the order of the last op that reads it
    contributions: tuple[Contribution | None, ...] = ()  # one per input
    terms: tuple[float, ...] = ()  # the contributions that add up to a scalar's gradient
    steps: tuple[tuple[Frame, int], ...] = ()  # its step in each loop around it
    repeats: tuple[Box, ...] = ()  # the tensors that were folded into this box, oldest first

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("input", "parameter")

    @property
    def module(self) -> Frame | None:
        """The module that does nothing but this op, as a `ReLU` does."""
        cls = self.path and self.path[-1].cls
        return self.path[-1] if cls and cls.__name__.lower() == self.title else None

    @property
    def recorded(self) -> Array:
        """The value as the forward pass saw it, if that is known."""
        return self.value if self.value_label == "value" else None

    @property
    def members(self) -> tuple[Box, ...]:
        """The tensors that this box stands for, its own included."""
        return self.repeats or (self,)

    @property
    def is_marked(self) -> bool:
        return any(box.mark for box in self.members)

    @property
    def sources(self) -> list[Box]:
        """The inputs that have a box."""
        return [x for x in self.inputs if isinstance(x, Box)]


class Use(NamedTuple):
    """One use of a tensor: `source` is input `slot` of `op`."""

    source: Box
    op: Box
    slot: int

    @property
    def contribution(self) -> Contribution | None:
        return self.op.contributions[self.slot]


class Arrow(NamedTuple):
    """`source` is input `slot` of `target` (-1 for any), a step later if it closes a `loop`."""

    source: Box
    target: Box
    slot: int
    loop: Frame | None


@dataclass
class Diagram:
    """Boxes in forward order, arrows with the uses that they stand for, and a caption."""

    boxes: list[Box] = field(default_factory=list)
    arrows: dict[Arrow, list[Use]] = field(default_factory=dict)
    caption: list[str] = field(default_factory=list)

    def connect(self, arrow: Arrow, uses: Iterable[Use]) -> None:
        """Add an arrow, or add to one that is there."""
        self.arrows.setdefault(arrow, []).extend(uses)

    def contribution(self, arrow: Arrow) -> Contribution | None:
        """The largest gradient along an arrow, or a NaN.

        One that closes a loop gives the first step's: what is left after going all the way back.
        """
        contributions = [use.contribution for use in self.arrows[arrow] if use.contribution]
        if arrow.loop or not contributions:
            return next(iter(contributions), None)
        return max(
            contributions,
            key=lambda contribution: (contribution.size != contribution.size, contribution.size),
        )

    def shown(self, arrow: Arrow) -> Use:
        """The use that belongs to the step on show, or else the first."""
        uses = self.arrows[arrow]
        return next((use for use in uses if use.op is arrow.target), uses[0])

    def paths(self) -> list[Path]:
        """The path of each frame, outer ones first."""
        paths = (box.path[: n + 1] for box in self.boxes for n in range(len(box.path)))
        return list(dict.fromkeys(paths))

    def ranks(self) -> dict[Box, int]:
        """Each box's row: minus the length of the longest path from it to the output."""
        ranks = dict.fromkeys(self.boxes, 0)
        places = {box: i for i, box in enumerate(self.boxes)}
        for source, target, _, loop in sorted(self.arrows, key=lambda a: -places[a.target]):
            if not loop:
                ranks[source] = min(ranks[source], ranks[target] - 1)
        return ranks

    def rows(self) -> int:
        """The length of the longest path, in boxes."""
        return 1 - min(self.ranks().values())


def shared(a: Path, b: Path) -> Path:
    """The frames that are around both."""
    return a[: len(list(takewhile(lambda pair: pair[0] is pair[1], zip(a, b))))]
