"""NumPy's functions that make an array, or that copy, join, pick or write entries."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.arrays.array import Array, asarray, in_common_type, is_traced, positions
from minigrad.arrays.dispatch import RULES, ask, implement_by_name, implement_each
from minigrad.arrays.rules.shapes import stand_in, view
from minigrad.ops import select as picks
from minigrad.ops import shape as moves
from minigrad.tensors import Value, apply
from minigrad.trees import tree_map


def array(x: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0) -> Any:
    a = asarray(x, dtype)
    if copy and not isinstance(x, list | tuple):  # which gives a new array in any case
        a = Array(a.tensor.clone())
    return a if type(a) is Array and a.ndim >= ndmin else a[(None,) * (ndmin - a.ndim) + (...,)]


def _new(function: Any, *args: Any, **kwargs: Any) -> Value:
    """A traced array rather than a plain one, so that values with a gradient can be assigned."""
    new = function(*args, **kwargs)
    return Array(asarray(new, new.dtype).tensor)


def _like(function: Any, a: Value, *args: Any, **kwargs: Any) -> Value:
    return _new(function, stand_in(a), *args, **kwargs)


def _filled(out: Value, fill_value: Value) -> Value:
    out[...] = fill_value
    return out


def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Value:
    if axis is None:
        arrays, axis = [asarray(x).ravel() for x in arrays], 0
    parts = in_common_type(arrays)
    return asarray(moves.cat(*parts, dim=normalize_axis_index(axis, parts[0].ndim)), dtype)


def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Value:
    parts = in_common_type(arrays)
    return asarray(moves.stack(*parts, dim=normalize_axis_index(axis, parts[0].ndim + 1)), dtype)


def rearranged(function: Any, data: Any, /, *args: Any, **kwargs: Any) -> Value:
    """Let NumPy rearrange the positions of the entries in `data`, then take them from there."""
    sources, count = [], 0

    def numbered(x: Value) -> Any:
        nonlocal count
        sources.append(asarray(x).reshape(-1))
        count += sources[-1].size
        return np.asarray(positions(np.shape(x)) + count - sources[-1].size)

    at = ask(function, tree_map(numbered, data), *args, **kwargs)
    flat = sources[0] if len(sources) == 1 else concatenate(sources)
    index = at if is_traced(at) else np.asarray(at)
    return flat.tensor._take(picks.take.named(function.__name__), [index])


def _joined(function: Any, tup: Any, *, dtype: Any = None) -> Value:
    return asarray(rearranged(function, list(map(asarray, tup))), dtype)


def take(a: Value, indices: Any, axis: Any = None, *, mode: str = "raise") -> Value:
    a, indices = asarray(a), asarray(indices)
    if mode != "raise" or axis is None or indices.dtype.kind != "i" or not a.ndim:
        return rearranged(np.take, a, indices, axis, mode=mode)
    # An index reads only the entries that it names, which keeps a loop over rows linear.
    parts = [*[slice(None)] * normalize_axis_index(axis, a.ndim), indices]
    return a.tensor._take(picks.take, parts)


def insert(arr: Value, obj: Any, values: Value, axis: Any = None) -> Value:
    data = asarray(arr), asarray(values, asarray(arr).dtype)
    return rearranged(lambda data, obj: np.insert(data[0], obj, data[1], axis), data, obj)


def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Value:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return rearranged(np.pad, array, pad_width, mode)
    if mode != "constant":
        raise NotImplementedError(f"it got mode={mode!r}")
    data = array, asarray(constant_values, array.dtype)
    return rearranged(lambda d, widths: np.pad(d[0], widths, constant_values=d[1]), data, pad_width)


def roll(a: Value, shift: Any, axis: Any = None) -> Value:
    if axis is None:
        return roll(a, shift, 0) if a.ndim == 1 else np.roll(a.ravel(), shift).reshape(a.shape)
    if type(shift) is type(axis) is int:
        return apply(moves.roll, a.tensor, shifts=(shift,), dims=(axis,))
    shifts, dims = zip(*[map(int, pair) for pair in np.broadcast(np.asarray(shift), axis)])
    return apply(moves.roll, a.tensor, shifts=shifts, dims=dims)


def meshgrid(*xi: Value, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> Value:
    lines = np.meshgrid(*[np.empty(np.size(x)) for x in xi], sparse=True, indexing=indexing)
    grids = [asarray(x).reshape(line.shape) for x, line in zip(xi, lines)]
    views = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(map(np.copy, views) if copy else views)


def where(condition: Value, x: Value = None, y: Value = None) -> Value:
    if x is None and y is None:
        return np.nonzero(condition)
    x, y = (asarray(v) if isinstance(v, str) else v for v in (x, y))  # text is for NumPy
    mask, dtype = asarray(condition, bool), result_type(x, y)
    x, y = (v if type(v) is float and dtype == np.float64 else asarray(v, dtype) for v in (x, y))
    return Array(apply(picks.where, mask, x, y))


def result_type(*operands: Any) -> Any:
    def plain(x: Any) -> Any:
        if x.__class__ in (int, float):  # also what stands for one
            return x.__class__()
        if is_traced(x) or isinstance(x, list | tuple):
            return asarray(x).dtype
        return np.asarray(x) if hasattr(x, "__array__") and not isinstance(x, type) else x

    return np.result_type(*map(plain, operands))


def select(condlist: Any, choicelist: Any, default: Value = 0) -> Value:
    default = asarray(default, result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, asarray(choice, default.dtype), default)
    return default


def choose(a: Any, choices: Any, *, mode: Any = "raise") -> Value:
    *choices, a = np.broadcast_arrays(*map(asarray, choices), asarray(a))
    return rearranged(lambda entries, a: np.choose(a, entries, mode=mode), asarray(choices), a)


def piecewise(x: Value, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Value:
    x, masks = asarray(x), asarray(condlist, bool)
    masks = list(masks if masks.ndim > x.ndim else masks[None])
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(asarray(masks), axis=0))
    out = np.zeros_like(x)
    for mask, f in zip(masks, funclist, strict=True):
        out[mask] = f(x[mask], *args, **kwargs) if callable(f) else f
    return out


def apply_along_axis(func1d: Any, axis: int, arr: Value, *args: Any, **kwargs: Any) -> Value:
    arr = asarray(arr)
    rows, axis = np.moveaxis(arr, axis, -1), normalize_axis_index(axis, arr.ndim)
    out = asarray([func1d(rows[i], *args, **kwargs) for i in np.ndindex(rows.shape[:-1])])
    out, new = out.reshape(rows.shape[:-1] + out.shape[1:]), np.arange(out.ndim - 1)
    return np.moveaxis(out, new + arr.ndim - 1, new + axis)


def sort(a: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Value:
    return np.take_along_axis(a, np.argsort(a, axis, stable=True), axis)


def unique(
    ar: Value, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Value:
    _, *found = ask(np.unique, ar, True, True, True)
    extras = list(itertools.compress(found, (return_index, return_inverse, return_counts)))
    values = ar.ravel()[found[0]]
    return (values, *extras) if extras else values


def _square(m: Value) -> Value:
    """A tensor of matrices. A vector stands for each row of a square one."""
    return m.tensor if m.ndim > 1 else m.tensor.expand(len(m), -1)


def put(a: Value, ind: Any, v: Value, mode: str = "raise") -> None:
    places = np.ravel(ask(np.take, np.arange(a.size), ind, mode=mode))
    a[np.unravel_index(places, a.shape)] = np.resize(asarray(v), places.size)


def fill_diagonal(a: Value, val: Value, wrap: bool = False) -> None:
    marks = np.zeros(a.shape, bool)
    np.fill_diagonal(marks, True, wrap)
    put(a, np.flatnonzero(marks), val)


def copyto(dst: Value, src: Value, casting: Any = None, where: Value = True) -> None:
    dst[...] = np.where(where, src, dst)


implement_by_name(globals(), np)
implement_each(_new, np.zeros, np.ones, np.eye, np.identity)
implement_each(_like, np.zeros_like, np.ones_like)
implement_each(rearranged, np.tile, np.repeat, np.take_along_axis, np.delete, np.resize, np.block)
implement_each(_joined, np.hstack, np.vstack, np.dstack, np.column_stack)
RULES.update({
    np.empty: RULES[np.zeros],
    np.empty_like: RULES[np.zeros_like],
    np.asarray: lambda a, dtype=None, order=None: array(a, dtype, copy=None),
    np.asanyarray: lambda a, dtype=None, order=None: array(a, dtype, copy=None),
    np.ascontiguousarray: lambda a, dtype=None: asarray(a, dtype).ravel().reshape(a.shape or 1),
    np.full: lambda shape, fill_value, dtype=None, **options: _filled(
        _new(np.zeros, shape, dtype or asarray(fill_value).dtype, **options), fill_value
    ),
    np.full_like: lambda a, fill_value, *args, **kwargs: _filled(
        np.zeros_like(a, *args, **kwargs), fill_value
    ),
    np.copy: lambda a, order="K": Array(a.tensor.clone()),
    np.astype: lambda x, dtype, *, copy=True: x.astype(dtype, copy=copy),
    np.append: lambda arr, values, axis=None: concatenate([arr, values], axis),
    np.diag: lambda v, k=0: v.tensor.diag(k) if v.ndim == 1 else view(np.diag, v, k),
    np.diagflat: lambda v, k=0: np.diag(v.ravel(), k),
    np.tril: lambda m, k=0: _square(m).tril(k),
    np.triu: lambda m, k=0: _square(m).triu(k),
    np.partition: lambda a, kth, axis=-1: sort(a, axis),
})  # fmt: skip
