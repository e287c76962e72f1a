"""Promises: selections, edges and extremes."""

import math

import numpy as np
import pytest

import minigrad as mg
from helpers import INF, NAN, call_with, gradient, source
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
        ids=source,
    )
    def test_an_unselected_entry_contributes_zero(self, f, expected):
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
        ids=source,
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
    ids=source,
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
    ids=source,
)
def test_extremes_are_numerically_stable(f, row, dtype):
    x = mg.tensor([row, [1, 2, 3]], dtype, requires_grad=True)
    out = f(x)
    out.sum().backward()
    assert not out.isnan().any() and x.grad.isfinite().all()


norm = mg.linalg.norm
M = np.array([[1.0, 2, 0], [0, -1, 3]])


class TestKinks:
    @pytest.mark.parametrize(
        ("f", "expected"),
        [
            (lambda x: norm(x) ** 2, 2 * np.eye(3)),
            (lambda x: norm(x) * norm(x), 2 * np.eye(3)),
            (lambda x: 3 * norm(M @ x) * norm(M @ x), 6 * M.T @ M),
            (lambda x: (norm(x * M, dim=1) ** 2).sum(), 2 * np.diag((M * M).sum(0))),
            (lambda x: (abs(x - mg.tensor([0, 1, 0])) ** 2).sum(), 2 * np.eye(3)),
            (lambda x: x.std() ** 2, np.eye(3) - 1 / 3),
            (lambda x: np.hypot(x[0], 2 * x[1]) ** 2, np.diag([2, 8, 0])),
            (lambda x: np.hypot(np.hypot(x[0], x[1]), abs(x[2])) ** 2, 2 * np.eye(3)),
            (lambda x: norm(x).cos(), -np.eye(3)),
            (lambda x: (1 + norm(x)) * (-norm(x)).exp(), -np.eye(3)),
            (lambda x: np.hypot(norm(x), 2), np.eye(3) / 2),
            (lambda x: np.linalg.norm(np.outer(x, [1, 2])) ** 2, 10 * np.eye(3)),
            (lambda x: np.std(x) ** 2 + np.abs(x[0]) ** 2, np.diag([8, 2, 2]) / 3 - 2 / 9),
            (lambda x: (mg.cdist(x[:, None], x[:, None]) ** 2).sum(), 12 * np.eye(3) - 4),
            (lambda x: abs(x) @ mg.tensor([1.0, 2, 3]).diag() @ abs(x), np.diag([2, 4, 6])),
            (lambda x: 0.7 * norm(x) * norm(x) + 1.4 * norm(x).cos(), np.zeros((3, 3))),
            (lambda x: norm(x) ** 3, np.zeros((3, 3))),
            (lambda x: norm(x) + x.std() + abs(x).sum(), np.zeros((3, 3))),
        ],
        ids=source,
    )
    def test_a_smooth_function_has_its_hessian(self, f, expected):
        x = mg.zeros(3)
        np.testing.assert_allclose(mg.hessian(f)(x).detach(), expected, atol=1e-15)

    @pytest.mark.parametrize("length", np.linspace(0.3, 3, 10))
    def test_derivatives_that_cancel_only_to_rounding(self, length):
        def matern(x):
            r = 0.7 * norm(x)
            polynomial = 1 + 5**0.5 * r / length + 5 * r**2 / (3 * length**2)
            return 1.3 * polynomial * mg.exp(-r / length * 5**0.5)

        expected = -1.3 * 0.49 * 5 / (3 * length**2) * np.eye(2)
        np.testing.assert_allclose(mg.hessian(matern)(mg.zeros(2)).detach(), expected)

    def test_higher_derivatives(self):
        def order(n, f):
            return order(n - 1, mg.grad(f)) if n else f(0.0)

        assert order(3, lambda x: np.sin(x) * np.cos(abs(x))) == pytest.approx(-4)
        assert order(3, lambda x: abs(x) ** 2 * np.exp(x)) == pytest.approx(6)
        assert order(3, lambda x: np.log(1 + x + abs(x) * abs(x))) == pytest.approx(-4)
        assert not np.isfinite(order(4, lambda x: abs(x) ** 4))

    @pytest.mark.parametrize(
        "f",
        [
            lambda x: abs(x[0]) * abs(x[1]),
            lambda x: abs(x).prod(),
            lambda x: norm(x) ** 1.5,
            lambda x: norm(x, 1) ** 2,
        ],
        ids=source,
    )
    def test_a_hessian_that_does_not_exist_is_not_finite(self, f):
        x = mg.zeros(2, requires_grad=True)
        assert mg.grad(f)(x).tolist() == [0, 0]
        assert not mg.hessian(f)(x).isfinite().all()

    def test_a_p_norm_below_two_has_no_finite_hessian_at_a_zero_entry(self):
        assert not mg.hessian(lambda x: x.norm(1.5))(mg.tensor([0.0, 1]))[0, 0].isfinite()

    def test_the_masked_diagonal_of_distances_adds_nothing(self):
        def energy(x):
            r = norm(x[:, None, None] - x[None, :, None], dim=2)
            return mg.where(r > 0, 1 / r, 0).sum()

        assert mg.hessian(energy)(mg.tensor([0.0, 1])).tolist() == [[4, -4], [-4, 4]]


class TestRangeAndRounding:
    @pytest.mark.parametrize("shape", [(10**6, 2), (2, 10**6), (2, 10**5, 3)])
    def test_long_float32_sums(self, shape):
        dim, n = shape.index(max(shape)), max(shape)
        x = mg.full(shape, 0.1, dtype=mg.float32)
        wave = x * mg.tensor(np.indices(shape)[dim] % 2, mg.float32)
        for found, expected in [
            (x.mean(dim), 0.1),
            (x.transpose(0, -1).sum(), 0.1 * x.numel()),
            (x.cumsum(dim).max(), 0.1 * n),
            (x.norm(dim=dim), 0.1 * n**0.5),
            (wave.var(dim, unbiased=False), 0.0025),
            (wave.std(dim, unbiased=False), 0.05),
            (wave.logsumexp(dim), math.log(n / 2 * (1 + math.exp(0.1)))),
            (wave.softmax(dim).sum(dim), 1),
        ]:
            np.testing.assert_allclose(found, expected, rtol=1e-6)
            assert found.dtype == mg.float32

    @pytest.mark.parametrize("shape", [(), (2,), (1, 2), (1, 1)])
    def test_long_float32_gradient_sums(self, shape):
        w = mg.ones(shape, dtype=mg.float32, requires_grad=True)
        (w * mg.full((10**6, 2), 0.1, dtype=mg.float32)).sum().backward()
        np.testing.assert_allclose(w.grad, 2e5 / w.numel(), rtol=1e-6)

    @pytest.mark.parametrize(
        "f",
        [
            lambda w, x: x @ w,
            lambda w, x: F.linear(x, w.T),
            lambda w, x: F.linear(x[None], w.T),
            lambda w, x: x[None] @ w[None],
            lambda w, x: w[:, 0] @ x.T,
            lambda w, x: mg.einsum("ij,jk->ik", x, w),
            lambda w, x: w[mg.arange(2).expand(x.shape), 0] * x,
            lambda w, x: F.embedding(mg.arange(2).expand(x.shape), w)[..., 0] * x,
            lambda w, x: F.linear(x, mg.eye(2).float(), w[:, 0]) * x,
            lambda w, x: F.conv1d(x[..., None], w[None]),
            lambda w, x: F.conv1d(x.T, w[None]),
            lambda w, x: F.conv2d(x.T.reshape(2, 5000, 200), w[None, ..., None]),
            lambda w, x: F.conv_transpose2d(x[..., None, None], w[..., None, None]),
        ],
        ids=source,
    )
    def test_a_float32_weight_that_many_rows_share(self, f):
        w = mg.ones(2, 1, dtype=mg.float32, requires_grad=True)
        f(w, mg.full((10**6, 2), 0.1, dtype=mg.float32)).sum().backward()
        np.testing.assert_allclose(w.grad, 1e5, rtol=5e-5)

    def test_long_float32_products(self):
        x = mg.full((10**6, 2), 0.1, dtype=mg.float32)
        for found in x[:, 0] @ x, x.T @ x[:, 0], x.view(-1) @ x.view(-1) / 2:
            np.testing.assert_allclose(found, 1e4, rtol=1e-6)
            assert found.dtype == mg.float32
        assert F.mse_loss(x, x * 0).item() == pytest.approx(0.01)

    @pytest.mark.parametrize(("dtype", "huge"), [(mg.float32, 3e38), (mg.float64, 1.6e308)])
    @pytest.mark.parametrize(
        "mean",
        [
            lambda x: F.l1_loss(x, x * 0),
            lambda x: F.huber_loss(x, x * 0),
            lambda x: F.mse_loss((x.sqrt() * 2).diag().diag(), x * 0),
            lambda x: F.binary_cross_entropy_with_logits(x, x * 0),
            lambda x, ones: F.binary_cross_entropy_with_logits(x, x * 0, ones),
            lambda x, labels: F.nll_loss(-x, labels),
            lambda x, labels, ones: F.nll_loss(-x, labels, ones),
            lambda x, labels: F.cross_entropy(-x * F.one_hot(labels, 4), labels),
            lambda x: F.kl_div(-x, x * 0 + 0.25, reduction="batchmean"),
            lambda x: F.avg_pool1d(x, 2),
            lambda x: F.avg_pool2d(x[None], 3, 1, 1, count_include_pad=False),
            lambda x: F.adaptive_avg_pool2d(x[None], 1),
            lambda x: np.nanmean(x.masked_fill(mg.eye(4).bool(), NAN), 1),
            lambda x: np.mean(x, where=x > 0),
            lambda x, ones: np.average(x, 0, ones * 9),
            lambda x: np.average(x, weights=x.detach()),
            lambda x, signs: np.nanstd(x * signs),
            lambda x, signs: np.nanvar(x.sqrt() * signs),
            lambda x, signs: (x * signs).std(unbiased=False),
            lambda x, ones: (x * 0).addcmul(x, ones * 8, value=0.125),
            lambda x: F.rms_norm(x, [4]) * x.detach(),
            lambda x: F.cosine_similarity(x, x) * x.detach(),
        ],
        ids=source,
    )
    def test_a_mean_that_fits_though_its_sum_does_not(self, mean, dtype, huge):
        x, ones = mg.full((4, 4), huge, dtype=dtype, requires_grad=True), mg.ones(4, dtype=dtype)
        names = {"x": x, "ones": ones, "labels": mg.arange(4), "signs": mg.tensor([1, 1, -1, -1])}
        out = call_with(mean, names)
        out.flatten()[0].backward()
        np.testing.assert_allclose(out.detach(), huge, rtol=1e-6)
        assert out.dtype == dtype and x.grad.isfinite().all()

    def test_a_weighted_mean_of_tiny_values(self):
        x = mg.tensor([1e-30, 3e-30], mg.float32)
        assert np.average(x, weights=x).item() == pytest.approx(2.5e-30, abs=0, rel=1e-6)

    def test_composed_functions_of_huge_values(self):
        x = mg.tensor([3e25, -4e25], mg.float32, requires_grad=True)
        np.testing.assert_allclose(F.rms_norm(x, [2]).detach() / 2**0.5, [0.6, -0.8], rtol=1e-6)
        assert np.nanstd(x).item() == pytest.approx(3.5e25)
        F.gelu(x, approximate="tanh").sum().backward()
        assert x.grad.tolist() == [1, 0]

    def test_batch_norm_of_a_long_float32_batch(self):
        x = mg.tensor(np.tile([[100.0, 0.1], [102, 0.3]], (500_000, 1)), mg.float32)
        out = F.batch_norm(x, None, None, training=True, eps=1e-12)
        np.testing.assert_allclose(abs(out), 1, rtol=1e-5)

    @pytest.mark.parametrize(
        ("dtype", "scale"),
        [(mg.float32, s) for s in (1e20, 1e38, 1e-25, 1e-37)]
        + [(mg.float64, s) for s in (1e170, 5e307, 1e-170, 1e-305)],
    )
    @pytest.mark.parametrize(
        ("f", "value", "grad"),
        [
            (lambda x: x.mean(-1), 2, [1 / 3] * 3),
            (lambda x: x.std(-1), 1, [-0.5, 0, 0.5]),
            (lambda x: (x / 2).norm(dim=-1), 3.5**0.5, np.arange(1, 4) / 56**0.5),
        ],
        ids=source,
    )
    def test_huge_and_tiny_values(self, f, value, grad, dtype, scale):
        x = mg.tensor(np.outer([scale, 1], [1, 2, 3]), dtype, requires_grad=True)
        f(x).sum().backward()
        np.testing.assert_allclose(f(x).detach(), [value * scale, value], rtol=1e-6)
        np.testing.assert_allclose(x.grad, [grad] * 2, atol=1e-6)

    def test_a_variance_that_fits_though_its_squares_do_not(self):
        x = mg.tensor([3e19] + [0] * 99, mg.float32)
        assert x.var().item() == pytest.approx(9e36)

    def test_a_product_that_fits_though_its_partial_products_do_not(self):
        assert mg.tensor([1e-30, 1e-30, 1e30, 1e30], mg.float32).prod().item() == pytest.approx(1)

    @pytest.mark.parametrize(("dtype", "scale"), [(mg.float32, 1e25), (mg.float64, 1e200)])
    def test_layer_norm_of_huge_values(self, dtype, scale):
        x = mg.tensor([[scale, 2 * scale, 3 * scale], [scale] * 3], dtype, requires_grad=True)
        out = F.layer_norm(x, [3])
        out[0, 1].backward()
        np.testing.assert_allclose(out.detach() / 1.5**0.5, [[-1, 0, 1], [0, 0, 0]], atol=1e-6)
        np.testing.assert_allclose(x.grad[0] * scale * 6**0.5, [-1, 2, -1], rtol=1e-5)
