"""The signatures that `Stateless` takes from `nn.functional`, for editors and type checkers."""

from typing import Any

from minigrad.nn.module import Configured
from minigrad.nn.stateless import Stateless
from minigrad.tensors import Parameter, Tensor, Value

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "Dropout",
    "Dropout2d",
    "Hardtanh",
    "Identity",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "PReLU",
    "ReLU",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
]

class Identity(Configured):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    def forward(self, input: Value) -> Value: ...

class PReLU(Configured):
    weight: Parameter
    def __init__(self, num_parameters: int = 1, init: float = 0.25, **factory: Any) -> None: ...
    def reset_parameters(self) -> None: ...
    def forward(self, input: Value) -> Tensor: ...

class ELU(Stateless):
    alpha: float
    inplace: bool
    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None: ...

class GELU(Stateless):
    approximate: str
    def __init__(self, approximate: str = "none") -> None: ...

class SELU(Stateless):
    inplace: bool
    def __init__(self, inplace: bool = False) -> None: ...

class Dropout(Stateless):
    p: float
    inplace: bool
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None: ...

class Dropout2d(Stateless):
    p: float
    inplace: bool
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None: ...

class Hardtanh(Stateless):
    min_val: float
    max_val: float
    inplace: bool
    def __init__(
        self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
    ) -> None: ...

class LeakyReLU(Stateless):
    negative_slope: float
    inplace: bool
    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None: ...

class LogSigmoid(Stateless):
    def __init__(self) -> None: ...

class LogSoftmax(Stateless):
    dim: int | None
    def __init__(self, dim: int | None = None) -> None: ...

class ReLU(Stateless):
    inplace: bool
    def __init__(self, inplace: bool = False) -> None: ...

class SiLU(Stateless):
    inplace: bool
    def __init__(self, inplace: bool = False) -> None: ...

class Sigmoid(Stateless):
    def __init__(self) -> None: ...

class Softmax(Stateless):
    dim: int | None
    def __init__(self, dim: int | None = None) -> None: ...

class Softplus(Stateless):
    beta: float
    threshold: float
    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None: ...

class Tanh(Stateless):
    def __init__(self) -> None: ...
