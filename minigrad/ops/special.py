"""Special functions. Their forward passes are SciPy's, so this loads only once SciPy is in use."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy import special

from minigrad.ops.arithmetic import exp, log, log1p, sign
from minigrad.ops.op import Op, Value, elementwise
from minigrad.ops.select import where

_ROOT_PI = math.sqrt(math.pi)


def _op(name: str, *slopes: Callable[..., Value] | None) -> Op:
    """One of SciPy's ufuncs, from `slope(out, *inputs)` for each input that has a known one."""

    def unknown(*_: Any) -> NoReturn:
        raise TypeError(
            f"minigrad can differentiate scipy.special.{name} in its last argument alone. "
            "Keep the others constant, or write it as an autograd.Function."
        )

    def vjp(slope: Callable[..., Value]) -> Callable[..., Value]:
        return lambda g, *known: g * slope(*known)

    return elementwise(name, getattr(special, name), *[vjp(slope or unknown) for slope in slopes])


def _ratio(x: Value, y: Value) -> Value:
    return x / where((x == 0) & (y == 0), 1, y)


def _normal_density(x: Value) -> Value:
    return exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _log_ndtr_slope(out: Value, x: Value) -> Value:
    # In the left tail the density and the probability both underflow. erfcx is their ratio.
    left, right = where(x < 0, x, 0), where(x < 0, 0, x)
    tail = math.sqrt(2 / math.pi) / erfcx(left / -math.sqrt(2))
    return where(x < 0, tail, _normal_density(right) / ndtr(right))


def _gamma_density(out: Value, a: Value, x: Value) -> Value:
    return exp(xlogy(a - 1, x) - x - gammaln(a))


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
    lambda out, a, b: digamma(a) - digamma(a + b),
    lambda out, a, b: digamma(b) - digamma(a + b),
)
beta = _op("beta", *[lambda out, a, b, vjp=vjp: vjp(out, out, a, b) for vjp in betaln.vjps])
gammainc = _op("gammainc", None, _gamma_density)
gammaincc = _op("gammaincc", None, lambda *known: -_gamma_density(*known))
betainc = _op(
    "betainc",
    None,
    None,
    lambda out, a, b, x: exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)),
)

erf = _op("erf", lambda out, x: 2 / _ROOT_PI * exp(-x * x))
erfc = _op("erfc", lambda out, x: -2 / _ROOT_PI * exp(-x * x))
erfcx = _op("erfcx", lambda out, x: 2 * x * out - 2 / _ROOT_PI)
erfinv = _op("erfinv", lambda out, x: _ROOT_PI / 2 * exp(out * out))
ndtr = _op("ndtr", lambda out, x: _normal_density(x))
log_ndtr = _op("log_ndtr", _log_ndtr_slope)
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
ive: Op = _op("ive", None, lambda out, v, x: (ive(v - 1, x) + ive(v + 1, x)) / 2 - sign(x) * out)
