"""Tensors from outside the function: arguments, weights, their gradients, and the like."""

import weakref
from typing import Any

import numpy as np

from minigrad.arrays import Array
from minigrad.compiler.errors import Miss
from minigrad.compiler.tracing.state import Code
from minigrad.compiler.tracing.tape import Tape, distinct
from minigrad.tensors import Tensor, enable_grad, wrap


class External:
    """A tensor as it was before the call. It is given a storage, which counts the writes to it.

    The tape knows its entries as the input `ref`, and all that its storage holds as `whole`.
    """

    variable: str  # How a compiled call finds the tensor.
    miss: Miss

    def __init__(self, tensor: Tensor, tape: Tape) -> None:
        self.tensor = self.given = tensor
        self.node, self.hooks = tensor._current_node(), tensor._node.notes.get("hooks")
        self.was_live, self.strides = enable_grad(tensor._is_live)(), _strides(tensor)
        self.grad, self.grad_state = tensor._grad, getattr(tensor, "_grad_state", None)
        self.alias = alias = tensor._share()
        self.writes = (storage := alias.storage).writes
        # Held here, it is not dropped at a write. But `unsqueeze_` in a graph needs it to be alone.
        self.held = None if self.node.op and self.was_live else storage
        # These are new objects on the same memory, as the tape tells arrays by their identity.
        if not tape.find(storage.array):
            # Unless it is exported, the first write moves to a copy.
            storage.private = storage.is_exported()
            storage.array = distinct(storage.array)
        self.whole = tape.find(storage.array) or tape.add(storage.array, self.node.requires_grad)
        alias.view, alias.viewed, alias.version = distinct(alias.window()), storage.array, -1
        self.ref = tape.add(alias.view, self.node.requires_grad)
        self.ref.value = alias.view.copy() if storage.private else alias.view

    @property
    def is_written(self) -> bool:
        return self.alias.storage.writes != self.writes

    def guard(self, code: Code) -> str:
        """Add the guards on its form, and return the variable that then holds its array."""
        t, read = self.variable, code.call(_read, self.variable, self.strides)
        quickly = read if self.strides else f"{t}._value if {t}._alias is None else {read}"
        array = self._guard_array(code, quickly)
        if self.node.op:
            is_live = code.call(enable_grad(Tensor._is_live), t)
            code.require(f"{t}._node.op and {is_live} is {self.was_live}", self.miss)
        elif self.node.requires_grad:
            hooks = "" if self.hooks else " or n.notes.get('hooks')"
            code.require(f"(n := {t}._node).requires_grad and not (n.op{hooks})", self.miss)
        else:
            code.require(f"not {t}._node.requires_grad", self.miss)
        return array

    def _guard_array(self, code: Code, source: str) -> str:
        """Guard an array's form, and return its variable. If it is read, it is made a C array."""
        a, like = code.assign(lines := code.guards[self.miss.stage], source), self.ref
        dtype, strides = code.name(like.dtype), np.empty(like.shape, like.dtype).strides
        is_equal = f"{a}.dtype == {dtype} and {a}.dtype.metadata == {dtype}.metadata"
        is_alike = f"{a}.shape == {like.shape} and ({a}.dtype is {dtype} or {is_equal})"
        code.require(is_alike, self.miss)
        if like.is_used:
            test = f"{a}.strides != {strides}" if strides else f"type({a}) is {dtype}.type"
            lines.append(f"if {test}: {a} = {code.name(np.array)}({a}, order='C')")
        return a


class ArrayArgument(External):
    """The call is `given` a stand-in whose ops are observed, and whose writes go to the array."""

    def __init__(self, array: np.ndarray[Any, Any], tape: Tape) -> None:
        tensor = wrap(np.empty(0))
        storage = tensor._share().storage
        tensor._value = storage.array = array.view()
        storage.private, storage.exports = True, [weakref.ref(array)]
        super().__init__(tensor, tape)
        self.given = Array(tensor)  # type: ignore[assignment]

    def guard(self, code: Code) -> str:
        a = self.variable  # Whether `reshape` gives a view or a copy depends on the strides.
        code.require(f"{a}.strides == {self.alias.view.strides}", self.miss)
        return self._guard_array(code, f"{a} if {a}.flags.aligned else {a}.copy()")


def _strides(tensor: Tensor) -> tuple[int, ...] | None:
    """None for a contiguous tensor. Whether `view` works on another depends on its strides."""
    return None if tensor.is_contiguous() else tensor._share().window().strides


def _read(tensor: Tensor, strides: tuple[int, ...] | None) -> Any:
    """A shared tensor's entries, for a program that reads them at once."""
    alias, is_alike = tensor._share(), _strides(tensor) == strides
    tensor._current_node()
    if alias.storage.private or not is_alike:
        return alias.window() if is_alike else None
    # A strided view is packed once, and not at each call. A storage that no other needs can go.
    array = tensor._array()
    array = tensor._value = alias.last = array.copy() if array.strides == strides else array
    if not alias.path and alias.is_alone():
        tensor._replace(array)
    return array


def overlap(written: list[Tensor], others: list[Tensor], arrays: list[Any]) -> bool:
    """Whether a write to one of some tensors could show in another, or in `others` or `arrays`."""
    storages = [tensor._alias.storage for tensor in written if tensor._alias]
    read = {tensor._alias.storage for tensor in others if tensor._alias}
    if len(set(storages)) < len(storages) or not read.isdisjoint(storages):
        return True
    return any(np.may_share_memory(s.array, a) for s in storages if s.is_exported() for a in arrays)
