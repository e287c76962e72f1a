"""What a traced call returned and changed, as lines of Python that do the same again."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.compiler.code import PLAIN
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.externals import External
from minigrad.compiler.numbers import Number
from minigrad.engine.memory import Placeholder
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, record
from minigrad.numpy_api.array import Array, Float, NDArray
from minigrad.ops.op import NO_ARGS
from minigrad.tensors.core import Tensor, wrap

if TYPE_CHECKING:
    from minigrad.compiler.tracing import Trace


class Effects:
    """Once the program has filled `outputs`, `making` builds new objects from them, `changes` puts
    them in place, and `result` is returned. `written` and `changed` list the tensors concerned.
    """

    def __init__(self, trace: Trace, result: Any) -> None:
        self.code, self.trace = trace.code, trace
        self.outputs: dict[str, Any] = {}
        self.making: list[str] = []
        self.changes: list[str] = []
        self.written: list[External] = []
        self.changed: list[External] = []
        given = trace.externals | {id(array): external for array, external in trace.arrays}
        self.storages = {external.storage for external in given.values()}
        self.known = {key: external.variable for key, external in given.items()}
        for slot, value in trace.state.writes():
            self.changes.append(f"{slot.source(self.code)} = {self._make(value)}")
        for external in trace.externals.values():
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
        old = external.array
        if (
            node.op
            or node.notes.get("hooks")
            or (tensor.shape, tensor.dtype) != (old.shape, old.dtype)
        ):
            cause = "it gives a tensor from outside a graph, a hook, or another shape or type"
            raise Untraceable(cause, "Work on a new tensor, or write under no_grad.")
        if external.strides and external.storage.version:
            raise Untraceable("it writes to a strided view from outside", "Take the view inside.")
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
            return self._output(value) + ("[()]" if isinstance(value, np.generic) else ".item()")
        if (
            value is None
            or isinstance(value, (*PLAIN, np.dtype))
            or id(value) in self.trace.reach.seen
        ):
            return code.name(value)
        if kind is Tensor:
            return self._tensor(value)
        if isinstance(value, NDArray) and not value.tensor.requires_grad:
            return self._entries(value.tensor) + {Array: "", Float: ".item()"}.get(kind, "[()]")
        is_array = kind is np.ndarray and not value.dtype.hasobject
        if is_array and not any(
            np.may_share_memory(value, x) for x, _, _ in self.trace.state.arrays
        ):
            return code.call(np.copy, value.copy())
        if kind in (dict, collections.OrderedDict):
            pairs = [f"({self._make(key)}, {self._make(item)})" for key, item in value.items()]
            return f"{code.name(kind)}([{', '.join(pairs)}])"
        if isinstance(value, tuple) or kind is list:
            items = ", ".join(map(self._make, value))
            return f"{code.name(getattr(kind, '_make', kind))}([{items}])"
        raise Untraceable(
            f"it returns or keeps an object of type {kind.__name__}",
            "Return tensors, arrays and numbers, alone or in tuples, lists and dicts.",
        )

    def _tensor(self, tensor: Tensor) -> str:
        if grad_mode.run(True, tensor._is_live):
            raise Untraceable(
                "it returns or keeps a tensor that could be differentiated later",
                "Call backward() inside it, call it under no_grad, or .detach() that tensor.",
            )
        node = CONSTANT
        if tensor.requires_grad:  # its graph has been freed, and so is all the same to its user
            node = record(tensor._node.op, (), (), NO_ARGS, Placeholder(tensor.shape, tensor.dtype))
            node.released, node.notes = True, NO_ARGS
        return f"{self.code.name(wrap)}({self._entries(tensor)}, {self.code.name(node)})"
