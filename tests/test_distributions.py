"""Distributions beside PyTorch's, and their draws beside the mathematics."""

import math

import numpy as np
import pytest

import minigrad as mg
from helpers import INF, gradient
from minigrad.distributions import (
    Bernoulli,
    Beta,
    Categorical,
    Independent,
    MultivariateNormal,
    Normal,
    Uniform,
    kl_divergence,
)

X = [[0.2, 0.5, 0.9], [0.7, 0.1, 0.3]]


@pytest.mark.parametrize(
    "code",
    [
        lambda d, x, t: d.Normal(x, x[0] * 2).log_prob(t([[1.0], [-2.0]])),
        lambda d, x, t: d.Normal(0, x).log_prob(x[1]),
        lambda d, x, t: d.Normal(x, x * x).entropy(),
        lambda d, x, t: d.Normal(x, 2).cdf(x[0] * 3),
        lambda d, x, t: d.Normal(x, x[1]).variance + d.Normal(x, x[0]).mean * d.Normal(1, x).stddev,
        lambda d, x, t: d.kl_divergence(d.Normal(x, x[0]), d.Normal(x[1] * 3, 2)),
        lambda d, x, t: d.Categorical(x).log_prob(t([2, 0])),
        lambda d, x, t: d.Categorical(logits=x).log_prob(t([[2.0], [0.0], [1.0]])),
        lambda d, x, t: d.Categorical(x[0]).log_prob(t(1)),
        lambda d, x, t: d.Categorical(x * t([1, 0, 1])).log_prob(t(1)),
        lambda d, x, t: d.Categorical(x * t([1, 0, 1])).entropy(),
        lambda d, x, t: d.Categorical(logits=x + t([0, -1e4, 0])).entropy(),
        lambda d, x, t: d.Categorical(x).logits + d.Categorical(logits=x).probs,
        lambda d, x, t: d.kl_divergence(d.Categorical(x), d.Categorical(logits=x[0] * 5)),
        lambda d, x, t: d.kl_divergence(d.Categorical(x * t([1, 0, 1])), d.Categorical(x)),
        lambda d, x, t: d.Bernoulli(x).log_prob(t([1.0, 0.0, 1.0]).double()),
        lambda d, x, t: d.Bernoulli(logits=x * 90 - 40).log_prob(t([1.0, 0.0, 0.0]).double()),
        lambda d, x, t: d.Bernoulli(logits=x, validate_args=False).log_prob(x * x),
        lambda d, x, t: d.Bernoulli(x).entropy() + d.Bernoulli(logits=x).variance,
        lambda d, x, t: d.Uniform(-x, x[0] * 2).log_prob(x[1] / 9) + d.Uniform(0, x).entropy(),
        lambda d, x, t: d.MultivariateNormal(x, x.T @ x + x[0].diag()).log_prob(x.exp()[:, None]),
        lambda d, x, t: d.MultivariateNormal(x[0], x.diag_embed()).log_prob(x[1]),
        lambda d, x, t: d.MultivariateNormal(x, scale_tril=(x.T @ x).tril()).entropy(),
        lambda d, x, t: d.Independent(d.Normal(x, x[0]), 1).log_prob(x.exp()[:, None]),
        lambda d, x, t: (
            d.Independent(d.Normal(x, x), 2).entropy() + d.Independent(d.Normal(x, x), 0).entropy()
        ),
        lambda d, x, t: (
            d.Independent(d.Normal(x, x), 1).stddev + d.Independent(d.Bernoulli(x), 1).mean
        ),
        lambda d, x, t: d.kl_divergence(
            d.Independent(d.Normal(x, x), 1), d.Independent(d.Normal(x[1], x[0]), 1)
        ),
        lambda d, x, t: d.Beta(x * 5, x[0]).log_prob(x[1]),
        lambda d, x, t: d.Beta(x, x * x).mean + d.Beta(x, 2.0).variance,
    ],
)
def test_values_and_gradients_are_pytorchs(code):
    pytest.importorskip("scipy")

    def run(lib):
        x = lib.tensor(X, dtype=lib.float64, requires_grad=True)
        y = code(lib.distributions, x, lib.tensor)
        (y * y).sum().backward()
        return y.detach().numpy(), x.grad.numpy()

    for ours, theirs in zip(run(mg), run(pytest.importorskip("torch"))):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
def test_draws(dtype):
    x = mg.tensor(X, dtype, requires_grad=True)
    normal, coins, classes = (
        d.sample((50, 80)) for d in (Normal(x, 2), Bernoulli(x), Categorical(x))
    )
    assert (normal.shape, coins.shape, classes.shape) == ((50, 80, 2, 3),) * 2 + ((50, 80, 2),)
    assert (normal.dtype, coins.dtype, classes.dtype) == (dtype, dtype, mg.int64)
    assert not (normal.requires_grad or coins.requires_grad)
    np.testing.assert_allclose(normal.mean((0, 1)), X, atol=0.12)
    np.testing.assert_allclose(normal.std((0, 1)), 2, atol=0.1)
    np.testing.assert_allclose(coins.mean((0, 1)), X, atol=0.03)
    fractions = mg.nn.functional.one_hot(classes).double().mean((0, 1))
    np.testing.assert_allclose(fractions, X / np.sum(X, 1, keepdims=True), atol=0.03)
    assert Categorical(x[0]).sample().shape == Normal(0, 1).sample().shape == ()


def test_draws_of_vectors_and_from_a_range():
    covariance = [[2.0, -1], [-1, 1]]
    vectors = MultivariateNormal([[1.0, 5]], covariance).sample([8000])
    assert vectors.shape == (8000, 1, 2)
    np.testing.assert_allclose(vectors.mean(0), [[1, 5]], atol=0.06)
    np.testing.assert_allclose(np.cov(vectors[:, 0].numpy().T), covariance, atol=0.1)
    numbers = Uniform(1, 3).sample([4000]).numpy()
    np.testing.assert_allclose(np.quantile(numbers, [0, 0.25, 1]), [1, 1.5, 3], atol=0.05)


def test_rsample_carries_the_gradient():
    # The mean square is loc**2 + scale**2.
    gradients = gradient(lambda x: Normal(x[0], x[1]).rsample([20000]).square().mean(), [1, 2])
    assert gradients == pytest.approx([2, 4], abs=0.15)


def test_certain_outcomes():
    coins = Bernoulli(logits=mg.tensor([INF, -INF]))
    assert coins.log_prob(1).tolist() == [0, -INF] and coins.entropy().tolist() == [0, 0]
    assert Uniform(0, 2).log_prob(mg.tensor([-1, 0, 2])).tolist() == [-INF, -math.log(2), -INF]
    assert gradient(lambda x: Categorical(logits=x).entropy(), [0, 0, -INF]) == pytest.approx(
        [0] * 3
    )
    sure, fair = Categorical([1, 0]), Categorical([1, 1])
    assert kl_divergence(fair, sure) == INF
    assert kl_divergence(sure, fair).item() == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Normal(0, -1), "scale above 0"),
        (lambda: Normal(math.nan, 1), "NaN"),
        (lambda: Categorical([-1.0, -2.0]), "logits="),
        (lambda: Categorical(logits=[-INF, -INF]), "above 0"),
        (lambda: Categorical([1, 1]).log_prob(-1), "classes 0 to 1"),
        (lambda: Categorical([1, 1]).log_prob(0.5), "classes 0 to 1"),
        (lambda: Uniform(1, 1), "low below high"),
        (lambda: MultivariateNormal([0.0, 0], [[1.0, 0], [0.5, 1]]), "symmetric"),
        (lambda: MultivariateNormal([0.0, 0], scale_tril=mg.ones(2, 2)), "lower triangular"),
        (lambda: MultivariateNormal([0.0], mg.eye(2)), "must end in"),
        (lambda: MultivariateNormal([0.0, 0], mg.eye(2)).log_prob([1.0]), "must end in"),
        (lambda: Bernoulli(1.5), "from 0 to 1"),
        (lambda: Bernoulli(0.5).log_prob(0.5), "0 or 1"),
        (lambda: Bernoulli(0.5, 0.0), "not both"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_divergence_to_a_probability_that_underflows():
    def divergence(x):
        return kl_divergence(Categorical([1, 1]), Categorical(logits=x))

    assert divergence(mg.tensor([0.0, -900])).item() == pytest.approx(450 - math.log(2))
    assert gradient(divergence, [0, -900]) == pytest.approx([0.5, -0.5])
    assert divergence(mg.tensor([0, -INF])) == INF


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
def test_draws_of_beta_have_its_moments_and_their_gradient(dtype):
    pytest.importorskip("scipy")
    x = mg.tensor([2.0, 3.0], dtype, requires_grad=True)
    draws = Beta(x[0], x[1]).rsample([4000])
    draws.mean().backward()
    assert draws.dtype == dtype
    assert [draws.mean().item(), draws.std().item()] == pytest.approx([0.4, 0.2], abs=0.01)
    assert x.grad.tolist() == pytest.approx([3 / 25, -2 / 25], rel=0.03)  # of a / (a + b)
    extreme = Independent(Beta(mg.full((50,), 1e-3, dtype=dtype), 1e-3), 1)
    assert extreme.log_prob(extreme.sample([2])).isfinite().tolist() == [True, True]


def test_the_entropy_of_beta():
    # PyTorch's trigamma function has only nine digits, so SciPy is the reference here.
    stats = pytest.importorskip("scipy.stats")
    x = mg.tensor(X, requires_grad=True)
    np.testing.assert_allclose(Beta(x[0], x[1]).entropy().detach(), stats.beta(*X).entropy(), 1e-12)
    assert mg.gradcheck(lambda x: Beta(x[0], x[1]).entropy(), x)


def test_the_gradient_of_a_beta_draw_has_nine_digits():
    pytest.importorskip("scipy")
    a = mg.full((20,), 2.5, requires_grad=True)
    x = Beta(a, 1.0).rsample()  # It is u**(1 / a).
    x.sum().backward()
    np.testing.assert_allclose(a.grad, (-x * x.log() / a).detach(), rtol=1e-8)


def test_categorical_keeps_its_gradient_if_its_logits_are_first_read_under_no_grad():
    x = mg.tensor([1.0, 3.0], requires_grad=True)
    choice = Categorical(x)
    with mg.no_grad():
        choice.entropy()
    choice.log_prob(mg.tensor(0)).backward()
    assert x.grad.tolist() == pytest.approx([0.75, -0.25])


def test_one_covariance_for_a_batch_of_means_has_a_factor_for_each():
    normal = mg.distributions.MultivariateNormal(mg.zeros(3, 2), 4 * mg.eye(2))
    assert normal.scale_tril.tolist() == [[[2, 0], [0, 2]]] * 3
