"""`Tensor`'s methods that work along dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import arithmetic, reduce, select, shape
from minigrad.ops.op import Op, Traced
from minigrad.tensors.arguments import dim_options, named, to_dim, to_dims
from minigrad.tensors.memory.views import Views

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

Dim: TypeAlias = int | Sequence[int] | None


class Extremes(NamedTuple):
    """What `max`, `min`, `sort` and their like return along a dimension."""

    values: Tensor
    indices: Tensor

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("this is a pair (values, indices): take .values")


def _reduction(name: str, op: Op, doc: str) -> Callable[..., Tensor]:
    def method(self: Reductions, dim: Dim = None, keepdim: bool = False) -> Tensor:
        return self._reduce(op, dim, keepdim)

    return dim_options(named(method, name, doc))


def _dispersion(op: Op, doc: str) -> Callable[..., Tensor]:
    def method(
        self: Reductions,
        dim: Dim = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        if isinstance(dim, bool):  # PyTorch's x.var(False)
            dim, unbiased = None, dim
        if correction is None:
            correction = 1 if unbiased is None else int(unbiased)
        elif unbiased is not None:
            raise TypeError(f"{op.name}() takes unbiased or correction, not both")
        return self._reduce(op, dim, keepdim, correction=correction)

    return dim_options(named(method, op.name, doc))


def _position(op: Op, doc: str) -> Callable[..., Tensor]:
    def method(self: Reductions, dim: int | None = None, keepdim: bool = False) -> Tensor:
        dim = None if dim is None or not self.ndim else to_dim(op.name, dim, self.shape)
        return apply(op, self, dim=dim, keepdim=keepdim)

    return dim_options(named(method, op.name, doc))


class Reductions(Views):
    """Sums, extremes, norms and their like. With no `dim` they take in all entries."""

    __slots__ = ()

    sum = _reduction("sum", reduce.sum, "The sum.")
    mean = _reduction("mean", reduce.mean, "The mean.")
    prod = _reduction("prod", reduce.prod, "The product.")
    any = _reduction("any", reduce.any, "Whether any entry is true.")
    all = _reduction("all", reduce.all, "Whether all entries are true.")
    amax = _reduction("amax", reduce.max, "The largest entries. A tie splits the gradient.")
    amin = _reduction("amin", reduce.min, "The smallest entries. A tie splits the gradient.")
    var = _dispersion(reduce.var, "The variance, over N - `correction`, which is 1 by default.")
    std = _dispersion(reduce.std, "The square root of `var`.")
    argmax = _position(reduce.argmax, "The index of the first largest entry.")
    argmin = _position(reduce.argmin, "The index of the first smallest entry.")

    def _reduce(self, op: Op, dim: Dim, keepdim: bool, **args: Any) -> Tensor:
        dims = to_dims(op.name, dim, self._value.shape)
        return apply(op, self, dim=dims, keepdim=keepdim, **args)

    @dim_options
    def logsumexp(self, dim: Dim, keepdim: bool = False) -> Tensor:
        """`log(sum(exp(x)))`, without overflow."""
        return self._reduce(reduce.logsumexp, dim, keepdim)

    @dim_options
    def norm(self, p: float | str | None = "fro", dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The p-norm of the entries, Euclidean by default."""
        p = 2 if p in ("fro", None) else p
        if not isinstance(p, int | float | np.number) or -math.inf < p <= 0:
            raise ValueError(f"norm: p={p!r} is not supported. Use p > 0, inf, -inf or 'fro'.")
        if math.isfinite(p) and p != 1:
            return self._reduce(reduce.norm, dim, keepdim, p=p)
        op = reduce.sum if p == 1 else reduce.max if p > 0 else reduce.min
        dims = to_dims("norm", dim, self.shape)
        return apply(op, arithmetic.abs(self), dim=dims, keepdim=keepdim)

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
        """The largest entry; along `dim`, `(values, indices)`; given a tensor, `maximum`."""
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
    def cumprod(self, dim: int) -> Tensor:
        """The running product."""
        # Each round doubles the run that an entry covers. There is no division, so zeros work.
        dim, x, run = to_dim("cumprod", dim, self.shape), apply(arithmetic.mul, self, 1), 1
        while x.ndim and run < x.shape[dim]:
            done, rest = x.split([run, x.shape[dim] - run], dim)
            x = apply(shape.cat, done, rest * x.narrow(dim, 0, rest.shape[dim]), dim=dim)
            run *= 2
        return x

    @dim_options
    def cumsum(self, dim: int) -> Tensor:
        """The running sum."""
        dim = to_dim("cumsum", dim, self.shape)
        return apply(reduce.cumsum, self, dim=dim) if self.ndim else self.sum()

    @dim_options
    def softmax(self, dim: int) -> Tensor:
        """Positive entries that sum to 1. A row of -inf gives zeros."""
        return apply(reduce.softmax, self, dim=to_dims("softmax", dim, self.shape))

    @dim_options
    def log_softmax(self, dim: int) -> Tensor:
        """The logarithm of `softmax`, without underflow."""
        return apply(reduce.log_softmax, self, dim=to_dims("log_softmax", dim, self.shape))
