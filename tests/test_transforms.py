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
def test_an_infinite_derivative_stays_in_its_own_entry(copies):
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


def test_a_gradient_is_tied_to_the_parameters_that_the_value_is_tied_to():
    w = mg.tensor(3.0, requires_grad=True)
    derivative = mg.grad(lambda x: w * x * x)
    (derivative(2.0) ** 2 + w).backward()
    assert w.grad.item() == 97
    with mg.no_grad():
        assert type(derivative(2.0)) is np.float64
        assert type(mg.grad(derivative)(2.0)) is np.float64


@pytest.mark.parametrize(
    "derive",
    [
        lambda f: mg.jacobian(f)(2.0),
        lambda f: mg.elementwise_grad(f)(2.0),
        lambda f: mg.value_and_grad(f)(2.0)[0],
        lambda f: 2 * mg.hessian(f)(2.0),
        lambda f: mg.hvp(f)(2.0, 2.0),
        lambda f: mg.jvp(f, (2.0,), (1.0,))[1],
        lambda f: mg.vjp(f, 2.0)[1](1.0)[0],
        lambda f: mg.grad(lambda x: (x, f(x)), has_aux=True)(2.0)[1],
    ],
)
def test_every_transform_keeps_that_tie(derive):
    w = mg.tensor(3.0, requires_grad=True)
    derive(lambda x: w * x * x).backward()
    assert w.grad.item() == 4


def test_with_nothing_outside_to_train_there_is_no_graph():
    w = mg.tensor(3.0, requires_grad=True)
    spent = w * 2
    spent.backward()
    assert type(mg.grad(lambda x: mg.exp(x) * spent + w.detach())(0.0)) is np.float64
    assert not mg.grad(mg.sin)(mg.tensor(1.0)).requires_grad


def test_an_inner_gradient_has_numpys_meanings_too():
    def f(x):
        return mg.grad(lambda y: (mg.exp(y) * x).sum())(X0).std()

    assert mg.value_and_grad(f)(2.0) == pytest.approx((f(2.0), f(2.0) / 2))


def test_vjp_and_jvp():
    A, v, u = np.arange(15.0).reshape(3, 5), np.cos(X0), np.array([1.0, -2.0, 0.5])

    def f(x, c):
        return {"y": c * A @ np.sin(x), "constant": 1.0}

    J, y = 2 * A * np.cos(X0), A @ np.sin(X0)
    value, pullback = mg.vjp(f, X0, 2.0)
    np.testing.assert_allclose(value["y"], 2 * y, strict=True)
    for _ in range(2):
        in_x, in_c = pullback({"constant": 5.0, "y": u})
        np.testing.assert_allclose(in_x, u @ J, strict=True)
        assert in_c == pytest.approx(u @ y)
    value, derivative = mg.jvp(f, (X0, 2.0), (v, 3.0))
    np.testing.assert_allclose(derivative["y"], J @ v + 3 * y, strict=True)
    assert (value["constant"], derivative["constant"]) == (1, 0)
    with pytest.raises(ValueError, match=r"shapes \(5,\)"):
        mg.jvp(f, (X0, 2.0), (u, 3.0))


def test_tangents_and_cotangents_can_be_differentiated():
    pullback = mg.vjp(np.sin, 1.0)[1]
    assert mg.grad(lambda v: pullback(v * v)[0])(3.0) == pytest.approx(6 * np.cos(1))
    found = mg.grad(lambda x: mg.jvp(np.sin, (x,), (x,))[1])(1.0)
    assert found == pytest.approx(np.cos(1) - np.sin(1))


def test_hvp_suits_scipy():
    product = mg.hvp(rosenbrock)
    np.testing.assert_allclose(product(X0, X0), optimize.rosen_hess_prod(X0, X0), strict=True)
    found = optimize.minimize(rosenbrock, X0, (), "trust-ncg", mg.grad(rosenbrock), hessp=product)
    np.testing.assert_allclose(found.x, 1, atol=1e-3)


def test_elementwise_grad():
    found = mg.elementwise_grad(mg.elementwise_grad(np.sin))(X0)
    np.testing.assert_allclose(found, -np.sin(X0), strict=True)


def test_has_aux():
    def f(x):
        return x**3, {"twice": 2 * x, "note": "text"}

    aux = {"twice": 4, "note": "text"}
    assert mg.value_and_grad(f, has_aux=True)(2.0) == ((8, aux), 12)
    for transform in mg.grad, mg.jacobian, mg.hessian:
        assert transform(f, has_aux=True)(2.0) == (12, aux)
    assert type(mg.vjp(f, 2.0, has_aux=True)[2]["twice"]) is np.float64
    assert mg.jvp(f, (2.0,), (1.0,), has_aux=True) == (8, 12, aux)
    with pytest.raises(ValueError, match="has_aux"):
        mg.grad(lambda x: (x, x))(2.0)
    with pytest.raises(TypeError, match="aux"):
        mg.grad(np.sin, has_aux=True)(2.0)


def test_a_loss_in_place_of_a_function_is_refused():
    w = mg.ones((), requires_grad=True)
    with pytest.raises(TypeError, match=r"loss\.backward\(\)"):
        mg.grad(w * w, w)
