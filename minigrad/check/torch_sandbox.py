"""The sandbox for PyTorch's tensors. It is imported only once a caller has passed one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Self

from minigrad.check.flat_function import Array
from minigrad.check.sandbox import Sandbox

torch: Any = import_module("torch")  # by name, as type checks must work without it


class TorchSandbox(Sandbox):
    """Swaps the `.data` of each tensor, as `Module.double` does. If `narrow`, types stay."""

    source, is_minigrad = "PyTorch", False
    tensor_type, module_type = torch.Tensor, torch.nn.Module
    cat, grad = staticmethod(torch.cat), staticmethod(torch.autograd.grad)
    tensor = staticmethod(torch.tensor)

    def __init__(self, functions: Any, owned: Any, narrow: bool) -> None:
        super().__init__(functions, owned)
        self.wide = not narrow

    def array(self, tensor: Any) -> Any:
        known = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy lacks that
        return known.to_dense().numpy(force=True)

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
        computed = [x for x in self.of_type(torch.Tensor) if not x.is_leaf]
        ends = [(x.grad_fn, getattr(n, "variable", None)) for x in computed for n in self.graph(x)]
        return {node: names[id(leaf)] for node, leaf in ends if id(leaf) in names}

    @contextmanager
    def open(self) -> Iterator[Self]:
        default_dtype = torch.get_default_dtype()
        try:
            torch.set_default_dtype(torch.float64 if self.wide else default_dtype)
            with self, torch.inference_mode(False), torch.enable_grad():
                for x in self.of_type(torch.Tensor):
                    x.grad = None
                    if self.wide and x.is_floating_point() and not x.is_sparse:
                        x.data = x.data.double()
                self.mark()
                yield self
        finally:
            torch.set_default_dtype(default_dtype)

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        self.rewind()
        for x, array in zip(targets, arrays):
            x.data = torch.tensor(array) if self.wide else x.new_tensor(array)
