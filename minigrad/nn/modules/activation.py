"""Nonlinearities and dropout, as modules."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.functional.checks import check_probability
from minigrad.nn.module import Configured
from minigrad.nn.modules.linear import new_parameter
from minigrad.nn.stateless import Stateless
from minigrad.tensors import Tensor, Value

__all__ = [
    "ELU", "GELU", "SELU", "Dropout", "Dropout2d", "Hardtanh", "Identity", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "PReLU", "ReLU", "SiLU", "Sigmoid", "Softmax", "Softplus", "Tanh",
]  # fmt: skip


class Identity(Configured):
    """Returns its input.

    It accepts and ignores any arguments, so that it can stand in for any layer.

    >>> nn.Identity()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-2., 0., 2.])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Value) -> Value:
        return input


class ReLU(Stateless, function=F.relu):
    """The rectifier, `max(x, 0)`, for each entry.

    It is the usual activation of a hidden layer. Its gradient is 1 for a positive input and 0
    otherwise. The output has the input's shape.

    Args:
        inplace: Whether to write the result into the input.

    >>> nn.ReLU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([0., 0., 2.])
    """


class PReLU(Configured):
    """`LeakyReLU` whose slope for negative inputs is learned.

    The input has shape (batch, channels, ...), and so has the output.

    Args:
        num_parameters: 1 for one slope in all, or the number of channels for one each.
        init: The slope to start from.

    >>> nn.PReLU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.5000, 0.0000, 2.0000], ...)
    """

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
    """`x * sigmoid(x)` for each entry, also called swish.

    It is a smooth ReLU with a small dip below 0. The output has the input's shape.

    Args:
        inplace: Whether to write the result into the input.

    >>> nn.SiLU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.2384, 0.0000, 1.7616])
    """


class SELU(Stateless, function=F.selu):
    """`ELU`, scaled so that activations keep a mean of 0 and a variance of 1.

    It is `1.0507 * elu(x, alpha=1.6733)`. The output has the input's shape.

    Args:
        inplace: Whether to write the result into the input.

    >>> nn.SELU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-1.5202, 0.0000, 2.1014])
    """


class ELU(Stateless, function=F.elu):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    The output has the input's shape.

    Args:
        alpha: The output tends to `-alpha` for very negative inputs.
        inplace: Whether to write the result into the input.

    >>> nn.ELU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.8647, 0.0000, 2.0000])
    """


class LeakyReLU(Stateless, function=F.leaky_relu):
    """`x` where it is positive, and `negative_slope * x` elsewhere.

    Unlike `ReLU`, it passes some gradient for a negative input, so a unit cannot die.
    The output has the input's shape.

    Args:
        negative_slope: The factor on negative inputs.
        inplace: Whether to write the result into the input.

    >>> nn.LeakyReLU(0.1)(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.2000, 0.0000, 2.0000])
    """


class GELU(Stateless, function=F.gelu):
    """`x * Phi(x)`, where `Phi` is the standard normal distribution function.

    This smooth ReLU is the usual activation in transformers. The output has the input's shape.

    Args:
        approximate: "none" for the exact function, or "tanh" for GPT-2's approximation.

    >>> nn.GELU()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.0455, 0.0000, 1.9545])
    """


class Tanh(Stateless, function=F.tanh):
    """The hyperbolic tangent of each entry, which lies between -1 and 1.

    Its gradient, `1 - tanh(x)**2`, vanishes for large inputs. The output has the input's shape.

    >>> nn.Tanh()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.9640, 0.0000, 0.9640])
    """


class Hardtanh(Stateless, function=F.hardtanh):
    """Limits each entry to a range: `min(max(x, min_val), max_val)`.

    The output has the input's shape.

    Args:
        min_val, max_val: The ends of the range. The gradient is 0 at them and beyond.
        inplace: Whether to write the result into the input.

    >>> nn.Hardtanh()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-1., 0., 1.])
    """


class Sigmoid(Stateless, function=F.sigmoid):
    """`1 / (1 + exp(-x))`, which turns each logit into a probability.

    To train a binary classifier, leave it out and use `BCEWithLogitsLoss`.
    The output has the input's shape.

    >>> nn.Sigmoid()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1192, 0.5000, 0.8808])
    """


class LogSigmoid(Stateless, function=F.logsigmoid):
    """`log(sigmoid(x))`, computed in a numerically stable way.

    The output has the input's shape.

    >>> nn.LogSigmoid()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([-2.1269, -0.6931, -0.1269])
    """


class Softplus(Stateless, function=F.softplus):
    """A smooth ReLU, `log(1 + exp(beta * x)) / beta`, which is always positive.

    It is the usual way to keep a learned scale above 0. The output has the input's shape.

    Args:
        beta: A larger one brings it closer to `ReLU`.
        threshold: Where `beta * x` exceeds this, the output is `x` itself.

    >>> nn.Softplus()(mg.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1269, 0.6931, 2.1269])
    """


class Softmax(Stateless, function=F.softmax):
    """Turns logits into probabilities: `exp(x) / exp(x).sum(dim)`.

    Do not put it before `CrossEntropyLoss`, which applies it itself.
    The output has the input's shape.

    Args:
        dim: The dimension that sums to 1. For shape (batch, classes) it is 1.

    >>> nn.Softmax(dim=1)(mg.tensor([[1.0, 2.0, 3.0]]))
    tensor([[0.0900, 0.2447, 0.6652]])
    """


class LogSoftmax(Stateless, function=F.log_softmax):
    """Turns logits into log-probabilities: `x - logsumexp(x, dim)`.

    This is the input that `NLLLoss` takes. The output has the input's shape.

    Args:
        dim: The dimension of the classes.

    >>> nn.LogSoftmax(dim=1)(mg.tensor([[1.0, 2.0, 3.0]]))
    tensor([[-2.4076, -1.4076, -0.4076]])
    """


class _Dropout(Stateless):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = check_probability(p), inplace

    def forward(self, input: Value) -> Tensor:
        return self._function(input, self.p, self.training, self.inplace)


class Dropout(_Dropout, function=F.dropout):
    """In training, zeroes each entry with probability `p`, to reduce overfitting.

    The other entries are divided by `1 - p`, which keeps the mean. After `model.eval()` it returns
    its input. The output has the input's shape.

    Args:
        p: The probability of zeroing an entry.
        inplace: Whether to write the result into the input.

    >>> layer = nn.Dropout(0.5)
    >>> layer(mg.ones(6))
    tensor([2., 0., 0., 0., 2., 2.])
    >>> layer.eval()(mg.ones(6))
    tensor([1., 1., 1., 1., 1., 1.])
    """


class Dropout2d(_Dropout, function=F.dropout2d):
    """`Dropout` that zeroes whole channels of images, as neighbouring pixels are alike.

    The input and the output have shape (batch, channels, height, width).

    Args:
        p: The probability of zeroing a channel.
        inplace: Whether to write the result into the input.

    >>> nn.Dropout2d(0.5)(mg.ones(1, 2, 1, 3))[0, :, 0]
    tensor([[2., 2., 2.],
            [0., 0., 0.]])
    """
