"""The backward walk."""

from __future__ import annotations

from collections.abc import Callable, Collection
from heapq import heappop, heappush
from typing import TypeAlias

from numpy import ndarray

from minigrad.core import mode
from minigrad.core.anomaly import check_backward
from minigrad.core.graph import SMALL, Node, ancestors
from minigrad.core.selection import Selections
from minigrad.ops.kernels import all_finite
from minigrad.ops.op import Array, Op, Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import Sparse

Gradients: TypeAlias = dict[Node, Value]
Lift: TypeAlias = Callable[[Array, Node], Value]
Watch: TypeAlias = Callable[[Node, Value, int, Value], None]

SPENT = (
    "backward reached a graph that an earlier backward pass has spent, at {}. To go through it "
    "twice, pass retain_graph=True the first time. If a tensor is carried over from an earlier "
    "step, cut it loose with .detach()."
)


def _walk(
    seeds: Gradients,
    keep: Collection[Node],
    route: set[Node] | None,
    lift: Lift | None,
    selections: Selections | None,
    watch: Watch | None,
) -> Gradients | None:
    """Apply the chain rule, newest node first: by then all its uses have added their share.

    Following `selections` takes time, and only matters where 0 meets NaN or infinity. Without
    them the walk is a first try, and returns None where it cannot be sure of its answer.
    """
    grads, selected = seeds.copy(), False
    heap: list[tuple[int, Node, Op]] = []
    for node in seeds:
        if node.op:
            heappush(heap, (node.order, node, node.op))
    while heap:
        _, node, op = heappop(heap)
        if route and route.isdisjoint(node.inputs):
            continue
        if node.spent:
            raise RuntimeError(SPENT.format(op.name))
        if op.kind == "select":
            selected = True
        elif op.kind == "user" and not selections:
            return None
        g, values, args = grads[node], node.values, node.args
        if type(g) is Sparse:
            g = grads[node] = g.dense()
        if type(g) is ndarray and g.size > SMALL and node.owner is None and node not in keep:
            grads[node] = None
        if lift:
            known = (g, lift(node.value, node), *map(lift, values, node.inputs))
        else:
            known = (g, node.value, *values)
        joint = op.joint and op.joint(*known, **args)

        i = -1  # counted by hand, as `enumerate` adds a twentieth to a scalar op
        for parent in node.inputs:
            i += 1
            if not parent.requires_grad or (route and parent not in route):
                continue
            if joint:
                grad = joint(i)
            else:  # even an empty ** takes longer than most rules do
                grad = op.rules[i](*known, **args) if args else op.rules[i](*known)
            if selections:
                grad = selections.follow(node, op, i, grad)
            if watch:
                watch(node, g, i, grad.pieces[0] if type(grad) is Sparse else grad)
            shape = values[i].shape
            if grad.shape != shape:
                if type(grad) is not Sparse:
                    grad = unbroadcast(grad, shape)
                elif parent in grads and type(grads[parent]) is not Sparse:
                    grads[parent], grad = grad, grads[parent]  # only a Sparse can add the other
            if parent in grads:
                grads[parent] = grads[parent] + grad
            else:
                grads[parent] = grad
                if parent.op:
                    heappush(heap, (parent.order, parent, parent.op))
    if selected:
        for node, g in grads.items():
            if type(g) is Sparse:
                g = grads[node] = g.dense()
            if not selections and (node.owner or node in keep) and not all_finite(g):
                return None
    return grads


def gradients(
    seeds: Gradients,
    *,
    keep: Collection[Node] = (),
    prune: bool = False,
    lift: Lift | None = None,
    watch: Watch | None = None,
) -> Gradients:
    """Map each node behind `seeds` to its gradient, changing nothing. Run it in `mode.quiet()`.

    A large gradient is dropped once used, and maps to None, unless its node is in `keep` or has
    an owner. With `prune`, only the paths that lead to `keep` are walked. `lift` turns arrays into
    tensors, so that the walk is itself recorded. `watch(node, g, i, grad)` sees each rule's result.
    """
    route = None
    if prune:
        route = set(keep)
        for node in ancestors(*seeds, since=max(keep, key=lambda node: node.order)):
            if not route.isdisjoint(node.inputs):
                route.add(node)
    if lift:
        mode.recording.set(True)
    elif not watch and (grads := _walk(seeds, keep, route, None, None, None)):
        return grads
    return _walk(seeds, keep, route, lift, Selections(seeds), watch) or {}


def arrays(grads: Gradients) -> dict[Node, Array]:
    """The gradients of a recorded walk, without their graphs."""
    return {node: g._read() for node, g in grads.items()}


def default_watch() -> Watch | None:
    """What a backward pass that starts here must report to."""
    return check_backward if mode.is_detecting() else None
