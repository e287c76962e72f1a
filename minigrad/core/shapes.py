"""`Tensor`'s methods that rearrange entries or multiply matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from minigrad.core.convert import int64, to_dim, to_shape
from minigrad.core.methods import Methods, TensorT
from minigrad.ops import algebra, select
from minigrad.ops import shape as moves
from minigrad.ops.op import Op, ShapeError, Value


class Shapes(Methods[TensorT]):
    """Sizes, views and matrix products. A view shares its entries with its base."""

    __slots__ = ()

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        return self.shape if dim is None else self.shape[to_dim("size", dim, self.shape)]

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d tensor has no length and no rows: use .item() for its number")
        return self.shape[0]

    def __iter__(self) -> Iterator[TensorT]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Value) -> bool:
        return bool(np.any(self._read() == (value._read() if isinstance(value, Shapes) else value)))

    def reshape(self, *sizes: Any, shape: Any = None) -> TensorT:
        """The same entries in another shape, as a view if possible. One size may be -1."""
        return self._view(moves.reshape, shape=to_shape(sizes, shape))

    def view(self, *sizes: Any, size: Any = None) -> TensorT:
        """Like `reshape`, but always a view."""
        out: Any = self.reshape(*sizes, shape=size)
        if out._alias is None and self.numel():
            raise ShapeError(
                f"view: the entries of this tensor of shape {self.shape} are not in order in "
                f"memory, so they cannot be viewed as {out.shape}. Use reshape."
            )
        return out  # type: ignore[no-any-return]

    def view_as(self, other: Value) -> TensorT:
        """A view in the shape of `other`."""
        return self.view(other.shape)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> TensorT:
        """Merge a run of dimensions into one."""
        sizes = self.shape
        start, end = to_dim("flatten", start_dim, sizes), to_dim("flatten", end_dim, sizes) + 1
        if start >= end:
            raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
        return self.reshape(*sizes[:start], math.prod(sizes[start:end]), *sizes[end:])

    def squeeze(self, dim: int | Sequence[int] | None = None) -> TensorT:
        """Drop dimensions of size 1: all of them, or those among `dim`."""
        dims = range(self.ndim) if dim is None else to_shape((dim,))
        drop = {to_dim("squeeze", d, self.shape) for d in dims}
        return self.reshape([n for d, n in enumerate(self.shape) if n != 1 or d not in drop])

    def unsqueeze(self, dim: int) -> TensorT:
        """Insert a dimension of size 1."""
        dim = to_dim("unsqueeze", dim, self.shape, extra=1)
        return self.reshape(*self.shape[:dim], 1, *self.shape[dim:])

    def permute(self, *order: Any, dims: Any = None) -> TensorT:
        """Put the dimensions in another order."""
        order = tuple(to_dim("permute", d, self.shape) for d in to_shape(order, dims))
        return self._view(moves.permute, dims=order)

    def transpose(self, dim0: int, dim1: int) -> TensorT:
        """Swap two dimensions."""
        a, b = to_dim("transpose", dim0, self.shape), to_dim("transpose", dim1, self.shape)
        order = tuple(b if d == a else a if d == b else d for d in range(self.ndim))
        return self._view(moves.transpose, dims=order)

    def t(self) -> TensorT:
        """Transpose a matrix."""
        if self.ndim > 2:
            raise ShapeError(f"t of shape {self.shape}: it takes a matrix. Use transpose.")
        return self.T

    @property
    def T(self) -> TensorT:
        """The dimensions in reverse order."""
        return self._view(moves.transpose, dims=tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> TensorT:
        """The last two dimensions swapped."""
        return self.transpose(-2, -1)

    def expand(self, *sizes: Any, size: Any = None) -> TensorT:
        """Broadcast to a larger shape without copying. A size of -1 stays as it is."""
        wanted = to_shape(sizes, size)
        old = (-1,) * (len(wanted) - self.ndim) + self.shape
        return self._view(
            moves.expand, shape=tuple(m if n == -1 else n for n, m in zip(wanted, old))
        )

    def split(
        self, split_size_or_sections: int | Sequence[int], dim: int = 0
    ) -> tuple[TensorT, ...]:
        """Cut into views of one size, or of the given sizes."""
        dim, sizes = to_dim("split", dim, self.shape), to_shape((split_size_or_sections,))
        total = self.size(dim)
        if not isinstance(split_size_or_sections, Sequence) and sizes[0] > 0:
            sizes = tuple(min(sizes[0], total - at) for at in range(0, total or 1, sizes[0]))
        if sum(sizes) != total or min(sizes) < 0:
            raise ShapeError(f"split of shape {self.shape}: sizes {sizes} must add up to {total}")
        return tuple(self[moves.along(dim, slice(*e))] for e in pairwise([0, *accumulate(sizes)]))

    def chunk(self, chunks: int, dim: int = 0) -> tuple[TensorT, ...]:
        """Cut into at most `chunks` views of equal size, but for the last."""
        if chunks < 1:
            raise ValueError(f"chunk needs at least 1 chunk, not {chunks}")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def gather(self, dim: int, index: Value) -> TensorT:
        """Pick entries along `dim`: for a matrix and `dim=1`, `out[i, j] = x[i, index[i, j]]`."""
        dim, picks = to_dim("gather", dim, self.shape), np.array(index)
        if picks.ndim != self.ndim or picks.dtype != int64:
            raise ShapeError(
                f"gather of shape {self.shape}: the index must be int64 with {self.ndim} "
                f"dimensions, not {picks.dtype} of shape {picks.shape}"
            )
        if (picks < 0).any():
            raise IndexError(f"gather: index {picks.min()} is negative. Count from 0.")
        at: list[Any] = list(np.indices(picks.shape, sparse=True))
        at[dim : dim + 1] = [picks] if self.ndim else []
        return self._apply(select.gather, (self,), {"at": tuple(at)})

    def _triangle(self, op: Op, lower: bool, diagonal: int) -> TensorT:
        if self.ndim < 2:
            raise ShapeError(f"{op.name} of shape {self.shape}: it takes matrices")
        below = np.tri(self.shape[-2], self.shape[-1], diagonal - (not lower), dtype=bool)
        return self._apply(op, (below if lower else ~below, self, False))

    def tril(self, diagonal: int = 0) -> TensorT:
        """Zero the entries above a diagonal."""
        return self._triangle(select.tril, True, diagonal)

    def triu(self, diagonal: int = 0) -> TensorT:
        """Zero the entries below a diagonal."""
        return self._triangle(select.triu, False, diagonal)

    def matmul(self, other: Value) -> TensorT:
        """The matrix product, as `@`."""
        return self._apply2(algebra.matmul, other)

    def _product(self, name: str, ndim: int, other: Value) -> TensorT:
        if self.ndim != ndim or np.ndim(other) != ndim:
            raise ShapeError(
                f"{name} of shapes {self.shape} and {np.shape(other)}: both must be {ndim}-D. "
                "Use @ for other shapes."
            )
        return self._apply(algebra.matmul.named(name), (self, other))

    def mm(self, mat2: Value) -> TensorT:
        """The product of two matrices."""
        return self._product("mm", 2, mat2)

    def dot(self, other: Value) -> TensorT:
        """The inner product of two vectors."""
        return self._product("dot", 1, other)
