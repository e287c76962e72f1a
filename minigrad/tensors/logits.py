"""A way back from chances to their logits that does not pass through a saturated slope."""

from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import activation, arithmetic, reduce
from minigrad.tensors.core import Tensor, wrap

_ADDING = ("sum", "mean", "cumsum", "scatter")


def _passes_chances_on(node: Node) -> bool:
    """Whether each entry of the result is one of an input's, or 1 minus that."""
    if node.op is arithmetic.sub:
        return isinstance(node.values[0], int | float) and node.values[0] == 1
    return bool(node.op and node.op.kind in ("move", "select") and node.op.name not in _ADDING)


def _log_odds(node: Node) -> Node:
    """The node of `log(p / (1 - p))`, for the chances `p` that a sigmoid or a softmax gave."""
    if node.op is activation.sigmoid:
        return node.inputs[0]
    odds: Tensor = reduce.softmax_log_odds(wrap(node.values[0], node.inputs[0]), **node.args)
    return odds._current_node()


def bypass_sigmoid(chances: Tensor) -> list[Tensor]:
    """The same values twice, with graphs of their own back to the logits; or nothing, if they do
    not come from a sigmoid or a softmax. The first graph leaves that op out, and the second has it.

    Each copies the part of the graph that only moves entries from that op to `chances`.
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
        if node.op in (activation.sigmoid, reduce.softmax):
            direct[node], indirect[node] = _log_odds(node), _copy(node, node.inputs)
        elif _passes_chances_on(node) and any(x in direct for x in node.inputs):
            for copies in direct, indirect:
                copies[node] = _copy(node, tuple(copies.get(x, CONSTANT) for x in node.inputs))
    return [wrap(values, copies[chances._node]) for copies in (direct, indirect) if copies]


def _copy(node: Node, inputs: tuple[Node, ...]) -> Node:
    return record(node.op, inputs, node.values, node.args, node.value)
