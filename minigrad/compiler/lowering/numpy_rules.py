"""NumPy's ufuncs and functions on symbols. `like` is any symbol of the program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minigrad.compiler.emitting.kernels import INSTRUCTIONS, inner_loop
from minigrad.compiler.emitting.primitives import Layout, contiguous
from minigrad.ops.dtypes import bool_, float32, float64

if TYPE_CHECKING:
    from minigrad.compiler.lowering.symbols import Symbol

_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, abs(x))),
    np.logical_not: lambda x: ~x.astype(bool_),
    np.logical_and: lambda x, y: x.astype(bool_) & y.astype(bool_),
    np.logical_or: lambda x, y: x.astype(bool_) | y.astype(bool_),
}
_POWERS: dict[float, Any] = {1: np.copy, 2: lambda x: x * x, 0.5: np.sqrt}


def _type(x: Any) -> Any:
    """An operand's type as NumPy's promotion sees it: `int` or `float` for a Python number."""
    x = x.array.item() if getattr(x, "weak", False) else x
    return type(x) if type(x) in (int, float) else np.dtype(getattr(x, "dtype", type(x)))


def call(ufunc: np.ufunc, like: Symbol, operands: Sequence[Any]) -> Symbol:
    """`ufunc(*operands)`."""
    types = list(map(_type, operands))
    *dtypes, result = ufunc.resolve_dtypes((*types, None))
    xs = list(map(like.lift, operands, dtypes))
    if ufunc is np.matmul:
        return _matmul(*xs)
    if ufunc is np.power and type(operands[1]) in (int, float) and operands[1] in _POWERS:
        out = _POWERS[operands[1]](xs[0])
    elif ufunc in _COMPOSED:
        out = _COMPOSED[ufunc](*xs)
    elif (ufunc.__name__, dtypes[-1]) in INSTRUCTIONS:
        out = like.map(ufunc.__name__, xs, ufunc)
    elif result.kind == "f" or ufunc in (np.floor_divide, np.remainder):  # others may raise
        out = like.map(inner_loop(ufunc, (*dtypes, result)), xs, ufunc)
    else:
        raise NotImplementedError
    out.weak = all(t is int or t is float for t in types)
    return out  # type: ignore[no-any-return]


def _matmul(a: Symbol, b: Symbol) -> Symbol:
    if a.ndim == 1 or b.ndim == 1:
        out = _matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
        return out[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if a.ndim > 2 and b.ndim == 2:  # one large product beats many small ones
        return _matmul(a.reshape(-1, inner), b).reshape(*a.shape[:-1], columns)  # type: ignore[no-any-return]
    if inner == 1:
        return a * b  # type: ignore[no-any-return]
    if rows * inner * columns <= 128 or (columns == 1 and rows * inner <= 2048):
        return reduce(np.add, a[..., None] * b[..., None, :, :], -2)  # quicker than a call to BLAS

    def for_blas(x: Symbol) -> Symbol:
        expr = x.expr()
        layout = expr.detail if expr.is_plain_view() else contiguous(x.shape)
        (m, n), (down, across) = layout.shape[-2:], layout.strides[-2:]
        in_rows, in_columns = across == 1 and down >= n, down == 1 and across >= m
        return x if in_rows or in_columns else x.packed()

    loop = inner_loop(np.matmul, (a.dtype,) * 3)
    return a.primitive("ufunc", loop, [for_blas(a), for_blas(b)], a.array @ b.array)


def reduce(ufunc: np.ufunc, x: Symbol, axis: Any = 0, dtype: Any = None, **options: Any) -> Symbol:
    """`ufunc.reduce`: a store into a view in which the reduced dimensions have stride 0."""
    value = np.asarray(ufunc.reduce(x.array, axis, dtype, **options))
    if ufunc is np.add and value.dtype == float32 and x.size > 1024 * value.size:
        return reduce(ufunc, x.astype(float64), axis, **options).astype(float32)
    name = ufunc.__name__.replace("logical", "bitwise")
    identity = {"maximum": -np.inf, "minimum": np.inf}.get(name, ufunc.identity)
    if (name, value.dtype) not in INSTRUCTIONS or "where" in options:
        raise NotImplementedError
    dims = range(x.ndim) if axis is None else np.atleast_1d(axis) % max(x.ndim, 1)
    kept = contiguous(tuple(1 if d in dims else n for d, n in enumerate(x.shape)))
    initial = np.full(value.shape, options.get("initial", identity), value.dtype)
    inputs = [x.lift(initial), x.lift(x, value.dtype)]
    return x.primitive("store", (Layout(x.shape, kept.strides), name), inputs, value)


def _reduction(ufunc: np.ufunc) -> Callable[..., Symbol]:
    return lambda like, x, axis=None, **kwargs: reduce(ufunc, x, axis, **kwargs)


def _where(like: Symbol, condition: Any, x: Any, y: Any) -> Symbol:
    dtype = np.result_type(*[t(0) if t is int or t is float else t for t in map(_type, (x, y))])
    xs = [like.lift(condition, bool_), like.lift(x, dtype), like.lift(y, dtype)]
    return like.map("where", xs, np.where)


def _full_like(
    fill: int, like: Symbol, x: Any, dtype: Any = None, order: str = "K", shape: Any = None
) -> Any:
    if shape is None and order == "K" and x.layout.is_dense and not x.layout.is_contiguous:
        dims = x.layout.order()
        return _full_like(fill, like, x.transpose(dims), dtype, "C").transpose(np.argsort(dims))
    out = like.lift(fill, dtype or x.dtype).broadcast_to(x.shape if shape is None else shape)
    return like.of(out.expr(), out.array.copy())


def _concatenate(like: Symbol, parts: Sequence[Any], axis: int = 0) -> Symbol:
    xs = list(map(like.lift, parts))
    shape, start = list(xs[0].shape), 0
    shape[axis] = sum(x.shape[axis] for x in xs)
    blank = np.zeros(shape, np.result_type(*{x.dtype for x in xs}))
    out = like.of(like.graph.new("empty", (), None, blank), blank)
    for x in xs:
        out.swapaxes(0, axis)[start : (start := start + x.shape[axis])] = x.swapaxes(0, axis)
    return out


def _stack(like: Symbol, parts: Sequence[Any], axis: int = 0) -> Symbol:
    return _concatenate(like, [np.expand_dims(like.lift(x), axis) for x in parts], axis)


def _roll(like: Symbol, x: Any, shift: Any, axis: Any) -> Any:
    for n, dim in np.broadcast(shift, axis):
        if cut := -n % x.shape[dim]:
            rows = x.swapaxes(0, dim)
            x = _concatenate(like, [y.swapaxes(0, dim) for y in (rows[cut:], rows[:cut])], dim)
    return x


def _dot(like: Symbol, a: Any, b: Any) -> Symbol:
    if not 0 < np.ndim(b) < 3:
        raise NotImplementedError
    return call(np.matmul, like, (a, b))


def _nan_to_num(like: Symbol, x: Symbol) -> Any:
    return np.where(x != x, 0, x.clip(np.finfo(x.dtype).min, np.finfo(x.dtype).max))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction(np.add),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
    np.where: _where,
    np.clip: lambda like, x, low, high: np.minimum(np.maximum(x, low), high),
    np.nan_to_num: _nan_to_num,
    np.roll: _roll,
    np.dot: _dot,
    np.vdot: lambda like, a, b: np.sum(a.reshape(-1) * b.reshape(-1)),
    np.take: lambda like, x, positions, mode="raise": x.reshape(-1)[positions],
    np.asarray: lambda like, x, dtype=None: like.lift(x, dtype),
    np.copy: lambda like, x, order="C": x.copy(),
    np.ones_like: functools.partial(_full_like, 1),
    np.zeros_like: functools.partial(_full_like, 0),
    np.empty_like: functools.partial(_full_like, 0),
    np.concatenate: _concatenate,
    np.stack: _stack,
}

VIEWS = {np.broadcast_to, np.expand_dims, np.moveaxis, np.flip, np.diagonal, sliding_window_view}
