"""What the arrows say: local derivatives, contributions and the order of operands. And views."""

import collections
import json
import math
import re

import numpy as np
import pytest

import minigrad as mg
from helpers import Scale
from minigrad.viz.rendering import render


def weight(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def contributions(picture):
    """Each arrow's local derivative, the gradient that arrives, and their product."""
    found = re.findall(r"(∂\S+) = \S+, so #\d+ gets (\S+) × (\S+) = (\S+)", str(picture))
    return {name: tuple(map(float, numbers)) for name, *numbers in found}


@pytest.mark.parametrize("when", ["before", "retained", "freed"])
def test_each_arrow_has_its_local_derivative_and_signed_contribution(when):
    a = weight(2.0, "a")
    y = (7 / a + a**3) * 1.5
    if when != "before":
        y.backward(retain_graph=when == "retained")
    picture = mg.draw(y)
    for text in str(picture), picture.source:
        assert "v1 = 7 / a" in text and "∂v1/∂a = -1.75" in text
        assert "-1.75 × 1.5 = -2.625" in text and "12 × 1.5 = 18" in text
        assert "-2.625 + 18 = 15.38" in text
    assert 'tooltip="grad -2.625"' in picture.source


def test_the_numbers_are_those_of_calculus():
    x, w = weight(0.5, "x"), weight([-3.0], "w")
    assert contributions(mg.draw((x * w).tanh())) == {
        "∂v1/∂x": pytest.approx((-3, 1 / math.cosh(1.5) ** 2, -3 / math.cosh(1.5) ** 2), 1e-3),
        "∂v1/∂w": pytest.approx((0.5, 1 / math.cosh(1.5) ** 2, 0.5 / math.cosh(1.5) ** 2), 1e-3),
        "∂v2/∂v1": pytest.approx((1 / math.cosh(1.5) ** 2, 1, 1 / math.cosh(1.5) ** 2), 1e-3),
    }


def test_a_local_derivative_shows_where_no_gradient_arrives():
    assert contributions(mg.draw(weight(3.0, "x") ** 2 * 0))["∂v1/∂x"] == (6, 0, 0)


def test_no_local_derivative_is_made_up_for_a_freed_function():
    x = weight(3.0, "x")
    y = Scale.apply(x, 2.0) + x.exp()
    assert contributions(mg.draw(y))["∂v1/∂x"] == (2, 1, 2)
    y.backward()
    after = contributions(mg.draw(y))
    assert "∂v1/∂x" not in after and after["∂v2/∂x"][0] == pytest.approx(math.exp(3), 1e-3)


def test_one_op_may_use_a_value_twice():
    x = weight(3.0, "x")
    assert "grad  3 + 3 - 1 = 5" in str(mg.draw(x * x - x))


def test_made_up_names_avoid_the_users():
    assert "v3 = v1 * v2" in str(mg.draw(weight(1.0, "v1") * weight(2.0)))


def test_a_graph_of_matrices_keeps_its_arrows_plain():
    picture = mg.draw((weight([[1.0, -2.0]]).exp() * mg.tensor([[-1.0, 1.0]])).sum())
    assert "∂" not in picture.source
    assert 'tooltip="grad -1 to 1"' in picture.source


@pytest.mark.parametrize(
    ("function", "formula", "roles"),
    [
        (lambda a, b: b - a, "b - a", ["left operand", "right operand"]),
        (lambda a, b: b / a, "b / a", ["numerator", "denominator"]),
        (lambda a, b: b**a, "b ** a", ["base", "exponent"]),
        (lambda a, b: b @ a, "b @ a", ["left operand", "right operand"]),
    ],
)
def test_operand_order_is_plain(function, formula, roles):
    a, b = weight([[1.0, 2.0], [3.0, 4.0]], "a"), weight([[5.0, 6.0], [7.0, 8.0]], "b")
    picture = mg.draw(a + function(a, b))
    assert formula in str(picture) and formula in picture.source
    for name, role in zip("ba", roles):
        (box,) = re.findall(rf"(n\d+) \[.*<b>{name}</b>", picture.source)
        assert re.search(rf"{box} -> .*{role}", picture.source)


def test_a_mask_reads_as_a_sentence():
    scores = weight([1.0, 2.0], "scores")
    picture = mg.draw(scores.masked_fill(scores > 1, -mg.inf).softmax(0))
    assert "-inf where mask, else scores" in str(picture)


def test_backward_ops_are_set_apart():
    x = weight(2.0, "x")
    (derivative,) = mg.autograd.grad(x.exp().sin(), x, create_graph=True)
    picture = mg.draw(derivative.tanh())
    inside = re.findall(r"^  #\d+ (\w+)", str(picture), re.MULTILINE)
    outside = re.findall(r"^#\d+ (\w+)", str(picture), re.MULTILINE)
    assert str(picture).count("[backward pass]") == 1 and "backward pass" in picture.source
    assert "cos" in inside and {"x", "exp", "tanh"} <= set(outside)
    assert "backward" not in str(mg.draw(x.exp().sin()))


@pytest.mark.parametrize(("rankdir", "axis", "sign"), [("LR", 0, 1), ("TB", 1, -1)])
def test_the_direction_of_flow(rankdir, axis, sign):
    source = mg.draw(weight(1.0).sin().cos(), rankdir=rankdir).source
    nodes = json.loads(render(source, "json0", 30))["objects"]
    first, second, third = (sign * float(node["pos"].split(",")[axis]) for node in nodes)
    assert first + 50 < second < third - 50


@pytest.mark.parametrize("backward", [False, True])
def test_the_forward_view_has_no_gradients(backward):
    w = weight([1.0] * 100, "w")
    y = (7 / w.sum()).sin()
    if backward:
        y.backward()
    picture = mg.draw(y, gradients=False)
    assert "value 0.07" in str(picture)
    assert "grad" not in str(picture) + picture.source.replace("minigrad", "")


def test_several_outputs():
    w = weight([1.0, 2.0], "w")
    scores, other = w * 3, mg.tensor(5.0)
    text = " ".join(str(mg.draw({"scores": scores, "loss": scores.sum(), "n": other})).split())
    assert "scores = mul w * 3 (2,) from #1 output value 3, 6 grad 1, 1" in text
    assert "loss = sum" in text and "n = input" in text
    assert "Gradients are those of loss." in text and scores.name is None
    text = " ".join(str(mg.draw((w.sum(), w.prod()))).split())
    assert "output 0 value 3 grad 1" in text and "output 1 value 2 " in text
    assert "value 1, 2 grad 1, 1" in text
    pair = collections.namedtuple("Pair", "mean spread")(w.mean(), w.std())
    assert "spread = " in str(mg.draw(pair))


def test_an_output_outlasts_a_summary():
    y = weight(1.0)
    for step in range(200):
        y = y.sin()
        if step == 100:
            middle = y
    assert "middle = sin" in str(mg.draw({"y": y, "middle": middle}, fold=False, max_nodes=12))
    assert "middle = sin" in str(mg.draw({"y": y, "middle": middle}))


@pytest.mark.parametrize("output", [(), {}, [mg.ones(1), 2.0], {"a": [mg.ones(1)]}])
def test_bad_outputs_are_named(output):
    with pytest.raises(TypeError, match="tuple or dict"):
        mg.draw(output)


def test_an_array_under_a_transform_can_be_drawn():
    pictures = []

    def f(x):
        pictures.append(mg.draw(y := np.sin(x) * x))
        return y

    assert mg.grad(f)(2.0) == pytest.approx(2 * math.cos(2) + math.sin(2))
    assert "-0.8323 + 0.9093 = 0.077" in str(pictures[0])


def test_a_transform_adds_no_copies_to_the_picture():
    picture = mg.draw({"derivative": mg.grad(lambda x: x.sin())(weight(2.0, "x"))})
    assert (
        "clone" not in str(picture) and "cos(x)" in str(picture) and "derivative = " in str(picture)
    )
    assert f"grad  {-math.sin(2):.4g}" in str(picture)


def test_the_result_of_a_compiled_step_says_that_it_has_no_graph():
    pytest.importorskip("llvmlite")
    w = weight(2.0, "w")

    @mg.compile
    def step():
        (loss := w * w).backward()
        return loss

    # The first calls are traced, and those are ordinary calls with a graph.
    text = str(mg.draw([step() for _ in range(4)][-1]))
    assert "No graph: a function under mg.compile" in text and "mul()" not in text
