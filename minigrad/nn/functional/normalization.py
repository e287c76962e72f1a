"""Normalisation."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.nn.functional.checks import as_input, floats
from minigrad.ops import reduce
from minigrad.tensors import ShapeError, Tensor, Value, apply, as_tensor, no_grad, to_shape
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.updates import are_finite, assign_all

__all__ = ["batch_norm", "cosine_similarity", "group_norm", "layer_norm", "normalize", "rms_norm"]

_group_norm = reduce.layer_norm.named("group_norm")


def _with_norms(x: Tensor, p: float, dim: int | Sequence[int]) -> tuple[Tensor, Tensor]:
    """The vectors along `dim` and their norms. One whose norm would overflow is scaled down."""
    if not are_finite(norms := x.norm(p, dim, keepdim=True)):
        x = x.where(norms.isfinite(), x / x.numel())
        norms = x.norm(p, dim, keepdim=True)
    return x, norms


def normalize(input: Value, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to a norm of 1."""
    x, norms = _with_norms(as_input(input), p, dim)
    return x / norms.clamp(min=eps)


def cosine_similarity(x1: Value, x2: Value, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`."""
    shape = np.broadcast_shapes(as_tensor(x1).shape, as_tensor(x2).shape)
    a, b = (normalize(as_tensor(x).expand(shape), 2, dim, eps) for x in (x1, x2))
    return (a * b).sum(dim)


def _affine(x: Tensor, weight: Value, bias: Value = None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _last_dims(name: str, x: Tensor, normalized_shape: int | Sequence[int]) -> tuple[int, ...]:
    sizes = to_shape((normalized_shape,))
    if x.shape[-len(sizes) :] != sizes:
        raise ShapeError(f"{name} expected a shape that ends in {sizes}, but got {x.shape}")
    return tuple(range(x.ndim - len(sizes), x.ndim))


def layer_norm(
    input: Value,
    normalized_shape: int | Sequence[int],
    weight: Value = None,
    bias: Value = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions mean 0 and variance 1, then scale and shift them."""
    x = as_input(input)
    dims = _last_dims("layer_norm", x, normalized_shape)
    return _affine(apply(reduce.layer_norm, x, dim=dims, eps=float(eps)), weight, bias)


def rms_norm(
    input: Value, normalized_shape: Sequence[int], weight: Value = None, eps: float | None = None
) -> Tensor:
    """Give the last dimensions a root mean square of 1, then scale them."""
    x = floats("rms_norm", input)
    dims = _last_dims("rms_norm", x, normalized_shape)
    # Unlike the squares themselves, `norm` and `hypot` stay in range.
    x, norms = _with_norms(x, 2, dims)
    root = norms / math.prod(x.shape[d] for d in dims) ** 0.5
    return _affine(x / root.hypot((np.finfo(x.dtype).eps if eps is None else eps) ** 0.5), weight)


def _per_channel(name: str, x: Tensor, *given: Value) -> list[Value]:
    """Vectors with an entry for each channel, lined up with dimension 1 of `x`."""
    if x.ndim < 2 or any(t is not None and t.shape != x.shape[1:2] for t in given):
        count = next((t.numel() for t in given if t is not None), "channels")
        raise ShapeError(f"{name} expected shape (batch, {count}, ...), but got {x.shape}")
    return [t if t is None or x.ndim == 2 else t.reshape(-1, *[1] * (x.ndim - 2)) for t in given]


def group_norm(
    input: Value, num_groups: int, weight: Value = None, bias: Value = None, eps: float = 1e-5
) -> Tensor:
    """Normalise each sample's channels in groups, then scale and shift each channel."""
    x = as_input(input)
    weight, bias = _per_channel("group_norm", x, weight, bias)
    if x.shape[1] % num_groups:
        raise ShapeError(f"group_norm: {x.shape[1]} channels do not split into {num_groups} groups")
    groups = x.reshape(len(x), num_groups, math.prod(x.shape[1:]) // num_groups)
    out = apply(_group_norm, groups, dim=(2,), eps=float(eps))
    return _affine(out.reshape(x.shape), weight, bias)


def batch_norm(
    input: Value,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Value = None,
    bias: Value = None,
    training: bool = False,
    momentum: Value = 0.1,
    eps: float = 1e-5,
    *,
    num_batches_tracked: Tensor | None = None,
) -> Tensor:
    """Normalise each channel by the batch's statistics in training, and else by the running ones.

    The channels are dimension 1. A batch that holds NaN or infinity leaves the running statistics,
    and their count, as they were.
    """
    x = as_input(input)
    mean, var, weight, bias = _per_channel("batch_norm", x, running_mean, running_var, weight, bias)
    if not training:
        if mean is None or var is None:
            raise ValueError("batch_norm needs running_mean and running_var, or training=True")
        return _affine((x - mean) / (var + eps).sqrt(), weight, bias)
    dims = (0, *range(2, x.ndim))
    if math.prod(x.shape[d] for d in dims) < 2:
        other = "use track_running_stats=True" if mean is None else "call model.eval()"
        raise ShapeError(
            f"batch_norm of shape {x.shape}: a batch's variance needs two values per channel. "
            f"Use a larger batch (see drop_last), or {other}."
        )
    out = _affine(apply(reduce.batch_norm, x, dim=dims, eps=float(eps)), weight, bias)
    with no_grad(), LOCK:
        count = num_batches_tracked
        if momentum is None and count is not None:  # the plain mean of all batches so far
            momentum = 1 / (count.double() + 1)
        updates = []
        for old, statistic in (running_mean, x.mean), (running_var, x.var):
            if old is not None:
                new = old * (1 - momentum) + momentum * statistic(dims)
                updates.append((old, new.to(old.dtype)))
        if all(new.isfinite().all() for _, new in updates):
            assign_all(updates if count is None else [*updates, (count, count + 1)])
    return out
