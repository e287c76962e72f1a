"""Run a function many times in float64, each time from the same state, and leave no trace of it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from minigrad import autograd
from minigrad.check.flat_function import Array
from minigrad.engine.node import ancestors
from minigrad.nn.module import Module
from minigrad.ops.dtypes import float32, float64, get_default_dtype, set_default_dtype
from minigrad.state.objects import reachable
from minigrad.state.snapshot import Snapshot, Undo, keep
from minigrad.tensors import Tensor, cat, enable_grad, wrap


class Sandbox(Snapshot):
    """A snapshot that also covers PyTorch's objects, if the program has imported PyTorch.

    It is also all that a check knows of the tensor library, so a subclass can stand for PyTorch.
    """

    source, is_minigrad = "autograd", True
    tensor_type: Any = Tensor
    module_type: Any = Module
    cat: Any = staticmethod(cat)
    grad: Any = staticmethod(autograd.grad)
    tensor: Any = staticmethod(wrap)

    def __init__(self, functions: Any, owned: Any = ()) -> None:
        self.torch: Any = sys.modules.get("torch")
        if torch := self.torch:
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
        """Make the tensors that were found float64, with no `.grad`, until the block ends."""
        self.original.append(keep(get_default_dtype, set_default_dtype, str))
        with self, enable_grad():
            set_default_dtype(float64)
            for x in self.of_type(Tensor):
                x._grad = None
                if x.dtype == float32:
                    x._value, x._alias = x._read().astype(float), None
            self.mark()
            yield self

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        """Start afresh, with the same dropout masks and buffers, and `arrays` in the `targets`."""
        self.rewind()
        for x, array in zip(targets, arrays):
            x._value, x._node, x._alias = array[()], x._new_leaf(True), None


class TorchSandbox(Sandbox):
    """PyTorch's. It swaps each tensor's `.data`, as `Module.double` does, unless `narrow`."""

    source, is_minigrad = "PyTorch", False

    def __init__(self, functions: Any, owned: Any, narrow: bool) -> None:
        super().__init__(functions, owned)
        torch, self.wide = self.torch, not narrow
        self.tensor_type, self.module_type = torch.Tensor, torch.nn.Module
        self.cat, self.grad, self.tensor = torch.cat, torch.autograd.grad, torch.tensor

    def array(self, tensor: Any) -> Any:
        known = tensor.float() if tensor.dtype == self.torch.bfloat16 else tensor  # not in NumPy
        return known.to_dense().numpy(force=True)

    def node(self, tensor: Any) -> Any:
        return self.torch.autograd.graph.get_gradient_edge(tensor).node

    def graph(self, tensor: Any) -> set[Any]:
        if not tensor.requires_grad:
            return set()
        walk = reachable(self.node(tensor), lambda node: ((i, x) for x, i in node.next_functions))
        return {self.node(tensor), *(found.item for found in walk)}

    def stale(self, targets: dict[str, Any]) -> dict[Any, str]:
        names = {id(x): name for name, x in targets.items()}
        computed = [x for x in self.of_type(self.tensor_type) if not x.is_leaf]
        ends = [(x.grad_fn, getattr(n, "variable", None)) for x in computed for n in self.graph(x)]
        return {node: names[id(leaf)] for node, leaf in ends if id(leaf) in names}

    @contextmanager
    def open(self) -> Iterator[Self]:
        torch = self.torch
        self.original.append(keep(torch.get_default_dtype, torch.set_default_dtype, str))
        with self, torch.inference_mode(False), torch.enable_grad():
            torch.set_default_dtype(torch.float64 if self.wide else torch.get_default_dtype())
            for x in self.of_type(torch.Tensor):
                x.grad = None
                if self.wide and x.is_floating_point() and not x.is_sparse:
                    x.data = x.data.double()
            self.mark()
            yield self

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        self.rewind()
        for x, array in zip(targets, arrays):
            x.data = self.tensor(array) if self.wide else x.new_tensor(array)
