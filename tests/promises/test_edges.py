"""Promises: selections, edges and extremes."""

import math

import numpy as np
import pytest

import minigrad as mg
from helpers import INF, NAN, gradient
from minigrad.nn import functional as F


def overwritten(x):
    y = x.sqrt()
    y[0] = 0
    return y


class TestSelections:
    @pytest.mark.parametrize(
        ("f", "expected"),
        [
            (lambda x: mg.where(x > 0, x.sqrt(), 3 * x), [3, 0.25]),
            (lambda x: np.where(x > 0, np.log(x) ** 2, 0), [0, math.log(4) / 2]),
            (lambda x: (x.sqrt() * x).masked_fill(x < 0, 0), [0, 3]),
            (lambda x: x.sqrt()[1], [0, 0.25]),
            (lambda x: x.sqrt()[x > 0], [0, 0.25]),
            (lambda x: mg.stack([x.sqrt(), x]).T.reshape(-1)[1:], [1, 1.25]),
            (lambda x: x.sqrt().gather(0, mg.tensor([1, 1])), [0, 0.5]),
            (lambda x: (1 / (x + 1)).expand(2, 2).triu(1), [0, -0.04]),
            (lambda x: F.mse_loss(x, mg.tensor([NAN, 1]), reduction="none")[1:], [0, 6]),
            (lambda x: np.logaddexp(np.log(x), 0)[1] + np.hypot(x.sqrt(), 0)[1], [0, 0.45]),
            (overwritten, [0, 0.25]),
        ],
    )
    def test_what_is_left_out_adds_zero(self, f, expected):
        assert gradient(f, [-1, 4]) == pytest.approx(expected)
        assert mg.grad(lambda x: f(x).sum())([-1, 4]) == pytest.approx(expected)

    def test_missing_targets_masked_after_the_subtraction(self):
        y = mg.tensor([1, NAN, 3])
        assert gradient(lambda w: ((w * 2 - y) ** 2)[~y.isnan()], 0) == -16

    def test_second_derivatives(self):
        def f(x):
            return np.where(x > 0, np.sqrt(x), x**3).sum()

        assert mg.hessian(f)([-1, 4]).tolist() == [[-6, 0], [0, -1 / 32]]

    def test_a_zero_gradient_keeps_its_own_derivative(self):
        assert mg.hessian(lambda x: (x.exp() - 1)[0] ** 2)([0, 0])[0, 0] == 2

    @pytest.mark.parametrize(
        "f",
        [
            lambda x: x.sqrt() * 0,
            lambda x: (x.sqrt() * 0)[:1],
            lambda x: mg.where(x < 0, x.sqrt(), x),
            lambda x: (lambda y: y[1] + 0 * y.sum())(x.sqrt()),
        ],
    )
    def test_any_other_nan_still_shows(self, f):
        assert math.isnan(gradient(f, [-1, 4])[0])


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: x**0, 0, 0),
        (lambda x: x ** mg.tensor([0.0, 1, 2]), 0, 1),
        (lambda y: 0**y, 2, 0),
        (mg.prod, [2, 0, 5], [0, 10, 0]),
        (mg.prod, [0, 0, 5], [0, 0, 0]),
        (mg.prod, [1e-200, 1e-200], [1e-200, 1e-200]),
        (lambda x: mg.maximum(x, x), 3, 1),
        (mg.max, [3, 3, 1], [0.5, 0.5, 0]),
        (mg.norm, [0, 0], [0, 0]),
        (mg.norm, [3e-200, 4e-200], [0.6, 0.8]),
        (mg.norm, [3e200, 4e200], [0.6, 0.8]),
        (mg.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (lambda x: x[[1, 1, 1, 0]], [5, 5, 5], [1, 3, 0]),
        (lambda x: mg.einsum("ii->", x), [[1, 2], [3, 4]], np.eye(2)),
        (mg.abs, 0, 0),
    ],
)
def test_edges_are_right(f, x, expected):
    np.testing.assert_allclose(gradient(f, x), expected, rtol=1e-15)


@pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
@pytest.mark.parametrize("row", [[1000, -1000, 0], [0, -INF, 1], [-INF] * 3, [-1000] * 3])
@pytest.mark.parametrize(
    "f",
    [
        mg.sigmoid,
        mg.tanh,
        F.softplus,
        lambda x: x.softmax(1) * mg.arange(3),
        lambda x: x.log_softmax(1)[:, 0],
        lambda x: x.logsumexp(1),
        lambda x: F.cross_entropy(x, mg.tensor([2, 0])),
        lambda x: F.cross_entropy(x, mg.tensor([-100, 0])),
        lambda x: F.cross_entropy(x, mg.tensor([[0.5, 0, 0.5]] * 2)),
        lambda x: F.nll_loss(x.log_softmax(1), mg.tensor([2, 0])),
        lambda x: F.binary_cross_entropy_with_logits(x, mg.tensor([[0.0, 0, 1]] * 2)),
        lambda x: F.binary_cross_entropy(x.sigmoid(), mg.tensor([[0.0, 1, 1]] * 2)),
    ],
)
def test_extremes_are_steady(f, row, dtype):
    x = mg.tensor([row, [1, 2, 3]], dtype, requires_grad=True)
    out = f(x)
    out.sum().backward()
    assert not out.isnan().any() and x.grad.isfinite().all()
