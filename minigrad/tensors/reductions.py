"""`Tensor`'s methods that work along dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import arithmetic, reduce, select, shape
from minigrad.ops.op import Op, Traced
from minigrad.tensors.arguments import to_dim, to_dims
from minigrad.tensors.views import Views

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

Dim: TypeAlias = int | Sequence[int] | None


class NumPyNames(TypedDict, total=False):
    """NumPy's words for `dim` and `keepdim`, which PyTorch takes too."""

    axis: Dim
    keepdims: bool


class Extremes(NamedTuple):
    """What `max` and `min` return along a dimension."""

    values: Tensor
    indices: Tensor

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("along a dim, max and min return (values, indices): take .values")


def _resolve(name: str, dim: Any, keepdim: bool, names: NumPyNames) -> tuple[Any, bool]:
    if unknown := names.keys() - {"axis", "keepdims"}:
        raise TypeError(f"{name}() does not support the argument {unknown.pop()!r}")
    if dim is not None and "axis" in names:
        raise TypeError(f"{name}() takes dim or axis, not both")
    return names.get("axis", dim), names.get("keepdims", keepdim)


class Reductions(Views):
    """Sums, extremes, norms and their like. With no `dim` they take in all entries."""

    __slots__ = ()

    def _reduce(self, op: Op, dim: Dim, keepdim: bool, names: NumPyNames, **args: Any) -> Tensor:
        if names:
            dim, keepdim = _resolve(op.name, dim, keepdim, names)
        return apply(op, self, dim=to_dims(op.name, dim, self.shape), keepdim=keepdim, **args)

    def sum(self, dim: Dim = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Tensor:
        """The sum."""
        return self._reduce(reduce.sum, dim, keepdim, names)

    def mean(self, dim: Dim = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Tensor:
        """The mean."""
        return self._reduce(reduce.mean, dim, keepdim, names)

    def prod(self, dim: Dim = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Tensor:
        """The product."""
        return self._reduce(reduce.prod, dim, keepdim, names)

    def logsumexp(self, dim: Dim, keepdim: bool = False) -> Tensor:
        """`log(sum(exp(x)))`, without overflow."""
        return self._reduce(reduce.logsumexp, dim, keepdim, {})

    def any(self, dim: Dim = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Tensor:
        """Whether any entry is true."""
        return self._reduce(reduce.any, dim, keepdim, names)

    def all(self, dim: Dim = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Tensor:
        """Whether all entries are true."""
        return self._reduce(reduce.all, dim, keepdim, names)

    def _dispersion(
        self,
        op: Op,
        dim: Dim,
        unbiased: bool | None,
        keepdim: bool,
        correction: float | None,
        names: NumPyNames,
    ) -> Tensor:
        if isinstance(dim, bool):  # PyTorch's x.var(False)
            dim, unbiased = None, dim
        if correction is None:
            correction = 1 if unbiased is None else int(unbiased)
        elif unbiased is not None:
            raise TypeError(f"{op.name}() takes unbiased or correction, not both")
        return self._reduce(op, dim, keepdim, names, correction=correction)

    def var(
        self,
        dim: Dim = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
        **names: Unpack[NumPyNames],
    ) -> Tensor:
        """The variance, divided by N - `correction`, which is 1 by default."""
        return self._dispersion(reduce.var, dim, unbiased, keepdim, correction, names)

    def std(
        self,
        dim: Dim = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
        **names: Unpack[NumPyNames],
    ) -> Tensor:
        """The square root of `var`."""
        return self._dispersion(reduce.std, dim, unbiased, keepdim, correction, names)

    def norm(self, p: float | str | None = "fro", dim: Dim = None, keepdim: bool = False) -> Tensor:
        """The p-norm of the entries, Euclidean by default."""
        p = 2 if p in ("fro", None) else p
        if not isinstance(p, int | float) or -math.inf < p <= 0:
            raise ValueError(f"norm: p={p!r} is not supported. Use p > 0, inf, -inf or 'fro'.")
        if math.isfinite(p) and p != 1:
            return self._reduce(reduce.norm, dim, keepdim, {}, p=p)
        op = reduce.sum if p == 1 else reduce.max if p > 0 else reduce.min
        dims = to_dims("norm", dim, self.shape)
        return apply(op, arithmetic.abs(self), dim=dims, keepdim=keepdim)

    def _position(self, op: Op, dim: int | None, keepdim: bool, names: NumPyNames) -> Tensor:
        dim, keepdim = _resolve(op.name, dim, keepdim, names)
        dim = None if dim is None or not self.ndim else to_dim(op.name, dim, self.shape)
        return apply(op, self, dim=dim, keepdim=keepdim)

    def argmax(
        self, dim: int | None = None, keepdim: bool = False, **names: Unpack[NumPyNames]
    ) -> Tensor:
        """The index of the first largest entry."""
        return self._position(reduce.argmax, dim, keepdim, names)

    def argmin(
        self, dim: int | None = None, keepdim: bool = False, **names: Unpack[NumPyNames]
    ) -> Tensor:
        """The index of the first smallest entry."""
        return self._position(reduce.argmin, dim, keepdim, names)

    def _extreme(self, largest: bool, dim: Any, keepdim: bool, names: NumPyNames) -> Any:
        overall, pairwise, find, take = (
            (reduce.max, arithmetic.maximum, reduce.argmax, select.max_along)
            if largest
            else (reduce.min, arithmetic.minimum, reduce.argmin, select.min_along)
        )
        dim, keepdim = _resolve(overall.name, dim, keepdim, names)
        if isinstance(dim, Traced):
            return pairwise(self, dim)
        if dim is None:
            return self._reduce(overall, None, keepdim, {})
        dim = to_dim(overall.name, dim, self.shape)
        indices = self._position(find, dim, keepdim, {})
        if not self.ndim:
            return Extremes(shape.clone(self), indices)
        at: list[Any] = list(np.indices(indices.shape, sparse=True))
        at[dim : dim + keepdim] = [indices]
        return Extremes(self._take(take, at), indices)

    def max(self, dim: Any = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Any:
        """The largest entry; along `dim`, `(values, indices)`; given a tensor, `maximum`."""
        return self._extreme(True, dim, keepdim, names)

    def min(self, dim: Any = None, keepdim: bool = False, **names: Unpack[NumPyNames]) -> Any:
        """The smallest entry; along `dim`, `(values, indices)`; given a tensor, `minimum`."""
        return self._extreme(False, dim, keepdim, names)

    def cumsum(self, dim: int) -> Tensor:
        """The running sum."""
        dim = to_dim("cumsum", dim, self.shape)
        return apply(reduce.cumsum, self, dim=dim) if self.ndim else self.sum()

    def softmax(self, dim: int) -> Tensor:
        """Positive entries that sum to 1. A row of -inf gives zeros."""
        return apply(reduce.softmax, self, dim=to_dims("softmax", dim, self.shape))

    def log_softmax(self, dim: int) -> Tensor:
        """The logarithm of `softmax`, without underflow."""
        return apply(reduce.log_softmax, self, dim=to_dims("log_softmax", dim, self.shape))
