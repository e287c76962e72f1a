"""`scipy.linalg`. Its options to overwrite and to check the input change nothing here."""

from typing import Any

import numpy as np
import scipy.linalg

from minigrad.arrays.array import asarray, floats
from minigrad.arrays.rules.entries import rearranged
from minigrad.arrays.rules.linalg import by_columns
from minigrad.ops import algebra, factor, matrices
from minigrad.ops.select import where
from minigrad.scipy.wrapping import replaces, rest_from
from minigrad.tensors import Value

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "expm", "inv", "norm", "solve",
    "solve_discrete_lyapunov", "solve_triangular", "toeplitz",
]  # fmt: skip
__getattr__ = rest_from(scipy.linalg)


@replaces(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Value, b: Value, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> Value:
    """Solve `a @ x == b`, or with `trans` `a.T @ x == b`, reading one triangle of `a`."""
    a = floats(a).tensor
    if unit_diagonal:
        a = where(factor.identity(a) == 1, 1, a)
    if trans not in (0, "N"):
        a, lower = a.mT, not lower
    return by_columns(factor.solve_triangular, a, b, lower=lower)


@replaces(scipy.linalg.cholesky)
def cholesky(a: Value, lower: bool = False) -> Value:
    """The upper triangular `u` with `u.T @ u == a`, or its transpose."""
    return np.linalg.cholesky(np.atleast_2d(asarray(a)), upper=not lower)


@replaces(scipy.linalg.cho_factor)
def cho_factor(a: Value, lower: bool = False) -> Value:
    """The first argument of `cho_solve`."""
    return cholesky(a, lower), lower


@replaces(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Value) -> Value:
    """Solve a system, given the Cholesky factor of its matrix."""
    return by_columns(matrices.cholesky_solve, c_and_lower[0], b, lower=c_and_lower[1])


@replaces(scipy.linalg.solve)
def solve(
    a: Value, b: Value, lower: bool = False, *, assume_a: Any = None, transposed: bool = False
) -> Value:
    """Solve `a @ x == b`. A matrix that is said to be symmetric is read from one triangle."""
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower), b)
    a = floats(a).tensor
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = factor.mirrored(a, lower)
    elif assume_a not in (None, "gen", "general"):
        raise TypeError(f"minigrad cannot differentiate assume_a={assume_a!r}: leave it out")
    return by_columns(algebra.solve, a.mT if transposed else a, b)


@replaces(scipy.linalg.inv)
def inv(a: Value) -> Value:
    """The inverse."""
    return factor.inv(floats(a).tensor)


@replaces(scipy.linalg.norm)
def norm(a: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    """A vector or matrix norm."""
    return np.linalg.norm(asarray(a), ord, axis, keepdims)


@replaces(scipy.linalg.det)
def det(a: Value) -> Value:
    """The determinant."""
    return factor.det(floats(a).tensor)


@replaces(scipy.linalg.expm)
def expm(A: Value) -> Value:
    """The matrix exponential."""
    return factor.matrix_exp(floats(A).tensor)


@replaces(scipy.linalg.block_diag)
def block_diag(*arrs: Value) -> Value:
    """The matrices along the diagonal, and zeros elsewhere."""
    return rearranged(lambda data: scipy.linalg.block_diag(*data[1:]), [0, *map(asarray, arrs)])


@replaces(scipy.linalg.toeplitz)
def toeplitz(c: Value, r: Value = None) -> Value:
    """The matrix with constant diagonals, first column `c` and first row `r`."""
    data = [asarray(c), asarray(c if r is None else r)]
    return rearranged(lambda data: scipy.linalg.toeplitz(*data), data)


@replaces(scipy.linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Value, q: Value, method: str | None = None) -> Value:
    """The `x` with `x == a @ x @ a.T + q`: the covariance at which a linear system settles."""
    a, q = asarray(a), asarray(q)
    return np.linalg.solve(np.eye(q.size) - np.kron(a, a), q.ravel()).reshape(q.shape)
