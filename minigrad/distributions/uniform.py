"""The uniform distribution."""

import math

from minigrad.distributions.distribution import Distribution, Shape, broadcast_all
from minigrad.tensors import Tensor, Value, rand


class Uniform(Distribution):
    """Numbers from `low` up to `high`. It has `rsample`. Elsewhere, `log_prob` is `-inf`."""

    def __init__(self, low: Value, high: Value, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, (), validate_args)
        self._require(self.low < self.high, "low below high, and no NaN")

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        fraction = rand(self._extended_shape(sample_shape), dtype=self.low.dtype)
        return self.low + (self.high - self.low) * fraction

    def log_prob(self, value: Value) -> Tensor:
        inside = (self.low <= value) & (self.high > value)
        return -self.entropy().where(inside, math.inf)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
