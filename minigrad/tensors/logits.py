"""A way back from a sigmoid's result to its input that does not pass through its slope."""

from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import activation, arithmetic
from minigrad.tensors.core import Tensor, wrap

_ADDING = ("sum", "mean", "cumsum", "scatter")


def _passes_chances_on(node: Node) -> bool:
    """Whether each entry of the result is one of an input's, or 1 minus that."""
    if node.op is arithmetic.sub:
        return isinstance(node.values[0], int | float) and node.values[0] == 1
    return bool(node.op and node.op.kind in ("move", "select") and node.op.name not in _ADDING)


def bypass_sigmoid(chances: Tensor) -> list[Tensor]:
    """The same values twice, with graphs of their own back to the logits; or nothing, if they do
    not come from a sigmoid. The first graph leaves the sigmoid out, and the second has it.

    Each copies the part of the graph that only moves entries from a sigmoid to `chances`.
    """
    values = chances._array()
    seen, todo = set(), [chances._node]
    while todo:
        if (node := todo.pop()) not in seen and not node.released:
            seen.add(node)
            todo += node.inputs if _passes_chances_on(node) else ()
    direct: dict[Node, Node] = {}
    indirect: dict[Node, Node] = {}
    for node in sorted(seen, key=lambda node: -node.order):
        if node.op is activation.sigmoid:
            direct[node], indirect[node] = node.inputs[0], _copy(node, node.inputs)
        elif _passes_chances_on(node) and any(x in direct for x in node.inputs):
            for copies in direct, indirect:
                copies[node] = _copy(node, tuple(copies.get(x, CONSTANT) for x in node.inputs))
    return [wrap(values, copies[chances._node]) for copies in (direct, indirect) if copies]


def _copy(node: Node, inputs: tuple[Node, ...]) -> Node:
    return record(node.op, inputs, node.values, node.args, node.value)
