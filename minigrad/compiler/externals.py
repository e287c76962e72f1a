"""Tensors from outside the function: arguments, weights, their gradients, and the like."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from minigrad.compiler.code import Code
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.tape import Tape, distinct
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node
from minigrad.ops.op import Array, observer
from minigrad.tensors.core import Tensor
from minigrad.tensors.memory.storage import Alias, Storage


class _Unfollowed(Node):
    """Stands for a graph from outside, which differs from call to call. No op may join it."""

    def __init__(self, node: Node) -> None:
        self.op, self.notes = node.op, node.notes

    @property
    def requires_grad(self) -> bool:  # type: ignore[override]
        if grad_mode.get():
            cure = "Compute that tensor inside the function, or .detach() it."
            raise Untraceable("it joins the graph of a tensor from outside", cure)
        return True


class External:
    """During a trace it has a storage of its own, which shows what was written and is then dropped.

    `variable` is how the compiled call finds it, and `array` is its input to the tape.
    """

    def __init__(self, tensor: Tensor, variable: str, tape: Tape, is_fixed: bool = False) -> None:
        self.value, node = observer.run(None, tensor._array), tensor._node
        if node.notes.get("hooks") and not node.op:
            cure = "Register it inside the function, or change .grad there."
            raise Untraceable("it uses a tensor that has a hook from outside", cure)
        self.tensor, self.variable, self.is_grad = tensor, variable, False
        self.node, self.notes, self.alias = node, node.notes, tensor._alias
        self.grad, self.grad_state = tensor._grad, getattr(tensor, "_grad_state", None)
        self.strides, self.is_fixed = observer.run(None, _strides, tensor, is_fixed), is_fixed
        # Whether `view` works depends on the strides, so a strided view keeps its own. If it is
        # always the same one, all its storage is the input, and else a copy of its entries.
        alias = self.alias if self.strides else None
        self.is_writable = is_fixed or not alias
        memory = distinct(alias.storage.array if alias else self.value)
        self.storage = observer.run(None, Storage, memory)
        tensor._alias = self.window = Alias(self.storage, alias.path if alias else None, None, None)
        self.array = (
            self.storage.array if self.is_writable else observer.run(None, self.window.window)
        )
        tape.add_input(self.array, is_trained=node.requires_grad)
        tensor._value = self.window.window()
        if not ((alias and is_fixed) or self.value.flags.c_contiguous):
            tape.bytes_copied += self.value.nbytes
        tensor._node = self.own_node = _Unfollowed(node) if node.op else node

    def restore(self) -> None:
        """Give the tensor back all that it had."""
        tensor = self.tensor
        tensor._value, tensor._node, tensor._alias = self.value, self.node, self.alias
        tensor._grad, self.node.notes = self.grad, self.notes
        if self.grad_state:
            tensor._grad_state = self.grad_state

    def guard(self, code: Code, is_read: bool) -> str:
        """Add the guards on its form, and return the variable that then holds its array."""
        t = self.variable
        read = f"{code.name(_read)}({t}, {self.strides}, {self.is_fixed})"
        quickly = read if self.strides else f"{t}._value if {t}._alias is None else {read}"
        guard_array(code, array := code.assign(code.guards, quickly), self.array, is_read)
        if self.node.op:
            code.require(f"{t}._node.op")
        elif self.node.requires_grad:
            code.require(f"(n := {t}._node).requires_grad and not (n.op or n.notes.get('hooks'))")
        else:
            code.require(f"not {t}._node.requires_grad")
        return array


def guard_array(code: Code, a: str, like: Array, is_read: bool) -> None:
    """Add guards on the shape and type of variable `a`. If it is read, make it a C array too."""
    dtype, strides = code.name(like.dtype), np.empty(like.shape, like.dtype).strides
    code.require(f"{a}.shape == {like.shape} and ({a}.dtype is {dtype} or {a}.dtype == {dtype})")
    if is_read:
        is_scalar = f"type({a}) is not {code.name(np.ndarray)}"
        test = f"{a}.strides != {strides}" if strides else is_scalar
        code.guards.append(f"if {test}: {a} = {code.name(np.array)}({a}, order='C')")


def _strides(tensor: Tensor, with_offset: bool) -> tuple[int, ...] | None:
    """None for a contiguous tensor, and else what tells its place in its storage."""
    if tensor.is_contiguous():
        return None
    window, whole = tensor._share().window(), tensor._share().storage.array
    offset = window.ctypes.data - whole.ctypes.data if with_offset else 0
    return (*window.shape, *window.strides, offset)


def _read(tensor: Tensor, strides: tuple[int, ...] | None, is_fixed: bool) -> Array:
    if _strides(tensor, is_fixed) != strides:
        return None
    tensor._current_node()
    return tensor._share().storage.array if strides and is_fixed else tensor._array()


def overlap(written: Sequence[Tensor], others: Iterable[Tensor], arrays: Sequence[Array]) -> bool:
    """Whether a write to one of some tensors could show in another, or in `others` or `arrays`."""
    storages = [tensor._alias.storage for tensor in written if tensor._alias]
    read = {tensor._alias.storage for tensor in others if tensor._alias}
    if len(set(storages)) < len(storages) or not read.isdisjoint(storages):
        return True
    return any(np.may_share_memory(s.array, a) for s in storages if s.is_lent() for a in arrays)
