"""Run the `backward` of a user's `Function`, and undo all that it does on the side."""

import contextlib
from collections.abc import Iterator

import numpy as np

from minigrad.engine.node import Node, ancestors
from minigrad.nn.module import Module
from minigrad.state.snapshot import Snapshot
from minigrad.tensors.core import Tensor
from minigrad.tensors.random import generator
from minigrad.viz.replay import owner


@contextlib.contextmanager
def isolated(nodes: list[Node]) -> Iterator[None]:
    """Afterwards, all that the nodes' user code can reach is as it was, as is the random stream."""
    saved = [(node.op, node.args) for node in nodes if node.op and node.op.kind == "user"]
    if not saved:
        yield
        return
    # A backward() in there frees any graph that it goes through, runs its hooks and fills .grad.
    reached = Snapshot([], saved, Tensor, Module).of_type(Tensor)
    graph = ancestors(*nodes, *[x._current_node() for x in reached])
    owners = list(map(owner, graph))
    hooks = [node.notes.get("hooks") for node in graph]
    state = Snapshot([generator(), hooks], [saved, owners], Tensor, Module)
    tensors = [x._base() for x in state.of_type(Tensor)]  # a view follows its base
    tensors += [x._grad for x in tensors if x._grad is not None]
    arrays = [x._array() for x in tensors]
    slots = [(x, name) for x in tensors for name in ("_node", "_grad", "_grad_state")]
    slots += [(node, name) for node in graph for name in Node.__slots__]
    contents = [(*slot, getattr(*slot)) for slot in slots if hasattr(*slot)]
    try:
        yield
    finally:
        state.restore()
        for x, array in zip(tensors, arrays):
            if not np.array_equal(x._array(), array, equal_nan=True):
                x._replace(array)
        for holder, name, content in contents:
            setattr(holder, name, content)
