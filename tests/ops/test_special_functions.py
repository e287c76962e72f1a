"""First and second derivatives of the special functions, in their tails and at their edges."""

import math

import numpy as np
import pytest

import minigrad as mg

mp = pytest.importorskip("mpmath")
special = pytest.importorskip("minigrad.ops.special")


def derivatives(f, x):
    x = mg.tensor(float(x), requires_grad=True)
    (first,) = mg.autograd.grad(f(x), x, create_graph=True)
    return first.item(), mg.autograd.grad(first, x)[0].item()


def betaln(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


TAILS = {
    "log_ndtr": (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), [-1e20, -1e7, -15, -14, 0, 8]),
    "erfcx": (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), [-20, 0, 10, 10.1, 1e3, 1e12]),
    "erfc": (special.erfc, mp.erfc, [-5, 26]),
    "betaln": (lambda a: special.betaln(a, 2.5), lambda a: betaln(a, 2.5), [1e-8, 999, 1001, 1e12]),
    "beta": (lambda b: special.beta(3, b), lambda b: mp.beta(3, b), [1e-8, 1e7]),
    "ive": (
        lambda x: special.ive(2, x),
        lambda x: mp.besseli(2, x) * mp.exp(-abs(x)),
        [-1e7, 1e-8, 50, 3.1e4, 1e7],
    ),
    "gammaln": (special.gammaln, mp.loggamma, [1e-8, 1e12]),
    "gammainc": (
        lambda x: special.gammainc(2.5, x),
        lambda x: -mp.gammainc(2.5, x, regularized=True),
        [1e-12, 1, 700],
    ),
}


@pytest.mark.parametrize(("f", "exact", "points"), TAILS.values(), ids=TAILS)
def test_tails(f, exact, points):
    for x in points:
        with mp.workdps(120):
            expected = [float(mp.diff(exact, mp.mpf(x), n, h=1e-30)) for n in (1, 2)]
        assert derivatives(f, x) == pytest.approx(expected, rel=1e-9, abs=0), x


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: special.gammainc(1, x), 0, (1, -1)),
        (lambda x: special.gammainc(2, x), 0, (0, 1)),
        (lambda x: special.gammaincc(2, x), 0, (0, -1)),
        (lambda x: special.gammainc(3, x), 0, (0, 0)),
        (lambda x: special.gammainc(3, x), 1e-200, (0, 1e-200)),
        (lambda x: special.gammainc(1.5, x), 0, (0, math.inf)),
        (lambda x: special.gammainc(2, x), math.inf, (0, 0)),
        # betainc(2, 3, x) is the integral of 12 x (1 - x)².
        (lambda x: special.betainc(2, 3, x), 0, (0, 12)),
        (lambda x: special.betainc(2, 3, x), 1, (0, 0)),
        (lambda x: special.betainc(3, 2, x), 1, (0, -12)),
        (lambda x: special.betainc(1, 1, x), 1, (1, 0)),
        (lambda x: special.betainc(500, 700, x), 0, (0, 0)),
        *[(f, math.inf, (0, 0)) for f in (special.erfcx, special.log_ndtr, mg.erfc)],
        *[(f, -math.inf, (0, 0)) for f in (special.erf, special.ndtr, mg.erf)],
    ],
)
def test_edges(f, x, expected):
    assert derivatives(f, x) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_branch_for_one_entry_does_not_spoil_another():
    x = mg.tensor([-1e7, 0.0, 50.0], requires_grad=True)
    (first,) = mg.autograd.grad(special.log_ndtr(x).sum(), x, create_graph=True)
    np.testing.assert_allclose(mg.autograd.grad(first.sum(), x)[0], [-1, -2 / math.pi, 0])
