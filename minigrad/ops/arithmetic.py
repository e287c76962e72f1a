"""Operators, comparisons and the elementary functions."""

import math
import operator

import numpy as np

from minigrad.ops.op import Array, Op, Value, Vjp, commutative, elementwise, unchanged
from minigrad.ops.select import flat, where

# On NumPy scalars the operators are many times faster than the ufuncs.
add = elementwise("add", operator.add, lambda g, out, x, y: g, lambda g, out, x, y: g)
sub = elementwise("sub", operator.sub, lambda g, out, x, y: g, lambda g, out, x, y: -g)
mul = elementwise("mul", operator.mul, lambda g, out, x, y: g * y, lambda g, out, x, y: g * x)
div = elementwise(
    "div", operator.truediv, lambda g, out, x, y: g / y, lambda g, out, x, y: -g * (out / y)
)
# One op for an optimiser's step. In this order NumPy reuses the temporary array.
add_scaled = elementwise(
    "add",
    lambda x, y, alpha: y * alpha + x,
    lambda g, out, x, y, alpha: g,
    lambda g, out, x, y, alpha: g * alpha,
    lambda g, out, x, y, alpha: g * y,
)
neg = elementwise("neg", operator.neg, lambda g, out, x: -g)


def _by_squaring(x: Array, n: int) -> Array:
    even = x * x if n < 4 else _by_squaring(x * x, n // 2)
    return even * x if n % 2 else even


def _power(x: Array, y: Array) -> Array:
    # NumPy has fast paths up to the square. Beyond it, multiplying is many times faster. Each
    # factor adds a rounding error, of which float64 can afford more.
    if type(y) in (int, float) and (dtype := np.result_type(x)).kind == "f":
        low, high = (-13, 13) if dtype == np.float64 else (-3, 6)
        if (low <= y <= -2 or 3 <= y <= high) and y % 1 == 0:
            return _by_squaring(x if y > 0 else 1 / x, int(math.fabs(y)))
    return x**y


def _base_vjp(g: Value, out: Value, x: Value, y: Value) -> Value:
    # x**0 is constant, but y * x**(y - 1) would be 0 * inf at x = 0.
    if type(y) in (int, float):
        return g * y * (x if y == 2 else pow(x, y - 1 if y else 0))
    return g * y * where((y == 0) & (x == 0), 1, x) ** (y - 1)


def _exponent_vjp(g: Value, out: Value, x: Value, y: Value) -> Value:
    # 0**y is constant for y > 0, but out * log(x) would be 0 * -inf.
    return g * out * log(where((x == 0) & (y >= 0), 1, x))


pow: Op = elementwise("pow", _power, _base_vjp, _exponent_vjp)
square = elementwise("square", lambda x: x * x, lambda g, out, x: g * 2 * x)
sqrt = elementwise("sqrt", np.sqrt, lambda g, out, x: g / (2 * out))
rsqrt = elementwise("rsqrt", lambda x: 1 / np.sqrt(x), lambda g, out, x: g * (-0.5 * out / x))
exp = elementwise("exp", np.exp, lambda g, out, x: g * out)
expm1 = elementwise("expm1", np.expm1, lambda g, out, x: g * exp(x))
log = elementwise("log", np.log, lambda g, out, x: g / x)
log1p = elementwise("log1p", np.log1p, lambda g, out, x: g / (1 + x))
log2 = elementwise("log2", np.log2, lambda g, out, x: g / math.log(2) / x)
log10 = elementwise("log10", np.log10, lambda g, out, x: g / math.log(10) / x)
sin = elementwise("sin", np.sin, lambda g, out, x: g * cos(x))
cos: Op = elementwise("cos", np.cos, lambda g, out, x: -g * sin(x))
tan = elementwise("tan", np.tan, lambda g, out, x: g * (1 + out * out))
asin = elementwise("asin", np.arcsin, lambda g, out, x: g / sqrt((1 - x) * (1 + x)))
acos = elementwise("acos", np.arccos, lambda g, out, x: -g / sqrt((1 - x) * (1 + x)))
atan = elementwise("atan", np.arctan, lambda g, out, x: g / (1 + x * x))
sinh = elementwise("sinh", np.sinh, lambda g, out, x: g * cosh(x))
cosh: Op = elementwise("cosh", np.cosh, lambda g, out, x: g * sinh(x))
asinh = elementwise("asinh", np.arcsinh, lambda g, out, x: g / hypot(x, 1))
acosh = elementwise("acosh", np.arccosh, lambda g, out, x: g / (sqrt(x - 1) * sqrt(x + 1)))
atanh = elementwise("atanh", np.arctanh, lambda g, out, x: g / ((1 - x) * (1 + x)))
tanh = elementwise("tanh", np.tanh, lambda g, out, x: g * (1 - out * out))


sign = elementwise("sign", np.sign, flat)
floor, ceil = elementwise("floor", np.floor, flat), elementwise("ceil", np.ceil, flat)
trunc, round = elementwise("trunc", np.trunc, flat), elementwise("round", np.rint, flat)


# The VJPs below choose with `where`, since a product with a mask would turn inf into NaN.


def _over_radius(x: Value, radius: Value) -> Value:
    """`x / radius`, and 0 at the origin and at infinity."""
    undefined = (radius == 0) | (radius == np.inf)
    return where(undefined, 0, x) / where(undefined, 1, radius)


def _atan2_vjp(g: Value, out: Value, y: Value, x: Value) -> Value:
    # The derivative is x / (x * x + y * y), whose squares leave the range long before it does.
    radius = hypot(x, y)
    return g * _over_radius(_over_radius(x, radius), radius)


atan2 = elementwise("atan2", np.arctan2, _atan2_vjp, lambda g, out, y, x: -_atan2_vjp(g, out, x, y))
hypot: Op = commutative("hypot", np.hypot, lambda g, out, x, y: g * _over_radius(x, out))


def _division(ufunc: np.ufunc, *vjps: Vjp) -> Op:
    def forward(x: Array, y: Array) -> Array:
        out = ufunc(x, y)
        if out.dtype.kind != "f" and not np.all(y):  # NumPy would answer 0
            raise ZeroDivisionError("integer division by zero: divide floats to get inf or NaN")
        return out

    return elementwise(ufunc.__name__, forward, *vjps)


floor_divide = _division(np.floor_divide, flat, flat)
remainder = _division(np.remainder, unchanged, lambda g, out, x, y: -g * floor_divide(x, y))
fmod = _division(np.fmod, unchanged, lambda g, out, x, y: -g * round((x - out) / y))
abs = elementwise("abs", operator.abs, lambda g, out, x: g * sign(x))


def _split_ties(g: Value, lost: Value, tied: Value) -> Value:
    return where(lost, 0, where(tied, g / 2, g))


maximum = commutative("maximum", np.maximum, lambda g, out, x, y: _split_ties(g, x < y, x == y))
minimum = commutative("minimum", np.minimum, lambda g, out, x, y: _split_ties(g, x > y, x == y))
# Unlike maximum and minimum, clamp gives x the whole gradient at a tie.
clamp_min = elementwise(
    "clamp",
    np.maximum,
    lambda g, out, x, low: where(x >= low, g, 0),
    lambda g, out, x, low: where(x < low, g, 0),
)
clamp_max = elementwise(
    "clamp",
    np.minimum,
    lambda g, out, x, high: where(x <= high, g, 0),
    lambda g, out, x, high: where(x > high, g, 0),
)

eq, ne = elementwise("eq", np.equal), elementwise("ne", np.not_equal)
lt, le = elementwise("lt", np.less), elementwise("le", np.less_equal)
gt, ge = elementwise("gt", np.greater), elementwise("ge", np.greater_equal)
and_, or_ = elementwise("and", operator.and_), elementwise("or", operator.or_)
xor, invert = elementwise("xor", operator.xor), elementwise("invert", operator.invert)
isnan, isfinite = elementwise("isnan", np.isnan), elementwise("isfinite", np.isfinite)
isinf = elementwise("isinf", np.isinf)
