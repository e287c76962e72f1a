"""How the values that a `Function` computes in `forward` depend on its inputs.

`forward` runs unrecorded. But if `backward` uses a value that it saved, such as the sigmoid in a
swish, then a second derivative must go back through the ops that made that value.
"""

import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

import numpy as np

from minigrad.engine.forward import lift
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import memory
from minigrad.ops.op import Args, Array, Op, observer, unobserved
from minigrad.switch import Switch
from minigrad.tensors.core import Tensor


class Recorder(Switch):
    """Inside this block, it keeps a node for each array that is computed from the inputs."""

    setting = observer

    def __init__(self, inputs: Iterable[Tensor], earlier: Iterable[Array] = ()) -> None:
        """`earlier` arrays depend on the inputs too, in a way that is no longer known."""
        self.outer = observer.get() or unobserved
        self.escapes: set[Op] = set()  # by which such arrays went to plain Python, or into a write
        # By `id`. The node is None where the dependence is there, but cannot be followed.
        self.nodes: dict[int, tuple[Array, Node | None]] = {}
        for x in inputs:
            if x._alias and x.requires_grad:
                self.nodes.setdefault(id(x._alias.storage.array), (x._alias.storage.array, None))
        own: dict[int, Node] = {}
        for x in inputs:
            for array in x._array(), x._alias.window() if x._alias else x._value:
                if own.setdefault(id(array), x._node) is not x._node:
                    self._keep(array, None)  # two inputs have this array, so it could be either
                elif x.requires_grad:
                    self._keep(array, x._node)
        self.inputs = set(own)
        self.earlier = {id(array): (array, None) for array in earlier if id(array) not in own}
        self.nodes |= self.earlier

    @property
    def value(self) -> object:
        return self._observe

    def _keep(self, array: Array, node: Node | None) -> None:
        if array.dtype.kind == "f":
            self.nodes[id(array)] = array, node

    def nodes_of(self, items: Iterable[object]) -> dict[int, Node | None]:
        """By `id` of its array, the node of each tensor that depends on the inputs unrecorded."""
        keys = [id(x._array()) for x in items if isinstance(x, Tensor) and not x.requires_grad]
        return {key: self.nodes[key][1] for key in keys if key in self.nodes}

    def computed(self) -> list[Callable[[], Array | None]]:
        """Weak references to the arrays that were computed. A scalar can only have a strong one."""
        arrays = [array for key, (array, _) in self.nodes.items() if key not in self.inputs]
        return [weakref.ref(x) if x.ndim else repeat(x).__next__ for x in arrays]

    def _observe(self, op: Op, values: Sequence[Array], args: Args) -> Array:
        out = self.outer(op, values, args)
        parents = tuple(self.nodes[id(x)][1] if id(x) in self.nodes else CONSTANT for x in values)
        if op.kind != "exit" and any(id(x) in self.earlier for x in values):
            self.escapes.add(memory.export)
        if all(parent is CONSTANT for parent in parents):
            return out
        if op.kind in ("exit", "write"):
            if isinstance(out, np.ndarray | np.generic | float):
                self.escapes.add(memory.item if args.get("as_numbers") else op)
        elif None in parents or not op.differentiable:
            lift(lambda array, _: self._keep(array, None), out, CONSTANT)  # type: ignore[arg-type,return-value]
        else:
            lift(self._keep, out, record(op, parents, tuple(values), args, out))  # type: ignore[arg-type]
        return out
