"""Ops that keep some entries and leave out the rest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from minigrad.ops.kernels import BLOCK
from minigrad.ops.op import Array, ByInput, Op, Shape, Traced, Value, unchanged


def flat(g: Value, *known: Value, **args: Any) -> Value:
    """The VJP where the derivative is 0. A product with 0 would turn inf into NaN."""
    return where(False, g, 0)


where: Op = Op(
    "where",
    np.where,
    flat,
    lambda g, out, condition, x, y: where(condition, g, 0),
    lambda g, out, condition, x, y: where(condition, 0, g),
    kind="select",
)
# A VJP that looks only at the sign or rank of `x` has the derivative 0 in `x`, rather than none.
constant_in = Op("constant_in", lambda grad, x: grad, unchanged, flat, kind="move")
copy = Op("copy", lambda x: x.copy() if x.ndim else x[()], unchanged, kind="move")

Index: TypeAlias = tuple[Any, ...]
"""A NumPy index with `ARRAY` in place of each array. The arrays are inputs of the op."""

ARRAY = "·"


def split_index(parts: Iterable[Any]) -> tuple[Index, list[Value]]:
    """A NumPy index as an op takes it: the plain parts, and the arrays or tensors."""
    at, arrays = [], []
    for part in parts:
        if isinstance(part, ndarray | Traced):
            arrays.append(part)
            part = ARRAY
        at.append(part)
    return tuple(at), arrays


def join_index(at: Index, arrays: Iterable[Array]) -> tuple[Any, ...]:
    """The NumPy index again."""
    remaining = iter(arrays)
    return tuple(next(remaining) if part is ARRAY else part for part in at)


def _describe(at: Index) -> str:
    def word(part: Any) -> str:
        if isinstance(part, slice):
            ends = [part.start, part.stop, part.step][: 2 if part.step is None else 3]
            return ":".join("" if end is None else str(end) for end in ends)
        return "..." if part is ... else str(part)

    return "" if at == (ARRAY,) else f"[{', '.join(map(word, at)).removesuffix(', ...')}]"


def _may_repeat(arrays: Iterable[Value]) -> bool:
    """Whether an index with these arrays can name one entry twice."""
    return any(x.dtype != bool for x in arrays)


def _add_rows(total: Array, rows: Array, piece: Array) -> None:
    """`np.add.at(total, rows, piece)` on flat arrays, for which it is five times faster."""
    columns = np.arange(total[0].size)
    piece = np.broadcast_to(piece, rows.shape + total.shape[1:]).reshape(rows.size, -1)
    starts = rows.reshape(-1, 1).astype(np.intp) * len(columns)
    block = 8192 // len(columns) + 1  # the positions of so many rows stay in the cache
    for i in range(0, len(starts), block):
        positions = starts[i : i + block] + columns
        np.add.at(total.reshape(-1), positions.ravel(), piece[i : i + block].ravel())


def _add_at(total: Array, at: Index, piece: Array, arrays: Sequence[Value]) -> None:
    if at == (ARRAY,) and type(total) is ndarray and piece.size > 1024 and _may_repeat(arrays):
        _add_rows(total, arrays[0], piece)  # as under an embedding
    elif isinstance(total, Traced) and (at == () or _may_repeat(arrays)):
        total += scatter(piece, *arrays, indices=[at], shape=total.shape)  # type: ignore[attr-defined]
    elif _may_repeat(arrays):
        np.add.at(total, join_index(at, arrays), piece)
    else:
        total[join_index(at, arrays) if arrays else at] += piece


def _group(inputs: Iterable[Value], indices: Sequence[Index]) -> list[tuple[Index, Value, Any]]:
    """Each index with its piece and its arrays, which follow the piece among the inputs."""
    rest = iter(inputs)
    return [(at, next(rest), [next(rest) for part in at if part is ARRAY]) for at in indices]


def _scatter(*inputs: Array, indices: Sequence[Index], shape: Shape) -> Array:
    pieces = _group(inputs, indices)
    dtype = np.result_type(*{piece.dtype for _, piece, _ in pieces})
    if dtype == np.float32 and any(np.size(x) > BLOCK for _, _, arrays in pieces for x in arrays):
        wide = [x.astype(np.float64) if x.dtype == dtype else x for x in inputs]
        return _scatter(*wide, indices=indices, shape=shape).astype(dtype)
    total = np.zeros_like(inputs[0], dtype, order="C", shape=shape)
    for piece in pieces:
        _add_at(total, *piece)
    return total


def _scatter_vjp(g: Value, out: Value, *xs: Value, indices: list[Index], shape: Shape) -> ByInput:
    places = [(at, arrays) for at, _, arrays in _group(xs, indices) for _ in [0, *arrays]]
    return lambda i: _pick(g, *places[i])


def _pick(x: Value, at: Index, arrays: Sequence[Value]) -> Value:
    return take(x, *arrays, at=at) if arrays else index(x, at=at)


scatter = Op("scatter", _scatter, joint_vjp=_scatter_vjp, kind="sum")


class Sparse:
    """A gradient kept as pieces to be added into zeros.

    Reading or writing every row of a tensor in a loop would otherwise cost a full array per row.
    """

    __slots__ = ("pieces", "shape", "total")
    __array_ufunc__ = None  # so that `array + sparse` comes to `__radd__`

    def __init__(self, shape: Shape, piece: Value, at: Index = (), arrays: Any = ()) -> None:
        self.shape, self.pieces = shape, [(at, piece, arrays)]
        self.total: Value = None  # its own to write to; the pieces are still to be added to it

    def __add__(self, other: Value) -> Sparse:
        if type(other) is not Sparse:
            if self.pieces and self.pieces[-1][0] == ():
                other = self.pieces.pop()[1] + other
            self.pieces.append(((), other, ()))
            return self
        self.pieces += other.pieces
        if other.total is not None:
            if self.total is not None:
                other.total += self.total
            self.total = other.total
        return self

    __radd__ = __add__

    def _add_up(self) -> Value:
        pieces, self.pieces = self.pieces, []
        if self.total is None:
            inputs = [x for _, piece, arrays in pieces for x in (piece, *arrays)]
            return scatter(*inputs, indices=[at for at, _, _ in pieces], shape=self.shape)
        for piece in pieces:
            _add_at(self.total, *piece)
        return self.total

    def dense(self) -> Value:
        """The sum of the pieces, in an array that will not change."""
        if self.total is not None or len(self.pieces) > 1 or self.pieces[0][0] != ():
            self.pieces, self.total = [((), self._add_up(), ())], None
        return self.pieces[0][1]

    def pop(self, at: Index, arrays: Sequence[Value]) -> Value:
        """Take out the entries at an index, and leave zeros there."""
        self.total, place = self._add_up(), join_index(at, arrays)
        piece = copy(self.total[place])
        self.total[place] = 0
        return piece


def dense(g: Value) -> Value:
    """A gradient as an array or a tensor, even if it was `Sparse`."""
    return g.dense() if type(g) is Sparse else g


def _assign(x: Array, value: Array, *arrays: Array, at: Index) -> Array:
    out = np.copy(x, order="C")
    out[join_index(at, arrays)] = value
    return out


def _assign_vjp(g: Value, out: Value, x: Value, new: Value, *arrays: Value, at: Index) -> ByInput:
    rest = g if type(g) is Sparse else Sparse(x.shape, g)
    piece = rest.pop(at, arrays)
    if _may_repeat(arrays):
        last = last_writes(*arrays, at=at, shape=x.shape)
        piece = where(last == np.arange(math.prod(last.shape)).reshape(last.shape), piece, 0)
    return (rest, piece).__getitem__


def _last_writes(*arrays: Array, at: Index, shape: Shape) -> Array:
    """Of several writes to one entry only the last counts. For each write, this is its number."""
    last, place = np.empty(shape, np.int64), join_index(at, arrays)
    size = last[place].shape
    last[place] = np.arange(math.prod(size)).reshape(size)
    return last[place]


def _take(x: Array, *arrays: Array, at: Index) -> Array:
    is_table = type(x) is ndarray and x.ndim > 1 and x.flags.c_contiguous
    if is_table and at == (ARRAY,) and _may_repeat(arrays):
        return x.take(arrays[0], 0)  # for whole rows, several times faster than an index
    return x[join_index(at, arrays)]


def _index_vjp(g: Value, out: Value, x: Value, *arrays: Value, at: Index) -> Sparse:
    return Sparse(x.shape, g, at, arrays)


def _diagonal(x: Array) -> Array:
    return np.einsum("...ii->...i", x)  # Unlike `np.diagonal`, this view takes writes.


def _diagonal_vjp(g: Value, out: Value, x: Value) -> Sparse:
    return Sparse(x.shape, g, (..., ARRAY, ARRAY), [np.arange(x.shape[-1])] * 2)


_at_index = partial(Op, kind="select", describe=_describe)
_FIT = "the value must broadcast to the shape of the entries that it replaces"

index = _at_index("index", lambda x, at: x[at], _index_vjp, reusable=True)
take = _at_index("index", _take, _index_vjp)
assign = _at_index("assign", _assign, joint_vjp=_assign_vjp, needs=_FIT)
last_writes = Op("last_writes", _last_writes)
diagonal = Op("diagonal", _diagonal, _diagonal_vjp, kind="select", reusable=True)


def _argsort(x: Array, dim: int, down: bool) -> Array:
    if not down:
        return np.argsort(x, dim, kind="stable")
    # Reversed before and after, equal entries keep their order.
    return x.shape[dim] - 1 - np.flip(np.argsort(np.flip(x, dim), dim, kind="stable"), dim)


# It finds which entries to select, so it has no gradient of its own.
argsort = Op("argsort", _argsort)

masked_fill = where.named("masked_fill")
tril, triu = where.named("tril"), where.named("triu")
gather, embedding = take.named("gather"), take.named("embedding")
max_along, min_along = take.named("max"), take.named("min")
