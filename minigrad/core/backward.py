"""The backward walk."""

from __future__ import annotations

from collections.abc import Callable, Collection
from heapq import heapify, heappop, heappush
from typing import TypeAlias

import numpy as np

from minigrad.core import mode
from minigrad.core.anomaly import check_backward
from minigrad.core.graph import SMALL, Node, ancestors
from minigrad.core.selection import Selections
from minigrad.ops.op import Array, Value, all_finite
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
) -> tuple[Gradients, bool]:
    """Apply the chain rule, newest node first: by then all its uses have added their share."""
    grads, selected = seeds.copy(), False
    heap = [(node.order, node) for node in grads]
    heapify(heap)
    while heap:
        node = heappop(heap)[1]
        g, op = grads[node], node.op
        if type(g) is Sparse:
            g = grads[node] = g.dense()
        if op is None or (route is not None and route.isdisjoint(node.inputs)):
            continue
        if node.spent:
            raise RuntimeError(SPENT.format(op.name))
        if op.kind == "select":
            selected = True
        if type(g) is np.ndarray and g.size > SMALL and node.owner is None and node not in keep:
            grads[node] = None
        out, values, args = node.value, node.values, node.args
        if lift:
            out, values = lift(out, node), list(map(lift, values, node.inputs))
        joint = op.joint and op.joint(g, out, *values, **args)

        for i, parent in enumerate(node.inputs):
            if not parent.requires_grad or (route is not None and parent not in route):
                continue
            grad = joint(i) if joint else op.rules[i](g, out, *values, **args)
            if selections:
                grad = selections.follow(node, op, i, grad)
            if watch:
                watch(node, g, i, grad.pieces[0] if type(grad) is Sparse else grad)
            total = grads.get(parent)
            if grad.shape != values[i].shape:
                if type(grad) is not Sparse:
                    grad = unbroadcast(grad, values[i].shape)
                elif total is not None and type(total) is not Sparse:
                    total, grad = grad, total  # only the sparse one knows how to add the other
            if total is None:
                grads[parent] = grad
                heappush(heap, (parent.order, parent))
            else:
                grads[parent] = total + grad
    return grads, selected


def gradients(
    seeds: Gradients,
    *,
    keep: Collection[Node] = (),
    prune: bool = False,
    lift: Lift | None = None,
    watch: Watch | None = None,
) -> Gradients:
    """Map each node behind `seeds` to its gradient, changing nothing. Run it in `mode.QUIET`.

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
    elif not watch:
        # Following what selections leave out takes time, and only matters where 0 meets NaN or
        # infinity. So try without, and keep the answer if nothing of the kind turns up.
        grads, selected = _walk(seeds, keep, route, None, None, None)
        if not selected or all(
            all_finite(g) for node, g in grads.items() if node.owner or node in keep
        ):
            return grads
    return _walk(seeds, keep, route, lift, Selections(seeds), watch)[0]


def default_watch() -> Watch | None:
    """What a backward pass that starts here must report to."""
    return check_backward if mode.detecting.get() else None
