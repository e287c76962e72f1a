"""`np.linalg`, and `minigrad.scipy`, which on plain arrays is SciPy itself."""

import numpy as np
from numpy import linalg as la

from minigrad.scipy import linalg as sl
from minigrad.scipy import special


def definite(a):
    """Not symmetric, but either triangle stands for a positive definite matrix."""
    return a / 9 + np.eye(len(a)) * (len(a) + np.arange(len(a)))


CASES = [
    lambda square, u: la.solve(definite(square), u),
    lambda square: la.solve(np.stack([definite(square)] * 2), square[:, :2]),
    lambda square: la.inv(definite(square)),
    lambda square: la.det(square),
    lambda square: la.det(np.stack([square, 2 * square])),
    lambda square: la.slogdet(definite(square)).logabsdet,
    lambda square, keep: la.cholesky(definite(square), upper=keep),
    lambda square: la.eigh(square).eigenvalues,
    lambda square, pick: la.eigvalsh(square, pick("L", "U")),
    lambda m: [f**2 for f in la.svd(m, False)],
    lambda m: la.svd(m, compute_uv=False),
    lambda m: la.svdvals(m[None]),
    lambda m: la.svd(m).Vh[0] ** 2,
    lambda m: la.qr(m),
    lambda m: la.qr(m, "r"),
    lambda square: la.qr(square[:, 1:], "complete").Q,
    lambda m: la.pinv(m),
    lambda u, w: la.pinv(np.outer(u, w), 1e-10),
    lambda square: la.pinv(square, 0.5),
    lambda m: la.matrix_rank(m),
    lambda square: la.pinv(definite(square), hermitian=True),
    lambda m: la.pinv(np.stack([m, m]), rtol=[0.1, 0.7]),
    lambda square, u: la.lstsq(square[:, :2], u),
    lambda square: la.lstsq(square[:2], square[:2], rcond=-1),
    lambda u, v: la.lstsq(np.outer(u, [1, 2]), v, 1e-10)[:3],
    lambda square: la.lstsq(square[:, :2], square, rcond=None),
    lambda square, k: la.matrix_power(definite(square) / 5, 3 * k),
    lambda square, pick: la.cond(definite(square), pick(None, 1, -2, "fro")),
    lambda m: la.norm(m, "nuc"),
    lambda m: la.norm(m, 2),
    lambda m, keep, pick: la.norm(m, pick(1, -1, -2, np.inf, -np.inf, "fro"), keepdims=keep),
    lambda x, axis, keep, pick: la.norm(x, pick(0, 1, 3, -1.5, np.inf, -np.inf), axis, keep),
    lambda m: la.norm(m[None], 1, (2, 1)),
    lambda x, axes, keep: la.vector_norm(x, axis=axes, keepdims=keep, ord=3),
    lambda m: la.matrix_norm(m[None], ord=2),
    lambda square, u, keep, pick: sl.solve_triangular(definite(square), u, pick(0, "T"), keep),
    lambda square: sl.expm(square),
    lambda square, keep: sl.cholesky(definite(square), keep),
    lambda square, u, keep: sl.cho_solve(sl.cho_factor(definite(square), keep), u),
    lambda square, keep: sl.cho_solve((definite(square), keep), square, check_finite=False),
    lambda square, u, keep: sl.solve(definite(square), u, keep, assume_a="pos"),
    lambda square, u, keep: sl.solve(definite(square), u, keep, assume_a="sym"),
    lambda square, keep: sl.solve(definite(square), square, transposed=keep),
    lambda square: sl.inv(definite(square)),
    lambda square: sl.solve_discrete_lyapunov(square / 5, square.T),
    lambda square: sl.expm(np.stack([square, square / 9])),
    lambda x, axes, keep: special.logsumexp(x, axes, keepdims=keep),
    lambda s, t: special.logsumexp([s, t, 1.0]),
    lambda x, p, axis, mask: special.logsumexp(
        x, axis, p * mask + (x == np.max(x, axis, keepdims=True))
    ),
    lambda x, axes: special.softmax(x, axes),
    lambda x, axis: special.log_softmax(x, axis),
    lambda p: special.multigammaln(2 + p, 3),
    lambda p: special.betainc(2, 1.5, p / 2),
    lambda x: special.expm1(x),
    lambda p: special.log1p(p),
    lambda x: np.expm1(x),
    lambda p: np.log1p(p),
    lambda a: la.norm(a),
    lambda x, axis: la.norm(x, axis=axis),
    lambda square: la.matrix_power(square, 2),
    lambda square: la.det(square * 1.0),
]
# SciPy picks types of its own. Small integers give repeated eigenvalues, and products of booleans
# depend on their order.
FLOAT64_CASES = [
    lambda square: la.eigh(square, "U")[1] ** 2,
    lambda square, u, v: la.multi_dot([u, square, square, v]),
    lambda square: sl.solve_triangular(square, square, unit_diagonal=True),
    lambda square: sl.det(square),
    lambda x, y, keep: special.logsumexp(x, b=y, keepdims=keep, return_sign=True),
    lambda p: special.polygamma(2, 1 + p),
]
