"""Determinants, Cholesky, QR and the exponential, of batches of matrices."""

import numpy as np

from minigrad.ops import reduce
from minigrad.ops.algebra import solve
from minigrad.ops.op import Array, ByInput, Op, Results, SingularError, Value
from minigrad.ops.select import where
from minigrad.ops.shape import cast, cat


def identity(a: Value) -> Array:
    """The identity matrix with the width and the type of `a`."""
    if a.ndim < 2:
        raise SingularError(f"linear algebra needs a matrix, not shape {a.shape}")
    return np.eye(a.shape[-1], dtype=a.dtype)


def inv(a: Value) -> Value:
    """The inverse."""
    return solve.named("inv")(a, identity(a))


def triangle(a: Value, lower: bool, rest: Value = 0) -> Value:
    """The diagonal of a square matrix and one side of it, with `rest` on the other side."""
    below = np.tri(a.shape[-1], dtype=bool)
    return where(below if lower else below.T, a, rest)


def mirrored(a: Value, lower: bool) -> Value:
    """The symmetric matrix that one triangle of `a` stands for."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise SingularError(f"a symmetric matrix is square, but this has shape {a.shape}")
    return triangle(a, lower, a.mT)


def symmetric(a: Value) -> Value:
    """The symmetric part."""
    return (a + a.mT) / 2


def nan_where(undefined: Value, g: Value) -> Value:
    """`g`, with NaN where no derivative exists. As a product, its own derivative is NaN too."""
    return g * cast(where(undefined, np.nan, 1.0), dtype=g.dtype)


def peak(a: Value, ndim: int = 2) -> Value:
    """The size of the largest entry of each matrix or vector, to within 2, as a constant."""
    return reduce.magnitude(a, dim=tuple(range(a.ndim - ndim, a.ndim)))


def rounding(x: Value) -> float:
    """The relative error to expect of a factorisation with as many columns as `x`."""
    return float(8 * x.shape[-1] ** 0.5 * np.finfo(x.dtype).eps)


def _solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    # NumPy finds nothing to pivot in an upper triangle, so there it does plain back substitution.
    if not lower:
        return np.linalg.solve(np.triu(a), b)
    return np.linalg.solve(np.tril(a)[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :].copy()


def _solve_triangular_vjp(g: Value, out: Value, a: Value, b: Value, lower: bool) -> ByInput:
    pulled = solve_triangular(a.mT, g, lower=not lower)
    return lambda i: pulled if i else triangle(-pulled @ out.mT, lower)


solve_triangular = Op(
    "solve_triangular", _solve_triangular, joint_vjp=_solve_triangular_vjp, needs=solve.needs
)


def _cholesky_vjp(g: Value, out: Value, a: Value) -> Value:
    half = solve_triangular(out.mT, mirrored(out.mT @ g, lower=True) / 2, lower=False)
    return symmetric(solve_triangular(out.mT, half.mT, lower=False))


cholesky = Op("cholesky", lambda a: np.linalg.cholesky(symmetric(a)), _cholesky_vjp)


def _cofactors(a: Array) -> Array:
    dets = np.linalg.det(a)[..., None, None]
    if np.all(np.abs(dets) >= np.finfo(a.dtype).tiny):
        out = dets * np.linalg.inv(a).mT
        if np.isfinite(out).all():
            return out
    # With no inverse, use the SVD. Rows of one size keep its rounding away from the small ones.
    sizes = np.abs(a).max(-1, keepdims=True)
    u, s, vh = np.linalg.svd(np.nan_to_num(a / sizes))
    signs = np.sign(np.linalg.det(u @ vh))[..., None, None]
    diagonal = np.eye(a.shape[-1], dtype=bool)
    other_values = np.where(diagonal, 1, s[..., None, :]).prod(-1)
    other_sizes = np.where(diagonal, 1, sizes.mT).prod(-1)
    return signs * other_sizes[..., None] * (u * other_values[..., None, :]) @ vh


def _cofactors_vjp(g: Value, out: Value, a: Value) -> Value:
    # The determinant is linear in each row. So put each row of g into a in turn, and add up.
    turn = np.eye(a.shape[-1], dtype=bool)[:, :, None]
    each = cofactors(where(turn, g[..., None, :, :], a[..., None, :, :]))
    return reduce.sum(where(turn, 0, each), dim=(a.ndim - 2,), keepdim=False)


cofactors = Op("cofactors", _cofactors, _cofactors_vjp)
det = Op("det", np.linalg.det, lambda g, out, a: g[..., None, None] * cofactors(a))


def _slogdet_vjp(g: Value, out: Value, a: Value) -> Value:
    if g[1] is None:
        return where(False, a, 0)
    singular = (out[0] == 0)[..., None, None]
    return nan_where(singular, g[1][..., None, None]) * inv(where(singular, identity(a), a)).mT


slogdet = Op("slogdet", lambda a: Results(np.linalg.slogdet(a)), _slogdet_vjp)


def without_complement(g: Value, basis: Value, k: int) -> tuple[Value, Value]:
    """The gradient and the first `k` columns of a basis whose other columns merely complete it.

    The others move with the first, but which way they turn among themselves is arbitrary. If
    that matters to the result, it has no gradient.
    """
    if basis.shape[-1] == k:
        return g, basis
    if g is None:
        return g, basis[..., :k]
    first, rest, g_rest = basis[..., :k], basis[..., k:], g[..., k:]
    turn = rest.mT @ g_rest
    matters = abs(turn - turn.mT) > np.finfo(g.dtype).eps ** 0.5 * peak(g)
    undefined = reduce.any(matters, dim=(g.ndim - 2, g.ndim - 1), keepdim=True)
    return nan_where(undefined, g[..., :k] - rest @ (g_rest.mT @ first)), first


def _qr_vjp(g: Value, out: Value, a: Value, mode: str) -> Value:
    k = min(a.shape[-2:])
    gq, q = without_complement(where(False, out[0], 0) if g[0] is None else g[0], out[0], k)
    gr = (where(False, out[1], 0) if g[1] is None else g[1])[..., :k, :]
    r, is_wide = out[1][..., :k, :k], a.shape[-1] > k
    if is_wide:  # the further columns of R are just Q.mT times those of A
        gr, g_further = gr[..., :k], gr[..., k:]
        gq = gq + a[..., k:] @ g_further.mT
    # Where a column depends on the ones before it, its direction in Q is arbitrary.
    dependent = np.eye(k, dtype=bool) & (abs(r) <= rounding(a) * peak(r.mT, 1).mT)
    pulled = gq + q @ mirrored(r @ gr.mT - gq.mT @ q, lower=True)
    grad = solve_triangular(nan_where(dependent, r), pulled.mT, lower=False).mT
    return cat(grad, q @ g_further, dim=a.ndim - 1) if is_wide else grad


qr = Op("qr", lambda a, mode: Results(np.linalg.qr(a, mode)), _qr_vjp)


def _matrix_exp(a: Array) -> Array:
    # Halve the matrix until a short Taylor series is exact, then square the sum as often.
    # The norms of its powers tell how often, and ask for fewer halvings than its own would.
    x = a.astype(np.float64)
    sizes = [np.abs(np.linalg.matrix_power(x, p)).sum(-1, keepdims=True) ** (1 / p) for p in (4, 5)]
    halvings = np.frexp(np.maximum(*sizes).max(-2, keepdims=True, initial=0.5))[1]
    x, out = np.ldexp(x, -halvings), identity(x)
    for k in range(18, 0, -1):
        out = identity(x) + x @ out / k
    for k in range(halvings.max(initial=0)):
        out = np.where(k < halvings, out @ out, out)
    return out.astype(np.result_type(a, np.float32))


def _matrix_exp_vjp(g: Value, out: Value, a: Value) -> Value:
    # The exponential of [[X, G], [0, X]] holds the derivative at X along G in its upper right.
    n, last, scale = a.shape[-1], a.ndim - 1, peak(g)
    top, bottom = cat(a.mT, g / scale, dim=last), cat(where(False, a, 0), a.mT, dim=last)
    return matrix_exp(cat(top, bottom, dim=last - 1))[..., :n, n:] * scale


matrix_exp = Op("matrix_exp", _matrix_exp, _matrix_exp_vjp)
