"""`minigrad.scipy.stats` beside SciPy, SciPy's ufuncs in the tails, and the error for the rest."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import scipy.spatial
import scipy.special
import scipy.stats
from scipy import integrate, interpolate, optimize, sparse

import minigrad as mg
import minigrad.scipy
from minigrad.scipy import linalg, special, stats

PARAMETERS = {
    **dict.fromkeys(["norm", "logistic", "expon", "cauchy", "laplace", "uniform"], (0.1, 1.3)),
    **dict.fromkeys(["lognorm", "weibull_min", "t", "gamma", "chi2", "invgamma"], (2.5, 0.1, 1.3)),
    "beta": (2.5, 0.7, 0.1, 1.3),
    "poisson": (2.5,),
    "bernoulli": (0.3,),
    "binom": (3, 0.3),
    "nbinom": (2.5, 0.3),
}
METHODS = [(name, method) for name in PARAMETERS for method in getattr(stats, name)._methods]


def traced(*values):
    return [mg.tensor(x, mg.float64, requires_grad=True) for x in values]


def differences(f, x, h=1e-6):
    return np.stack([(f(x + h * step) - f(x - h * step)) / (2 * h) for step in np.eye(len(x))], -1)


def test_every_distribution_is_tried():
    assert set(stats.__all__) == {*PARAMETERS, "multivariate_normal", "dirichlet"}


@pytest.mark.parametrize(("name", "method"), METHODS)
def test_values_inside_and_outside_the_support(name, method):
    ours, theirs = (getattr(getattr(lib, name), method) for lib in (stats, scipy.stats))
    x = np.array([-30, -1, 0, 0.1, 0.6, 1, 2, 3, 4, 30, np.nan])
    good = np.array(PARAMETERS[name], float)
    for parameters in [good, *(good * (1 - 2 * np.eye(len(good))))]:
        with np.errstate(all="ignore"):
            expected = theirs(x, *parameters)
            if method == "logcdf":  # older versions of SciPy lose digits in the upper tail
                tail = getattr(scipy.stats, name).sf(x, *parameters)
                expected = np.where(tail < 0.5, np.log1p(-tail), expected)
        np.testing.assert_allclose(ours(x, *traced(*parameters)).detach(), expected, rtol=1e-11)


@pytest.mark.parametrize(("name", "method"), METHODS)
def test_derivatives(name, method):
    def call(lib, v):
        f = getattr(getattr(lib, name), method)
        if "pmf" in method:
            return f([0, 1], *PARAMETERS[name][:-1], v[-1]).sum()
        return f(v[0] * np.array([1, 2]), *v[1:]).sum()

    v, gradient = np.array([0.4, *PARAMETERS[name]]), mg.grad(lambda v: call(stats, v))
    np.testing.assert_allclose(
        gradient(v), differences(lambda v: call(scipy.stats, v), v), atol=1e-7
    )
    np.testing.assert_allclose(mg.jacobian(gradient)(v), differences(gradient, v), 1e-6, 1e-7)


def test_points_outside_the_support_add_no_gradient():
    found = mg.grad(lambda a: stats.gamma.pdf([-1.0, 2], a).sum())(3.0)
    assert found == pytest.approx(scipy.stats.gamma.pdf(2, 3) * (np.log(2) - special.digamma(3)))


@pytest.mark.parametrize("name", ["norm", "logistic", "expon", "lognorm", "weibull_min"])
@pytest.mark.parametrize("method", ["cdf", "sf"])
def test_censored_intervals_may_start_at_0_and_end_at_infinity(name, method):
    def likelihood(lib, v):
        edges = getattr(getattr(lib, name), method)([0, 1, 2, np.inf], *v[:-1], 0, v[-1])
        return np.log(abs(np.diff(edges))).sum()

    v = np.array([0.8, 1.3] if getattr(stats, name).shapes else [1.3])
    gradient = mg.grad(lambda v: likelihood(stats, v))
    expected = differences(lambda v: likelihood(scipy.stats, v), v)
    np.testing.assert_allclose(gradient(v), expected, atol=1e-7)
    np.testing.assert_allclose(mg.jacobian(gradient)(v), differences(gradient, v), atol=1e-6)


COV = np.array([[2.0, 9], [0.5, 1]])  # only the lower triangle is read


@pytest.mark.parametrize(
    "f",
    [
        lambda s, v: s.multivariate_normal.logpdf(v[:2], v[2:], COV * v[0]),
        lambda s, v: s.multivariate_normal.pdf(v.reshape(2, 1, 2), cov=COV + v.reshape(2, 2)),
        lambda s, v: s.multivariate_normal.logpdf(v, v[0], v[1]),
        lambda s, v: s.multivariate_normal.logpdf(v[None], mean=v[::-1], cov=v),
        lambda s, v: s.multivariate_normal(v[:2], v[3], allow_singular=True).logpdf([[1, 2]] * 3),
        lambda s, v: s.multivariate_normal(v, v).entropy(),
        lambda s, v: s.dirichlet.logpdf(v / v.sum(), v + 1),
        lambda s, v: s.dirichlet(v[:3]).pdf(v.reshape(2, 2) / 4),
        lambda s, v: s.norm(scale=v[0], loc=v[1]).cdf(v),
        lambda s, v: s.gamma.logpdf(v, scale=v[0], a=2),
        lambda s, v: s.norm(v[0], v[1]).logpdf(x=v),
        lambda s, v: s.poisson.logpmf(k=2, mu=v),
        lambda s, v: s.norm.cdf([-np.inf, 0, np.inf], v[0], v[1]),
        lambda s, v: s.t(3).logpdf([v[0], v[1]]),
    ],
)
def test_ways_to_call(f):
    v = np.array([0.9, 0.4, 1.3, 0.7])
    expected = f(scipy.stats, v)
    np.testing.assert_array_equal(f(stats, v), expected, strict=True)
    np.testing.assert_allclose(f(stats, *traced(v)).detach(), expected, rtol=1e-12, strict=True)
    numerical = differences(lambda v: f(scipy.stats, v), v)
    np.testing.assert_allclose(mg.jacobian(lambda v: f(stats, v))(v), numerical, atol=1e-7)


@pytest.mark.parametrize(
    "f",
    [
        lambda s, v: s.spatial.distance.cdist(v.reshape(3, 2), [[0, 1], [2, v[0]]]),
        lambda s, v: s.spatial.distance.cdist(v[:, None], v[:, None], "sqeuclidean"),
        lambda s, v: s.spatial.distance.cdist(v.reshape(3, 2), v.reshape(3, 2)),
        lambda s, v: s.spatial.distance.pdist(v.reshape(3, 2), "minkowski", p=3),
        lambda s, v: s.spatial.distance.pdist(v.reshape(2, 3), metric="cityblock"),
        lambda s, v: s.spatial.distance.pdist(v.reshape(3, 2), "chebyshev"),
        lambda s, v: s.spatial.distance.euclidean(v[:2], [v[3], 1]) * s.linalg.norm(v, 3),
        lambda s, v: s.spatial.distance.squareform(v),
        lambda s, v: s.spatial.distance.squareform(abs(v[:, None] - v)),
        lambda s, v: s.signal.lfilter(v[:2], v[2:5], np.arange(5)),
        lambda s, v: s.signal.lfilter(v, 2, v.reshape(3, 2), axis=0),
        lambda s, v: np.concatenate(s.signal.lfilter([1], [1, -v[0], 0.1], v, zi=v[:2])),
    ],
)
def test_distances_and_filters(f):
    v = np.array([0.9, 0.4, 1.3, 0.7, -0.2, 2.1])
    value, _ = mg.vjp(lambda v: f(minigrad.scipy, v), v)
    np.testing.assert_allclose(value, f(scipy, v), rtol=1e-12, strict=True)
    jacobian = mg.jacobian(lambda v: f(minigrad.scipy, v))
    np.testing.assert_allclose(jacobian(v), differences(lambda v: f(scipy, v), v), atol=1e-7)
    np.testing.assert_allclose(mg.jacobian(jacobian)(v), differences(jacobian, v), atol=1e-6)
    with pytest.raises(RuntimeError, match=r"minigrad\.scipy\.(signal|spatial\.distance)"):
        mg.jacobian(lambda v: np.linalg.norm(f(scipy, v)))(v)


def test_other_names_are_scipys():
    assert (stats.zscore, special.erf, linalg.eig) == (
        scipy.stats.zscore,
        scipy.special.erf,
        scipy.linalg.eig,
    )
    assert stats.norm(1, 2).rvs(random_state=0) == scipy.stats.norm.rvs(1, 2, random_state=0)


@pytest.mark.parametrize(
    ("f", "x", "first", "second"),
    [
        (scipy.special.log_ndtr, -1e3, 1e3 + 1e-3, -1 + 1e-6),
        (scipy.special.log_ndtr, 50.0, 0, 0),
        (scipy.special.expit, 40.0, np.exp(-40), -np.exp(-40)),
        (lambda y: scipy.special.xlogy(0, y), 0.0, 0, 0),
        (lambda mu: stats.poisson.logpmf(0, mu), 0.0, -1, 0),
        (lambda b: special.logsumexp([0, 1], b=[1, b]), 0.0, np.e, -(np.e**2)),
        (lambda a: special.logsumexp([a, 1e4], b=[1, 0]), 0.0, 1, 0),
    ],
)
def test_tails_and_edges(f, x, first, second):
    assert mg.grad(f)(x) == pytest.approx(first, rel=1e-9, abs=0)
    assert mg.hessian(f)(x) == pytest.approx(second, rel=1e-7, abs=1e-15 * (second == 0))


@pytest.mark.parametrize("convert", [np.asarray, mg.tensor])
@pytest.mark.parametrize(
    ("f", "module"),
    [
        (scipy.special.logsumexp, "special"),
        (lambda x: scipy.special.softmax([x[0, 0], x[1, 1]]), "special"),
        (lambda x: scipy.stats.norm.logpdf(1, x[0, 0]), "stats"),
        (lambda x: scipy.stats.t(x).logpdf(1), "stats"),
        (lambda x: scipy.stats.multivariate_normal.logpdf([0, 1], cov=x), "stats"),
        (lambda x: scipy.linalg.cho_solve((x, True), x), "linalg"),
        (scipy.linalg.expm, "linalg"),
        (scipy.linalg.cho_factor, "linalg"),
        (lambda x: scipy.linalg.solve_triangular(np.eye(2), x), "linalg"),
    ],
)
def test_scipys_own_functions_name_the_import(f, module, convert):
    with pytest.raises(RuntimeError, match=rf"minigrad\.scipy\.{module}"):
        mg.grad(lambda x: f(x).sum())(convert(np.eye(2)))


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (
            lambda x: interpolate.interp1d([0, 1], x)(0.5),
            r"scipy\.interpolate\.interp1d .*np\.interp",
        ),
        (lambda x: interpolate.interp1d([0, 3], [1, 2])(x[0]), r"scipy\.interpolate\..*np\.interp"),
        (lambda x: interpolate.CubicSpline([0, 1], x)(0.5), r"interpolate\.CubicSpline "),
        (
            lambda x: optimize.brentq(lambda r: r * r - x[1], 0, 9),
            r"optimize\.brentq .*Newton step",
        ),
        (lambda x: optimize.fsolve(lambda r: r * r - x[1], 1.0), r"scipy\.optimize\.fsolve "),
        (lambda x: integrate.quad(lambda t: t * x[0], 0, 1)[0], r"integrate\.quad .*trapezoid"),
        (lambda x: integrate.odeint(lambda y, t: -y, x, [0, 1]), r"minigrad\.scipy\.integrate"),
        (lambda x: scipy.linalg.expm(np.diag(x)), r"scipy\.linalg\.expm "),
        (lambda x: sparse.eye(2).tocsr() @ x, r"scipy\.sparse\..*toarray"),
    ],
)
def test_the_error_names_scipys_function_and_what_to_use(f, message):
    with pytest.raises(RuntimeError, match=message):
        mg.grad(lambda x: np.sum(f(x)))(np.array([1.0, 2.0]))


def test_the_newton_step_that_it_advises_gives_the_gradient_of_a_root():
    def root(p):
        r = optimize.brentq(lambda r: r * r - p.detach().item(), 0, 9)
        return r - (r * r - p) / (2 * r)

    assert mg.value_and_grad(root)(4.0) == pytest.approx((2, 0.25))


def test_matrices_that_arrange_entries():
    def f(x):
        return (linalg.block_diag(x[0], np.outer(x, x)) ** 2).sum() + linalg.toeplitz(x)[0, 1]

    assert mg.grad(f)(np.array([1.0, 2])).tolist() == [22, 41]


def test_an_order_has_no_gradient():
    with pytest.raises(TypeError, match="kv in its last argument"):
        mg.grad(scipy.special.kv)(1.5, 2.0)


def test_a_ufunc_works_with_no_other_import():
    code = "import minigrad as mg, scipy.special as s; print(mg.grad(s.expit)(0.0))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0.25\n"


def test_students_t_with_infinite_degrees_of_freedom_is_the_normal_distribution():
    value, gradient = mg.value_and_grad(stats.t.logpdf)(1.5, np.inf)
    assert (value, gradient) == pytest.approx((scipy.stats.norm.logpdf(1.5), -1.5))
