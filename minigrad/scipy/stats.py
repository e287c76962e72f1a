"""`scipy.stats`: densities, and some distribution functions. Methods such as `rvs` are SciPy's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats
from numpy import exp, expm1, inf, log, log1p
from scipy.special import betaln, gammaln, log_expit, log_ndtr, ndtr, xlog1py, xlogy

from minigrad.arrays.array import asarray
from minigrad.scipy.linalg import solve_triangular
from minigrad.scipy.wrapping import replaces, rest_from
from minigrad.tensors import Value

__all__ = [
    "bernoulli", "beta", "binom", "cauchy", "chi2", "dirichlet", "expon", "gamma", "invgamma",
    "laplace", "logistic", "lognorm", "multivariate_normal", "nbinom", "norm", "poisson", "t",
    "uniform", "weibull_min",
]  # fmt: skip
__getattr__ = rest_from(scipy.stats)

Formula = Callable[..., Value]

_LOG_2PI = math.log(2 * math.pi)


class Family:
    """A distribution of SciPy's, with some methods replaced. `logpdf` brings `pdf`, and so on."""

    def __init__(self, original: Any, **rules: Formula) -> None:
        self._original = original
        for name, rule in list(rules.items()):
            if name.startswith("log"):
                rules.setdefault(name[3:], lambda *xs, rule=rule, **kw: exp(rule(*xs, **kw)))
        self._methods = {name: replaces(getattr(original, name))(f) for name, f in rules.items()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._methods.get(name) or getattr(self._original, name)

    def __call__(self, *args: Any, **kwargs: Any) -> "Frozen":
        """The distribution with its parameters fixed."""
        return Frozen(self, args, kwargs)


class Frozen:
    """A distribution and its parameters."""

    def __init__(self, family: Family, args: Any, kwargs: Any) -> None:
        self._family, self._args, self._kwargs = family, args, kwargs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if method := self._family._methods.get(name):
            return lambda *x, **named: method(*x, *named.values(), *self._args, **self._kwargs)
        return getattr(self._family._original(*self._args, **self._kwargs), name)


def _univariate(
    name: str, low: float = -inf, high: float = inf, valid: Any = None, **standard: Formula
) -> Family:
    """A distribution from its functions at loc=0 and scale=1, which hold from `low` to `high`.

    The shape parameters must be positive, unless `valid` says otherwise.
    """
    original = getattr(scipy.stats, name)
    shapes = original.shapes.split(", ") if original.shapes else []
    names = ["k", *shapes, "loc"] if "logpmf" in standard else ["x", *shapes, "loc", "scale"]
    required = names[: len(shapes) + 1]

    def rule(method: str, *args: Value, **kwargs: Value) -> Value:
        given = dict(**dict(zip(names, args)), **kwargs)
        if len(args) > len(names) or not set(required) <= set(given) <= set(names):
            raise TypeError(f"{name}.{method} takes {', '.join(names)}")
        x, *shape = (asarray(given[key], float) for key in required)
        loc, scale = asarray(given.get("loc", 0), float), asarray(given.get("scale", 1), float)
        z = (x - loc) / scale
        out = standard[method](z, *shape)
        if np.isinf(x).any():  # The value at the open end of an interval is a constant.
            out = np.where(np.isinf(x), asarray(out.detach()), out)
        if method == "logpmf":
            out = np.where(z % 1 > 0, -inf, out)
        elif method == "logpdf":
            out = out - log(scale)
        if low > -inf:
            below = z <= low if method in ("logcdf", "logsf") else z < low
            out = np.where(below, 0 if method == "logsf" else -inf, out)
        if high < inf:
            out = np.where(z > high, 0 if method == "logcdf" else -inf, out)
        holds = [valid(*shape)] if valid else [y > 0 for y in shape]
        holds = functools.reduce(np.logical_and, holds, scale > 0)
        return out[()] if holds.all() else out * np.where(holds, 1, np.nan)

    return Family(original, **{m: functools.partial(rule, m) for m in standard})


def _normal(z: Value) -> Value:
    return -(z * z + _LOG_2PI) / 2


def _student(z: Value, df: Value) -> Value:
    finite = -betaln(df / 2, 0.5) - (log(df) + (df + 1) * log1p(z * z / df)) / 2
    return np.where(df == inf, _normal(z), finite)


def _gamma(z: Value, a: Value) -> Value:
    return xlogy(a - 1, z) - z - gammaln(a)


def _expon_logcdf(z: Value) -> Value:
    return np.where(z > 1, log1p(-exp(-z)), log(-expm1(-z)))


def _binomial(k: Value, n: Value, p: Value) -> Value:
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return np.where(k > n, -inf, ways + xlogy(k, p) + xlog1py(n - k, -p))


norm = _univariate(
    "norm", logpdf=_normal,
    cdf=ndtr, logcdf=log_ndtr, sf=lambda z: ndtr(-z), logsf=lambda z: log_ndtr(-z),
)  # fmt: skip
lognorm = _univariate(
    "lognorm", 0, logpdf=lambda z, s: np.where(z == 0, -inf, _normal(log(z) / s) - log(s * z)),
    logcdf=lambda z, s: log_ndtr(log(z) / s), logsf=lambda z, s: log_ndtr(-log(z) / s),
)  # fmt: skip
logistic = _univariate(
    "logistic", logpdf=lambda z: log_expit(z) + log_expit(-z),
    logcdf=log_expit, logsf=lambda z: log_expit(-z),
)  # fmt: skip
expon = _univariate("expon", 0, logpdf=np.negative, logcdf=_expon_logcdf, logsf=np.negative)
weibull_min = _univariate(
    "weibull_min", 0, logpdf=lambda z, c: log(c) + xlogy(c - 1, z) - z**c,
    logcdf=lambda z, c: _expon_logcdf(z**c), logsf=lambda z, c: -(z**c),
)  # fmt: skip
t = _univariate("t", logpdf=_student)
cauchy = _univariate("cauchy", logpdf=lambda z: -log1p(z * z) - math.log(math.pi))
laplace = _univariate("laplace", logpdf=lambda z: -abs(z) - math.log(2))
uniform = _univariate("uniform", 0, 1, logpdf=lambda z: 0 * z)
gamma = _univariate("gamma", 0, logpdf=_gamma)
chi2 = _univariate("chi2", 0, logpdf=lambda z, df: _gamma(z / 2, df / 2) - math.log(2))
invgamma = _univariate(
    "invgamma", 0, logpdf=lambda z, a: np.where(z == 0, -inf, _gamma(1 / z, a) - 2 * log(z))
)
beta = _univariate(
    "beta", 0, 1, logpdf=lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b)
)
poisson = _univariate("poisson", 0, inf, lambda mu: mu >= 0, logpmf=lambda k, mu: _gamma(mu, k + 1))
bernoulli = _univariate(
    "bernoulli", 0, 1, lambda p: (p >= 0) & (p <= 1), logpmf=lambda k, p: _binomial(k, 1, p)
)
binom = _univariate(
    "binom", 0, inf, lambda n, p: (n >= 0) & (n % 1 == 0) & (p >= 0) & (p <= 1), logpmf=_binomial
)
nbinom = _univariate(
    "nbinom", 0, inf, lambda n, p: (n > 0) & (p > 0) & (p <= 1),
    logpmf=lambda k, n, p: n * log(p) + xlog1py(k, -p) - log(n + k) - betaln(n, k + 1),
)  # fmt: skip


def _normal_factor(mean: Value, cov: Value, allow_singular: bool = False) -> Value:
    """The Cholesky factor of a covariance, which may be given as a number or a diagonal."""
    cov = asarray(cov, float)
    if cov.ndim < 2:
        cov = cov * np.eye(cov.size if mean is None else asarray(mean).size)
    if allow_singular and np.linalg.cond(cov) * 1e6 * np.finfo(float).eps > 1:  # SciPy's cutoff
        raise np.linalg.LinAlgError("a singular covariance has no gradient: add to its diagonal")
    return np.linalg.cholesky(cov)


def _normal_logpdf(
    x: Value, mean: Value = None, cov: Value = 1, allow_singular: bool = False
) -> Value:
    chol, x = _normal_factor(mean, cov, allow_singular), asarray(x, float)
    n = len(chol)
    x = x[..., None] if n == 1 and x.ndim < 2 else x
    offsets = x - (np.zeros(n) if mean is None else asarray(mean).reshape(n))
    z = solve_triangular(chol, offsets.reshape(-1, n).T, lower=True)
    out = np.sum(_normal(asarray(z)), 0) - np.sum(log(np.diagonal(chol)))
    return np.squeeze(out.reshape(offsets.shape[:-1]))[()]


def _normal_entropy(mean: Value = None, cov: Value = 1) -> Value:
    return np.sum(log(np.diagonal(_normal_factor(mean, cov))) + (1 + _LOG_2PI) / 2)


def _dirichlet_logpdf(x: Value, alpha: Value) -> Value:
    x, alpha = asarray(x, float), asarray(alpha, float)
    if len(x) == len(alpha) - 1:
        x = np.concatenate([x, 1 - x.sum(0, keepdims=True)])
    if (alpha <= 0).any() or (x < 0).any() or (abs(x.sum(0) - 1) > 1e-9).any():
        raise ValueError("dirichlet needs a positive alpha, and columns x >= 0 that sum to 1")
    return np.sum(xlogy(alpha - 1, x.T) - gammaln(alpha), -1) + gammaln(alpha.sum())


multivariate_normal = Family(
    scipy.stats.multivariate_normal, logpdf=_normal_logpdf, entropy=_normal_entropy
)
dirichlet = Family(scipy.stats.dirichlet, logpdf=_dirichlet_logpdf)
