"""Keep what tensors hold, and tell when something that was meant to keep it has not."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.ops import memory
from minigrad.tensors.core import Tensor
from minigrad.tensors.memory.storage import LOCK

DRIFTED = (
    "these tensors share a model's memory, and have changed along with it. To keep the weights "
    "as they were, write best = copy.deepcopy(model.state_dict())."
)


def contents(tensor: Tensor) -> tuple[Any, ...]:
    """All that a tensor holds, for `refill`."""
    grad = tensor._grad
    state = None if grad is None else tensor._grad_state
    return tensor._value, tensor._node, tensor._alias, grad, state


def refill(tensor: Tensor, parts: tuple[Any, ...]) -> None:
    """Give a tensor other `contents`."""
    tensor._value, tensor._node, tensor._alias, tensor._grad, tensor._grad_state = parts


def checkpoint(tensors: list[Tensor]) -> Callable[[], None]:
    """A function that puts the tensors, their gradients and the memory that they share back."""
    with LOCK:
        saved = [(x, contents(x)) for x in tensors + [x._grad for x in tensors] if x is not None]
        shared = [
            (s, s.writes, memory.copy.run((s.array,)) if s.private else s.array)
            for s in {x._alias.storage for x, _ in saved if x._alias}
        ]

    def restore() -> None:
        with LOCK:
            for tensor, parts in saved:
                refill(tensor, parts)
            for storage, writes, array in shared:
                if storage.array is not array:
                    storage.replace(array)
                    storage.writes = writes

    return restore


def has_drifted(entries: Iterable[Any]) -> bool:
    """Whether weights have been written to since they were detached, but not by way of these."""
    watched = [x._alias for x in entries if isinstance(x, Tensor) and x._alias]
    edited = {alias.storage for alias in watched if alias.since == []}
    return any(
        x.since and x.since != [x.storage.writes] for x in watched if x.storage not in edited
    )


def is_same_memory(entry: Any, tensor: Tensor) -> bool:
    """Whether an entry is the tensor, or a NumPy array on its memory. Neither tells its age."""
    if isinstance(entry, np.ndarray) and tensor._alias:
        return np.may_share_memory(entry, tensor._alias.window())
    return entry is tensor
