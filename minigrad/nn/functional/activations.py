"""Nonlinearities and dropout."""

import math
from typing import Any

from minigrad.nn.functional.checks import as_input, check_probability, floats
from minigrad.ops import activation
from minigrad.state.frames import warn
from minigrad.tensors import ShapeError, Tensor, Value, apply, as_tensor, sample, where, wrap

__all__ = [
    "dropout", "dropout2d", "elu", "gelu", "gumbel_softmax", "hardtanh", "leaky_relu",
    "log_softmax", "logsigmoid", "prelu", "relu", "selu", "sigmoid", "silu", "softmax", "softplus",
    "tanh",
]  # fmt: skip


def _finish(x: Tensor, out: Tensor, inplace: bool) -> Tensor:
    return x.copy_(out) if inplace else out


def relu(input: Value, inplace: bool = False) -> Tensor:
    """`max(x, 0)`."""
    x = as_input(input)
    return x.relu_() if inplace else x.relu()


def sigmoid(input: Value) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return as_input(input).sigmoid()


def tanh(input: Value) -> Tensor:
    """The hyperbolic tangent."""
    return as_input(input).tanh()


def hardtanh(
    input: Value, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`x`, limited to a range. Unlike that of `clamp`, its gradient is 0 at the ends."""
    x = floats("hardtanh", input)
    out = x.masked_fill(x <= min_val, min_val).masked_fill(x >= max_val, max_val)
    return _finish(x, out, inplace)


def prelu(input: Value, weight: Tensor) -> Tensor:
    """`leaky_relu` with a tensor of slopes: one for all channels (dimension 1), or one for each."""
    x = as_input(input)
    if weight.numel() != 1 and weight.shape != x.shape[1:2]:
        raise ShapeError(f"prelu expected shape (batch, {weight.numel()}, ...), but got {x.shape}")
    slopes = weight.reshape([-1, *[1] * (x.ndim - 2)] if x.ndim else [])
    return x.where(x > 0, slopes * x)


def leaky_relu(input: Value, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    x = as_input(input)
    return _finish(x, apply(activation.leaky_relu, x, slope=float(negative_slope)), inplace)


def elu(input: Value, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    x = as_input(input)
    return _finish(x, where(x > 0, x, alpha * x.clamp(max=0).expm1()), inplace)


def selu(input: Value, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    x = as_input(input)
    return _finish(x, 1.0507009873554805 * elu(x, 1.6732632423543772), inplace)


def silu(input: Value, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`, also called swish."""
    x = as_input(input)
    return _finish(x, x * x.sigmoid(), inplace)


def logsigmoid(input: Value) -> Tensor:
    """`log(sigmoid(x))`, computed in a numerically stable way."""
    return -softplus(-floats("logsigmoid", input), threshold=math.inf)


def gelu(input: Value, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution function of `x`, or its "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    op = activation.gelu if approximate == "none" else activation.gelu_tanh
    return apply(op, as_input(input))


def softplus(input: Value, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, and `x` itself once `beta * x` passes `threshold`."""
    return apply(activation.softplus, as_input(input), beta=float(beta), threshold=float(threshold))


def _class_dim(x: Tensor, dim: int | None) -> int:
    """`dim`, or else PyTorch's guess. Up to two dimensions that is the last one, as expected."""
    if dim is None:
        dim = 0 if x.ndim in (0, 1, 3) else 1
        if x.ndim > 2:
            warn(f"softmax of shape {x.shape} guesses dim={dim}: pass dim")
    return dim


def softmax(input: Value, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """Turn logits into probabilities, which sum to 1 along `dim`: `exp(x) / exp(x).sum(dim)`.

    >>> F.softmax(mg.tensor([1.0, 2.0, 3.0]), dim=0)
    tensor([0.0900, 0.2447, 0.6652])
    """
    x = as_tensor(as_input(input), dtype)
    return x.softmax(_class_dim(x, dim))


def log_softmax(input: Value, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`."""
    x = as_tensor(as_input(input), dtype)
    return x.log_softmax(_class_dim(x, dim))


def gumbel_softmax(logits: Value, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A differentiable draw of a class: `softmax((logits + Gumbel noise) / tau)`.

    Args:
        logits: The unnormalised log-probabilities of the classes. The result has this shape.
        tau: The temperature. A lower one gives a result that is closer to one-hot.
        hard: Whether to return a one-hot vector, with the gradient of the soft one.
        dim: The dimension of the classes.

    >>> F.gumbel_softmax(mg.tensor([0.0, 50.0, 0.0]), hard=True)
    tensor([0., 1., 0.])
    """
    x = floats("gumbel_softmax", logits)
    shape, dtype = x.shape, x.dtype
    soft = ((x + wrap(sample(lambda rng: rng.gumbel(size=shape).astype(dtype)))) / tau).softmax(dim)
    if not hard:
        return soft
    chosen = soft.new_zeros(shape).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return chosen + (soft - soft.detach())


def _drop(x: Tensor, shape: tuple[int, ...], p: float, training: bool, inplace: bool) -> Tensor:
    if check_probability(p) == 0 or not training:
        return x
    number = floats("dropout", x).dtype.type
    mask = wrap(sample(lambda rng, p: (rng.random(shape) >= p) * number(p < 1 and 1 / (1 - p)), p))
    return _finish(x, apply(activation.dropout, x, mask), inplace)


def dropout(input: Value, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each entry with probability `p`, and scale the rest to keep the mean.

    It does not know of `model.eval()`: inside a module, pass `training=self.training`.
    """
    x = as_input(input)
    return _drop(x, x.shape, p, training, inplace)


def dropout2d(input: Value, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels, in images of shape (batch, channel, ...)."""
    x = as_input(input)
    return _drop(x, x.shape[:2] + (1,) * (x.ndim - 2), p, training, inplace)
