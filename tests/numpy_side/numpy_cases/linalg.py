"""`np.linalg`, and `minigrad.scipy`, which on plain arrays is SciPy itself."""

import numpy as np

from minigrad.scipy import linalg, special, stats


def definite(a):
    """Not symmetric, but either triangle stands for a positive definite matrix."""
    return a / 9 + np.eye(len(a)) * (len(a) + np.arange(len(a)))


NAMES = {"la": np.linalg, "sl": linalg, "special": special, "stats": stats, "definite": definite}
# SciPy picks types of its own. Small integers give repeated eigenvalues, and products of booleans
# depend on their order.
FLOAT64_ONLY = ["sl.det", "unit_diagonal", "return_sign", "polygamma", "'U')[1]", "multi_dot"]
LINES = "\n".join(
    f"float64: {line}" if any(text in line for text in FLOAT64_ONLY) else line
    for line in """
    la.solve(definite(square), u); la.solve(np.stack([definite(square)] * 2), square[:, :2])
    la.inv(definite(square)); la.det(square); la.det(np.stack([square, 2 * square]))
    la.slogdet(definite(square)).logabsdet; la.cholesky(definite(square), upper=keep)
    la.eigh(square).eigenvalues; la.eigh(square, 'U')[1] ** 2; la.eigvalsh(square, pick('L', 'U'))
    [f**2 for f in la.svd(m, False)]; la.svd(m, compute_uv=False); la.svdvals(m[None])
    la.svd(m).Vh[0] ** 2
    la.qr(m); la.qr(m, 'r'); la.qr(square[:, 1:], 'complete').Q
    la.pinv(m); la.pinv(np.outer(u, w), 1e-10); la.pinv(square, 0.5); la.matrix_rank(m)
    la.pinv(definite(square), hermitian=True); la.pinv(np.stack([m, m]), rtol=[0.1, 0.7])
    la.lstsq(square[:, :2], u); la.lstsq(square[:2], square[:2], rcond=-1)
    la.lstsq(np.outer(u, [1, 2]), v, 1e-10)[:3]; la.lstsq(square[:, :2], square, rcond=None)
    la.matrix_power(definite(square) / 5, 3 * k); la.multi_dot([u, square, square, v])
    la.cond(definite(square), pick(None, 1, -2, 'fro')); la.norm(m, 'nuc'); la.norm(m, 2)
    la.norm(m, pick(1, -1, -2, np.inf, -np.inf, 'fro'), keepdims=keep)
    la.norm(x, pick(0, 1, 3, -1.5, np.inf, -np.inf), axis, keep); la.norm(m[None], 1, (2, 1))
    la.vector_norm(x, axis=axes, keepdims=keep, ord=3); la.matrix_norm(m[None], ord=2)
    sl.solve_triangular(definite(square), u, pick(0, 'T'), keep); sl.expm(square)
    sl.solve_triangular(square, square, unit_diagonal=True); sl.cholesky(definite(square), keep)
    sl.cho_solve(sl.cho_factor(definite(square), keep), u)
    sl.cho_solve((definite(square), keep), square, check_finite=False)
    sl.solve(definite(square), u, keep, assume_a='pos')
    sl.solve(definite(square), u, keep, assume_a='sym')
    sl.solve(definite(square), square, transposed=keep); sl.inv(definite(square)); sl.det(square)
    sl.solve_discrete_lyapunov(square / 5, square.T); sl.expm(np.stack([square, square / 9]))
    special.logsumexp(x, axes, keepdims=keep); special.logsumexp([s, t, 1.0])
    special.logsumexp(x, axis, p * mask + (x == np.max(x, axis, keepdims=True)))
    special.logsumexp(x, b=y, keepdims=keep, return_sign=True)
    special.softmax(x, axes); special.log_softmax(x, axis); special.polygamma(2, 1 + p)
    special.multigammaln(2 + p, 3)
    special.betainc(2, 1.5, p / 2); special.expm1(x); special.log1p(p)
    np.expm1(x); np.log1p(p)
    """.strip()
    .replace("\n", ";")
    .split(";")
)
LINES += "\nla.norm(a); la.norm(x, axis=axis); la.matrix_power(square, 2); la.det(square * 1.0)"
