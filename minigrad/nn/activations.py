"""Nonlinearities and dropout, as modules."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.functional.activations import check_chance
from minigrad.nn.module import Configured
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

__all__ = [
    "ELU", "GELU", "SELU", "Dropout", "Dropout2d", "Hardtanh", "Identity", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "ReLU", "ReLU6", "SiLU", "Sigmoid", "Softmax", "Softplus", "Tanh",
]  # fmt: skip


class Identity(Configured):
    """Returns its input. It takes any settings, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Value) -> Value:
        return input


class _MaybeInPlace(Configured):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


class ReLU(_MaybeInPlace):
    """`max(x, 0)`."""

    def forward(self, input: Value) -> Tensor:
        return F.relu(input, self.inplace)


class ReLU6(_MaybeInPlace):
    """`min(max(x, 0), 6)`."""

    def forward(self, input: Value) -> Tensor:
        return F.relu6(input, self.inplace)


class SiLU(_MaybeInPlace):
    """`x * sigmoid(x)`, also called swish."""

    def forward(self, input: Value) -> Tensor:
        return F.silu(input, self.inplace)


class SELU(_MaybeInPlace):
    """`ELU`, scaled so that it keeps a mean of 0 and a variance of 1."""

    def forward(self, input: Value) -> Tensor:
        return F.selu(input, self.inplace)


class ELU(Configured):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Value) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


class LeakyReLU(Configured):
    """`x` where it is positive, and `negative_slope * x` elsewhere."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Value) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class GELU(Configured):
    """`x` times the normal distribution function of `x`."""

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, input: Value) -> Tensor:
        return F.gelu(input, self.approximate)


class Tanh(Configured):
    """The hyperbolic tangent."""

    def forward(self, input: Value) -> Tensor:
        return F.tanh(input)


class Hardtanh(Configured):
    """`x`, limited to a range."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def forward(self, input: Value) -> Tensor:
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


class Sigmoid(Configured):
    """`1 / (1 + exp(-x))`."""

    def forward(self, input: Value) -> Tensor:
        return F.sigmoid(input)


class LogSigmoid(Configured):
    """The logarithm of `Sigmoid`."""

    def forward(self, input: Value) -> Tensor:
        return F.logsigmoid(input)


class Softplus(Configured):
    """A smooth ReLU: `log(1 + exp(beta * x)) / beta`."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Value) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


class Softmax(Configured):
    """Positive entries that sum to 1 along `dim`."""

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def forward(self, input: Value) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(Configured):
    """The logarithm of `Softmax`."""

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def forward(self, input: Value) -> Tensor:
        return F.log_softmax(input, self.dim)


class _Dropout(Configured):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = check_chance(p), inplace


class Dropout(_Dropout):
    """In training, zeroes each entry with chance `p`, and scales the rest to keep the mean."""

    def forward(self, input: Value) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """`Dropout` of whole channels."""

    def forward(self, input: Value) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)
