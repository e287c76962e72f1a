"""NumPy's functions that return a view. NumPy itself works out the shape, on a stand-in."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.arrays.array import asarray, positions
from minigrad.arrays.dispatch import RULES, implement_by_name, implement_each
from minigrad.ops import select
from minigrad.ops import shape as moves
from minigrad.ops.op import Op, Value


def stand_in(a: Value) -> Any:
    """A plain array with the shape and the type of `a`, which takes no memory."""
    return np.broadcast_to(np.zeros((), a.tensor.dtype), a.shape)


def _view_vjp(g: Value, out: Value, x: Value, how: Any) -> Value:
    at = {"indices": [(select.ARRAY,)], "shape": (int(np.prod(x.shape)),)}
    return moves.reshape(select.scatter(g, how(positions(x.shape)), **at), shape=x.shape)


_view = Op("view", lambda x, how: how(x), _view_vjp, kind="select", reusable=True)


def view(function: Any, a: Value, *args: Any, **kwargs: Any) -> Value:
    """Any view that NumPy can take. Its entries' positions lead the gradient back."""
    return a.viewed(_view.named(function.__name__), how=lambda x: function(x, *args, **kwargs))


def reshape(
    a: Value, sizes: Any = None, order: Any = "C", *, copy: Any = None, **named: Any
) -> Value:
    sizes = named.get("shape", named.get("newshape")) if sizes is None else sizes
    sizes = tuple(map(operator.index, sizes if np.iterable(sizes) else [sizes]))
    if order == "F":
        return reshape(a.T, sizes[::-1], copy=copy).T
    if order not in ("C", None):
        raise NotImplementedError("the order must be 'C' or 'F'")
    out = (a.copy() if copy else a).viewed(moves.reshape, shape=sizes)
    return out[()] if not sizes and np.isscalar(a) else out


def ravel(a: Value, order: Any = "C") -> Value:
    if order == "F":
        return ravel(a.T)
    return reshape(a, -1, order, copy=not a.tensor.is_contiguous())


def _reshaped(function: Any, a: Value, *args: Any, **kwargs: Any) -> Value:
    return reshape(a, function(stand_in(a), *args, **kwargs).shape)


def _at_least(function: Any, *arrays: Value) -> Value:
    views = tuple(_reshaped(function, asarray(a)) for a in arrays)
    return views if len(views) > 1 else views[0]


def _permuted(function: Any, a: Value, *args: Any, **kwargs: Any) -> Value:
    if function is np.transpose and not kwargs and args in ((), (None,)) and a.ndim:  # `a.T`
        return a.viewed(moves.transpose, dims=tuple(range(a.ndim))[::-1])
    # Each axis of the stand-in has its own number for a size, so the new shape is the new order.
    order = function(np.empty(range(a.ndim)), *args, **kwargs).shape
    return a if np.isscalar(a) else a.viewed(moves.transpose, dims=order)


def _split(function: Any, ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    before = [slice(None)] * normalize_axis_index(axis, ary.ndim)
    runs = function(np.arange(ary.shape[axis]), np.asarray(indices_or_sections))
    return [ary[*before, slice(run[0], run[-1] + 1) if len(run) else slice(0)] for run in runs]


def broadcast_to(array: Value, shape: Any, subok: bool = False) -> Value:
    return array.viewed(moves.expand, shape=np.broadcast_shapes(shape))


def broadcast_arrays(*args: Value) -> Value:
    sizes = np.broadcast_shapes(*map(np.shape, args))
    return tuple(a if a.shape == sizes else broadcast_to(a, sizes) for a in map(asarray, args))


implement_by_name(globals(), np)
implement_each(_reshaped, np.squeeze, np.expand_dims)
implement_each(_at_least, np.atleast_1d, np.atleast_2d, np.atleast_3d)
implement_each(_permuted, np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.rollaxis)
implement_each(_split, np.split, np.array_split)
implement_each(
    view, np.flipud, np.fliplr, np.diagonal, np.rot90, np.lib.stride_tricks.sliding_window_view
)
RULES.update({
    np.flip: lambda m, axis=None: view(np.flip, m, axis) if m.ndim else m[()],
    np.vsplit: lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 0),
    np.hsplit: lambda ary, indices_or_sections: (
        np.split(ary, indices_or_sections, min(ary.ndim - 1, 1))
    ),
    np.real: lambda val: val,
    np.imag: np.zeros_like,
})  # fmt: skip
