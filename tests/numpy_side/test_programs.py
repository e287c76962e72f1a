"""A function computes under a transform what it computes without one: random NumPy programs."""

import inspect
import operator
import warnings
from operator import setitem as put

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
import minigrad.numpy as np
from minigrad import math

OUTER = np.array([[0.2, -0.4], [0.9, 0.6]])


def swap(a, i, j):
    if np.ndim(a) == 1:
        a[i], a[j] = a[j], a[i]


# `a`, `b` and `c` are any of the variables, and `i` and `j` small integers. A result goes to `a`.
STEPS = [
    lambda b: b,
    lambda b: b.copy(),
    lambda b: +b,
    lambda b, c: b * c,
    lambda b: b - 0.3,
    lambda b: np.sin(b),
    lambda a, b: operator.iadd(a, b),
    lambda a, b: operator.imul(a, b),
    lambda a: operator.imul(a, a),
    lambda a: operator.isub(a, 0.1),
    lambda a, b: operator.itruediv(a, 2 + b**2),
    lambda a: operator.ipow(a, 2),
    lambda b, i: b[i],
    lambda b, i, j: b[i, j],
    lambda b, i: b[i:],
    lambda b: b[::-1],
    lambda b, i: b[..., i],
    lambda b: b[None],
    lambda b, i, j: b[[i, j]],
    lambda b: b[b > 0.1],
    lambda b: b[...],
    lambda b: b[()],
    lambda b, i, j: b[i, :, [j, 0]],
    lambda b, c: b[np.argmax(c) % 2],
    lambda b, i: b.flat[i],
    lambda a, b, i: put(a, i, b),
    lambda a, b, i: put(a, i, operator.iadd(a[i], b)),
    lambda a, i: put(a, np.s_[i:], operator.imul(a[i:], 1.5)),
    lambda a, b: put(a, ..., b),
    lambda a, i: put(a, [i, i], operator.iadd(a[[i, i]], 0.2)),
    lambda a: put(a, a < 0.2, 0.37),
    lambda a, i, j: swap(a, i, j),
    lambda a: put(a, np.s_[1:], a[:-1]),
    lambda a, b, i, j: put(a, np.s_[i, :, [j, j - 1]], b[..., 0].copy()),
    lambda a, b: put(a.flat, np.s_[: len(a)], b.copy()),
    lambda a: a[:].fill(0.7),
    lambda a: a[:].sort(),
    lambda b: b.T,
    lambda b: b.copy().reshape(-1),
    lambda b: b.reshape(*b.shape, 1),
    lambda b: b.flatten(),
    lambda b: b.squeeze(),
    lambda b: b.swapaxes(0, -1),
    lambda b: b.transpose(1, 0),
    lambda b, i: b.sum(i),
    lambda b: b.mean(),
    lambda b, i: b.var(i),
    lambda b, c: (b + c).std(),
    lambda b, i: b.max(i),
    lambda b: b.cumsum(),
    lambda b, c: b.dot(c),
    lambda b, c: b @ c,
    lambda b: b.clip(-0.45, 0.55),
    lambda b: b / b.size,
    lambda b, c: b * len(c),
    lambda b: b.repeat(2),
    lambda b: b.astype(float),
    lambda b: b.diagonal(),
    lambda b, i: np.split(b, [1])[i],
    lambda b: np.flip(b),
    lambda b: np.zeros_like(b) + 1,
    lambda b, c: np.where(b > 0.1, b, c),
    lambda b, c: np.stack([b, c]),
    lambda b: sum(b),
    lambda a, b, c: np.array([b, c]) * a,
    lambda b, c: np.mean([b.sum(), c.sum()]),
    lambda a, b: np.multiply(b, 2, out=a),
    lambda b, c: b if c.sum() > 0.1 else c,
    lambda b, c: b * np.isscalar(c),
    lambda a: np.fill_diagonal(a, 0.3),
    lambda b: np.full(np.shape(b), 0.2),
    lambda: np.eye(2) * 0.8,
    lambda: np.array([0.1, -0.6]),
    lambda: np.cos(np.arange(4.0)).reshape(2, 2),
    lambda: np.array(OUTER),
    lambda b: np.dot(OUTER, b),
    lambda b: np.asarray(b, float),
    lambda b, c: np.array([[b.sum(), 0.5], [0, c.max()]]),
    lambda b: np.float64(0.2) + math.sin(b.sum()),
    lambda b, c: b.mean().item() * c,
]
NAMES = ["x", "v", "cube", "number", "spare"]
START = {
    "x": np.array([[0.31, -0.72], [0.58, 0.44]]),
    "v": np.array([0.93, -0.15]),
    "cube": np.sin(np.arange(1.0, 9.0)).reshape(2, 2, 2),
    "number": np.float64(0.67),
}
DIRECTION = {name: np.cos(3.0 * np.arange(x.size)).reshape(x.shape) for name, x in START.items()}


def run(program, arguments):
    variables = {**arguments, "spare": arguments["x"]}
    for step, names, integers in program:
        given = {**{role: variables[name] for role, name in names.items()}, **integers}
        result = step(*[given[role] for role in inspect.signature(step).parameters])
        if result is not None:
            variables[names["a"]] = result
    return total(variables)


def total(names):
    parts = [np.ravel(names[name]) for name in NAMES]
    return sum(np.sum(np.sin(x) * np.cos(i + np.arange(x.size))) for i, x in enumerate(parts))


def moved(step):
    return {name: x + step * DIRECTION[name] for name, x in START.items()}


@st.composite
def programs(draw):
    rng, program = np.random.default_rng(draw(st.integers(0, 10**6))), []
    for _ in range(draw(st.integers(5, 25))):
        names, integers = rng.choice(NAMES, 3).tolist(), rng.integers(-1, 2, 2).tolist()
        statement = rng.choice(STEPS), dict(zip("abc", names)), dict(zip("ij", integers))
        try:
            with warnings.catch_warnings(action="error"):
                run([*program, statement], moved(0))
        except (TypeError, ValueError, IndexError, AttributeError, Warning):
            continue
        program.append(statement)
    return program


@settings(max_examples=300)
@given(programs())
def test_a_program_has_the_same_value_and_the_right_gradient(program):
    value, gradient = mg.value_and_grad(lambda p: run(program, p))(moved(0))
    assert value == pytest.approx(run(program, moved(0)), rel=1e-11, abs=1e-12)
    derivative = sum(np.sum(gradient[name] * DIRECTION[name]) for name in START)
    numerical = (run(program, moved(1e-7)) - run(program, moved(-1e-7))) / 2e-7
    assert derivative == pytest.approx(numerical, rel=1e-4, abs=1e-5)
