"""A backward pass as users get it: the engine's walk, with the guards and the hooks around it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from minigrad.engine.backward import ChainRule, chain_rule, walk
from minigrad.engine.forward import TensorBase
from minigrad.engine.memory import SMALL, Placeholder, release, shrink
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node, current_notes
from minigrad.engine.wrappers import on_tensors
from minigrad.ops import memory
from minigrad.ops.op import Array, Results, ShapeError, Value, as_caller, observer, quietly
from minigrad.ops.select import Sparse, dense
from minigrad.tensors.backward.anomaly import Detector, checked
from minigrad.tensors.backward.kinks import through_kinks
from minigrad.tensors.backward.masks import masked

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class BackwardPass:
    """Finds the gradients behind `seeds`. No graph and no `.grad` is changed by that.

    `grads` then has the gradient of each node that is in `keep` or has an owner. `visited` has
    every node that was reached, with what a freed graph may keep of its gradient.
    """

    def __init__(
        self,
        seeds: dict[Node, Tensor],
        keep: Collection[Node] = (),
        rule: ChainRule = chain_rule,
        create_graph: bool = False,
        run_hooks: bool = True,
    ) -> None:
        self.seeds, self.keep, self.create_graph = seeds, keep, create_graph
        self.wrap: Callable[..., Tensor] = next(iter(seeds.values()))._wrap
        self.grads: dict[Node, Tensor] = {}
        self.visited: dict[Node, Array] = {}
        self.run_hooks = run_hooks
        watcher = observer.get()
        detector = watcher if isinstance(watcher, Detector) else None
        # On tensors, the VJPs' own ops are recorded or observed like any others.
        self.on_tensors = create_graph or bool(detector.outer if detector else watcher)
        if detector:  # it checks each VJP as a whole, and not the ops inside it
            observer.run(detector.outer, quietly, self._walk, checked(self._masked(rule)), False)
        # Masks take time, and matter only where 0 meets NaN or infinity. So try without them.
        elif not quietly(self._walk, rule, True):
            quietly(self._walk, self._masked(rule), False)

    def _masked(self, rule: ChainRule) -> ChainRule:
        return masked(rule, self.seeds, self.wrap if self.on_tensors else lambda array: array)

    def _walk(self, rule: ChainRule, is_trial: bool) -> bool:
        """Walk the graph. A trial gives up, and returns False, where it might be wrong."""
        if self.create_graph:
            rule = through_kinks(rule)
        if self.on_tensors:
            current_notes.set({**current_notes.get(), "backward": True})
            rule = on_tensors(rule, self.wrap)
        if self.run_hooks and not is_trial:
            rule = self._hooked(rule)
        if self.on_tensors:
            return grad_mode.run(self.create_graph, self._collect, walk(self.seeds, rule), is_trial)
        seeds = {node: seed._array() for node, seed in self.seeds.items()}
        return self._collect(walk(seeds, rule), is_trial)

    def _collect(self, steps: Iterable[tuple[Node, Value]], is_trial: bool) -> bool:
        has_selection, keep, visited = False, self.keep, self.visited
        for node, g in steps:
            kind, notes = node.op and node.op.kind, node.notes
            if is_trial and (kind == "user" or "hooks" in notes):  # a user's code must run once
                return False
            has_selection = has_selection or kind == "select"
            if "owner" in notes or node in keep:
                self.grads[node] = self._tensor(g)
            visited[node] = g if isinstance(g, float) else _remnant(g, node)
        return not (is_trial and has_selection) or memory.all_finite(*self.grads.values())

    def _tensor(self, g: Value) -> Tensor:
        return dense(g) if self.on_tensors else self.wrap(dense(g))

    def _hooked(self, rule: ChainRule) -> ChainRule:
        """The chain rule, after a node's hooks have seen its gradient and perhaps replaced it."""

        def wrapper(node: Node, g: Value) -> Iterable[tuple[int, Value]]:
            if hooks := node.notes.get("hooks"):
                grad = self._tensor(g)
                for hook in hooks:
                    grad = grad_mode.run(self.create_graph, _call_hook, hook, grad)
                if node in self.grads:
                    self.grads[node] = grad
                g = grad if self.on_tensors else grad._array()
            return rule(node, g)

        return wrapper

    def crossed(self) -> set[Node]:
        """The nodes that a pruned pass went through, rather than ended at."""
        return {node for node in self.visited if any(x in self.visited for x in node.inputs)}

    def finish(self, nodes: Collection[Node], retain_graph: bool) -> None:
        """Note the small gradients on the nodes, for pictures. Free the graph unless retained."""
        gradients = {node.order: g for node, g in self.visited.items()}
        before = after = None
        for node in nodes:
            if node.op:
                if node.notes is not before:  # neighbours mostly share their notes
                    before, after = node.notes, {**node.notes, "gradients": gradients}
                    after.pop("bypass", None)  # those copies of the node hold its arrays too
                node.notes = after  # type: ignore[assignment]
        if not retain_graph:
            release(nodes)
            for root in self.seeds:  # even one whose op is reusable
                if root.op and root in nodes:
                    root.released = True


def _call_hook(hook: Callable[[Any], Any], grad: Tensor) -> Tensor:
    own = grad.clone()  # other nodes may have the same gradient, and the hook may write to it
    new = as_caller(hook, own)
    if new is not None and getattr(new, "shape", None) != grad.shape:
        raise ShapeError(f"a hook must return None, or a gradient of shape {grad.shape}")
    return own if new is None else new


def _remnant(g: Value, node: Node) -> Array:
    """What a freed graph may keep of a gradient."""
    if type(g) is Sparse:
        return (
            _remnant(g.dense(), node) if math.prod(g.shape) <= SMALL else Placeholder(g.shape, None)
        )
    if isinstance(g, TensorBase):
        g = g._value
    return None if type(g) is Results else shrink(g, node)
