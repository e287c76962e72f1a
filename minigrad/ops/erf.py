"""The error function, which NumPy lacks."""

import math

import numpy as np

from minigrad.ops.activation import normal_cdf
from minigrad.ops.arithmetic import exp
from minigrad.ops.op import Array, Value, elementwise


def _erf(x: Array) -> Array:
    # 1 - erfc(x) has no digits left near 0, where the Taylor series is exact to rounding.
    wide = x.astype(np.float64)
    square = wide * wide
    series = 2 / math.sqrt(math.pi) * wide * (1 - square * (1 / 3 - square * (0.1 - square / 42)))
    return np.where(square < 4e-4, series, 1 - _erfc(wide)).astype(np.result_type(x, 1.0))


def _erfc(x: Array) -> Array:
    wide = 2 * normal_cdf.forward(x.astype(np.float64) * -math.sqrt(2))
    return wide.astype(np.result_type(x, 1.0))


def _slope(x: Value) -> Value:
    return 2 / math.sqrt(math.pi) * exp(-x * x)


erf = elementwise("erf", _erf, lambda g, out, x: g * _slope(x))
erfc = elementwise("erfc", _erfc, lambda g, out, x: -g * _slope(x))
