"""Batches of sequences that differ in length."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from minigrad.nn.functional.images import pad
from minigrad.tensors import Tensor, Value, as_tensor, full, int64, stack, tensor

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence",
]  # fmt: skip


class PackedSequence(NamedTuple):
    """Sequences with no padding: the first step of each, longest first, then the second ..."""

    data: Tensor
    batch_sizes: Tensor  # how many sequences have each step
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def _places(self) -> tuple[Value, Value]:
        """The step and the row in a padded batch of each entry of `data`."""
        counts, order = np.array(self.batch_sizes.tolist()), self.sorted_indices
        steps, ranks = np.nonzero(np.arange(counts[0]) < counts[:, None])
        return steps, ranks if order is None else np.array(order.tolist())[ranks]


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0
) -> Tensor:
    """Stack sequences, each filled up at its end to the length of the longest."""
    rows = list(map(as_tensor, sequences))
    steps, rest = max(map(len, rows)), [0, 0] * (rows[0].ndim - 1)
    padded = [pad(row, [*rest, 0, steps - len(row)], value=padding_value) for row in rows]
    return stack(padded, 0 if batch_first else 1)


def pack_padded_sequence(
    input: Tensor, lengths: Value, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding, so that a recurrent layer stops at the end of each sequence."""
    x = input.transpose(0, 1) if batch_first else input
    sizes = np.array(as_tensor(lengths, int64).tolist())
    if sizes.shape != x.shape[1:2] or not 1 <= sizes.min() <= sizes.max() <= len(x):
        raise ValueError(f"lengths must be {x.shape[1]} numbers from 1 to {len(x)}, not {sizes}")
    if enforce_sorted and (sizes[1:] > sizes[:-1]).any():
        raise ValueError("lengths must come longest first, unless you pass enforce_sorted=False")
    order = np.argsort(-sizes, kind="stable")
    indices = () if enforce_sorted else (tensor(order), tensor(order.argsort()))
    layout = PackedSequence(x, tensor((np.arange(sizes.max())[:, None] < sizes).sum(1)), *indices)
    return layout._replace(data=x[layout._places()])


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """`pack_padded_sequence` of sequences that have no padding yet."""
    lengths = list(map(len, sequences))
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch again, and the length of each sequence."""
    (steps, rows), data = sequence._places(), sequence.data
    lengths = np.bincount(rows)
    shape = (total_length or len(sequence.batch_sizes), len(lengths), *data.shape[1:])
    out = full(shape, padding_value, dtype=data.dtype)
    out[steps, rows] = data
    return out.transpose(0, 1) if batch_first else out, tensor(lengths)
