"""`Tensor`'s methods that sort, rank or count entries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import select
from minigrad.ops.dtypes import to_array
from minigrad.ops.op import ShapeError, Value
from minigrad.tensors.arguments import dim_options, to_dim
from minigrad.tensors.methods.indexing import Indexing
from minigrad.tensors.methods.reductions import Extremes

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class Histogram(NamedTuple):
    """What `histogram` returns."""

    hist: Tensor
    bin_edges: Tensor


class Sorting(Indexing):
    """NaN counts as the largest number, and equal entries keep their order."""

    __slots__ = ()

    @dim_options
    def argsort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Tensor:
        """The indices that sort the entries along `dim`."""
        dim = to_dim("argsort", dim, self.shape)
        order = apply(select.argsort, self if self.ndim else self[None], dim=dim, down=descending)
        return order if self.ndim else order[0]

    @dim_options
    def sort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Extremes:
        """The sorted entries, and the indices that they came from."""
        order = self.argsort(dim, descending)
        return Extremes(self.gather(dim, order), order)

    @dim_options
    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Extremes:
        """The `k` largest or smallest entries along `dim`, and their indices."""
        if not 0 <= k <= self.size(dim):
            raise ShapeError(f"topk of shape {self.shape}: k={k} is out of range along dim {dim}")
        order = self.argsort(dim, largest).narrow(dim, 0, k).contiguous()
        return Extremes(self.gather(dim, order), order)

    @dim_options
    def median(self, dim: int | None = None, keepdim: bool = False) -> Any:
        """The middle entry, or the lower of two; along `dim`, `(values, indices)`."""
        if dim is None:
            value, x = self.flatten().median(0).values, self[...]
            # Entries that tie for the median share its gradient, as they do for the maximum.
            ties = (x == value) | x.isnan()
            return x.where(ties, -np.inf).max() if x.is_floating_point() else value
        middle = self.argsort(dim).narrow(dim, (self.size(dim) - 1) // 2, 1)
        has_nan, first_nan = self[...].isnan().max(dim, True)
        at = first_nan.where(has_nan, middle)
        drop = () if keepdim else dim
        return Extremes(self.gather(dim, at).squeeze(drop), at.squeeze(drop))

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """The distinct entries or slices in order; if asked, each one's index, and the counts."""
        _, first, inverse, counts = np.unique(self._read(), True, True, True, dim, equal_nan=False)
        values = self.flatten()[first] if dim is None else self.index_select(dim, first)
        inverse = inverse.reshape(self.shape if dim is None else -1)
        extras = [inverse] * return_inverse + [counts] * return_counts
        return (values, *[self._wrap(to_array(x)) for x in extras]) if extras else values

    def bincount(self, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
        """How often each of 0, 1, 2 ... occurs, or the sum of its `weights`."""
        labels = self._read().astype(np.intp, casting="same_kind")
        counts = self._wrap(to_array(np.bincount(labels, minlength=minlength)))
        if weights is None:
            return counts
        return weights.new_zeros(counts.shape).index_add(0, self[...], weights)

    def histogram(
        self, bins: Value = 100, *, range: Any = None, density: bool = False
    ) -> Histogram:
        """The count in each of `bins` equal bins, or between given edges. It has no gradient."""
        edges = bins._read() if isinstance(bins, Indexing) else bins
        with np.errstate(invalid="ignore"):
            found = np.histogram(self._read(), edges, range, density)
        return Histogram(*[self._wrap(to_array(x, self.dtype)) for x in found])

    def histc(self, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
        """The counts of `histogram` from `min` to `max`, or over all entries if those are equal."""
        return self.histogram(bins, range=None if min == max else (min, max)).hist
