"""The distribution of a choice among classes."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.distributions.distribution import Distribution, clamp_probs, keep_log_slope, one_of
from minigrad.ops.op import ShapeError, Value
from minigrad.tensors.core import Tensor, as_tensor

__all__ = ["Categorical"]


class Categorical(Distribution):
    """Indices into the last dimension, with chances in proportion to `probs` or `exp(logits)`."""

    def __init__(
        self, probs: Value = None, logits: Value = None, validate_args: bool | None = None
    ) -> None:
        x = one_of(probs, logits)
        if not x.ndim:
            raise ShapeError("Categorical needs a number for each class: pass a vector")
        super().__init__(x.shape[:-1], (), validate_args)
        if probs is None:
            self.probs, self.logits = x.softmax(-1), x.log_softmax(-1)
        else:
            self.probs = x / (total := x.sum(-1, keepdim=True))
            self.logits = keep_log_slope(clamp_probs(self.probs).log(), x, total)
            self._require(x >= 0, "probs of at least 0, and no NaN. Pass raw scores as logits=")
        self._require(self.probs.sum(-1) > 0, "a chance above 0 in each row, and no NaN")

    mode = property(lambda self: self.probs.argmax(-1))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rows = self.probs.reshape(-1, self.probs.shape[-1])
        draws = rows.multinomial(math.prod(sample_shape), replacement=True)
        return draws.T.reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Value) -> Tensor:
        value, count = as_tensor(value), self.probs.shape[-1]
        index = value.long()
        self._require(index.eq(value) & (index >= 0) & (index < count), f"classes 0 to {count - 1}")
        shape = np.broadcast_shapes(index.shape, self.batch_shape)
        logits = self.logits.expand(*shape, count)
        return logits.gather(-1, index.expand(shape).unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.logits.masked_fill(self.logits.isinf(), 0)).sum(-1)
