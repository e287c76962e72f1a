"""Losses, as modules. PyTorch's older flags, `size_average` and `reduce`, are taken by keyword."""

from typing import Any

from minigrad.nn import functional as F
from minigrad.nn.functional.losses import KL_REDUCTIONS, REDUCTIONS, Flag, to_reduction
from minigrad.nn.module import Module
from minigrad.nn.stateless import Stateless
from minigrad.tensors import Tensor, Value, as_tensor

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
        for name, value in list(vars(self).items()):
            if name in ("weight", "pos_weight") and name in self._settings:
                self.register_buffer(name, None if value is None else as_tensor(value))

    def forward(self, input: Value, target: Value) -> Tensor:  # type: ignore[override]
        return self._function(input, target, **{key: getattr(self, key) for key in self._settings})

    def extra_repr(self) -> str:
        return ""


class MSELoss(_Criterion, function=F.mse_loss):
    """The mean squared error, `mean((input - target)**2)`, for regression.

    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> loss_fn = nn.MSELoss()
    >>> loss_fn(mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0]))
    tensor(4.6250)
    """


class L1Loss(_Criterion, function=F.l1_loss):
    """The mean absolute error, `mean(abs(input - target))`.

    Outliers affect it less than the squared error.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> loss_fn = nn.L1Loss()
    >>> loss_fn(mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0]))
    tensor(1.7500)
    """


class SmoothL1Loss(_Criterion, function=F.smooth_l1_loss):
    """The absolute error, rounded off to a parabola near 0.

    An error `d` costs `d**2 / (2 * beta)` if `abs(d) < beta`, and else `abs(d) - beta / 2`.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        beta: The size of error at which the parabola ends.

    >>> loss_fn = nn.SmoothL1Loss()
    >>> loss_fn(mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0]))
    tensor(1.3125)
    """


class HuberLoss(_Criterion, function=F.huber_loss):
    """Half the squared error for small errors, and a straight line for large ones.

    An error `d` costs `d**2 / 2` if `abs(d) < delta`, and else `delta * (abs(d) - delta / 2)`.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        delta: The size of error at which the parabola ends.

    >>> loss_fn = nn.HuberLoss(delta=2.0)
    >>> loss_fn(mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0]))
    tensor(2.0625)
    """


class KLDivLoss(_Criterion, function=F.kl_div):
    """The Kullback-Leibler divergence, with terms `target * (log(target) - input)`.

    The input holds log-probabilities and the target probabilities, both of shape (batch, classes).

    Args:
        reduction: "batchmean" gives the divergence per sample. "mean" also divides by the number
            of classes; "sum" and "none" are the others.
        log_target: Whether the target holds log-probabilities too.

    >>> loss_fn = nn.KLDivLoss(reduction="batchmean")
    >>> loss_fn(mg.tensor([[0.5, 0.5]]).log(), mg.tensor([[1.0, 0.0]]))
    tensor(0.6931)
    """

    _reductions = KL_REDUCTIONS


class BCELoss(_Criterion, function=F.binary_cross_entropy):
    """The binary cross-entropy of probabilities, such as a sigmoid's output.

    A probability `p` with target `y` costs `-(y * log(p) + (1 - y) * log(1 - p))`. Both lie from 0
    to 1, and have the same shape. If you have the logits, prefer `BCEWithLogitsLoss`.

    Args:
        weight: A factor on each term, which is broadcast to the input's shape.
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> loss_fn = nn.BCELoss()
    >>> loss_fn(mg.tensor([0.9, 0.2]), mg.tensor([1.0, 0.0]))
    tensor(0.1643)
    """


class BCEWithLogitsLoss(_Criterion, function=F.binary_cross_entropy_with_logits):
    """The binary cross-entropy of logits: the loss for yes-or-no classification.

    With `p = sigmoid(input)`, a target `y` costs `-(y * log(p) + (1 - y) * log(1 - p))`. It is
    numerically stable for any logit. The targets lie from 0 to 1, and have the input's shape.

    Args:
        weight: A factor on each term, which is broadcast to the input's shape.
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        pos_weight: A factor on `y * log(p)`, to make up for rare positive samples.

    >>> loss_fn = nn.BCEWithLogitsLoss()
    >>> loss_fn(mg.tensor([2.0, -1.0]), mg.tensor([1.0, 0.0]))
    tensor(0.2201)
    """


class NLLLoss(_Criterion, function=F.nll_loss):
    """The negative log-likelihood: minus the log-probability of each sample's class.

    Sample `i` costs `-input[i, target[i]]`. The input holds log-probabilities, as from
    `log_softmax`, of shape (batch, classes). The target holds integer labels, of shape (batch,).

    Args:
        weight: A factor for each class, of shape (classes,). The mean is then a weighted one.
        ignore_index: Samples with this label, such as padding, are left out.
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> loss_fn = nn.NLLLoss()
    >>> loss_fn(mg.tensor([[0.25, 0.75]]).log(), mg.tensor([1]))
    tensor(0.2877)
    """


class CrossEntropyLoss(_Criterion, function=F.cross_entropy):
    """The cross-entropy of logits against class labels: the loss for classification.

    The input holds logits, the raw output of the last linear layer with no softmax. Sample `i`
    costs `-log(softmax(input[i])[target[i]])`.

    The input has shape (batch, classes), and the target holds integers from 0, of shape (batch,).
    Further dimensions go last in both. A float target of the input's shape holds probabilities.

    Args:
        weight: A factor for each class, of shape (classes,). The mean is then a weighted one.
        ignore_index: Samples with this label, such as padding, are left out.
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        label_smoothing: The fraction of each target that is spread evenly over all classes.

    >>> loss_fn = nn.CrossEntropyLoss()
    >>> loss_fn(mg.tensor([[2.0, 0.0, 0.0]]), mg.tensor([0]))
    tensor(0.2395)
    """
