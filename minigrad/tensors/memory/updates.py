"""What a training loop does to many tensors at once. Optimisers and modules build on it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from minigrad.engine.node import CONSTANT
from minigrad.ops import memory
from minigrad.ops.op import Array
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.memory.storage import LOCK, Alias, Storage
from minigrad.tensors.methods.gradients import GradState


def zero_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each tensor's gradient, or fill it with zeros."""
    with LOCK:
        for tensor in tensors:
            if set_to_none:
                tensor._grad = None
            elif (grad := tensor._grad) is not None:
                grad._replace(np.zeros(grad.shape, grad.dtype))
                grad._node, tensor._grad_state = CONSTANT, GradState.ZEROED


def has_new_grad(tensor: Tensor) -> bool:
    """Whether it has a gradient, other than the zeros that `zero_grads` left."""
    grad = tensor._grad
    return grad is not None and (tensor._grad_state is not GradState.ZEROED or bool(grad.any()))


def has_carried_over_grad(tensor: Tensor) -> bool:
    """Whether its gradient still holds one that an earlier step has used."""
    grad = tensor._grad
    return grad is not None and tensor._grad_state is GradState.CARRIED_OVER and bool(grad.any())


def mark_grads_used(tensors: Iterable[Tensor]) -> None:
    """Note that a step has used these tensors' gradients."""
    for tensor in tensors:
        tensor._grad_state = GradState.USED


def are_finite(*tensors: Tensor) -> bool:
    """Whether no entry of any of them is NaN or infinite."""
    return memory.all_finite.run([x._array() for x in tensors])  # type: ignore[no-any-return]


def assign_all(
    pairs: Sequence[tuple[Tensor, Tensor]],
    also: Callable[[], object] | None = None,
    add_up: bool = False,
) -> None:
    """Copy the second tensor of each pair into the first, unrecorded, and then call `also`.

    Ctrl-C leaves either all of that done or none of it. So `also` must bear being called twice.
    With `add_up`, targets that share entries each add their change to them.
    """
    with LOCK:
        arrays, storages = [], []
        for target, source in pairs:
            arrays.append((target, source.to(target._value.dtype)._array()))
            if target._alias:  # by `id`, as a storage that is held here would never be alone
                storages.append(id(target._alias.storage))
        if storages and add_up and len(set(storages)) < len(storages):
            arrays = _added_up(arrays)
        try:
            _assign(arrays, also)
        except BaseException:  # Ctrl-C, or whatever another signal's handler raises
            _assign(arrays, also)
            raise


def _assign(arrays: list[tuple[Tensor, Array]], also: Callable[[], object] | None) -> None:
    for target, array in arrays:
        target._replace(array)
    if also:
        also()


def _added_up(arrays: list[tuple[Tensor, Array]]) -> list[tuple[Tensor, Array]]:
    """What each target would hold if all the changes were added in turn, on copies."""
    copies: dict[Storage, Storage] = {}
    twins = []
    for target, array in arrays:
        twin, alias = wrap(target._array()), target._share()
        if alias.storage not in copies:
            copies[alias.storage] = Storage(memory.copy.run((alias.storage.array,)))
        twin._alias = Alias(copies[alias.storage], alias.path, None, None)
        twin += wrap(array) - wrap(target._array())
        twins.append((target, twin))
    return [(target, twin._array()) for target, twin in twins]
