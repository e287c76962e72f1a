"""Linear algebra, as in `torch.linalg`. The last two dimensions are a matrix, the rest a batch."""

import functools
import operator
from collections import namedtuple
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from minigrad.exports import export
from minigrad.ops import algebra, factor, matrices, spectral
from minigrad.ops.select import where
from minigrad.tensors import Tensor, Value, as_tensor
from minigrad.tensors.arguments import to_dims

__all__ = [
    "LinAlgError", "cholesky", "cond", "det", "eigh", "eigvalsh", "inv", "lstsq", "matrix_exp",
    "matrix_norm", "matrix_power", "matrix_rank", "multi_dot", "norm", "pinv", "qr", "slogdet",
    "solve", "solve_triangular", "svd", "svdvals", "vector_norm",
]  # fmt: skip

Eigh = namedtuple("Eigh", "eigenvalues eigenvectors")
Lstsq = namedtuple("Lstsq", "solution residuals rank singular_values")
QR = namedtuple("QR", "Q R")
SVD = namedtuple("SVD", "U S Vh")


def _floats(A: Value) -> Any:
    a = as_tensor(A)
    return a if a.dtype.kind == "f" else a * 1.0


def _symmetric(A: Value, lower: bool) -> Value:
    """PyTorch reads one triangle, but takes it that both change alike, and splits the gradient."""
    a = _floats(A)
    return factor.mirrored(a.detach(), lower) + (a - a.detach())


def _holds_vectors(b: Tensor, a: Tensor) -> bool:
    return b.ndim == 1 or b.shape == a.shape[:-1]


def solve(A: Value, B: Value, *, left: bool = True) -> Any:
    """The `X` with `A @ X == B`, where `B` holds vectors or matrices; unless `left`, `X @ A`."""
    a, b = as_tensor(A), as_tensor(B)
    if not left:
        return algebra.solve(a.mT, b.mT).mT
    return algebra.solve(a, b[..., None])[..., 0] if _holds_vectors(b, a) else algebra.solve(a, b)


def solve_triangular(
    A: Value, B: Value, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    """`solve` for the matrices `B`, reading one triangle of `A`."""
    a, b = _floats(A), as_tensor(B)
    if unitriangular:
        a = where(factor.identity(a) == 1, 1, a)
    if not left:
        return factor.solve_triangular(a.mT, b.mT, lower=upper).mT
    return factor.solve_triangular(a, b, lower=not upper)


def cholesky(A: Value, *, upper: bool = False) -> Any:
    """The lower triangular `L` with `L @ L.mT == A`, or its transpose."""
    chol = factor.cholesky(_symmetric(A, not upper))
    return chol.mT if upper else chol


def inv(A: Value) -> Any:
    """The inverse."""
    return factor.inv(_floats(A))


def det(A: Value) -> Any:
    """The determinant. Its derivatives are right for a singular matrix too."""
    return factor.det(_floats(A))


def slogdet(A: Value) -> Any:
    """The sign of the determinant, and the logarithm of its size."""
    return _floats(A).slogdet()


def eigh(A: Value, UPLO: str = "L") -> Eigh:
    """The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns."""
    return Eigh(*spectral.eigh(_symmetric(A, matrices.is_lower(UPLO))))


def eigvalsh(A: Value, UPLO: str = "L") -> Any:
    """The eigenvalues of a symmetric matrix."""
    return spectral.eigh_op(_symmetric(A, matrices.is_lower(UPLO)))[0]


def svd(A: Value, full_matrices: bool = True) -> SVD:
    """The singular value decomposition."""
    return SVD(*spectral.svd(_floats(A), full_matrices))


def svdvals(A: Value) -> Any:
    """The singular values, in descending order."""
    return spectral.svdvals(_floats(A))


def qr(A: Value, mode: str = "reduced") -> QR:
    """Orthonormal columns `Q` and upper triangular `R`; `mode` may be "complete" or "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode is 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = factor.qr(_floats(A), mode="reduced" if mode == "r" else mode)
    return QR(as_tensor([], r.dtype) if mode == "r" else q, r)


def _tolerances(atol: Value, rtol: Value) -> tuple[Value, Value]:
    return (0 if rtol is None and atol else rtol), atol or 0


def pinv(A: Value, rcond: Value = None, *, atol: Value = None, rtol: Value = None) -> Any:
    """The pseudoinverse. Singular values under `atol`, or `rtol` times the largest, count as 0."""
    return matrices.pinv(_floats(A), *_tolerances(atol, rtol if rcond is None else rcond))[0]


def matrix_rank(A: Value, *, atol: Value = None, rtol: Value = None) -> Any:
    """The number of singular values that `pinv` would invert."""
    return matrices.significant(svdvals(A), as_tensor(A), *_tolerances(atol, rtol)).sum(-1)


def lstsq(A: Value, B: Value, rcond: Value = None, *, driver: str | None = None) -> Lstsq:
    """The smallest `X` that minimises the norm of `A @ X - B`."""
    a, b = _floats(A), as_tensor(B)
    columns = b[..., None] if _holds_vectors(b, a) else b
    inverse, rank, s = matrices.pinv(a, rcond)
    x, nothing = inverse @ columns, as_tensor([], a.dtype)
    residuals = nothing
    if driver not in (None, "gelsy") and a.shape[-2] > a.shape[-1] and (rank == a.shape[-1]).all():
        residuals = (a @ x - columns).square().sum(-2)
    s = s if driver in ("gelsd", "gelss") else nothing
    return Lstsq(x if columns is b else x[..., 0], residuals, rank, s)


def matrix_power(A: Value, n: int) -> Any:
    """`A @ A @ ...`, with `n` factors. A negative `n` inverts."""
    return matrices.matrix_power(as_tensor(A), n)


def matrix_exp(A: Value) -> Any:
    """The matrix exponential."""
    return factor.matrix_exp(_floats(A))


def multi_dot(tensors: Sequence[Value]) -> Any:
    """The product of several matrices."""
    return functools.reduce(operator.matmul, map(as_tensor, tensors))


def norm(A: Value, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Any:
    """`vector_norm` along one dimension, or `matrix_norm` along two."""
    a = _floats(A)
    return matrices.norm(a, ord, to_dims("norm", dim, a.shape), keepdim)


def vector_norm(x: Value, ord: float = 2, dim: Any = None, keepdim: bool = False) -> Any:
    """The p-norm of the entries along `dim`, or of all."""
    a = _floats(x)
    return matrices.vector_norm(a, ord, to_dims("vector_norm", dim, a.shape), keepdim)


def matrix_norm(A: Value, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False) -> Any:
    """A norm of matrices: "fro", "nuc", ±1, ±2 or ±inf."""
    a = _floats(A)
    return matrices.matrix_norm(a, ord, to_dims("matrix_norm", dim, a.shape), keepdim)


def cond(A: Value, p: Any = None) -> Any:
    """The condition number in the matrix norm `p`, which is 2 by default."""
    return matrices.cond(_floats(A), p)


export(__name__)
