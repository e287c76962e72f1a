"""What a traced call returned and changed, as lines of Python that do the same again."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.compiler.code import PLAIN, Code
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.externals import External
from minigrad.compiler.numbers import Number
from minigrad.compiler.state import State
from minigrad.engine.memory import Placeholder
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import record
from minigrad.numpy_api.array import NDArray, Scalar
from minigrad.ops.op import NO_ARGS
from minigrad.tensors.core import Tensor, wrap


class Effects:
    """Once the program has filled `outputs`, `making` builds new objects from them, `changes` puts
    them in place, and `result` is returned. `written` and `changed` list the tensors concerned.
    """

    def __init__(
        self,
        code: Code,
        state: State,
        externals: dict[int, External],
        arrays: list[tuple[Any, External]],
        result: Any,
    ) -> None:
        self.code, self.state = code, state
        self.outputs: dict[str, Any] = {}
        self.making: list[str] = []
        self.changes: list[str] = []
        self.written: list[External] = []
        self.changed: list[External] = []
        given = [*externals.values(), *[external for _, external in arrays]]
        self.storages = {external.storage for external in given}
        self.known = {key: external.variable for key, external in externals.items()}
        self.known |= {id(array): external.variable for array, external in arrays}
        if any(external.storage.version for _, external in arrays):
            raise Untraceable("it writes to a NumPy array that it was given", "Pass a tensor.")
        for slot, value in state.writes():
            self.changes.append(f"{slot.source(code)} = {self._make(value)}")
        for external in externals.values():
            count = len(self.changes)
            self._note_changes(external)
            if len(self.changes) > count:
                self.changed.append(external)
        self.result = self._make(result)

    def _output(self, value: Any) -> str:
        self.outputs[variable := f"o{len(self.outputs)}"] = value
        return variable

    def _note_changes(self, external: External) -> None:
        tensor, t, node = external.tensor, external.variable, external.tensor._node
        is_same_form = (tensor.shape, tensor.dtype) == (external.array.shape, external.array.dtype)
        if (
            node.op
            or node.notes.get("hooks")
            or not is_same_form
            or (external.strides and external.storage.version)
        ):
            raise Untraceable(
                "it gives a tensor from outside a graph, a hook or another shape, or writes to a strided view",
                "Work on a new tensor, or write under no_grad to the whole one.",
            )
        if external.storage.version:
            self.written.append(external)
            o = self._output(external.storage.array)
            self.changes += [f"if {t}._alias is None: {t}._value = {o}", f"else: {t}._replace({o})"]
        if not tensor._alias or tensor._alias.storage is not external.storage:  # by `.data = `
            self.changes.append(f"{t}._value, {t}._alias = {self._entries(tensor)}, None")
        if node.requires_grad != external.node.requires_grad:
            self.changes.append(f"{t}.requires_grad = {node.requires_grad}")
        if tensor._grad is not external.grad:
            self.changes.append(f"{t}._grad = {self._make(tensor._grad)}")
        if tensor._grad is not None and (
            external.grad is None or tensor._grad_state is not external.grad_state
        ):
            self.changes.append(f"{t}._grad_state = {self.code.name(tensor._grad_state)}")

    def _entries(self, tensor: Tensor) -> str:
        """The output for a tensor's entries, which nothing else that lasts may share."""
        if tensor._alias:
            if tensor._alias.storage in self.storages:
                raise Untraceable(
                    "it returns or keeps a view of a tensor that lasts", "Use .clone() on the view."
                )
            self.storages.add(tensor._alias.storage)
        return self._output(tensor._array())

    def _make(self, value: Any) -> str:
        """An expression for a value like this one."""
        if id(value) not in self.known:
            self.known[id(value)] = self.code.assign(self.making, self._expression(value))
        return self.known[id(value)]

    def _expression(self, value: Any) -> str:
        code, kind = self.code, type(value)
        if kind is Number:
            return self._output(value) + (
                "[()]" if isinstance(value.value, np.generic) else ".item()"
            )
        if id(value) in self.state.seen or value is None or isinstance(value, (*PLAIN, np.dtype)):
            return code.name(value)
        if isinstance(value, NDArray) and not value.tensor.requires_grad:
            return self._entries(value.tensor) + "[()]" * (kind is Scalar)
        if kind is Tensor:
            if grad_mode.run(True, value._is_live):
                raise Untraceable(
                    "it returns or keeps a tensor that could be differentiated later",
                    "Call backward() inside it, call it under no_grad, or .detach() that tensor.",
                )
            if not value.requires_grad:
                return f"{code.name(wrap)}({self._entries(value)})"
            node = record(value._node.op, (), (), NO_ARGS, Placeholder(value.shape, value.dtype))
            node.released, node.notes = True, NO_ARGS
            return f"{code.name(wrap)}({self._entries(value)}, {code.name(node)})"
        if (
            kind is np.ndarray
            and value.dtype.kind != "O"
            and not any(np.may_share_memory(value, x) for x, _, _ in self.state.arrays)
        ):
            return f"{code.name(value.copy())}.copy()"
        if (
            isinstance(value, dict)
            and kind.__module__ in ("builtins", "collections")
            and not hasattr(value, "default_factory")
        ):
            return f"{code.name(kind)}({{{', '.join(f'{self._make(k)}: {self._make(x)}' for k, x in value.items())}}})"
        if isinstance(value, tuple) or kind is list:
            return (
                f"{code.name(getattr(kind, '_make', kind))}([{', '.join(map(self._make, value))}])"
            )
        raise Untraceable(
            f"it returns or keeps an object of type {kind.__name__}",
            "Return tensors, arrays and numbers, alone or in tuples, lists and dicts.",
        )
