"""Get back the arrays that `backward()` freed, as far as the leaves that are still held allow."""

from typing import Any

import numpy as np

from minigrad.engine.memory import Placeholder
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops.op import Array, Op, Results


def recall(value: Array) -> Array:
    """The array for a placeholder, if something still holds it."""
    array = value.ref() if type(value) is Placeholder and value.ref else None
    return value if array is None else array


def _is_freed(value: Array) -> bool:
    return any(map(_is_freed, value)) if type(value) is Results else type(value) is Placeholder


def owner(node: Node) -> Any:
    """The tensor that a leaf stands for, or None if it is gone."""
    return ref() if (ref := node.notes.get("owner")) else None


def _input(op: Op, source: Node, value: Array, now: bool) -> Array:
    """An op's input as it was or, with `now`, with the present weights and without dropout."""
    if source.op:
        return source.value if now or _is_freed(value) else value
    value, tensor = recall(value), owner(source)
    if now and source.requires_grad and tensor is not None and tensor.shape == value.shape:
        return tensor._array()
    is_mask = op.name == "dropout" and source is CONSTANT
    return np.ones(value.shape, value.dtype) if now and is_mask else value


def replay(nodes: list[Node], now: bool) -> dict[Node, Node]:
    """A copy of each node, oldest first, that is `released` only if its arrays are lost.

    With `now`, the whole forward pass runs again on the present weights.
    """
    copies: dict[Node, Node] = {}
    for node in nodes:
        assert node.op
        inputs = tuple(copies.get(x, x) for x in node.inputs)
        values = [_input(node.op, x, value, now) for x, value in zip(inputs, node.values)]
        # A user's op has lost what its forward pass saved, and must not be run again.
        lost = not values or any(map(_is_freed, values))
        lost = lost or (node.op.kind == "user" and (node.released or now))
        is_needed = now or _is_freed(node.value)
        value = node.op.run(values, node.args) if is_needed and not lost else node.value
        copy = copies[node] = record(node.op, inputs, tuple(values), node.args, value)
        copy.order, copy.notes, copy.released = node.order, node.notes, node.released and lost
    return copies
