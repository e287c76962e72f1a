"""Extend the snapshot to PyTorch's objects, in a program that has imported PyTorch."""

import sys
from collections.abc import Iterator
from typing import Any

from minigrad.state.snapshot import Snapshot, Undo, keep


class TorchSnapshot(Snapshot):
    """A snapshot of PyTorch's tensors, modules and generators, as well as minigrad's."""

    def __init__(self, functions: Any, owned: Any = ()) -> None:
        self.torch = torch = sys.modules.get("torch")
        if torch:
            self.tensor_types += torch.Tensor, torch.Generator
            self.module_types += (torch.nn.Module,)
        super().__init__(functions, (owned, torch and torch.default_generator))

    def save(self, item: Any) -> Iterator[Undo]:
        """Save one object of either library."""
        if self.torch and isinstance(item, self.torch.Generator):
            yield keep(item.get_state, item.set_state, lambda state: state.numpy().tobytes())
        elif not self.torch or not isinstance(item, self.torch.Tensor):
            yield from super().save(item)
        elif not item.is_sparse:
            data, values, grad = item.data, item.data.clone(), item.grad if item.is_leaf else None

            def undo() -> bool:
                item.data = data if data.equal(values) else data.copy_(values)
                item.grad = grad
                return True

            # The gradient goes first, as PyTorch checks that its type is the tensor's.
            yield from [*self.save(grad), undo]
