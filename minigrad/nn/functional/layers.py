"""What the layers compute, given their weights."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.forward import apply
from minigrad.engine.mode import no_grad
from minigrad.ops import algebra, memory, reduce, select, window
from minigrad.ops.dtypes import int64
from minigrad.ops.op import Op, ShapeError, Value
from minigrad.tensors.arguments import to_shape
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.functions import where

__all__ = ["batch_norm", "conv2d", "embedding", "layer_norm", "linear", "max_pool2d", "one_hot"]

Pair: TypeAlias = int | Sequence[int]


def linear(input: Value, weight: Value, bias: Value = None) -> Tensor:
    """`input @ weight.T + bias`."""
    if bias is None:
        return apply(algebra.linear, as_tensor(input), weight)
    return apply(algebra.linear, as_tensor(input), weight, bias)


def check_labels(name: str, what: str, labels: Tensor, count: int) -> None:
    """Raise unless all labels are integers from 0 to `count` - 1. NumPy would wrap -1 around."""
    if labels.dtype != int64:
        raise TypeError(f"{name}: each {what} is an integer, not {labels.dtype}. Call .long().")
    if not memory.in_range(labels, count=count):
        wrong = labels[(labels < 0) | (labels >= count)][0].item()
        raise IndexError(f"{name}: {what} {wrong} is out of range. Count from 0 to {count - 1}.")


def one_hot(tensor: Value, num_classes: int = -1) -> Tensor:
    """A last dimension with 1 at each label, and 0 elsewhere."""
    labels = as_tensor(tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    check_labels("one_hot", "label", labels, count)
    return (labels[..., None] == np.arange(count)).long()  # type: ignore[no-any-return]


def embedding(input: Value, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient."""
    ids = as_tensor(input)
    check_labels("embedding", "index", ids, len(weight))
    rows = weight._take(select.embedding, [ids])
    if padding_idx is None:
        return rows
    return where((ids == range(len(weight))[padding_idx])[..., None], rows.detach(), rows)


def pair(name: str, value: Pair, least: int = 1) -> tuple[int, ...]:
    """A setting for the height and the width."""
    both = to_shape((value,))
    if len(both) not in (1, 2) or min(both) < least:
        raise ValueError(f"{name} must be one or two integers of at least {least}, not {value}")
    return (both * 2)[:2]


def _slide(op: Op, x: Tensor, *others: Value, **args: Any) -> Tensor:
    if x.ndim == 3:
        return _slide(op, x.unsqueeze(0), *others, **args)[0]
    if x.ndim != 4:
        raise ShapeError(f"{op.name} of shape {x.shape}: it takes (batch, channel, height, width)")
    return apply(op, x, *others, **args)


def conv2d(
    input: Value,
    weight: Value,
    bias: Value = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters of shape (out, in / groups, height, width) over images."""
    weight, strides, gaps = as_tensor(weight), pair("stride", stride), pair("dilation", dilation)
    if weight.ndim != 4 or len(weight) % groups:
        raise ShapeError(
            f"conv2d: a weight of shape {weight.shape} is not (out, in / groups, height, width) "
            f"with out a multiple of groups={groups}"
        )
    if padding == "same" and strides == (1, 1):
        spans = [gap * (size - 1) for gap, size in zip(gaps, weight.shape[2:])]
        before, after = tuple(n // 2 for n in spans), tuple(n - n // 2 for n in spans)
    elif isinstance(padding, str) and padding != "valid":
        raise ValueError(f"padding is a size, 'valid', or 'same' with stride 1, not {padding!r}")
    else:
        before = after = pair("padding", 0 if isinstance(padding, str) else padding, least=0)
    frame = window.Window(weight.shape[2:], strides, gaps, before, after)
    extra = [] if bias is None else [bias]
    return _slide(window.conv2d, as_tensor(input), weight, *extra, window=frame, groups=groups)


def max_pool2d(
    input: Value,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
) -> Tensor:
    """The largest entry in each window."""
    size, pad = pair("kernel_size", kernel_size), pair("padding", padding, least=0)
    if any(2 * p > n for p, n in zip(pad, size)):
        raise ValueError(f"padding {pad} must be at most half of kernel_size {size}")
    strides = size if stride is None else pair("stride", stride)
    frame = window.Window(size, strides, pair("dilation", dilation), pad, pad)
    return _slide(window.max_pool2d, as_tensor(input), window=frame)


def _affine(x: Tensor, weight: Value, bias: Value) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def layer_norm(
    input: Value,
    normalized_shape: int | Sequence[int],
    weight: Value = None,
    bias: Value = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions mean 0 and variance 1, then scale and shift them."""
    x, sizes = as_tensor(input), to_shape((normalized_shape,))
    if x.shape[-len(sizes) :] != sizes:
        raise ShapeError(f"layer_norm of shape {x.shape}: the last sizes must be {sizes}")
    dims = tuple(range(x.ndim - len(sizes), x.ndim))
    return _affine(apply(reduce.layer_norm, x, dim=dims, eps=float(eps)), weight, bias)


def batch_norm(
    input: Value,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Value = None,
    bias: Value = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (dimension 1): in training by the batch, else by running figures."""
    x, given = as_tensor(input), (running_mean, running_var, weight, bias)
    if x.ndim < 2 or any(t is not None and t.shape != x.shape[1:2] for t in given):
        sizes = {t.shape for t in given if t is not None}
        raise ShapeError(f"batch_norm of shape {x.shape}: size 1 must be the channels, {sizes}")
    dims = (0, *range(2, x.ndim))
    mean, var, weight, bias = (
        t if t is None or x.ndim == 2 else t.reshape(-1, *[1] * (x.ndim - 2)) for t in given
    )
    if not training:
        if mean is None or var is None:
            raise ValueError("batch_norm needs running_mean and running_var, or training=True")
        return _affine((x - mean) / (var + eps).sqrt(), weight, bias)
    if math.prod(x.shape[d] for d in dims) < 2:
        raise ShapeError(
            f"batch_norm of shape {x.shape}: training needs two values per channel. "
            "Use a larger batch, or call model.eval()."
        )
    out = apply(reduce.batch_norm, x, dim=dims, eps=float(eps))
    with no_grad():
        for running, measure in (running_mean, x.mean), (running_var, x.var):
            if running is not None:
                running.mul_(1 - momentum).add_(momentum * measure(dims))
    return _affine(out, weight, bias)
