"""Cases for factorisations."""

import numpy as np

from minigrad.ops import factor, spectral


def matrices(d, rows, columns):
    """A batch whose singular values are apart, and whose factors keep their signs nearby."""
    diagonal = np.eye(rows, columns) * (2 + 1.5 * np.arange(columns))
    return d.array((*d.shape(max_dims=1), rows, columns), 0.1, 0.4) + diagonal


def square(d):
    n = d.pick(1, 2, 3)
    return [matrices(d, n, n)], {}


def any_rank(d):
    (a,), _ = square(d)
    a[..., : d.pick(0, 1, 2), :] = d.pick(0, 1)
    return [a], {}


def triangular(d):
    (a,), _ = square(d)
    b = d.array((*d.pick((), a.shape[:-2]), a.shape[-1], d.pick(1, 2)))
    return [a, b], {"lower": d.pick(True, False)}


def oblong(name, thin, full):
    def case(d):
        rows, columns = d.pick(1, 2, 3), d.pick(1, 2, 3)
        # One column that completes a basis is determined by the others. Two are not.
        choice = d.pick(thin, full) if abs(rows - columns) < 2 else thin
        return [matrices(d, rows, columns)], {name: choice}

    return case


def pinv(d):
    rows, columns = d.pick(1, 2, 3), d.pick(1, 2, 3)
    return [matrices(d, rows, columns), np.ones(min(rows, columns), bool)], {}


TABLE = [
    ([factor.cholesky, factor.slogdet, spectral.eigh_op], square),
    ([factor.det, factor.cofactors], any_rank),
    ([factor.matrix_exp], lambda d: ([square(d)[0][0] - 2], {})),
    ([factor.solve_triangular], triangular),
    ([factor.qr], oblong("mode", "reduced", "complete")),
    ([spectral.svd_op], oblong("full_matrices", False, True)),
    ([spectral.pinv], pinv),
    ([spectral.arbitrary], lambda d: ([d.array((2, 3)), np.zeros(3, bool)], {})),
]
