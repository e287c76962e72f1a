"""`Tensor`'s methods that work along dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import arithmetic, reduce, select, shape
from minigrad.ops.op import Op, Traced
from minigrad.tensors.arguments import dim_options, to_dim, to_dims
from minigrad.tensors.memory.views import Views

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


class Reductions(Views):
    """Sums, extremes, norms and their like. With no `dim` they take in all entries."""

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

    @dim_options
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

    @dim_options
    def mean(self, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The mean of all entries, or along `dim`. The arguments are those of `sum`.

        >>> mg.tensor([[1.0, 2.0], [3.0, 4.0]]).mean(0)
        tensor([2., 3.])
        """
        return self._reduce(reduce.mean, dim, keepdim, dtype)

    @dim_options
    def prod(self, dim: Dim = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The product of all entries, or along `dim`."""
        return self._reduce(reduce.prod, dim, keepdim, dtype)

    @dim_options
    def any(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """Whether any entry is true."""
        return self._reduce(reduce.any, dim, keepdim)

    @dim_options
    def all(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """Whether all entries are true."""
        return self._reduce(reduce.all, dim, keepdim)

    @dim_options
    def amax(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The largest entries. A tie splits the gradient."""
        return self._reduce(reduce.max, dim, keepdim)

    @dim_options
    def amin(self, dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The smallest entries. A tie splits the gradient."""
        return self._reduce(reduce.min, dim, keepdim)

    @dim_options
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

    @dim_options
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

    @dim_options
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        """The index of the first largest entry along `dim`, or in the flattened tensor.

        It has no gradient. On logits of shape (batch, classes), `dim=1` gives the predictions:

        >>> mg.tensor([[0.1, 2.0, -1.0], [3.0, 0.0, 0.5]]).argmax(1)
        tensor([1, 0])
        """
        return self._position(reduce.argmax, dim, keepdim)

    @dim_options
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        """The index of the first smallest entry along `dim`, or in the flattened tensor."""
        return self._position(reduce.argmin, dim, keepdim)

    @dim_options
    def logsumexp(self, dim: Dim, keepdim: bool = False) -> Tensor:
        """`log(sum(exp(x)))`, without overflow."""
        return self._reduce(reduce.logsumexp, dim, keepdim)

    @dim_options
    def norm(
        self, p: Any = "fro", dim: Dim = None, keepdim: bool = False, *, dtype: Any = None
    ) -> Tensor:
        """The p-norm of the entries, Euclidean by default."""
        p = 2 if p in ("fro", None) else p
        if not isinstance(p, int | float | np.number) or -math.inf < p <= 0:
            raise ValueError(f"norm: p={p!r} is not supported. Use p > 0, inf, -inf or 'fro'.")
        if math.isfinite(p) and p != 1:
            return self._reduce(reduce.norm, dim, keepdim, dtype, p=p)
        op = reduce.sum if p == 1 else reduce.max if p > 0 else reduce.min
        return apply(arithmetic.abs, self._as(dtype))._reduce(op, dim, keepdim)

    def _extreme(self, largest: bool, dim: Any, keepdim: bool) -> Any:
        overall, pairwise, find, take = (
            (reduce.max, arithmetic.maximum, self.argmax, select.max_along)
            if largest
            else (reduce.min, arithmetic.minimum, self.argmin, select.min_along)
        )
        if isinstance(dim, Traced):
            return pairwise(self, dim)
        if dim is None:
            return self._reduce(overall, None, keepdim)
        dim = to_dim(overall.name, dim, self.shape)
        indices = find(dim, keepdim)
        if not self.ndim:
            return Extremes(shape.clone(self), indices)
        at: list[Any] = list(np.indices(indices.shape, sparse=True))
        at[dim : dim + keepdim] = [indices]
        return Extremes(self._take(take, at), indices)

    @dim_options
    def max(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The largest entry; along `dim`, `(values, indices)`; given a tensor, `maximum`.

        The gradient goes to the largest entries alone.

        >>> x = mg.tensor([[1.0, 5.0], [7.0, 2.0]])
        >>> values, indices = x.max(1)
        >>> x.max().item(), values.tolist(), indices.tolist()
        (7.0, [5.0, 7.0], [1, 0])
        """
        return self._extreme(True, dim, keepdim)

    @dim_options
    def min(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The smallest entry; along `dim`, `(values, indices)`; given a tensor, `minimum`."""
        return self._extreme(False, dim, keepdim)

    @dim_options
    def count_nonzero(self, dim: Dim = None) -> Tensor:
        """The number of entries that are not 0."""
        return apply(arithmetic.ne, self, 0).sum(dim)

    @dim_options
    def diff(self, n: int = 1, dim: int = -1) -> Tensor:
        """Each entry less the one before it, `n` times over."""
        dim, x = to_dim("diff", dim, self.shape), apply(shape.clone, self)
        for _ in range(n):
            later, earlier = x[shape.along(dim, slice(1, None))], x[shape.along(dim, slice(-1))]
            x = later != earlier if x.dtype.kind == "b" else later - earlier
        return x

    @dim_options
    def cumprod(self, dim: int, *, dtype: Any = None) -> Tensor:
        """The running product along `dim`."""
        dim, x = to_dim("cumprod", dim, self.shape), self._as(dtype)
        return apply(reduce.cumprod, x, dim=dim) if self.ndim else self.prod(dtype=dtype)

    @dim_options
    def cumsum(self, dim: int, *, dtype: Any = None) -> Tensor:
        """The running sum along `dim`."""
        dim, x = to_dim("cumsum", dim, self.shape), self._as(dtype)
        return apply(reduce.cumsum, x, dim=dim) if self.ndim else self.sum(dtype=dtype)

    @dim_options
    def softmax(self, dim: int, dtype: Any = None) -> Tensor:
        """Logits as probabilities: `exp(x) / sum(exp(x))` along `dim`, without overflow.

        The result has the shape of `x`, and sums to 1 along `dim`. A row of -inf gives zeros.

        >>> mg.tensor([[0.0, 0.0], [1000.0, 0.0]]).softmax(1).tolist()
        [[0.5, 0.5], [1.0, 0.0]]
        """
        return apply(reduce.softmax, self._as(dtype), dim=to_dims("softmax", dim, self.shape))

    @dim_options
    def log_softmax(self, dim: int, dtype: Any = None) -> Tensor:
        """The logarithm of `softmax`, without underflow."""
        dims = to_dims("log_softmax", dim, self.shape)
        return apply(reduce.log_softmax, self._as(dtype), dim=dims)
