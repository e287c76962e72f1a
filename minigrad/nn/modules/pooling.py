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
    """The largest entry in each window of a sequence."""


class MaxPool2d(_Pool, function=F.max_pool2d):
    """The largest entry in each window of an image."""


class AvgPool1d(_Pool, function=F.avg_pool1d):
    """The mean of each window of a sequence."""


class AvgPool2d(_Pool, function=F.avg_pool2d):
    """The mean of each window of an image."""


class AdaptiveAvgPool1d(Stateless, function=F.adaptive_avg_pool1d):
    """Shrinks a sequence of any length to `output_size`, by means."""


class AdaptiveAvgPool2d(Stateless, function=F.adaptive_avg_pool2d):
    """Shrinks an image of any size to `output_size`, by means."""


class AdaptiveMaxPool1d(Stateless, function=F.adaptive_max_pool1d):
    """Shrinks a sequence of any length to `output_size`, by largest entries."""


class AdaptiveMaxPool2d(Stateless, function=F.adaptive_max_pool2d):
    """Shrinks an image of any size to `output_size`, by largest entries."""


class Upsample(Stateless, function=F.interpolate):
    """Resizes its input: see `functional.interpolate`."""
