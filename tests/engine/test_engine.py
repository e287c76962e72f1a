"""What an op may be, and the one place where all array computations can be seen."""

import gc
import inspect
import weakref
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from helpers import leaf, source
from minigrad import nn, optim
from minigrad.engine import backward
from minigrad.engine.node import Node
from minigrad.ops.op import Op, Results, elementwise, observer, unobserved


def test_the_docs_show_the_real_walk():
    page = (Path(__file__).parents[2] / "docs" / "how-it-works.md").read_text(encoding="utf-8")
    assert inspect.getsource(backward.walk) in page
    assert len(Node.__slots__) <= 10


@pytest.mark.parametrize("name", ["at", "ctx", "indices"])
def test_an_op_may_name_its_settings_as_it_likes(name):
    shifted = elementwise("shifted", lambda x, **k: x * k[name], lambda g, out, x, **k: g * k[name])
    x = leaf(np.ones(100))
    shifted(x, **{name: 0.5}).sum().backward()
    assert x.grad.tolist() == [0.5] * 100


def test_an_array_is_an_input_and_is_freed(no_collector):
    scaled = elementwise("scaled", lambda x, by: x * by, lambda g, out, x, by: g * by)
    x = leaf(np.ones(100))
    with pytest.raises(TypeError, match="make it an input"):
        scaled(x, by=np.ones(100))
    y = scaled(x, np.ones(100)).sum()
    held = weakref.ref(y._node.inputs[0].values[1])
    y.backward()
    assert held() is None and not gc.isenabled()


def sin_cos_vjp(g, out, x):
    contributions = [a * b for a, b in zip(g, (out[1], -out[0])) if a is not None]
    return sum(contributions[1:], contributions[0])


sin_cos = Op("sin_cos", lambda x: Results([np.sin(x), np.cos(x), np.int64(x > 0)]), sin_cos_vjp)


@pytest.mark.parametrize(
    ("f", "derivatives"),
    [
        (lambda s, c, n: s, [np.cos(0.5), -np.sin(0.5), -np.cos(0.5)]),
        (lambda s, c, n: c * n, [-np.sin(0.5), -np.cos(0.5), np.sin(0.5)]),
        (lambda s, c, n: s * c, [np.cos(1), -2 * np.sin(1), -4 * np.cos(1)]),
    ],
    ids=source,
)
def test_an_op_with_several_results(f, derivatives):
    x = leaf(0.5)
    results = sin_cos(x)
    assert [y.requires_grad for y in results] == [True, True, False]
    y = f(*results)
    for expected in derivatives:
        (y,) = mg.autograd.grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(expected)


def test_an_observer_sees_all_of_a_training_step():
    """What it saw, run again from other inputs, must give the weights of a real step on those."""

    def make(seed):
        mg.manual_seed(seed)
        model, x = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)), mg.randn(2, 5, 3)
        optimizer = optim.Adam(model.parameters(), lr=0.1)

        def step():
            optimizer.zero_grad()
            out = model(x.view(10, 3)[1:]).T * 1
            out[0] = out[1].sin()
            out.square().mean().backward()
            optimizer.step()

        step()
        state = [t for entry in optimizer.state.values() for t in entry.values() if t.ndim]
        tensors = [x, *model.parameters(), *state]
        return step, lambda: [t._array() for t in tensors]

    def watch(op, values, args):
        # Each result is a new object, so that it is known again by its `id`.
        out = unobserved(
            op, [values[0].copy(), *values[1:]] if op.kind == "write" else values, args
        )
        seen.append((op, values, args, out := out.view() if type(out) is np.ndarray else out))
        return out

    (step, arrays), (other_step, other_arrays), seen = make(0), make(1), []
    before = arrays()
    replayed = dict(zip(map(id, before), other_arrays()))
    observer.run(watch, step)
    for op, values, args, out in seen:
        inputs = [replayed.get(id(x), x) for x in values]
        replayed[id(out)] = op.run(
            [np.copy(inputs[0]), *inputs[1:]] if op.kind == "write" else inputs, args
        )
    other_step()
    for found, expected in zip(arrays()[1:], other_arrays()[1:], strict=True):
        np.testing.assert_allclose(replayed[id(found)], expected, rtol=1e-9, atol=1e-15)
