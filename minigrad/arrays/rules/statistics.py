"""NumPy's functions that work along axes: sums, extremes, moments and quantiles."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from minigrad.arrays.array import asarray, floats, from_tensor
from minigrad.arrays.dispatch import QUESTIONS, RULES, ask, implement_by_name
from minigrad.ops import reduce, select
from minigrad.ops.op import Op
from minigrad.tensors import Value, apply
from minigrad.tensors.arguments import to_dim, to_dims


def to_axes(name: str, axis: Any, a: Value) -> reduce.Dims:
    """`axis` as an op takes it. To NumPy `()` means no axis, where to PyTorch it means all."""
    return () if type(axis) is tuple and not axis else to_dims(name, axis, a.shape)


def _along(op: Op, a: Value, axis: Any, keepdims: bool, **args: Any) -> Value:
    dim = to_axes(op.name, axis, a)
    return from_tensor(apply(op, a.tensor, dim=dim, keepdim=keepdims, **args))


def _total(
    op: Op, ufunc: np.ufunc, a: Value, axis: Any = None, dtype: Any = None, *,
    keepdims: bool = False, initial: Value = None, where: Value = True,
) -> Value:  # fmt: skip
    """The rule for `np.sum` or its like, which is `ufunc.reduce`."""
    a = asarray(a, dtype)
    if where is not True:
        neutral = initial if ufunc.identity is None else ufunc.identity
        if neutral is None:
            raise ValueError(f"{op.name} needs `initial` along with `where`")
        a = np.where(where, a, asarray(neutral, a.dtype))
    if initial is not None and not a.size:  # an extreme of nothing is `initial` alone
        return np.full_like(np.sum(a, axis, a.dtype, keepdims=keepdims), initial)[()]
    out = asarray(_along(op, a, axis, keepdims), dtype)
    return out if initial is None else ufunc(out, asarray(initial, out.dtype))


def _weighted(a: Value, weights: Value, total: Value, axis: Any, keepdims: bool) -> Value:
    """`sum(a * weights) / total`, which may fit where that sum does not. `total` has all axes."""
    out = np.sum(a * weights, axis, keepdims=True) / total
    if np.any(~np.isfinite(out) & (abs(total) > 1)):
        out = np.sum(a * (weights / total), axis, keepdims=True)
    return out if keepdims else np.squeeze(out, axis)[()]


def mean(
    a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Value = True
) -> Value:
    a = floats(a, dtype)
    if where is True:
        return _along(reduce.mean, a, axis, keepdims)
    count = np.sum(np.broadcast_to(where, a.shape), axis, a.dtype, keepdims=True)
    return _weighted(np.where(where, a, 0), 1, count, axis, keepdims)


def _dispersion(op: Op) -> Any:
    return lambda a, axis=None, dtype=None, *, ddof=0, keepdims=False: _along(
        op, floats(a, dtype), axis, keepdims, correction=ddof
    )


def _running(name: str, a: Value, axis: Any = None, dtype: Any = None) -> Value:
    a = asarray(a.ravel() if axis is None or not a.ndim else a, dtype)
    return asarray(getattr(a.tensor, name)(axis or 0), dtype)


def _position(op: Op, a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return op(a, dim=None if axis is None else to_dim(op.name, axis, a.shape), keepdim=keepdims)


def _skipping_nan(function: Any, neutral: int, a: Value, *args: Any, **kwargs: Any) -> Value:
    return function(np.where(np.isnan(a), asarray(neutral, a.dtype), a), *args, **kwargs)


def _nan_extreme(function: Any, a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    if a.dtype.kind != "f":
        return function(a, axis, keepdims=keepdims)
    neutral = -np.inf if function is np.max else np.inf
    found = function(np.where(np.isnan(a), neutral, a), axis, keepdims=keepdims)
    return np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)[()]


def nanmean(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return mean(a, axis, dtype, keepdims=keepdims, where=~np.isnan(a))


def _known_deviations(a: Value, axis: Any, ddof: float) -> tuple[Value, Value]:
    """The deviations from the mean, with 0 for NaN, and their degrees of freedom."""
    a, known = floats(a), ~np.isnan(a)
    freedom = np.sum(known, axis, a.dtype, keepdims=True) - ddof
    deviations = np.where(known, a - np.nanmean(a, axis, keepdims=True), 0)
    return deviations, np.where(freedom > 0, freedom, np.nan)


def nanvar(a: Value, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    deviations, freedom = _known_deviations(a, axis, ddof)
    return _weighted(deviations, deviations, freedom, axis, keepdims)


def nanstd(a: Value, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    deviations, freedom = _known_deviations(a, axis, ddof)
    std = np.linalg.vector_norm(deviations / np.sqrt(freedom), axis=axis, keepdims=keepdims)
    return std if a.size else std * np.nan


def average(a: Value, axis: Any = None, weights: Value = None, *, keepdims: bool = False) -> Value:
    a = asarray(a)
    weights = np.ones_like(floats(a)) if weights is None else asarray(weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise ValueError("the weights need the shape of the array, or its length along axis")
        weights = np.moveaxis(weights.reshape((-1,) + (1,) * (a.ndim - 1)), 0, axis)
    weights = np.broadcast_to(weights.astype(np.result_type(floats(a), weights)), a.shape)
    # Only their ratios count, and near 1 their products and their sum stay in range.
    weights = weights / reduce.magnitude(weights, dim=to_axes("average", axis, a))
    total = np.sum(weights, axis, keepdims=True)
    if np.any(total == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return _weighted(a, weights, total, axis, keepdims)


def _quantile(
    a: Value, q: Value, axis: Any = None, *, keepdims: bool = False, whole: int, skip_nan: bool
) -> Value:
    """Interpolate between the sorted entries, at `q` parts in `whole`."""
    a = floats(a)
    dtype, q = np.result_type(a, q), asarray(q) / whole
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError(f"q must be from 0 to {whole}")
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [1 if d in axes else n for d, n in enumerate(a.shape) if keepdims or d not in axes]
    columns = np.sort(np.moveaxis(a, axes, range(len(axes))).reshape(-1, math.prod(kept)), 0)
    count = np.sum(~np.isnan(columns), 0)  # NaN sorts last
    place = q.reshape(-1, 1) * np.maximum(count - 1, 0)
    below = place.astype(int)
    above, part = np.minimum(below + 1, count - 1), place - below
    low, high = np.take_along_axis(columns, below, 0), np.take_along_axis(columns, above, 0)
    out = np.where((part == 0) & np.isinf(high), low, low * (1 - part) + high * part)
    if not skip_nan:
        out = np.where(count < len(columns), np.nan, out)
    return out.astype(dtype).reshape((*q.shape, *kept))[()]


def cov(
    m: Value, y: Value = None, rowvar: bool = True, bias: bool = False, ddof: Any = None
) -> Value:
    tables = [asarray(x, float) for x in ([m] if y is None else [m, y])]
    rows = np.vstack([x if rowvar else x.T for x in tables])
    rows = rows - rows.mean(1, keepdims=True)
    freedom = max(rows.shape[1] - ((not bias) if ddof is None else ddof), 0)
    return np.squeeze(rows @ rows.T / freedom)


def corrcoef(x: Value, y: Value = None, rowvar: bool = True) -> Value:
    covariance = np.atleast_2d(cov(x, y, rowvar))
    deviations = np.sqrt(np.diag(covariance))
    return np.squeeze(covariance / deviations[:, None] / deviations)


def bincount(x: Value, weights: Value = None, minlength: int = 0) -> Value:
    counts = ask(np.bincount, x, None, minlength)
    if weights is None:
        return asarray(counts)
    return select.scatter(asarray(weights, float), x, indices=[(select.ARRAY,)], shape=counts.shape)


implement_by_name(globals(), np)
RULES.update({
    np.sum: partial(_total, reduce.sum, np.add),
    np.prod: partial(_total, reduce.prod, np.multiply),
    np.quantile: partial(_quantile, whole=1, skip_nan=False),
    np.percentile: partial(_quantile, whole=100, skip_nan=False),
    np.nanquantile: partial(_quantile, whole=1, skip_nan=True),
    np.nanpercentile: partial(_quantile, whole=100, skip_nan=True),
    np.median: lambda a, axis=None, **options: np.quantile(a, 0.5, axis, **options),
    np.nanmedian: lambda a, axis=None, **options: np.nanquantile(a, 0.5, axis, **options),
    np.ptp: lambda a, axis=None, *, keepdims=False: (
        np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)
    ),
    np.var: _dispersion(reduce.var),
    np.std: _dispersion(reduce.std),
    np.cumsum: partial(_running, "cumsum"),
    np.cumprod: partial(_running, "cumprod"),
    np.nansum: partial(_skipping_nan, np.sum, 0),
    np.nanprod: partial(_skipping_nan, np.prod, 1),
    np.nancumsum: partial(_skipping_nan, np.cumsum, 0),
    np.nancumprod: partial(_skipping_nan, np.cumprod, 1),
    np.nanmax: partial(_nan_extreme, np.max),
    np.nanmin: partial(_nan_extreme, np.min),
    np.argmax: partial(_position, reduce.argmax),
    np.argmin: partial(_position, reduce.argmin),
    np.any: lambda a, axis=None, *, keepdims=False: _along(reduce.any, a, axis, keepdims),
    np.all: lambda a, axis=None, *, keepdims=False: _along(reduce.all, a, axis, keepdims),
})  # fmt: skip
RULES[np.max] = RULES[np.amax] = partial(_total, reduce.max, np.maximum)
RULES[np.min] = RULES[np.amin] = partial(_total, reduce.min, np.minimum)
QUESTIONS.update([np.argmax, np.argmin, np.any, np.all])
