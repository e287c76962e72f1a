"""Fill a tensor with starting values, in place and unrecorded."""

import math
from typing import TypeVar

import numpy as np

from minigrad.tensors import Tensor, no_grad, sample, wrap

_T = TypeVar("_T", bound=Tensor)


@no_grad()
def constant_(tensor: _T, val: float) -> _T:
    """Fill with one value."""
    return tensor.fill_(val)


def zeros_(tensor: _T) -> _T:
    """Fill with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: _T) -> _T:
    """Fill with ones."""
    return constant_(tensor, 1)


@no_grad()
def uniform_(tensor: _T, a: float = 0.0, b: float = 1.0) -> _T:
    """Fill with uniform random numbers from `a` to `b`."""
    return tensor.uniform_(a, b)


@no_grad()
def normal_(tensor: _T, mean: float = 0.0, std: float = 1.0) -> _T:
    """Fill with normal random numbers."""
    return tensor.normal_(mean, std)


@no_grad()
def trunc_normal_(
    tensor: _T, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> _T:
    """Fill with normal random numbers that lie between `a` and `b`."""
    from statistics import NormalDist  # it is slow to import

    normal, shape = NormalDist(mean, std), tensor.shape
    low, high, quantile = normal.cdf(a), normal.cdf(b), np.vectorize(normal.inv_cdf, [float])
    return tensor.copy_(wrap(sample(lambda rng: quantile(rng.uniform(low, high, shape)))))


@no_grad()
def orthogonal_(tensor: _T, gain: float = 1) -> _T:
    """Fill with a random matrix whose rows, or else columns, are orthonormal, times `gain`."""
    rows, columns = len(tensor), _fan(tensor, "fan_in")

    def draw(rng: np.random.Generator) -> np.ndarray:
        q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(r.diagonal())  # without this, the signs are not random
        return q.T if rows < columns else q

    return tensor.copy_(gain * wrap(sample(draw)).reshape(tensor.shape))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights that keeps a signal's size through a nonlinearity."""
    gains = {
        **dict.fromkeys(["linear", "conv1d", "conv2d", "conv_transpose2d", "sigmoid"], 1.0),
        "tanh": 5 / 3,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2)),
        "selu": 3 / 4,
    }
    if nonlinearity not in gains:
        raise ValueError(f"no gain is known for {nonlinearity!r}: use one of {', '.join(gains)}")
    return gains[nonlinearity]


def _fan(tensor: Tensor, mode: str) -> int:
    if tensor.ndim < 2:
        raise ValueError(f"shape {tensor.shape} has no fan in or out: use zeros_ for a bias")
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return max(tensor.shape[mode == "fan_in"] * math.prod(tensor.shape[2:]), 1)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """Layers that users copy from PyTorch's source call this by its name."""
    return _fan(tensor, "fan_in"), _fan(tensor, "fan_out")


def _xavier(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _uniform(tensor: _T, std: float) -> _T:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std)


def xavier_uniform_(tensor: _T, gain: float = 1.0) -> _T:
    """Uniform, with variance `gain**2 * 2 / (fan_in + fan_out)`."""
    return _uniform(tensor, _xavier(tensor, gain))


def xavier_normal_(tensor: _T, gain: float = 1.0) -> _T:
    """Normal, with variance `gain**2 * 2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0, _xavier(tensor, gain))


def kaiming_uniform_(
    tensor: _T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> _T:
    """Uniform, with variance `gain**2 / fan`. `a` is a leaky ReLU's slope."""
    return _uniform(tensor, calculate_gain(nonlinearity, a) / math.sqrt(_fan(tensor, mode)))


def kaiming_normal_(
    tensor: _T, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> _T:
    """Normal, with variance `gain**2 / fan`. `a` is a leaky ReLU's slope."""
    return normal_(tensor, 0, calculate_gain(nonlinearity, a) / math.sqrt(_fan(tensor, mode)))


# PyTorch still takes these older spellings, and tutorials use them.
constant, uniform, normal, orthogonal = constant_, uniform_, normal_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
