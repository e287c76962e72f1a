"""`numerical_grad`, against formulas."""

import contextlib

import numpy as np
import pytest

import minigrad as mg

X = np.array([[0.3, -1.7], [2.9, 0.0]])


def f(x):
    return np.sum(np.exp(x) * np.sin(x))


def test_forward_is_the_original_method_to_the_last_bit():
    steps = 1e-5 * np.eye(4).reshape(4, 2, 2)
    expected = np.reshape([(f(X + step) - f(X)) / 1e-5 for step in steps], (2, 2))
    assert np.array_equal(mg.numerical_grad(f, X, method="forward", step=1e-5), expected)
    assert np.array_equal(mg.numerical_grad(f, X, method="forward"), expected)


def test_central_has_the_textbook_error():
    # For x³ the quotient is 3x² + h².
    found = mg.numerical_grad(lambda x: np.sum(x**3), X, method="central", step=0.5)
    np.testing.assert_allclose(found, 3 * X**2 + 0.25)


@pytest.mark.parametrize(
    ("f", "df", "x"),
    [
        (f, lambda x: np.exp(x) * (np.sin(x) + np.cos(x)), X),
        (np.log, lambda x: 1 / x, 1e-12),
        (np.sqrt, lambda x: 0.5 / np.sqrt(x), 1e20),
        (np.sin, np.cos, 1e6),
        (np.abs, np.sign, -1e-9),
        (lambda x: (x - 3) ** 2, lambda x: 2 * (x - 3), 1e-17),
        (lambda x: np.exp(x).sum(), np.exp, [1e-9, -1e-12, 1e-14]),
        (lambda x: x * x + 1e6, lambda x: 2 * x, 3),
    ],
)
def test_the_default_finds_its_own_steps(f, df, x):
    np.testing.assert_allclose(mg.numerical_grad(f, x), df(x), rtol=1e-8)


def test_an_array_result_gives_the_jacobian_in_float64():
    matrix, x = np.arange(6.0).reshape(3, 2), np.float32([1, 2])
    found = mg.numerical_grad(lambda x: matrix @ x, x)
    assert found.dtype == np.float64 and x.tolist() == [1, 2]
    np.testing.assert_allclose(found, matrix, atol=1e-12)


@pytest.mark.parametrize(
    "how", [{"method": "backward"}, {"step": 1e-5}, {"method": "central", "step": 0}]
)
def test_bad_settings_raise(how):
    with pytest.raises(ValueError, match=r"method|step"):
        mg.numerical_grad(f, X, **how)


def test_random_and_complex_functions_raise():
    with pytest.raises(ValueError, match="random"):
        mg.numerical_grad(lambda x: x + np.random.default_rng().random(), 1.0)
    with pytest.raises(TypeError, match="real"):
        mg.numerical_grad(lambda x: x * 1j, 1.0)


@pytest.mark.parametrize("fails", [False, True])
def test_state_is_put_back(fails):
    norm = mg.nn.BatchNorm1d(2)
    norm.carried = carried = {"h": np.ones(2)}
    kept, random_state = norm.state_dict(), mg.get_rng_state()

    def f(x):
        norm(mg.tensor(x) + mg.randn(2)).sum().backward()
        carried["h"] = carried["h"] * 3
        assert not fails
        return np.sum(x * carried["h"])

    with pytest.raises(AssertionError) if fails else contextlib.nullcontext():
        np.testing.assert_allclose(mg.numerical_grad(f, X), 3)
    norm.load_state_dict(kept)
    assert norm.running_mean.tolist() == [0, 0] and norm.num_batches_tracked == 0
    assert norm.bias.grad is None and carried["h"].tolist() == [1, 1]
    assert mg.get_rng_state() == random_state


@pytest.mark.parametrize("share", [lambda w: w.data, lambda w: w.detach().numpy()])
def test_the_function_may_set_weights_through_shared_memory(share):
    w = mg.ones(2, 2, requires_grad=True)
    shared = share(w)

    def f(x):
        shared[:] = x
        return float((w * w).sum())

    with mg.no_grad():
        np.testing.assert_allclose(mg.numerical_grad(f, X), 2 * X, atol=1e-9)
    assert w.tolist() == shared.tolist() == [[1, 1], [1, 1]]


def test_the_state_of_a_pytorch_model_is_put_back():
    torch = pytest.importorskip("torch")
    norm = torch.nn.BatchNorm1d(2).double()

    def f(x):
        (loss := norm(torch.tensor(x)).sum()).backward()
        return loss.item() + x.sum()

    np.testing.assert_allclose(mg.numerical_grad(f, X), 1)
    assert norm.running_mean.tolist() == [0, 0] and norm.bias.grad is None
    stream = torch.get_rng_state()
    found = mg.numerical_grad(lambda x: x * torch.rand(()).item(), 1.0)
    assert torch.get_rng_state().equal(stream) and found == pytest.approx(torch.rand(()).item())
