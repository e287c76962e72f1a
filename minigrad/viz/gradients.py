"""A graph's gradients, and each arrow's share of them."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from minigrad.engine.backward import chain_rule, walk
from minigrad.engine.node import Node, ancestors
from minigrad.ops.op import Array, Results, Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import dense
from minigrad.tensors.backward.anomaly import arrays_in
from minigrad.tensors.backward.masks import masked
from minigrad.viz.diagram import Share
from minigrad.viz.isolation import isolated
from minigrad.viz.labels import known
from minigrad.viz.replay import recall


def _extent(share: Value, slope: float | None = None) -> Share:
    entries = np.concatenate([*arrays_in(share), []], axis=None)
    low, high = (entries.min(), entries.max()) if entries.size else (0, 0)
    return Share(float(low), float(high), slope)


class Gradients:
    """The gradient at each node, and the share of it that goes to each input."""

    def __init__(self) -> None:
        self.grads: dict[Node, Array] = {}
        self.shares: dict[tuple[Node, int], Share] = {}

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
                with isolated(nodes):
                    self._walk(root, np.ones_like(value))
            except Exception as error:  # a picture is wanted most when a user's VJP is broken
                return [f"backward raised {type(error).__name__}: {error}"]
            return ["Gradients are worked out without running hooks."] * has_hooks
        if stored:
            with isolated(nodes):
                self._collect(nodes, stored)
            return ["Gradients are those of the last backward pass through here."]
        if was_freed:
            return ["No gradients: an earlier backward() freed part of this graph."]
        return ["For gradients, draw one number, such as the loss or a sum."]

    def _walk(self, root: Node, seed: Array) -> None:
        rule = masked(chain_rule, [root], lambda array: array)

        def noting(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
            for i, share in rule(node, g):
                self._note(node, i, share)
                yield i, share

        for node, g in walk({root: seed}, noting):
            self.grads[node] = None if type(g) is Results else dense(g)

    def _collect(self, nodes: list[Node], stored: dict[int, Array]) -> None:
        self.grads = {node: recall(stored.get(node.order)) for node in nodes}
        for node in nodes:
            g, shares = self.grads[node], {}
            with contextlib.suppress(Exception):  # the arrays that its VJPs need may be gone
                shares = dict(chain_rule(node, g)) if known(g) else {}
            for i, parent in enumerate(node.inputs):
                if i in shares and math.isfinite(_extent(shares[i]).size):
                    self._note(node, i, shares[i])
                elif known(total := self.grads[parent]):
                    # The share is lost, or the real pass may have masked its NaNs.
                    self.shares[node, i] = _extent(total)

    def _note(self, node: Node, i: int, share: Value) -> None:
        g, x, slope = self.grads[node], node.values[i], None
        if known(share) and share.shape != x.shape:
            share = unbroadcast(share, x.shape)
        if known(share) and known(g) and share.size == g.size == 1:
            slope = share.item() / g.item() if g else math.nan
            if not math.isfinite(slope):  # then the product does not tell the local derivative
                with contextlib.suppress(Exception):
                    slope = dict(chain_rule(node, np.ones_like(g)))[i].item()
        self.shares[node, i] = _extent(share, slope)
