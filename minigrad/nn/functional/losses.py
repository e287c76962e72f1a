"""Losses. None of them broadcasts its input against its target."""

import math
from typing import Any, TypeAlias

import numpy as np

from minigrad.nn.functional.checks import as_input, check_labels
from minigrad.ops import loss, memory
from minigrad.ops.op import Op
from minigrad.tensors import ShapeError, Tensor, Value, apply, as_tensor, float32, int64, where
from minigrad.tensors.backward.logits import bypass_sigmoid, warn_of_softmax

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "huber_loss",
    "kl_div", "l1_loss", "mse_loss", "nll_loss", "smooth_l1_loss",
]  # fmt: skip

Flag: TypeAlias = bool | None

REDUCTIONS: tuple[str, ...] = ("mean", "sum", "none")
KL_REDUCTIONS = (*REDUCTIONS, "batchmean")


def to_reduction(
    name: str, known: tuple[str, ...] = REDUCTIONS, size_average: Flag = None, reduce: Flag = None
) -> str:
    """The reduction, which older PyTorch programs give as two flags or as "elementwise_mean"."""
    if reduce is not None and not reduce:
        return "none"
    if size_average is not None or reduce or name == "elementwise_mean":
        return "mean" if size_average is None or size_average else "sum"
    if name not in known:
        raise ValueError(f"reduction must be one of {known}, not {name!r}")
    return name


def _reduce(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.mean()


def _pair(name: str, x: Value, y: Value) -> tuple[Tensor, Tensor]:
    """An input and its target in one shape. Leading sizes of 1, as in (1,) and (), do no harm."""
    x, y = as_input(x), as_input(y)
    if x.shape == y.shape:
        return x, y
    ndim = max(x.ndim, y.ndim)
    shape, other = ((1,) * (ndim - t.ndim) + t.shape for t in (x, y))
    if shape != other:
        fix = f"Reshape one, as in target.reshape({x.shape}), or use unsqueeze or squeeze."
        raise ShapeError(
            f"{name}: the input has shape {x.shape} but the target has shape {y.shape}, and "
            "losses do not broadcast. "
            + (fix if x.numel() == y.numel() else "Give one target for each entry of the input.")
        )
    return x.reshape(shape), y.reshape(shape)


def _paired(op: Op, x: Value, y: Value, reduction: str, *others: Value, **args: Any) -> Tensor:
    return apply(op, *_pair(op.name, x, y), *others, reduction=reduction, **args)


def mse_loss(input: Value, target: Value, *, reduction: str = "mean", **legacy: Any) -> Tensor:
    """The mean squared error, `mean((input - target)**2)`, for regression.

    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> input, target = mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0])
    >>> F.mse_loss(input, target)
    tensor(4.6250)
    """
    return _paired(loss.mse_loss, input, target, to_reduction(reduction, **legacy))


def l1_loss(input: Value, target: Value, *, reduction: str = "mean", **legacy: Any) -> Tensor:
    """The mean absolute error, `mean(abs(input - target))`.

    Outliers affect it less than the squared error.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> input, target = mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0])
    >>> F.l1_loss(input, target)
    tensor(1.7500)
    """
    return _paired(loss.l1_loss, input, target, to_reduction(reduction, **legacy))


def smooth_l1_loss(
    input: Value, target: Value, *, reduction: str = "mean", beta: float = 1.0, **legacy: Any
) -> Tensor:
    """The absolute error, rounded off to a parabola near 0.

    An error `d` costs `d**2 / (2 * beta)` if `abs(d) < beta`, and else `abs(d) - beta / 2`.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        beta: The size of error at which the parabola ends.

    >>> input, target = mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0])
    >>> F.smooth_l1_loss(input, target)
    tensor(1.3125)
    """
    reduction = to_reduction(reduction, **legacy)
    if beta < 0:
        raise ValueError(f"beta must not be negative, not {beta}")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return _paired(loss.smooth_l1_loss, input, target, reduction, beta=float(beta))


def huber_loss(input: Value, target: Value, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Half the squared error for small errors, and a straight line for large ones.

    An error `d` costs `d**2 / 2` if `abs(d) < delta`, and else `delta * (abs(d) - delta / 2)`.
    The input and the target have the same shape, and are not broadcast.

    Args:
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        delta: The size of error at which the parabola ends.

    >>> input, target = mg.tensor([0.5, 4.0]), mg.tensor([0.0, 1.0])
    >>> F.huber_loss(input, target, delta=2.0)
    tensor(2.0625)
    """
    if delta <= 0:
        raise ValueError(f"delta must be positive, not {delta}")
    return smooth_l1_loss(input, target, reduction=reduction, beta=delta) * delta


def kl_div(
    input: Value, target: Value, *, reduction: str = "mean", log_target: bool = False, **legacy: Any
) -> Tensor:
    """The Kullback-Leibler divergence, with terms `target * (log(target) - input)`.

    The input holds log-probabilities and the target probabilities, both of shape (batch, classes).

    Args:
        reduction: "batchmean" gives the divergence per sample. "mean" also divides by the number
            of classes; "sum" and "none" are the others.
        log_target: Whether the target holds log-probabilities too.

    >>> input, target = mg.tensor([[0.5, 0.5]]).log(), mg.tensor([[1.0, 0.0]])
    >>> F.kl_div(input, target, reduction="batchmean")
    tensor(0.6931)
    """
    reduction = to_reduction(reduction, KL_REDUCTIONS, **legacy)
    x, y = _pair("kl_div", input, target)
    p, logs = (y.exp(), y) if log_target else (y, y.log())
    out = _reduce(where(p == 0, 0, p * (logs - x)), reduction)
    return out * math.prod(x.shape[1:]) if reduction == "batchmean" else out


def _factor(name: str, factor: Value, x: Tensor) -> Tensor:
    """A weight on the entries of `x`, which must not make more of them."""
    weights = as_tensor(factor)
    sizes = zip(reversed(weights.shape), reversed(x.shape))
    if weights.ndim > x.ndim or any(n not in (1, m) for n, m in sizes):
        raise ShapeError(f"{name} has shape {weights.shape}, but must broadcast to {x.shape}")
    return weights


def _binary(op: Op, x: Tensor, y: Value, weight: Value, reduction: str, *others: Value) -> Tensor:
    if weight is None:
        return _paired(op, x, y, reduction, *others)
    losses = _paired(op, x, y, "none", *others) * _factor("weight", weight, x)
    return _reduce(losses, reduction)


def _probabilities(name: str, what: str, x: Value, fix: str) -> Tensor:
    p = as_tensor(x)
    if (outside := (p < 0) | (p > 1)).any():
        raise ValueError(f"{name}: {what} {p[outside][0].item()} is not between 0 and 1. {fix}")
    return p


def binary_cross_entropy(
    input: Value, target: Value, weight: Value = None, *, reduction: str = "mean", **legacy: Any
) -> Tensor:
    """The binary cross-entropy of probabilities, such as a sigmoid's output.

    A probability `p` with target `y` costs `-(y * log(p) + (1 - y) * log(1 - p))`. Both lie from 0
    to 1, and have the same shape. If you have the logits, prefer the loss that takes those.

    Args:
        weight: A factor on each term, which is broadcast to the input's shape.
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> input, target = mg.tensor([0.9, 0.2]), mg.tensor([1.0, 0.0])
    >>> F.binary_cross_entropy(input, target)
    tensor(0.1643)
    """
    op, bypass = loss.binary_cross_entropy, []
    x, y = _pair(op.name, input, target)
    y = _probabilities(op.name, "target", y, "Label the two classes 0 and 1.")
    # Is an input out of range, or so confidently wrong that its rounding would spoil the gradient?
    if (x * (1 - x) < abs(x - y) * (1e-3 if x.dtype == float32 else 1e-6)).any():
        _probabilities(op.name, "input", x, "Apply sigmoid first, or use BCEWithLogitsLoss.")
        bypass = bypass_sigmoid(x)
    return _binary(op, x, y, weight, to_reduction(reduction, **legacy), *bypass)


def binary_cross_entropy_with_logits(
    input: Value,
    target: Value,
    weight: Value = None,
    *,
    reduction: str = "mean",
    pos_weight: Value = None,
    **legacy: Any,
) -> Tensor:
    """The binary cross-entropy of logits: the loss for yes-or-no classification.

    With `p = sigmoid(input)`, a target `y` costs `-(y * log(p) + (1 - y) * log(1 - p))`. It is
    numerically stable for any logit. The targets lie from 0 to 1, and have the input's shape.

    Args:
        weight: A factor on each term, which is broadcast to the input's shape.
        reduction: "mean" or "sum" of the terms, or "none" to return each.
        pos_weight: A factor on `y * log(p)`, to make up for rare positive samples.

    >>> input, target = mg.tensor([2.0, -1.0]), mg.tensor([1.0, 0.0])
    >>> F.binary_cross_entropy_with_logits(input, target)
    tensor(0.2201)
    """
    op, x = loss.binary_cross_entropy_with_logits, as_input(input)
    y = _probabilities(op.name, "target", target, "Label the two classes 0 and 1.")
    boost = 1.0 if pos_weight is None else _factor("pos_weight", pos_weight, x)
    return _binary(op, x, y, weight, to_reduction(reduction, **legacy), boost)


def _as_rows(x: Tensor) -> Tensor:
    """Scores of shape (C,), (N, C) or (N, C, ...) as one row of C per sample."""
    return x.unsqueeze(0) if x.ndim == 1 else x.movedim(1, -1).flatten(0, -2)


def _classify(
    op: Op, x: Tensor, target: Value, weight: Value, ignored: int, reduction: str, smoothing: float
) -> Tensor:
    """`nll_loss` or `cross_entropy`. The op takes the usual case, and the rest is built on it."""
    y, shape = as_tensor(target), x.shape
    if x.dtype.kind != "f" or not shape:
        raise TypeError(f"{op.name} takes the model's float output (no argmax), then the labels")
    classes, samples = (shape[1], shape[:1] + shape[2:]) if x.ndim > 1 else (shape[0], ())
    if classes == 1:
        raise ShapeError(
            f"{op.name}: an input of shape {shape} has one class, which is always right. For one "
            "logit per sample use BCEWithLogitsLoss, or give the model one output for each class."
        )
    soft = y.shape == shape and y.dtype.kind == "f" and op is loss.cross_entropy
    if not soft and y.shape != samples:
        raise ShapeError(
            f"{op.name}: the input has shape {shape}, with the classes in dimension 1, so the "
            f"labels need shape {samples}, not {y.shape}. Reshape to (N, classes) and (N,)."
        )
    has_options = weight is not None or smoothing or 0 <= ignored < classes
    if x.ndim == 2 and y.dtype == int64 and not has_options and memory.in_range(y, count=classes):
        return apply(op, x, y, reduction=reduction)
    rows, weights = _as_rows(x), as_tensor(np.ones(classes) if weight is None else weight, x.dtype)
    if weights.shape != (classes,):
        raise ShapeError(f"{op.name}: weight has shape {weights.shape}, but needs ({classes},)")
    if soft:
        if x.ndim == 1 and ((y == 0) | (y == 1)).all() and y.sum() != 1:
            raise ShapeError(
                f"{op.name} reads an input of shape {shape} as the classes of one sample, but the "
                "target looks like labels. For one logit per sample use BCEWithLogitsLoss."
            )
        logs = rows.log_softmax(1)
        targets = (_as_rows(y) * (1 - smoothing) + smoothing / classes) * weights
        # A masked class whose target is 0 adds 0 and not 0 * -inf.
        losses = -(targets * where((targets == 0) & (logs == -np.inf), 0, logs)).sum(1)
        return _reduce(losses.reshape(samples), reduction)
    kept = y.reshape(-1) != ignored
    labels = y.reshape(-1).masked_fill(~kept, 0)
    check_labels(op.name, "class label", labels, classes)
    rows, picked = where(kept[:, None], rows, 0), where(kept, weights[labels], 0)
    losses = apply(op, rows, labels, reduction="none") * picked
    if smoothing:
        spread = where(kept, -(rows.log_softmax(1) * weights).mean(1), 0)
        losses = losses * (1 - smoothing) + spread * smoothing
    out = _reduce(losses.reshape(samples), reduction)
    return out / picked.mean() if reduction == "mean" else out


def nll_loss(
    input: Value,
    target: Value,
    weight: Value = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    **legacy: Any,
) -> Tensor:
    """The negative log-likelihood: minus the log-probability of each sample's class.

    Sample `i` costs `-input[i, target[i]]`. The input holds log-probabilities, as from
    `log_softmax`, of shape (batch, classes). The target holds integer labels, of shape (batch,).

    Args:
        weight: A factor for each class, of shape (classes,). The mean is then a weighted one.
        ignore_index: Samples with this label, such as padding, are left out.
        reduction: "mean" or "sum" of the terms, or "none" to return each.

    >>> input, target = mg.tensor([[0.25, 0.75]]).log(), mg.tensor([1])
    >>> F.nll_loss(input, target)
    tensor(0.2877)
    """
    reduction = to_reduction(reduction, **legacy)
    return _classify(loss.nll_loss, as_input(input), target, weight, ignore_index, reduction, 0.0)


def cross_entropy(
    input: Value,
    target: Value,
    weight: Value = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    **legacy: Any,
) -> Tensor:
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

    >>> input, target = mg.tensor([[2.0, 0.0, 0.0]]), mg.tensor([0])
    >>> F.cross_entropy(input, target)
    tensor(0.2395)
    """
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    op, x, reduction = loss.cross_entropy, as_input(input), to_reduction(reduction, **legacy)
    warn_of_softmax(x)
    return _classify(op, x, target, weight, ignore_index, reduction, label_smoothing)
