"""Run a function many times in float64, each time from the same state, and leave no trace of it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from minigrad import autograd
from minigrad.check.flat_function import Array
from minigrad.engine.mode import enable_grad
from minigrad.engine.node import ancestors
from minigrad.nn.module import Module
from minigrad.ops.dtypes import float32, float64, get_default_dtype, set_default_dtype
from minigrad.state.snapshot import Snapshot, Undo, keep
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.functions import cat


class TorchSnapshot(Snapshot):
    """A snapshot that also covers PyTorch's objects, if the program has imported PyTorch."""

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


class Sandbox(TorchSnapshot):
    """While it is open, the tensors that were found are float64 and have no `.grad`.

    It is also all that a check knows of the tensor library, so a subclass can stand for PyTorch.
    """

    source, is_minigrad = "autograd", True
    tensor_type: Any = Tensor
    module_type: Any = Module
    cat: Any = staticmethod(cat)
    grad: Any = staticmethod(autograd.grad)
    tensor: Any = staticmethod(wrap)

    def array(self, tensor: Any) -> Any:
        return tensor._read()

    def node(self, tensor: Any) -> Any:
        return tensor._current_node()

    def graph(self, tensor: Any) -> set[Any]:
        """The nodes that `tensor` was computed from."""
        return set(ancestors(tensor._current_node()))

    def stale(self, targets: dict[str, Any]) -> dict[Any, str]:
        """Nodes that only a result computed from `targets` before the check would lead to."""
        # `load` gives the targets new nodes.
        return {x._current_node(): name for name, x in targets.items()}

    @contextmanager
    def open(self) -> Iterator[Self]:
        tensors, default_dtype, self.views = self.of_type(Tensor), get_default_dtype(), []
        known = set(map(id, tensors))
        for x in tensors:
            base, alias = x._base(), x._alias
            if alias and alias.follows_base and base is not x and id(base) in known:
                self.views.append((x, base, alias.steps(alias.base_alias)))
        try:
            set_default_dtype(float64)
            with self, enable_grad():
                for x in tensors:
                    x._grad = None
                    if x.dtype == float32:
                        x._value, x._alias = x._read().astype(float), None
                self.mark()
                yield self
        finally:
            set_default_dtype(default_dtype)

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        """Start afresh, with the same dropout masks and buffers, and `arrays` in the `targets`."""
        self.rewind()
        for x, array in zip(targets, arrays):
            x._value, x._node, x._alias = array[()], x._new_leaf(True), None
        # A view taken beforehand, such as a tied weight `w.T`, must move with its base.
        for view, source, steps in self.views:
            if id(view) not in map(id, targets):
                for op, args in steps:
                    source = source._view(op, **args)
                view._value, view._node, view._alias = source._value, source._node, source._alias
