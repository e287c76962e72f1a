"""`mg.linalg` beside PyTorch, and at the matrices where PyTorch has no answer."""

import itertools

import numpy as np
import pytest

import minigrad as mg
from helpers import call_with, leaf, source
from minigrad import linalg as L

RNG = np.random.default_rng(0)
HALF = RNG.normal(size=(2, 3, 5))
ARRAYS = {
    "a": RNG.normal(size=(2, 3, 3)),
    "spd": HALF @ HALF.mT,
    "tall": RNG.normal(size=(5, 3)),
    "wide": RNG.normal(size=(2, 3, 5)),
    "v": RNG.normal(size=3),
}


def slogdet(L, a):
    return L.slogdet(a)


# Each parameter names one of ARRAYS, as a tensor, or the library `lib`, or its `linalg`.
CASES = [
    lambda L, spd: L.cholesky(spd),
    lambda L, spd: L.cholesky(spd, upper=True),
    lambda L, spd, a: L.cholesky(spd[0] + a[0].triu(1)),
    lambda L, a: L.det(a),
    lambda lib, a: lib.det(a[0]),
    slogdet,
    lambda spd: spd.logdet(),
    lambda a: a[:, :0, :0].det(),
    lambda L, a: L.inv(a),
    lambda lib, a: lib.inverse(a[0]),
    lambda L, a, v: L.solve(a, v),
    lambda L, a, tall: L.solve(a, tall, left=False),
    lambda L, a, wide: L.solve_triangular(a, wide, upper=True),
    lambda L, a: L.solve_triangular(a, a, upper=False, left=False),
    lambda L, a: L.solve_triangular(a, a[0], upper=False, unitriangular=True),
    lambda L, spd: L.eigh(spd).eigenvalues,
    lambda L, spd: L.eigh(spd).eigenvectors ** 2,
    lambda L, spd: L.eigvalsh(spd, "U"),
    lambda L, a: L.eigvalsh(a).detach(),
    lambda L, a: L.eigvalsh(a, UPLO="U").detach(),
    lambda L, a: [x**2 for x in L.svd(a)],
    lambda L, tall: [x**2 for x in L.svd(tall, full_matrices=False)],
    lambda L, wide: L.svd(wide).Vh[:, :3] ** 2,
    lambda L, tall: L.svd(tall).U[:, 0] ** 2,
    lambda L, wide: L.svdvals(wide),
    lambda L, a: L.qr(a),
    lambda L, tall: L.qr(tall),
    lambda L, wide: L.qr(wide),
    lambda L, wide: L.qr(wide, mode="complete"),
    lambda L, a: L.qr(a.detach(), "r").R,
    lambda L, tall: L.pinv(tall),
    lambda L, wide: L.pinv(wide),
    lambda L, a: L.pinv(a),
    lambda L, tall: L.pinv(tall @ tall.T, rtol=1e-10),
    lambda L, tall: L.matrix_rank(tall @ tall.T),
    lambda L, a: L.matrix_rank(a, atol=1.0),
    lambda L, tall, wide: L.lstsq(tall, wide[0].T).solution,
    lambda L, wide, v: L.lstsq(wide[0], v).solution,
    lambda L, tall, wide: [x.detach() for x in L.lstsq(tall, wide[0].T, driver="gelsd")],
    lambda L, a: [L.matrix_power(a, n) for n in (1, 2, 5, -3)],
    lambda L, a: L.matrix_power(a, 0).detach(),
    lambda L, a: L.matrix_exp(a),
    lambda L, a: L.matrix_exp(3 * a[0]),
    lambda L, v, a, tall: L.multi_dot([v, a[0], tall.T]),
    lambda L, lib, wide: [
        L.matrix_norm(wide, p) for p in ("fro", "nuc", 1, -1, 2, -2, lib.inf, -lib.inf)
    ],
    lambda L, lib, wide: [
        L.vector_norm(wide, p, dim=1) for p in (2, 1, 3, 0.5, -1, lib.inf, -lib.inf)
    ],
    lambda L, a: L.norm(a),
    lambda L, v: L.norm(v, 1),
    lambda L, tall: L.norm(tall, 2),
    lambda L, wide: L.norm(wide, 1, (2, 0), True),
    lambda L, v: L.norm(v.detach(), 0),
    lambda L, tall: L.cond(tall),
    lambda L, a: L.cond(a.detach(), "fro"),
    lambda L, a: L.cond(a, -2),
]


def run(lib, case):
    tensors = {name: lib.tensor(x, requires_grad=True) for name, x in ARRAYS.items()}
    inputs, found = list(tensors.values()), []
    results = call_with(case, {"lib": lib, "L": lib.linalg, **tensors})
    for out in results if isinstance(results, tuple | list) else [results]:
        found.append(out)
        for _order in range(2 * out.requires_grad):
            weights = lib.tensor(np.cos(np.arange(out.numel()) + 1.0)).reshape(out.shape)
            total = (out * weights).sum() + sum((x * x * x).sum() for x in inputs)
            grads = lib.autograd.grad(total, inputs, create_graph=True)
            # PyTorch's second derivatives hold for symmetric changes of a symmetric matrix.
            out = lib.cat(
                [(g + g.mT if x is tensors["spd"] else g).flatten() for g, x in zip(grads, inputs)]
            )
            found += [lib.cat([g.flatten() for g in grads]) if not _order else out]
    return [x.detach().numpy() for x in found]


@pytest.mark.parametrize("case", CASES, ids=source)
def test_as_in_pytorch(case):
    torch = pytest.importorskip("torch")
    ours, theirs = run(mg, case), run(torch, case)
    if case is slogdet:  # PyTorch's sign has a gradient, of 0
        del theirs[1:3]
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-8, atol=1e-10, strict=True)


def gradient(f, a):
    return mg.grad(f)(mg.tensor(a)).detach().numpy()


def hessian(f, a):
    return mg.hessian(f)(mg.tensor(a)).detach().numpy()


def leibniz(a):
    total = 0
    for order in itertools.permutations(range(len(a))):
        inversions = sum(i > j for i, j in itertools.combinations(order, 2))
        total = total + (-1) ** inversions * a[range(len(a)), list(order)].prod()
    return total


SINGULAR = [
    np.arange(9.0).reshape(3, 3),
    np.ones((3, 3)),
    np.zeros((3, 3)),
    np.diag([1e-200, 1e-200, 1]),
    np.array([[0.0]]),
]


@pytest.mark.parametrize("a", SINGULAR)
def test_det_of_a_singular_matrix_has_every_derivative(a):
    np.testing.assert_allclose(gradient(L.det, a), gradient(leibniz, a), atol=1e-13 * a.min())
    np.testing.assert_allclose(hessian(L.det, a), hessian(leibniz, a), atol=1e-13)
    step = mg.tensor(np.cos(np.arange(a.size) ** 2).reshape(a.shape))
    third = mg.grad(mg.grad(mg.grad(lambda t: L.det(a + t * step))))(0.0)
    assert third == pytest.approx(6 * np.linalg.det(step.numpy()) if len(a) == 3 else 0)


@pytest.mark.parametrize(
    "f",
    [
        L.inv,
        L.cholesky,
        lambda a: L.solve(a, a[0]),
        lambda a: L.matrix_power(a, -1),
        lambda a: L.solve_triangular(a - a.diag().diag(), a, upper=False),
    ],
    ids=source,
)
def test_a_singular_matrix_is_an_error(f):
    with pytest.raises(np.linalg.LinAlgError, match="shape"):
        f(leaf(np.ones((2, 2))))


Q = np.linalg.qr(RNG.normal(size=(3, 3)))[0]
TIED = [np.eye(3), np.diag([1.0, 1, 2]), Q @ np.diag([1.0, 1, 2]) @ Q.T]


def matrix_log(a):
    w, v = L.eigh(a)
    return v * w.log() @ v.T


@pytest.mark.parametrize("a", TIED)
@pytest.mark.parametrize(
    "f",
    [
        lambda a: L.eigh(a).eigenvectors[0, 0],
        lambda a: matrix_log(a)[0, 1],
        lambda a: L.svd(a).U[:, 2].sum(),
        lambda a: L.svd(a).Vh.sum(),
    ],
    ids=source,
)
def test_vectors_of_a_repeated_value_have_no_gradient(f, a):
    assert np.isnan(gradient(f, a)).any()


@pytest.mark.parametrize(
    ("f", "a"),
    [
        (lambda a: L.eigvalsh(a)[0], np.eye(2)),
        (lambda a: L.svdvals(a).sum(), np.diag([1.0, 0])),
        (lambda a: L.svd(a).U[0, 4], ARRAYS["tall"]),
        (lambda a: L.svd(a, False).U[0, 1], np.ones((3, 2))),
        (lambda a: L.qr(a, "complete").Q[0, 4], ARRAYS["tall"]),
        (lambda a: L.qr(a).Q.sum(), np.ones((3, 2))),
        (lambda a: L.slogdet(a).logabsdet, np.ones((2, 2))),
    ],
    ids=source,
)
def test_other_derivatives_that_do_not_exist(f, a):
    assert np.isnan(gradient(f, a)).any()


@pytest.mark.parametrize("a", TIED)
@pytest.mark.parametrize(
    ("f", "same"),
    [
        (lambda a: (L.eigvalsh(a) ** 2).sum(), lambda a: (a * a).sum()),
        (lambda a: ((L.eigh(a)[0] - 1) ** 2).sum(), lambda a: ((a - mg.eye(3)) ** 2).sum()),
        (lambda a: L.eigvalsh(a).log().sum(), mg.logdet),
        (lambda a: L.eigvalsh(a).prod(), L.det),
        (lambda a: L.svdvals(a + a.triu(1) - a.tril(-1).T).log().sum(), mg.logdet),
    ],
    ids=source,
)
def test_smooth_functions_of_repeated_values(f, same, a):
    def symmetric(f):
        return lambda a: f((a + a.T) / 2)

    for derivative in gradient, hessian:
        found, expected = derivative(symmetric(f), a), derivative(symmetric(same), a)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_hessian_in_singular_values_holds_for_any_change():
    found = hessian(lambda a: (L.svdvals(a) ** 4).sum(), Q[:, :2])
    expected = hessian(lambda a: ((a.T @ a) ** 2).sum(), Q[:, :2])
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_forward_mode_at_a_tie():
    def values(t):
        return np.linalg.eigvalsh(TIED[1] + t * np.ones((3, 3)))

    np.testing.assert_equal(mg.jacobian(values)(0.0), [np.nan, np.nan, 1])
    assert mg.jvp(lambda t: np.sum(values(t) ** 2), (0.0,), (1.0,))[1] == pytest.approx(8)


def test_a_third_derivative_at_a_tie_is_not_finite():
    step = mg.tensor([[0.0, 1], [1, 0]])
    third = mg.grad(mg.grad(mg.grad(lambda t: (L.eigvalsh(mg.eye(2) + t * step) ** 3).sum())))
    assert not np.isfinite(float(third(0.0)))


@pytest.mark.parametrize(
    ("f", "a"),
    [
        (lambda a: L.eigh((a + a.T) / 2).eigenvectors[:, -1].prod() ** 2, TIED[2]),
        (lambda a: L.svd(a).Vh[0].prod() ** 2, np.outer([1.0, 2, 3, 4], [1, 2, 3])),
        (lambda a: L.svd(a).Vh[-1].prod() ** 2, np.arange(12.0).reshape(4, 3)),
        (lambda a: (lambda q: q @ q.T)(L.qr(a, "complete").Q[:, 3:])[0, 1], ARRAYS["tall"]),
        (lambda a: L.pinv(a, rtol=0.6).sum(), ARRAYS["tall"]),
    ],
    ids=source,
)
def test_a_well_defined_gradient_of_a_degenerate_factorisation(f, a):
    numerical = mg.numerical_grad(lambda a: f(mg.as_tensor(a)).item(), a, method="central")
    np.testing.assert_allclose(gradient(f, a), numerical, atol=1e-7)


def test_norms_have_a_convention_at_their_kinks():
    np.testing.assert_allclose(gradient(lambda a: L.norm(a, 2), Q), Q / 3)
    assert gradient(lambda a: L.norm(a, "nuc"), np.diag([2.0, 0])).tolist() == [[1, 0], [0, 0]]
    assert not gradient(lambda a: L.norm(a, 2), np.zeros((2, 2))).any()


@pytest.mark.parametrize("weight", [1e-100, 1, 1e100])
def test_matrix_exp_over_a_wide_range(weight):
    a = np.array([[-50.0, 1e8], [0, -51]])
    expected = np.exp(-50) * np.array([[1, 1e8 * (1 - np.exp(-1))], [0, np.exp(-1)]])
    np.testing.assert_allclose(L.matrix_exp(a), expected, rtol=1e-11)
    found = gradient(lambda a: weight * L.matrix_exp(a).trace(), a)
    np.testing.assert_allclose(found, weight * expected.T, rtol=1e-10)
