"""The two examples against the figures of the programs that they rebuild."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def salary():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "salary.py")))


@pytest.fixture(scope="module")
def hand():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "hand_gradient.py")))


def gradient(method, model):
    method(model)
    return model.bias.grad.item(), model.weight.grad.item()


def test_gradients_at_the_start(salary):
    exact = gradient(salary.autograd, salary.neuron())
    assert exact == approx((-49957.536230788166, -127153.27825003176), rel=1e-14)
    # The rest of the C++ program's digits are rounding, which depends on the order of its sum.
    rough = gradient(salary.forward_difference, salary.neuron())
    assert rough == approx((-49957.561492919915, -127153.30123901366), rel=1e-6)
    assert rough != approx(exact, rel=1e-9)


@pytest.mark.parametrize(
    ("epochs", "original", "exact"),
    [
        (1_000, (20231.689204856997, 12001.211264948055), (20231.69243374834, 12001.210187682611)),
        (10_000, (28215.920784905797, 9020.9891626934259), (28215.924885945373, 9020.98770607796)),
    ],
)
def test_both_runs_follow_the_original(salary, epochs, original, exact):
    assert salary.train(salary.forward_difference, epochs) == approx(original, rel=1e-6)
    assert salary.train(salary.autograd, epochs) == approx(exact, rel=1e-12)


def test_only_autograd_reaches_the_answer(salary):
    answer = (28216.868206703166, 9020.635598878354)
    assert salary.least_squares() == approx(answer, rel=1e-15)
    assert salary.cost(answer[0] + answer[1] * salary.x).item() == approx(
        12022161.568727467, rel=1e-14
    )
    # Both runs have come to rest by 35,000 epochs, so these are the figures for 100,000.
    exact = salary.train(salary.autograd, 35_000)
    assert exact == approx((28216.868206701296, 9020.635598879055), rel=1e-13)
    rough = salary.train(salary.forward_difference, 35_000)
    assert rough == approx((28216.860701725131, 9020.6383167157619), rel=1e-6)
    assert rough != approx(answer, rel=1e-8)


def test_hand_gradient_agrees_with_autograd_for_47_steps(hand):
    steps = list(hand.descend(hand.x, hand.y))
    assert len(steps) == 48
    for *_, automatic, manual in steps:
        assert automatic == approx(manual, rel=1e-12, abs=1e-13)
    a, b, mse = steps[-1][:3]
    assert (b, a, mse) == approx(
        (6.8792195831853995, 1.4824952279077466, 1.3958474498818345), rel=1e-13
    )
