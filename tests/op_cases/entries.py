"""Cases for elementwise ops, shapes and selections."""

import math

import numpy as np
from hypothesis import strategies as st

from minigrad.ops import activation, erf, memory, select, shape
from minigrad.ops import arithmetic as A
from op_cases import INSIDE, POSITIVE, binary, one_dim, paired, unary


def masks(count):
    return lambda d: ([np.asarray(d.array(size) > 0) for size in d.shapes(count)], {})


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


STEP = ({"low": 2.1, "high": 2.9}, {"low": 1, "high": 1.01})  # the quotient stays off an integer


TABLE = [
    (
        [A.add, A.sub, A.mul, A.div, A.atan2, A.hypot, activation.logaddexp, activation.dropout],
        binary(),
    ),
    ([A.maximum, A.minimum, A.clamp_min, A.clamp_max], binary()),
    ([A.eq, A.ne, A.lt, A.le, A.gt, A.ge], binary()),
    ([A.pow], binary(POSITIVE)),
    ([A.floor_divide, A.remainder, A.fmod], binary(*STEP)),
    ([A.and_, A.or_, A.xor], masks(2)),
    ([A.invert], masks(1)),
    ([A.neg, A.square, A.exp, A.expm1, A.sin, A.cos, A.tan, A.atan, A.sinh, A.cosh], unary()),
    (
        [A.tanh, A.sign, A.abs, A.isnan, A.isfinite, A.isinf, erf.erf, erf.erfc, shape.clone],
        unary(),
    ),
    ([A.sqrt, A.rsqrt, A.log, A.log1p, A.log2, A.log10], unary(**POSITIVE)),
    ([A.asin, A.acos, A.asinh, A.atanh], unary(**INSIDE)),
    ([shape.cast], unary({"dtype": np.float64})),
    ([shape.reshape], reshape),
    ([shape.permute, shape.transpose], permute),
    ([shape.expand, shape.broadcast], expand),
    ([A.acosh], unary(low=1.2, high=3, signed=False)),
    ([A.floor, A.ceil, A.trunc, A.round], unary(low=1.1, high=1.4)),
    ([shape.roll], lambda d: ([d.array(d.shape(2))], {"shifts": (1, -2), "dims": (0, 1)})),
    ([select.diagonal], lambda d: ([d.array(d.shape(0, 1) + (d.pick(0, 1, 3),) * 2)], {})),
    ([select.argsort], one_dim(down=True)),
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
]
