"""Quicker ways to say a few things in NumPy, whose calls cost more than tiny arrays do."""

import functools
import inspect
import math
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.ops.op import Array, Value

_FLOATS = (float, np.float32)

BLOCK = 4096
"""The most terms that a product or a scatter adds up in float32, since rounding piles up."""

vdot = inspect.unwrap(np.vdot)
"""`np.vdot` without its search for arguments that override it."""


# glibc hands a freed graph's memory back to the system, and the next step waits for it page by
# page. It stops doing so for amounts up to the largest block that it has seen freed.
np.empty(2**24, np.uint8)


@functools.lru_cache(maxsize=32)
def ones(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """Shared ones. A product with them sums several times faster than `np.sum` does."""
    return np.ones(shape, dtype)


def product(a: Value, b: Value) -> Value:
    """`a @ b` for two matrices, both arrays or both tensors."""
    if type(a) is not ndarray:
        return a @ b
    if len(b) <= BLOCK or not a.dtype == b.dtype == np.float32:
        return a.dot(b)
    blocks = (a[:, i : i + BLOCK] @ b[i : i + BLOCK] for i in range(0, len(b), BLOCK))
    return sum(block.astype(np.float64) for block in blocks).astype(np.float32)  # type: ignore[union-attr]


def all_finite(x: Array) -> bool:
    """Whether `x` is free of NaN and infinity."""
    if type(x) is not ndarray:
        return math.isfinite(x) if isinstance(x, _FLOATS) else bool(np.isfinite(x).all())
    if x.size == 1:
        return math.isfinite(x.item())
    # One BLAS call settles it, unless the squares overflow.
    return math.isfinite(vdot(x, x)) or bool(np.isfinite(x).all())


def in_float_range(x: Array) -> bool:
    """Whether no entry of a positive `x` has overflowed, or underflowed to nearly 0."""
    return math.isfinite(vdot(x, 1 / x)) if type(x) is ndarray else all_finite(x * (1 / x))
