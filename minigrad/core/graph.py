"""The graph: one node of plain data per recorded op or leaf. Edges point back, so no cycles."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

from numpy import ndarray

from minigrad.core.mode import Scope
from minigrad.ops.op import Array, Op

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
        "leaves",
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
        inputs: tuple[Node, ...],
        values: tuple[Array, ...],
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
        self.leaves: dict[Node, Array] | None = None  # and those of the leaves, from that pass
        # The tensor whose `.grad` this fills. It is weak, because that tensor holds the node.
        self.owner: weakref.ref[Any] | None = None


def leaf(owner: object, requires_grad: bool) -> Node:
    """A node for a tensor that no recorded op made."""
    node = Node(None, (), (), {}, None, None)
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
    """The shape and type of an array that the graph does not hold, and perhaps a way to find it."""

    __slots__ = ("dtype", "ref", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: Any, ref: Any = None) -> None:
        self.shape, self.dtype, self.ref = shape, dtype, ref


_gone = functools.lru_cache(maxsize=256)(Gone)  # each step of a loop sheds the same shapes


def shed(x: Array, source: Node | None = None) -> Array:
    """A stand-in for a value that keeps no large array alive, not even as a view's base.

    If its `source` is a leaf, the user may well hold the array, so the stand-in can find it.
    """
    if type(x) is not ndarray:
        return x
    if x.size <= SMALL:
        return x if x.base is None else x.copy()
    if source is not None and source.op is None:
        return Gone(x.shape, x.dtype, weakref.ref(x))
    return _gone(x.shape, x.dtype)


def settle(grads: dict[Node, Array], retain: bool) -> None:
    """After a backward pass, note the small gradients, and spend the graph unless `retain`.

    A spent node lets go of its large arrays, but keeps its place in the graph.
    """
    leaves: dict[Node, Array] = {}  # a leaf is in many graphs, so it cannot keep its own
    for node, g in grads.items():
        if type(g) is ndarray and (g.size > SMALL or g.base is not None):
            g = shed(g, node)
        if (op := node.op) is None:
            leaves[node] = g
            continue
        node.grad, node.leaves = g, leaves
        if retain:
            continue
        node.spent = not op.reusable
        if type(node.value) is ndarray:
            node.value = shed(node.value)
        for x in node.values:
            if type(x) is ndarray and (x.size > SMALL or x.base is not None):
                node.values = tuple(map(shed, node.values, node.inputs))
                break
        if args := node.args:
            if "at" in args and ndarray in map(type, args["at"]):
                at = tuple(shed(part, CONSTANT) for part in args["at"])
                node.args, node.spent = {"at": at}, True
            elif "ctx" in args or "indices" in args:
                node.args = {}
