"""A way back from probabilities to their logits that goes round a saturated sigmoid."""

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, Node, ancestors, record
from minigrad.ops import activation, arithmetic, reduce
from minigrad.state.frames import warn
from minigrad.tensors.core import Tensor, wrap


def warn_of_softmax(x: Tensor) -> None:
    """Warn if a loss that takes logits got a softmax over the classes, once for each model."""
    node, dim = x._node, int(x.ndim > 1)
    while node.op and node.op.kind == "move":  # as in `p.view(-1, classes)`
        node, dim = node.inputs[0], len(node.values[0].shape) - 1
    if node.op is reduce.softmax and node.args["dim"] == (dim,):
        # The oldest leaf of the graph, usually a parameter, keeps the record.
        oldest = next(node for node in ancestors(node) if node.requires_grad)
        if not oldest.notes.get("warned_of_softmax"):
            oldest.note(warned_of_softmax=True)
            warn(
                "cross_entropy got the output of a softmax. It takes logits and applies softmax "
                "itself, so the model will learn slowly. Remove the model's last softmax."
            )


def _passes_on(node: Node) -> bool:
    """Whether each entry of the result is one of an input's, or 1 minus that, or masked to 0."""
    if node.op is arithmetic.sub:
        return isinstance(node.values[0], int | float) and node.values[0] == 1
    if node.op is arithmetic.mul:
        factors = [x for x, source in zip(node.values, node.inputs) if not source.requires_grad]
        return any((wrap(x).eq(0) | wrap(x).eq(1)).all() for x in factors if np.ndim(x))
    return bool(node.op and node.op.picks)


def _log_odds(node: Node) -> Node:
    """The node of `log(p / (1 - p))`, for the probabilities `p` from a sigmoid or a softmax."""
    if node.op is activation.sigmoid:
        return node.inputs[0]
    odds: Tensor = reduce.softmax_log_odds(wrap(node.values[0], node.inputs[0]), **node.args)
    return odds._current_node()


def bypass_sigmoid(probabilities: Tensor) -> list[Tensor]:
    """The same values twice, with graphs of their own back to the logits; or nothing, if they do
    not come from a sigmoid or a softmax. The first graph leaves that op out, and the second has it.

    Each copies the part of the graph that only moves entries from that op to `probabilities`. A
    node notes its copies, so that a loop of losses on one buffer copies each write once.
    """
    values = probabilities._array()
    copies: dict[Node, tuple[Node, ...]] = {}
    todo = [probabilities._node] if grad_mode.get() else []
    while todo:
        if (node := todo.pop()) not in copies and not node.released:
            copies[node] = node.notes.get("bypass")  # type: ignore[assignment]
            todo += node.inputs if copies[node] is None and _passes_on(node) else ()
    for node in sorted(copies, key=lambda node: -node.order):
        if node.op and copies[node] is None:
            copies[node] = _copies(node, [copies.get(x) for x in node.inputs])
            node.note(bypass=copies[node])
    return [wrap(values, node) for node in copies.get(probabilities._node) or ()]


def _copies(node: Node, inputs: list[tuple[Node, ...] | None]) -> tuple[Node, ...]:
    """A node in each of the two graphs, given its inputs in those; or none."""
    if node.op in (activation.sigmoid, reduce.softmax):
        return _log_odds(node), _copy(node, node.inputs)
    if not (_passes_on(node) and any(inputs)):
        return ()
    return tuple(_copy(node, tuple(x[i] if x else CONSTANT for x in inputs)) for i in (0, 1))


def _copy(node: Node, inputs: tuple[Node, ...]) -> Node:
    return record(node.op, inputs, node.values, node.args, node.value)
