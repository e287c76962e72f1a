"""Losses, each fused with its reduction: "mean", which is the default, "sum" or "none"."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.ops import reduce
from minigrad.ops.activation import log1p_exp, logaddexp, sigmoid
from minigrad.ops.arithmetic import abs, clamp_min, log, log1p, sign
from minigrad.ops.kernels import BLOCK, ones, vdot
from minigrad.ops.op import Array, Op, Value, Vjp, commutative, elementwise
from minigrad.ops.reduce import is_safe_for_exp, log_softmax, softmax
from minigrad.ops.select import where


def _reduce(losses: Array, reduction: str) -> Array:
    if reduction == "none":
        return losses
    return (reduce.mean if reduction == "mean" else reduce.sum).forward(losses, None, False)


def _per_entry(g: Value, target: Value, reduction: str) -> Value:
    return g / math.prod(target.shape) if reduction == "mean" else g


def _forward(loss: Callable[..., Array]) -> Callable[..., Array]:
    """The forward pass of a loss, from its value for each entry."""
    return lambda *xs, reduction="mean", **args: _reduce(loss(*xs, **args), reduction)


def _vjp(derivative: Callable[..., Value]) -> Vjp:
    """A VJP of a loss, from its derivative for each entry."""

    def vjp(g: Value, out: Value, *xs: Value, reduction: str = "mean", **args: Any) -> Value:
        return _per_entry(g, xs[1], reduction) * derivative(*xs, **args)

    return vjp


def _mse(x: Array, y: Array, reduction: str = "mean") -> Array:
    gap = x - y
    if reduction == "none":
        return gap * gap
    count = gap.size if reduction == "mean" else 1
    if type(gap) is np.ndarray and gap.size <= BLOCK and (total := vdot(gap, gap)) < math.inf:
        return total / count
    # A mean may fit where the squares do not.
    return np.sum(gap * (gap * (1 / count)), dtype=np.float64).astype(np.result_type(gap, 1.0))


def _mse_vjp(g: Value, out: Value, x: Value, y: Value, reduction: str = "mean") -> Value:
    return (x - y) * (2 * _per_entry(g, y, reduction))


mse_loss = commutative("mse_loss", _mse, _mse_vjp)
l1_loss = commutative("l1_loss", _forward(lambda x, y: abs(x - y)), _vjp(lambda x, y: sign(x - y)))


def _smooth_l1(x: Array, y: Array, beta: float) -> Array:
    gap = np.abs(x - y)
    return np.where(gap < beta, gap * (gap / (2 * beta)), gap - beta / 2)


def _smooth_l1_derivative(x: Value, y: Value, beta: float) -> Value:
    return where(abs(x - y) < beta, (x - y) / beta, sign(x - y))


smooth_l1_loss = commutative("smooth_l1_loss", _forward(_smooth_l1), _vjp(_smooth_l1_derivative))


def _logs(p: Value) -> tuple[Value, Value]:
    # PyTorch's floor, which keeps the loss finite at probabilities of exactly 0 and 1.
    return clamp_min(log(p), -100), clamp_min(log1p(-p), -100)


def _bce(p: Array, y: Array, *bypass: Array) -> Array:
    yes, no = _logs(p)
    return (y - 1) * no - y * yes


def _bce_target_derivative(p: Value, y: Value, *bypass: Value) -> Value:
    yes, no = _logs(p)
    return no - yes


def _bce_derivative(p: Value, y: Value, *bypass: Value) -> Value:
    variance, is_single = p * (1 - p), p.dtype == np.float32
    least = 1e-12 if bypass else 1e-30 if is_single else 1e-290  # the last two, near to overflow
    # PyTorch's stand-in for 0 is 1e-12. In float32 that derivative would swamp the bypass's.
    return (p - y) / where(variance < least, 1e-7 if bypass and is_single else 1e-12, variance)


binary_cross_entropy = elementwise(
    "binary_cross_entropy",
    _forward(_bce),
    _vjp(_bce_derivative),
    _vjp(_bce_target_derivative),
    _vjp(lambda p, y, *bypass: p - y),
    _vjp(lambda p, y, *bypass: -_bce_derivative(p, y, *bypass)),
)
"""The derivative in the logits behind `p` is `p - y`, but it is lost where `p` rounds to 0 or 1.
Two more inputs restore it. The third leads straight to those logits, and is given `p - y`. The
fourth leads there through a sigmoid, as `p` does, and takes back what arrives by way of `p`."""


def _bce_with_logits(x: Array, y: Array, boost: Array) -> Array:
    # A class of weight 0 adds 0 even where its logit is infinite.
    yes, no = np.where(y == 0, 0, log1p_exp(-x)), np.where(y == 1, 0, log1p_exp(x))
    return boost * y * yes + (1 - y) * no


binary_cross_entropy_with_logits = elementwise(
    "binary_cross_entropy_with_logits",
    _forward(_bce_with_logits),
    _vjp(lambda x, y, boost: (1 - y) * sigmoid(x) - boost * y * sigmoid(-x)),
    _vjp(lambda x, y, boost: boost * logaddexp(0, -x) - logaddexp(0, x)),
    _vjp(lambda x, y, boost: y * logaddexp(0, -x)),
)

# The next two take scores of shape (samples, classes) and one valid label per sample.

_arange = functools.lru_cache(maxsize=8)(np.arange)


def _places(scores: Array, labels: Array) -> Array:
    """Where each sample's class lies in the flattened scores."""
    return _arange(0, scores.size, scores.shape[1]) + labels


def _nll(scores: Array, labels: Array, reduction: str = "mean") -> Array:
    return _reduce(-scores.take(_places(scores, labels)), reduction)


def _cross_entropy(x: Array, labels: Array, reduction: str = "mean") -> Array:
    if not is_safe_for_exp(x):
        return _nll(log_softmax(x, dim=(1,)), labels, reduction)
    powers = np.exp(x)
    odds = powers.dot(ones(x.shape[1], x.dtype)) / powers.take(_places(x, labels))
    return _reduce(np.log(odds), reduction)


def _one_hot(scores: Array, labels: Array) -> Array:
    if type(scores) is not np.ndarray:
        return (labels[:, None] == np.arange(scores.shape[1])).astype(scores.dtype)
    marks = np.zeros(scores.shape, scores.dtype)
    marks.put(_places(scores, labels), 1)
    return marks


one_hot = Op("one_hot", _one_hot)


def _per_row(g: Value, labels: Value, reduction: str) -> Value:
    return g[:, None] if reduction == "none" else _per_entry(g, labels, reduction)


def _nll_vjp(g: Value, out: Value, x: Value, labels: Value, reduction: str = "mean") -> Value:
    return where(one_hot(x, labels) != 0, -_per_row(g, labels, reduction), 0)


def _cross_entropy_vjp(g: Value, out: Value, x: Value, y: Value, reduction: str = "mean") -> Value:
    return (softmax(x, dim=(1,)) - one_hot(x, y)) * _per_row(g, y, reduction)


nll_loss = Op("nll_loss", _nll, _nll_vjp)
cross_entropy = Op("cross_entropy", _cross_entropy, _cross_entropy_vjp)
