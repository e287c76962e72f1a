"""Random chains of ops, half of them with a planted error. Run this file for a larger count."""

from collections import Counter

import numpy as np

import minigrad as mg

MATRIX = np.random.default_rng(1).normal(size=(4, 4))


def elementwise(f, df):
    return f, lambda x, g: g * df(x)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


OPS = [
    elementwise(np.sin, np.cos),
    elementwise(np.cos, lambda x: -np.sin(x)),
    elementwise(np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    elementwise(np.arctan, lambda x: 1 / (1 + x * x)),
    elementwise(np.exp, np.exp),
    elementwise(np.square, lambda x: 2 * x),
    elementwise(np.abs, np.sign),
    elementwise(sigmoid, lambda x: sigmoid(x) * sigmoid(-x)),
    elementwise(lambda x: x**3, lambda x: 3 * x * x),
    elementwise(lambda x: 1 / x, lambda x: -1 / x**2),
    elementwise(lambda x: x + 3, lambda x: 1),
    elementwise(lambda x: 37 * x, lambda x: 37),
    elementwise(lambda x: np.maximum(x, 0), lambda x: x > 0),
    elementwise(lambda x: np.logaddexp(0, x), sigmoid),
    elementwise(lambda x: np.log(abs(x)), lambda x: 1 / x),
    elementwise(lambda x: np.log(1 + x * x), lambda x: 2 * x / (1 + x * x)),
    elementwise(lambda x: np.sqrt(abs(x)), lambda x: np.sqrt(abs(x)) / (2 * x)),
    (lambda x: MATRIX @ x, lambda x, g: MATRIX.T @ g),
    (np.cumsum, lambda x, g: np.cumsum(g[::-1])[::-1]),
    (softmax, lambda x, g: softmax(x) * (g - g @ softmax(x))),
]


def outcome(seed):
    rng = np.random.default_rng(seed)
    chain = [OPS[i] for i in rng.integers(len(OPS), size=rng.integers(2, 6))]
    if rng.random() < 0.5:
        chain.append((lambda x: x @ MATRIX[0], lambda x, g: g * MATRIX[0]))
    x = rng.normal(size=4) * 10 ** rng.uniform(-6, 3)
    factor = rng.choice([1.001, 1.01, 1.1, 2, -1]) if seed % 2 else 1

    def values(x):
        found = [x]
        for forward, _ in chain:
            found.append(forward(found[-1]))
        return found

    def vjp(x, g):
        for (_, backward), value in reversed(list(zip(chain, values(x)))):
            g = backward(value, g)
        return factor * g

    with np.errstate(all="ignore"):
        y = values(x)[-1]
        gradient = vjp(x, rng.normal(size=y.shape))
    if not (np.isfinite(y).all() and np.isfinite(gradient).all() and gradient.any()):
        return None  # it has no label: an overflow, or a zero that no factor changes
    report = mg.gradcheck(lambda x: values(x)[-1], x, vjp=vjp, raise_exception=False)
    if report.verdict == "inconclusive":
        return "inconclusive"
    return "right" if bool(report) == (factor == 1) else "wrong"


def rates(seeds):
    counts = Counter(filter(None, map(outcome, seeds)))
    total = counts.total()
    return {"chains": total} | {key: counts[key] / total for key in ("wrong", "inconclusive")}


def test_few_verdicts_are_wrong_or_inconclusive():
    found = rates(range(500))
    assert found["wrong"] <= 0.004 and found["inconclusive"] <= 0.055


def test_neither_truncation_nor_rounding_is_taken_for_evidence():
    # In the first two, truncation error equals the planted 1%. The third has a noisy backward.
    assert "wrong" not in map(outcome, [21617, 51115, 53394])


if __name__ == "__main__":
    print(rates(range(4000)))
