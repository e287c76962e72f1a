"""Every primitive, over random shapes and both float types, against finite differences."""

import importlib
import math
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad as mg
from minigrad import ops
from minigrad.ops import (
    activation,
    algebra,
    arithmetic,
    loss,
    memory,
    reduce,
    select,
    shape,
    window,
)
from minigrad.ops.op import Op, result
from minigrad.tensors.arguments import to_dims


class Draw:
    """Draws an op's arguments. Hypothesis picks shapes; the numbers keep clear of kinks."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
        # Each number comes from a cell of its own, so that no two are close.
        self.cells = self.rng.permutation(4000)

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def shape(self, min_dims=0, max_dims=3, min_side=0):
        return self.draw(
            hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=3)
        )

    def shapes(self, count):
        return self.draw(
            hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, min_side=0, max_side=3)
        ).input_shapes

    def array(self, size, low=0.2, high=1.2, signed=True):
        cells, self.cells = np.split(self.cells, [math.prod(size)])
        values = low + (high - low) * (cells.reshape(size) + 0.5) / 4000
        return np.asarray(values * self.rng.choice([-1, 1], size) if signed else values)

    def dim(self, ndim):
        return self.draw(st.integers(0, ndim - 1))

    def dims(self, size):
        chosen = self.draw(st.none() | hnp.valid_tuple_axes(len(size)))  # negative ones too
        return to_dims("test", chosen, size)

    def index(self, size):
        if size and all(size) and self.pick(True, False):
            shapes = hnp.array_shapes(max_dims=2, max_side=3)
            return self.draw(hnp.integer_array_indices(size, result_shape=shapes))
        if size and self.pick(True, False, False):
            return (self.rng.random(size[: self.dim(len(size)) + 1]) < 0.5,)
        return self.basic_index(size)

    def basic_index(self, size):
        at = self.draw(hnp.basic_indices(size, allow_newaxis=True))
        return at if isinstance(at, tuple) else (at,)

    def window(self, pad=1):
        def pair(low, high):
            return tuple(self.draw(st.integers(low, high)) for _ in range(2))

        return window.Window(pair(1, 2), pair(1, 2), pair(1, 2), pair(0, pad), pair(0, pad))

    def images(self, channels):
        return self.array((self.pick(0, 1, 2), channels, self.pick(3, 4), self.pick(3, 4)))


def unary(args=None, **range_):
    return lambda d: ([d.array(d.shape(), **range_)], args or {})


def binary(first=None, second=None):
    def case(d):
        a, b = d.shapes(2)
        return [d.array(a, **first or {}), d.array(b, **second or {})], {}

    return case


def along(min_side=0, keepdim=True, **args):
    def case(d):
        size = d.shape(min_side=min_side, min_dims=min_side // 2)
        extra = {"keepdim": d.pick(True, False)} if keepdim else {}
        chosen = {name: d.pick(*choices) for name, choices in args.items()}
        return [d.array(size)], {"dim": d.dims(size), **extra, **chosen}

    return case


def one_dim(min_side=0, **args):
    def case(d):
        size = d.shape(min_dims=1, min_side=min_side)
        return [d.array(size)], {"dim": d.dim(len(size)), **args}

    return case


def paired(*ranges, **args):
    def case(d):
        reduction = d.pick("mean", "sum", "none")
        size = d.shape(min_side=reduction == "mean")
        return [d.array(size, **range_) for range_ in ranges], {"reduction": reduction, **args}

    return case


def masks(count):
    return lambda d: ([np.asarray(d.array(size) > 0) for size in d.shapes(count)], {})


def classes(d):
    rows, count = d.pick(1, 2, 3), d.pick(1, 2, 3)
    inputs = [d.array((rows, count)), d.rng.integers(count, size=rows)]
    return inputs, {"reduction": d.pick("mean", "sum", "none")}


def where(d):
    mask, a, b = map(d.array, d.shapes(3))
    return [np.asarray(mask > 0), a, b], {}


def index(d):
    size = d.shape()
    return [d.array(size)], {"at": d.basic_index(size)}


def take(d):
    size = d.shape()
    at, arrays = select.split_index(d.index(size))
    return [d.array(size), *arrays], {"at": at}


def assign(d):
    (x, *arrays), args = take(d)
    size = select.take(x, *arrays, **args).shape
    return [x, d.array(size[d.dim(len(size) + 1) :]), *arrays], args


def last_writes(d):
    (x, *arrays), args = take(d)
    return arrays or [np.array([0, 0])], {
        "at": args["at"] if arrays else (select.ARRAY,),
        "shape": x.shape if arrays else (1,),
    }


def scatter(d):
    size = d.shape()
    indices = [d.index(size) for _ in range(d.pick(1, 2, 3))]
    parts = [(d.array(np.empty(size)[at].shape), *select.split_index(at)) for at in indices]
    inputs = [x for piece, _, arrays in parts for x in (piece, *arrays)]
    return inputs, {"indices": [at for _, at, _ in parts], "shape": size}


def reshape(d):
    size = d.shape()
    return [d.array(size)], {"shape": d.pick(size[::-1], (math.prod(size),), (1, *size))}


def permute(d):
    size = d.shape()
    return [d.array(size)], {"dims": tuple(d.draw(st.permutations(range(len(size)))))}


def expand(d):
    a, b = d.shapes(2)
    return [d.array(a)], {"shape": np.broadcast_shapes(a, b)}


def cat(d):
    size = d.shape(min_dims=1)
    dim = d.dim(len(size))
    sizes = [(*size[:dim], d.pick(0, 1, 2), *size[dim + 1 :]) for _ in range(d.pick(1, 2, 3))]
    return list(map(d.array, sizes)), {"dim": dim}


def stack(d):
    size = d.shape()
    return [d.array(size) for _ in range(d.pick(1, 2, 3))], {"dim": d.dim(len(size) + 1)}


def matmul(d):
    sizes = hnp.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=2, min_side=0, max_side=3
    )
    return list(map(d.array, d.draw(sizes).input_shapes)), {}


def linear(d):
    size, out = d.shape(min_dims=1), d.pick(0, 1, 2)
    return [d.array(size), d.array((out, size[-1])), d.array((out,))][: d.pick(2, 3)], {}


def einsum(d):
    sides = {letter: d.pick(0, 1, 2, 3) for letter in "ijk"}
    terms = d.draw(st.lists(st.text("ijk", max_size=3), min_size=1, max_size=3))
    letters = d.draw(st.permutations(sorted(set("".join(terms)))))
    output = "".join(letters[: d.dim(len(letters) + 1)])
    inputs = [d.array(tuple(sides[letter] for letter in term)) for term in terms]
    return inputs, {"equation": f"{','.join(terms)}->{output}"}


def solve(d):
    (a, b), n = d.shapes(2), d.pick(1, 2, 3)
    return [d.array((*a, n, n)) + 4 * np.eye(n), d.array((*b, n, d.pick(1, 2)))], {}


def conv2d(d):
    frame, groups, each = d.window(), d.pick(1, 2), d.pick(1, 2)
    inputs = [d.images(groups * each), d.array((2, each, *frame.size)), d.array((2,))]
    return inputs[: d.pick(2, 3)], {"window": frame, "groups": groups}


def fold(d):
    x, frame = d.images(2), d.window()
    patches = window.unfold(x, window=frame, fill=0)
    return [d.array(patches.shape)], {"window": frame, "shape": x.shape}


def winners(d):
    x, frame = d.images(2), d.window(pad=0)
    return [x, window.max_pool2d(x, window=frame)], {"window": frame}


POSITIVE = {"signed": False}
CHANCE = {"low": 0.1, "high": 0.9, "signed": False}
INSIDE = {"low": 0.1, "high": 0.8}
STEP = ({"low": 2.1, "high": 2.9}, {"low": 1, "high": 1.01})  # the quotient stays off an integer
A = arithmetic

TABLE = [
    (
        [A.add, A.sub, A.mul, A.div, A.atan2, A.hypot, activation.logaddexp, activation.dropout],
        binary(),
    ),
    ([A.maximum, A.minimum, A.clamp_min, A.clamp_max], binary()),
    ([A.eq, A.ne, A.lt, A.le, A.gt, A.ge], binary()),
    ([A.pow], binary(POSITIVE)),
    ([A.floor_divide, A.remainder], binary(*STEP)),
    ([A.and_, A.or_, A.xor], masks(2)),
    ([A.invert], masks(1)),
    ([A.neg, A.square, A.exp, A.expm1, A.sin, A.cos, A.tan, A.atan, A.sinh, A.cosh], unary()),
    ([A.tanh, A.sign, A.abs, A.isnan, A.isfinite, shape.clone], unary()),
    ([A.sqrt, A.log, A.log1p, A.log2, A.log10], unary(**POSITIVE)),
    ([A.asin, A.acos, A.asinh, A.atanh], unary(**INSIDE)),
    ([activation.relu, activation.sigmoid, activation.normal_cdf], unary(high=4)),
    ([activation.gelu, activation.gelu_tanh], unary(high=4)),
    ([activation.leaky_relu], unary({"slope": 0.1})),
    ([activation.softplus], unary({"beta": 2.0, "threshold": 1.4})),
    ([shape.cast], unary({"dtype": np.float64})),
    ([shape.reshape], reshape),
    ([shape.permute, shape.transpose], permute),
    ([shape.expand, shape.broadcast], expand),
    ([shape.cat], cat),
    ([shape.stack], stack),
    ([select.where, select.masked_fill, select.tril, select.triu], where),
    ([select.index], index),
    ([select.take, select.gather, select.embedding, select.max_along, select.min_along], take),
    ([select.last_writes], last_writes),
    ([memory.copy, memory.contiguous], unary()),
    ([A.add_scaled], lambda d: (list(map(d.array, (*d.shapes(2), ()))), {})),
    ([select.constant_in], lambda d: (paired({}, {})(d)[0], {})),
    ([select.assign], assign),
    ([select.scatter], scatter),
    ([reduce.sum, reduce.prod, reduce.any, reduce.all], along()),
    ([reduce.mean, reduce.max, reduce.min, reduce.logsumexp], along(1)),
    ([reduce.norm], along(p=[2, 3, 1.5])),
    ([reduce.var, reduce.std], along(2, correction=[0, 1])),
    ([reduce.softmax, reduce.log_softmax, reduce.center], along(keepdim=False)),
    ([reduce.layer_norm, reduce.batch_norm], along(keepdim=False, eps=[0.01])),
    ([reduce.cumsum], one_dim()),
    ([reduce.argmax, reduce.argmin], one_dim(1, keepdim=False)),
    ([algebra.matmul], matmul),
    ([algebra.linear], linear),
    ([algebra.einsum], einsum),
    ([algebra.solve], solve),
    ([window.conv2d], conv2d),
    ([window.unfold], lambda d: ([d.images(2)], {"window": d.window(), "fill": 0})),
    ([window.fold], fold),
    ([window.max_pool2d], lambda d: ([d.images(2)], {"window": d.window(pad=0)})),
    ([window.winners], winners),
    ([loss.mse_loss, loss.l1_loss], paired({}, {})),
    ([loss.smooth_l1_loss], paired({}, {}, beta=0.700125)),
    ([loss.binary_cross_entropy], paired(CHANCE, CHANCE)),
    ([loss.binary_cross_entropy_with_logits], paired({}, CHANCE, POSITIVE)),
    ([loss.one_hot], lambda d: (classes(d)[0], {})),
    ([loss.nll_loss, loss.cross_entropy], classes),
]
CASES = {op: case for group, case in TABLE for op in group}


def test_every_primitive_is_in_the_table():
    modules = [f"minigrad.ops.{module.name}" for module in pkgutil.iter_modules(ops.__path__)]
    found = [x for name in modules for x in vars(importlib.import_module(name)).values()]
    computing = {
        x for x in found if isinstance(x, Op) and x.kind not in ("exit", "write", "random")
    }
    assert computing - {result, memory.unravel} == set(CASES)


def is_float(array):
    return array.dtype.kind == "f"


def derivatives(op, inputs, args, upstream, directions):
    """The gradient of `sum(upstream * op(...))`, and the gradient of its slope in `directions`."""
    tensors = [mg.tensor(x, requires_grad=is_float(x)) for x in inputs]
    out = op(*tensors, **args)
    g = mg.tensor(upstream, out.dtype, requires_grad=True)
    floats = [x for x in tensors if x.requires_grad]
    out.backward(g, retain_graph=True)
    recorded = mg.autograd.grad(out, floats, g, create_graph=True)
    slope = sum((grad * v).sum() for grad, v in zip(recorded, directions)) + 0 * g.sum()
    second = mg.autograd.grad(slope, [*floats, g], materialize_grads=True)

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
    out = op(*[mg.tensor(x, requires_grad=is_float(x)) for x in inputs], **args)
    assert out.requires_grad == op.differentiable
    if not op.differentiable:
        np.testing.assert_array_equal(out.numpy(), op.forward(*inputs, **args), strict=True)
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

    def slope(f, h=1e-6):
        with np.errstate(all="ignore"):
            return (f(moved(h)) - f(moved(-h))) / (2 * h)

    def gradient(xs):
        grads, _ = derivatives(op, xs, args, upstream, directions)
        return np.concatenate(grads, axis=None)

    tolerance = 1e-6 if dtype == np.float64 else 2e-3
    close = {"rtol": tolerance, "atol": tolerance}
    forward = slope(lambda xs: op.forward(*xs, **args))
    along_directions = sum(np.sum(grad * v) for grad, v in zip(first, directions))
    np.testing.assert_allclose(along_directions, np.sum(upstream * forward), **close)
    np.testing.assert_allclose(np.concatenate(second[:-1], axis=None), slope(gradient), **close)
    np.testing.assert_allclose(second[-1], forward, **close)
