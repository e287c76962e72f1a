"""Layers that shrink or enlarge sequences and images, and have no parameters."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.stateless import Stateless

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AvgPool1d", "AvgPool2d", "MaxPool1d", "MaxPool2d", "Upsample",
]  # fmt: skip


class _Pool(Stateless):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stride = self.kernel_size if self.stride is None else self.stride


class MaxPool1d(_Pool, function=F.max_pool1d):
    """Shrinks a sequence by taking the largest entry of each window.

    The input has shape (batch, channels, length). With the default stride and padding, a
    size `n` becomes `n // kernel_size`. The channels stay as they are.

    Args:
        kernel_size: The size of a window.
        stride: How far the window moves at each step. By default, windows do not overlap.
        padding: How much to add on each side.
        dilation: The distance between the entries of a window.

    >>> nn.MaxPool1d(2)(mg.tensor([[[1.0, 3.0, 2.0, 8.0]]]))
    tensor([[[3., 8.]]])
    """


class MaxPool2d(_Pool, function=F.max_pool2d):
    """Shrinks an image by taking the largest entry of each window.

    The input has shape (batch, channels, height, width). With the default stride and padding, a
    size `n` becomes `n // kernel_size`. The channels stay as they are.

    Args:
        kernel_size: The size of a window, as one number or a pair.
        stride: How far the window moves at each step. By default, windows do not overlap.
        padding: How much to add on each side.
        dilation: The distance between the entries of a window.

    >>> nn.MaxPool2d(2)(mg.tensor([[[[1.0, 3.0, 2.0, 8.0], [1.0, 3.0, 0.0, 2.0]]]]))
    tensor([[[[3., 8.]]]])
    """


class AvgPool1d(_Pool, function=F.avg_pool1d):
    """Shrinks a sequence by taking the mean of each window.

    The input has shape (batch, channels, length). With the default stride and padding, a
    size `n` becomes `n // kernel_size`. The channels stay as they are.

    Args:
        kernel_size: The size of a window.
        stride: How far the window moves at each step. By default, windows do not overlap.
        padding: How much to add on each side.
        count_include_pad: Whether the zeros of the padding count toward a mean.

    >>> nn.AvgPool1d(2)(mg.tensor([[[1.0, 3.0, 2.0, 8.0]]]))
    tensor([[[2., 5.]]])
    """


class AvgPool2d(_Pool, function=F.avg_pool2d):
    """Shrinks an image by taking the mean of each window.

    The input has shape (batch, channels, height, width). With the default stride and padding, a
    size `n` becomes `n // kernel_size`. The channels stay as they are.

    Args:
        kernel_size: The size of a window, as one number or a pair.
        stride: How far the window moves at each step. By default, windows do not overlap.
        padding: How much to add on each side.
        count_include_pad: Whether the zeros of the padding count toward a mean.

    >>> nn.AvgPool2d(2)(mg.tensor([[[[1.0, 3.0, 2.0, 8.0], [1.0, 3.0, 0.0, 2.0]]]]))
    tensor([[[[2., 3.]]]])
    """


class AdaptiveAvgPool1d(Stateless, function=F.adaptive_avg_pool1d):
    """Shrinks a sequence of any size to a given size, by the mean of each window.

    The input has shape (batch, channels, length). The windows are chosen to cover it evenly.

    Args:
        output_size: The new length. With 1, a whole channel is pooled.

    >>> nn.AdaptiveAvgPool1d(2)(mg.ones(10, 3, 50)).shape
    (10, 3, 2)
    """


class AdaptiveAvgPool2d(Stateless, function=F.adaptive_avg_pool2d):
    """Shrinks an image of any size to a given size, by the mean of each window.

    The input has shape (batch, channels, height, width). The windows are chosen to cover it evenly.

    Args:
        output_size: The new height and width, as one number or a pair. With 1, a whole
            channel is pooled.

    >>> nn.AdaptiveAvgPool2d(2)(mg.ones(10, 3, 28, 20)).shape
    (10, 3, 2, 2)
    """


class AdaptiveMaxPool1d(Stateless, function=F.adaptive_max_pool1d):
    """Shrinks a sequence of any size to a given size, by the largest entry of each window.

    The input has shape (batch, channels, length). The windows are chosen to cover it evenly.

    Args:
        output_size: The new length. With 1, a whole channel is pooled.

    >>> nn.AdaptiveMaxPool1d(2)(mg.ones(10, 3, 50)).shape
    (10, 3, 2)
    """


class AdaptiveMaxPool2d(Stateless, function=F.adaptive_max_pool2d):
    """Shrinks an image of any size to a given size, by the largest entry of each window.

    The input has shape (batch, channels, height, width). The windows are chosen to cover it evenly.

    Args:
        output_size: The new height and width, as one number or a pair. With 1, a whole
            channel is pooled.

    >>> nn.AdaptiveMaxPool2d(2)(mg.ones(10, 3, 28, 20)).shape
    (10, 3, 2, 2)
    """


class Upsample(Stateless, function=F.interpolate):
    """Resizes sequences or images, and has no parameters.

    The input has shape (batch, channels, length) or (batch, channels, height, width).

    Args:
        size: The new size. Give either this or `scale_factor`.
        scale_factor: The factor on each size.
        mode: "nearest" repeats entries. "linear", or for images "bilinear", interpolates.
        align_corners: Whether interpolation keeps the first and last entries in their places.

    >>> nn.Upsample(scale_factor=2)(mg.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2., 2.]]])
    """
