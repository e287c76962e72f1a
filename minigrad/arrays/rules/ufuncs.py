"""The ufuncs that are no op's forward pass, and the methods that all ufuncs have."""

import itertools
import math
from typing import Any

import numpy as np

from minigrad.arrays.array import Array, asarray, positions
from minigrad.arrays.dispatch import RULES, ask, implement_by_name, implement_each, promoted
from minigrad.arrays.rules.statistics import to_axes
from minigrad.ops import algebra, arithmetic, shape
from minigrad.ops.reduce import logsumexp
from minigrad.tensors import Value


def _cbrt(x: Value) -> Value:
    return np.where(x < 0, -1, 1).astype(x.dtype) * np.where(x < 0, -x, x) ** (1 / 3)


RULES.update({
    np.add: arithmetic.add,
    np.subtract: arithmetic.sub,
    np.multiply: arithmetic.mul,
    np.divide: arithmetic.div,
    np.negative: arithmetic.neg,
    np.positive: shape.clone,
    np.conjugate: shape.clone,
    np.power: arithmetic.pow,
    np.float_power: lambda x, y: x**y,
    np.square: arithmetic.square,
    np.absolute: arithmetic.abs,
    np.fabs: abs,
    np.floor_divide: arithmetic.floor_divide,
    np.remainder: arithmetic.remainder,
    np.fmod: arithmetic.fmod,
    np.divmod: lambda x, y: (arithmetic.floor_divide(x, y), arithmetic.remainder(x, y)),
    np.invert: arithmetic.invert,
    np.bitwise_and: arithmetic.and_,
    np.bitwise_or: arithmetic.or_,
    np.bitwise_xor: arithmetic.xor,
    np.matmul: algebra.matmul,
    np.vecdot: lambda a, b: np.sum(a * b, -1, a.dtype),
    np.reciprocal: lambda x: 1 / x if x.dtype.kind == "f" else np.sign(x) * (1 // abs(x)),
    np.exp2: lambda x: 2.0**x,
    np.cbrt: _cbrt,
    np.logaddexp2: lambda x, y: np.logaddexp(x * math.log(2), y * math.log(2)) / math.log(2),
    np.copysign: lambda x, y: np.where(np.signbit(x) == np.signbit(y), x, np.negative(x)),
    np.heaviside: lambda x, y: np.where(x == 0, y, (np.sign(x) + 1) / 2),
    np.fmax: lambda x, y: np.where(x != x, y, np.where(y != y, x, np.maximum(x, y))),
    np.fmin: lambda x, y: np.where(x != x, y, np.where(y != y, x, np.minimum(x, y))),
})  # fmt: skip
RULES[np.deg2rad] = RULES[np.radians] = lambda x: x * (math.pi / 180)
RULES[np.rad2deg] = RULES[np.degrees] = lambda x: x * (180 / math.pi)
implement_each(ask, np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.signbit)

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}


def reduce(ufunc: np.ufunc, a: Value, axis: Any = 0, keepdims: bool = False, **more: Any) -> Value:
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, axis, keepdims=keepdims, **more)
    if any(option is not None for option in more.values()):
        raise NotImplementedError(f"it got {', '.join(more)}")
    if ufunc is np.logaddexp:
        a = promoted(ufunc, [a, a])[0]
        return logsumexp(a, dim=to_axes("logaddexp", axis, a), keepdim=keepdims)
    if axis is None or isinstance(axis, tuple) or not a.shape[axis]:
        raise NotImplementedError("it needs one axis, with at least one entry")
    out = np.take(accumulate(ufunc, a, axis), -1, axis)
    return np.expand_dims(out, axis) if keepdims else out


def accumulate(ufunc: np.ufunc, a: Value, axis: int = 0, dtype: Any = None) -> Value:
    if ufunc in (np.add, np.multiply):
        return (np.cumsum if ufunc is np.add else np.cumprod)(a, axis, dtype)
    rows = np.moveaxis(asarray(a, dtype), axis, 0)
    return np.stack(list(itertools.accumulate(rows, ufunc)), axis)


def outer(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    a, b = asarray(a), asarray(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


def at(ufunc: Any, a: Value, indices: Any, *others: Value) -> None:
    """Apply a ufunc in place, once for each time that the index names an entry."""
    if not isinstance(a, Array):
        raise NotImplementedError("it writes to a plain array: use np.zeros_like(x, shape=n)")
    if ufunc in (np.add, np.subtract) and a.dtype.kind == "f":
        amounts = asarray(others[0], a.dtype)
        return a.add_at(indices, amounts if ufunc is np.add else -amounts)
    places = asarray(positions(a.shape))[indices]
    values = [np.broadcast_to(asarray(b), places.shape).ravel() for b in others]
    for place, *operands in zip(zip(*np.unravel_index(places.ravel(), a.shape)), *values):
        a[place] = ufunc(a[place], *operands)


implement_by_name(globals(), np.ufunc)
