"""Quicker ways to say a few things in NumPy, whose calls cost more than tiny arrays do."""

import functools
import inspect
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.ops.op import Array, Traced, Value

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


def add_up(parts: Iterable[Array]) -> Array:
    """The sum of some arrays. If they are many it goes on in float64, as rounding piles up."""
    total: Array = 0
    for count, part in enumerate(parts):
        total = (total.astype(np.float64) if count == 64 else total) + part
    return total.astype(part.dtype, copy=False)


def product(a: Value, b: Value) -> Value:
    """`a @ b` for matrices or batches of them, both arrays or both tensors."""
    length = a.shape[-1]
    if length > BLOCK and not isinstance(a, Traced) and a.dtype == b.dtype == np.float32:
        starts = range(0, max(length, b.shape[-2]), BLOCK)  # so that unequal sizes raise
        return add_up(a[..., i : i + BLOCK] @ b[..., i : i + BLOCK, :] for i in starts)
    return a.dot(b) if type(a) is ndarray and a.ndim == b.ndim == 2 else a @ b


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
