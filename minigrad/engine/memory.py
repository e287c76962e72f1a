"""Free the graph after a backward pass, so that keeping a loss does not keep its large arrays."""

import functools
import weakref
from collections.abc import Iterable
from typing import Any

from numpy import ndarray

from minigrad.engine.node import Node
from minigrad.ops.op import NO_ARGS, Array, Results

SMALL = 64
"""Arrays of up to this many entries stay in a freed graph, so that it can still be drawn."""


class Placeholder:
    """The shape and type of an array that the graph does not hold, and perhaps a weak reference."""

    __slots__ = ("dtype", "ref", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: Any, ref: Any = None) -> None:
        self.shape, self.dtype, self.ref = shape, dtype, ref


_shared_placeholder = functools.lru_cache(maxsize=256)(Placeholder)  # loops repeat their shapes


def shrink(x: Array, source: Node | None = None) -> Array:
    """What is kept of a value: nothing that holds a large array, not even as a view's base.

    If its `source` is a leaf, the user may well hold the array, so the placeholder can find it.
    """
    if type(x) is not ndarray:
        return Results(map(shrink, x)) if type(x) is Results else x
    if x.size <= SMALL:
        return x if x.base is None else x.copy()
    if source is not None and source.op is None:
        return Placeholder(x.shape, x.dtype, weakref.ref(x))
    return _shared_placeholder(x.shape, x.dtype)


def release(nodes: Iterable[Node]) -> None:
    """Make the nodes let go of their large arrays. They keep their places in the graph."""
    for node in nodes:
        if op := node.op:
            node.released = not op.reusable
            for x in node.value, *node.values:
                is_large = type(x) is ndarray and (x.size > SMALL or x.base is not None)
                if is_large or type(x) is Results:
                    node.value = shrink(node.value)
                    node.values = tuple(map(shrink, node.values, node.inputs))
                    break
            if op.kind == "user":  # its settings hold whatever the user's code saved
                node.args = NO_ARGS
