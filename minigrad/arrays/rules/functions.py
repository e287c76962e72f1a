"""NumPy's products, its calculus on samples, and its questions about an array."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from minigrad.arrays.array import asarray, floats, in_common_type
from minigrad.arrays.dispatch import QUESTIONS, RULES, ask, implement_by_name, implement_each
from minigrad.arrays.rules.shapes import stand_in, view
from minigrad.ops import algebra
from minigrad.ops.op import Traced
from minigrad.tensors import Tensor, Value
from minigrad.trees import tree_map


def dot(a: Value, b: Value) -> Value:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    a, b = asarray(a), asarray(b)
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    summed = [a.shape[d] for d in left]
    if summed != [b.shape[d] for d in right]:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ along the axes to sum over")
    a, b = np.moveaxis(a, left, range(len(left))), np.moveaxis(b, right, range(len(right)))
    rows, columns, count = a.shape[len(left) :], b.shape[len(left) :], math.prod(summed)
    product = a.reshape(count, math.prod(rows)).T @ b.reshape(count, math.prod(columns))
    return product.reshape(rows + columns)


def einsum(equation: str, *arrays: Any, optimize: Any = False) -> Value:
    if not isinstance(equation, str):
        raise NotImplementedError("give the subscripts as a string")
    tensors = in_common_type(arrays)
    equation = algebra.spell_out(equation, [x.ndim for x in tensors])
    inputs, output = equation.split("->")
    if output and set(inputs) == set(output):  # one array and no sum, so NumPy returns a view
        return view(lambda x: np.einsum(equation, x), asarray(arrays[0]))
    return algebra.einsum(*tensors, equation=equation)


def kron(a: Value, b: Value) -> Value:
    ndim = max(np.ndim(a), np.ndim(b))
    left, right = ((1,) * (ndim - np.ndim(x)) + np.shape(x) for x in (a, b))
    a = asarray(a).reshape([size for n in left for size in (n, 1)])
    b = asarray(b).reshape([size for n in right for size in (1, n)])
    return np.reshape(a * b, np.multiply(left, right).astype(int))


def cross(
    a: Value, b: Value, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Value:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(asarray(a), axisa, -1), np.moveaxis(asarray(b), axisb, -1)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    if not a.shape[-1] == b.shape[-1] == 3:
        raise ValueError("a cross product needs two vectors of 3 entries, or two of 2")
    after, before = [1, 2, 0], [2, 0, 1]
    return np.moveaxis(a[..., after] * b[..., before] - a[..., before] * b[..., after], -1, axisc)


def convolve(a: Value, v: Value, mode: str = "full") -> Value:
    long, short = sorted((np.atleast_1d(asarray(x)) for x in (a, v)), key=len, reverse=True)
    n = len(short)
    widths: Any = {"full": n - 1, "same": (n // 2, (n - 1) // 2), "valid": 0}[mode]
    windows = sliding_window_view(np.pad(long, widths), n)
    if np.isfinite(short).all():
        return windows @ short[::-1]
    # The padding's zeros must not meet a NaN or an infinity.
    inside = sliding_window_view(np.pad(np.ones(len(long), bool), widths), n)
    return np.sum(np.where(inside, windows * short[::-1], 0), -1)


def correlate(a: Value, v: Value, mode: str = "valid") -> Value:
    a, v = asarray(a), asarray(v)
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Value:
    if n < 0:
        raise ValueError(f"the order of a difference cannot be negative, but is {n}")
    a = asarray(a)
    if n and (prepend is not None or append is not None):
        edge = np.take(stand_in(a), [0], axis).shape
        parts = [asarray(x) for x in (prepend, a, append) if x is not None]
        a = np.concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in parts], axis)
    return a.tensor.diff(n, normalize_axis_index(axis, a.ndim)) if n else a


def gradient(f: Value, *spacings: Value, axis: Any = None, edge_order: int = 1) -> Value:
    f = floats(f)
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    if not spacings or (len(spacings) == 1 and not np.ndim(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    results = []
    for d, spacing in zip(axes, spacings, strict=True):
        if edge_order not in (1, 2) or f.shape[d] <= edge_order:
            raise ValueError("gradient needs an edge_order of 1 or 2, and more entries than that")
        steps = np.diff(spacing) if np.ndim(spacing) else spacing * np.ones(f.shape[d] - 1)
        secants = np.diff(y := np.moveaxis(f, d, -1)) / steps
        # The slope of the parabola through each three points. Being linear, it gives the ends too.
        before, after = steps[:-1], steps[1:]
        inner = (secants[..., :-1] * after + secants[..., 1:] * before) / (before + after)
        # Beside a NaN or an infinity, go by NumPy's weights. Equal steps leave the middle out.
        outer = (y[..., 2:] * before / after - y[..., :-2] * after / before) / (before + after)
        middle = np.where(np.all(steps == steps[0]), 0, y[..., 1:-1] * (1 / before - 1 / after))
        inner = np.where(np.isnan(inner), outer + middle, inner)
        first, last = secants[..., :1], secants[..., -1:]
        if edge_order == 2:
            first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
        results.append(np.moveaxis(np.concatenate([first, inner, last], -1), -1, d).astype(f.dtype))
    return tuple(results) if len(results) > 1 else results[0]


def trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1) -> Value:
    y = np.moveaxis(asarray(y), axis, -1)
    if x is not None:
        dx = np.diff(asarray(x) if np.ndim(x) == 1 else np.moveaxis(asarray(x), axis, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, -1)


def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    x, xp, fp = (asarray(v, float) for v in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError("xp and fp must be vectors of one length")
    if not np.all(np.diff(xp) >= 0):
        raise NotImplementedError("xp must be in increasing order, with no NaN")
    after = np.minimum(np.maximum(np.searchsorted(xp, x, "right"), 1), len(xp) - 1)
    x0, x1, f0, f1 = xp[after - 1], xp[after], fp[after - 1], fp[after]
    slope = (f1 - f0) / (x1 - x0)
    inside = f0 + slope * (x - x0)
    # As in NumPy, a point on a knot takes its value whatever lies beside it, and an infinity at
    # one end of a segment holds all along it.
    retry = np.where((x == x0) | ((f0 == f1) & (x == x)), f0, f1 + slope * (x - x1))
    inside = np.where(np.isnan(inside), np.where((x == x1) | (len(xp) == 1), f1, retry), inside)
    inside = np.where(x > xp[-1], fp[-1] if right is None else right, inside)
    return np.where(x < xp[0], fp[0] if left is None else left, inside)[()]


def linspace(
    start: Value, stop: Value, num: int = 50, endpoint: bool = True, retstep: bool = False
) -> Value:
    dtype = np.result_type(start, stop, 1.0)
    start, stop = asarray(start, dtype), asarray(stop, dtype)
    fractions, step = np.linspace(0, 1, num, endpoint, retstep=True)
    fractions = fractions.astype(dtype).reshape((-1,) + (1,) * (stop - start).ndim)
    points = np.where(fractions == 1, stop, start + fractions * (stop - start))
    return (points, (stop - start) * float(step)) if retstep else points


def polyfit(x: Value, y: Value, deg: int) -> Value:
    powers = np.vander(asarray(x, float), deg + 1)
    # Unscaled, the low powers of a large x, such as a year, would fall below the rank's cutoff.
    scale = np.linalg.norm(powers, axis=0)
    return (np.linalg.lstsq(powers / scale, y)[0].T / scale).T


def clip(
    a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    limits = min if a_min is None else a_min, max if a_max is None else a_max
    dtype = np.result_type(asarray(a), *[x for x in limits if x is not None])
    low, high = (None if x is None else asarray(x, dtype).tensor for x in limits)
    out = asarray(a, dtype).tensor
    return out.clone() if low is high is None else out.clamp(low, high)


def round(a: Value, decimals: int = 0) -> Value:
    dtype = np.float16 if a.dtype.kind == "b" else a.dtype
    return asarray((floats(a) if decimals < 0 else a).tensor.round(decimals=decimals), dtype).tensor


def sinc(x: Value) -> Value:
    angle = math.pi * floats(x)
    # Near 0 the quotient's derivatives are lost in rounding, and those of the series are not.
    series = np.polyval([(-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1)], angle**2)
    return np.where(abs(angle) < 0.5, series.astype(angle.dtype), np.sin(angle) / angle)[()]


def _about(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Answer from shapes and types alone."""
    args, kwargs = tree_map(lambda x: stand_in(x) if isinstance(x, Traced) else x, (args, kwargs))
    return function(*args, **kwargs)


implement_by_name(globals(), np)
RULES.update({
    np.inner: lambda a, b: Tensor.inner(*in_common_type([a, b])),
    np.nan_to_num: lambda x, *, nan=0.0, posinf=None, neginf=None: (
        x.tensor.nan_to_num(nan, posinf, neginf)
    ),
    np.vdot: lambda a, b: asarray(a).ravel() @ asarray(b).ravel(),
    np.outer: lambda a, b: asarray(a).reshape(-1, 1) * asarray(b).reshape(-1),
    np.trace: lambda a, offset=0, axis1=0, axis2=1: np.diagonal(a, offset, axis1, axis2).sum(-1),
    np.polyval: lambda p, x: functools.reduce(
        lambda y, c: y * asarray(x) + c, asarray(p), np.zeros_like(asarray(x))
    ),
    np.around: round,
    np.fix: lambda x: np.trunc(x),
    np.vander: lambda x, N=None, increasing=False: (
        x[:, None] ** np.arange(len(x) if N is None else N)[:: 1 if increasing else -1]
    ),
    np.logspace: lambda start, stop, num=50, endpoint=True, base=10.0: (
        base ** linspace(start, stop, num, endpoint)
    ),
    np.shape: lambda a: tuple(a.shape),
    np.ndim: lambda a: a.ndim,
})  # fmt: skip
implement_each(_about, np.size, np.iscomplexobj, np.isrealobj)
implement_each(_about, np.tril_indices_from, np.triu_indices_from, np.diag_indices_from)
implement_each(lambda *args, **kwargs: bool(ask(*args, **kwargs)), np.allclose, np.array_equal)

_ASKED = (
    *(np.argsort, np.argpartition, np.lexsort, np.searchsorted, np.digitize),
    *(np.nanargmax, np.nanargmin, np.nonzero, np.flatnonzero, np.argwhere, np.count_nonzero),
    *(np.unravel_index, np.ravel_multi_index, np.isin, np.isclose),
    *(np.isposinf, np.isneginf, np.isreal, np.iscomplex),
)
implement_each(ask, *_ASKED)
QUESTIONS.update(_ASKED)
