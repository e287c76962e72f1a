"""Every primitive, over random shapes and both float types, against finite differences."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
import op_cases
from minigrad import ops
from minigrad.ops import memory
from minigrad.ops.op import Op, Results, result
from op_cases import Draw


def modules(package):
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(module.name) for module in found]


CASES = {op: case for module in modules(op_cases) for group, case in module.TABLE for op in group}


def test_every_primitive_is_in_the_table():
    found = [x for module in modules(ops) for x in vars(module).values()]
    computing = {
        x for x in found if isinstance(x, Op) and x.kind not in ("exit", "write", "random")
    }
    assert computing - {result, memory.unravel, memory.number} == set(CASES)


def is_float(array):
    return array.dtype.kind == "f"


def joined(out):
    """An op's result, or its several results in one vector."""
    return np.concatenate([part.reshape(-1) for part in out]) if type(out) is Results else out


def derivatives(op, inputs, args, upstream, directions):
    """The gradient of `sum(upstream * op(...))`, and that of its dot product with `directions`."""
    tensors = [mg.tensor(x, requires_grad=is_float(x)) for x in inputs]
    out = joined(op(*tensors, **args))
    g = mg.tensor(upstream, out.dtype, requires_grad=True)
    floats = [x for x in tensors if x.requires_grad]
    out.backward(g, retain_graph=True)
    recorded = mg.autograd.grad(out, floats, g, create_graph=True)
    along = sum((grad * v).sum() for grad, v in zip(recorded, directions)) + 0 * g.sum()
    second = mg.autograd.grad(along, [*floats, g], materialize_grads=True)

    for tensor, x in zip(tensors, inputs):
        np.testing.assert_array_equal(tensor.detach().numpy(), x, strict=True)
    for x, grad, twice in zip(floats, recorded, second):
        assert (x.grad.shape, x.grad.dtype) == (x.shape, x.dtype) == (twice.shape, twice.dtype)
        assert mg.allclose(grad, x.grad, rtol=1e3 * np.finfo(x.dtype).eps, atol=1e-6)
    return [x.grad.numpy() for x in floats], [x.numpy() for x in second]


@pytest.mark.parametrize("op", CASES, ids=lambda op: op.name)
@settings(max_examples=20)
@given(data=st.data())
def test_primitive(op, data):
    d = Draw(data)
    inputs, args = CASES[op](d)
    dtype = d.pick(np.float64, np.float32)
    inputs = [np.asarray(x, dtype if is_float(x) else None) for x in inputs]
    out = joined(op(*[mg.tensor(x, requires_grad=is_float(x)) for x in inputs], **args))
    assert out.requires_grad == op.differentiable
    if not op.differentiable:
        np.testing.assert_array_equal(out.numpy(), joined(op.forward(*inputs, **args)), strict=True)
        return
    assert out.dtype == args.get("dtype", dtype)

    upstream = np.asarray(d.rng.uniform(-1, 1, out.shape))
    directions = [d.rng.uniform(-1, 1, x.shape) for x in inputs if is_float(x)]
    first, second = derivatives(op, inputs, args, upstream, directions)

    def moved(step):
        steps = iter(directions)
        return [
            np.asarray(x.astype(float) + step * next(steps)) if is_float(x) else x for x in inputs
        ]

    def numerical(f, h=1e-6):
        with np.errstate(all="ignore"):
            return (f(moved(h)) - f(moved(-h))) / (2 * h)

    def gradient(xs):
        grads, _ = derivatives(op, xs, args, upstream, directions)
        return np.concatenate(grads, axis=None)

    tolerance = 1e-6 if dtype == np.float64 else 2e-3
    close = {"rtol": tolerance, "atol": tolerance}
    forward = numerical(lambda xs: joined(op.forward(*xs, **args)))
    along_directions = sum(np.sum(grad * v) for grad, v in zip(first, directions))
    np.testing.assert_allclose(along_directions, np.sum(upstream * forward), **close)
    np.testing.assert_allclose(np.concatenate(second[:-1], axis=None), numerical(gradient), **close)
    np.testing.assert_allclose(second[-1], forward, **close)


def test_relu_keeps_the_memory_order_that_a_convolution_chose():
    images = np.ones((2, 3, 4, 5)).transpose(3, 1, 0, 2)
    assert ops.activation.relu(images).strides == images.strides
