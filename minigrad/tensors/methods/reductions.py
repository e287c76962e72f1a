"""`Tensor`'s methods that work along dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import arithmetic, matrices, reduce, select, shape
from minigrad.ops.dtypes import to_array
from minigrad.ops.op import Op, ShapeError, Traced, Value
from minigrad.tensors.arguments import to_dim, to_dims, with_dim_options
from minigrad.tensors.methods.indexing import Indexing

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

Dim: TypeAlias = int | Sequence[int] | None
Flag: TypeAlias = bool | None


class Extremes(NamedTuple):
    """What `max`, `min`, `sort` and their like return along a dimension."""

    values: Tensor
    indices: Tensor

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("this is a pair (values, indices): take .values")


class Histogram(NamedTuple):
    """What `histogram` returns."""

    hist: Tensor
    bin_edges: Tensor


@with_dim_options
class Reductions(Indexing):
    """Sums, extremes, norms, sorting and counts. With no `dim` most take in all entries."""

    __slots__ = ()

    def _as(self: Any, dtype: Any) -> Any:
        return self if dtype is None else self.to(dtype)

    def _reduce(self, op: Op, dim: Dim, keepdim: bool, dtype: Any = None, **args: Any) -> Tensor:
        dims = to_dims(op.name, dim, self._value.shape)
        out = apply(op, self._as(dtype), dim=dims, keepdim=keepdim, **args)
        return out if dtype is None else out.to(dtype)

    def _dispersion(self, op: Op, dim: Dim, unbiased: Flag, keep: bool, correction: Any) -> Tensor:
        if isinstance(dim, bool):  # PyTorch has x.var(False).
            dim, unbiased = None, dim
        if correction is None:
            correction = 1 if unbiased is None else int(unbiased)
        elif unbiased is not None:
            raise TypeError(f"{op.name}() takes unbiased or correction, not both")
        return self._reduce(op, dim, keep, correction=correction)

    def _position(self, op: Op, dim: int | None, keepdim: bool) -> Tensor:
        dim = None if dim is None or not self.ndim else to_dim(op.name, dim, self.shape)
        return apply(op, self, dim=dim, keepdim=keepdim)

    def sum(self, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The sum of all entries, or along `dim`.

        Args:
            dim: One dimension or several, which the result then lacks.
            keepdim: Keep them at size 1 instead, so that the result broadcasts against `x`.
            dtype: The type to convert to first.

        >>> x = mg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> x.sum().item(), x.sum(0).tolist(), x.sum(1, keepdim=True).tolist()
        (10.0, [4.0, 6.0], [[3.0], [7.0]])
        """
        return self._reduce(reduce.sum, dim, keepdim, dtype)

    def mean(self, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The mean of all entries, or along `dim`. The arguments are those of `sum`.

        >>> mg.tensor([[1.0, 2.0], [3.0, 4.0]]).mean(0)
        tensor([2., 3.])
        """
        return self._reduce(reduce.mean, dim, keepdim, dtype)

    def prod(self, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The product of all entries, or along `dim`."""
        return self._reduce(reduce.prod, dim, keepdim, dtype)

    def any(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """Whether any entry is true."""
        dims = to_dims("any", dim, self.shape, if_empty=())
        return apply(reduce.any, self, dim=dims, keepdim=keepdim)

    def all(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """Whether all entries are true."""
        dims = to_dims("all", dim, self.shape, if_empty=())
        return apply(reduce.all, self, dim=dims, keepdim=keepdim)

    def amax(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The largest entries. A tie splits the gradient."""
        return self._reduce(reduce.max, dim, keepdim)

    def amin(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The smallest entries. A tie splits the gradient."""
        return self._reduce(reduce.min, dim, keepdim)

    def var(
        self,
        dim: Dim = None,
        unbiased: Flag = None,
        keepdim: bool = False,
        *,
        correction: Any = None,
    ) -> Tensor:
        """The variance: `sum((x - mean) ** 2) / (N - correction)`, by default over N - 1."""
        return self._dispersion(reduce.var, dim, unbiased, keepdim, correction)

    def std(
        self,
        dim: Dim = None,
        unbiased: Flag = None,
        keepdim: bool = False,
        *,
        correction: Any = None,
    ) -> Tensor:
        """The standard deviation, the square root of `var`."""
        return self._dispersion(reduce.std, dim, unbiased, keepdim, correction)

    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        """The index of the first largest entry along `dim`, or in the flattened tensor.

        It has no gradient. On logits of shape (batch, classes), `dim=1` gives the predictions:

        >>> mg.tensor([[0.1, 2.0, -1.0], [3.0, 0.0, 0.5]]).argmax(1)
        tensor([1, 0])
        """
        return self._position(reduce.argmax, dim, keepdim)

    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        """The index of the first smallest entry along `dim`, or in the flattened tensor."""
        return self._position(reduce.argmin, dim, keepdim)

    def logsumexp(self, dim: Dim, keepdim: bool = False) -> Tensor:
        """`log(sum(exp(x)))`, without overflow."""
        return self._reduce(reduce.logsumexp, dim, keepdim)

    def norm(
        self, p: Any = "fro", dim: Dim = None, keepdim: bool = False, *, dtype: Any = None
    ) -> Tensor:
        """The p-norm of the entries, Euclidean by default."""
        p = 2 if p in ("fro", None) else p
        if not isinstance(p, int | float | np.number) or -math.inf < p <= 0:
            raise ValueError(f"norm: p={p!r} is not supported. Use p > 0, inf, -inf or 'fro'.")
        x, dims = self._as(dtype), to_dims("norm", dim, self.shape)
        return matrices.vector_norm(x, p, dims, keepdim)  # type: ignore[arg-type,no-any-return]

    def _extreme(self, op: Op, find: Op, take: Op, dim: int | None, keepdim: bool) -> Any:
        if dim is None:
            return self._reduce(op, None, keepdim)
        dim = to_dim(op.name, dim, self.shape)
        indices = self._position(find, dim, keepdim)
        if not self.ndim:
            return Extremes(self.clone(), indices)
        at: list[Any] = list(np.indices(indices.shape, sparse=True))
        at[dim : dim + keepdim] = [indices]
        return Extremes(self._take(take, at), indices)

    def max(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The largest entry; along `dim`, `(values, indices)`; given a tensor, `maximum`.

        The gradient goes to the largest entries alone.

        >>> x = mg.tensor([[1.0, 5.0], [7.0, 2.0]])
        >>> values, indices = x.max(1)
        >>> x.max().item(), values.tolist(), indices.tolist()
        (7.0, [5.0, 7.0], [1, 0])
        """
        if isinstance(dim, Traced):
            return arithmetic.maximum(self, dim)
        return self._extreme(reduce.max, reduce.argmax, select.max_along, dim, keepdim)

    def min(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The smallest entry; along `dim`, `(values, indices)`; given a tensor, `minimum`."""
        if isinstance(dim, Traced):
            return arithmetic.minimum(self, dim)
        return self._extreme(reduce.min, reduce.argmin, select.min_along, dim, keepdim)

    def count_nonzero(self, dim: Dim = None) -> Tensor:
        """The number of entries that are not 0."""
        return apply(arithmetic.ne, self, 0).sum(dim)

    def diff(self, n: int = 1, dim: int = -1) -> Tensor:
        """Each entry less the one before it, `n` times over."""
        dim, x = to_dim("diff", dim, self.shape), self.clone()
        for _ in range(n):
            later, earlier = x[shape.along(dim, slice(1, None))], x[shape.along(dim, slice(-1))]
            x = later != earlier if x.dtype.kind == "b" else later - earlier
        return x

    def cumprod(self, dim: int, *, dtype: Any = None) -> Tensor:
        """The running product along `dim`."""
        dim, x = to_dim("cumprod", dim, self.shape), self._as(dtype)
        return apply(reduce.cumprod, x, dim=dim) if self.ndim else self.prod(dtype=dtype)

    def cumsum(self, dim: int, *, dtype: Any = None) -> Tensor:
        """The running sum along `dim`."""
        dim, x = to_dim("cumsum", dim, self.shape), self._as(dtype)
        return apply(reduce.cumsum, x, dim=dim) if self.ndim else self.sum(dtype=dtype)

    def softmax(self, dim: int, dtype: Any = None) -> Tensor:
        """Logits as probabilities: `exp(x) / sum(exp(x))` along `dim`, without overflow.

        The result has the shape of `x`, and sums to 1 along `dim`. A row of -inf gives zeros.

        >>> mg.tensor([[0.0, 0.0], [1000.0, 0.0]]).softmax(1).tolist()
        [[0.5, 0.5], [1.0, 0.0]]
        """
        return apply(reduce.softmax, self._as(dtype), dim=to_dims("softmax", dim, self.shape))

    def log_softmax(self, dim: int, dtype: Any = None) -> Tensor:
        """The logarithm of `softmax`, without underflow."""
        dims = to_dims("log_softmax", dim, self.shape)
        return apply(reduce.log_softmax, self._as(dtype), dim=dims)

    def argsort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Tensor:
        """The indices that sort along `dim`. NaN is the largest, and ties keep their order."""
        dim = to_dim("argsort", dim, self.shape)
        order = apply(select.argsort, self if self.ndim else self[None], dim=dim, down=descending)
        return order if self.ndim else order[0]

    def sort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Extremes:
        """The sorted entries, and the indices that they came from."""
        order = self.argsort(dim, descending)
        return Extremes(self.gather(dim, order), order)

    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Extremes:
        """The `k` largest or smallest entries along `dim`, and their indices."""
        if not 0 <= k <= self.size(dim):
            raise ShapeError(f"topk of shape {self.shape}: k={k} is out of range along dim {dim}")
        order = self.argsort(dim, largest).narrow(dim, 0, k).contiguous()
        return Extremes(self.gather(dim, order), order)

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
