"""A function seen as the checker needs it: one float64 vector in, one out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# What a function raises when a step leaves its domain, as in `math.log(-1)`.
DOMAIN_ERRORS = (ValueError, ArithmeticError, AssertionError, IndexError)


def real_array(value: object, what: str) -> Array:
    array = np.array(value)
    if array.dtype.kind not in "biuf":
        found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"{what} must be a real number or an array of them, not {found}")
    return array


def precision(array: Array) -> float:
    return float(np.finfo(array.dtype if array.dtype.kind == "f" else float).eps)


class Subject:
    """A function of several named arrays, and the point at which it is studied."""

    def __init__(self, function: Callable[..., object], inputs: dict[str, Array]) -> None:
        self.function = function
        self.shapes = {name: array.shape for name, array in inputs.items()}
        ends = np.cumsum([array.size for array in inputs.values()])
        self.entries = dict(zip(inputs, np.split(np.arange(ends[-1]), ends[:-1])))
        self.x = np.concatenate([array.ravel() for array in inputs.values()], dtype=np.float64)
        # Steps are scaled to each entry. A zero has no size, and borrows that of its neighbours.
        own = np.where(np.isfinite(self.x), np.abs(self.x), 0.0)
        typical = np.ones_like(own)
        for entries in self.entries.values():
            if (sizes := own[entries]).any():
                typical[entries] = np.median(sizes[sizes > 0])
        self.size, self.wide_size = np.where(own > 0, own, typical), np.maximum(own, typical)

        self.evaluations = 0
        output = self.evaluate(self.x)
        self.output_shape = output.shape
        self.y = output.astype(np.float64).ravel()
        # A function that works in float32 inside rounds that coarsely, whatever it is given.
        self.eps = precision(output)
        self.quantum = self.eps * np.abs(self.y)

    def split(self, x: Array) -> list[Array]:
        """Cut a vector into the inputs. They are copies: the function may write to them."""
        return [x[self.entries[name]].reshape(shape) for name, shape in self.shapes.items()]

    def evaluate(self, x: Array) -> Array:
        self.evaluations += 1
        return real_array(self.function(*self.split(x)), "the function's result")

    def is_repeatable(self) -> bool:
        return np.array_equal(self.evaluate(self.x).ravel(), self.y, equal_nan=True)

    def along_entry(self, entry: int) -> "Line":
        return Line(self, np.array([entry]), np.ones(1), self.size[entry], self.wide_size[entry])

    def index(self, name: str, line: "Line") -> tuple[int, ...] | None:
        """Where in its input the entry that `line` moves is; None if it moves several."""
        place = np.unravel_index(line.entries[0] - self.entries[name][0], self.shapes[name])
        return tuple(map(int, place)) if len(line.entries) == 1 else None


@dataclass
class Line:
    """The function along one direction through the point."""

    subject: Subject
    entries: Array
    direction: Array
    size: float  # of the entries that move, in units of the direction
    wide_size: float  # the same, but no less than is typical of their input

    def exact(self, step: float) -> float:
        """The nearest step that can be added to the entry without rounding."""
        return (self.size + step) - self.size

    def change(self, step: float) -> Array:
        """How far each output moves over `step`; NaN outside the function's domain."""
        subject = self.subject
        x = subject.x.copy()
        x[self.entries] += step * self.direction
        try:
            y = subject.evaluate(x).ravel()
        except DOMAIN_ERRORS:
            y = np.empty(0)
        if y.shape != subject.y.shape:
            return np.full_like(subject.y, np.nan)
        return np.where(np.isfinite(y), y - subject.y, np.nan)
