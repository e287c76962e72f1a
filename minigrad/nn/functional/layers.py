"""What the layers compute, given their weights."""

import math

import numpy as np

from minigrad.engine.forward import apply
from minigrad.nn.functional.activations import dropout
from minigrad.ops import algebra, memory, select
from minigrad.ops.dtypes import int64
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor, as_tensor

__all__ = ["embedding", "linear", "one_hot", "scaled_dot_product_attention"]


def linear(input: Value, weight: Value, bias: Value = None) -> Tensor:
    """`input @ weight.T + bias`."""
    if bias is None:
        return apply(algebra.linear, as_tensor(input), weight)
    return apply(algebra.linear, as_tensor(input), weight, bias)


def check_labels(name: str, what: str, labels: Tensor, count: int) -> None:
    """Raise unless all labels are integers from 0 to `count` - 1. NumPy would wrap -1 around."""
    if labels.dtype != int64:
        raise TypeError(f"{name}: each {what} is an integer, not {labels.dtype}. Call .long().")
    if not memory.in_range(labels, count=count):
        wrong = labels[(labels < 0) | (labels >= count)][0].item()
        raise IndexError(f"{name}: {what} {wrong} is out of range. Count from 0 to {count - 1}.")


def one_hot(tensor: Value, num_classes: int = -1) -> Tensor:
    """A last dimension with 1 at each label, and 0 elsewhere."""
    labels = as_tensor(tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    check_labels("one_hot", "label", labels, count)
    return (labels[..., None] == np.arange(count)).long()  # type: ignore[no-any-return]


def embedding(input: Value, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient."""
    ids = as_tensor(input)
    check_labels("embedding", "index", ids, len(weight))
    rows = as_tensor(weight)._take(select.embedding, [ids])
    if padding_idx is None:
        return rows
    return rows.where((ids != range(len(weight))[padding_idx])[..., None], rows.detach())


def attention_weights(
    query: Tensor, key: Tensor, masks: list[Tensor], is_causal: bool, scale: float | None = None
) -> Tensor:
    """How much each query attends to each key. A mask is added to the scores, or is True at those
    to leave out."""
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
