"""A backward pass as users get it: the engine's walk, with the guards and the hooks around it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from minigrad.engine.backward import ChainRule, chain_rule, walk
from minigrad.engine.forward import TensorBase
from minigrad.engine.memory import SMALL, Placeholder, release, shrink
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node
from minigrad.engine.notes import current_notes
from minigrad.engine.wrappers import on_tensors
from minigrad.ops import memory
from minigrad.ops.op import Results, ShapeError, Value, as_caller, listener, observer, silence
from minigrad.ops.select import Sparse
from minigrad.tensors.backward.anomaly import Detector, checked
from minigrad.tensors.backward.kinks import through_kinks
from minigrad.tensors.backward.masks import masked

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


def backpropagate(
    seeds: dict[Node, Tensor],
    keep: Collection[Node] = (),
    rule: ChainRule = chain_rule,
    create_graph: bool = False,
    run_hooks: bool = True,
) -> Pass:
    """Find the gradients behind `seeds`. No graph and no `.grad` is changed by that.

    The result's `grads` has a tensor of its own for each node that is in `keep` or has an owner.
    """
    # Masks take time, and matter only where 0 meets NaN or infinity. So try without them first.
    for guarded in False, True:
        with Pass(seeds, rule, create_graph, guarded) as this:
            whole_rule = this.rule_with_hooks if run_hooks and this.guarded else this.rule
            has_selection = False
            for node, g in walk(this.seeds, whole_rule):
                kind, notes = node.op and node.op.kind, node.notes
                if not this.guarded and (kind == "user" or "hooks" in notes):
                    break  # The user's code must run only once, so it waits for the second try.
                has_selection = has_selection or kind == "select"
                if "owner" in notes or node in keep:
                    g = this.grads[node] = this.tensor(g)
                this.visited[node] = g if isinstance(g, float) else _kept(g, node)
            else:
                if this.guarded or not has_selection or memory.all_finite(*this.grads.values()):
                    break
    if told := listener.get():
        told.on_backward(this.visited)
    return this


class Pass:
    """One walk's chain rule, with its wrappers, and what the walk found.

    As a `with` block it sets the modes that the walk runs in.
    """

    def __init__(
        self, seeds: dict[Node, Tensor], rule: ChainRule, create_graph: bool, guarded: bool
    ) -> None:
        self.grads: dict[Node, Tensor] = {}
        self.visited: dict[Node, Value] = {}  # each with what a freed graph keeps of its gradient
        self.create_graph, self.observer = create_graph, observer.get()
        if detects := isinstance(self.observer, Detector):
            self.observer = self.observer.outer  # It checks each VJP whole, not the ops inside it.
        # On tensors, the VJPs' own ops are recorded or observed like any others.
        self.on_tensors, self.guarded = create_graph or bool(self.observer), guarded or detects
        self.seeds: dict[Node, Value] = {}
        for node, seed in seeds.items():
            self.seeds[node], self.wrap = seed if self.on_tensors else seed._array(), seed._wrap
        if self.guarded:
            rule = masked(rule, seeds, self.wrap if self.on_tensors else lambda array: array)
        if detects:
            rule = checked(rule)
        if create_graph:
            rule = through_kinks(rule)
        self.rule = on_tensors(rule, self.wrap) if self.on_tensors else rule

    def __enter__(self) -> Pass:
        self.tokens = silence()
        if self.guarded or self.on_tensors:
            self.tokens += grad_mode.set(self.create_graph), observer.set(self.observer)
            self.tokens += (current_notes.set({**current_notes.get(), "backward": True}),)
        return self

    def __exit__(self, *exception: object) -> None:
        for token in self.tokens:
            token.var.reset(token)

    def tensor(self, g: Value) -> Tensor:
        """A gradient as a tensor that is no other node's, and so may be written to."""
        g = g.dense() if type(g) is Sparse else g
        if not isinstance(g, TensorBase):
            return self.wrap(g)
        return g.clone() if self.create_graph else self.wrap(g._array())  # type: ignore[attr-defined]

    def rule_with_hooks(self, node: Node, g: Value) -> Iterable[tuple[int, Value]]:
        """The chain rule, after a node's hooks have seen its gradient and perhaps replaced it."""
        for hook in node.notes.get("hooks", ()):
            grad = self.tensor(g)
            new = as_caller(hook, grad)
            if new is not None and getattr(new, "shape", None) != grad.shape:
                raise ShapeError(f"a hook must return None, or a gradient of shape {grad.shape}")
            g = grad if new is None else new
            if node in self.grads:
                self.grads[node] = self.tensor(g)
            g = g if self.on_tensors else g._array()
        return self.rule(node, g)

    def crossed(self) -> set[Node]:
        """The nodes that a pruned pass went through, rather than ended at."""
        return {node for node in self.visited if any(x in self.visited for x in node.inputs)}

    def finish(self, nodes: Collection[Node], retain_graph: bool) -> None:
        """Note the small gradients on the nodes, for pictures. Free the graph unless retained."""
        gradients: dict[int, Value] = {}
        before = after = None
        for node, g in self.visited.items():
            gradients[node.order] = g
            if node.op and node in nodes:
                if node.notes is not before:  # Neighbours mostly share their notes.
                    before, after = node.notes, node.notes | {"gradients": gradients}
                    after.pop("bypass", None)  # Those copies of the node hold its arrays too.
                node.notes = after  # type: ignore[assignment]
        if not retain_graph:
            release(nodes)
            for root in self.seeds:  # A root is freed even if its op is reusable.
                if root.op and root in nodes:
                    root.released = True


def _kept(g: Value, node: Node) -> Value:
    """What a freed graph may keep of a gradient."""
    if type(g) is Sparse:
        g = g.dense() if math.prod(g.shape) <= SMALL else Placeholder(g.shape, None)
    if isinstance(g, TensorBase):
        g = g._value
    return None if type(g) is Results else shrink(g, node)
