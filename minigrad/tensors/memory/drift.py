"""Tell a checkpoint that is no copy, and so has changed along with its model."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.tensors.core import Tensor

DRIFTED = (
    "these tensors share a model's memory, and have changed along with it. To keep the weights "
    "as they were, write best = copy.deepcopy(model.state_dict())."
)


def has_drifted(entries: Iterable[Any]) -> bool:
    """Whether weights have been written to since they were detached, but not by way of these."""
    watched = [x._alias for x in entries if isinstance(x, Tensor) and x._alias]
    edited = {alias.storage for alias in watched if alias.since == []}
    untouched = [alias for alias in watched if alias.since and alias.storage not in edited]
    return any(alias.since != [alias.storage.writes] for alias in untouched)


def is_same_memory(entry: Any, tensor: Tensor) -> bool:
    """Whether an entry is the tensor, or a NumPy array on its memory. Neither tells its age."""
    if isinstance(entry, np.ndarray) and tensor._alias:
        return np.may_share_memory(entry, tensor._alias.window())
    return entry is tensor
