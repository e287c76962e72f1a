"""Follow the entries that a selection leaves out, so that they add exactly 0 further back.

Their gradient is 0, but the chain rule multiplies it by slopes that may be NaN or infinite.
Looking for zeros in the gradient would not do: one that arithmetic made must still give NaN,
and still has derivatives. So the walk carries a mask of the entries that reach the output.
"""

from collections.abc import Iterable

import numpy as np

from minigrad.core.graph import Node
from minigrad.ops.op import Array, Op, Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import Sparse, where


class Selections:
    """The masks of one backward walk."""

    def __init__(self, roots: Iterable[Node]) -> None:
        # Per node, how many paths lead from each entry to the output; None if all have one.
        self.paths: dict[Node, Value] = dict.fromkeys(roots)
        self.node: Node | None = None

    def _enter(self, node: Node, op: Op) -> None:
        paths = self.paths.pop(node)
        mask = None if paths is None else (paths.dense() if type(paths) is Sparse else paths) != 0
        self.node, self.mask = node, None if mask is None or mask.all() else mask
        self.flow: Array = None
        if self.mask is not None:
            self.flow = self.mask.astype(np.float32)
        elif op.kind == "select":
            self.flow = np.broadcast_to(np.float32(1), node.value.shape)
        self.joint = None
        if op.joint and op.kind == "move" and self.flow is not None:
            self.joint = op.joint(self.flow, node.value, *node.values, **node.args)

    def follow(self, node: Node, op: Op, i: int, grad: Value) -> Value:
        """Pass the mask on to input `i`, and return its gradient without the entries left out."""
        if node is not self.node:
            self._enter(node, op)
        paths: Value = None
        if self.mask is not None and op.kind == "elementwise":
            grad, paths = where(self.mask, grad, 0), np.broadcast_to(self.flow, grad.shape)
        elif self.joint:
            paths = self.joint(i)
        elif self.flow is not None and op.kind in ("elementwise", "move", "select"):
            # Such an op only routes gradients, so its own rule routes the mask.
            paths = op.rules[i](self.flow, node.value, *node.values, **node.args)
        if paths is not None and type(paths) is not Sparse:
            paths = unbroadcast(paths, node.values[i].shape)

        parent = node.inputs[i]
        if parent in self.paths:
            total = self.paths[parent]
            if total is None or paths is None:
                paths = None
            else:
                paths = total + paths if type(total) is Sparse else paths + total
        self.paths[parent] = paths
        return grad
