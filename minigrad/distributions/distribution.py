"""What all distributions share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.nn.functional import logsigmoid
from minigrad.tensors import Tensor, Value, as_tensor, float32, get_default_dtype, to_shape
from minigrad.tensors.backward.logits import bypass_sigmoid
from minigrad.utils.overrides import Subclassable

Shape: TypeAlias = Sequence[int]


class Distribution(Subclassable):
    """A batch of distributions. `validate_args=False` skips the checks on parameters and values."""

    _not_called = "_validate_sample"
    variance: Any
    stddev = property(lambda self: self.variance.sqrt(), doc="The standard deviation.")

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self.batch_shape, self.event_shape = batch_shape, event_shape
        self._validate_args = validate_args is None or validate_args

    def _one_of(self, **choices: Value) -> Tensor:
        """Whichever of the parameters was given."""
        if len(given := [x for x in choices.values() if x is not None]) != 1:
            raise ValueError(f"pass either {' or '.join(choices)}, and not both")
        return broadcast_all(*given)[0]

    def _require(self, holds: Tensor, need: str) -> None:
        if self._validate_args and not holds.all():
            raise ValueError(f"{type(self).__name__} needs {need}")

    def _extended_shape(self, sample_shape: Shape = ()) -> tuple[int, ...]:
        return (*to_shape((sample_shape,)), *self.batch_shape, *self.event_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """A draw that is differentiable in the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample: use sample and log_prob")

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """A draw of shape `sample_shape + batch_shape + event_shape`, with no graph."""
        return self.rsample(sample_shape).detach()

    def log_prob(self, value: Value) -> Tensor:
        """The logarithm of the probability of `value`, or of the density there."""
        raise NotImplementedError

    def entropy(self) -> Tensor:
        """The entropy of each distribution in the batch, in nats."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_shape={tuple(self.batch_shape)})"


def broadcast_all(*values: Value) -> list[Tensor]:
    """The values as float tensors of one shape. Numbers take the type of the tensors."""
    types = [x.dtype for x in values if isinstance(x, Tensor) and x.dtype.kind == "f"]
    tensors = [as_tensor(x, np.result_type(*types or [get_default_dtype()])) for x in values]
    shape = np.broadcast_shapes(*[x.shape for x in tensors])
    return [x if x.shape == shape else x.expand(shape) for x in tensors]


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities moved just off 0 and 1, as in PyTorch, so that their logarithms are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)


def keep_log_gradient(logs: Tensor, weights: Tensor, total: Value = 1) -> Tensor:
    """Restore the gradient that clamping took from `logs`, the logarithms of `weights / total`.

    Without it a model that is sure of a wrong answer would stop learning.
    """
    if not (logs.requires_grad and (weights < total * np.finfo(logs.dtype).eps ** 0.5).any()):
        return logs

    def log(x: Tensor) -> Tensor:
        least = 1e-30 if x.dtype == float32 else 1e-290  # The gradient, 1 / p, must stay finite.
        return x.div(total).masked_fill(x < total * least, 1).log()

    stable = log(weights)
    if bypass := bypass_sigmoid(weights):
        # What arrives by way of the sigmoid or softmax is taken back, and goes round it instead.
        direct, indirect = bypass
        odds = clamp_probs(weights.detach()).logit() + (direct - direct.detach())
        stable = stable - log(indirect) + logsigmoid(odds) - as_tensor(total, logs.dtype).log()
    return logs.detach() + (stable - stable.detach())
