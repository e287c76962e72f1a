"""`grad`, `value_and_grad`, `jacobian` and `hessian`, also as SciPy uses them."""

import numpy as np
import pytest
from scipy import optimize

import minigrad as mg
from minigrad.ops import arithmetic


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


X0 = np.array([1.3, 0.7, 0.8, 1.9, 1.2])


def test_against_scipys_own_derivatives():
    value, gradient = mg.value_and_grad(rosenbrock)(X0)
    assert isinstance(value, float) and value == pytest.approx(optimize.rosen(X0))
    np.testing.assert_allclose(gradient, optimize.rosen_der(X0), strict=True)
    np.testing.assert_allclose(mg.hessian(rosenbrock)(X0), optimize.rosen_hess(X0), strict=True)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "trust-exact"])
def test_minimize(method):
    extra = {"hess": mg.hessian(rosenbrock)} if method == "trust-exact" else {}
    found = optimize.minimize(mg.value_and_grad(rosenbrock), X0, jac=True, method=method, **extra)
    np.testing.assert_allclose(found.x, 1, atol=1e-4)


def test_least_squares_with_extra_arguments():
    def residuals(b, t, y):
        height, rate = b
        return height * (1 - np.exp(-rate * t)) - y

    t = np.linspace(0, 800, 50)
    data = (t, 240 * (1 - np.exp(-0.005 * t)))
    found = optimize.least_squares(residuals, [500, 1e-3], jac=mg.jacobian(residuals), args=data)
    np.testing.assert_allclose(found.x, [240, 0.005])


def test_a_tall_jacobian_takes_a_pass_per_parameter(monkeypatch):
    calls, (rule,) = [], arithmetic.sin.vjps
    monkeypatch.setattr(arithmetic.sin, "vjps", [lambda *args: calls.append(1) or rule(*args)])
    t = np.arange(1000.0)
    found = mg.jacobian(lambda b: b[0] * np.sin(b[1] * t))([2, 3])
    np.testing.assert_allclose(found, np.c_[np.sin(3 * t), 2 * t * np.cos(3 * t)])
    assert 0 < len(calls) <= 2


@pytest.mark.parametrize("copies", [1, 5])
def test_an_infinite_slope_stays_in_its_own_entry(copies):
    found = mg.jacobian(lambda x: np.tile(np.sqrt(x), copies))([0, 4])
    assert found.tolist() == [[np.inf, 0], [0, 0.25]] * copies


def test_argnums():
    def f(x, y, power=2):
        return x**power * y

    assert mg.grad(f, 1)(3, 5) == 9
    assert mg.grad(f, (1, 0))(3, 5, power=3) == (27, 135)
    assert mg.hessian(f, (0, 1))(3, 5) == ((10, 6), (6, 0))
    with pytest.raises(TypeError, match="argnums=2"):
        mg.grad(f, 2)(3, 5)


def test_nested_arguments_keep_their_form_and_type():
    params = {"w": np.float32([1, 2]), "more": [np.ones(1), 3]}
    found = mg.grad(lambda p: np.sum(p["w"] * p["more"][1]))(params)
    np.testing.assert_array_equal(found["w"], np.float32([3, 3]), strict=True)
    assert found["more"] == [0, 3]


def test_an_inner_derivative_is_not_confused_with_an_outer_one():
    assert mg.grad(lambda x: x * mg.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert mg.grad(lambda x: x * mg.grad(lambda y: x * y)(x))(3.0) == 6


def test_given_tensors_the_result_stays_in_the_graph():
    w = mg.tensor(3.0, requires_grad=True)
    mg.grad(lambda x: w * x * x)(mg.tensor(5.0)).backward()
    assert w.grad.item() == 10


def test_under_no_grad_and_with_writes_to_the_argument():
    def f(x):
        x *= x
        return x.sum()

    x = np.array([1.0, 2.0])
    with mg.no_grad():
        assert mg.hessian(f)(x).tolist() == [[2, 0], [0, 2]]
    assert x.tolist() == [1, 2]


def test_a_constant_and_a_vector():
    assert mg.grad(lambda x: 2.0)([1, 2]).tolist() == [0, 0]
    assert mg.jacobian(lambda x: np.ones(3))([1, 2]).tolist() == [[0, 0]] * 3
    with pytest.raises(ValueError, match="jacobian"):
        mg.grad(np.sin)([1, 2])
