"""Run a function on other values of its tensors, and leave no trace of it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from minigrad import autograd
from minigrad.check.flat_function import Array
from minigrad.engine.mode import enable_grad
from minigrad.engine.node import ancestors
from minigrad.nn.module import Module
from minigrad.ops.dtypes import float64, get_default_dtype, set_default_dtype
from minigrad.state.old_snapshot import Snapshot
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.functions import cat
from minigrad.tensors.memory.snapshots import contents, refill
from minigrad.tensors.random import Generator, default_generator


class Sandbox:
    """While it is open, tensors hold float64 stand-ins that share no memory with their contents.

    It is also all that a check knows of the tensor library, so a subclass can stand for PyTorch.
    """

    source, is_minigrad = "autograd", True
    tensor_type: Any = Tensor
    module_type: Any = Module
    cat: Any = staticmethod(cat)
    grad: Any = staticmethod(autograd.grad)

    def __init__(self, functions: Any, models: Any) -> None:
        self.state = Snapshot(functions, models, self.tensor_type, self.module_type)
        self.tensors = self.state.of_type(self.tensor_type)

    def tensor(self, array: Array) -> Any:
        return wrap(array)

    def array(self, tensor: Any) -> Array:
        return tensor._read()  # type: ignore[no-any-return]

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
        self.stand_ins, self.views, known = [], [], set(map(id, self.tensors))
        for tensor in self.tensors:
            value, base, alias = tensor._read(), tensor._base(), tensor._alias
            wide = value.astype(float, copy=False) if value.dtype.kind == "f" else value
            self.stand_ins.append((tensor, (wide, tensor._node, None, None, None)))
            if alias and alias.follows_base and base is not tensor and id(base) in known:
                self.views.append((tensor, base, alias.steps(alias.base_alias)))
        originals = [(tensor, contents(tensor)) for tensor in self.tensors]
        streams = [default_generator(), *self.state.of_type(Generator)]
        self.random_states = [(g.rng.bit_generator, g.rng.bit_generator.state) for g in streams]
        default_dtype = get_default_dtype()
        try:
            set_default_dtype(float64)
            with enable_grad():
                self.load()
                yield self
        finally:
            set_default_dtype(default_dtype)
            self.state.restore()
            self.rewind(originals)

    def rewind(self, tensors: list[tuple[Tensor, tuple[Any, ...]]]) -> None:
        for generator, state in self.random_states:
            generator.state = state
        for tensor, parts in tensors:
            refill(tensor, parts)

    def load(self, targets: Iterable[Any] = (), arrays: Iterable[Array] = ()) -> None:
        """Start afresh, with the same dropout masks and buffers, and `arrays` in the `targets`."""
        self.state.rewind()
        self.rewind(self.stand_ins)
        loaded = set()
        for tensor, array in zip(targets, arrays):
            refill(tensor, (array[()], tensor._new_leaf(True), None, None, None))
            loaded.add(id(tensor))
        # A view taken beforehand, such as a tied weight `w.T`, must move with its base.
        for view, source, steps in self.views:
            if id(view) not in loaded:
                for op, args in steps:
                    source = source._view(op, **args)
                refill(view, contents(source))
