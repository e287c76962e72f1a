"""What a picture holds, whichever way it is written out: boxes, arrows and frames."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from minigrad.ops.op import Array, Op

Kind: TypeAlias = Literal["input", "parameter", "result", "backward", "group"]

PLAIN = ("value", "grad")
"""The labels of a box's numbers, unless they were worked out anew and so end in "now"."""

ADVICE = {
    "non-finite": "try looking at the inputs there, and keep them in the op's domain",
    "wrong gradient": "try deriving its backward again",
    "dead": "try a lower learning rate, zero biases or LeakyReLU",
    "saturated": "try smaller weights, scaled inputs or a norm layer",
    "vanishing": "try nn.init.kaiming_normal_, a norm layer, skip connections or a gated cell",
    "exploding": "try smaller weights, a norm layer or clip_grad_norm_",
    "collapsed": "try nn.init.kaiming_normal_, BatchNorm or fewer layers",
    "symmetric": "try random weights, as from nn.init.kaiming_normal_",
    "no gradient": "try random weights, and look for dead units or a factor of 0",
}


class Mark(NamedTuple):
    """A fault, which is a key of `ADVICE`, with its description and its first entry's index."""

    fault: str
    message: str  # A semicolon in it starts a new line.
    entry: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.message}; {ADVICE[self.fault]}"


@dataclass(eq=False, slots=True)
class Frame:
    """A border around boxes: a call of a module of class `cls`, a loop, or a backward pass."""

    name: str
    cls: type | None = None
    full_name: str = ""  # a module's dotted name in the model
    steps: int = 0  # only a loop has any
    unit: str = "step"  # or "layer", if each step has weights of its own
    shown: int = 0  # the step that its boxes show, counted from 0
    sizes: list[float] = field(default_factory=list)  # of the gradient at each step, if known

    @property
    def kind(self) -> str:
        return "loop" if self.steps else "module" if self.cls else "pass"

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.name, self.cls.__name__ if self.cls else ""]))


Path: TypeAlias = tuple[Frame, ...]
Steps: TypeAlias = tuple[tuple[Frame, int], ...]


class Contribution(NamedTuple):
    """The gradient that an op passes back to one input, by its least and greatest entry."""

    low: float
    high: float
    derivative: float | None = None  # the local derivative, where both ends are scalars
    label: str = "grad"  # or "grad now"

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))


class Units(NamedTuple):
    """How a layer's units, or its channels, fare on the batch. Each array has an entry for each."""

    meaning: str  # of the levels
    levels: Array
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
    labels: tuple[str, str] = PLAIN
    now: Box | None = None  # the same tensor with the present weights, and without dropout
    settings: str = ""  # the op's arguments that are not inputs
    note: str = ""
    mark: Mark | None = None
    units: Units | None = None
    count: int = 1  # how many tensors it stands for
    is_output: bool = False
    owned: bool = False  # a leaf that belongs inside the module that uses it
    results: tuple[Array, ...] = ()  # of an op that has several; each used one has a box too
    op: Op | None = None
    inputs: list[Box | float] = field(default_factory=list)  # a plain number gets no box
    order: int = 0  # an op's place in the forward pass
    last_use: int = 0  # the order of the last op that reads it
    contributions: dict[int, Contribution] = field(default_factory=dict)  # by input
    terms: tuple[float, ...] = ()  # the contributions that add up to a scalar's gradient
    steps: Steps = ()  # its step in each loop around it
    repeats: tuple[Box, ...] = ()  # the tensors that were folded into this box, oldest first

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("input", "parameter")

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
        return self.op.contributions.get(self.slot)


class Arrow(NamedTuple):
    """`source` is input `slot` of `target` (-1 for any), a step later if it closes a `loop`."""

    source: Box
    target: Box
    slot: int
    loop: Frame | None


def shown(uses: list[Use]) -> Use:
    """The use whose gradient an arrow shows: the largest at the step on show, or a NaN."""
    uses = [x for x in uses if all(k == loop.shown for loop, k in x.op.steps)] or uses
    return uses[np.argmax([x.contribution.size if x.contribution else -1 for x in uses])]


@dataclass
class Diagram:
    """Boxes in forward order, arrows with the uses that they stand for, and a caption."""

    boxes: list[Box] = field(default_factory=list)
    arrows: dict[Arrow, list[Use]] = field(default_factory=lambda: defaultdict(list))
    caption: list[str] = field(default_factory=list)

    def paths(self) -> list[Path]:
        """The path of each frame, outer ones first."""
        paths = (box.path[: n + 1] for box in self.boxes for n in range(len(box.path)))
        return list(dict.fromkeys(paths))

    def inputs(self) -> dict[Box, list[Arrow]]:
        """Each box with the arrows that lead into it."""
        found: dict[Box, list[Arrow]] = {box: [] for box in self.boxes}
        for arrow in self.arrows:
            found[arrow.target].append(arrow)
        return found

    def ranks(self) -> dict[Box, int]:
        """Each box's row: minus the length of the longest path from it to the output."""
        ranks = dict.fromkeys(self.boxes, 0)
        for box, arrows in reversed(self.inputs().items()):
            for source in (arrow.source for arrow in arrows if not arrow.loop):
                ranks[source] = min(ranks[source], ranks[box] - 1)
        return ranks


def replaced(boxes: list[Box], into: dict[Box, Box]) -> list[Box]:
    """The boxes that stand for these. The last sets the place: a first step may lack some ops."""
    return list(dict.fromkeys(into.get(box, box) for box in reversed(boxes)))[::-1]


def shared(a: Path, b: Path) -> Path:
    """The frames that are around both."""
    return a[: next((i for i, (x, y) in enumerate(zip(a, b)) if x is not y), len(b))]
