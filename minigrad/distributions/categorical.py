"""The distribution of a choice among classes."""

import functools

import numpy as np

from minigrad.distributions.distribution import Distribution, Shape, clamp_probs, keep_log_gradient
from minigrad.ops.op import Array
from minigrad.tensors import ShapeError, Tensor, Value, as_tensor, enable_grad, sample, wrap


class Categorical(Distribution):
    """A choice among classes, with probabilities in proportion to `probs` or to `exp(logits)`.

    The classes are the last dimension, and a draw is an index into it. It has no `rsample`.

    >>> from minigrad.distributions import Categorical
    >>> policy = Categorical(mg.tensor([0.25, 0.75]))
    >>> action = policy.sample()
    >>> action, policy.log_prob(action)
    (tensor(1), tensor(-0.2877))
    """

    def __init__(
        self, probs: Value = None, logits: Value = None, validate_args: bool | None = None
    ) -> None:
        x = self._one_of(probs=probs, logits=logits)
        if not x.ndim:
            raise ShapeError("Categorical needs a number for each class: pass a vector")
        super().__init__(x.shape[:-1], (), validate_args)
        self._given, self._is_logits = x.clone(), probs is None
        self.probs = x.softmax(-1) if probs is None else x / x.sum(-1, keepdim=True)
        if probs is not None:
            self._require(x >= 0, "probs of at least 0, and no NaN. Pass raw scores as logits=")
        self._require(self.probs.sum(-1) > 0, "a probability above 0 in each row, and no NaN")

    @functools.cached_property
    @enable_grad()
    def logits(self) -> Tensor:
        """The log-probabilities. They are computed on first use, as sampling needs none."""
        x = self._given
        if self._is_logits:
            return x.log_softmax(-1)
        return keep_log_gradient(clamp_probs(self.probs).log(), x, x.sum(-1, keepdim=True))

    mode = property(lambda self: self.probs.argmax(-1))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)

        def draw(rng: np.random.Generator, probs: Array) -> Array:
            cdf = probs.cumsum(-1, np.float64)
            if not (cdf[..., -1] > 0).all():
                raise ValueError("Categorical cannot draw from a row of zeros or NaN")
            return np.int64((cdf > rng.random((*shape, 1)) * cdf[..., -1:]).argmax(-1))

        return wrap(sample(draw, self.probs))

    def log_prob(self, value: Value) -> Tensor:
        value, count = as_tensor(value), self.probs.shape[-1]
        index = value.long()
        self._require(index.eq(value) & (index >= 0) & (index < count), f"classes 0 to {count - 1}")
        shape = np.broadcast_shapes(index.shape, self.batch_shape)
        logits = self.logits.expand(*shape, count)
        return logits.gather(-1, index.expand(shape).unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.logits.masked_fill(self.logits.isinf(), 0)).sum(-1)
