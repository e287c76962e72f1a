"""What many tests need."""

import math

import numpy as np
import pytest

import minigrad as mg

INF, NAN = math.inf, math.nan


def leaf(data):
    return mg.Tensor(data, requires_grad=True)


def gradient(f, data):
    x = leaf(data)
    f(x).sum().backward()
    return x.grad.tolist()


class Scale(mg.autograd.Function):
    @staticmethod
    def forward(ctx, w, a):
        ctx.a = a.numpy() if isinstance(a, mg.Tensor) else a
        return w * a

    @staticmethod
    def backward(ctx, g):
        return g * ctx.a, None


def check_transform(f, x):
    """`f` has the value that it has on plain arrays, and the slopes of that value."""
    value, gradient = mg.value_and_grad(f)(x)
    assert type(gradient) is type(x)
    assert value == pytest.approx(f(x.copy()), rel=1e-13)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    measured = [(f(x + step) - f(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), measured, rtol=1e-6, atol=1e-8)
