"""Layers with weights, and those that reshape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.nn import functional as F
from minigrad.nn.functional.layers import Pair, pair
from minigrad.nn.module import Configured, Parameter
from minigrad.ops.dtypes import to_array
from minigrad.ops.op import Array, ShapeError, Value
from minigrad.tensors.arguments import to_shape
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.creation import ones, tensor, zeros
from minigrad.tensors.random import generator

__all__ = ["BatchNorm1d", "Conv2d", "Embedding", "Flatten", "LayerNorm", "Linear", "MaxPool2d"]


def _parameter(values: Array, dtype: Any) -> Parameter:
    return Parameter(to_array(values, dtype))


def _weights(shape: tuple[int, ...], bias: bool, dtype: Any) -> tuple[Parameter, Any]:
    """A weight and a bias, uniform within 1 / sqrt(inputs per output), as in PyTorch."""
    bound = 1 / math.sqrt(math.prod(shape[1:]) or math.inf)
    weight = _parameter(generator().uniform(-bound, bound, shape), dtype)
    return weight, _parameter(generator().uniform(-bound, bound, shape[0]), dtype) if bias else None


class Linear(Configured):
    """`x @ weight.T + bias`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, *, dtype: Any = None
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight, self.bias = _weights((out_features, in_features), bias, dtype)

    def forward(self, input: Value) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Embedding(Configured):
    """A table with a row for each index."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        table = generator().standard_normal((num_embeddings, embedding_dim))
        if padding_idx is not None:
            table[padding_idx] = 0
        self.weight = _parameter(table, dtype)

    def forward(self, input: Value) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)


class Conv2d(Configured):
    """Filters that slide over images of shape (batch, channel, height, width)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"in_channels and out_channels must be multiples of groups={groups}")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = pair("kernel_size", kernel_size), pair("stride", stride)
        self.padding = padding if isinstance(padding, str) else pair("padding", padding, least=0)
        self.dilation, self.groups = pair("dilation", dilation), groups
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        self.weight, self.bias = _weights(shape, bias, dtype)

    def forward(self, input: Value) -> Tensor:
        settings = (self.stride, self.padding, self.dilation, self.groups)
        return F.conv2d(input, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        return super().extra_repr() + ", bias=False" * (self.bias is None)


class MaxPool2d(Configured):
    """The largest entry in each window."""

    def __init__(
        self, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0, dilation: Pair = 1
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation

    def forward(self, input: Value) -> Tensor:
        return F.max_pool2d(input, self.kernel_size, self.stride, self.padding, self.dilation)


class Flatten(Configured):
    """Merges all dimensions but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Value) -> Tensor:
        return as_tensor(input).flatten(self.start_dim, self.end_dim)


class LayerNorm(Configured):
    """Gives each sample's last dimensions mean 0 and variance 1, then scales and shifts them."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = to_shape((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self.weight: Any = _parameter(np.ones(shape), dtype) if elementwise_affine else None
        self.bias: Any = _parameter(np.zeros(shape), dtype) if elementwise_affine and bias else None

    def forward(self, input: Value) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class BatchNorm1d(Configured):
    """Normalises each feature: in training over the batch, and else by its running figures."""

    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight: Any = _parameter(np.ones(num_features), dtype) if affine else None
        self.bias: Any = _parameter(np.zeros(num_features), dtype) if affine else None
        for name, start in {
            "running_mean": zeros(num_features, dtype=dtype),
            "running_var": ones(num_features, dtype=dtype),
            "num_batches_tracked": tensor(0),
        }.items():
            self.register_buffer(name, start if track_running_stats else None)

    def forward(self, input: Value) -> Tensor:
        x = as_tensor(input)
        if x.ndim not in (2, 3):
            raise ShapeError(f"BatchNorm1d of shape {x.shape}: it takes (N, C) or (N, C, L)")
        tracking = self.training and self.track_running_stats
        momentum = self.momentum or 0.0
        if tracking and self.momentum is None:  # the plain mean of all batches so far
            momentum = 1 / (self.num_batches_tracked.item() + 1)
        running = (self.running_mean, self.running_var)
        by_batch = self.training or self.running_mean is None
        if by_batch and not tracking:
            running = (None, None)
        out = F.batch_norm(x, *running, self.weight, self.bias, by_batch, momentum, self.eps)
        if tracking:
            self.num_batches_tracked += 1
        return out
