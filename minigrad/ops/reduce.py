"""Ops along dimensions. Here `dim` is a tuple of non-negative dimensions, or None for all."""

import builtins
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import ndarray

from minigrad.ops.arithmetic import abs, exp, hypot, isfinite, log1p, sign
from minigrad.ops.dtypes import float32, float64
from minigrad.ops.kernels import all_finite, in_float_range, ones, vdot
from minigrad.ops.op import Array, Op, Shape, Value, Vjp
from minigrad.ops.select import where
from minigrad.ops.shape import along, broadcast, cast, cat, permute, reshape, stack

Dims: TypeAlias = tuple[int, ...] | None

LONG = 256
"""Rounding piles up along a float32 sum, so one of more terms than this is done in float64."""


def _count(x: Value, dim: Dims) -> int:
    return math.prod(x.shape if dim is None else [x.shape[d] for d in dim])


def restore(out: Value, x: Value, dim: Dims, keepdim: bool = False) -> Value:
    """A reduction of `x`, with the dimensions that it removed put back at size 1."""
    if keepdim or not dim:
        return out
    return out.reshape([1 if d in dim else n for d, n in enumerate(x.shape)])


def _reduction(name: str, forward: Callable[..., Array], vjp: Vjp, **options: Any) -> Op:
    """An op that removes `dim`. Its VJP sees `g` and `out` with those dimensions put back."""

    def lined_up(g: Value, out: Value, x: Value, dim: Dims, keepdim: bool, **args: Any) -> Value:
        if dim and not keepdim:
            g, out = restore(g, x, dim), restore(out, x, dim)
        return vjp(g, out, x, dim, **args)

    return Op(name, forward, lined_up, **options)


def _sum(x: Array, dim: Dims, keepdim: bool) -> Array:
    # NumPy's own sum pays for each row, and is the more exact only for long ones.
    has_short_rows = x.ndim > 1 and dim == (x.ndim - 1,) and 0 < x.shape[-1] <= 128
    if has_short_rows and type(x) is ndarray and x.dtype.kind == "f":
        if x.ndim == 2:
            return x.dot(ones((x.shape[1], 1) if keepdim else x.shape[1], x.dtype))
        sums = x.reshape(-1, x.shape[-1]).dot(ones(x.shape[-1], x.dtype))
        return sums.reshape(x.shape[:-1] + (1,) * keepdim)
    if x.size > LONG and x.dtype == float32 and _count(x, dim) > LONG:
        return np.add.reduce(x, dim, float64, None, keepdim).astype(float32)  # type: ignore[call-overload]
    return np.add.reduce(x, dim, None, None, keepdim)  # type: ignore[call-overload]


def _mean(x: Array, dim: Dims, keepdim: bool) -> Array:
    count = _count(x, dim)
    if type(x) is ndarray:
        out = _sum(x, dim, keepdim) / count
        if all_finite(out.ravel("K") if out.ndim > 1 else out):
            return out
    scale = 0.5 ** count.bit_length()  # it is exact, and keeps the sum from overflowing
    return _sum(x * scale, dim, keepdim) / (count * scale)


sum = _reduction("sum", _sum, lambda g, out, x, dim: broadcast(g, shape=x.shape), kind="sum")
mean = _reduction(
    "mean", _mean, lambda g, out, x, dim: broadcast(g / _count(x, dim), shape=x.shape), kind="sum"
)


def unbroadcast(g: Value, shape: Shape) -> Value:
    """Sum a gradient over the dimensions along which an input of `shape` was broadcast."""
    if type(g) is ndarray and g.shape[1:] == shape and g.ndim == 2:  # a bias, mostly
        if len(g) > LONG and g.dtype == float32:
            return ones(len(g), float64).dot(g.astype(float64)).astype(float32)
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


def _max(x: Array, dim: Dims, keepdim: bool) -> Array:
    return np.maximum.reduce(x, dim, keepdims=keepdim)  # type: ignore[call-overload]


def _min(x: Array, dim: Dims, keepdim: bool) -> Array:
    return np.minimum.reduce(x, dim, keepdims=keepdim)  # type: ignore[call-overload]


max = _reduction("max", _max, _extreme_vjp, picks=True, needs="there must be at least one entry")
min = _reduction("min", _min, _extreme_vjp, picks=True, needs=max.needs)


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


def _prod(x: Array, dim: Dims, keepdim: bool) -> Array:
    if x.dtype == float32:  # a product that fits may leave its range on the way
        return _prod(x.astype(float64), dim, keepdim).astype(float32)
    return np.multiply.reduce(x, dim, keepdims=keepdim)  # type: ignore[call-overload]


prod = _reduction("prod", _prod, _prod_vjp)


def _magnitude(x: Array, dim: Dims) -> Array:
    peak = np.maximum.reduce(np.abs(_floating(x)), dim, keepdims=True, initial=0)
    power = np.floor(np.log2(np.where((peak > 0) & (peak < np.inf), peak, 1)))
    return np.exp2(np.minimum(power, np.finfo(peak.dtype).maxexp - 1))


magnitude = Op("magnitude", _magnitude)
"""The power of two below the largest entry. Dividing by it is exact, and keeps squares in range."""


def _keep(x: Array, dim: Dims, keepdim: bool) -> Array:
    return x if keepdim else x.squeeze(dim)[()]


def _center(x: Array, dim: Dims) -> Array:
    # The second pass removes the rounding of the first, so equal values give exactly 0.
    x = x - _mean(x, dim, True)
    return x - _mean(x, dim, True)


def _degrees_of_freedom(x: Value, dim: Dims, correction: float) -> float:
    return builtins.max(_count(x, dim) - correction, 0)


def _spread(x: Array, dim: Dims, correction: float, eps: float = 0) -> tuple[Array, Array, Array]:
    """The centred entries and their variance, both of `x / scale`, and that scale."""

    def moments(x: Array) -> tuple[Array, Array]:
        x = _center(x, dim)
        return x, _sum(x * x, dim, True) / _degrees_of_freedom(x, dim, correction)

    if type(x) is ndarray or eps:
        centred, variance = moments(x)
        if in_float_range(variance + eps if eps else variance):
            return centred, variance, None
    scale = _magnitude(x, dim)
    return *moments(x / scale), scale


def _var(x: Array, dim: Dims, keepdim: bool, correction: float) -> Array:
    _, variance, scale = _spread(x, dim, correction)
    return _keep(variance if scale is None else variance * scale * scale, dim, keepdim)


def _deviation(variance: Array, scale: Array, eps: float) -> Array:
    if scale is None:
        return np.sqrt(variance + eps)
    return np.hypot(np.sqrt(variance) * scale, eps**0.5)


def _std(x: Array, dim: Dims, keepdim: bool, correction: float, eps: float = 0) -> Array:
    _, variance, scale = _spread(x, dim, correction, eps)
    return _keep(_deviation(variance, scale, eps), dim, keepdim)


def _over(x: Value, size: Value) -> Value:
    """`x / size`, but a constant 0 where `size` is 0."""
    return x / where(size == 0, np.inf, size)


def _var_vjp(g: Value, out: Value, x: Value, dim: Dims, correction: float) -> Value:
    return g * 2 * center(x, dim=dim) / _degrees_of_freedom(x, dim, correction)


def _std_vjp(g: Value, out: Value, x: Value, dim: Dims, correction: float, eps: float = 0) -> Value:
    return g / _degrees_of_freedom(x, dim, correction) * _over(center(x, dim=dim), out)


center: Op = Op("center", _center, lambda g, out, x, dim: center(g, dim=dim))
var = _reduction("var", _var, _var_vjp)
std = _reduction("std", _std, _std_vjp)


def _norm(x: Array, dim: Dims, keepdim: bool, p: float) -> Array:
    x = _floating(x)
    if type(x) is ndarray and p == 2 and in_float_range(squares := _sum(x * x, dim, keepdim)):
        return np.sqrt(squares)
    size, scale = np.abs(x), _magnitude(x, dim)
    if p > 2:  # a high power of anything but 1 leaves the range
        peak = np.maximum.reduce(size, dim, keepdims=True, initial=0)
        scale = np.where((peak > 0) & (peak < np.inf), peak, scale)
    return _keep(scale * _sum((size / scale) ** p, dim, True) ** (1 / p), dim, keepdim)


def _norm_vjp(g: Value, out: Value, x: Value, dim: Dims, p: float) -> Value:
    ratio = _over(x, out)
    if p == 2:
        return g * ratio
    derivative = abs(ratio) ** (p - 1)
    return g * sign(x) * (derivative if p > 1 else where(x == 0, 0, derivative))


norm = _reduction("norm", _norm, _norm_vjp)


class Root(NamedTuple):
    """An op's result `r` as the square root of a sum of squares over `dim`."""

    dim: Dims = None
    keepdim: bool = False
    half_gradient: Callable[[Value], Value] = lambda x: x  # the gradient of r**2 / 2


def _std_as_root(dim: Dims, keepdim: bool, correction: float, eps: float = 0) -> Root:
    return Root(dim, keepdim, lambda x: _var_vjp(0.5, None, x, dim, correction))


ROOTS: dict[Any, Callable[..., Root | None]] = {
    abs.forward: Root,
    hypot.forward: Root,
    norm.forward: lambda dim, keepdim, p: Root(dim, keepdim) if p == 2 else None,
    std.forward: _std_as_root,
}
"""By an op's forward pass, the `Root` that it is with given settings."""


def _normalize_vjp(g: Value, out: Value, x: Value, dim: Dims, eps: float) -> Value:
    g = g - mean(g, dim=dim, keepdim=True) - out * mean(g * out, dim=dim, keepdim=True)
    return g / std(x, dim=dim, keepdim=True, correction=0, eps=eps)


def _normalize(x: Array, dim: Dims, eps: float) -> Array:
    centred, variance, scale = _spread(x, dim, 0, eps)
    deviation = _deviation(variance, scale, eps)
    return centred / (deviation if scale is None else deviation / scale)


layer_norm = Op("layer_norm", _normalize, _normalize_vjp)
batch_norm = layer_norm.named("batch_norm")


def _floating(x: Array) -> Array:
    return x if x.dtype.kind == "f" else x.astype(np.float64)


def _max_for_exp(x: Array, dim: Dims) -> Array:
    """What to subtract before `exp`. It is finite in a row of -inf, which so stays -inf."""
    return np.maximum.reduce(x, dim, keepdims=True, initial=np.finfo(x.dtype).min)


def is_safe_for_exp(x: Array) -> bool:
    """Whether `x` is so small that `exp` of it, and sums and ratios of those, stay in range."""
    is_float = type(x) is ndarray and x.dtype.kind == "f"
    return is_float and bool(vdot(x, x) < (300 if x.itemsize == 8 else 30) ** 2)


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
    return _keep(peak + np.log(_sum(np.exp(x - peak), dim, True)), dim, keepdim)


def _softmax_vjp(g: Value, out: Value, x: Value, dim: Dims) -> Value:
    return out * (g - sum(g * out, dim=dim, keepdim=True))


softmax = Op("softmax", _softmax, _softmax_vjp)
log_softmax = Op(
    "log_softmax", _log_softmax, lambda g, out, x, dim: g - exp(out) * sum(g, dim=dim, keepdim=True)
)
logsumexp = _reduction("logsumexp", _logsumexp, lambda g, out, x, dim: g * softmax(x, dim=dim))


def softmax_log_odds(x: Value, dim: Dims) -> Value:
    """`log(p / (1 - p))` for `p = softmax(x)`, with a derivative that does not saturate."""
    if _count(x, dim) == 1:
        raise ValueError("a softmax of one logit is always 1, and cannot learn: use sigmoid")
    p = softmax(x, dim=dim)
    top = p > 0.75  # here `1 - p` loses digits, so add up the others instead
    others = logsumexp(where(top, -math.inf, x), dim=dim, keepdim=True)
    rest = logsumexp(x, dim=dim, keepdim=True) + log1p(-where(top, 0, p))
    return x - where(top, others, rest)


def _cumsum(x: Array, dim: int) -> Array:
    is_long = x.shape[dim] > LONG and x.dtype == float32
    return np.cumsum(x, dim, float64).astype(float32) if is_long else np.cumsum(x, dim)


def _cumsum_vjp(g: Value, out: Value, x: Value, dim: int) -> Value:
    backwards = along(dim, slice(None, None, -1))
    return cumsum(g[backwards], dim=dim)[backwards]


cumsum = Op("cumsum", _cumsum, _cumsum_vjp, kind="sum")


def _cumprod_vjp(g: Value, out: Value, x: Value, dim: int) -> Value:
    # Entry i gets the product before it, times s[i] = g[i] + x[i + 1] * s[i + 1]. Each round
    # doubles the run that s covers. There is no division, so zeros work.
    def shifted(y: Value, run: int) -> Value:
        tail = y[along(dim, slice(run, None))]
        return cat(tail, np.zeros(y[along(dim, slice(run))].shape, y.dtype), dim=dim)

    s, factor, run = cast(g, dtype=float64), shifted(cast(x, dtype=float64), 1), 1
    while run < x.shape[dim]:
        s, factor, run = s + factor * shifted(s, run), factor * shifted(factor, run), 2 * run
    first = np.ones(x[along(dim, slice(1))].shape, x.dtype)
    before = cat(first, out[along(dim, slice(-1))], dim=dim)
    return cast(before * where((before == 0) & ~isfinite(s), 0, s), dtype=g.dtype)


cumprod = Op("cumprod", lambda x, dim: np.cumprod(x, dim), _cumprod_vjp)

argmax = Op("argmax", lambda x, dim, keepdim: np.argmax(x, dim, keepdims=keepdim), needs=max.needs)
argmin = Op("argmin", lambda x, dim, keepdim: np.argmin(x, dim, keepdims=keepdim), needs=max.needs)
any = Op("any", lambda x, dim, keepdim: np.any(x, dim, keepdims=keepdim))
all = Op("all", lambda x, dim, keepdim: np.all(x, dim, keepdims=keepdim))
