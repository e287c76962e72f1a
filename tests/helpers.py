"""What many tests need."""

import ast
import collections
import functools
import inspect
import math
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

INF, NAN = math.inf, math.nan


def call_with(f, variables):
    """Call `f` with the variables that its parameters name, as pytest does with fixtures."""
    return f(*[variables[name] for name in parameters(f)])


@functools.cache
def parameters(f):
    return tuple(inspect.signature(f).parameters)


def source(value):
    """A test id for a lambda: its body. For anything else None, which leaves the id to pytest."""
    if getattr(value, "__name__", None) != "<lambda>":
        return None
    code = value.__code__
    bodies = lambdas_in(code.co_filename)[code.co_firstlineno]
    return bodies[0] if len(bodies) == 1 else None


@functools.cache
def lambdas_in(file):
    """The bodies of a file's lambdas, by line."""
    found = collections.defaultdict(list)
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.Lambda):
            found[node.lineno].append(ast.unparse(node.body))
    return found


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
    """`f` has the value that it has on plain arrays, and the numerical gradient of that value."""
    value, gradient = mg.value_and_grad(f)(x)
    assert type(gradient) is type(x)
    assert value == pytest.approx(f(x.copy()), rel=1e-13)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    numerical = [(f(x + step) - f(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), numerical, rtol=1e-6, atol=1e-8)
