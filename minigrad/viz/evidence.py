"""A graph's gradients, and where it first stops being finite. Run it in `mode.quiet()`."""

import contextlib
import math

import numpy as np

from minigrad.core.anomaly import made
from minigrad.core.backward import Gradients, gradients
from minigrad.core.graph import Gone, Node
from minigrad.ops.op import Array
from minigrad.ops.reduce import unbroadcast
from minigrad.viz.wording import largest


def recall(value: Array) -> Array:
    """The array for a stand-in, if something still holds it."""
    array = value.ref() if type(value) is Gone and value.ref else None
    return value if array is None else array


def _bad(x: Array) -> bool:
    return not math.isfinite(largest(x) or 0)


class Evidence:
    """Works the gradients out if it can, and else collects what `backward()` left."""

    def __init__(self, root: Node, value: Array, nodes: list[Node]) -> None:
        self.caption: list[str] = []
        self.grads: Gradients = {}
        self.leaves: Gradients = {}
        self.sizes: dict[tuple[int, int], float | None] = {}
        self.backward: dict[Node, str] = {}
        self.found = self.found_leaf = self.stored = False
        self.failed = _bad(value)
        spent = any(node.spent for node in nodes)
        if not root.requires_grad:
            self.caption.append("No graph: nothing that this tensor came from requires grad.")
        elif value.size == 1 and not spent:
            try:
                seed = {root: np.ones_like(value)}
                self.grads = gradients(seed, keep=set(nodes), watch=self._watch)
            except Exception as error:  # a picture is wanted most when a user's rule is broken
                self.caption.append(f"backward raised {type(error).__name__}: {error}")
        elif root.leaves is not None:
            self.stored, self.leaves = True, root.leaves
            self.caption.append("Gradients are those of the last backward pass through here.")
            self._retrace(nodes)
        elif spent:
            self.stored = True
            self.caption.append("No gradients: an earlier backward() spent part of this graph.")
        else:
            self.caption.append("For gradients, draw one number, such as the loss or a sum.")

    def _watch(self, node: Node, g: Array, i: int, grad: Array) -> None:
        self.grads[node] = g  # in case a later rule raises
        shape = node.values[i].shape
        if grad.shape != shape and "at" not in node.args:  # an index passes on just its piece
            grad = unbroadcast(grad, shape)
        size = self.sizes[node.order, i] = largest(grad)
        if not self.backward and not math.isfinite(size or 0):
            self._accuse(node, grad, g)

    def _accuse(self, node: Node, grad: Array, g: Array) -> None:
        # If `g` is bad already and no rule is to blame, the sum over the node's uses overflowed.
        if what := made(grad, [g]) or made(g, []):
            self.backward[node] = f"made {what} in the backward pass"

    def _retrace(self, nodes: list[Node]) -> None:
        """Find the first bad gradient from the stored ones, which are sums over all uses."""
        uses = [(node, i, x) for node in nodes for i, x in enumerate(node.inputs)]
        for node, i, parent in reversed(uses):
            if node.op and not self.backward and _bad(grad := self.grad(parent)):
                g, op, operands = self.grad(node), node.op, [node.value, *node.values]
                if largest(g) is None:
                    self.backward[node] = "first place known to pass back NaN or inf"
                    return
                with contextlib.suppress(Exception):  # if the rule's arrays are gone, the sum does
                    joint = op.joint and op.joint(g, *operands, **node.args)
                    share = joint(i) if joint else op.rules[i](g, *operands, **node.args)
                    grad = getattr(share, "pieces", [share])[0]
                self._accuse(node, grad, g)

    def grad(self, node: Node) -> Array:
        """The gradient of the output with respect to `node`, if it is known."""
        if not self.stored:
            return self.grads.get(node)
        # A node that a later pass went through holds the gradient of that pass's output.
        return node.grad if node.leaves is self.leaves else recall(self.leaves.get(node))

    def size(self, node: Node, i: int) -> float | None:
        """How large a gradient `node` passes to its input `i`."""
        if self.stored and i < len(node.inputs):
            return largest(self.grad(node.inputs[i]))
        return self.sizes.get((node.order, i))

    def holds(self, value: Array, user: str) -> str:
        """The mark for a leaf. Minus infinity is no fault where it is used as a mask."""
        if self.found_leaf or not _bad(value):
            return ""
        nan = np.isnan(value).any()
        mask = user in ("add", "where", "masked_fill") and not np.isposinf(value).any()
        self.found_leaf = bool(nan or (self.failed and not mask))
        return f"already holds {'NaN' if nan else 'an infinity'}" if self.found_leaf else ""

    def made(self, node: Node) -> str:
        """The mark for an op. Ask for the oldest first."""
        if not self.found and _bad(out := node.value):
            values = list(map(recall, node.values))
            # A plain number has no box of its own, so a NaN there is put down to the op.
            known = [x for x in values if type(x) is not Gone and (type(x) is not float or x == x)]
            if what := made(out, known, node.op):
                self.found = True
                if Gone in map(type, values):
                    return f"first place known to hold {what}"
                return f"made {what} in the forward pass"
        explained = node in self.backward and (self.found or self.found_leaf)
        if explained and any(map(_bad, [node.value, *node.values])):
            return ""  # only an echo of the forward pass
        return self.backward.get(node, "")
