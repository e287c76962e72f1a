"""Layers for shapes (batch, channel, length) and (batch, channel, height, width).

A convolution's `_n` is the number of sizes that follow the channels.
"""

from typing import Any

from minigrad.nn.functional import images
from minigrad.nn.functional.images import Sizes, sizes
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import Weighted, new_parameter
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

__all__ = ["Conv1d", "Conv2d", "ConvTranspose2d", "ReflectionPad2d", "ZeroPad2d"]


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
        padding_mode: str = "zeros",
        **factory: Any,
    ) -> None:
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"in_channels and out_channels must be multiples of groups={groups}")
        self.in_channels, self.out_channels, n = in_channels, out_channels, self._n
        self.kernel_size = sizes(n, "kernel_size", kernel_size)
        self.stride = sizes(n, "stride", stride)
        self.padding: Any = padding if isinstance(padding, str) else sizes(n, "padding", padding, 0)
        self.dilation, self.groups = sizes(n, "dilation", dilation), groups
        if padding_mode != "zeros" and isinstance(padding, str):
            raise ValueError(f"padding_mode={padding_mode!r} needs padding as a number")
        self.padding_mode = padding_mode
        first, second = (in_channels, out_channels)[:: 1 if self._transposed else -1]
        self.weight = new_parameter((first, second // groups, *self.kernel_size), **factory)
        self.bias = new_parameter(out_channels, bias, **factory)
        self.reset_parameters()

    def forward(self, input: Value) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Value, weight: Value, bias: Value) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            both_sides = [count for count in reversed(padding) for _ in range(2)]
            input, padding = images.pad(input, both_sides, self.padding_mode), 0
        settings = (self.stride, padding, self.dilation, self.groups)
        return images.conv(self._n, input, weight, bias, *settings)

    def extra_repr(self) -> str:
        return super().extra_repr() + ", bias=False" * (self.bias is None)


class Conv1d(_Conv):
    """Filters that slide along sequences."""

    _n = 1


class Conv2d(_Conv):
    """Filters that slide over images."""


class ConvTranspose2d(_Conv):
    """Filters that spread each pixel out, so a stride makes an image larger."""

    _transposed, _not_called = True, "_output_padding"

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
        **factory: Any,
    ) -> None:
        settings = (kernel_size, stride, padding, dilation, groups, bias, "zeros")
        super().__init__(in_channels, out_channels, *settings, **factory)
        self.output_padding = sizes(2, "output_padding", output_padding, 0)

    def forward(self, input: Value) -> Tensor:
        settings = (self.stride, self.padding, self.output_padding, self.groups, self.dilation)
        return images.conv_transpose2d(input, self.weight, self.bias, *settings)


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
