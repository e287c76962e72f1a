"""The beta distribution."""

import importlib
from typing import Any

import numpy as np

from minigrad.distributions.distribution import Distribution, Shape, broadcast_all
from minigrad.ops.op import elementwise
from minigrad.tensors import Tensor, Value, as_tensor, rand


def _special() -> Any:
    """The ops that rest on SciPy, which the other distributions must work without."""
    return importlib.import_module("minigrad.ops.special")


# The quantile's derivatives in a and b have no closed form. Central differences get nine digits.
_UP, _DOWN = 1 + 1e-5, 1 - 1e-5
_quantile: Any = elementwise(
    "beta_quantile",
    lambda a, b, u: importlib.import_module("scipy.special").betaincinv(a, b, u),
    lambda g, x, a, b, u: g * (_quantile(a * _UP, b, u) - _quantile(a * _DOWN, b, u)) / (2e-5 * a),
    lambda g, x, a, b, u: g * (_quantile(a, b * _UP, u) - _quantile(a, b * _DOWN, u)) / (2e-5 * b),
)


class Beta(Distribution):
    """Numbers from 0 to 1, with a density proportional to `x**(a - 1) * (1 - x)**(b - 1)`.

    `a` is `concentration1` and `b` is `concentration0`. It has `rsample`, and needs SciPy.

    >>> from minigrad.distributions import Beta
    >>> beta = Beta(2.0, 2.0)
    >>> beta.mean.item(), round(beta.log_prob(0.5).exp().item(), 6)
    (0.5, 1.5)
    """

    def __init__(
        self, concentration1: Value, concentration0: Value, validate_args: bool | None = None
    ) -> None:
        a, b = broadcast_all(concentration1, concentration0)
        self.concentration1, self.concentration0 = a, b
        super().__init__(a.shape, (), validate_args)
        self._require((a > 0) & (b > 0), "concentrations above 0, and no NaN")

    _total = property(lambda self: self.concentration1 + self.concentration0)
    mean = property(lambda self: self.concentration1 / self._total)
    _rest = property(lambda self: self.concentration0 / self._total)  # `1 - mean`, without rounding
    variance = property(lambda self: self.mean * self._rest / (self._total + 1))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        a, b = self.concentration1, self.concentration0
        noise = rand(self._extended_shape(sample_shape), dtype=np.float64)
        x: Tensor = _quantile(a.double(), b.double(), noise).to(a.dtype)
        limits = np.finfo(a.dtype)
        return x.clamp(float(limits.tiny), float(1 - limits.epsneg))  # There `log_prob` is finite.

    def log_prob(self, value: Value) -> Tensor:
        a, b, special = self.concentration1, self.concentration0, _special()
        x = as_tensor(value, a.dtype)
        self._require((x >= 0) & (x <= 1), "values from 0 to 1")
        powers = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x)
        return as_tensor(powers - special.betaln(a, b))

    def entropy(self) -> Tensor:
        a, b, digamma = self.concentration1, self.concentration0, _special().digamma
        terms = (a + b - 2) * digamma(a + b) - (a - 1) * digamma(a) - (b - 1) * digamma(b)
        return as_tensor(_special().betaln(a, b) + terms)
