"""Convolutions, pools, padding and resizing, of shape (batch, channel, length) or with two sizes.

Where a function takes `n` first, that is 1 for sequences and 2 for images.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.nn.functional.checks import as_input, floats
from minigrad.ops import window
from minigrad.ops.op import Op
from minigrad.ops.shape import along
from minigrad.tensors import ShapeError, Tensor, Value, apply, as_tensor, cat, stack, to_shape

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "avg_pool1d", "avg_pool2d", "conv1d", "conv2d", "conv_transpose2d",
    "interpolate", "max_pool1d", "max_pool2d", "pad",
]  # fmt: skip

Sizes: TypeAlias = int | Sequence[int]
_SIZES = {1: "length", 2: "height, width"}


def sizes(n: int, name: str, value: Sizes, least: int = 1) -> tuple[int, ...]:
    """A setting for each of `n` dimensions."""
    given = to_shape((value,))
    if len(given) not in (1, n) or min(given) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, or {n} such, not {value}")
    return (given * n)[:n]


def _window(n: int, size: Sizes, stride: Sizes, padding: Any, dilation: Sizes) -> window.Window:
    """The window for images. A sequence counts as an image of height 1."""
    size, stride, dilation = (
        (1, *sizes(n, name, value))[-2:]
        for name, value in [("kernel_size", size), ("stride", stride), ("dilation", dilation)]
    )
    if padding == "same" and stride == (1, 1):
        spans = [gap * (k - 1) for gap, k in zip(dilation, size)]
        before, after = tuple(k // 2 for k in spans), tuple(k - k // 2 for k in spans)
    elif isinstance(padding, str) and padding != "valid":
        raise ValueError(f"padding is a size, 'valid', or 'same' with stride 1, not {padding!r}")
    else:
        before = after = (0, *sizes(n, "padding", 0 if padding == "valid" else padding, 0))[-2:]
    return window.Window(size, stride, dilation, before, after)


def _check_dims(n: int, name: str, x: Tensor) -> None:
    if x.ndim not in (n + 1, n + 2):
        raise ShapeError(f"{name} expected shape (batch, channel, {_SIZES[n]}), but got {x.shape}")


def _slide(n: int, op: Op, x: Tensor, *others: Value, **args: Any) -> Tensor:
    """Run an op for batches of images, also on one sample and on sequences."""
    _check_dims(n, op.name.replace("2d", f"{n}d"), x)
    if x.ndim == n + 1:
        return _slide(n, op, x.unsqueeze(0), *others, **args).squeeze(-2 - n)
    if n == 1:
        return apply(op, x.unsqueeze(2), *others, **args).squeeze(-2)
    return apply(op, x, *others, **args)


def _filters(n: int, weight: Value, groups: int) -> Tensor:
    filters = as_tensor(weight)
    if filters.ndim != n + 2 or len(filters) % groups:
        raise ShapeError(
            f"a convolution's weight of shape {filters.shape} needs {n + 2} dimensions, and a "
            f"first size that is a multiple of groups={groups}"
        )
    return filters if n == 2 else filters.unsqueeze(2)


def conv_transpose2d(
    input: Value,
    weight: Value,
    bias: Value = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Spread each entry out by filters of shape (in, out / groups, *kernel_size)."""
    x, filters = as_input(input), _filters(2, weight, groups)
    frame = _window(2, filters.shape[2:], stride, sizes(2, "padding", padding, 0), dilation)
    extras = sizes(2, "output_padding", output_padding, 0)
    size = [
        (count - 1) * step + gap * (k - 1) + 1 - before - after + extra
        for count, extra, k, step, gap, before, after in zip(x.shape[-2:], extras, *frame)
    ]
    if min(size) < 1 or any(extra >= step for extra, step in zip(extras, frame.stride)):
        raise ShapeError(
            f"conv_transpose2d of shape {x.shape}: padding {padding} must leave some output, and "
            f"output_padding {output_padding} must be less than stride {stride}"
        )
    shape = (len(x) if x.ndim == 4 else 1, filters.shape[1] * groups, *size)
    out = _slide(2, window.conv_transpose2d, x, filters, window=frame, groups=groups, shape=shape)
    return out if bias is None else out + as_tensor(bias).reshape(shape[1], 1, 1)


def _pool_window(n: int, size: Sizes, stride: Any, padding: Sizes, dilation: Sizes) -> Any:
    padding = sizes(n, "padding", padding, 0)
    frame = _window(n, size, size if stride is None else stride, padding, dilation)
    if any(2 * p > k for p, k in zip(frame.before, frame.size)):
        raise ValueError(f"padding {padding} must be at most half of kernel_size {size}")
    return frame


def _adaptive(n: int, input: Value, output_size: Any, pool: Callable[..., Tensor]) -> Tensor:
    x = floats("an adaptive pool", input)
    _check_dims(n, "an adaptive pool", x)
    counts = output_size if isinstance(output_size, Sequence) else [output_size] * n
    for dim, count in zip(range(x.ndim - 1, x.ndim - 1 - n, -1), counts[::-1], strict=True):
        length = x.shape[dim]
        count = length if count is None else count
        spans = [slice(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
        x = stack([pool(x[along(dim, span)], dim) for span in spans], dim)
    return x


class Spatial(NamedTuple):
    """The functions that come in a 1d and a 2d form: `conv2d` is `Spatial(2).conv`."""

    n: int

    def conv(
        self,
        input: Value,
        weight: Value,
        bias: Value = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """Convolve sequences (1d) or images (2d) with filters.

        The input has shape (batch, channels, length), or (batch, channels, height, width).
        `weight` has shape (out_channels, in_channels / groups, *kernel_size). `nn.Conv2d` explains
        the other arguments.

        >>> F.conv1d(mg.tensor([[[1.0, 3.0, 2.0, 8.0]]]), mg.ones(1, 1, 2))
        tensor([[[ 4., 5., 10.]]])
        >>> F.conv2d(mg.tensor([[[[1.0, 3.0, 2.0], [1.0, 3.0, 0.0]]]]), mg.ones(1, 1, 2, 2))
        tensor([[[[8., 8.]]]])
        """
        n, x, filters = self.n, as_input(input), _filters(self.n, weight, groups)
        if x.ndim > n and x.shape[-1 - n] != (channels := filters.shape[1] * groups):
            raise ShapeError(
                f"expected shape (batch, {channels}, {_SIZES[n]}), but got {x.shape}. Change "
                "in_channels, add a channel with unsqueeze(1), or move it with movedim(-1, 1)."
            )
        frame = _window(n, filters.shape[-n:], stride, padding, dilation)
        weights = [filters] if bias is None else [filters, bias]
        return _slide(n, window.conv2d, x, *weights, window=frame, groups=groups)

    def max_pool(
        self,
        input: Value,
        kernel_size: Sizes,
        stride: Any = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
    ) -> Tensor:
        """The largest entry of each window of a sequence or an image. See `nn.MaxPool2d`."""
        frame = _pool_window(self.n, kernel_size, stride, padding, dilation)
        return _slide(self.n, window.max_pool2d, as_input(input), window=frame)

    def avg_pool(
        self,
        input: Value,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        count_include_pad: bool = True,
    ) -> Tensor:
        """The mean of each window of a sequence or an image. See `nn.AvgPool2d`."""
        n, x = self.n, floats(f"avg_pool{self.n}d", input)
        _check_dims(n, f"avg_pool{n}d", x)
        frame = _pool_window(n, kernel_size, stride, padding, 1)
        means = _slide(n, window.unfold, x, window=frame).mean(0)
        if count_include_pad:
            return means
        return means / _slide(n, window.unfold, x.new_ones(1, *x.shape[-n:]), window=frame).mean(0)

    def adaptive_avg_pool(self, input: Value, output_size: Any) -> Tensor:
        """Shrink a sequence or an image to `output_size`, by the mean of each window."""
        return _adaptive(self.n, input, output_size, Tensor.mean)

    def adaptive_max_pool(self, input: Value, output_size: Any) -> Tensor:
        """Shrink a sequence or an image to `output_size`, by the largest entry of each window."""
        return _adaptive(self.n, input, output_size, lambda x, dim: x.max(dim).values)


conv1d, conv2d = Spatial(1).conv, Spatial(2).conv
max_pool1d, max_pool2d = Spatial(1).max_pool, Spatial(2).max_pool
avg_pool1d, avg_pool2d = Spatial(1).avg_pool, Spatial(2).avg_pool
adaptive_avg_pool1d = Spatial(1).adaptive_avg_pool
adaptive_avg_pool2d = Spatial(2).adaptive_avg_pool
adaptive_max_pool1d = Spatial(1).adaptive_max_pool
adaptive_max_pool2d = Spatial(2).adaptive_max_pool

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(input: Value, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Tensor:
    """Add `pad[0]` entries before and `pad[1]` after the last dimension, and so on backwards.

    A negative count cuts entries off. Other modes are "reflect", "replicate" and "circular".
    """
    x, counts = as_input(input), to_shape((pad,))
    if len(counts) % 2 or len(counts) > 2 * x.ndim:
        raise ShapeError(f"pad of shape {x.shape}: {counts} must be two counts per dimension")
    if mode != "constant" and (mode not in _NUMPY_MODES or value):
        raise ValueError(f"mode is 'constant', or with no value one of {list(_NUMPY_MODES)}")
    for dim, before, after in zip(reversed(range(x.ndim)), counts[::2], counts[1::2]):
        cut = slice(max(-before, 0), max(x.shape[dim] - max(-after, 0), 0))
        widths = max(before, 0), max(after, 0)
        if mode == "constant":
            shapes = [(*x.shape[:dim], width, *x.shape[dim + 1 :]) for width in widths]
            first, last = (x.new_full(shape, value or 0) for shape in shapes)
            x = cat([first, x[along(dim, cut)] if min(before, after) < 0 else x, last], dim)
        elif min(before, after) < 0:
            raise ValueError(f"only the mode 'constant' takes negative counts, not {mode!r}")
        else:
            x = x.index_select(dim, np.pad(np.arange(x.shape[dim]), widths, _NUMPY_MODES[mode]))
    return x if counts else x.clone()


def interpolate(
    input: Value,
    size: Sizes | None = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resize all but the batch and the channels. `nn.Upsample` explains the arguments."""
    x = floats("interpolate", input)
    n = x.ndim - 2
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate takes either a size or a scale_factor")
    if n < 1 or (mode != "nearest" and mode != {1: "linear", 2: "bilinear"}.get(n)):
        raise ValueError(
            f"interpolate of shape {x.shape}: mode {mode!r} does not apply. Use 'nearest', or "
            "'linear' on (N, C, L), or 'bilinear' on (N, C, H, W)."
        )
    wanted = np.broadcast_to(scale_factor, n) if size is None else sizes(n, "size", size)
    for dim, given in enumerate(wanted, start=2):
        length = x.shape[dim]
        count = int(given * length) if size is None else given
        step = 1 / given if size is None else length / count
        places = np.arange(count)
        if mode == "nearest":  # PyTorch rounds in float32.
            x = _pick(x, dim, places.astype(np.float32) * np.float32(step))
            continue
        at = np.linspace(0, length - 1, count) if align_corners else (places + 0.5) * step - 0.5
        fraction, left = np.modf(at.clip(0, length - 1).reshape(-1, *[1] * (x.ndim - dim - 1)))
        a, b = _pick(x, dim, left), _pick(x, dim, left + 1)
        x = a * (1 - fraction).astype(x.dtype) + b * fraction.astype(x.dtype)
    return x


def _pick(x: Tensor, dim: int, places: np.ndarray) -> Tensor:
    """The entries at these places along `dim`, rounded down. The last stands for any beyond it."""
    return x.index_select(dim, places.ravel().astype(np.int64).clip(max=x.shape[dim] - 1))
