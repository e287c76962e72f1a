"""What a course needs: students' own engines, unfinished work, true hints, and pytest."""

import functools
import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

check = functools.partial(mg.gradcheck, raise_exception=False)
rng = np.random.default_rng(0)
X, W, B = rng.normal(size=(5, 4)), rng.normal(size=(4, 2)), rng.normal(size=2)


def engine(bug=None):
    """A class in micrograd's style, for numbers or arrays, with one of the usual bugs."""

    class Value:
        def __init__(self, data, rules=()):
            self.data, self.grad, self.rules = data, 0 * data, rules

        def __add__(self, other):
            return Value(self.data + other.data, [(self, 1), (other, 1)])

        def __mul__(self, other):
            return Value(self.data * other.data, [(self, other.data), (other, self.data)])

        def sin(self):
            return Value(np.sin(self.data), [(self, np.cos(self.data) * (1 + (bug == "factor")))])

        def backward(self):
            order = []

            def visit(node):
                if node not in order:
                    for child in {child for child, _ in node.rules}:
                        visit(child)
                    order.append(node)

            visit(self)
            for node in order if "resets" in str(bug) else ():
                node.grad = 0 * node.data
            self.grad = 1 + 0 * self.data
            for node in reversed(order):
                for child, derivative in node.rules:
                    ignores = "upstream" in str(bug) and len(node.rules) == 1
                    contribution = derivative * (1 if ignores else node.grad)
                    child.grad = contribution + (0 if bug == "overwrites" else child.grad)

    return Value


@pytest.mark.parametrize("point", [(2.0, -3.0), (2, -3), (B, B[::-1] + 1)])
@pytest.mark.parametrize(
    ("bug", "words"),
    [
        (None, "pass"),
        ("resets", "pass"),
        ("factor", "2 times"),
        ("upstream", "upstream gradient is ignored"),
        ("resets, upstream", "upstream gradient is ignored"),
    ],
)
def test_a_students_engine(point, bug, words):
    a, b = map(engine(bug), point)
    a.grad = before = a.grad + 7
    report = check(lambda a, b: (a * b + a).sin(), (a, b))
    assert bool(report) == (words == "pass") and words in str(report)
    assert "overwrites" not in str(report) and [x.name for x in report.inputs] == ["a", "b"]
    assert a.data is point[0] and a.grad is before and not np.any(b.grad)


@pytest.mark.parametrize("bug", [None, "factor"])
def test_a_students_model_as_params(bug):
    Value = engine(bug)

    class Layer:
        weights = tuple(map(Value, np.linspace(0.1, 1, 25).tolist()))

        def parameters(self):
            return list(self.weights)

    layer, x = Layer(), Value(0.7)
    for params in layer, layer.parameters():
        report = check(lambda: [(w * x).sin() for w in layer.weights[:2]], params=params)
        assert bool(report) == (bug is None) and len(report.inputs) == 25
        assert "and 5 more" in str(report) and x.grad == 0


def test_an_engine_that_can_only_add():
    Value = engine()
    del Value.__mul__
    assert "sum was checked" in str(mg.gradcheck(lambda a: (a + a).sin(), Value(B)))
    with pytest.raises(TypeError, match=r"not its \.data"):
        check(lambda a: a.sin().data, Value(1.0))
    with pytest.raises(ValueError, match="nothing to check"):
        check(lambda: Value(1.0).sin(), params=[Value(1.0)])


def test_an_overwritten_contribution_always_fails_and_is_named():
    Value = engine("overwrites")
    for _ in range(20):
        report = check(lambda a, b: a * b + a.sin(), (Value(2.0), Value(-3.0)))
        assert report.verdict == "fail" and "overwrites the .grad of a," in str(report)
        assert "kink" not in str(report)


@pytest.mark.parametrize("factors", [[1, 1, 0.5], [0.5, 1], [1, 1, 1, 1, 3]])
def test_a_gradient_that_varies_at_one_point_fails(factors):
    calls = []

    def gradient(x):
        calls.append(x)
        return 2 * x * factors[len(calls) % len(factors)]

    report = check(lambda x: x @ x, B, grad=gradient)
    assert report.verdict == "fail" and "differs between calls" in str(report)


def affine(x, w, b):
    return x @ w + b, (x, w)


def test_an_unfinished_backward_is_named_and_fails_if_strict():
    def unfinished(g, cache):
        return g @ cache[1].T, None, None

    report = mg.gradcheck(affine, (X, W, B), backward=unfinished)
    assert "not checked: w, b" in str(report).splitlines()[0] and report.unchecked == ("w", "b")
    assert check(affine, (X, W, B), backward=unfinished, strict=True).verdict == "fail"
    for nothing in None, (None, None, None):
        report = check(affine, (X, W, B), backward=lambda g, cache, x=nothing: x, strict=True)
        assert report.verdict == "fail" and report.unchecked == ("x", "w", "b")
    assert mg.gradcheck(lambda x, n: x**n, (B, 2), grad=lambda x, n: 2 * x, strict=True)
    x = mg.randn(2, requires_grad=True)
    assert check(lambda x, y, z: x * y * z, (x, x, mg.ones(2))).unchecked == ("z",)


@pytest.mark.parametrize(
    ("mistake", "hint", "are_values_right"),
    [
        (lambda dx, dw, db: (dx, dw, db[None]), "keepdims", True),
        (lambda dx, dw, db: (dx, dw, 2 * db[None]), "keepdims", False),
        (lambda dx, dw, db: (dx, db, dw), "order of the arguments", False),
        (lambda dx, dw, db: (dx, dw.T, db), "transposed", False),
        (lambda dx, dw, db: (dx, dw, np.ones((5, 2))), "broadcast", False),
    ],
)
def test_a_wrong_shape_gets_its_own_hint(mistake, hint, are_values_right):
    def backward(g, cache):
        return mistake(g @ cache[1].T, cache[0].T @ g, g.sum(0))

    report = check(affine, (X, W, B), backward=backward)
    hints = "keepdims", "order of the arguments", "transposed", "broadcast"
    assert report.verdict == "fail" and [x for x in hints if x in str(report)] == [hint]
    assert ("values are right" in str(report)) == are_values_right


@pytest.mark.parametrize(("scale", "seed"), [(5e-4, 1), (2e-4, 2)])
def test_a_deep_relu_network_with_tiny_weights_is_no_failure(scale, seed):
    data, rng = np.random.default_rng(0), np.random.default_rng(seed)
    x, y = mg.tensor(data.normal(size=(8, 6))), mg.tensor(data.integers(3, size=8))
    weights = [scale * rng.normal(size=shape) for shape in [(6, 8), (8, 8), (8, 3)]]
    inputs = [mg.tensor(a, requires_grad=True) for w in weights for a in (w, 0 * w[0])]

    def loss(w0, b0, w1, b1, w2, b2):
        return mg.nn.functional.cross_entropy(((x @ w0 + b0).relu() @ w1 + b1).relu() @ w2 + b2, y)

    assert check(loss, tuple(inputs)).verdict != "fail"


def check_network(activation, derivative, scale, factor=1, dtype=float):
    """Three layers written by hand, with `factor` in the gradient of the first one's weights."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(6, 4)).astype(dtype), np.eye(3, dtype=dtype)[rng.integers(3, size=6)]
    weights = [scale * rng.normal(size=shape) for shape in [(4, 4), (4, 4), (4, 3)]]

    def loss(*params):
        w0, b0, w1, b1, w2, b2 = (p.astype(dtype) for p in params)
        h0 = activation(x @ w0 + b0)
        h1 = activation(h0 @ w1 + b1)
        p = np.exp(h1 @ w2 + b2)
        p /= p.sum(1, keepdims=True)
        d1 = (p - y) @ w2.T * derivative(h1)
        d0 = d1 @ w1.T * derivative(h0)
        gradients = factor * x.T @ d0, d0.sum(0), h0.T @ d1, d1.sum(0), h1.T @ (p - y)
        return -np.sum(y * np.log(p)), (*gradients, (p - y).sum(0))

    return check(loss, tuple(a for w in weights for a in (w, 0 * w[0])), grad=True)


@pytest.mark.parametrize("scale", [1e-4, 1e-5])
def test_a_gradient_that_is_tiny_beside_another_inputs_is_checked_too(scale):
    assert check_network(np.tanh, lambda h: 1 - h * h, scale)
    report = check_network(np.tanh, lambda h: 1 - h * h, scale, factor=1.1)
    assert [item.name for item in report.inputs if item.failed] == ["params[0]"]


@pytest.mark.parametrize(("scale", "dtype"), [(1e-5, float), (1e-6, float), (0.01, np.float32)])
def test_kinks_too_near_to_be_seen_are_no_failure(scale, dtype):
    report = check_network(lambda z: np.maximum(z, 0), lambda h: h > 0, scale, dtype=dtype)
    assert report.verdict != "fail"


def test_a_sign_is_not_taken_for_clipping():
    assert "clipped" not in str(check(lambda x: x @ x, np.array([1.0, -2, 3]), grad=np.sign))


def test_an_error_with_no_pattern_gets_no_hint():
    def tanh_gelu(x):
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def exact_derivative(x):
        cdf = (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2
        return cdf + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    report = check(tanh_gelu, X, grad=exact_derivative)
    assert report.verdict == "fail" and not report.notes and report.inputs[0].pattern is None


def test_a_mean_over_the_wrong_count_is_not_taken_for_clipping():
    report = check(lambda x: x.mean(0), X, vjp=lambda x, g: np.ones_like(x) * g / x.size)
    assert "0.25 times" in str(report)


def test_an_error_from_a_transform_is_passed_on_as_it_is():
    def f(x):
        return np.sum(np.array([x[0], x[1] ** 2]))

    with pytest.raises(RuntimeError, match=r"import minigrad\.numpy") as caught:
        mg.gradcheck(f, B, grad=mg.grad(f))
    assert "These calls work" not in str(caught.value)


def test_pytest_shows_the_report_and_none_of_minigrads_source(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import minigrad as mg\ndef test_it():\n    mg.gradcheck(abs, 1.0, grad=2.0)\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", str(tmp_path)]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert "gradcheck: fail" in "".join(output.splitlines()[:10]) and "api.py" not in output


def test_an_lstm_takes_few_evaluations_right_or_wrong():
    lstm = runpy.run_path(str(Path(__file__).parents[2] / "examples/workloads/checking.py"))
    for is_right in True, False:
        backward = functools.partial(lstm["lstm_backward"], carries_cell=is_right)
        report = check(lstm["lstm_forward"], lstm["make_inputs"](T=4), backward=backward)
        assert report.verdict == ("pass" if is_right else "fail")
        assert report.evaluations < 4.5 * sum(item.size for item in report.inputs)


def test_many_wrong_scalars_take_few_evaluations():
    point = tuple(np.linspace(0.1, 1, 100))
    report = check(lambda *x: np.sin(x).sum(), point, grad=lambda *x: tuple(np.sin(x)))
    assert all(item.failed for item in report.inputs) and report.evaluations < 3 * 2 * len(point)


def test_a_gradient_that_varies_has_its_wrong_entries_counted():
    total = np.zeros_like(B)  # It is never reset.
    report = check(lambda b: np.sum(b**2), B, grad=lambda b: np.add(total, 2 * b, out=total).copy())
    assert "differs between calls" in str(report) and report.inputs[0].off == B.size


def test_a_function_that_calls_backward_itself_is_told_so():
    def square(x):
        (out := x * x).backward()
        return out

    with pytest.raises(ValueError, match="calls backward"):
        check(square, engine()(2.0))
