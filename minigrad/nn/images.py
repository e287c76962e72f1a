"""Layers for shapes (batch, channel, length) and (batch, channel, height, width).

In each of them `_n` is the number of sizes that follow the channels.
"""

from typing import Any

from minigrad.nn.functional import images
from minigrad.nn.functional.images import Sizes, sizes
from minigrad.nn.layers import Weighted, new_parameter
from minigrad.nn.module import Configured
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AvgPool1d", "AvgPool2d", "Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d",
    "MaxPool1d", "MaxPool2d", "ReflectionPad2d", "Upsample", "ZeroPad2d",
]  # fmt: skip


class _Conv(Weighted):
    _n, _transposed = 2, False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"in_channels and out_channels must be multiples of groups={groups}")
        self.in_channels, self.out_channels, n = in_channels, out_channels, self._n
        self.kernel_size = sizes(n, "kernel_size", kernel_size)
        self.stride = sizes(n, "stride", stride)
        self.padding: Any = padding if isinstance(padding, str) else sizes(n, "padding", padding, 0)
        self.dilation, self.groups = sizes(n, "dilation", dilation), groups
        first, second = (in_channels, out_channels)[:: 1 if self._transposed else -1]
        self.weight = new_parameter((first, second // groups, *self.kernel_size), device, dtype)
        self.bias = new_parameter((out_channels,), device, dtype, bias)
        self.reset_parameters()

    def forward(self, input: Value) -> Tensor:
        settings = (self.stride, self.padding, self.dilation, self.groups)
        return images.conv(self._n, input, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        return super().extra_repr() + ", bias=False" * (self.bias is None)


class Conv1d(_Conv):
    """Filters that slide along sequences."""

    _n = 1


class Conv2d(_Conv):
    """Filters that slide over images."""


class _ConvTranspose(_Conv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        **options: Any,
    ) -> None:
        settings = (kernel_size, stride, padding, dilation, groups, bias)
        super().__init__(in_channels, out_channels, *settings, **options)
        self.output_padding = sizes(self._n, "output_padding", output_padding, 0)

    def forward(self, input: Value) -> Tensor:
        settings = (self.stride, self.padding, self.output_padding, self.groups, self.dilation)
        return images.conv_transpose(self._n, input, self.weight, self.bias, *settings)


class ConvTranspose1d(_ConvTranspose):
    """Filters that spread each entry of a sequence out, so a stride makes it longer."""

    _n = 1


class ConvTranspose2d(_ConvTranspose):
    """Filters that spread each pixel out, so a stride makes an image larger."""


class _MaxPool(Configured):
    _n = 2

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation

    def forward(self, input: Value) -> Tensor:
        settings = (self.kernel_size, self.stride, self.padding, self.dilation)
        return images.max_pool(self._n, input, *settings)


class MaxPool1d(_MaxPool):
    """The largest entry in each window of a sequence."""

    _n = 1


class MaxPool2d(_MaxPool):
    """The largest entry in each window of an image."""


class _AvgPool(Configured):
    _n = 2

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        count_include_pad: bool = True,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.count_include_pad = padding, count_include_pad

    def forward(self, input: Value) -> Tensor:
        settings = (self.kernel_size, self.stride, self.padding)
        return images.avg_pool(self._n, input, *settings, count_include_pad=self.count_include_pad)


class AvgPool1d(_AvgPool):
    """The mean of each window of a sequence."""

    _n = 1


class AvgPool2d(_AvgPool):
    """The mean of each window of an image."""


class _AdaptivePool(Configured):
    _pool: Any

    def __init__(self, output_size: Any) -> None:
        self.output_size = output_size

    def forward(self, input: Value) -> Any:
        return self._pool(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptivePool):
    """Shrinks a sequence of any length to `output_size`, by means."""

    _pool = staticmethod(images.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Shrinks an image of any size to `output_size`, by means."""

    _pool = staticmethod(images.adaptive_avg_pool2d)


class AdaptiveMaxPool1d(_AdaptivePool):
    """Shrinks a sequence of any length to `output_size`, by largest entries."""

    _pool = staticmethod(images.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptivePool):
    """Shrinks an image of any size to `output_size`, by largest entries."""

    _pool = staticmethod(images.adaptive_max_pool2d)


class _Pad2d(Configured):
    _mode = "constant"

    def __init__(self, padding: Sizes) -> None:
        self.padding = (padding,) * 4 if isinstance(padding, int) else tuple(padding)

    def forward(self, input: Value) -> Tensor:
        return images.pad(input, self.padding, self._mode)


class ZeroPad2d(_Pad2d):
    """Adds zeros on the left, right, top and bottom."""


class ReflectionPad2d(_Pad2d):
    """Adds a mirror image on the left, right, top and bottom."""

    _mode = "reflect"


class Upsample(Configured):
    """Resizes its input: see `functional.interpolate`."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners

    def forward(self, input: Value) -> Tensor:
        return images.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners
        )
