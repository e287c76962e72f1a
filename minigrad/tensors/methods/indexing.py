"""`Tensor`'s methods that pick, place or repeat entries by their indices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import memory, select, shape
from minigrad.ops.dtypes import int64, to_array
from minigrad.ops.op import Array, Op, ShapeError, Value
from minigrad.switch import F
from minigrad.tensors.arguments import renamed, to_dim, to_mask, to_shape
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.writes import Writes, in_place
from minigrad.tensors.methods.shapes import Shapes
from minigrad.tensors.random import Generator, sample

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


def _on_a_copy(method: F) -> F:
    """The form of an in-place method that leaves the tensor as it is: `scatter` for `scatter_`."""

    @functools.wraps(method)
    def copying(self: Indexing, *args: Any, **kwargs: Any) -> Any:
        return method(self.clone(), *args, **kwargs)

    return cast(F, renamed(copying, method.__name__[:-1], f"`{method.__name__}` on a copy."))


class Indexing(Shapes, Writes):
    """Each returns a copy, or works in place. An index is a tensor of integers from 0."""

    __slots__ = ()

    def _index(self, name: str, index: Value, *ndims: int) -> Tensor:
        picks: Any = index if isinstance(index, Shapes) else self._wrap(to_array(index))
        if picks.ndim not in ndims or picks.dtype != int64:
            raise ShapeError(
                f"{name} of shape {self.shape}: the index must be int64 with {ndims[0]} "
                f"dimensions, not {picks.dtype} of shape {picks.shape}"
            )
        if not memory.in_range(picks, count=2**63):
            raise IndexError(f"{name}: index {picks._read().min()} is negative. Count from 0.")
        return picks  # type: ignore[no-any-return]

    def _entries(self, name: str, dim: int, index: Value) -> tuple[Any, ...]:
        """The NumPy index with one entry for each of `index`, which gives its place along `dim`."""
        dim, picks = to_dim(name, dim, self.shape), self._index(name, index, self.ndim)
        at: list[Any] = list(np.indices(picks.shape, sparse=True))
        at[dim : dim + 1] = [picks] if self.ndim else []
        return tuple(at)

    def _slices(self, name: str, dim: int, index: Value) -> tuple[Any, ...]:
        """The NumPy index for whole slices along `dim`."""
        picks = self._index(name, index, 1, 0)
        return shape.along(to_dim(name, dim, self.shape), picks if picks.ndim else picks[None])

    def _sliced(self, name: str, dim: int, index: Tensor, source: Tensor) -> tuple[Any, Tensor]:
        """`_slices`, and a source for them. Broadcasting could take its rows for columns."""
        at, sizes = self._slices(name, dim, index), list(self.shape)
        sizes[dim] = index.numel()
        if source.ndim and source.shape != tuple(sizes):
            raise ShapeError(f"{name}: the source needs shape {tuple(sizes)}, not {source.shape}")
        return at, source if source.ndim else source.expand(sizes)

    def _add_at(self, at: tuple[Any, ...], source: Tensor) -> Self:
        """Add `source` in place, once for each time that the index names an entry."""
        (parts, arrays), count = select.split_index(at), source.numel()
        with LOCK:
            if self.numel() <= 8 * count + 4096:
                totals = apply(select.scatter, source, *arrays, indices=[parts], shape=self.shape)
                return self._become(totals + self)
            # Few entries change, so leave the rest alone. The last write to each brings its total.
            old, last = self[at], select.last_writes(*arrays, at=parts, shape=self.shape)
            totals = apply(select.scatter, source, last, indices=[(select.ARRAY,)], shape=(count,))
            return self._put(at, old + totals.reshape(source.shape))

    def _put(self, at: tuple[Any, ...], source: Value) -> Self:
        self[at] = source
        return self

    def gather(self, dim: int, index: Value) -> Tensor:
        """Pick entries along `dim`: for a matrix and `dim=1`, `out[i, j] = x[i, index[i, j]]`.

        `index` holds int64, and has as many dimensions as `x`. The result has its shape.

        >>> scores, labels = mg.tensor([[1.0, 2.0], [3.0, 4.0]]), mg.tensor([1, 0])
        >>> scores.gather(1, labels.unsqueeze(1)).tolist()
        [[2.0], [3.0]]
        """
        return self._take(select.gather, self._entries("gather", dim, index))

    def scatter_(self, dim: int, index: Tensor, src: Value = None, *, value: Value = None) -> Self:
        """The reverse of `gather`: for a matrix and `dim=1`, `x[i, index[i, j]] = src[i, j]`."""
        source = src if value is None else value
        if np.ndim(source):
            source = source[tuple(map(slice, index.shape))]
        return self._put(self._entries("scatter", dim, index), source)

    def scatter_add_(self, dim: int, index: Tensor, src: Tensor) -> Self:
        """Like `scatter_`, but adds `src`, once for each time that a place is named."""
        source = src[tuple(map(slice, index.shape))].expand(index.shape)
        return self._add_at(self._entries("scatter_add", dim, index), source)

    def index_select(self, dim: int, index: Value) -> Tensor:
        """The slices along `dim` that a vector of indices names."""
        return self._take(select.take, self._slices("index_select", dim, index))

    def index_add_(self, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Self:
        """Add the slices of `alpha * source` to those that `index` names."""
        source = source if alpha == 1 else alpha * source
        return self._add_at(*self._sliced("index_add", dim, index, source))

    def index_copy_(self, dim: int, index: Tensor, source: Tensor) -> Self:
        """Write the slices of `source` over those that `index` names."""
        return self._put(*self._sliced("index_copy", dim, index, source))

    def index_fill_(self, dim: int, index: Tensor, value: Value) -> Self:
        """Fill the slices that `index` names with one value."""
        return self._put(self._slices("index_fill", dim, index), value)

    def index_put_(
        self, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
    ) -> Self:
        """`x[indices] = values`. With `accumulate` they are added, as in `scatter_add_`."""
        at = tuple(x if isinstance(x, Shapes) else to_array(x) for x in indices)
        return self._add_at(at, values.expand_as(self[at])) if accumulate else self._put(at, values)

    scatter, scatter_add = _on_a_copy(scatter_), _on_a_copy(scatter_add_)
    index_add, index_copy = _on_a_copy(index_add_), _on_a_copy(index_copy_)
    index_fill, index_put = _on_a_copy(index_fill_), _on_a_copy(index_put_)

    def take(self, index: Tensor) -> Tensor:
        """Pick from the flattened entries."""
        return self.flatten()._take(select.take, [index])

    def take_along_dim(self, indices: Tensor, dim: int | None = None) -> Tensor:
        """Like `gather`, but the other dimensions broadcast."""
        if dim is None:
            return self.take(indices.flatten())
        at: list[Any] = list(np.indices(self.shape, sparse=True))
        at[dim] = self._index("take_along_dim", indices, self.ndim)
        return self._take(select.gather, at)

    def masked_select(self, mask: Tensor) -> Tensor:
        """A vector of the entries where `mask` holds."""
        sizes = np.broadcast_shapes(self.shape, to_mask("masked_select", mask).shape)
        return self.expand(sizes)[mask.expand(sizes)]

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        """The index of each entry that is not 0, as a row; or a vector for each dimension."""
        if as_tuple:
            return tuple(self._wrap(to_array(x)) for x in np.atleast_1d(self._read()).nonzero())
        return self._wrap(to_array(np.argwhere(self._read())))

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

    tril_, triu_ = in_place(tril), in_place(triu)

    def diag(self, diagonal: int = 0) -> Tensor:
        """A matrix with this vector on a diagonal, or a diagonal of this matrix."""
        return self.diag_embed(diagonal) if self.ndim == 1 else self.t().diagonal(-diagonal).clone()

    def diag_embed(self, offset: int = 0) -> Tensor:
        """Matrices with the last dimension on a diagonal."""
        side, steps = self.size(-1) + abs(offset), np.arange(self.size(-1))
        zeros = self._wrap(np.zeros((*self.shape[:-1], side, side), self.dtype))
        return zeros._put((..., steps + max(-offset, 0), steps + max(offset, 0)), self)

    def flip(self, *order: Any, dims: Any = None) -> Tensor:
        """Reverse the order along `dims`."""
        flipped = {to_dim("flip", d, self.shape) for d in to_shape(order, dims)}
        steps = [-1 if d in flipped else 1 for d in range(self.ndim)]
        return self[tuple(slice(None, None, step) for step in steps)].clone()

    def roll(self, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
        """Shift entries along `dims`, or as if flattened. Those that drop off come round again."""
        if dims is not None:
            dims = tuple(to_dim("roll", d, self.shape) for d in to_shape((dims,)))
        return apply(shape.roll, self, shifts=to_shape((shifts,)), dims=dims)

    def unfold(self, dimension: int, size: int, step: int) -> Tensor:
        """Every `step`-th window of `size` entries along `dimension`, as a new last dimension."""
        dim, total = to_dim("unfold", dimension, self.shape), self.size(dimension)
        if not 0 <= size <= total or step < 1:
            raise ShapeError(f"unfold needs a size from 0 to {total}, and a step of at least 1")
        at = np.arange(0, total - size + 1, step)[:, None] + np.arange(size)
        return self._take(select.take, shape.along(dim, at)).movedim(dim + 1, -1)

    def repeat(self, *sizes: Any, repeats: Any = None) -> Tensor:
        """Copies of the whole tensor side by side, so many along each dimension."""
        counts = to_shape(sizes, repeats)
        if len(counts) < self.ndim:
            raise ShapeError(
                f"repeat of shape {self.shape} needs a count for each dimension, not {counts}. "
                "To repeat each entry, use repeat_interleave."
            )
        pairs = list(zip(counts, (1,) * (len(counts) - self.ndim) + self.shape))
        spaced = self.reshape([size for _, n in pairs for size in (1, n)])
        copies = spaced.expand([size for pair in pairs for size in pair])
        return copies.reshape([count * n for count, n in pairs]).clone()

    def tile(self, *sizes: Any, dims: Any = None) -> Tensor:
        """Like `repeat`, with a count of 1 for leading dimensions that are given none."""
        counts = to_shape(sizes, dims)
        return self.repeat((1,) * (self.ndim - len(counts)) + counts)

    def repeat_interleave(self, repeats: int | Tensor, dim: int | None = None) -> Tensor:
        """Repeat each slice along `dim`, or each entry: all alike, or each by its own count."""
        x, dim = (self.flatten(), 0) if dim is None else (self, dim)
        counts = repeats._read().astype(np.intp) if isinstance(repeats, Shapes) else repeats
        return x.index_select(dim, np.arange(x.size(dim)).repeat(counts))

    def multinomial(
        self, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
    ) -> Tensor:
        """Draw indices at random, in proportion to a vector of weights or to each row's."""
        weights = self.clone()
        if weights.ndim not in (1, 2):
            raise ValueError(f"multinomial takes a vector or a matrix, not shape {weights.shape}")
        if not (weights.isfinite().all() & (weights >= 0).all() & weights.any(-1).all()):
            raise ValueError(
                "multinomial needs finite weights that are not negative, nor all 0. "
                "Turn logits into probabilities with softmax."
            )

        def draw(rng: np.random.Generator, weights: Array) -> Array:
            rows = np.atleast_2d(weights.astype(float))
            draws = [rng.choice(len(p), num_samples, replacement, p / p.sum()) for p in rows]
            return np.reshape(np.array(draws, int64), (*weights.shape[:-1], num_samples))

        return self._wrap(sample(draw, weights, rng=generator))
