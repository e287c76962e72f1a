"""A function computes under a transform what it computes without one: random NumPy programs."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg

# `{a}`, `{b}` and `{c}` are any of the variables, and `{i}` and `{j}` small integers.
STATEMENTS = """
    {a} = {b}; {a} = {b}.copy(); {a} = +{b}; {a} = {b} * {c}; {a} = {b} - 0.3; {a} = np.sin({b})
    {a} += {b}; {a} *= {b}; {a} *= {a}; {a} -= 0.1; {a} /= 2 + {b} ** 2; {a} **= 2
    {a} = {b}[{i}]; {a} = {b}[{i}, {j}]; {a} = {b}[{i}:]; {a} = {b}[::-1]; {a} = {b}[..., {i}]
    {a} = {b}[None]; {a} = {b}[[{i}, {j}]]; {a} = {b}[{b} > 0.1]; {a} = {b}[...]; {a} = {b}[()]
    {a} = {b}[{i}, :, [{j}, 0]]; {a} = {b}[np.argmax({c}) % 2]; {a} = {b}.flat[{i}]
    {a}[{i}] = {b}; {a}[{i}] += {b}; {a}[{i}:] *= 1.5; {a}[...] = {b}; {a}[[{i}, {i}]] += 0.2
    {a}[{a} < 0.2] = 0.37; {a}[{i}], {a}[{j}] = {a}[{j}], {a}[{i}]; {a}[1:] = {a}[:-1]
    {a}[{i}, :, [{j}, {j} - 1]] = {b}[..., 0]; {a}.flat[: len({a})] = {b}
    {a}[:].fill(0.7); {a}[:].sort()
    {a} = {b}.T; {a} = {b}.copy().reshape(-1); {a} = {b}.reshape({b}.shape + (1,))
    {a} = {b}.flatten(); {a} = {b}.squeeze(); {a} = {b}.swapaxes(0, -1); {a} = {b}.transpose(1, 0)
    {a} = {b}.sum({i}); {a} = {b}.mean(); {a} = {b}.var({i}); {a} = ({b} + {c}).std()
    {a} = {b}.max({i})
    {a} = {b}.cumsum(); {a} = {b}.dot({c}); {a} = {b} @ {c}; {a} = {b}.clip(-0.45, 0.55)
    {a} = {b} / {b}.size; {a} = {b} * len({c}); {a} = {b}.repeat(2); {a} = {b}.astype(float)
    {a} = {b}.diagonal(); {a} = np.split({b}, [1])[{i}]; {a} = np.flip({b})
    {a} = np.zeros_like({b}) + 1
    {a} = np.where({b} > 0.1, {b}, {c}); {a} = np.stack([{b}, {c}]); {a} = sum({b}); {a}, {b} = {c}
    {a} = np.array([{b}, {c}]) * {a}; {a} = np.mean([{b}.sum(), {c}.sum()])
    np.multiply({b}, 2, out={a})
    {a} = {b} if {c}.sum() > 0.1 else {c}; {a} = {b} * np.isscalar({c}); np.fill_diagonal({a}, 0.3)
    {a} = np.full(np.shape({b}), 0.2); {a} = np.eye(2) * 0.8; {a} = np.array([0.1, -0.6])
    {a} = np.cos(np.arange(4.0)).reshape(2, 2); {a} = OUTER.copy(); {a} = OUTER.dot({b})
    {a} = np.asarray({b}, float); {a} = np.array([[{b}.sum(), 0.5], [0, {c}.max()]])
    {a} = np.float64(0.2) + math.sin({b}.sum()); {a} = float({b}.mean()) * {c}
"""
STATEMENTS = [text.strip() for text in STATEMENTS.strip().replace("\n", ";").split(";")]
NAMES = ["x", "v", "cube", "number", "spare"]
START = {
    "x": np.array([[0.31, -0.72], [0.58, 0.44]]),
    "v": np.array([0.93, -0.15]),
    "cube": np.sin(np.arange(1.0, 9.0)).reshape(2, 2, 2),
    "number": np.float64(0.67),
}
DIRECTION = {name: np.cos(3.0 * np.arange(x.size)).reshape(x.shape) for name, x in START.items()}


def run(program, arguments):
    return total(define(program)(**arguments, spare=arguments["x"]))


def define(program):
    names = {"np": np, "math": math, "OUTER": np.array([[0.2, -0.4], [0.9, 0.6]])}
    exec("\n    ".join([f"def f({', '.join(NAMES)}):", *program, "return locals()"]), names)
    return names["f"]


def total(names):
    parts = [np.ravel(names[name]) for name in NAMES]
    return sum(np.sum(np.sin(x) * np.cos(i + np.arange(x.size))) for i, x in enumerate(parts))


def moved(step):
    return {name: x + step * DIRECTION[name] for name, x in START.items()}


@st.composite
def programs(draw):
    rng, program = np.random.default_rng(draw(st.integers(0, 10**6))), []
    for _ in range(draw(st.integers(5, 25))):
        variables = dict(zip("abc", rng.choice(NAMES, 3)))
        statement = rng.choice(STATEMENTS).format(
            **variables, **dict(zip("ij", rng.integers(-1, 2, 2)))
        )
        try:
            with warnings.catch_warnings(action="error"):
                run([*program, statement], moved(0))
        except (TypeError, ValueError, IndexError, AttributeError, Warning):
            continue
        program.append(statement)
    return program


@settings(max_examples=300)
@given(programs())
def test_a_program_has_the_same_value_and_the_right_slope(program):
    f = define(program)
    value, gradient = mg.value_and_grad(lambda p: total(f(**p, spare=p["x"])))(moved(0))
    assert value == pytest.approx(run(program, moved(0)), rel=1e-11, abs=1e-12)
    slope = sum(np.sum(gradient[name] * DIRECTION[name]) for name in START)
    measured = (run(program, moved(1e-7)) - run(program, moved(-1e-7))) / 2e-7
    assert slope == pytest.approx(measured, rel=1e-4, abs=1e-5)
