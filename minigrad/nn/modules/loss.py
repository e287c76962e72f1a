"""Losses, as modules. `reduction` is "mean", "sum" or "none"."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.functional.losses import KL_REDUCTIONS, REDUCTIONS, Flag, to_reduction
from minigrad.nn.module import Module
from minigrad.nn.stateless import Stateless
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor, as_tensor

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "HuberLoss", "KLDivLoss", "L1Loss",
    "MSELoss", "NLLLoss", "SmoothL1Loss",
]  # fmt: skip


class _Loss(Module):
    """PyTorch programs derive their own losses from this."""

    _reductions = REDUCTIONS

    def __init__(
        self, size_average: Flag = None, reduce: Flag = None, reduction: str = "mean"
    ) -> None:
        self.reduction = to_reduction(reduction, self._reductions, size_average, reduce)


class _Criterion(Stateless, _Loss):
    def __init__(
        self, *args: Any, size_average: Flag = None, reduce: Flag = None, **kwargs: Any
    ) -> None:
        Stateless.__init__(self, *args, **kwargs)
        _Loss.__init__(self, size_average, reduce, self.reduction)
        for name, value in self._arguments().items():
            if name in ("weight", "pos_weight"):
                self.register_buffer(name, None if value is None else as_tensor(value))

    def forward(self, input: Value, target: Value) -> Tensor:  # type: ignore[override]
        return self._function(input, target, **self._arguments())

    def extra_repr(self) -> str:
        return ""


class MSELoss(_Criterion, function=F.mse_loss):
    """The squared error."""


class L1Loss(_Criterion, function=F.l1_loss):
    """The absolute error."""


class SmoothL1Loss(_Criterion, function=F.smooth_l1_loss):
    """The absolute error, rounded off to a parabola below `beta`."""


class HuberLoss(_Criterion, function=F.huber_loss):
    """Half the squared error up to `delta`, and a straight line from there."""


class KLDivLoss(_Criterion, function=F.kl_div):
    """The Kullback-Leibler divergence, from log-chances. "batchmean" gives it per sample."""

    _reductions = KL_REDUCTIONS


class BCELoss(_Criterion, function=F.binary_cross_entropy):
    """The cross-entropy of chances against targets from 0 to 1."""


class BCEWithLogitsLoss(_Criterion, function=F.binary_cross_entropy_with_logits):
    """`BCELoss` of `sigmoid(input)`, steady at any size."""


class NLLLoss(_Criterion, function=F.nll_loss):
    """Minus the log-chance of each sample's class."""


class CrossEntropyLoss(_Criterion, function=F.cross_entropy):
    """`NLLLoss` of `log_softmax(input)`. The target holds class labels, or chances."""
