"""Ops along dimensions. Here `dim` is a tuple of non-negative dimensions, or None for all."""

import builtins
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from minigrad.ops.arithmetic import abs, exp, sign, sqrt
from minigrad.ops.kernels import ones, vdot
from minigrad.ops.op import Array, Kind, Op, Value
from minigrad.ops.select import where
from minigrad.ops.shape import along, broadcast, cast, cat, permute, reshape, stack

Dims: TypeAlias = tuple[int, ...] | None


def _count(x: Value, dim: Dims) -> int:
    return math.prod(x.shape if dim is None else [x.shape[d] for d in dim])


def _reduction(
    name: str,
    forward: Callable[..., Array],
    vjp: Callable[..., Value],
    kind: Kind = "other",
    needs: str = "",
) -> Op:
    """An op that removes `dim`. Its VJP sees `g` and `out` with those dimensions put back."""

    def lined_up(g: Value, out: Value, x: Value, dim: Dims, keepdim: bool, **args: Any) -> Value:
        if dim and not keepdim:
            shape = [1 if d in dim else n for d, n in enumerate(x.shape)]
            g, out = g.reshape(shape), out.reshape(shape)
        return vjp(g, out, x, dim, **args)

    return Op(name, forward, lined_up, kind=kind, needs=needs)


def _sum(x: Array, dim: Dims, keepdim: bool) -> Array:
    # NumPy's own sum pays for each row, and is the more exact only for long ones.
    if x.ndim > 1 and dim == (x.ndim - 1,) and 0 < x.shape[-1] <= 128 and x.dtype.kind == "f":
        if x.ndim == 2:
            return x.dot(ones((x.shape[1], 1) if keepdim else x.shape[1], x.dtype))
        sums = x.reshape(-1, x.shape[-1]).dot(ones(x.shape[-1], x.dtype))
        return sums.reshape(x.shape[:-1] + (1,) * keepdim)
    return np.add.reduce(x, dim, None, None, keepdim)  # type: ignore[call-overload]


def _mean(x: Array, dim: Dims, keepdim: bool) -> Array:
    return _sum(x, dim, keepdim) / _count(x, dim)


sum = _reduction("sum", _sum, lambda g, out, x, dim: broadcast(g, shape=x.shape), "move")
mean = _reduction(
    "mean", _mean, lambda g, out, x, dim: broadcast(g / _count(x, dim), shape=x.shape), "move"
)


def unbroadcast(g: Value, shape: tuple[int, ...]) -> Value:
    """Sum a gradient over the dimensions along which an input of `shape` was broadcast."""
    if type(g) is ndarray and g.shape[1:] == shape and g.ndim == 2:  # a bias, mostly
        return ones(len(g), g.dtype).dot(g)
    extra = g.ndim - len(shape)
    if extra > 0:
        g = sum(g, dim=tuple(range(extra)), keepdim=False)
    elif extra < 0:  # assignment ignores a value's leading dimensions of size 1
        g = reshape(g, shape=(1,) * -extra + g.shape)
    if g.shape == shape:
        return g
    return sum(g, dim=tuple(d for d, n in enumerate(shape) if n != g.shape[d]), keepdim=True)


def _extreme_vjp(g: Value, out: Value, x: Value, dim: Dims) -> Value:
    winners = (x == out) | (x != x)
    return where(winners, g / sum(cast(winners, dtype=g.dtype), dim=dim, keepdim=True), 0)


max = _reduction(
    "max",
    lambda x, dim, keepdim: np.maximum.reduce(x, dim, keepdims=keepdim),
    _extreme_vjp,
    needs="there must be at least one entry",
)
min = _reduction(
    "min",
    lambda x, dim, keepdim: np.minimum.reduce(x, dim, keepdims=keepdim),
    _extreme_vjp,
    needs=max.needs,
)


def _exclusive_products(x: Value) -> Value:
    """For each row, the product of all the other rows, by halving: no division, so zeros work."""
    rows, one = x.shape[0], np.ones((1, *x.shape[1:]), x.dtype)
    if rows < 2:
        return one[:rows]
    padded = cat(x, one, dim=0) if rows % 2 else x
    even, odd = padded[0::2], padded[1::2]
    rest = _exclusive_products(even * odd)
    return reshape(stack(rest * odd, rest * even, dim=1), shape=padded.shape)[:rows]


def _prod_vjp(g: Value, out: Value, x: Value, dim: Dims) -> Value:
    dim = tuple(range(x.ndim)) if dim is None else dim
    order = (*dim, *[d for d in range(x.ndim) if d not in dim])
    moved = permute(x, dims=order)
    others = _exclusive_products(reshape(moved, shape=(_count(x, dim), *moved.shape[len(dim) :])))
    back = tuple(map(order.index, range(x.ndim)))
    return g * permute(reshape(others, shape=moved.shape), dims=back)


prod = _reduction(
    "prod", lambda x, dim, keepdim: np.multiply.reduce(x, dim, keepdims=keepdim), _prod_vjp
)


def _center(x: Array, dim: Dims) -> Array:
    # The second pass removes the rounding of the first, so equal values give exactly 0.
    x = x - _mean(x, dim, True)
    return x - _mean(x, dim, True)


def _degrees_of_freedom(x: Value, dim: Dims, correction: float) -> float:
    return builtins.max(_count(x, dim) - correction, 0)


def _var(x: Array, dim: Dims, keepdim: bool, correction: float) -> Array:
    return _sum(np.square(_center(x, dim)), dim, keepdim) / _degrees_of_freedom(x, dim, correction)


def _nonzero(x: Value) -> Value:
    """A divisor for a numerator that is 0 wherever `x` is, to make that quotient 0."""
    return where(x == 0, 1, x)


center: Op = Op("center", _center, lambda g, out, x, dim: center(g, dim=dim))
var = _reduction(
    "var",
    _var,
    lambda g, out, x, dim, correction: (
        g * 2 * center(x, dim=dim) / _degrees_of_freedom(x, dim, correction)
    ),
)
std = _reduction(
    "std",
    lambda x, **args: np.sqrt(_var(x, **args)),
    lambda g, out, x, dim, correction: (
        g * center(x, dim=dim) / (_nonzero(out) * _degrees_of_freedom(x, dim, correction))
    ),
)


def _norm(x: Array, dim: Dims, keepdim: bool, p: float) -> Array:
    # Scaling keeps the powers in range. A power of two is exact, and near enough for squares.
    size = np.abs(_floating(x))
    peak = np.maximum.reduce(size, dim, keepdims=True, initial=0)
    scale = np.ldexp(peak.dtype.type(0.5), np.frexp(peak)[1])
    if p > 2:
        scale = np.where((peak > 0) & (peak < np.inf), peak, scale)
    out = scale * _sum((size / scale) ** p, dim, True) ** (1 / p)
    return out if keepdim else out.squeeze(dim)


def _norm_vjp(g: Value, out: Value, x: Value, dim: Dims, p: float) -> Value:
    ratio = x / _nonzero(out)
    return g * ratio if p == 2 else g * sign(x) * where(x == 0, 0, abs(ratio) ** (p - 1))


norm = _reduction("norm", _norm, _norm_vjp)


def _normalize_vjp(g: Value, out: Value, x: Value, dim: Dims, eps: float) -> Value:
    deviation = sqrt(var(x, dim=dim, keepdim=True, correction=0) + eps)
    g = g - mean(g, dim=dim, keepdim=True) - out * mean(g * out, dim=dim, keepdim=True)
    return g / deviation


def _normalize(x: Array, dim: Dims, eps: float) -> Array:
    x = _center(x, dim)
    return x / np.sqrt(_mean(x * x, dim, True) + eps)


layer_norm = Op("layer_norm", _normalize, _normalize_vjp)
batch_norm = layer_norm.named("batch_norm")


def _floating(x: Array) -> Array:
    return x if x.dtype.kind == "f" else x.astype(np.float64)


def _max_for_exp(x: Array, dim: Dims) -> Array:
    """What to subtract before `exp`. It is finite in a row of -inf, which so stays -inf."""
    return np.maximum.reduce(x, dim, keepdims=True, initial=np.finfo(x.dtype).min)


def is_safe_for_exp(x: Array) -> bool:
    """Whether `x` is so small that `exp` of it, and sums and ratios of those, stay in range."""
    return x.dtype.kind == "f" and bool(vdot(x, x) < (300 if x.itemsize == 8 else 30) ** 2)


def _softmax(x: Array, dim: Dims) -> Array:
    if is_safe_for_exp(x):  # finding each row's peak takes as long as all the rest
        powers = np.exp(x)
        powers /= _sum(powers, dim, True)
        return powers
    powers = np.exp(x - _max_for_exp(_floating(x), dim))
    # The peak alone adds 1, so the floor only acts on a row of -inf, which gives zeros.
    return powers / np.maximum(_sum(powers, dim, True), 1)


def _log_softmax(x: Array, dim: Dims) -> Array:
    x = x - _max_for_exp(_floating(x), dim)
    return x - np.log(np.maximum(_sum(np.exp(x), dim, True), 1))


def _logsumexp(x: Array, dim: Dims, keepdim: bool) -> Array:
    peak = np.nan_to_num(_max_for_exp(_floating(x), dim))
    out = peak + np.log(_sum(np.exp(x - peak), dim, True))
    return out if keepdim else out.squeeze(dim)


def _softmax_vjp(g: Value, out: Value, x: Value, dim: Dims) -> Value:
    return out * (g - sum(g * out, dim=dim, keepdim=True))


softmax = Op("softmax", _softmax, _softmax_vjp)
log_softmax = Op(
    "log_softmax",
    _log_softmax,
    lambda g, out, x, dim: g - exp(out) * sum(g, dim=dim, keepdim=True),
)
logsumexp = _reduction("logsumexp", _logsumexp, lambda g, out, x, dim: g * softmax(x, dim=dim))


def _cumsum_vjp(g: Value, out: Value, x: Value, dim: int) -> Value:
    backwards = along(dim, slice(None, None, -1))
    return cumsum(g[backwards], dim=dim)[backwards]


cumsum = Op("cumsum", lambda x, dim: np.cumsum(x, dim), _cumsum_vjp, kind="move")

argmax = Op("argmax", lambda x, dim, keepdim: np.argmax(x, dim, keepdims=keepdim), needs=max.needs)
argmin = Op("argmin", lambda x, dim, keepdim: np.argmin(x, dim, keepdims=keepdim), needs=max.needs)
any = Op("any", lambda x, dim, keepdim: np.any(x, dim, keepdims=keepdim))
all = Op("all", lambda x, dim, keepdim: np.all(x, dim, keepdims=keepdim))
