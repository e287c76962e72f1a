"""The signatures that `Stateless` takes from `nn.functional`, for editors and type checkers."""

from typing import Any

from minigrad.nn.functional.images import Sizes
from minigrad.nn.stateless import Stateless

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AvgPool1d",
    "AvgPool2d",
    "MaxPool1d",
    "MaxPool2d",
    "Upsample",
]

class AdaptiveAvgPool1d(Stateless):
    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveAvgPool2d(Stateless):
    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveMaxPool1d(Stateless):
    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AdaptiveMaxPool2d(Stateless):
    output_size: Any
    def __init__(self, output_size: Any) -> None: ...

class AvgPool1d(Stateless):
    kernel_size: Sizes
    stride: Sizes | None
    padding: Sizes
    count_include_pad: bool
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        count_include_pad: bool = True,
    ) -> None: ...

class AvgPool2d(Stateless):
    kernel_size: Sizes
    stride: Sizes | None
    padding: Sizes
    count_include_pad: bool
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        count_include_pad: bool = True,
    ) -> None: ...

class MaxPool1d(Stateless):
    kernel_size: Sizes
    stride: Any
    padding: Sizes
    dilation: Sizes
    def __init__(
        self, kernel_size: Sizes, stride: Any = None, padding: Sizes = 0, dilation: Sizes = 1
    ) -> None: ...

class MaxPool2d(Stateless):
    kernel_size: Sizes
    stride: Any
    padding: Sizes
    dilation: Sizes
    def __init__(
        self, kernel_size: Sizes, stride: Any = None, padding: Sizes = 0, dilation: Sizes = 1
    ) -> None: ...

class Upsample(Stateless):
    size: Sizes | None
    scale_factor: Any
    mode: str
    align_corners: bool | None
    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None: ...
