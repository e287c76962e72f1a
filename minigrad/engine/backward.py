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


def chain_rule(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
    """Given a node's gradient, yield the position and the share of each input that needs one."""
    if (op := node.op) is None:
        return
    if node.released:
        raise RuntimeError(
            f"backward reached a graph that an earlier backward pass has freed, at {op.name}. "
            "To go through it twice, pass retain_graph=True the first time. If a tensor is "
            "carried over from an earlier step, cut it loose with .detach()."
        )
    if type(g) is Sparse and op is not assign:  # only an assignment can take it in pieces
        g = g.dense()
    known, args = (g, node.value, *node.values), node.args
    share_of = op.joint_vjp and op.joint_vjp(*known, **args)
    for i, parent in enumerate(node.inputs):
        if parent.requires_grad:
            yield i, share_of(i) if share_of else op.vjps[i](*known, **args)


def walk(seeds: dict[Node, Value], rule: ChainRule = chain_rule) -> Iterator[tuple[Node, Value]]:
    """Yield each node with its gradient, newest first: by then all its uses have added theirs."""
    grads, waiting = dict(seeds), sorted([(node.order, node) for node in seeds])
    while waiting:
        _, node = heappop(waiting)
        g = grads.pop(node)
        yield node, g
        for i, share in rule(node, g):
            parent, shape = node.inputs[i], node.values[i].shape
            if share.shape != shape:
                share = unbroadcast(share, shape)
            if parent in grads:
                grads[parent] = grads[parent] + share
            else:
                grads[parent] = share
                heappush(waiting, (parent.order, parent))
