"""`Tensor`'s matrix products and their inverses, and distances."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import algebra, factor, spectral
from minigrad.ops.op import ShapeError, Value
from minigrad.tensors.memory.writes import in_place
from minigrad.tensors.methods.shapes import Shapes

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class Slogdet(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    logabsdet: Tensor


class SVD(NamedTuple):
    """What `svd` returns."""

    U: Tensor
    S: Tensor
    V: Tensor


class Products(Shapes):
    """`@`, and its spellings for given numbers of dimensions."""

    __slots__ = ()

    def matmul(self, other: Value) -> Tensor:
        """The matrix product, as `@`: shapes (..., n, k) and (..., k, m) give (..., n, m).

        The leading dimensions are batches, and broadcast. A vector counts as a row on the left,
        and as a column on the right.

        >>> mg.ones(5, 2, 3).matmul(mg.ones(3, 4)).shape
        (5, 2, 4)
        """
        return apply(algebra.matmul, self, other)

    __matmul__ = matmul

    def _product(self, name: str, ndims: tuple[int, int], other: Value) -> Tensor:
        if (self.ndim, np.ndim(other)) != ndims:
            raise ShapeError(
                f"{name} of shapes {self.shape} and {np.shape(other)}: they must be {ndims[0]}-D "
                f"and {ndims[1]}-D. Use @ for other shapes."
            )
        return apply(algebra.matmul.named(name), self, other)

    def mm(self, mat2: Value) -> Tensor:
        """The product of two matrices."""
        return self._product("mm", (2, 2), mat2)

    def bmm(self, mat2: Value) -> Tensor:
        """The products of two batches of matrices."""
        return self._product("bmm", (3, 3), mat2)

    def mv(self, vec: Value) -> Tensor:
        """The product of a matrix and a vector."""
        return self._product("mv", (2, 1), vec)

    def dot(self, other: Value) -> Tensor:
        """The inner product of two vectors."""
        return self._product("dot", (1, 1), other)

    def outer(self, vec2: Tensor) -> Tensor:
        """Each entry of a vector times each entry of another."""
        if (self.ndim, vec2.ndim) != (1, 1):
            raise ShapeError(f"outer takes vectors, not shapes {self.shape} and {vec2.shape}")
        return self[:, None] * vec2

    def inner(self, other: Tensor) -> Tensor:
        """Sums of products along the last dimension of both."""
        if not self.ndim or not other.ndim:
            return other * self
        product = self @ other.unsqueeze(0).flatten(0, -2).T
        return product.reshape(self.shape[:-1] + other.shape[:-1])

    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        """`beta * x + alpha * (mat1 @ mat2)`. With `beta=0`, a NaN in `x` is left out."""
        return alpha * (mat1 @ mat2) + (beta * self[...] if beta else 0)

    addmm_ = in_place(addmm)

    def baddbmm(self, batch1: Tensor, batch2: Tensor, **scales: float) -> Tensor:
        """`addmm` for batches of matrices."""
        return self.addmm(batch1, batch2, **scales)

    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
        return self.diagonal().sum(-1)

    def det(self) -> Tensor:
        """The determinant."""
        return apply(factor.det, self)

    def slogdet(self) -> Slogdet:
        """The sign of the determinant, and the logarithm of its size."""
        sign, size = factor.slogdet(self)
        return Slogdet(sign.detach(), size)

    def logdet(self) -> Tensor:
        """The logarithm of the determinant, or NaN if that is negative."""
        sign, size = self.slogdet()
        return size + sign.log()

    def inverse(self) -> Tensor:
        """The inverse matrix."""
        return factor.inv(self)  # type: ignore[no-any-return]

    def svd(self, some: bool = True) -> SVD:
        """PyTorch's older form of `linalg.svd`, with `x = U @ diag(S) @ V.T`."""
        u, s, vh = spectral.svd(self.clone() * 1.0, not some)
        return SVD(u, s, vh.mT)

    def dist(self, other: Tensor, p: float = 2) -> Tensor:
        """The p-norm of the difference."""
        return (other - self).norm(p)
