"""The forward pass: run an op, and record it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import memory
from minigrad.ops.dtypes import to_operand
from minigrad.ops.op import NO_ARGS, Array, Op, Results, Traced, Value, result

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor
    from minigrad.tensors.memory.storage import Alias

_ARRAYS = (np.ndarray, np.generic)


def apply(op: Op, *inputs: Value, **args: Any) -> Tensor:
    """Run an op on inputs of which at least one is a tensor. Record it if any needs a gradient."""
    values, parents, needs_grad = [], [], False
    for x in inputs:
        if isinstance(x, TensorBase):
            values.append(x._array() if x._alias else x._value)
            parents.append(x._node)
            needs_grad, tensor = needs_grad or x._node.requires_grad, x
        else:
            values.append(to_operand(x))
            parents.append(CONSTANT)
    out, node, wrap = op.run(values, args), CONSTANT, tensor._wrap
    if needs_grad and op.differentiable and grad_mode.get():
        node = record(op, tuple(parents), tuple(values), args or NO_ARGS, out)
    return wrap(out, node) if isinstance(out, _ARRAYS) else lift(wrap, out, node)


def lift(wrap: Callable[[Array, Node], Tensor], value: Array, node: Node) -> Value:
    """A value and its node as a tensor. Several results give a tensor each, and a number stays."""
    if isinstance(value, _ARRAYS):
        return wrap(value, node)
    if type(value) is not Results:
        return value
    tensors = []
    for position, part in enumerate(value):
        own = CONSTANT
        if node.requires_grad and part.dtype.kind == "f":
            own = record(result, (node,), (value,), {"position": position}, part)
        tensors.append(wrap(part, own))
    return Results(tensors)


class TensorBase(Traced):
    """An array and its node. `Tensor` is this, with methods."""

    __slots__ = ("_alias", "_node", "_value")
    _value: Array
    _node: Node
    _alias: Alias | None  # While it shares entries with others, those two may be out of date.
    _wrap: Callable[..., Tensor]  # It makes a tensor from an array, and perhaps a node.
    _apply = staticmethod(apply)

    def _array(self) -> Array:
        """The present values, in an array that will never change. It updates `_node` too."""
        return self._value

    def _read(self) -> Array:
        """The present values, for Python code to look at. Unlike `_array`, it tells an observer."""
        return memory.read.run((self._array(),))
