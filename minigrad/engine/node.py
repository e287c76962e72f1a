"""The graph: one node per recorded op or leaf. Edges point only back, so there are no cycles."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Unpack

from minigrad.engine.notes import Notes, current_notes
from minigrad.ops.op import NO_ARGS, Args, Array, Op

_countdown = itertools.count(0, -1)


@dataclass(slots=True, init=False, repr=False, eq=False)
class Node:
    """How one value came about: `value = op(*values, **args)`.

    No array in a graph is ever written to, so nothing that happens to a tensor later can change
    a gradient.
    """

    op: Op | None  # None for a leaf
    inputs: tuple[Node, ...]  # the node of each input
    values: tuple[Array, ...]  # the array of each input, as the forward pass saw it
    args: Args
    value: Array
    order: int  # lower for a newer node
    requires_grad: bool
    released: bool  # a backward pass has freed its arrays
    notes: Notes

    def note(self, **notes: Unpack[Notes]) -> None:
        """Add to this node's notes, which until then it may share with other nodes."""
        self.notes = self.notes | notes


def record(
    op: Op | None, inputs: tuple[Node, ...], values: tuple[Array, ...], args: Args, value: Array
) -> Node:
    """Make a node. It is newer than its inputs, and the backward pass rests on that."""
    node = Node()
    node.op, node.inputs, node.values = op, inputs, values
    node.args, node.value = args, value
    node.order, node.notes = next(_countdown), current_notes.get()
    node.requires_grad, node.released = True, False
    return node


def leaf(requires_grad: bool, **notes: Unpack[Notes]) -> Node:
    """A node for a tensor that no recorded op made."""
    node = record(None, (), (), NO_ARGS, None)
    node.requires_grad, node.notes = requires_grad, notes
    return node


CONSTANT = leaf(requires_grad=False)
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
