"""NumPy's functions on tensors give NumPy's values, and the slopes of those values."""

import numpy as np
import pytest

import minigrad as mg
from minigrad.numpy_api.functions import DIFFERENTIABLE

X = np.array([[0.31, 0.72, 0.15], [0.58, 0.44, 0.93]])
C = np.array([0.5, -0.27, 0.8])
UFUNCS = {
    1: """square sqrt exp expm1 exp2 log log1p log2 log10 sin cos tan sinh cosh tanh arcsin arccos
        arctan arcsinh arctanh sign negative positive absolute fabs reciprocal isnan isfinite""",
    2: """add subtract multiply divide power float_power maximum minimum arctan2 hypot logaddexp
        floor_divide remainder equal not_equal less less_equal greater greater_equal""",
}
LINES = [
    *[f"np.{name}(x)" for name in UFUNCS[1].split()],
    *[f"np.{name}({args})" for name in UFUNCS[2].split() for args in ["x, c", "0.7, x"]],
    *[
        f"np.{name}(x{args})"
        for name in ["sum", "mean", "prod", "max", "amax", "min", "amin", "var", "std"]
        for args in ["", ", 0", ", axis=-1, keepdims=True"]
    ],
    *"""
    np.var(x, ddof=1); np.cumsum(x); np.cumsum(x, axis=1); np.diff(x); np.diff(x, 2, 1)
    np.where(x > 0.5, x, c); np.where(c > 0, 1.0, x); np.clip(x, 0.3, 0.6); np.clip(x, None, 0.6)
    c @ x.T; np.matmul(x, c); np.dot(x, c); np.dot(2.0, x); np.outer(x, c); np.float64(2) * x
    np.einsum('ij,j', x, c); np.trace(x); np.diag(x); np.diag(x[0], 1); np.tril(x); np.triu(x, 1)
    np.polyval(x[0], c); np.polyval(c, x); np.linalg.norm(x); np.linalg.norm(x, 1, axis=0)
    np.linalg.solve(x[:, :2], c[:2]); np.linalg.solve(np.eye(2), x); np.linalg.inv(x[:, :2])
    np.copy(x); np.zeros_like(x) + x; np.ones_like(x); np.broadcast_to(x, (2, 2, 3))
    np.transpose(x); np.transpose(x[None], (2, 0, 1)); np.swapaxes(x, 0, 1); np.moveaxis(x, 0, 1)
    np.stack([x[0], c], -1); np.concatenate([x, x * x], axis=1); np.concatenate((x[0], [1.0]))
    np.append(x, 1.0); np.hstack([x[0, 0], c]); np.vstack([x, c]); np.column_stack([c, x[1]])
    np.reshape(x, (3, -1)); np.ravel(x, 'F'); np.squeeze(x[:1]); np.expand_dims(x, 1)
    np.atleast_1d(x[0, 0]); np.atleast_2d(x[0]); np.flip(x, 1); np.roll(x, 1); np.tile(x, 2)
    np.repeat(x, 2, axis=0); np.take(x, [0, 0], axis=1); np.diagonal(x, 1); np.split(x, 3, 1)[1]
    np.take_along_axis(x, np.argsort(x), 1); x[np.argmax(x, 0), 0]; x[np.nonzero(x > 0.5)]
    np.sort(x); np.inner(x, c); np.full_like(x, 2, dtype=float); np.empty_like(x[:0])
    np.bitwise_and(c > 0, x > 0.5); np.bitwise_or(c > 0, x > 0.5); np.invert(x > 0.5)
    """.strip()
    .replace("\n", ";")
    .split(";"),
]


@pytest.mark.parametrize("line", [line.strip() for line in LINES])
def test_line(line):
    def f(x):
        return eval(line, {"np": np, "x": x, "c": C})

    out = f(mg.tensor(X, requires_grad=True))
    np.testing.assert_allclose(out.detach().numpy(), f(X), rtol=1e-14, strict=True)
    if out.dtype != mg.bool:
        measured = mg.numerical_grad(f, X, method="central")
        np.testing.assert_allclose(mg.jacobian(f)(X), measured, rtol=1e-6, atol=1e-8)


def test_every_function_has_a_line():
    names = {function.__name__ for function in DIFFERENTIABLE}
    assert {name for name in names if not any(f".{name}(" in line for line in LINES)} == set()


@pytest.mark.parametrize(
    "f", [np.median, np.linalg.eigvals, np.add.reduce, lambda x: np.sum(x, where=[True, False])]
)
def test_the_rest_raise_unless_no_gradient_is_at_stake(f):
    x = mg.tensor(X[:, :2], requires_grad=True)
    with pytest.raises(TypeError, match=r"cannot differentiate (numpy|add)\.\w+.*detach"):
        f(x)
    np.testing.assert_array_equal(f(x.detach()), f(X[:, :2]))
