"""Functions of matrices that NumPy and PyTorch share, composed from the ops."""

import operator
from typing import Any

import numpy as np

from minigrad.ops import factor, reduce, spectral
from minigrad.ops.op import ShapeError, SingularError, Value
from minigrad.ops.select import where
from minigrad.ops.shape import cast, clone, permute


def is_lower(UPLO: str) -> bool:
    """Whether LAPACK's letter names the lower triangle."""
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO is 'L' or 'U', not {UPLO!r}")
    return UPLO.upper() == "L"


def matrix_power(a: Value, n: int) -> Value:
    """A whole power of a square matrix, by repeated squaring."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise SingularError(f"matrix_power of shape {a.shape}: the matrix must be square")
    if operator.index(n) < 0:
        return matrix_power(factor.inv(a), -n)
    if n < 2:
        return clone(a) if n else where(False, a, factor.identity(a))
    even = matrix_power(a @ a, n // 2)
    return even @ a if n % 2 else even


def significant(s: Value, a: Value, rtol: Value = None, atol: Value = 0) -> Value:
    """Which of the singular values `s` of `a` count as more than 0."""
    if rtol is None:
        rtol = max(a.shape[-2:]) * float(np.finfo(s.dtype).eps)
    return (s > s[..., :1] * rtol) & (s > atol)


def pinv(a: Value, rtol: Value = None, atol: Value = 0) -> tuple[Value, Value, Value]:
    """The pseudoinverse, with the rank and the singular values."""
    _, s, vh = spectral.svd_op(a, full_matrices=False)
    kept = significant(s, a, rtol, atol)
    if (significant(s, a) & ~kept).any():  # real parts are cut off, and the cut moves with `a`
        rows = where(kept[..., None], vh, 0)
        a = a @ rows.mT @ rows
    return spectral.pinv(a, kept), reduce.sum(kept, dim=(s.ndim - 1,), keepdim=False), s


def cholesky_solve(chol: Value, b: Value, lower: bool) -> Value:
    """Solve a system for the matrices `b`, given the Cholesky factor of its matrix."""
    chol = chol if lower else chol.mT
    half = factor.solve_triangular(chol, b, lower=True)
    return factor.solve_triangular(chol.mT, half, lower=False)


def vector_norm(x: Value, p: float, dim: reduce.Dims, keepdim: bool) -> Value:
    """The p-norm, for any p."""
    if isinstance(p, str):
        raise ValueError(f"{p!r} is no norm of vectors: pass a number, or two dimensions")
    if p == 0:
        return reduce.sum(cast(x != 0, dtype=x.dtype), dim=dim, keepdim=keepdim)
    if op := {1: reduce.sum, np.inf: reduce.max, -np.inf: reduce.min}.get(p):
        return op(abs(x), dim=dim, keepdim=keepdim)
    if p < 0:
        return 1 / reduce.norm(1 / x, dim=dim, keepdim=keepdim, p=-p)
    return reduce.norm(x, dim=dim, keepdim=keepdim, p=p)


def _spectral_norm(a: Value, order: float | str) -> Value:
    # A norm's kinks follow those of `abs` and `max`: derivative 0 at 0, and an even split in a tie.
    s, last = spectral.svdvals(a), (a.ndim - 2,)
    s = where(s == 0, 0, s)
    if order == "nuc":
        return reduce.sum(s, dim=last, keepdim=False)
    end = s[..., :1] if order == 2 else s[..., -1:]
    tied = cast(abs(s - end) <= factor.rounding(s) * end, dtype=s.dtype)
    return reduce.sum(s * tied, dim=last, keepdim=False) / reduce.sum(tied, dim=last, keepdim=False)


def matrix_norm(x: Value, order: float | str, dim: reduce.Dims, keepdim: bool) -> Value:
    """The norm of the matrices whose rows and columns are the two dimensions `dim`."""
    if dim is None or len(set(dim)) != 2 or len(dim) != 2:
        raise ShapeError(f"the norm {order!r} of shape {x.shape} needs one or two dimensions")
    if order in ("fro", "f"):
        return reduce.norm(x, dim=dim, keepdim=keepdim, p=2)
    if order not in ("nuc", 2, -2, 1, -1, np.inf, -np.inf):
        raise ValueError(f"{order!r} is no norm of matrices: use 'fro', 'nuc', ±1, ±2 or ±inf")
    a = permute(x, dims=(*[d for d in range(x.ndim) if d not in dim], *dim))
    if isinstance(order, str) or abs(order) == 2:
        out = _spectral_norm(a, order)
    else:
        sums = vector_norm(a, 1, (a.ndim - 1 - (abs(order) == 1),), False)
        out = vector_norm(sums, np.inf * order, (a.ndim - 2,), False)
    return reduce.restore(out, x, dim) if keepdim else out


def norm(x: Value, order: Any, dim: reduce.Dims, keepdim: bool) -> Value:
    """A norm of vectors or of matrices, by the number of dimensions."""
    if order is None:
        return vector_norm(x, 2, dim, keepdim)
    dim = tuple(range(x.ndim)) if dim is None else dim
    return (vector_norm if len(dim) == 1 else matrix_norm)(x, order, dim, keepdim)


def cond(a: Value, p: Any) -> Value:
    """The condition number."""
    dim = (a.ndim - 2, a.ndim - 1)
    if p is None or p in (2, -2):
        return _spectral_norm(a, p or 2) / _spectral_norm(a, -(p or 2))
    return matrix_norm(a, p, dim, False) * matrix_norm(factor.inv(a), p, dim, False)
