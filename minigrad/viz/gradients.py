"""A graph's gradients, and each arrow's contribution of them."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.engine.backward import chain_rule, walk
from minigrad.engine.node import Node, ancestors
from minigrad.ops.op import Array, Results, Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import dense
from minigrad.state.objects import Parts
from minigrad.state.snapshot import Snapshot
from minigrad.tensors.backward.anomaly import arrays_in
from minigrad.tensors.backward.masks import masked
from minigrad.tensors.core import Tensor
from minigrad.viz.diagram import Contribution
from minigrad.viz.labels import known
from minigrad.viz.replay import owner, recall


class GraphSnapshot(Snapshot):
    """A snapshot that covers the graph behind each tensor, since a `backward()` would free it."""

    def holds(self, item: Any) -> Parts:
        if isinstance(item, Node):
            return enumerate([*item.inputs, owner(item)])
        return [*super().holds(item), ("node", item._node if isinstance(item, Tensor) else None)]


def _undoing(nodes: list[Node]) -> contextlib.AbstractContextManager[Any]:
    """A block after which the side effects of each `Function.backward` are undone."""
    calls = [node for node in nodes if node.op and node.op.kind == "user"]
    if not calls:
        return contextlib.nullcontext()
    code = [[vars(node.op) for node in calls], [node.notes.get("hooks") for node in nodes]]
    return GraphSnapshot(code, [calls, [node.args for node in calls]])


def _extent(contribution: Value, derivative: float | None = None) -> Contribution:
    entries = np.concatenate([*arrays_in(contribution), []], axis=None)
    low, high = (entries.min(), entries.max()) if entries.size else (0, 0)
    return Contribution(float(low), float(high), derivative)


class GraphGradients:
    """The gradient at each node, and the contribution of it that goes to each input."""

    def __init__(self) -> None:
        self.grads: dict[Node, Array] = {}
        self.contributions: dict[tuple[Node, int], Contribution] = {}

    def find(self, root: Node, value: Array, was_freed: bool) -> list[str]:
        """Work them out if that can be done, and else read what `backward()` left.

        It returns a caption, if a reader needs one.
        """
        if not root.requires_grad:
            return ["No graph: nothing that this tensor came from requires grad."]
        nodes, stored = ancestors(root), root.notes.get("gradients", {})
        repeatable = not any(node.released for node in nodes)
        has_hooks = any(node.notes.get("hooks") for node in nodes)
        if was_freed:  # the pass to repeat must have started here, and been left alone by hooks
            repeatable &= min(stored, default=None) == root.order and not has_hooks
        if value.size == 1 and repeatable:
            try:
                with _undoing(nodes):
                    self._walk(root, np.ones_like(value))
            except Exception as error:  # a picture is wanted most when a user's VJP is broken
                return [f"backward raised {type(error).__name__}: {error}"]
            return ["Gradients are worked out without running hooks."] * has_hooks
        if stored:
            with _undoing(nodes):
                self._collect(nodes, stored)
            return ["Gradients are those of the last backward pass through here."]
        if was_freed:
            return ["No gradients: an earlier backward() freed part of this graph."]
        return ["For gradients, draw one number, such as the loss or a sum."]

    def _walk(self, root: Node, seed: Array) -> None:
        rule = masked(chain_rule, [root], lambda array: array)

        def noting(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
            for i, contribution in rule(node, g):
                self._note(node, i, contribution)
                yield i, contribution

        for node, g in walk({root: seed}, noting):
            self.grads[node] = None if type(g) is Results else dense(g)

    def _collect(self, nodes: list[Node], stored: dict[int, Array]) -> None:
        self.grads = {node: recall(stored.get(node.order)) for node in nodes}
        for node in nodes:
            g, contributions = self.grads[node], {}
            with contextlib.suppress(Exception):  # the arrays that its VJPs need may be gone
                contributions = dict(chain_rule(node, g)) if known(g) else {}
            for i, parent in enumerate(node.inputs):
                if i in contributions and math.isfinite(_extent(contributions[i]).size):
                    self._note(node, i, contributions[i])
                elif known(total := self.grads[parent]):
                    # The contribution is lost, or the real pass may have masked its NaNs.
                    self.contributions[node, i] = _extent(total)._replace(label="whole grad")

    def _note(self, node: Node, i: int, contribution: Value) -> None:
        g, x, derivative = self.grads[node], node.values[i], None
        if known(contribution) and contribution.shape != x.shape:
            contribution = unbroadcast(contribution, x.shape)
        if known(contribution) and known(g) and contribution.size == g.size == 1:
            derivative = contribution.item() / g.item() if g else math.nan
            if not math.isfinite(derivative):  # then the product does not tell the local derivative
                with contextlib.suppress(Exception):
                    derivative = dict(chain_rule(node, np.ones_like(g)))[i].item()
        self.contributions[node, i] = _extent(contribution, derivative)
