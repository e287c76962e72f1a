"""Give each box its gradient, and each op the contribution that it passes back to each input."""

import math
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from minigrad.engine.backward import chain_rule, walk
from minigrad.engine.node import Node, ancestors
from minigrad.ops import reduce, select
from minigrad.ops.op import Results, Value
from minigrad.state.snapshot import Snapshot
from minigrad.tensors.backward import anomaly, masks
from minigrad.tensors.core import Tensor
from minigrad.viz.diagram import Box, Contribution
from minigrad.viz.labels import known
from minigrad.viz.replay import owner, recall


class GraphSnapshot(Snapshot):
    """A snapshot that covers the graph behind each tensor, since a `backward()` would free it."""

    def holds(self, item: Any) -> Any:
        if isinstance(item, Node):
            return enumerate([*item.inputs, owner(item)])
        return [*super().holds(item), ("node", item._node if isinstance(item, Tensor) else None)]


def _contribution(node: Node, g: Value, i: int, part: Value) -> Contribution:
    """Describe the `part` of a node's gradient `g` that goes to input `i`."""
    derivative = None
    part = reduce.unbroadcast(part, node.values[i].shape) if known(part) else part
    if known(part) and known(g) and part.size == g.size == 1:
        derivative = part.item() / g.item() if g else math.nan
        if not math.isfinite(derivative):  # Then the product does not tell the local derivative.
            derivative = dict(chain_rule(node, np.ones_like(g)))[i].item()
    entries = np.concatenate([*anomaly.arrays_in(part), []], axis=None)
    low, high = (entries.min(), entries.max()) if entries.size else (0, 0)
    return Contribution(float(low), float(high), derivative)


def _walk(root: Node, seed: Value, boxes: dict[Any, Box]) -> None:
    """Run a backward pass of our own, which changes no `.grad` and frees nothing."""
    rule = masks.masked(chain_rule, [root], lambda array: array)

    def noting(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
        for i, part in rule(node, g):
            boxes[node].contributions[i] = _contribution(node, boxes[node].grad, i, part)
            yield i, part

    for node, g in walk({root: seed}, noting):
        boxes[node].grad = None if type(g) is Results else select.dense(g)


def _collect(nodes: list[Node], stored: dict[int, Value], boxes: dict[Any, Box]) -> None:
    """Read the gradients that `backward()` left, and apply the chain rule where it still can be."""
    for node in filter(boxes.__contains__, nodes):
        g = boxes[node].grad = recall(stored.get(node.order))
        with suppress(Exception):  # The arrays that its VJPs need may be gone.
            for i, part in chain_rule(node, g) if known(g) else ():
                found = _contribution(node, g, i, part)
                if math.isfinite(found.size):  # The real pass may have masked a NaN.
                    boxes[node].contributions[i] = found


def add(root: Node, was_freed: bool, boxes: dict[Any, Box]) -> list[str]:
    """Work the gradients out if that can be done, or else read them. Return notes on them."""
    if not root.requires_grad:
        return ["No graph: nothing that this tensor came from requires grad."]
    nodes, stored, value = ancestors(root), root.notes.get("gradients", {}), boxes[root].value
    hooks = [hook for node in nodes for hook in node.notes.get("hooks", ())]
    repeatable = value.size == 1 and not any(node.released for node in nodes)
    if was_freed:  # The pass to repeat must have started here, and been left alone by hooks.
        repeatable &= min(stored, default=None) == root.order and not hooks
    # The `backward` of a user's `Function` may have side effects, which are undone.
    calls = [node for node in nodes if node.op and node.op.kind == "user"]
    code, state = [hooks, [vars(x.op) for x in calls]], [calls, [x.args for x in calls]]
    with GraphSnapshot(code, state) if calls else nullcontext():
        if repeatable:
            try:
                _walk(root, np.ones_like(value), boxes)
            except Exception as error:  # A picture is wanted most when a user's VJP is broken.
                return [f"backward raised {type(error).__name__}: {error}"]
            return ["Gradients are worked out without running hooks."] * bool(hooks)
        if stored:
            _collect(nodes, stored, boxes)
            return ["Gradients are those of the last backward pass through here."]
    if was_freed:
        return ["No gradients: an earlier backward() freed part of this graph."]
    return ["For gradients, pass one number, such as the loss or a sum."]
