"""How to draw each op's arguments. Each module here has a `TABLE` of ops and their cases."""

import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from minigrad.ops import window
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


POSITIVE = {"signed": False}
PROBABILITY = {"low": 0.1, "high": 0.9, "signed": False}
INSIDE = {"low": 0.1, "high": 0.8}
