"""The sandbox for PyTorch's tensors. It is imported only once a caller has passed one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Self

from minigrad.check.flat_function import Array
from minigrad.check.sandbox import Sandbox

torch: Any = import_module("torch")  # by name, as type checks must work without it


class TorchSandbox(Sandbox):
    """Swaps the `.data` of each tensor, as `Module.double` does. If not `wide`, types stay."""

    source, is_minigrad = "PyTorch", False
    tensor_type, module_type = torch.Tensor, torch.nn.Module
    cat, grad = staticmethod(torch.cat), staticmethod(torch.autograd.grad)

    def __init__(self, functions: Any, models: Any, wide: bool) -> None:
        super().__init__(functions, models)
        self.wide = wide

    def tensor(self, array: Array) -> Any:
        return torch.tensor(array)

    def array(self, tensor: Any) -> Array:
        known = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy lacks that
        return known.to_dense().numpy(force=True)  # type: ignore[no-any-return]

    def node(self, tensor: Any) -> Any:
        return torch.autograd.graph.get_gradient_edge(tensor).node

    def graph(self, tensor: Any) -> set[Any]:
        seen, todo = set(), [self.node(tensor)] if tensor.requires_grad else []
        while todo:
            if (node := todo.pop()) is not None and node not in seen:
                seen.add(node)
                todo += [parent for parent, _ in node.next_functions]
        return seen

    def stale(self, targets: dict[str, Any]) -> dict[Any, str]:
        names = {id(x): name for name, x in targets.items()}
        return {
            tensor.grad_fn: names[id(node.variable)]
            for tensor in self.tensors
            if not tensor.is_leaf
            for node in self.graph(tensor)
            if id(getattr(node, "variable", None)) in names
        }

    @contextmanager
    def open(self) -> Iterator[Self]:
        originals = [(t, t.data, t.grad if t.is_leaf else None) for t in self.tensors]
        self.wide_data = [
            (t, t.data.double() if self.wide and t.is_floating_point() else t.data)
            for t in self.tensors
        ]
        generators = [torch.default_generator, *self.state.of_type(torch.Generator)]
        self.generator_states = [(g, g.get_state()) for g in generators]
        default_dtype = torch.get_default_dtype()
        try:
            torch.set_default_dtype(torch.float64 if self.wide else default_dtype)
            with torch.inference_mode(False), torch.enable_grad():
                self.load()
                yield self
        finally:
            torch.set_default_dtype(default_dtype)
            self.state.restore()
            for generator, state in self.generator_states:
                generator.set_state(state)
            for tensor, data, grad in originals:
                tensor.data, tensor.grad = data, grad

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        self.state.rewind()
        for generator, state in self.generator_states:
            generator.set_state(state)
        for tensor, data in self.wide_data:  # copies, as the function may write to any of them
            tensor.data, tensor.grad = data.clone(), None
        for tensor, array in zip(targets, arrays):
            tensor.data = tensor.new_tensor(array)
