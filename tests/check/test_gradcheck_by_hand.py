"""Hand-written NumPy gradients, in the forms in which people write them."""

import functools
import io
import sys
from collections import namedtuple

import numpy as np
import pytest

import minigrad as mg
from minigrad.check import progress

check = functools.partial(mg.gradcheck, raise_exception=False)
rng = np.random.default_rng(0)
X, W, B = rng.normal(size=(5, 4)), rng.normal(size=(4, 3)), rng.normal(size=3)
LABELS = np.array([0, 2, 1, 2, 2])
Layer = namedtuple("Layer", "W b")


def softmax_loss(scores, labels):
    p = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    rows = np.arange(len(labels))
    loss = -np.log(p[rows, labels]).mean()
    p[rows, labels] -= 1
    return loss, p / len(labels)


def classifier(W, b, X, labels, factor=1):
    loss, g = softmax_loss(X @ W + b, labels)
    return loss, (X.T @ g, factor * g.sum(0))


def names(report, failed=False):
    return [item.name for item in report.inputs if item.failed or not failed]


@pytest.mark.parametrize("factor", [1, 1.01])
@pytest.mark.parametrize(
    ("pack", "unpack", "expected"),
    [
        (lambda W, b: {"b": b, "W": W}, lambda p: (p["W"], p["b"]), "p['b']"),
        (lambda W, b: [W, b], lambda p: p, "p[1]"),
        (Layer, lambda p: (p.W, p.b), "p.b"),
        (lambda W, b: {"net": [(W, b)]}, lambda p: p["net"][0], "p['net'][0][1]"),
    ],
)
def test_nested_arguments(pack, unpack, expected, factor):
    def loss(p, X=X, labels=LABELS):
        value, grads = classifier(*unpack(p), X, labels, factor)
        return value, pack(*grads)

    p = pack(W, B)
    for report in (
        check(loss, p, grad=True),
        check(loss, (p, X, LABELS), grad=True),
        check(lambda p: loss(p)[0], p, grad=lambda p: loss(p)[1]),
        check(lambda p: loss(p)[0], p, grad=loss(p)[1]),
        check(lambda p, y: loss(p, X, y)[0], (p, LABELS), grad=(loss(p)[1], None)),
    ):
        assert bool(report) == (factor == 1) and len(report.inputs) == 2
        assert names(report, failed=True) == [expected] * (factor != 1)
        assert "hand-written" in str(report) and "autograd" not in str(report)


def test_gradients_are_matched_by_key():
    assert mg.gradcheck(
        lambda p: p["a"] ** p["n"] * p["b"],
        {"a": 2.0, "n": 3, "b": 5.0},
        grad=lambda p: {"b": p["a"] ** 3, "a": 3 * p["a"] ** 2 * p["b"]},
    )


def test_other_arguments_pass_through_untouched():
    mask, options, data = LABELS > 0, {"name": "a", "sizes": (5, 3)}, np.float32(X)
    seen = []

    def loss(labels, W, X, keep, how):
        seen.append(labels is LABELS and keep is mask and how is options and X is data)
        value, g = softmax_loss(X[keep] @ W, labels[keep])
        return value, (np.zeros_like(labels), X[keep].T @ g, None, None, None)

    assert names(mg.gradcheck(loss, (LABELS, W, data, mask, options), grad=True)) == ["W"]
    assert all(seen)


def test_a_lone_gradient_is_the_first_arguments_and_the_rest_is_named():
    def loss(W, X, labels, reg):
        value, (dW, _) = classifier(W, B, X, labels)
        return value + reg * np.sum(W * W), dW + 2 * reg * W

    report = mg.gradcheck(loss, (W, X, LABELS, 0.1), grad=True)
    assert names(report) == ["W"] and "not checked: X, reg" in str(report).splitlines()[0]


def test_integers_are_the_point_if_they_have_a_gradient():
    assert not check(np.dot, ([1, 2], [3, 4]), grad=lambda a, b: (b, 2 * a))
    assert names(mg.gradcheck(lambda w, c: w @ c, ([0, 0, 0], B), grad=lambda w, c: c)) == ["w"]


def test_other_kinds_of_array():
    sparse = pytest.importorskip("scipy.sparse").csr_array(W)
    assert mg.gradcheck(lambda w, A: ((A @ w).sum(), A.sum(0)), (B, sparse), grad=True)
    assert mg.gradcheck(lambda a, b: a * b, (1.0, 2.0), grad=lambda a, b: np.array([b, a]))


def test_a_gradient_of_one_point_is_not_tried_at_another():
    x = np.array([40.0, -25.0])
    report = check(np.tanh, x, grad=np.cosh(x) ** -2)
    assert report.verdict == "inconclusive" and "scaled" not in str(report)


def test_a_gradient_computed_in_float32():
    x = np.float32(X)
    centred = x - x.mean(1, keepdims=True)
    spread, g = x.std(1, keepdims=True), np.float32(np.linspace(0.5, 1.5, 20).reshape(5, 4))
    z = centred / spread
    dx = (g - g.mean(1, keepdims=True) - z * (g * z).mean(1, keepdims=True)) / spread

    def f(x):
        return np.sum(g * (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True))

    assert mg.gradcheck(f, x, grad=dx)
    assert check(f, x, grad=1.002 * dx).verdict == "fail"


@pytest.mark.parametrize("seed", range(4))
def test_kinks_do_not_fail_a_right_gradient_in_float32(seed):
    draw = np.random.default_rng(seed).normal
    data, top = np.float32(draw(size=(30, 4))), np.float32(draw(size=(6, 3)))
    params = [np.float32(0.02 * draw(size=(4, 6)))]

    def loss(factor):
        hidden = data @ params[0]
        value, g = softmax_loss(np.maximum(hidden, 0) @ top, np.arange(30) % 3)
        return value, [factor * data.T @ (g @ top.T * (hidden > 0))]

    right, wrong = (check(loss, factor, params=params, grad=True) for factor in (1, 2))
    assert right or (right.verdict == "inconclusive" and "float32" in str(right))
    assert wrong.verdict == "fail"


def norm_forward(x, gain, bias, config):
    mean, spread = x.mean(0), np.sqrt(x.var(0) + config["eps"])
    config["running"] *= 0.9
    config["last"] = mean
    z = (x - mean) / spread
    return gain * z + bias, (z, gain, spread)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_layer_with_a_cache(factor):
    def backward(g, cache):
        z, gain, spread = cache
        dgain, dz = factor * (g * z).sum(0), g * gain
        z *= (dz * z).mean(0)  # it uses the cache up
        return (dz - dz.mean(0) - z) / spread, dgain, g.sum(0)

    config = {"eps": 1e-5, "running": np.ones(3), "mode": "train"}
    report = check(norm_forward, (W, B, -B, config), backward=backward)
    assert names(report) == ["x", "gain", "bias"]
    assert names(report, failed=True) == ["gain"] * (factor != 1) and bool(report) == (factor == 1)
    assert "last" not in config and config["running"].tolist() == [1, 1, 1]


def test_layers_with_several_outputs_or_indices():
    def step(h, c):
        return h * c, (h + c).sum(0), (h, c)

    assert mg.gradcheck(step, (W, -W), backward=lambda a, b, k: (a * k[1] + b, a * k[0] + b))
    assert not check(step, (W, -W), backward=lambda a, b, k: (a * k[1] + b, a * k[0]))

    def embed(ids, table):
        return table[ids], ids

    assert mg.gradcheck(embed, (LABELS, W), backward=lambda g, ids: np.eye(4)[ids].T @ g)


@pytest.mark.parametrize("factor", [1, -1])
def test_a_model_that_holds_its_arrays(factor):
    class Net:
        def loss(self, X, labels):
            value, grads = classifier(*self.params.values(), X, labels, factor)
            return value, dict(zip(self.params, grads))

    net = Net()
    net.params = params = {"W": W.copy(), "b": B.copy()}

    def with_params(p):
        net.params = p
        return net.loss(X, LABELS)

    assert bool(check(net.loss, (X, LABELS), params=params, grad=True)) == (factor == 1)
    assert net.params is params and np.array_equal(params["W"], W)
    assert bool(check(with_params, params, grad=True)) == (factor == 1)
    assert np.array_equal(net.params["W"], W)
    unread = check(lambda _: net.loss(X, LABELS)[0], W, grad=net.loss(X, LABELS)[1]["W"])
    assert "params=" in str(unread)


@pytest.mark.parametrize(
    "call",
    [
        lambda: check(np.sum, {"W": W}),
        lambda: check(np.sum, W, grad=True),
        lambda: check(softmax_loss, (X, LABELS), grad=lambda s, y: s),
        lambda: check(softmax_loss, (X, LABELS), vjp=lambda g, cache: g),
        lambda: check(np.sum, B, np.ones_like),
        lambda: check(lambda x: (2 * x, x), B, backward=lambda x, g, cache: g),
        lambda: check(lambda p: p["W"].sum(), {"W": W, "b": B}, grad={"dW": W, "db": B}),
        lambda: check(lambda p: p[0].sum(), [W, B], grad=[W]),
        lambda: check(lambda a, b, c: (a + b + c, ()), (B, B, B), backward=lambda g, _: (g, g)),
        lambda: check(np.dot, (B, B), grad=lambda a, b: (None, None)),
        lambda: check(np.sum, B, grad=lambda x: None),
        lambda: check(np.linalg.det, (B, B, B), grad=B),
        lambda: check(lambda x: x.sum(), "text", grad=np.ones_like),
        lambda: check(lambda x: None, B, grad=np.ones_like),
        lambda: check(lambda x: x.sum(), B, grad=lambda x: {"x": x}),
        lambda: check(lambda x: x.sum(), B, grad=lambda x: [x, x[:2]]),
        lambda: check(B.sum(), B, grad=B),
        lambda: check(lambda: LABELS @ LABELS, params=[LABELS], grad=[2.0 * LABELS]),
    ],
)
def test_an_error_shows_the_calls_that_work(call):
    with pytest.raises((TypeError, ValueError), match="These calls work"):
        call()


def test_one_entry_is_no_pattern():
    x = np.append(np.linspace(-2, 2, 19), -4)
    clipped = check(lambda x: x @ x, x, grad=lambda x: (2 * x).clip(-5, 5))
    assert (clipped.inputs[0].off, clipped.inputs[0].pattern) == (1, None)
    assert check(np.exp, 0.3, grad=np.cos).inputs[0].pattern is None
    assert "0.5 times" in str(check(np.square, 0.3, grad=lambda x: x))
    assert "clipped at ±3" in str(check(lambda x: x @ x, x, grad=lambda x: (2 * x).clip(-3, 3)))


def test_a_function_that_reads_one_triangle():
    def logdet(A):
        return 2 * np.log(np.diag(np.linalg.cholesky(A))).sum()

    A = W.T @ W
    assert "one triangle" in str(check(logdet, A, grad=np.linalg.inv))
    assert "triangle" not in str(check(logdet, A, grad=lambda A: 2 * np.linalg.inv(A)))
    assert mg.gradcheck(lambda A: logdet((A + A.T) / 2), A, grad=np.linalg.inv)


def iterate(a, tolerance):
    z = np.zeros_like(a)
    while np.abs(np.cos(z) / 2 + a - z).max() > tolerance:
        z = np.cos(z) / 2 + a
    return z


def bisect(a, tolerance):
    low, high = a * 0 - 9, a * 0 + 9
    while (high - low).max() > tolerance:
        z = (low + high) / 2
        below = z < np.cos(z) / 2 + a
        low, high = np.where(below, z, low), np.where(below, high, z)
    return low


@pytest.mark.parametrize("solve", [iterate, bisect])
def test_a_solver_whose_tolerance_limits_the_check(solve):
    def report(tolerance):
        derivative = 1 / (1 + np.sin(solve(B, tolerance)) / 2)
        return check(lambda a: solve(a, tolerance), B, grad=derivative)

    assert not report(1e-3)
    assert report(1e-13)


def recurrent_net(U, W, V):
    inputs, targets, states = [0, 3, 1, 2], np.array([3, 1, 2, 4]), [np.zeros(len(W))]
    for token in inputs:
        states.append(np.tanh(U[token] + states[-1] @ W))
    loss, dscores = softmax_loss(np.array(states[1:]) @ V, targets)
    dU, dW, later = np.zeros_like(U), np.zeros_like(W), 0
    for t in reversed(range(4)):
        g = (V @ dscores[t] + later) * (1 - states[t + 1] ** 2)
        dU[inputs[t]] += g
        dW += np.outer(states[t], g)
        later = W @ g
    return loss, (dU, dW, np.array(states[1:]).T @ dscores)


@pytest.mark.parametrize("scale", [0.01, 0.001])
def test_small_gradients_take_few_evaluations_and_still_count(scale):
    draw = np.random.default_rng(1).normal
    weights = tuple(scale * draw(size=shape) for shape in [(5, 20), (20, 20), (20, 5)])
    report = mg.gradcheck(recurrent_net, weights, grad=True)
    assert report.evaluations < 5.5 * 600 and sum(x.checked for x in report.inputs) == 600

    grads = recurrent_net(*weights)[1]
    grads[1].flat[np.argsort(np.abs(grads[1]), axis=None)[20]] *= 1.01
    report = check(lambda *w: recurrent_net(*w)[0], weights, grad=grads)
    assert [item.off for item in report.inputs] == [0, 1, 0]


@pytest.mark.parametrize("screen", ["terminal", "notebook", "log"])
def test_progress_shows_on_a_screen_once_a_check_is_slow(screen, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: screen == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    if screen == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", io)
    mg.gradcheck(lambda w: w @ w, B, grad=2 * B)
    assert stream.getvalue() == ""
    monkeypatch.setattr(progress, "DELAY", 0)
    mg.gradcheck(lambda w: w @ w, B, grad=2 * B)
    assert ("w, entry 1 of 3" in stream.getvalue()) == (screen != "log")
    assert stream.getvalue().endswith(" \r") == (screen != "log")
