"""Nonlinearities and dropout, as modules."""

from minigrad.nn import functional as F
from minigrad.nn.functional.activations import check_chance
from minigrad.nn.module import Configured
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

__all__ = [
    "GELU",
    "Dropout",
    "Identity",
    "LeakyReLU",
    "LogSoftmax",
    "ReLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
]  # fmt: skip


class Identity(Configured):
    """Returns its input."""

    def forward(self, input: Value) -> Value:
        return input


class ReLU(Configured):
    """`max(x, 0)`."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Value) -> Tensor:
        return F.relu(input, self.inplace)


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


class Sigmoid(Configured):
    """`1 / (1 + exp(-x))`."""

    def forward(self, input: Value) -> Tensor:
        return F.sigmoid(input)


class Softplus(Configured):
    """A smooth ReLU: `log(1 + exp(beta * x)) / beta`."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Value) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


class Softmax(Configured):
    """Positive entries that sum to 1 along `dim`."""

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, input: Value) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(Configured):
    """The logarithm of `Softmax`."""

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, input: Value) -> Tensor:
        return F.log_softmax(input, self.dim)


class Dropout(Configured):
    """In training, zeroes each entry with chance `p`, and scales the rest to keep the mean."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = check_chance(p), inplace

    def forward(self, input: Value) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)
