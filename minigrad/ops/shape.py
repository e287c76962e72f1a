"""Ops that rearrange entries and keep them all."""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from minigrad.ops.op import Array, Op, Value

reshape: Op = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: reshape(g, shape=x.shape),
    kind="move",
    reusable=True,
)
permute: Op = Op(
    "permute",
    lambda x, dims: x.transpose(dims),
    lambda g, out, x, dims: permute(g, dims=tuple(map(dims.index, range(len(dims))))),
    kind="move",
    reusable=True,
    needs="name each dimension once",
)


def _expand(x: Array, shape: tuple[int, ...]) -> Array:
    view = np.broadcast_to(x, shape)  # it is read-only, which is needless if no entry repeats
    return x.reshape(shape) if type(x) is np.ndarray and x.size == view.size > 0 else view


expand = Op(
    "expand",
    _expand,
    lambda g, out, x, shape: g,
    kind="move",
    reusable=True,
    needs="only dimensions of size 1 can grow, and new ones go in front",
)


def _broadcast(x: Array, shape: tuple[int, ...]) -> Array:
    if math.prod(shape) > 4096 or not isinstance(x, np.ndarray | np.generic):
        return np.broadcast_to(x, shape)
    out = np.empty(shape, x.dtype)  # on a small array, several times faster than the view
    out[...] = x
    return out


broadcast = Op("expand", _broadcast, *expand.vjps, kind="move", reusable=True)
cast: Op = Op(
    "to",
    lambda x, dtype: x.astype(dtype),
    lambda g, out, x, dtype: cast(g, dtype=x.dtype),
    kind="move",
    promotes=False,
    reusable=True,
)
# Arrays in tensors never change, so a clone needs no copy.
clone = Op("clone", lambda x: x, lambda g, out, x: g, kind="move", reusable=True)


def _roll(x: Array, shifts: tuple[int, ...], dims: tuple[int, ...] | None) -> Array:
    if type(x) is not np.ndarray or not (x.size and dims and len(shifts) == len(dims) == 1):
        return np.roll(x, shifts, dims)
    # Along one dimension this is several times faster than `np.roll`.
    cut, dim = -shifts[0] % x.shape[dims[0]], dims[0] % x.ndim
    return np.concatenate((x[along(dim, slice(cut, None))], x[along(dim, slice(cut))]), dim)


roll: Op = Op(
    "roll",
    _roll,
    lambda g, out, x, shifts, dims: roll(g, shifts=tuple(-n for n in shifts), dims=dims),
    kind="move",
    reusable=True,
    needs="give one shift for each of dims",
)

transpose = permute.named("transpose")


def along(dim: int, part: Value) -> tuple[Value, ...]:
    """The index that takes `part` of dimension `dim`."""
    return (*[slice(None)] * dim, part)


def _cat_vjp(g: Value, out: Value, *xs: Value, dim: int) -> Callable[[int], Value]:
    edges = [0, *accumulate(x.shape[dim] for x in xs)]
    return lambda i: g[along(dim, slice(edges[i], edges[i + 1]))]


cat = Op(
    "cat",
    lambda *xs, dim: np.concatenate(xs, dim),
    joint_vjp=_cat_vjp,
    kind="move",
    reusable=True,
    needs="all sizes must match, except along dim",
)


def _stack(*xs: Array, dim: int) -> Array:
    if dim == 0 and {*map(type, xs)} <= {np.ndarray, np.float64}:
        return np.array(xs, order="C")  # This is several times faster than `np.stack`.
    return np.stack(xs, dim)


stack = Op(
    "stack",
    _stack,
    joint_vjp=lambda g, out, *xs, dim: lambda i: g[along(dim, i)],
    kind="move",
    reusable=True,
    needs="all shapes must be equal",
)
