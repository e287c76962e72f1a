"""Special functions. Their forward passes are SciPy's, so this loads only once SciPy is in use."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy import special

from minigrad.ops.arithmetic import exp, log, log1p, sign, square
from minigrad.ops.erf import erf_derivative, without_inf
from minigrad.ops.op import Op, Value, elementwise
from minigrad.ops.select import where

_ROOT_PI = math.sqrt(math.pi)


def _op(name: str, *derivatives: Callable[..., Value] | None) -> Op:
    """One of SciPy's ufuncs, from `derivative(out, *inputs)` for each input, or None."""

    def unknown(*_: Any) -> NoReturn:
        raise TypeError(
            f"minigrad can differentiate scipy.special.{name} in its last argument alone. "
            "Keep the others constant, or write it as an autograd.Function."
        )

    def vjp(derivative: Callable[..., Value]) -> Callable[..., Value]:
        return lambda g, *known: g * derivative(*known)

    return elementwise(name, getattr(special, name), *[vjp(d or unknown) for d in derivatives])


def _ratio(x: Value, y: Value) -> Value:
    return x / where((x == 0) & (y == 0), 1, y)


def _normal_density(x: Value) -> Value:
    return exp(-square(without_inf(x)) / 2) / math.sqrt(2 * math.pi)


def _log_ndtr_derivative(out: Value, x: Value) -> Value:
    # In the left tail the density and the probability both underflow. erfcx is their ratio.
    left, right = where(x < 0, x, 0), where(x < 0, 0, x)
    tail = math.sqrt(2 / math.pi) / erfcx(left / -math.sqrt(2))
    return where(x < 0, tail, _normal_density(right) / ndtr(right))


# The next three derivatives are differences of terms that become equal as the argument grows. Far
# out, each switches to an expansion of the difference itself. Each branch gets only the arguments
# that it is chosen for, so that the other cannot overflow.


def _erfcx_derivative(out: Value, x: Value) -> Value:
    far, fraction = where(x > 10, x, 10), 0
    for k in range(12, 0, -1):  # Laplace's continued fraction, less its first term.
        fraction = k / 2 / (far + fraction)
    return where(x > 10, -2 * out * fraction, 2 * where(x > 10, 0, x) * out - 2 / _ROOT_PI)


def _betaln_derivative(a: Value, b: Value) -> Value:
    far = where(a > 1e3, a, 1e3)
    series = log1p(b / far) + b / far / (far + b) * (1 / 2 + (1 / far + 1 / (far + b)) / 12)
    return where(a > 1e3, -series, digamma(a) - digamma(a + b))


def _ive_derivative(out: Value, v: Value, x: Value) -> Value:
    is_far = abs(x) > 1e4 * (1 + abs(v))
    far = where(is_far, x, 1)
    series = ((4 * v * v - 1) / 8 * (1 + 1 / abs(far)) / abs(far) - 1 / 2) / far
    return where(is_far, out * series, (ive(v - 1, x) + ive(v + 1, x)) / 2 - sign(x) * out)


def _density_vjp(g: Value, out: Value, p: Value, q: Value, x: Value, c: Value) -> Value:
    # A power of 0 is constant, but p * x**(p - 1) would be 0 * inf at x = 0.
    lower_p, lower_q = where(p == 0, p, p - 1), where(q == 0, q, q - 1)
    return g * (p * _density(lower_p, q, x, c) - q * _density(p, lower_q, x, c))


_density: Op = elementwise(
    "density",
    lambda p, q, x, c: np.exp(special.xlogy(p, x) + special.xlog1py(q, -x) + c),
    lambda g, out, p, q, x, c: g * xlogy(out, x),
    lambda g, out, p, q, x, c: g * xlog1py(out, -x),
    _density_vjp,
    lambda g, out, p, q, x, c: g * out,
)
"""`x**p * (1 - x)**q * exp(c)`. Composed from logarithms, it would have no derivative at 0 or 1."""


def _gamma_density(out: Value, a: Value, x: Value) -> Value:
    return _density(a - 1, 0, finite := without_inf(x), -finite - gammaln(a))


polygamma: Op = elementwise(
    "polygamma",
    lambda n, x: special.polygamma(n, x).astype(np.result_type(x, 1.0))[()],
    lambda g, out, n, x: where(False, g, 0),
    lambda g, out, n, x: g * polygamma(n + 1, x),
)
digamma = _op("digamma", lambda out, x: polygamma(1, x))
gammaln = _op("gammaln", lambda out, x: digamma(x))
loggamma = _op("loggamma", lambda out, x: digamma(x))
gamma = _op("gamma", lambda out, x: out * digamma(x))
betaln = _op(
    "betaln",
    lambda out, a, b: _betaln_derivative(a, b),
    lambda out, a, b: _betaln_derivative(b, a),
)
beta = _op("beta", *[lambda out, a, b, vjp=vjp: vjp(out, out, a, b) for vjp in betaln.vjps])
gammainc = _op("gammainc", None, _gamma_density)
gammaincc = _op("gammaincc", None, lambda *known: -_gamma_density(*known))
betainc = _op("betainc", None, None, lambda out, a, b, x: _density(a - 1, b - 1, x, -betaln(a, b)))

erf = _op("erf", lambda out, x: erf_derivative(x))
erfc = _op("erfc", lambda out, x: -erf_derivative(x))
erfcx = _op("erfcx", _erfcx_derivative)
erfinv = _op("erfinv", lambda out, x: _ROOT_PI / 2 * exp(out * out))
ndtr = _op("ndtr", lambda out, x: _normal_density(x))
log_ndtr = _op("log_ndtr", _log_ndtr_derivative)
ndtri = _op("ndtri", lambda out, x: 1 / _normal_density(out))

expit: Op = _op("expit", lambda out, x: out * expit(-x))
log_expit = _op("log_expit", lambda out, x: expit(-x))
logit = _op("logit", lambda out, x: 1 / (x * (1 - x)))
xlogy: Op = _op("xlogy", lambda out, x, y: log(y), lambda out, x, y: _ratio(x, y))
xlog1py: Op = _op("xlog1py", lambda out, x, y: log1p(y), lambda out, x, y: _ratio(x, 1 + y))
entr = _op("entr", lambda out, x: -1 - log(x))
rel_entr = _op("rel_entr", lambda out, x, y: 1 + log(x / y), lambda out, x, y: -_ratio(x, y))

jv: Op = _op("jv", None, lambda out, v, x: (jv(v - 1, x) - jv(v + 1, x)) / 2)
iv: Op = _op("iv", None, lambda out, v, x: (iv(v - 1, x) + iv(v + 1, x)) / 2)
kv: Op = _op("kv", None, lambda out, v, x: -(kv(v - 1, x) + kv(v + 1, x)) / 2)
ive: Op = _op("ive", None, _ive_derivative)
