"""The elementwise nonlinearities of neural networks."""

import functools
import math
from typing import Any

import numpy as np
from numpy import ndarray

from minigrad.ops.arithmetic import clamp_max, clamp_min, exp, mul, tanh
from minigrad.ops.kernels import all_finite
from minigrad.ops.op import Array, Value, commutative, elementwise
from minigrad.ops.select import constant_in, where


def _relu(x: Array) -> Array:
    if type(x) is ndarray and x.ndim:
        out = np.empty_like(x)  # This keeps the memory order, which convolutions rely on for speed.
        out.fill(0)  # Against a lone 0, `maximum` is three times slower.
        return np.maximum(x, out, out=out)
    if isinstance(x, (np.floating, np.integer)):
        return type(x)(0) if x < 0 else x
    return np.maximum(x, 0)


def _relu_vjp(g: Value, out: Value, x: Value) -> Value:
    # A product is several times faster than `where`, and right unless it meets inf or NaN.
    if type(g) is ndarray:
        grad = out.astype(bool).astype(g.dtype)
        grad *= g
        if all_finite(grad.ravel("K")):
            return grad
    elif isinstance(g, np.floating):
        return g if out else type(g)(0)
    return constant_in(where(out != 0, g, 0), x)


relu = elementwise("relu", _relu, _relu_vjp)


def _leaky_relu(x: Array, slope: float) -> Array:
    return np.maximum(x, x * slope) if 0 < slope < 1 else np.where(x > 0, x, x * slope)


def _leaky_relu_vjp(g: Value, out: Value, x: Value, slope: float) -> Value:
    if type(g) is ndarray and 0 < slope < 1:  # several times faster than `where`
        return g * np.maximum(x > 0, slope, dtype=g.dtype)
    return constant_in(where(x > 0, g, g * slope), x)


def log1p_exp(x: Array) -> Array:
    """`log(1 + exp(x))` of an array, with no overflow. `np.logaddexp` is several times slower."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


leaky_relu = elementwise("leaky_relu", _leaky_relu, _leaky_relu_vjp)
# Near 1 this derivative has only the digits of `1 - out`. That rounding cancels in `log(1 - out)`,
# as it does in PyTorch, where the exact derivative would be off by up to a half.
sigmoid = elementwise(
    "sigmoid", lambda x: 1 / (1 + np.exp(-x)), lambda g, out, x: g * out * (1 - out)
)
softplus = elementwise(
    "softplus",
    lambda x, beta, threshold: np.where(x * beta > threshold, x, log1p_exp(x * beta) / beta),
    lambda g, out, x, beta, threshold: where(x * beta > threshold, g, g * sigmoid(x * beta)),
)


def _logaddexp_vjp(g: Value, out: Value, x: Value, y: Value) -> Value:
    return g * sigmoid(where((x == y) & (abs(x) == np.inf), 0, x - y))


logaddexp = commutative("logaddexp", np.logaddexp, _logaddexp_vjp)

# NumPy has no erf, and math.erf entry by entry is slow. So the normal distribution function is
# tabulated with its Taylor terms, at a spacing that makes five of them exact to rounding,
# and three in float32.
_PER_UNIT, _REACH = 256, 40  # beyond 40 it is 0 or 1 in float64


def _density(x: Value) -> Value:
    return exp(-0.5 * x * x) * (2 * math.pi) ** -0.5


@functools.cache
def _taylor_terms(dtype: np.dtype[Any]) -> list[Array]:
    x = np.arange(-_REACH * _PER_UNIT, _REACH * _PER_UNIT + 1) / _PER_UNIT
    value, pdf = np.array([math.erfc(-t * 0.5**0.5) / 2 for t in x]), _density(x)
    terms = [pdf * (3 * x - x**3) / 24, pdf * (x * x - 1) / 6, -pdf * x / 2, pdf, value]
    return [term.astype(dtype) for term in terms[-5 if dtype == np.float64 else -3 :]]


def _normal_cdf(x: Array) -> Array:
    clipped = np.clip(x, -_REACH, _REACH)
    nearest = np.rint(clipped * _PER_UNIT)
    offset, rows = clipped - nearest / _PER_UNIT, nearest.astype(np.intp) + _REACH * _PER_UNIT
    highest, *terms = (np.asarray(table, like=x[...]) for table in _taylor_terms(offset.dtype))
    out = highest.take(rows, mode="clip")  # a NaN has no row, and stays NaN through `offset`
    for term in terms:
        out *= offset
        out += term.take(rows, mode="clip")
    return out


normal_cdf = elementwise("normal_cdf", _normal_cdf, lambda g, out, x: g * _density(x))
gelu = elementwise(
    "gelu", lambda x: x * _normal_cdf(x), lambda g, out, x: g * (normal_cdf(x) + x * _density(x))
)


def _gelu_gate(x: Value) -> Value:
    return tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


def _gelu_tanh_vjp(g: Value, out: Value, x: Value) -> Value:
    x = clamp_max(clamp_min(x, -_REACH), _REACH)  # The derivative is flat by then.
    gate, inner = _gelu_gate(x), math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * x * x)
    return g * 0.5 * (1 + gate + x * (1 - gate * gate) * inner)


gelu_tanh = elementwise("gelu", lambda x: 0.5 * x * (1 + _gelu_gate(x)), _gelu_tanh_vjp)
dropout = mul.named("dropout")
