"""What a training loop does to many tensors at once. Optimisers and modules build on it."""

from collections.abc import Iterable, Sequence

import numpy as np

from minigrad.engine.node import CONSTANT
from minigrad.ops import memory
from minigrad.ops.op import listener
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.methods.gradients import GradState


def zero_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each tensor's gradient, or fill it with zeros."""
    if set_to_none and (told := listener.get()):
        told.on_zero_grad(tensors := list(tensors))
    with LOCK:
        for tensor in tensors:
            if set_to_none:
                tensor._grad = None
            elif (grad := tensor._grad) is not None:
                grad._replace(np.zeros(grad.shape, grad.dtype))
                grad._node, tensor._grad_state = CONSTANT, "zeroed"


def use_grads(tensors: Sequence[Tensor]) -> set[GradState]:
    """Note that a step uses these tensors' gradients, and return the states that they were in.

    The zeros that `zero_grads` left count as no gradient, and zeros are never carried over.
    """
    states: set[GradState] = set()
    for tensor in tensors:
        if (grad := tensor._grad) is not None:
            state = tensor._grad_state
            if state in ("zeroed", "carried over") and state not in states and not grad.any():
                if state == "zeroed":
                    continue
                state = "new"
            states.add(state)
            tensor._grad_state = "used"
    return states


def are_finite(*tensors: Tensor) -> bool:
    """Whether no entry of any of them is NaN or infinite."""
    return memory.all_finite.run([x._array() for x in tensors])  # type: ignore[no-any-return]


def assign_all(pairs: Sequence[tuple[Tensor, Tensor]], add_up: bool = False) -> None:
    """Copy the second tensor of each pair into the first, unrecorded. All are read before that.

    With `add_up`, targets that share entries each add their change to them.
    """
    with LOCK:
        arrays, storages = [], []
        for target, source in pairs:
            if source._value.dtype is not target._value.dtype:
                source = source.to(target.dtype)
            arrays.append((target, source._array()))
            if target._alias:  # A storage that was held here would never be alone, hence `id`.
                storages.append(id(target._alias.storage))
        if storages and add_up and len(set(storages)) < len(storages):
            changes = [(x, wrap(array) - wrap(x._array())) for x, array in arrays]
            for target, change in changes:
                target._replace((wrap(target._array()) + change)._array())
            return
        for target, array in arrays:
            target._replace(array)
