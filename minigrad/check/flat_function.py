"""A function of several arrays, seen as one float64 vector in and one out."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# No step is longer than this fraction of the entry's size, or of its array's typical size.
REACH = 0.1
# An array whose typical size is below `NEAR_ZERO` may be too small for that to move the function.
# Only then may its entries move as far as `FARTHEST`, and only away from 0.
NEAR_ZERO, FARTHEST = 1e-3, 0.01
# A number below this is too small to keep its digits.
UNDERFLOW = 1e-300
# What a function raises when a step leaves its domain, as in `math.log(-1)` or `(-1) ** 0.5 > 0`.
DOMAIN_ERRORS = ValueError, ArithmeticError, AssertionError, IndexError, RuntimeError, TypeError


def real_array(value: object, what: str, usage: str = "") -> Array:
    """A copy of `value` as an array, or an error that calls it `what`."""
    with suppress(ValueError):  # from a ragged list
        if (array := np.array(value)).dtype.kind in "biuf":
            return array
    found = getattr(value, "dtype", type(value).__name__)
    raise TypeError(f"{what} must be a real number or an array of them, not {found}.{usage}")


def end_to_end(arrays: list[Array]) -> Array:
    """Several results as one vector. A single one keeps its shape."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)


def machine_epsilon(array: Array) -> float:
    return float(np.finfo(array.dtype if array.dtype.kind == "f" else float).eps)


class FlatFunction:
    """A function of named arrays, with the point `x` at which it is checked and its value `y`."""

    def __init__(self, function: Callable[..., object], inputs: dict[str, Array]) -> None:
        self.function = function
        self.shapes = {name: array.shape for name, array in inputs.items()}
        ends = np.cumsum([array.size for array in inputs.values()])
        self.entries = dict(zip(inputs, np.split(np.arange(ends[-1]), ends[:-1])))
        self.x = np.concatenate([array.ravel() for array in inputs.values()], dtype=np.float64)
        # Steps are scaled to each entry. A zero has no scale, so it takes its input's median.
        own = np.where(np.isfinite(self.x) & (np.abs(self.x) > UNDERFLOW), np.abs(self.x), 0.0)
        typical = np.ones_like(own)
        for entries in self.entries.values():
            if (sizes := own[entries]).any():
                typical[entries] = np.median(sizes[sizes > 0])
        self.scale, self.input_scale = np.where(own > 0, own, typical), np.maximum(own, typical)
        self.is_near_zero = self.input_scale < NEAR_ZERO

        self.evaluations = 0
        output = self.evaluate(self.x)
        self.output_shape = output.shape
        self.y = output.astype(np.float64).ravel()
        # A function that works in float32 inside rounds that coarsely, whatever it is given.
        self.eps = machine_epsilon(output)
        self.ulp = self.eps * np.abs(self.y)  # the unit in the last place of each output

    def split(self, x: Array) -> list[Array]:
        """Cut a vector into the inputs. They are copies: the function may write to them."""
        return [x[self.entries[name]].reshape(shape) for name, shape in self.shapes.items()]

    def evaluate(self, x: Array) -> Array:
        self.evaluations += 1
        return real_array(self.function(*self.split(x)), "the function's result")

    def runs_at(self, x: Array) -> bool:
        with suppress(*DOMAIN_ERRORS):
            return self.evaluate(x) is not None
        return False

    def is_repeatable(self) -> bool:
        return np.array_equal(self.evaluate(self.x).ravel(), self.y, equal_nan=True)

    def lengthen_steps(self) -> None:
        """From now on, let the entries of arrays near 0 move as far as `FARTHEST`."""
        self.input_scale[self.is_near_zero] = FARTHEST / REACH

    def along_entry(self, entry: int) -> "Line":
        return Line(self, np.array([entry]), np.ones(1))

    def index(self, name: str, line: "Line") -> tuple[int, ...] | None:
        """Where in its input the entry that `line` moves is; None if it moves several."""
        place = np.unravel_index(line.entries[0] - self.entries[name][0], self.shapes[name])
        return tuple(map(int, place)) if len(line.entries) == 1 else None


class Line:
    """The function along one direction through the point."""

    def __init__(self, f: FlatFunction, entries: Array, direction: Array) -> None:
        self.f, self.entries, self.direction = f, entries, direction
        # These are the sizes of the entries that move, in units of the direction.
        self.input_scale = (f.input_scale[entries] / np.abs(direction)).min()
        self.scale = min((f.scale[entries] / np.abs(direction)).max(), self.input_scale)
        self.reach = 0.999 * REACH * self.input_scale  # Rounding must not carry a step past it.
        # Each entry keeps its sign and half its size, as many a domain ends at 0.
        growth = direction / np.where(f.x[entries] == 0, np.inf, f.x[entries])
        self.limits = -0.499 / abs(growth.max(initial=0)), 0.499 / abs(growth.min(initial=0))
        self.longest_steps = np.clip([-self.reach, self.reach], *self.limits)

    def exact(self, step: float) -> float:
        """The nearest step that can be added to the entry without rounding."""
        return float((self.scale + step) - self.scale)

    def allows(self, step: float) -> bool:
        return bool(self.limits[0] <= step <= self.limits[1])

    def probe(self, step: float) -> Array:
        """The `change` over a step, or NaN if that step is not allowed."""
        return self.change(step) if self.allows(step) else self.f.y + np.nan

    def project(self, gradients: Array) -> Array:
        """The directional derivative that each row of `gradients` gives."""
        return np.asarray(gradients[:, self.entries] @ self.direction)

    def point(self, step: float) -> Array:
        x = self.f.x.copy()
        x[self.entries] += step * self.direction
        return x

    def change(self, step: float) -> Array:
        """How far each output moves over `step`; NaN outside the function's domain."""
        f, x, y = self.f, self.point(step), np.empty(0)
        try:
            y = f.evaluate(x).ravel()
        except DOMAIN_ERRORS as error:
            # PyTorch and solvers raise this one at an edge too. But there it happens every time.
            if isinstance(error, RuntimeError) and f.runs_at(x):
                raise
        return np.where(np.isfinite(y), y - f.y, np.nan) if y.shape == f.y.shape else f.y + np.nan
