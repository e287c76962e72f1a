"""The normal distribution."""

import math

from minigrad.distributions.distribution import Distribution, Shape, broadcast_all
from minigrad.tensors import Tensor, Value, as_tensor, randn

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`.

    Besides `sample`, `log_prob` and `entropy`, it has a differentiable `rsample`, and `cdf`.

    >>> from minigrad.distributions import Normal
    >>> Normal(0.0, 1.0).log_prob(mg.tensor([0.0, 1.0]))
    tensor([-0.9189, -1.4189])
    """

    def __init__(self, loc: Value, scale: Value, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)
        self._require(~self.loc.isnan() & (self.scale > 0), "a scale above 0, and no NaN")

    mean = mode = property(lambda self: self.loc)
    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.stddev.square())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + self.scale * noise

    def log_prob(self, value: Value) -> Tensor:
        z = (as_tensor(value, self.loc.dtype) - self.loc) / self.scale
        return -0.5 * z.square() - self.scale.log() - _LOG_ROOT_2PI

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_2PI)

    def cdf(self, value: Value) -> Tensor:
        """The probability of a draw below `value`."""
        return (self.loc.sub(value) / (self.scale * math.sqrt(2))).erfc() / 2
