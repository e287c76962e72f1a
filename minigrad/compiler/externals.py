"""Tensors from outside the function: arguments, weights, their gradients, and the like."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from minigrad.compiler.code import Code
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.tape import distinct
from minigrad.ops.op import Array
from minigrad.tensors.core import Tensor
from minigrad.tensors.storage import Alias, Storage


class External:
    """During a trace it has a storage of its own, which shows what was written and is then dropped.

    `variable` is how the compiled call finds it.
    """

    def __init__(self, tensor: Tensor, variable: str) -> None:
        array, node = tensor._array(), tensor._node
        if node.op or node.notes.get("hooks"):
            raise Untraceable(
                f"it uses a tensor that {'has a graph' if node.op else 'has a hook'} from outside",
                "Compute that tensor, or register the hook, inside the function, or .detach() it.",
            )
        self.tensor, self.variable, self.is_grad = tensor, variable, False
        self.value, self.node, self.notes, self.alias = array, node, node.notes, tensor._alias
        self.grad, self.grad_state = tensor._grad, getattr(tensor, "_grad_state", None)
        # Whether `view` works depends on the strides, so a strided view keeps its own.
        self.strides, path = _strides(tensor), None
        if self.alias and self.strides:
            array, path = self.alias.storage.array, self.alias.path
        self.storage = Storage(distinct(array))
        tensor._alias = Alias(self.storage, path, None, None)
        tensor._value = self.array = tensor._alias.window()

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
        read = f"{code.name(_read)}({t}, {self.strides})"
        quickly = read if self.strides else f"{t}._value if {t}._alias is None else {read}"
        guard_array(code, array := code.assign(code.guards, quickly), self.array, is_read)
        is_plain_leaf = f"(n := {t}._node).requires_grad and not (n.op or n.notes.get('hooks'))"
        code.require(is_plain_leaf if self.node.requires_grad else f"not {t}._node.requires_grad")
        return array


def guard_array(code: Code, a: str, like: Array, is_read: bool) -> None:
    """Add guards on the shape and type of variable `a`. If it is read, make it a C array too."""
    dtype, strides = code.name(like.dtype), np.empty(like.shape, like.dtype).strides
    code.require(f"{a}.shape == {like.shape} and ({a}.dtype is {dtype} or {a}.dtype == {dtype})")
    if is_read:
        test = (
            f"{a}.strides != {strides}" if strides else f"type({a}) is not {code.name(np.ndarray)}"
        )
        code.guards.append(f"if {test}: {a} = {code.name(np.array)}({a}, order='C')")


def _strides(tensor: Tensor) -> tuple[int, ...] | None:
    return None if tensor.is_contiguous() else tensor._share().window().strides


def _read(tensor: Tensor, strides: tuple[int, ...] | None) -> Array:
    return tensor._array() if _strides(tensor) == strides else None


def overlap(written: Sequence[Tensor], others: Iterable[Tensor], arrays: Sequence[Array]) -> bool:
    """Whether a write to one of some tensors could show in another, or in `others` or `arrays`."""
    storages = [tensor._alias.storage for tensor in written if tensor._alias]
    if len(set(storages)) < len(storages) or any(
        t._alias and t._alias.storage in storages for t in others
    ):
        return True
    return any(np.may_share_memory(s.array, a) for s in storages if s.is_lent() for a in arrays)
