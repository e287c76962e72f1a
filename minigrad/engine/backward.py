"""The backward pass: the chain rule at one node, and the walk that visits them all."""

from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import TypeAlias

from minigrad.engine.node import Node
from minigrad.ops.op import Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import Sparse, assign

ChainRule: TypeAlias = Callable[[Node, Value], Iterable[tuple[int, Value]]]
"""`chain_rule`, or a function that wraps it."""


def chain_rule(node: Node, g: Value) -> list[tuple[int, Value]]:
    """Given a node's gradient, the position of each input that needs one, and its contribution."""
    if (op := node.op) is None:
        return []
    if node.released:
        raise RuntimeError(
            f"backward reached a graph that an earlier backward pass has freed, at {op.name}. "
            "To go through it twice, pass retain_graph=True the first time. If a tensor is "
            "carried over from an earlier step, cut it loose with .detach()."
        )
    if type(g) is Sparse and op is not assign:  # Only an assignment takes it in pieces.
        g = g.dense()
    known, args = (g, node.value, *node.values), node.args
    joint = op.joint_vjp and op.joint_vjp(*known, **args)
    contributions = []
    for i, parent in enumerate(node.inputs):
        if parent.requires_grad:
            contributions.append((i, joint(i) if joint else op.vjps[i](*known, **args)))
    return contributions


def walk(seeds: dict[Node, Value], rule: ChainRule = chain_rule) -> Iterator[tuple[Node, Value]]:
    """Yield each node with its gradient, newest first: by then all its uses have added theirs."""
    grads, waiting = dict(seeds), sorted([(node.order, node) for node in seeds])
    while waiting:
        _, node = heappop(waiting)
        g = grads.pop(node)
        yield node, g
        for i, contribution in rule(node, g):
            parent, shape = node.inputs[i], node.values[i].shape
            if contribution.shape != shape:
                contribution = unbroadcast(contribution, shape)
            if parent in grads:
                grads[parent] = grads[parent] + contribution
            else:
                grads[parent] = contribution
                heappush(waiting, (parent.order, parent))
