"""The error function, which NumPy lacks."""

import math

import numpy as np

from minigrad.ops.activation import normal_cdf
from minigrad.ops.arithmetic import exp, square
from minigrad.ops.op import Array, Value, elementwise
from minigrad.ops.select import where


def _erf(x: Array) -> Array:
    # 1 - erfc(x) has no digits left near 0, where the Taylor series is exact to rounding.
    wide = x.astype(np.float64)
    x2 = wide * wide
    series = 2 / math.sqrt(math.pi) * wide * (1 - x2 * (1 / 3 - x2 * (0.1 - x2 / 42)))
    return np.where(x2 < 4e-4, series, 1 - _erfc(wide)).astype(np.result_type(x, 1.0))


def _erfc(x: Array) -> Array:
    wide = 2 * normal_cdf.forward(x.astype(np.float64) * -math.sqrt(2))
    return wide.astype(np.result_type(x, 1.0))


def without_inf(x: Value) -> Value:
    """A huge number for ±inf. A density is 0 there, and its derivative would be `0 * inf`."""
    return where(abs(x) == np.inf, 1e30, x)


def erf_derivative(x: Value) -> Value:
    """The derivative of `erf`."""
    return 2 / math.sqrt(math.pi) * exp(-square(without_inf(x)))


erf = elementwise("erf", _erf, lambda g, out, x: g * erf_derivative(x))
erfc = elementwise("erfc", _erfc, lambda g, out, x: -g * erf_derivative(x))
