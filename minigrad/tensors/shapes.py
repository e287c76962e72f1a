"""`Tensor`'s methods that rearrange entries or multiply matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import algebra, memory, select
from minigrad.ops import shape as moves
from minigrad.ops.dtypes import int64, to_array
from minigrad.ops.op import Op, ShapeError, Value
from minigrad.tensors.arguments import to_dim, to_shape
from minigrad.tensors.views import Views

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class Shapes(Views):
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

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Value) -> bool:
        return bool((self[...] == value).any())

    def reshape(self, *sizes: Any, shape: Any = None) -> Tensor:
        """The same entries in another shape, as a view if possible. One size may be -1."""
        return self._view(moves.reshape, shape=to_shape(sizes, shape))

    def view(self, *sizes: Any, size: Any = None) -> Tensor:
        """Like `reshape`, but always a view."""
        out = self.reshape(*sizes, shape=size)
        if out._alias is None and self.numel():
            raise ShapeError(
                f"view: the entries of this tensor of shape {self.shape} are not in order in "
                f"memory, so they cannot be viewed as {out.shape}. Use reshape."
            )
        return out

    def view_as(self, other: Value) -> Tensor:
        """A view in the shape of `other`."""
        return self.view(other.shape)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """Merge a run of dimensions into one."""
        sizes = self.shape
        start, end = to_dim("flatten", start_dim, sizes), to_dim("flatten", end_dim, sizes) + 1
        if start >= end:
            raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
        return self.reshape(*sizes[:start], math.prod(sizes[start:end]), *sizes[end:])

    def squeeze(self, dim: int | Sequence[int] | None = None) -> Tensor:
        """Drop dimensions of size 1: all of them, or those among `dim`."""
        dims = range(self.ndim) if dim is None else to_shape((dim,))
        drop = {to_dim("squeeze", d, self.shape) for d in dims}
        return self.reshape([n for d, n in enumerate(self.shape) if n != 1 or d not in drop])

    def unsqueeze(self, dim: int) -> Tensor:
        """Insert a dimension of size 1."""
        dim = to_dim("unsqueeze", dim, self.shape, extra=1)
        return self.reshape(*self.shape[:dim], 1, *self.shape[dim:])

    def permute(self, *order: Any, dims: Any = None) -> Tensor:
        """Put the dimensions in another order."""
        order = tuple(to_dim("permute", d, self.shape) for d in to_shape(order, dims))
        return self._view(moves.permute, dims=order)

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        """Swap two dimensions."""
        a, b = to_dim("transpose", dim0, self.shape), to_dim("transpose", dim1, self.shape)
        order = tuple(b if d == a else a if d == b else d for d in range(self.ndim))
        return self._view(moves.transpose, dims=order)

    def t(self) -> Tensor:
        """Transpose a matrix."""
        if self.ndim > 2:
            raise ShapeError(f"t of shape {self.shape}: it takes a matrix. Use transpose.")
        return self.T

    @property
    def T(self) -> Tensor:
        """The dimensions in reverse order."""
        return self._view(moves.transpose, dims=tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """The last two dimensions swapped."""
        return self.transpose(-2, -1)

    def expand(self, *sizes: Any, size: Any = None) -> Tensor:
        """Broadcast to a larger shape without copying. A size of -1 stays as it is."""
        wanted = to_shape(sizes, size)
        old = (-1,) * (len(wanted) - self.ndim) + self.shape
        return self._view(
            moves.expand, shape=tuple(m if n == -1 else n for n, m in zip(wanted, old))
        )

    def split(
        self, split_size_or_sections: int | Sequence[int], dim: int = 0
    ) -> tuple[Tensor, ...]:
        """Cut into views of one size, or of the given sizes."""
        dim, sizes = to_dim("split", dim, self.shape), to_shape((split_size_or_sections,))
        total = self.size(dim)
        if not isinstance(split_size_or_sections, Sequence) and sizes[0] > 0:
            sizes = tuple(min(sizes[0], total - at) for at in range(0, total or 1, sizes[0]))
        if sum(sizes) != total or min(sizes) < 0:
            raise ShapeError(f"split of shape {self.shape}: sizes {sizes} must add up to {total}")
        return tuple(self[moves.along(dim, slice(*e))] for e in pairwise([0, *accumulate(sizes)]))

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
        """Cut into at most `chunks` views of equal size, but for the last."""
        if chunks < 1:
            raise ValueError(f"chunk needs at least 1 chunk, not {chunks}")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def gather(self, dim: int, index: Value) -> Tensor:
        """Pick entries along `dim`: for a matrix and `dim=1`, `out[i, j] = x[i, index[i, j]]`."""
        dim = to_dim("gather", dim, self.shape)
        picks = index if isinstance(index, Views) else self._wrap(to_array(index))
        if picks.ndim != self.ndim or picks.dtype != int64:
            raise ShapeError(
                f"gather of shape {self.shape}: the index must be int64 with {self.ndim} "
                f"dimensions, not {picks.dtype} of shape {picks.shape}"
            )
        if not memory.in_range(picks, count=2**63):
            raise IndexError(f"gather: index {picks._read().min()} is negative. Count from 0.")
        at: list[Any] = list(np.indices(picks.shape, sparse=True))
        at[dim : dim + 1] = [picks] if self.ndim else []
        return self._take(select.gather, at)

    def _triangle(self, op: Op, lower: bool, diagonal: int) -> Tensor:
        if self.ndim < 2:
            raise ShapeError(f"{op.name} of shape {self.shape}: it takes matrices")
        below = np.tri(self.shape[-2], self.shape[-1], diagonal - (not lower), dtype=bool)
        return apply(op, below if lower else ~below, self, False)

    def tril(self, diagonal: int = 0) -> Tensor:
        """Zero the entries above a diagonal."""
        return self._triangle(select.tril, True, diagonal)

    def triu(self, diagonal: int = 0) -> Tensor:
        """Zero the entries below a diagonal."""
        return self._triangle(select.triu, False, diagonal)

    def clone(self) -> Tensor:
        """A copy that stays in the graph."""
        return apply(moves.clone, self)

    def matmul(self, other: Value) -> Tensor:
        """The matrix product, as `@`."""
        return apply(algebra.matmul, self, other)

    def _product(self, name: str, ndim: int, other: Value) -> Tensor:
        if self.ndim != ndim or np.ndim(other) != ndim:
            raise ShapeError(
                f"{name} of shapes {self.shape} and {np.shape(other)}: both must be {ndim}-D. "
                "Use @ for other shapes."
            )
        return apply(algebra.matmul.named(name), self, other)

    def mm(self, mat2: Value) -> Tensor:
        """The product of two matrices."""
        return self._product("mm", 2, mat2)

    def dot(self, other: Value) -> Tensor:
        """The inner product of two vectors."""
        return self._product("dot", 1, other)
