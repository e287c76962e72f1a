"""`np.linalg`."""

import functools
from typing import Any

import numpy as np

from minigrad.arrays.array import floats
from minigrad.arrays.dispatch import RULES, ask, implement_by_name, implement_each
from minigrad.arrays.rules.statistics import to_axes
from minigrad.ops import algebra, factor, matrices, spectral
from minigrad.tensors import Value

# NumPy has no public names for the named tuples that it returns.
_Eigh, _QR, _Slogdet, _SVD = (
    type(getattr(np.linalg, name)(np.eye(0))) for name in ("eigh", "qr", "slogdet", "svd")
)


def by_columns(solver: Any, a: Value, b: Value, **args: Any) -> Value:
    """Call a solver for matrices `b` on one vector too."""
    a, b = floats(a).tensor, floats(b).tensor
    return solver(a, b[:, None], **args)[..., 0] if b.ndim == 1 else solver(a, b, **args)


def _symmetric(a: Value, UPLO: str) -> Value:
    return factor.mirrored(floats(a).tensor, matrices.is_lower(UPLO))


def cholesky(a: Value, *, upper: bool = False) -> Value:
    chol = factor.cholesky(_symmetric(a, "U" if upper else "L"))
    return chol.mT if upper else chol


def svd(a: Value, full_matrices: bool = True, compute_uv: bool = True) -> Value:
    a = floats(a).tensor
    return _SVD(*spectral.svd(a, full_matrices)) if compute_uv else spectral.svdvals(a)


def qr(a: Value, mode: str = "reduced") -> Value:
    if mode not in ("reduced", "complete", "r"):
        raise NotImplementedError(f"it got mode={mode!r}")
    q, r = factor.qr(floats(a).tensor, mode="reduced" if mode == "r" else mode)
    return r if mode == "r" else _QR(q, r)


def pinv(a: Value, rcond: Value = None, hermitian: bool = False, *, rtol: Value = 1e-15) -> Value:
    if (cutoff := rtol if rcond is None else rcond) is not None and np.ndim(cutoff):
        cutoff = np.expand_dims(cutoff, -1)
    return matrices.pinv(_symmetric(a, "L") if hermitian else floats(a).tensor, cutoff)[0]


def lstsq(a: Value, b: Value, rcond: Value = None) -> Value:
    a, b = floats(a).tensor, floats(b).tensor
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"lstsq of shapes {a.shape} and {b.shape}: rows must match")
    if rcond is not None and not 0 < rcond < 1:  # LAPACK's way to ask for the machine's precision
        rcond = np.finfo(float).eps / 2
    inverse, rank, s = matrices.pinv(a, rcond)
    x = inverse @ b
    residuals = (a @ x - b).square().sum(0).reshape(-1)
    return x, residuals if len(a) > rank == a.shape[1] else residuals[:0], rank, s.to(x.dtype)


def _norm(norm: Any, x: Value, order: Any, axis: Any, keepdims: bool) -> Value:
    return norm(floats(x).tensor, order, to_axes("norm", axis, x), keepdims)


implement_by_name(globals(), np.linalg)
RULES.update({
    np.linalg.solve: lambda a, b: by_columns(algebra.solve, a, b),
    np.linalg.inv: lambda a: factor.inv(floats(a).tensor),
    np.linalg.det: lambda a: factor.det(floats(a).tensor),
    np.linalg.slogdet: lambda a: _Slogdet(*floats(a).tensor.slogdet()),
    np.linalg.eigh: lambda a, UPLO="L": _Eigh(*spectral.eigh(_symmetric(a, UPLO))),
    np.linalg.eigvalsh: lambda a, UPLO="L": spectral.eigh_op(_symmetric(a, UPLO))[0],
    np.linalg.svdvals: lambda x: spectral.svdvals(floats(x).tensor),
    np.linalg.cond: lambda x, p=None: matrices.cond(floats(x).tensor, p),
    np.linalg.matrix_power: lambda a, n: matrices.matrix_power(floats(a) if n < 0 else a, n),
    np.linalg.multi_dot: lambda arrays: functools.reduce(np.dot, map(floats, arrays)),
    np.linalg.norm: lambda x, ord=None, axis=None, keepdims=False: (
        _norm(matrices.norm, x, ord, axis, keepdims)
    ),
    np.linalg.vector_norm: lambda x, *, axis=None, keepdims=False, ord=2: (
        _norm(matrices.vector_norm, x, ord, axis, keepdims)
    ),
    np.linalg.matrix_norm: lambda x, *, keepdims=False, ord="fro": (
        _norm(matrices.matrix_norm, x, ord, (-2, -1), keepdims)
    ),
})  # fmt: skip
implement_each(ask, np.linalg.matrix_rank)
