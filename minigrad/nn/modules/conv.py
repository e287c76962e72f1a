"""Layers for shapes (batch, channel, length) and (batch, channel, height, width).

A convolution's `_n` is the number of sizes that follow the channels.
"""

from typing import Any

from minigrad.nn.functional import images
from minigrad.nn.functional.images import Sizes, sizes
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import Weighted, new_parameter
from minigrad.tensors import Tensor, Value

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
        return images.Spatial(self._n).conv(input, weight, bias, *settings)

    def extra_repr(self) -> str:
        return super().extra_repr() + ", bias=False" * (self.bias is None)


class Conv1d(_Conv):
    """A convolution over sequences: the same small filters are applied at each position.

    It maps shape (batch, in_channels, length) to (batch, out_channels, new length). A length `n`
    becomes `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`.

    Args:
        in_channels: The number of channels in the input.
        out_channels: The number of filters, each of which makes one channel of the output.
        kernel_size: The size of a filter.
        stride: How far a filter moves at each step.
        padding: How much to add on each side; or "same", to keep the size, or "valid" for none.
        dilation: The distance between the entries that a filter reads.
        groups: Splits the channels into this many groups, which are convolved separately.
        bias: Whether to add a learned bias to each channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.Conv1d(4, 8, kernel_size=3)(mg.ones(10, 4, 50)).shape
    (10, 8, 48)
    """

    _n = 1


class Conv2d(_Conv):
    """A convolution over images: the same small filters are applied at each position.

    Each output is the sum of a patch of the input times a filter, plus a bias. It maps shape
    (batch, in_channels, height, width) to (batch, out_channels, new height, new width). A size `n`
    becomes `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`. Each of these
    four settings is one number, or a pair for the height and the width.

    Args:
        in_channels: The number of channels in the input.
        out_channels: The number of filters, each of which makes one channel of the output.
        kernel_size: The size of a filter.
        stride: How far a filter moves at each step.
        padding: How much to add on each side; or "same", to keep the size, or "valid" for none.
        dilation: The distance between the entries that a filter reads.
        groups: Splits the channels into this many groups, which are convolved separately.
        bias: Whether to add a learned bias to each channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        factory: `device` and `dtype`, as for `Linear`.

    >>> layer = nn.Conv2d(1, 8, kernel_size=3, padding=1)
    >>> layer(mg.ones(10, 1, 28, 28)).shape, layer.weight.shape
    ((10, 8, 28, 28), (8, 1, 3, 3))
    """


class ConvTranspose2d(_Conv):
    """The transpose of `Conv2d`, which enlarges images, as in a decoder or a generator.

    Each pixel of the input adds a scaled filter to the output. It maps shape (batch, in_channels,
    height, width) to (batch, out_channels, new height, new width). A size `n` becomes
    `(n - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1`.

    Args:
        stride: The factor by which the image grows.
        padding: How much to cut from each side of the output.
        output_padding: How much to add to one side, to reach an exact size.
        in_channels, out_channels, kernel_size, groups, bias, dilation, factory: As for `Conv2d`.

    >>> nn.ConvTranspose2d(8, 1, kernel_size=4, stride=2, padding=1)(mg.ones(10, 8, 7, 7)).shape
    (10, 1, 14, 14)
    """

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
    """Adds zeros around images of shape (..., height, width).

    Args:
        padding: One width for all sides, or those of (left, right, top, bottom).

    >>> nn.ZeroPad2d((1, 2, 0, 0))(mg.ones(1, 1, 1, 2))
    tensor([[[[0., 1., 1., 0., 0.]]]])
    """


class ReflectionPad2d(_Pad2d):
    """Extends images of shape (..., height, width) with their mirror image at each edge.

    Args:
        padding: One width for all sides, or those of (left, right, top, bottom).

    >>> nn.ReflectionPad2d((2, 1, 0, 0))(mg.tensor([[[[1.0, 2.0, 3.0]]]]))
    tensor([[[[3., 2., 1., 2., 3., 2.]]]])
    """

    _mode = "reflect"
