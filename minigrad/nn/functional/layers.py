"""What the layers compute, given their weights."""

import math

import numpy as np

from minigrad.nn.functional.activations import dropout
from minigrad.nn.functional.checks import as_input, check_labels
from minigrad.ops import algebra, select
from minigrad.tensors import ShapeError, Tensor, Value, apply, as_tensor, int64

__all__ = ["embedding", "linear", "one_hot", "scaled_dot_product_attention"]


def linear(input: Value, weight: Value, bias: Value = None) -> Tensor:
    """`input @ weight.T + bias`."""
    x = as_input(input)
    try:
        if bias is None:
            return apply(algebra.linear, x, weight)
        return apply(algebra.linear, x, weight, bias)
    except ShapeError:
        if np.ndim(weight) != 2 or x.shape[-1:] == weight.shape[1:]:
            raise
        raise _wrong_features(x.shape, weight.shape[1]) from None


def _wrong_features(shape: tuple[int, ...], features: int) -> ShapeError:
    flat = math.prod(shape[1:])
    fix = "Each layer's in_features must be the size that the data or the layer before gives it."
    if len(shape) > 2 and flat == features:
        fix = "Put nn.Flatten() before this layer."
    elif len(shape) > 3:
        fix = f"Put nn.Flatten() before this layer, and give it in_features={flat}."
    elif len(shape) < 2 and features == 1:
        fix = "N samples of one feature need the shape (N, 1): use x.reshape(-1, 1)."
    return ShapeError(
        f"expected an input whose last size is in_features={features}, but got shape {shape}. {fix}"
    )


def one_hot(tensor: Value, num_classes: int = -1) -> Tensor:
    """A last dimension with 1 at each label, and 0 elsewhere."""
    labels = as_tensor(tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    check_labels("one_hot", "label", labels, count)
    return (labels[..., None] == np.arange(count)).long()


def embedding(input: Value, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient."""
    ids = as_input(input)
    check_labels("embedding", "index", ids, len(weight))
    rows = as_tensor(weight)._take(select.embedding, [ids])
    if padding_idx is None:
        return rows
    return rows.where((ids != range(len(weight))[padding_idx])[..., None], rows.detach())


def attention_weights(
    query: Tensor, key: Tensor, masks: list[Tensor], is_causal: bool, scale: float | None = None
) -> Tensor:
    """How much each query attends to each key.

    A float mask is added to the scores. A boolean one is True at the keys to leave out.
    """
    scores = query @ key.mT * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(np.tri(scores.size(-2), scores.size(-1)) == 0, -math.inf)
    for mask in masks:
        if mask.dtype == int64:
            raise TypeError("an attention mask holds booleans, or floats to add: call .bool()")
        if mask.dtype.kind == "f":
            scores = scores + mask.to(scores.dtype)
        else:
            scores = scores.masked_fill(mask, -math.inf)
    return scores.softmax(-1)


def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """`softmax(query @ key.mT / sqrt(width)) @ value`. A boolean mask is True at what to attend."""
    masks = [] if attn_mask is None else [as_tensor(attn_mask)]
    masks = [~mask if mask.dtype.kind == "b" else mask for mask in masks]
    weights = attention_weights(as_tensor(query), as_tensor(key), masks, is_causal, scale)
    return dropout(weights, dropout_p).matmul(value)
