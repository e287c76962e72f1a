"""Run a function of plain arrays many times, each from the same state, and leave no trace of it."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from minigrad.check.flat_function import Array
from minigrad.nn.module import Module
from minigrad.state.old_snapshot import Snapshot
from minigrad.tensors.core import Tensor
from minigrad.tensors.memory.snapshots import checkpoint
from minigrad.tensors.random import default_generator


def _torch_checkpoint(tensors: list[Any]) -> Callable[[], None]:
    """`checkpoint` for PyTorch's tensors."""
    grads = [(x, x.grad) for x in tensors if x.is_leaf]
    tensors = tensors + [grad for _, grad in grads if grad is not None]
    saved = [(x, x.data, x.data.clone()) for x in tensors if not x.is_sparse]

    def restore() -> None:
        for tensor, data, values in saved:
            tensor.data = data if data.equal(values) else data.copy_(values)
        for tensor, grad in grads:
            tensor.grad = grad

    return restore


@contextmanager
def rewinding(f: Callable[[Array], Any]) -> Iterator[Callable[[Array], Any]]:
    """A twin of `f` that starts afresh at each call. After the block all is as it was.

    Unlike in a `Sandbox`, tensors go on sharing memory, as `f` may set weights by way of that.
    """
    torch, layer = sys.modules.get("torch"), getattr(f, "__self__", None)
    their_tensor, their_module = (torch.Tensor, torch.nn.Module) if torch else ((), ())
    models = default_generator(), None if isinstance(layer, type) else layer
    state = Snapshot(f, models, (Tensor, their_tensor), (Module, their_module))
    undo = [checkpoint(state.of_type(Tensor)), _torch_checkpoint(state.of_type(their_tensor))]
    if torch:
        undo.append(functools.partial(torch.set_rng_state, torch.get_rng_state()))

    def afresh(x: Array) -> Any:
        for restore in state.rewind, *undo:
            restore()
        return f(x)

    try:
        yield afresh
    finally:
        for restore in state.restore, *undo:
            restore()
