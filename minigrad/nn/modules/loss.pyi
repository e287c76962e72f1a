"""The signatures that `Stateless` takes from `nn.functional`, for editors and type checkers."""

from typing import Any

from minigrad.nn.functional.losses import Flag
from minigrad.nn.module import Module
from minigrad.tensors import Tensor, Value

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "NLLLoss",
    "SmoothL1Loss",
]

class _Loss(Module):
    reduction: str
    def __init__(
        self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None: ...

class _Criterion(_Loss):
    def forward(self, input: Value, target: Value) -> Tensor: ...

class BCELoss(_Criterion):
    weight: Any
    reduction: str
    def __init__(
        self,
        weight: Any = None,
        *,
        reduction: str = "mean",
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class BCEWithLogitsLoss(_Criterion):
    weight: Any
    reduction: str
    pos_weight: Any
    def __init__(
        self,
        weight: Any = None,
        *,
        reduction: str = "mean",
        pos_weight: Any = None,
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class CrossEntropyLoss(_Criterion):
    weight: Any
    ignore_index: int
    reduction: str
    label_smoothing: float
    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class HuberLoss(_Criterion):
    reduction: str
    delta: float
    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        *,
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class KLDivLoss(_Criterion):
    reduction: str
    log_target: bool
    def __init__(
        self,
        *,
        reduction: str = "mean",
        log_target: bool = False,
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class L1Loss(_Criterion):
    reduction: str
    def __init__(
        self, *, reduction: str = "mean", size_average: Flag = None, reduce: Flag = None
    ) -> None: ...

class MSELoss(_Criterion):
    reduction: str
    def __init__(
        self, *, reduction: str = "mean", size_average: Flag = None, reduce: Flag = None
    ) -> None: ...

class NLLLoss(_Criterion):
    weight: Any
    ignore_index: int
    reduction: str
    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...

class SmoothL1Loss(_Criterion):
    reduction: str
    beta: float
    def __init__(
        self,
        *,
        reduction: str = "mean",
        beta: float = 1.0,
        size_average: Flag = None,
        reduce: Flag = None,
    ) -> None: ...
