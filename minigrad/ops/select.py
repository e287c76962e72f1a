"""Ops that keep some entries and leave out the rest."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from minigrad.ops.op import Array, Op, Value
from minigrad.ops.shape import clone

Index: TypeAlias = tuple[Any, ...]

where: Op = Op(
    "where",
    np.where,
    lambda g, out, condition, x, y: None,
    lambda g, out, condition, x, y: where(condition, g, 0),
    lambda g, out, condition, x, y: where(condition, 0, g),
    kind="select",
)
# A rule that looks only at the sign or rank of `x` has the derivative 0 in `x`, rather than none.
hinge_on = Op(
    "hinge_on",
    lambda grad, x: grad,
    lambda g, out, grad, x: g,
    lambda g, out, grad, x: where(False, g, 0),
    kind="move",
)


class Sparse:
    """A gradient kept as pieces to be added into zeros.

    Reading every row of a tensor in a loop would otherwise cost one full array per row.
    """

    __slots__ = ("indices", "pieces", "size")
    shape = None  # never an input's shape, which sends the walk down its slow branch

    def __init__(self, piece: Value, at: Index, size: tuple[int, ...]) -> None:
        self.pieces, self.indices, self.size = [piece], [at], size

    def __add__(self, other: Value) -> Sparse:
        if isinstance(other, Sparse):
            self.pieces += other.pieces
            self.indices += other.indices
        elif self.indices[-1] == ():
            self.pieces[-1] = self.pieces[-1] + other
        else:
            self.pieces.append(other)
            self.indices.append(())
        return self

    def dense(self) -> Value:
        """The sum of the pieces."""
        return scatter(*self.pieces, indices=self.indices, shape=self.size)


def may_repeat(at: Index) -> bool:
    """Whether an index can name one entry twice."""
    return ndarray in map(type, at) and any(type(i) is ndarray and i.dtype != bool for i in at)


def _scatter(*pieces: Array, indices: list[Index], shape: tuple[int, ...]) -> Array:
    out = np.zeros(shape, np.result_type(*{piece.dtype for piece in pieces}))
    for piece, at in zip(pieces, indices):
        if may_repeat(at):
            np.add.at(out, at, piece)
        else:
            out[at] += piece
    return out


def _assign(x: Array, value: Array, at: Index) -> Array:
    out = np.array(x, order="C")
    out[at] = value
    return out


def _assigned_rule(g: Value, out: Value, x: Value, value: Value, at: Index) -> Value:
    piece = g[at]
    if not may_repeat(at):
        # A view would keep all of `g` alive for as long as the piece waits its turn.
        return piece.copy() if type(piece) is ndarray else clone(piece)
    # Of several writes to one entry only the last counts.
    writes = np.arange(math.prod(piece.shape)).reshape(piece.shape)
    last = np.empty(x.shape, np.int64)
    last[at] = writes
    return where(last[at] == writes, piece, 0)


index = Op(
    "index",
    lambda x, at: x[at],
    lambda g, out, x, at: Sparse(g, at, x.shape),
    kind="select",
    reusable=True,
)
scatter = Op(
    "scatter",
    _scatter,
    joint=lambda g, out, *pieces, indices, shape: lambda i: g[indices[i]],
    kind="move",
)
assign: Op = Op(
    "assign",
    _assign,
    lambda g, out, x, value, at: assign(g, 0, at=at),
    _assigned_rule,
    kind="select",
    needs="the value must broadcast to the shape of the entries that it replaces",
)

masked_fill = where.named("masked_fill")
tril, triu = where.named("tril"), where.named("triu")
gather, embedding = index.named("gather"), index.named("embedding")
max_along, min_along = index.named("max"), index.named("min")
