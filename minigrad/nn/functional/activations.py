"""Nonlinearities and dropout."""

from minigrad.engine.forward import apply
from minigrad.ops import activation
from minigrad.ops.op import Op, Value
from minigrad.tensors.core import Tensor, as_tensor, wrap
from minigrad.tensors.functions import as_function
from minigrad.tensors.random import sample

__all__ = [
    "dropout",
    "gelu",
    "leaky_relu",
    "log_softmax",
    "relu",
    "sigmoid",
    "softmax",
    "softplus",
    "tanh",
]


sigmoid, tanh = as_function(Tensor.sigmoid), as_function(Tensor.tanh)
softmax, log_softmax = as_function(Tensor.softmax), as_function(Tensor.log_softmax)


def _run(op: Op, input: Value, inplace: bool = False, **args: float) -> Tensor:
    x = as_tensor(input)
    out = apply(op, x, **args)
    return x._become(out) if inplace else out


def relu(input: Value, inplace: bool = False) -> Tensor:
    """`max(x, 0)`."""
    return _run(activation.relu, input, inplace)


def leaky_relu(input: Value, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return _run(activation.leaky_relu, input, inplace, slope=float(negative_slope))


def gelu(input: Value, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution function of `x`, or its "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return _run(activation.gelu if approximate == "none" else activation.gelu_tanh, input)


def softplus(input: Value, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, and `x` itself once `beta * x` passes `threshold`."""
    return _run(activation.softplus, input, beta=float(beta), threshold=float(threshold))


def check_chance(p: float) -> float:
    """`p`, once it is known to be a chance."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout's p is a chance from 0 to 1, not {p}")
    return p


def dropout(input: Value, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each entry with chance `p`, and scale the rest to keep the mean."""
    x, p = as_tensor(input), check_chance(p)
    if not training or p == 0:
        return x
    if x.dtype.kind != "f":
        raise TypeError(f"dropout takes floats, not {x.dtype}: call .double() first")
    shape, scale = x.shape, x.dtype.type(1 / (1 - p) if p < 1 else 0)
    out = apply(activation.dropout, x, wrap(sample(lambda rng: (rng.random(shape) >= p) * scale)))
    return x._become(out) if inplace else out
