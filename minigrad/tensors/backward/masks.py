"""Follow the entries that a selection leaves out, so that they add exactly 0 further back.

Their gradient is 0, but the chain rule multiplies it by derivatives that may be NaN or infinite.
Looking for zeros in the gradient would not do: one that arithmetic made must still give NaN,
and still has derivatives. So the pass carries a mask of the entries that reach the output.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from minigrad.engine.backward import ChainRule
from minigrad.engine.node import Node
from minigrad.ops.dtypes import float32
from minigrad.ops.op import Array, Value
from minigrad.ops.reduce import unbroadcast
from minigrad.ops.select import Sparse, assign, dense, where
from minigrad.ops.shape import cast, expand


def masked(rule: ChainRule, roots: Iterable[Node], constant: Callable[[Array], Value]) -> ChainRule:
    """The chain rule without the entries left out. `constant` makes a value of the pass's kind."""
    # By a node's order: how many paths lead from each entry to the output; None if all have one.
    paths: dict[int, Value] = {node.order: None for node in roots}

    def wrapper(node: Node, g: Value) -> Iterator[tuple[int, Value]]:
        kind, counts = node.op and node.op.kind, paths.pop(node.order, None)
        mask = None
        # In a loop of row writes the counts stay in pieces, as the gradient does.
        if counts is not None and not (type(counts) is Sparse and node.op is assign):
            mask = dense(counts) != 0
            mask, counts = (None, None) if mask.all() else (mask, cast(mask, dtype=float32))
        if counts is None and kind == "select":
            counts = constant(np.broadcast_to(np.float32(1), node.value.shape))
        # An op that only routes gradients routes the counts in the same way.
        routes = counts is not None and kind in ("move", "sum", "select")
        routed = dict(rule(node, counts)) if routes else {}
        for i, contribution in rule(node, g):
            passed = routed.get(i)
            if mask is not None and kind == "elementwise":
                contribution = where(mask, contribution, 0)
                passed = expand(counts, shape=contribution.shape)
            if passed is not None and passed.shape != node.values[i].shape:
                passed = unbroadcast(passed, node.values[i].shape)
            if (parent := node.inputs[i].order) in paths:
                passed = None if passed is None or paths[parent] is None else paths[parent] + passed
            paths[parent] = passed
            yield i, contribution

    return wrapper
