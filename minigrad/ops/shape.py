"""Ops that rearrange entries and keep them all."""

import math
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from minigrad.ops.op import Array, ByInput, Op, Shape, Value, unchanged

# The gradient only goes back to where each entry came from, so these VJPs read shapes alone.
_move = partial(Op, kind="move", reusable=True)


def _reshape_vjp(g: Value, out: Value, x: Value, shape: Shape) -> Value:
    return reshape(g, shape=x.shape)


reshape = _move("reshape", lambda x, shape: x.reshape(shape), _reshape_vjp)


def _permute(x: Array, dims: tuple[int, ...]) -> Array:
    return x.transpose(dims)


def _permute_vjp(g: Value, out: Value, x: Value, dims: tuple[int, ...]) -> Value:
    return permute(g, dims=tuple(map(dims.index, range(len(dims)))))


permute = _move("permute", _permute, _permute_vjp, needs="name each dimension once")
transpose = permute.named("transpose")


def _expand(x: Array, shape: Shape) -> Array:
    view = np.broadcast_to(x, shape)  # it is read-only, which is needless if no entry repeats
    return x.reshape(shape) if type(x) is np.ndarray and x.size == view.size > 0 else view


_GROWTH = "only dimensions of size 1 can grow, and new ones go in front"
expand = _move("expand", _expand, unchanged, needs=_GROWTH)


def _broadcast(x: Array, shape: Shape) -> Array:
    if math.prod(shape) > 4096 or not isinstance(x, np.ndarray | np.generic):
        return np.broadcast_to(x, shape)
    out = np.empty(shape, x.dtype)  # on a small array, several times faster than the view
    out[...] = x
    return out


broadcast = _move("expand", _broadcast, unchanged)


def _cast_vjp(g: Value, out: Value, x: Value, dtype: Any) -> Value:
    return cast(g, dtype=x.dtype)


cast = _move("to", lambda x, dtype: x.astype(dtype), _cast_vjp, promotes=False)
# Arrays in tensors never change, so a clone needs no copy.
clone = _move("clone", lambda x: x, unchanged)


def _roll(x: Array, shifts: tuple[int, ...], dims: tuple[int, ...] | None) -> Array:
    if not (x.size and dims and len(shifts) == len(dims) == 1):
        return np.roll(x, shifts, dims)
    # Along one dimension this is several times faster than `np.roll`.
    cut, dim = -shifts[0] % x.shape[dims[0]], dims[0] % x.ndim
    return np.concatenate((x[along(dim, slice(cut, None))], x[along(dim, slice(cut))]), dim)


def _roll_vjp(g: Value, out: Value, x: Value, shifts: tuple[int, ...], dims: Any) -> Value:
    return roll(g, shifts=tuple(-n for n in shifts), dims=dims)


roll = _move("roll", _roll, _roll_vjp, needs="give one shift for each of dims")


def along(dim: int, part: Value) -> tuple[Value, ...]:
    """The index that takes `part` of dimension `dim`."""
    return (*[slice(None)] * dim, part)


def _cat(*xs: Array, dim: int) -> Array:
    return np.concatenate(xs, dim)


def _cat_vjp(g: Value, out: Value, *xs: Value, dim: int) -> ByInput:
    edges = [0, *accumulate(x.shape[dim] for x in xs)]
    return lambda i: g[along(dim, slice(edges[i], edges[i + 1]))]


cat = _move("cat", _cat, joint_vjp=_cat_vjp, needs="all sizes must match, except along dim")


def _stack(*xs: Array, dim: int) -> Array:
    if dim == 0 and {*map(type, xs)} <= {np.ndarray, np.float64}:
        return np.array(xs, order="C")  # This is several times faster than `np.stack`.
    return np.stack(xs, dim)


def _stack_vjp(g: Value, out: Value, *xs: Value, dim: int) -> ByInput:
    return lambda i: g[along(dim, i)]


stack = _move("stack", _stack, joint_vjp=_stack_vjp, needs="all shapes must be equal")
