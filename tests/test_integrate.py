"""Derivatives of ODE solutions, against closed forms and finite differences of SciPy's own."""

import runpy
from pathlib import Path

import pytest
import scipy.integrate
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
import minigrad.numpy as np
from minigrad.scipy import integrate
from minigrad.scipy.integrate import odeint, solve_ivp

TIGHT = {"rtol": 1e-9, "atol": 1e-11}


def by_odeint(f, y0, t, args=(), **options):
    return odeint(f, y0, t, args, tfirst=True, **options)


def by_method(method):
    def solve(f, y0, t, args=(), **options):
        return solve_ivp(f, (t[0], t[-1]), y0, method, t, args=args, **options).y.T

    return solve


SOLVERS = {"odeint": by_odeint} | {m: by_method(m) for m in ("RK45", "Radau", "BDF", "LSODA")}
every_solver = pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
both_functions = pytest.mark.parametrize("solve", [by_odeint, by_method("DOP853")])


def differences(f, x, step=1e-5):
    shifts = np.diag(step * np.abs(x))
    return np.stack([(f(x + h) - f(x - h)) / (2 * h.sum()) for h in shifts], -1)


def sir(t, y, beta, gamma):
    s, i, _ = y
    return -beta * s * i, beta * s * i - gamma * i, gamma * i


@every_solver
@pytest.mark.parametrize("direction", [1, -1])
def test_the_start_the_times_and_both_kinds_of_parameter(solve, direction):
    def solved(p):
        return solve(lambda t, y, a: a * y + p[1] * t, [p[2]], direction * p[3:], (p[0],), **TIGHT)

    def exact(p):
        a, b, y0, t = *p[:3], direction * p[3:]
        line = -b * t / a - b / a**2
        return (line + (y0 - line[0]) * np.exp(a * (t - t[0])))[:, None]

    p = np.array([-0.7, 0.4, 2.0, 0.3, 0.5, 0.9])
    assert_allclose(mg.jacobian(solved)(p), mg.jacobian(exact)(p), rtol=1e-6, atol=1e-7)


@both_functions
def test_an_epidemic_has_scipys_values_and_its_differences(solve):
    def infected(p):
        return solve(sir, [1 - p[2], p[2], 0], np.arange(30), tuple(p[:2]), **TIGHT)[:, 1]

    p = np.array([0.6, 0.2, 0.01])
    assert_array_equal(mg.vjp(infected, p)[0], infected(p))
    assert_allclose(mg.jacobian(infected)(p), differences(infected, p), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["odeint", "Radau", "BDF", "LSODA"])
def test_robertsons_stiff_reactions(name):
    def final(k, solve=SOLVERS[name], rtol=1e-5):
        def rates(t, y):
            a, b, c = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
            calls.append(t)
            return np.array([c - a, a - b - c, b])

        times, atol = [0, 1, 30, 1e3], rtol * np.array([1, 1e-5, 1])
        return solve(rates, [1, 0, 0], times, rtol=rtol, atol=atol)[-1]

    k, calls = np.array([0.04, 3e7, 1e4]), []
    found = mg.jacobian(final)(k)
    assert len(calls) < 5000  # An explicit method needs millions.
    assert_allclose(found, differences(lambda k: final(k, by_odeint, 1e-9), k, 1e-3), rtol=2e-3)


@both_functions
def test_parameters_that_depend_on_each_other_or_come_in_late(solve):
    def final(p):
        early, late = p[0], p[0] * p[1]
        return solve(lambda t, y: -(early if t < 1 else late) * y, [1.0], [0, 3], **TIGHT)[-1, 0]

    expected = mg.grad(lambda p: np.exp(-p[0] - 2 * p[0] * p[1]))(np.array([0.5, 0.3]))
    assert_allclose(mg.grad(final)(np.array([0.5, 0.3])), expected, rtol=1e-6)


def test_variables_that_change_after_the_call():
    def total(rates):
        ends = []
        for k, n in zip(rates, [1, 2]):
            ends.append(odeint(lambda y, t: -n * k * y, 1.0, [0, 1])[-1, 0])  # noqa: B023
        return sum(ends)

    assert_allclose(mg.grad(total)(np.array([1.0, 2.0])), [-np.exp(-1), -2 * np.exp(-4)], 1e-5)


def test_a_right_hand_side_that_fills_an_array_and_writes_to_its_argument():
    def rates(y, t, k):
        y *= k
        out = np.zeros(2)
        out[0], out[1] = y[1], -y[0]
        return out

    gradient = mg.grad(lambda k: odeint(rates, [0, 1], [0, 1], (k,))[-1, 0])(2.0)
    assert gradient == pytest.approx(np.cos(2), rel=1e-6)


def test_a_right_hand_side_that_takes_a_gradient():
    def position(k):
        force = mg.grad(lambda x: -k * x**2 / 2)
        return odeint(lambda y, t: [y[1], force(y[0])], [1, 0], [0, 1])[-1, 0]

    assert mg.grad(position)(4.0) == pytest.approx(-np.sin(2) / 4, rel=1e-6)


def test_a_right_hand_side_that_is_a_parameter_or_a_constant():
    assert mg.grad(lambda v: odeint(lambda y, t: v, 0, [0, 3])[-1, 0])(2.0) == pytest.approx(3)
    assert mg.grad(lambda y0: odeint(lambda y, t: 1, y0, [0, 3])[-1, 0])(2.0) == pytest.approx(1)
    assert mg.grad(lambda v: odeint(lambda y, t: v, v, [5])[-1, 0])(2.0) == 1


@pytest.mark.parametrize("method", ["RK45", "Radau"])
def test_a_vectorized_right_hand_side(method):
    def final(k):
        result = solve_ivp(lambda t, y: [-k * y[0, :]], (0, 1), [1], method, vectorized=True)
        return result.y[0, -1]

    assert mg.grad(final)(2.0) == pytest.approx(-np.exp(-2), rel=2e-3)


def test_the_ends_of_the_span_without_t_eval():
    def final(span):
        result = solve_ivp(lambda t, y: [t], span, [0], **TIGHT)
        return result.y[0, -1] + result.t[-1]

    assert_allclose(mg.grad(final)(np.array([1.0, 3.0])), [-1, 4])


def test_tensors_and_a_module():
    layer, y0 = mg.nn.Linear(2, 2), mg.tensor([1.0, -1.0], requires_grad=True)

    def loss():
        return odeint(lambda y, t: layer(y).tanh(), y0, [0, 1], **TIGHT)[-1].square().sum()

    loss().backward()
    for x in y0, layer.weight, layer.bias:

        def plain(values, x=x):
            old, x.data = x.data, mg.tensor(values)
            with mg.no_grad():
                value = loss().item()
            x.data = old
            return value

        assert_allclose(x.grad, mg.numerical_grad(plain, x.detach().numpy().copy()), atol=1e-4)


def test_a_tensor_that_is_only_closed_over():
    k = mg.tensor(0.5, requires_grad=True)
    odeint(lambda y, t: -k * y[0], 1.0, [0, 2])[-1, 0].backward()
    assert k.grad.item() == pytest.approx(-2 * np.exp(-1), rel=1e-6)


def test_scipys_other_arguments():
    def final(k):
        y, info = odeint(lambda y, t, k: -k * y, 1, [0, 2], (k,), lambda y, t, k: [[-k]], 0, True)
        stiff = solve_ivp(lambda t, y: -k * y, (0, 2), [1], "BDF", jac=[[-k]], **TIGHT)
        assert info["message"] == "Integration successful." and stiff.success
        return y[-1, 0] + stiff.y[0, -1]

    assert mg.grad(final)(0.5) == pytest.approx(-4 * np.exp(-1), rel=1e-6)


def test_without_a_gradient_it_is_scipy():
    def fall(t, y):
        assert type(y) is np.ndarray
        return [y[1], -9.81]

    def ground(t, y):
        return y[0]

    ground.terminal = True
    ours, theirs = (
        f(fall, (0, 9), [5, 0], events=ground, dense_output=True)
        for f in (solve_ivp, scipy.integrate.solve_ivp)
    )
    assert_array_equal(ours.t_events, theirs.t_events)
    assert_array_equal(ours.sol(0.5), theirs.sol(0.5))
    assert type(by_odeint(fall, [5, 0], [0, 1])) is type(ours.y) is np.ndarray
    assert integrate.quad is scipy.integrate.quad


@pytest.mark.parametrize(
    "second",
    [
        lambda f: mg.hessian(lambda k: f(k, 1.0, 1.0))(0.5),
        lambda f: mg.grad(lambda y0: mg.grad(f)(0.5, y0, 1.0))(1.0),
        lambda f: mg.grad(lambda t: mg.grad(f)(0.5, 1.0, t))(1.0),
        lambda f: mg.grad(lambda k: mg.grad(f, 2)(k, 1.0, 1.0))(0.5),
    ],
)
def test_a_second_derivative_raises(second):
    with pytest.raises(RuntimeError, match=r"ODE twice.* J\.T @ J"):
        second(lambda k, y0, t: odeint(lambda y, _: -k * y, y0, [0, t])[-1, 0])


def test_events_raise():
    def f(k):
        return solve_ivp(lambda t, y: -k * y, (0, 1), [1], events=lambda t, y: y[0] - 0.9).y[0, -1]

    with pytest.raises(RuntimeError, match="with events"):
        mg.grad(f)(0.5)


def test_the_dense_output():
    def delayed(p):
        at = solve_ivp(lambda t, y: -p[0] * y, (0, 3), [1], dense_output=True, **TIGHT).sol
        return np.append(at(np.array([2, 1]) - p[1])[0], at(3))

    exact = mg.jacobian(lambda p: np.exp(-p[0] * np.array([2 - p[1], 1 - p[1], 3])))
    assert_allclose(mg.jacobian(delayed)(np.array([0.5, 0.2])), exact([0.5, 0.2]), rtol=1e-6)


@both_functions
@pytest.mark.parametrize(
    "rate",
    [
        lambda t, y, day: 1 if t < day else 5,
        lambda t, y, day: 1 if day > t else 5,
        lambda t, y, day: np.where(t - day > 0, 5, 1),
        lambda t, y, day: 2 + np.sign(t - day),
        lambda t, y, day: t % day,
        lambda t, y, day: day if y[0] < 1 else 5,
        lambda t, y, day: day + np.floor(y[0]),
        lambda t, y, day: [1, 5][int(t / day) % 2],
        lambda t, y, day: day + round(y[0] / 2),
        lambda t, y, day: np.fmod(t, day),
        lambda t, y, day: 2 + (t - day) / abs(t - day),
    ],
)
def test_a_jump_that_moves_with_an_input_raises(solve, rate):
    def final(day):
        return solve(lambda t, y: [rate(t, y, day)], [0], [0, 1.4], **TIGHT)[-1, 0]

    with pytest.raises(RuntimeError, match=r"jump at (1|0\.9999\d*|1\.0000\d*)\. Solve up to it"):
        mg.grad(final)(1.0)


@both_functions
@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (lambda t, y, day: 1 if t < day else 1 + t - day, -2),
        (lambda t, y, day: day if y[0] < day else y[0], np.exp(2)),
        (lambda t, y, day: (day if t < 2 else 5) + np.where(y[0] > 0, 0, y[0]), 2),
        (lambda t, y, day: day if t < 3 * day else 5, 3),
        (lambda t, y, day: abs(t - day), -1),
    ],
    ids=["kink in t", "kink in y", "jump at a fixed time", "jump at the end", "abs"],
)
def test_other_branches_are_differentiable(solve, rate, expected):
    def final(day):
        return solve(lambda t, y: [rate(t, y, day)], [0], [0, 3], **TIGHT)[-1, 0]

    assert mg.grad(final)(1.0) == pytest.approx(expected, rel=1e-5)


def test_times_in_a_series():
    times = pytest.importorskip("pandas").Series([0.0, 1, 2], index=[5, 6, 7])
    gradient = mg.grad(lambda k: odeint(lambda y, t: -k * y, 1, times)[-1, 0])(0.5)
    assert gradient == pytest.approx(-2 / np.e, rel=1e-6)


@both_functions
def test_a_start_where_the_rate_has_an_infinite_derivative(solve):
    def level(p):
        return solve(lambda t, h: p[0] - p[1] * np.sqrt(h), [0], [0, 1], **TIGHT)[-1]

    p = np.array([1.0, 0.5])
    assert_allclose(mg.jacobian(level)(p), differences(level, p, 1e-3), rtol=1e-4)


def test_a_reused_array_does_not_lead_back_through_earlier_calls():
    calls, visits = [], []

    class Counted(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: calls.append(1) or x.clone())
        backward = staticmethod(lambda ctx, g: visits.append(1) or g)

    def final(k):
        dy = np.zeros(2)

        def rate(y, t):
            dy[0], dy[1] = y[1], Counted.apply(-k * y[0])
            return dy

        return odeint(rate, [1, 0], [0, 1])[-1, 0]

    assert mg.grad(final)(1.0).item() == pytest.approx(-np.sin(1) / 2, rel=1e-5)
    assert len(visits) <= 2 * len(calls)  # once for each row of the Jacobian


def test_a_jump_is_differentiable_in_two_pieces():
    def final(day):
        before = odeint(lambda y, t: -y, 1, [0, day])[-1]
        return odeint(lambda y, t: -3 * y, before, [day, 2], **TIGHT)[-1, 0]

    assert mg.grad(final)(1.0) == pytest.approx(2 * np.exp(-4), rel=1e-5)


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning")
def test_a_solution_that_failed_has_no_gradient():
    with pytest.raises(RuntimeError, match="where SciPy fails"):
        mg.grad(lambda k: odeint(lambda y, t: k * y, 1, [0, 50], mxstep=3)[-1, 0])(1.0)


def test_the_example_agrees_with_curve_fit():
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "epidemic.py"))
    days, cases = example["days"], example["cases"]

    def infected(days, beta, gamma, first):
        start = [1 - first / 763, first / 763, 0]
        return 763 * scipy.integrate.odeint(sir, start, days, (beta, gamma), tfirst=True)[:, 1]

    best, covariance = scipy.optimize.curve_fit(infected, days, cases, [1, 0.5, 1], method="trf")
    assert_allclose(example["fit"].x, best, rtol=1e-3)
    assert_allclose(example["errors"], np.sqrt(np.diag(covariance)), rtol=1e-2)
