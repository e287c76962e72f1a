"""Get back the arrays that `backward()` freed, as far as the leaves that are still held allow."""

from minigrad.engine.memory import Placeholder
from minigrad.engine.node import Node, record
from minigrad.ops.op import Array, Results


def recall(value: Array) -> Array:
    """The array for a placeholder, if something still holds it."""
    array = value.ref() if type(value) is Placeholder and value.ref else None
    return value if array is None else array


def _is_freed(value: Array) -> bool:
    return any(map(_is_freed, value)) if type(value) is Results else type(value) is Placeholder


def replay(nodes: list[Node]) -> dict[Node, Node]:
    """A copy of each node, oldest first, that is `released` only if its arrays are lost."""
    copies: dict[Node, Node] = {}
    for node in nodes:
        assert node.op
        inputs = tuple(copies.get(x, x) for x in node.inputs)
        values = [
            x.value if x.op and _is_freed(v) else recall(v) for x, v in zip(inputs, node.values)
        ]
        # A user's op has lost what its forward pass saved, and must not be run again.
        lost = any(map(_is_freed, values)) or (node.op.kind == "user" and node.released)
        value = node.op.run(values, node.args) if _is_freed(node.value) and not lost else node.value
        copy = copies[node] = record(node.op, inputs, tuple(values), node.args, value)
        copy.order, copy.notes, copy.released = node.order, node.notes, node.released and lost
    return copies
