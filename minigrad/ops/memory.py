"""Ops that do no arithmetic: they copy, overwrite or draw values, or hand them to Python.

They are ops so that an observer sees them too.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from minigrad.ops import kernels, select
from minigrad.ops.op import Args, Array, Op, Results, unchanged

Steps: TypeAlias = Sequence[tuple[Op, Args]]
"""The view ops that lead from an array to a view of it."""


def _write(memory: Array, value: Array, *arrays: Array, steps: Steps, at: select.Index) -> Array:
    view = memory
    for op, args in steps:
        view = op.forward(view, **args)
    view[select.join_index(at, arrays)] = value
    return memory


def _contiguous(x: Array) -> Array:
    return x if x.ndim and x.flags.c_contiguous else np.copy(x, order="C")


def _number(x: Array, dtype: np.dtype[np.generic]) -> Array:
    return dtype.type(x) if isinstance(x, int | float) else x.astype(dtype)


copy = select.copy
contiguous = Op("contiguous", _contiguous, unchanged, kind="move")
number = Op("number", _number, promotes=False)
"""A Python number as a tensor's entry."""
write = Op("assign", _write, kind="write", needs=select.assign.needs)
unravel = Op("unravel", lambda positions, shape: Results(np.unravel_index(positions, shape)))
sample = Op("sample", lambda rng, *xs, draw: draw(rng, *xs), kind="random", promotes=False)
"""`draw(rng, *xs)`. A draw is an input of the op that uses it, so that op can be run again."""

item = Op("item", lambda x: x.item(), kind="exit")
read = Op("read", lambda x, as_numbers=False: x, kind="exit")
# Made through a buffer, the array is the base of its own views, so it lives while any does.
export = Op("export", lambda x: np.asarray(x.data), kind="exit")
all_finite = Op("all_finite", lambda *xs: all(map(kernels.all_finite, xs)), kind="exit")


def _in_range(labels: Array, count: int) -> bool:
    if type(labels) is np.ndarray and labels.size:
        unsigned = labels.view(np.uint64)  # a negative number reads as huge, so one pass will do
        return bool(unsigned.item(unsigned.argmax()) < count)
    return not np.any((labels < 0) | (labels >= count))


in_range = Op("in_range", _in_range, kind="exit")
"""Whether all of an array of int64 is from 0 to `count` - 1."""
