"""How the values that a `Function` computes in `forward` depend on its inputs.

`forward` runs unrecorded. But if `backward` uses a value that it saved, such as the sigmoid in a
swish, then a second derivative must go back through the ops that made that value.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from minigrad.engine.forward import lift
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops.op import Args, Array, Op, observer, unobserved
from minigrad.switch import Switch
from minigrad.tensors.core import Tensor


class Tape(Switch):
    """Inside this block, it keeps a node for each array that is computed from the inputs."""

    setting = observer

    def __init__(self, inputs: Iterable[Tensor]) -> None:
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

    @property
    def value(self) -> object:
        return self._observe

    def _keep(self, array: Array, node: Node | None) -> None:
        if array.dtype.kind == "f":
            self.nodes[id(array)] = array, node

    def node_of(self, array: Array) -> Node | None:
        """The node of an array: `CONSTANT` if it does not depend on the inputs."""
        return self.nodes.get(id(array), (array, CONSTANT))[1]

    def _observe(self, op: Op, values: Sequence[Array], args: Args) -> Array:
        out, parents = self.outer(op, values, args), tuple(map(self.node_of, values))
        if all(parent is CONSTANT for parent in parents):
            return out
        if op.kind in ("exit", "write"):
            if isinstance(out, np.ndarray | np.generic | float):
                self.escapes.add(op)
        elif None in parents or not op.differentiable:
            lift(lambda array, _: self._keep(array, None), out, CONSTANT)  # type: ignore[arg-type,return-value]
        else:
            lift(self._keep, out, record(op, parents, tuple(values), args, out))  # type: ignore[arg-type]
        return out
