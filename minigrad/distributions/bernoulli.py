"""The distribution of a coin."""

from minigrad.distributions.distribution import Distribution, Shape, clamp_probs, keep_log_gradient
from minigrad.nn.functional import logsigmoid
from minigrad.tensors import Tensor, Value, as_tensor, rand


class Bernoulli(Distribution):
    """1 with probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    def __init__(
        self, probs: Value = None, logits: Value = None, validate_args: bool | None = None
    ) -> None:
        x = self._one_of(probs=probs, logits=logits)
        super().__init__(x.shape, (), validate_args)
        if probs is None:
            self.probs, self.logits = x.sigmoid(), x
            self._log_one, self._log_zero = logsigmoid(x), logsigmoid(-x)
        else:
            clamped = clamp_probs(x)
            self._log_one = keep_log_gradient(clamped.log(), x)
            self._log_zero = keep_log_gradient((-clamped).log1p(), 1 - x)
            self.probs, self.logits = x, self._log_one - self._log_zero
        self._require((self.probs >= 0) & (self.probs <= 1), "probs from 0 to 1, and no NaN")

    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        dtype = self.probs.dtype
        return (rand(self._extended_shape(sample_shape), dtype=dtype) < self.probs).to(dtype)

    def _cross_entropy(self, p: Tensor) -> Tensor:
        """The mean of `-log_prob` over draws that are 1 with probability `p`."""
        # An outcome that never comes adds 0, even if its logit is infinite.
        is_certain = self.logits.isinf()
        if_one = self._log_one.masked_fill(p.eq(0) & is_certain, 0)
        if_zero = self._log_zero.masked_fill(p.eq(1) & is_certain, 0)
        return (p - 1).mul(if_zero).sub(p * if_one)

    def log_prob(self, value: Value) -> Tensor:
        value = as_tensor(value, self.probs.dtype)
        self._require(value.eq(0) | value.eq(1), "values of 0 or 1, unless validate_args=False")
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)
