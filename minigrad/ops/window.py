"""Ops that slide a window over images of shape (batch, channel, height, width)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from minigrad.ops.op import Array, Op, ShapeError, Value
from minigrad.ops.reduce import sum
from minigrad.ops.select import where
from minigrad.ops.shape import reshape


class Window(NamedTuple):
    """A sliding window. Each field is a pair: for the height and for the width."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]

    def padded(self, shape: tuple[int, ...], fill: float, dtype: Any) -> tuple[Array, Array]:
        """A padded image of `fill`, and the view of its inside."""
        (top, left), (bottom, right), (height, width) = self.before, self.after, shape[2:]
        whole = np.full((*shape[:2], top + height + bottom, left + width + right), fill, dtype)
        return whole, whole[:, :, top : top + height, left : left + width]

    def taps(self, padded: Array) -> Iterator[Array]:
        """For each entry of the window, a view of what it covers at every position."""
        spans = []
        for n, size, stride, gap in zip(padded.shape[2:], self.size, self.stride, self.dilation):
            room = n - gap * (size - 1)
            if room < 1:
                raise ShapeError(f"a window of size {self.size} does not fit. Pad the input.")
            spans.append([slice(k * gap, k * gap + room, stride) for k in range(size)])
        return (padded[:, :, rows, columns] for rows in spans[0] for columns in spans[1])


def _unfold(x: Array, window: Window, fill: float) -> Array:
    if any(window.before + window.after):
        whole, inside = window.padded(x.shape, fill, x.dtype)
        inside[...], x = x, whole
    taps = list(window.taps(x))
    patches = np.empty((*x.shape[:2], len(taps), *taps[0].shape[2:]), x.dtype)
    return np.stack(taps, 2, out=patches)


def _fold(patches: Array, window: Window, shape: tuple[int, ...]) -> Array:
    whole, inside = window.padded(shape, 0, patches.dtype)
    for k, tap in enumerate(window.taps(whole)):
        tap += patches[:, :, k]
    return inside


# Patches have the shape (batch, channel, window entry, row, column). Each op is the other's VJP.
unfold = Op(
    "unfold", _unfold, lambda g, out, x, window, fill: fold(g, window=window, shape=x.shape)
)
fold: Op = Op("fold", _fold, lambda g, out, x, window, shape: unfold(g, window=window, fill=0))


def _grouped(x: Value, groups: int) -> Value:
    """Images or patches as matrices, one per sample and group, with a column per position."""
    depth = x.shape[1] // groups * (x.shape[2] if x.ndim == 5 else 1)
    return reshape(x, shape=(x.shape[0], groups, depth, x.shape[-2] * x.shape[-1]))


def _filters(weight: Value, groups: int) -> Value:
    return reshape(weight, shape=(groups, weight.shape[0] // groups, -1))


def _conv2d(x: Array, weight: Array, bias: Array = None, *, window: Window, groups: int) -> Array:
    if x.shape[1] != weight.shape[1] * groups:
        raise ShapeError(f"expected {weight.shape[1] * groups} channels, not {x.shape[1]}")
    patches = _unfold(x, window, 0)
    out = _filters(weight, groups) @ _grouped(patches, groups)
    out = out.reshape(len(x), len(weight), *patches.shape[3:])
    return out if bias is None else out + bias[:, None, None]


def _image_vjp(
    g: Value,
    out: Value,
    x: Value,
    weight: Value,
    bias: Value = None,
    *,
    window: Window,
    groups: int,
) -> Value:
    patches = _filters(weight, groups).mT @ _grouped(g, groups)
    shape = (*x.shape[:2], window.size[0] * window.size[1], *g.shape[2:])
    return fold(reshape(patches, shape=shape), window=window, shape=x.shape)


def _weight_vjp(
    g: Value,
    out: Value,
    x: Value,
    weight: Value,
    bias: Value = None,
    *,
    window: Window,
    groups: int,
) -> Value:
    per_sample = _grouped(g, groups) @ _grouped(unfold(x, window=window, fill=0), groups).mT
    return reshape(sum(per_sample, dim=(0,), keepdim=False), shape=weight.shape)


conv2d = Op(
    "conv2d",
    _conv2d,
    _image_vjp,
    _weight_vjp,
    lambda g, out, x, weight, bias, window, groups: sum(g, dim=(0, 2, 3), keepdim=False),
)


def _winners(x: Array, out: Array, window: Window) -> Array:
    patches = _unfold(x, window, -np.inf)
    hits = (patches == out[:, :, None]) | (patches != patches)
    # Of equal entries the first one wins, as in PyTorch.
    free = np.ones(out.shape, bool)
    for k in range(hits.shape[2]):
        hits[:, :, k] &= free
        free &= ~hits[:, :, k]
    return hits


winners = Op("winners", _winners)
max_pool2d = Op(
    "max_pool2d",
    lambda x, window: np.maximum.reduce(_unfold(x, window, -np.inf), 2),
    lambda g, out, x, window: fold(
        where(winners(x, out, window=window), g[:, :, None], 0), window=window, shape=x.shape
    ),
)
