"""A straight-line program over a few array primitives."""

import dataclasses
import functools
import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from minigrad.compiler.errors import Line

Kind: TypeAlias = Literal[
    "input", "constant", "empty", "map", "view", "store", "copy", "ufunc", "call", "result", "guard"
]
"""- empty: memory that stores are about to fill
- map: an elementwise op that the processor has; its inputs broadcast
- view: entries of the first input by a `Layout`, moved by the second input if there is one
- store: the first input, with the second written or accumulated into such a view of it
- ufunc: one of NumPy's inner loops: `log`, `sin` and their like, and `matmul`
- call: an op that is left to Python, with a `result` for each of its arrays
- guard: stops the program unless its input is true
"""


class Layout(NamedTuple):
    """Where a view's entries lie in a contiguous array, counted in entries."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def is_contiguous(self) -> bool:
        return self.strides == contiguous(self.shape).strides

    @property
    def is_dense(self) -> bool:
        """Whether it is contiguous once its dimensions are put in `order`."""
        shape, strides = ([part[d] for d in self.order()] for part in self[:2])
        return tuple(strides) == contiguous(tuple(shape)).strides

    def order(self) -> list[int]:
        """The dimensions, from the longest stride to the shortest."""
        dims = list(range(len(self.shape)))
        return dims if self.is_contiguous else sorted(dims, key=lambda d: -abs(self.strides[d]))

    def on(self, array: np.ndarray) -> np.ndarray:
        """That view of a real array."""
        strides = [stride * array.itemsize for stride in self.strides]
        return np.ndarray(self.shape, array.dtype, array, self.offset * array.itemsize, strides)


@functools.lru_cache(maxsize=1024)
def contiguous(shape: tuple[int, ...]) -> Layout:
    """The layout of a whole array. A dimension of size 1 has stride 0, so that it broadcasts."""
    return Layout(shape, tuple(math.prod(shape[d + 1 :]) * (n != 1) for d, n in enumerate(shape)))


@dataclasses.dataclass(eq=False, slots=True)
class Expr:
    """One primitive on the results of others. `value` has its shape and its type."""

    kind: Kind
    inputs: "list[Expr]"
    detail: Any
    value: np.ndarray
    order: int
    is_known: bool = False  # Whether `value` also has the entries that it came to in the trace.

    def is_plain_view(self) -> bool:
        """Whether a pointer and strides are all that it takes to read it."""
        return self.kind == "view" and len(self.inputs) == 1


class Graph:
    """Makes expressions, and only once each. `effects` must run even if nothing uses them."""

    def __init__(self) -> None:
        self.known: dict[Any, Expr] = {}
        self.effects: list[Expr] = []
        self.exprs: list[Expr] = []
        self.room = 32 * 2**20  # In bytes.
        self.checked = -1  # The order of the last expression whose value was kept.
        self.line: Line = ("", 0)  # the user's line that is being lowered

    def new(self, kind: Kind, inputs: list[Expr], detail: Any, value: np.ndarray) -> Expr:
        """An expression that is the same as no other. Only an input or a constant has its value."""
        if not (is_known := kind in ("input", "constant")):  # All its entries are one zero.
            value = Layout(value.shape, (0,) * value.ndim).on(np.zeros(1, value.dtype))
        self.exprs.append(Expr(kind, inputs, detail, value, len(self.exprs) + 1, is_known))
        return self.exprs[-1]

    def keep(self, expr: Expr, value: np.ndarray) -> None:
        """Keep an expression's value to check its kernel by, while there is room."""
        self.room -= value.nbytes if expr.kind != "view" or value.base is None else 0
        if self.room > 0:
            expr.value, expr.is_known, self.checked = value, True, max(expr.order, self.checked)

    def add(self, kind: Kind, inputs: list[Expr], detail: Any, value: np.ndarray) -> Expr:
        """An expression, or the equal one that was made before."""
        if kind != "view" and inputs and all(x.kind == "constant" for x in inputs):
            return self.constant(np.asarray(value, order="C"))
        key = (kind, detail, value.dtype, value.shape, *inputs)
        if key not in self.known:
            self.known[key] = self.new(kind, inputs, detail, value)
            self.keep(self.known[key], value)
        return self.known[key]

    def constant(self, array: np.ndarray) -> Expr:
        """An array that is the same in every call."""
        data = array.tobytes()
        return self.add("constant", [], data, np.frombuffer(data, array.dtype).reshape(array.shape))

    def guard(self, condition: Expr) -> None:
        """Go on only if a lone boolean is true."""
        if condition.kind != "constant":
            self.effects.append(self.new("guard", [condition], self.line, condition.value))
