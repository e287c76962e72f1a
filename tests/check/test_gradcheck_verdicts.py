"""The verdict on hard points. Every derivative here is worked out on paper."""

import itertools
import math

import numpy as np
import pytest

import minigrad as mg

rng = np.random.default_rng(5)
X, MANY, SQUARE = rng.uniform(-2, 2, 5), rng.uniform(-2, 2, 600), rng.uniform(-2, 2, (3, 3))
SIZES = np.abs(X) + 0.2
AREA = np.linspace(40, 220, 25)
PRICE = 5e4 + 3100 * AREA + rng.normal(0, 2e4, 25)
BEST = np.polyfit(AREA, PRICE, 1)
UNITS = np.array([1e-9, 1e-4, 1.0, 1e3, 1e7])


def check(f, x, **how):
    return mg.gradcheck(f, x, raise_exception=False, **how)


def price_loss(w):
    return np.mean((w[0] * AREA + w[1] - PRICE) ** 2)


def price_grad(w):
    residuals = w[0] * AREA + w[1] - PRICE
    return 2 * np.array([np.mean(residuals * AREA), np.mean(residuals)])


def softmax(x):
    return np.exp(x - np.logaddexp.reduce(x))


def relu(x):
    return np.maximum(x, 0)


def first_max(x):
    return np.eye(len(x))[np.argmax(x)]


# Each is (f, its gradient or Jacobian or elementwise derivative, x).
MEASURABLE = {
    "ordinary": (np.arctan, lambda x: 1 / (1 + x * x), X),
    "jacobian": (softmax, lambda x: np.diag(softmax(x)) - np.outer(softmax(x), softmax(x)), X),
    "matrix": (np.linalg.det, lambda x: np.linalg.det(x) * np.linalg.inv(x).T, SQUARE),
    "one number": (math.exp, math.exp, 0.3),
    "many outputs": (np.sinh, np.cosh, MANY),
    "huge loss": (price_loss, price_grad, [0, 0]),
    "near the optimum": (price_loss, price_grad, BEST + 1e-3),
    "offset": (lambda x: np.sum(x**3) + 1e10, lambda x: 3 * x * x, SIZES),
    "hidden offset": (lambda x: (np.cos(x) + 1e8) - 1e8, lambda x: -np.sin(x), SIZES),
    "tiny result": (lambda x: 1e-30 * np.exp(x), lambda x: 1e-30 * np.exp(x), X),
    "tiny input": (np.cbrt, lambda x: np.cbrt(x) / (3 * x), 1e-20 * X),
    "tiny input, large result": (np.exp, np.exp, 1e-14 * X),
    "denormal input": (lambda x: 2 * x, lambda x: 2 + 0 * x, [5e-324]),
    "huge input": (np.cos, lambda x: -np.sin(x), X + 1e9),
    "mixed units": (lambda x: np.log(x).sum(), lambda x: 1 / x, UNITS),
    "fast wave": (lambda x: np.cos(1e5 * x), lambda x: -1e5 * np.sin(1e5 * x), X),
    "ripple": (lambda x: x + 1e-6 * np.sin(1e6 * x), lambda x: 1 + np.cos(1e6 * x), X),
    "near a pole": (np.tan, lambda x: 1 / np.cos(x) ** 2, np.pi / 2 - 1e-6 * SIZES),
    "near an edge": (np.arccos, lambda x: -(((1 - x) * (1 + x)) ** -0.5), 1 - 1e-8 * SIZES),
    "raises past the edge": (lambda x: math.log(x - 1), lambda x: 1 / (x - 1), 1 + 1e-7),
    "on an edge": (lambda x: np.sqrt(x) ** 2, np.ones_like, [0.0]),
    "near a kink": (lambda x: np.abs(x - 3), lambda x: np.sign(x - 3), 3 + 1e-9 * X),
    "near a jump": (lambda x: x % 1, np.ones_like, [1 + 1e-8, 2 - 1e-8]),
    "near a tie": (np.max, first_max, [5, 5 + 1e-9, 0]),
    "on a tie": (np.max, first_max, [5, 5, 5, 0]),
    "saturated": (np.tanh, lambda x: np.cosh(x) ** -2, [7, -8]),
    "float32 point": (price_loss, price_grad, np.float32([0.1, 0.7])),
}


@pytest.mark.parametrize("name", MEASURABLE)
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.001, "fail"), (-1, "fail")])
def test_a_right_gradient_passes_and_a_scaled_one_fails(name, factor, verdict):
    f, df, x = MEASURABLE[name]
    assert check(f, x, grad=lambda x: factor * df(x)).verdict == verdict


RIGHT = {
    "at the optimum": (price_loss, price_grad, BEST),
    "flat": (lambda x: x**4, lambda x: 4 * x**3, [0, 0]),
    "constant": (lambda x: np.sin(x) ** 2 + np.cos(x) ** 2, np.zeros_like, X),
    "terms cancel": (lambda x: softmax(x).sum(), lambda x: softmax(x) * (1 - sum(softmax(x))), X),
    "dead": (relu, np.zeros_like, -SIZES),
    "between steps": (np.round, np.zeros_like, X),
    "partly saturated": (np.tanh, lambda x: 1 - np.tanh(x) ** 2, [1, 15, 40]),
    "rounds coarsely in its tail": (
        lambda x: x * (1 + np.tanh(x)),
        lambda x: 1 + np.tanh(x) + x / np.cosh(x) ** 2,
        [1, -17.5, -18],
    ),
    "rule loses digits": (
        lambda x: np.tanh(np.log(x)),
        lambda x: (1 - np.tanh(np.log(x)) ** 2) / x,
        1e-6 * SIZES,
    ),
    "small beside large": (lambda x: x @ x, lambda x: 2 * x, UNITS),
    "any value at a kink": (relu, lambda x: np.array([0, 0.3, 1]), [0, 0, 0]),
    "tie shared": (np.max, lambda x: np.array([0.25, 0.75]), [1, 1]),
    "norm at zero": (np.linalg.norm, np.zeros_like, [0, 0, 0]),
    "opposite kinks": (lambda x: relu(x[0]) - relu(-x[1]), np.zeros_like, [0, 0]),
    "float32 inside": (lambda x: np.exp(np.float32(x)), lambda x: np.exp(np.float32(x)), X),
    "float32 unseen": (lambda x: np.float64(np.exp(np.float32(x))), np.exp, X),
}
WRONG = {
    "small term missing": (lambda w: price_loss(w) + w @ w, price_grad, [40, -9]),
    "penalty missing at the optimum": (lambda w: price_loss(w) + 1e-3 * w @ w, price_grad, BEST),
    "weak input missing": (
        lambda w: price_loss(w) + 0.1 * w[2],
        lambda w: [*price_grad(w), 0],
        [1, 1, 1],
    ),
    "ripple missing": (lambda x: x + 1e-8 * np.sin(1e7 * x), np.ones_like, X),
    "epsilon too large": (np.log, lambda x: 1 / (x + 1e-8), 1e-6 * SIZES),
    "one entry": (lambda x: x @ x, lambda x: 2 * x * np.where(np.arange(600) == 77, 1.01, 1), MANY),
    "slightly off": (lambda x: np.log(x + 1e-7), lambda x: 1 / x, [0.03]),
    "always zero": (lambda x: 0.0, lambda x: 2 * x, X),
    "beyond the kink": (np.abs, lambda x: 1.1 + x, [0.0]),
    "tie counted twice": (np.max, np.ones_like, [1, 1]),
    "tie not counted": (np.max, np.zeros_like, [1, 1]),
    "norm at zero": (np.linalg.norm, np.ones_like, [0, 0, 0]),
    "zero over zero": (np.prod, lambda x: np.prod(x) / x, [3, 0, 4]),
    "float32 inside": (lambda x: np.exp(np.float32(x)), lambda x: 1.01 * np.exp(x), X),
}
BEYOND_TELLING = {
    "absorbed": (lambda x: np.cos(x) + 1e19, lambda x: -np.sin(x), X, "rounding"),
    "absorbed and wrong": (lambda x: np.cos(x) + 1e19, np.sin, X, "rounding"),
    "absorbed and zero": (lambda x: np.cos(x) + 1e19, np.zeros_like, X, "rounding"),
    "too fast": (np.cos, lambda x: -np.sin(x), [1e18], "do not converge"),
    "vertical": (np.cbrt, lambda x: np.cbrt(x) ** -2 / 3, [0.0], "do not converge"),
    "vertical edge": (lambda x: 5 + x**0.25, lambda x: x**-0.75 / 4, [0.0], "do not converge"),
    "kinks cancel": (lambda x: relu(x) - relu(-x), lambda x: 1.0 * (x != 0), [0.0], "kinks"),
    "coarse rounding": (lambda x: np.round(np.sin(x), 3), np.cos, 10 * X, "Try"),
    "undefined": (np.log, lambda x: 1 / x, [-1.0], "NaN"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right(name):
    f, df, x = RIGHT[name]
    assert mg.gradcheck(f, x, grad=df)


@pytest.mark.parametrize("name", WRONG)
def test_wrong(name):
    f, df, x = WRONG[name]
    assert check(f, x, grad=df).verdict == "fail"


@pytest.mark.parametrize("name", BEYOND_TELLING)
def test_inconclusive_says_why_and_what_to_try(name):
    f, df, x, why = BEYOND_TELLING[name]
    report = check(f, x, grad=df)
    assert report.verdict == "inconclusive" and not report
    assert why in str(report) and "Try" in str(report)


@pytest.mark.parametrize("factor", [1, 3])
def test_a_point_where_the_function_is_flat_in_float64_proves_nothing(factor):
    report = check(np.tanh, [40, -25], grad=lambda x: factor * np.cosh(x) ** -2)
    assert report.verdict == "inconclusive" and "less flat" in str(report)


@pytest.mark.parametrize("x", [-4, -5, -5.5, -6, -6.5, -7, -7.5, -9])
def test_the_tail_of_a_gelu_is_no_failure(x):
    def inner(x):
        return 0.8 * (x + 0.045 * x**3)

    def derivative(x):
        return 1 + np.tanh(inner(x)) + x * 0.8 * (1 + 0.135 * x * x) / np.cosh(inner(x)) ** 2

    assert check(lambda x: x * (1 + np.tanh(inner(x))), [x, 1.0], grad=derivative)


@pytest.mark.parametrize("x", [2.0, 0.8, 1e-7, 300.0])
@pytest.mark.parametrize("factor", [1, 2, 0])
def test_newtons_square_root_is_never_called_far_away(x, factor):
    def root(a):
        assert abs(a - x) <= 0.1 * x or pytest.fail(f"called at {a}")
        z = 1.0
        while abs(z * z - a) > 1e-15 * a:
            z = (z + a / z) / 2
        return z

    report = check(root, x, grad=lambda a: factor * 0.5 / root(a))
    assert report.verdict == ("pass" if factor == 1 else "fail")


@pytest.mark.parametrize("f", [np.log, np.tanh, np.floor, np.max, lambda x: 0 * x, np.median])
@pytest.mark.parametrize("x", [[1e-9, 3, 3, 50, 0], [40, 60], np.geomspace(1e-3, 10, 4100)])
def test_every_probe_is_near_the_point_and_keeps_its_sign(f, x):
    x = np.array(x, float)
    bound, kept = 0.1 * np.maximum(x, np.median(x[x > 0])), []

    def total(probe):
        kept.append(np.all(np.abs(probe - x) <= bound) and np.all((probe >= x / 2) | (x == 0)))
        return f(probe + (x == 0)).sum()

    assert not check(total, x, grad=np.cos(x) + 2) and all(kept)


@pytest.mark.parametrize("x", [X[:1], X, MANY])
@pytest.mark.parametrize("mistake", [np.abs, np.sign, np.square, relu, lambda g: g.clip(-10, 10)])
def test_backward_must_be_linear_in_the_upstream_gradient(x, mistake):
    report = check(np.exp, x, vjp=lambda x, g: mistake(g) * np.exp(x))
    assert report.verdict == "fail" and "not linear" in str(report)


@pytest.mark.parametrize(
    ("f", "vjp", "x", "words"),
    [
        (np.exp, lambda x, g: 3 * g * np.exp(x), X, "constant factor: the gradient is 3 times"),
        (np.exp, lambda x, g: g * np.exp(x) / 2, MANY, "0.5 times"),
        (np.cos, lambda x, g: g * np.sin(x), X, "sign"),
        (np.exp, lambda x, g: np.exp(x), X, "upstream gradient is ignored"),
        (lambda x: SQUARE @ x, lambda x, g: SQUARE @ g, X[:3], "transpose"),
        (lambda x: np.sum(SQUARE * x), lambda x, g: g * SQUARE.T, SQUARE, "transposed"),
        (np.exp, lambda x, g: 0 * g, X, "zero where"),
        (np.exp, lambda x, g: g * np.nan, X, "NaN"),
        (
            lambda x: SQUARE + x,
            lambda x, g: g,
            X[:3],
            "shape (3,), but its gradient has shape (3, 3)",
        ),
    ],
)
def test_patterns_are_named(f, vjp, x, words):
    report = check(f, x, vjp=vjp)
    assert report.verdict == "fail" and words in str(report)


def test_an_array_near_zero_moves_only_away_from_zero_and_by_little():
    x, probes = 1e-14 * X, []
    assert mg.gradcheck(lambda x: probes.append(x) or np.exp(x), x, grad=np.exp)
    assert np.abs(probes).max() <= 0.01 and np.all(probes / x >= 0.5)


@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize("f", [np.sqrt, np.log, lambda x: np.round(np.sqrt(x), 9), lambda x: 0 * x])
def test_a_small_input_is_held_to_the_bound_unless_rounding_hides_its_gradient(f, factor):
    probes = []
    check(lambda x: probes.append(x) or f(x), 1e-4, grad=lambda x: factor * 0.5 / np.sqrt(x))
    assert min(probes) >= 0.9e-4 and max(probes) <= 1.1e-4


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.01, "fail"), (-1, "fail")])
def test_a_derivative_that_vanishes_at_zero_is_checked_a_little_further_out(factor, verdict):
    x, probes = 1e-7 * X, []

    def derivative(x):
        return factor * -2 * x * np.sin(x * x)

    report = check(lambda x: probes.append(x) or np.cos(x * x), x, grad=derivative)
    assert report.verdict == verdict and "means over a long step" in str(report)
    assert np.abs(probes).max() <= 0.01 and np.all(probes / x >= 0.5)
    assert np.array_equal(probes[-1], x) and report.evaluations <= len(probes)
    for stale in derivative(x), lambda _: derivative(x):
        assert check(lambda x: np.cos(x * x), x, grad=stale).verdict == "inconclusive"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.01, "fail"), (-1, "fail")])
@pytest.mark.parametrize("size", [2, 20])
def test_a_saturated_function_is_checked_by_its_change_over_a_long_step(size, factor, verdict):
    x, probes = np.linspace(13.5, 14, size), []

    def derivative(x):
        probes.append(x)
        return factor / np.cosh(x) ** 2

    report = check(lambda x: probes.append(x) or np.tanh(x) + 3, x, grad=derivative)
    assert report.verdict == verdict and np.abs(probes - x).max() <= 1.4
    assert factor != 1.01 or "1.01" in str(report) or "1.009" in str(report)


@pytest.mark.parametrize("x", [[1e-4, 2e-4], [3e-3, 2e-3]])
def test_a_tiny_result_does_not_excuse_a_wrong_gradient(x):
    def derivative(x):
        return 6 * x * np.log(1 + x * x) ** 2 / (1 + x * x)

    assert check(lambda x: np.log(1 + x * x) ** 3, x, grad=derivative)
    wrong = check(lambda x: np.log(1 + x * x) ** 3, x, grad=lambda x: -derivative(x))
    assert wrong.verdict == "fail"


@pytest.mark.parametrize("scale", [1e-14, 1e-18, 1e-40])
def test_a_gradient_that_is_wrong_only_near_zero_does_not_pass(scale):
    def derivative(x):
        return np.exp(x) * (np.abs(x) > 1e-10)

    assert check(np.exp, scale * X, grad=derivative).verdict == "fail"
    assert not check(lambda x, y: np.exp(x) + y, (scale * X, X), vjp=lambda x, y, g: (0 * g, g))
    assert check(relu, -scale * SIZES, grad=np.zeros_like)


@pytest.mark.parametrize("scale", [1e-3, 1e-4, 1e-5, 1e-6])
def test_float32_behind_a_cast_does_not_fail_a_right_gradient_near_zero(scale):
    def f(x):
        return np.cos(np.float32(x)) @ SIZES

    assert check(f, scale * X, grad=lambda x: -np.sin(x) * SIZES).verdict != "fail"
    assert check(f, scale * X, grad=lambda x: -np.cos(x) * SIZES).verdict == "fail"


@pytest.mark.parametrize("x", [1e-9, 1e-5, 0.01, 0.3])
def test_a_gradient_of_zero_fails_where_float32_is_behind_a_cast(x):
    assert check(lambda x: np.float64(np.exp(np.float32(x))), x, grad=0.0).verdict == "fail"


def test_an_entry_below_the_noise_passes_only_if_it_is_known_to_be_small():
    x = np.array([1e-20, 1e-20, 1e-20, 1])
    assert not check(lambda x: np.exp(x).sum(), x, grad=np.exp(x) * [0.5, 1, 1, 1])
    assert check(lambda x: np.exp(x).sum(), x, grad=np.exp(x))


def test_a_flat_stretch_before_a_kink_is_told_from_one_between_two_roundings():
    assert check(lambda x: np.maximum(x, 1), [0.99], grad=[0.01]).verdict == "fail"
    assert check(lambda x: np.round(np.sin(x), 8), X, grad=np.cos).verdict == "pass"


def test_the_report_gives_the_worst_entry():
    x = np.array([[1.0, 2.0], [3.0, 4.0]])
    with pytest.raises(AssertionError) as caught:
        mg.gradcheck(lambda x: np.sum(x * x), x, grad=lambda x: 2 * x + [[0, 0.1], [0.5, 0]])
    assert isinstance(caught.value, mg.GradcheckError)
    report = caught.value.report
    (item,) = report.inputs
    assert (item.index, item.claimed, item.off, item.checked) == ((1, 0), 6.5, 2, 4)
    assert abs(item.measured - 6) <= item.uncertainty < 1e-9
    assert item.pattern is None and report.culprit is None
    for text in str(caught.value), report._repr_html_():
        assert all(part in text for part in ("fail", "[1, 0]", "6.5", "±", "2 of 4"))


def test_a_pass_gives_its_accuracy_and_kinks():
    report = mg.gradcheck(np.abs, [1.0, 0.0], grad=np.sign)
    assert report.accuracy < 1e-8
    assert "accuracy" in str(report) and "x at [1]: on a kink" in str(report)
    f, df, x = RIGHT["float32 inside"]
    assert "Rounding limits" in str(mg.gradcheck(f, x, grad=df))


@pytest.mark.parametrize("name", ["ordinary", "jacobian", "matrix", "many outputs", "huge loss"])
def test_an_ordinary_function_takes_few_evaluations(name):
    f, df, x = MEASURABLE[name]
    calls = []
    report = mg.gradcheck(lambda x: calls.append(1) or f(x), x, grad=df)
    assert report.evaluations <= len(calls) <= 4 * np.size(x) + 10


def test_one_wrong_entry_of_100_000_is_found():
    x = np.random.default_rng(0).normal(size=100_000)
    weights = np.where(np.arange(x.size) == 54_321, 1.0, 2.0)
    report = check(lambda x: x @ x, x, grad=lambda x: weights * x)
    assert report.verdict == "fail" and report.inputs[0].index == (54_321,)


@pytest.mark.parametrize("draw", [lambda r: r.normal(), lambda r: r.random() < 0.3])
def test_a_random_function_is_named(draw):
    seeds = itertools.count()
    report = check(
        lambda x: x @ x + draw(np.random.default_rng(next(seeds))), X, grad=lambda x: 2 * x
    )
    assert report.verdict == "inconclusive" and "random" in str(report)


@pytest.mark.parametrize(
    ("f", "x", "valid", "invalid"),
    [
        (lambda x: abs(x).max(), [2, -2, 1], [0.5, -0.5, 0], [1, -1, 0]),
        (lambda x: max(x[0], 2 * x[1]), [2, 1], [0, 2], [1, 2]),
        (lambda x: max(0, 1 + x[0] - x[1]), [1, 2], [0.3, -0.3], [1, 0]),
        (lambda x: x.reshape(2, 2).max(1).sum(), [0, 0, 0, 0], [1, 0, 0, 1], [1, 1, 0, 0]),
        (np.linalg.norm, [0, 0, 0], [0.6, -0.8, 0], [1, -1, 0]),
    ],
)
def test_entries_that_share_a_kink(f, x, valid, invalid):
    assert check(f, x, grad=lambda x: valid).verdict == "pass"
    assert check(f, x, grad=lambda x: invalid).verdict == "fail"


def test_sorting_three_equal_values_is_no_failure():
    def vjp(x, g):
        return g[np.argsort(np.argsort(x, stable=True))]

    assert check(np.sort, [1, 1, 0, 1], vjp=vjp).verdict != "fail"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.1, "fail")])
def test_a_loud_output_does_not_drown_out_many_others(factor, verdict):
    def vjp(x, g):
        return 1e9 * g[0] + factor * g[1:] * np.cos(x)

    x = np.linspace(0.1, 1, 200)
    assert check(lambda x: np.r_[1e9 * x.sum(), np.sin(x)], x, vjp=vjp).verdict == verdict


def test_rounding_in_backwards_own_sum_is_no_error():
    assert check(lambda x: x.softmax(0).cumsum(0), mg.Tensor([6, -26, 62], requires_grad=True))


def test_a_tiny_gradient_on_a_flat_stretch_fails():
    assert check(lambda x: np.maximum(x, 0), [-1, -2], vjp=lambda x, g: 1e-8 * g).verdict == "fail"


def test_a_result_computed_beforehand_is_refused():
    model = mg.nn.Linear(1, 1)
    early = model(mg.ones(1))
    with pytest.raises(ValueError, match="beforehand"):
        mg.gradcheck(lambda: early + model.weight**2, params=model)


def test_numpys_random_state_is_left_alone():
    np.random.seed(0)
    assert mg.gradcheck(lambda x: x * np.random.rand(), 1.0, grad=lambda x: np.random.rand())
    assert np.random.rand() == np.random.RandomState(0).rand()


def test_several_arguments():
    assert mg.gradcheck(np.dot, (X, SIZES), grad=lambda a, b: (b, a))
    report = check(np.multiply, (X, SIZES), vjp=lambda a, b, g: (g * b, g * b))
    assert [item.failed for item in report.inputs] == [False, True]


def test_functions_may_write_to_their_arguments():
    def vjp(x, g):
        x *= 2
        g *= x
        return g

    x = X.copy()
    assert mg.gradcheck(lambda x: np.square(x, out=x), x, vjp=vjp)
    assert np.array_equal(x, X)


@pytest.mark.parametrize("method", ["forward", "central"])
def test_fixed_steps(method):
    assert mg.gradcheck(np.exp, X, grad=np.exp, method=method, step=1e-5)
    assert check(np.exp, X, grad=np.expm1, method=method).verdict == "fail"
    # A step that is longer than the wave cannot confirm it.
    f, df, x = MEASURABLE["ripple"]
    assert "fixed step" in str(check(f, x, grad=df, method=method))
