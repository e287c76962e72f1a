"""The graph: one node of plain data per recorded op or leaf. Edges point back, so no cycles."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.core.mode import Scope
from minigrad.ops.op import Array, Op, Traced, Value

SMALL = 64
"""Arrays of up to this many entries outlive the backward pass, so that they can be drawn."""

FRESH, ZEROED, USED, CARRIED = range(4)
"""A leaf's `.grad` is new; was zeroed; was used by a step; or was added to after that step."""

_clock = itertools.count(0, -1)


class Node:
    """How one value came about. A leaf has no `op`.

    `values` are the inputs' arrays as the forward pass saw them. No array in a graph is ever
    written to, so nothing that happens to a tensor later can change a gradient.
    """

    __slots__ = (
        "args",
        "finished",
        "grad",
        "inputs",
        "line",
        "name",
        "op",
        "order",
        "owner",
        "requires_grad",
        "scope",
        "spent",
        "stage",
        "value",
        "values",
    )
    line: str  # the user's line that made it; set under detect_anomaly only

    def __init__(
        self,
        op: Op | None,
        inputs: list[Node],
        values: list[Array],
        args: dict[str, Any],
        value: Array,
        scope: Scope,
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.values = values
        self.args = args
        self.value = value
        self.scope = scope
        self.order = next(_clock)  # falls with time, so a heap yields the newest node first
        self.requires_grad = True
        self.spent = False
        self.finished = False  # backward() was called on it
        self.stage = FRESH
        self.name: str | None = None
        self.grad: Array = None  # from the last backward(), if small
        # The tensor whose `.grad` this fills. It is weak, because that tensor holds the node.
        self.owner: weakref.ref[Any] | None = None


def leaf(owner: object, requires_grad: bool) -> Node:
    """A node for a tensor that no recorded op made."""
    node = Node(None, [], [], {}, None, None)
    node.requires_grad = requires_grad
    node.owner = None if owner is None else weakref.ref(owner)
    return node


CONSTANT = leaf(None, False)
"""The node shared by numbers, arrays and the results of ops that were not recorded."""


def ancestors(*nodes: Node, since: Node | None = None) -> list[Node]:
    """The given nodes and all that they came from, oldest first; with `since`, none older."""
    seen, todo = set(nodes), list(nodes)
    while todo:
        for parent in todo.pop().inputs:
            if parent not in seen and (since is None or parent.order <= since.order):
                seen.add(parent)
                todo.append(parent)
    return sorted(seen, key=lambda node: -node.order)


class Gone:
    """The shape and type of an array that the graph does not hold.

    `recall()` returns the array while something else keeps it alive, and None after that.
    """

    __slots__ = ("dtype", "recall", "shape")

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype, self.recall = array.shape, array.dtype, weakref.ref(array)


def shed(value: Any) -> Any:
    """A stand-in for `value` that keeps no large array alive, not even as a view's base."""
    if type(value) is not np.ndarray:
        return value
    if value.size > SMALL:
        return Gone(value)
    return value if value.base is None else value.copy()


def release(node: Node, op: Op) -> None:
    """Let go of a node's large arrays after a backward pass. Its place in the graph stays."""
    node.spent = not op.reusable
    if type(node.value) is np.ndarray:
        node.value = shed(node.value)
    for value in node.values:
        if type(value) is np.ndarray and (value.size > SMALL or value.base is not None):
            node.values = list(map(shed, node.values))
            break
    if node.args:
        if "at" in node.args and any(type(part) is np.ndarray for part in node.args["at"]):
            node.args, node.spent = {"at": tuple(map(shed, node.args["at"]))}, True
        elif "ctx" in node.args or "indices" in node.args:
            node.args = {}


def settle(grads: dict[Node, Value], roots: Iterable[Node], retain: bool) -> None:
    """After a backward pass, note the small gradients, and spend the graph unless `retain`."""
    for node, g in grads.items():
        node.grad = shed(g._read() if isinstance(g, Traced) else g)
        if node.op and not retain:
            release(node, node.op)
    for root in roots:
        root.spent = root.op is not None and not retain
