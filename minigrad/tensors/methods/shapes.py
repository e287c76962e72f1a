"""`Tensor`'s methods that tell its size, or view its entries in another way."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from minigrad.engine.forward import apply
from minigrad.ops import select
from minigrad.ops import shape as moves
from minigrad.ops.op import ShapeError, Value
from minigrad.tensors.arguments import dim_options, to_dim, to_shape
from minigrad.tensors.memory.views import Views
from minigrad.tensors.memory.writes import in_place

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class Shapes(Views):
    """Sizes and views. A view shares its entries with its base."""

    __slots__ = ()

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        return self.shape if dim is None else self.shape[to_dim("size", dim, self.shape)]

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> int:
        """The number of entries."""
        return math.prod(self._value.shape)

    def is_floating_point(self) -> bool:
        """Whether the entries are floats."""
        return bool(self.dtype.kind == "f")

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d tensor has no length and no rows: use .item() for its number")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Value) -> bool:
        return bool((self[...] == value).any())

    def reshape(self, *sizes: Any, shape: Any = None) -> Tensor:
        """The same entries in another shape, as a view if possible. One size may be -1.

        That size is then worked out from the others. Entries are read and filled in row by row.

        >>> mg.arange(6).reshape(2, -1).tolist()
        [[0, 1, 2], [3, 4, 5]]
        """
        return self._view(moves.reshape, shape=to_shape(sizes, shape))

    def view(self, *sizes: Any, size: Any = None) -> Tensor:
        """Like `reshape`, but always a view: a write to the result shows in this tensor.

        It raises if the entries are not in order in memory, as after `transpose`.

        >>> x = mg.zeros(4)
        >>> x.view(2, 2)[1, 0] = 7
        >>> x
        tensor([0., 0., 7., 0.])
        """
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

    def reshape_as(self, other: Value) -> Tensor:
        """`reshape` to the shape of `other`."""
        return self.reshape(other.shape)

    def expand_as(self, other: Value) -> Tensor:
        """`expand` to the shape of `other`."""
        return self.expand(other.shape)

    def ravel(self) -> Tensor:
        """All entries as a contiguous vector: a view if they are in order, and else a copy."""
        return self.flatten() if self.is_contiguous() else self.clone().flatten()

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Tensor:
        """Split one dimension into several."""
        dim = to_dim("unflatten", dim, self.shape)
        return self.reshape(*self.shape[:dim], *sizes, *self.shape[dim + 1 :])

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """Merge a run of dimensions into one, from `start_dim` to `end_dim`.

        `flatten(1)` keeps the batch dimension, as a `Linear` after a convolution needs.

        >>> mg.zeros(8, 3, 4, 4).flatten(1).shape
        (8, 48)
        """
        sizes = self.shape
        start, end = to_dim("flatten", start_dim, sizes), to_dim("flatten", end_dim, sizes) + 1
        if start >= end:
            raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
        return self.reshape(*sizes[:start], math.prod(sizes[start:end]), *sizes[end:])

    @dim_options
    def squeeze(self, dim: int | Sequence[int] | None = None) -> Tensor:
        """Drop dimensions of size 1: all of them, or those among `dim`.

        Give `dim` for a batch: without it, a batch of one example loses that dimension too.

        >>> x = mg.zeros(1, 5, 1)
        >>> x.squeeze().shape, x.squeeze(-1).shape
        ((5,), (1, 5))
        """
        dims = range(self.ndim) if dim is None else to_shape((dim,))
        drop = {to_dim("squeeze", d, self.shape) for d in dims}
        return self.reshape([n for d, n in enumerate(self.shape) if n != 1 or d not in drop])

    @dim_options
    def unsqueeze(self, dim: int) -> Tensor:
        """Insert a dimension of size 1 at position `dim`.

        >>> mg.zeros(10).unsqueeze(1).shape  # 10 examples of one feature
        (10, 1)
        """
        dim = to_dim("unsqueeze", dim, self.shape, extra=1)
        return self.reshape(*self.shape[:dim], 1, *self.shape[dim:])

    def permute(self, *order: Any, dims: Any = None) -> Tensor:
        """Put the dimensions in another order: the result's kth is `order[k]` of this tensor.

        >>> mg.zeros(32, 28, 3).permute(2, 0, 1).shape
        (3, 32, 28)
        """
        order = tuple(to_dim("permute", d, self.shape) for d in to_shape(order, dims))
        return self._view(moves.permute, dims=order)

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        """Swap two dimensions, as a view.

        >>> mg.zeros(2, 3, 4).transpose(0, 2).shape
        (4, 3, 2)
        """
        a, b = to_dim("transpose", dim0, self.shape), to_dim("transpose", dim1, self.shape)
        order = tuple(b if d == a else a if d == b else d for d in range(self.ndim))
        return self._view(moves.transpose, dims=order)

    def movedim(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
        """Move dimensions to new places. The others keep their order."""
        old = [to_dim("movedim", d, self.shape) for d in to_shape((source,))]
        new = [to_dim("movedim", d, self.shape) for d in to_shape((destination,))]
        order = [d for d in range(self.ndim) if d not in old]
        for place, d in sorted(zip(new, old, strict=True)):
            order.insert(place, d)
        return self.permute(order if self.ndim else ())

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
        full = tuple(m if n == -1 else n for n, m in zip(wanted, old))
        return self._view(moves.expand, shape=full)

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

    @dim_options
    def chunk(self, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
        """Cut into at most `chunks` views of equal size, but for the last."""
        if chunks < 1:
            raise ValueError(f"chunk needs at least 1 chunk, not {chunks}")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def narrow(self, dim: int, start: int, length: int) -> Tensor:
        """A view of `length` slices along `dim`, from `start` on."""
        dim, total = to_dim("narrow", dim, self.shape), self.size(dim)
        first = start + total if start < 0 else start
        if not 0 <= first <= first + length <= total:
            raise ShapeError(f"narrow: {length} slices from {start} do not fit in {total}")
        return self[moves.along(dim, slice(first, first + length))]

    def select(self, dim: int, index: int) -> Tensor:
        """A view of one slice along `dim`."""
        return self[moves.along(to_dim("select", dim, self.shape), index)]

    @dim_options
    def unbind(self, dim: int = 0) -> tuple[Tensor, ...]:
        """A view of each slice along `dim`."""
        return tuple(self.select(dim, i) for i in range(self.size(dim)))

    def diagonal(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
        """A view of a diagonal across two dimensions, as the last dimension."""
        x = self.movedim((dim1, dim2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
        side = min(x.shape[-2:])
        return x[..., :side, :side]._view(select.diagonal)

    def clone(self) -> Tensor:
        """A copy that stays in the graph."""
        return apply(moves.clone, self)

    squeeze_, unsqueeze_ = in_place(squeeze, reshapes=True), in_place(unsqueeze, reshapes=True)
    t_, transpose_ = in_place(t, reshapes=True), in_place(transpose, reshapes=True)
    nelement, ndimension = numel, dim
    swapaxes, moveaxis, broadcast_to = transpose, movedim, expand
