"""The distribution of a coin."""

from collections.abc import Sequence

from minigrad.distributions.distribution import Distribution, clamp_probs, keep_log_gradient, one_of
from minigrad.nn.functional import logsigmoid
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.creation import rand
from minigrad.tensors.functions import where

__all__ = ["Bernoulli"]


class Bernoulli(Distribution):
    """1 with probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    def __init__(
        self, probs: Value = None, logits: Value = None, validate_args: bool | None = None
    ) -> None:
        x = one_of(probs, logits)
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

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        dtype = self.probs.dtype
        return (rand(self._extended_shape(sample_shape), dtype=dtype) < self.probs).to(dtype)

    def _cross_entropy(self, p: Tensor) -> Tensor:
        """The mean of `-log_prob` over draws that are 1 with probability `p`."""
        # An outcome that never comes adds 0, even if its logit is infinite.
        is_certain = self.logits.isinf()
        if_one = where(p.eq(0) & is_certain, 0, self._log_one)
        if_zero = where(p.eq(1) & is_certain, 0, self._log_zero)
        return (p - 1).mul(if_zero).sub(p * if_one)

    def log_prob(self, value: Value) -> Tensor:
        value = as_tensor(value, self.probs.dtype)
        self._require(value.eq(0) | value.eq(1), "values of 0 or 1, unless validate_args=False")
        return -self._cross_entropy(value)

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)
