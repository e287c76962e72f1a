"""Nonlinearities and dropout, as modules."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.functional.checks import check_probability
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import new_parameter
from minigrad.nn.stateless import Stateless
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

__all__ = [
    "ELU", "GELU", "SELU", "Dropout", "Dropout2d", "Hardtanh", "Identity", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "PReLU", "ReLU", "SiLU", "Sigmoid", "Softmax", "Softplus", "Tanh",
]  # fmt: skip


class Identity(Configured):
    """Returns its input. It takes any settings, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Value) -> Value:
        return input


class ReLU(Stateless, function=F.relu):
    """`max(x, 0)`."""


class PReLU(Configured):
    """`LeakyReLU` with a slope that is learned: one for all channels, or one for each."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, **factory: Any) -> None:
        self.num_parameters, self.weight = num_parameters, new_parameter(num_parameters, **factory)
        self.init = init
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set each slope back to `init`."""
        self.weight.data.fill_(self.init)

    def forward(self, input: Value) -> Tensor:
        return F.prelu(input, self.weight)


class SiLU(Stateless, function=F.silu):
    """`x * sigmoid(x)`, also called swish."""


class SELU(Stateless, function=F.selu):
    """`ELU`, scaled so that it keeps a mean of 0 and a variance of 1."""


class ELU(Stateless, function=F.elu):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""


class LeakyReLU(Stateless, function=F.leaky_relu):
    """`x` where it is positive, and `negative_slope * x` elsewhere."""


class GELU(Stateless, function=F.gelu):
    """`x` times the normal distribution function of `x`."""


class Tanh(Stateless, function=F.tanh):
    """The hyperbolic tangent."""


class Hardtanh(Stateless, function=F.hardtanh):
    """`x`, limited to a range."""


class Sigmoid(Stateless, function=F.sigmoid):
    """`1 / (1 + exp(-x))`."""


class LogSigmoid(Stateless, function=F.logsigmoid):
    """The logarithm of `Sigmoid`."""


class Softplus(Stateless, function=F.softplus):
    """A smooth ReLU: `log(1 + exp(beta * x)) / beta`."""


class Softmax(Stateless, function=F.softmax):
    """Positive entries that sum to 1 along `dim`."""


class LogSoftmax(Stateless, function=F.log_softmax):
    """The logarithm of `Softmax`."""


class _Dropout(Stateless):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = check_probability(p), inplace

    def forward(self, input: Value) -> Tensor:
        return self._function(input, self.p, self.training, self.inplace)


class Dropout(_Dropout, function=F.dropout):
    """In training, zeroes each entry with chance `p`, and scales the rest to keep the mean."""


class Dropout2d(_Dropout, function=F.dropout2d):
    """`Dropout` of whole channels."""
