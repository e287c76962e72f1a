"""Two ways to vary a backward pass. Each wraps the chain rule, and shows it an altered node."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from minigrad.engine.backward import ChainRule
from minigrad.engine.forward import lift
from minigrad.engine.node import CONSTANT, Node, ancestors, record
from minigrad.ops.op import Array, Value


def on_tensors(rule: ChainRule, wrap: Callable[[Array, Node], Any]) -> ChainRule:
    """Hand the VJPs tensors in place of arrays, so that the pass can be recorded in its turn.

    That gives second derivatives, and by the same step every higher order.
    """

    def wrapper(node: Node, g: Value) -> Iterable[tuple[int, Value]]:
        altered = _copy(node)
        altered.value = lift(wrap, node.value, node)
        altered.values = tuple(lift(wrap, *pair) for pair in zip(node.values, node.inputs))
        return rule(altered, g)

    return wrapper


def leading_to(wanted: Collection[Node], roots: Iterable[Node]) -> set[Node]:
    """The nodes on a path from `roots` back to any of `wanted`."""
    needed, oldest = set(wanted), max(wanted, key=lambda node: node.order)
    for node in ancestors(*roots, since=oldest):
        if not needed.isdisjoint(node.inputs):
            needed.add(node)
    return needed


def pruned(rule: ChainRule, needed: set[Node]) -> ChainRule:
    """Compute contributions to the `needed` nodes alone, and treat others as constants."""

    def wrapper(node: Node, g: Value) -> Iterable[tuple[int, Value]]:
        if needed.isdisjoint(node.inputs):
            return ()
        if not needed.issuperset(node.inputs):
            node = _copy(node)
            node.inputs = tuple([x if x in needed else CONSTANT for x in node.inputs])
        return rule(node, g)

    return wrapper


def _copy(node: Node) -> Node:
    altered = record(node.op, node.inputs, node.values, node.args, node.value)
    altered.order, altered.released, altered.notes = node.order, node.released, node.notes
    return altered
