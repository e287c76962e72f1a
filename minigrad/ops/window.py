"""Ops that slide a window over images of shape (batch, channel, height, width).

Their results lie in memory as (height, channel, width, batch). Every copy then moves long runs of
entries, and the rows that a window covers form one matrix with no copy at all.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops import reduce
from minigrad.ops.kernels import add_up, all_finite, product
from minigrad.ops.op import Array, Op, Shape, ShapeError, Value
from minigrad.ops.select import where


class Window(NamedTuple):
    """A sliding window. Each field is a pair: for the height and for the width."""

    size: Shape
    stride: Shape
    dilation: Shape
    before: Shape  # the padding
    after: Shape

    def positions(self, shape: Shape) -> Shape:
        """How often the window fits into images of this shape, down and across."""
        counts = tuple(
            (before + n + after - gap * (size - 1) - 1) // stride + 1
            for n, size, stride, gap, before, after in zip(shape[2:], *self)
        )
        if min(counts) < 1:
            raise ShapeError(f"a window of size {self.size} does not fit. Pad the input.")
        return counts

    def overlaps(self, axis: int, length: int, count: int) -> Iterator[tuple[slice, slice]]:
        """For each entry along an axis: the positions at which it is off the padding, and the
        entries of the image that it covers there."""
        size, stride, gap, before, _ = (field[axis] for field in self)
        for offset in range(-before, size * gap - before, gap):
            first = max(-(offset // stride), 0)
            stop = max(min((length - 1 - offset) // stride + 1, count), first)
            start = first * stride + offset
            yield slice(first, stop), slice(start, start + (stop - first) * stride, stride)

    def taps(self, shape: Shape) -> Iterator[tuple[Any, Any]]:
        """The `overlaps` of each entry of the window, as indices into whole batches."""
        axes = map(self.overlaps, (0, 1), shape[2:], self.positions(shape))
        for rows, columns in itertools.product(*axes):
            yield (..., rows[0], columns[0]), (..., rows[1], columns[1])


def _images(like: Array, shape: Shape, fill: Any = 0) -> Array:
    """New images in this module's memory order. Any dimensions before the batch stay in front."""
    *front, batch, channels, height, width = shape
    block = np.empty_like(like, order="C", shape=(*front, height, channels, width, batch))
    images = block.swapaxes(-4, -1).swapaxes(-2, -1)
    images[...] = fill
    return images


def _unfold(x: Array, window: Window) -> Array:
    taps = list(window.taps(x.shape))
    patches = _images(x, (len(taps), *x.shape[:2], *window.positions(x.shape)))
    for patch, (at, source) in zip(patches, taps):
        patch[at] = x[source]
    return patches


def _fold(patches: Array, window: Window, shape: Shape) -> Array:
    out = _images(patches, shape)
    for patch, (at, target) in zip(patches, window.taps(shape)):
        out[target] += patch[at]
    return out


# Patches have the shape (window entry, batch, channel, row, column). Each op is the other's VJP.
unfold = Op("unfold", _unfold, lambda g, out, x, window: fold(g, window=window, shape=x.shape))
fold: Op = Op("fold", _fold, lambda g, out, x, window, shape: unfold(g, window=window))


def _max_pool2d(x: Array, window: Window) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    out = _images(x, (*x.shape[:2], *window.positions(x.shape)), lowest)
    for at, source in window.taps(x.shape):
        np.maximum(out[at], x[source], out=out[at])
    return out


def _winners(x: Array, out: Array, window: Window) -> Array:
    """Which entry of each window is its largest. Of equal ones it is the first, never padding."""
    taps, free = list(window.taps(x.shape)), np.ones_like(out, bool)
    hits, has_nan = _images(free, (len(taps), *out.shape)), np.isnan(out).any()
    for hit, (at, source) in zip(hits, taps):
        np.equal(x[source], out[at], out=hit[at])
        if has_nan:
            hit[at] |= np.isnan(x[source])
        hit &= free
        free ^= hit
    return hits


def _max_pool2d_vjp(g: Value, out: Value, x: Value, window: Window) -> Value:
    hits = winners(x, out, window=window)
    if type(g) is np.ndarray and all_finite(g.ravel("K")):  # a product is faster than `where`
        return fold(hits * _images(g, g.shape, g), window=window, shape=x.shape)
    return fold(where(hits, g, 0), window=window, shape=x.shape)


winners = Op("winners", _winners)
max_pool2d = Op("max_pool2d", _max_pool2d, _max_pool2d_vjp, picks=True)


class _Strips:
    """Padded images, unfolded along the width alone.

    That takes a fraction of the memory of whole patches, and still each row of a convolution is
    one matrix product per group.
    """

    def __init__(
        self, shape: Shape, counts: Shape, window: Window, groups: int, *operands: Array
    ) -> None:
        batch, channels, height, width = shape
        top, stride, gap = window.before[0], window.stride[0], window.dilation[0]
        span = gap * (window.size[0] - 1) + 1
        self.rows = [slice(i * stride, i * stride + span, gap) for i in range(counts[0])]
        total, depth = max(top + height, self.rows[-1].stop), channels // groups
        sizes = (groups, total, depth, window.size[1], counts[1], batch)
        block = np.zeros_like(operands[0], np.result_type(*operands), "C", shape=sizes)
        self.block = block.reshape(groups, total, depth * window.size[1], counts[1] * batch)
        self.columns = [
            (block[:, top : top + height, :, k, at], source)
            for k, (at, source) in enumerate(window.overlaps(1, width, counts[1]))
        ]

    def matrices(self, x: Array) -> Iterator[Array]:
        """Fill in the images. Then yield the patches of each row of positions, as columns."""
        groups, _, depth, length = self.block.shape
        lines = _lines(x, groups).swapaxes(0, 1)
        for column, source in self.columns:
            column[...] = lines[..., source, :]
        for rows in self.rows:
            patches = self.block[:, rows]
            yield patches.reshape(groups, patches.shape[1] * depth, length)


def _lines(x: Array, groups: int) -> Array:
    """Images as (height, group, channel, width, batch): a view, if `_images` made them."""
    batch, channels, height, width = x.shape
    block = x.transpose(2, 1, 3, 0).astype(x.dtype, order="C", copy=False)
    return block.reshape(height, groups, channels // groups, width, batch)


def _matrices(x: Array, groups: int) -> Array:
    """The `_lines` of a convolution's result, with a column for each position in a row."""
    lines = _lines(x, groups)
    return lines.reshape(*lines.shape[:3], x.shape[3] * len(x))


def _filters(weight: Array, groups: int) -> Array:
    return weight.swapaxes(1, 2).reshape(groups, len(weight) // groups, -1)


def _conv2d(x: Array, weight: Array, *bias: Array, window: Window, groups: int) -> Array:
    if x.shape[1] != weight.shape[1] * groups:
        raise ShapeError(f"expected {weight.shape[1] * groups} channels, not {x.shape[1]}")
    counts, dtype = window.positions(x.shape), np.result_type(x, weight, *bias)
    filters = _filters(weight.astype(dtype), groups)
    out = _images(filters, (len(x), len(weight), *counts))
    strips = _Strips(x.shape, counts, window, groups, filters)
    for row, patches in zip(_matrices(out, groups), strips.matrices(x)):
        np.matmul(filters, patches, out=row)
        if bias:
            row += bias[0].reshape(groups, -1, 1)
    return out


def _conv_transpose2d(y: Array, weight: Array, window: Window, groups: int, shape: Shape) -> Array:
    if y.shape[1] != len(weight):
        raise ShapeError(f"expected {len(weight)} channels, not {y.shape[1]}")
    strips = _Strips(shape, y.shape[2:], window, groups, y, weight)
    filters, out = _filters(weight, groups).mT, _images(strips.block, shape)
    for row, rows in zip(_matrices(y, groups), strips.rows):
        patches = strips.block[:, rows]
        patches += (filters @ row).reshape(patches.shape)
    lines = _lines(out, groups).swapaxes(0, 1)
    for column, target in strips.columns:
        lines[..., target, :] += column
    return out


def _conv2d_weight(x: Array, y: Array, window: Window, groups: int) -> Array:
    strips = _Strips(x.shape, y.shape[2:], window, groups, x, y)
    total = add_up(map(product, strips.matrices(x), _matrices(y, groups).mT))
    height, width = window.size
    return np.reshape(total.mT, (y.shape[1], height, -1, width)).swapaxes(1, 2).copy()


# These are the three derivatives of sum(y * conv2d(x, weight)), so each one's VJPs are the others.
conv2d: Op = Op(
    "conv2d",
    _conv2d,
    lambda g, out, x, weight, *bias, **args: conv_transpose2d(g, weight, **args, shape=x.shape),
    lambda g, out, x, weight, *bias, **args: conv2d_weight(x, g, **args),
    lambda g, *_, **args: reduce.sum(g, dim=(0, 2, 3), keepdim=False),
)
conv_transpose2d: Op = Op(
    "conv_transpose2d",
    _conv_transpose2d,
    lambda g, out, y, weight, shape, **args: conv2d(g, weight, **args),
    lambda g, out, y, weight, shape, **args: conv2d_weight(g, y, **args),
)
conv2d_weight: Op = Op(
    "conv2d_weight",
    _conv2d_weight,
    lambda g, out, x, y, **args: conv_transpose2d(y, g, **args, shape=x.shape),
    lambda g, out, x, y, **args: conv2d(x, g, **args),
)
