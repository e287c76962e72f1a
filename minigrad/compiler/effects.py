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
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.arrays import Array, Float, NDArray
from minigrad.ops.memory import Steps
from minigrad.ops.op import NO_ARGS
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.memory.storage import Storage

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
        self.known = {key: external.variable for key, external in given.items()}
        self.known |= {id(twin): variable for _, twin, variable in trace.nests}
        # Each storage that outlasts the call, and perhaps a variable to take views of it from.
        self.storages: dict[Storage, str | None] = {x.storage: None for x in given.values()}
        self.stores = dict(trace.state.writes())  # each slot that gets a new value
        for slot, value in self.stores.items():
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
        is_altered = (tensor.shape, tensor.dtype) != (external.value.shape, external.value.dtype)
        if is_altered or (node is not external.own_node if node.op else node.notes.get("hooks")):
            cause = "it gives a tensor from outside a graph, a hook, or another shape or type"
            raise Untraceable(cause, "Work on a new tensor, or write under no_grad.")
        if external.storage.version:
            if not external.is_writable:
                raise Untraceable(
                    "it writes to a strided view that it was given", "Take it inside."
                )
            self.written.append(external)
            o = self._output(external.window.window())
            self.changes += [f"if {t}._alias is None: {t}._value = {o}", f"else: {t}._replace({o})"]
        if not tensor._alias or tensor._alias.storage is not external.storage:  # by `.data = `
            self.changes.append(f"{t}._value, {t}._alias = {self._unshared(tensor)}, None")
        if not node.op and node.requires_grad != external.node.requires_grad:
            self.changes.append(f"{t}.requires_grad = {node.requires_grad}")
        if tensor._grad is not external.grad:
            self.changes.append(f"{t}._grad = {self._make(tensor._grad)}")
        state = None if tensor._grad is None else tensor._grad_state
        if state and (external.grad is None or state is not external.grad_state):
            self.changes.append(f"{t}._grad_state = {self.code.name(state)}")

    def _unshared(self, tensor: Tensor) -> str:
        """The output for a tensor's entries, which nothing else that lasts may share."""
        if tensor._alias:
            if tensor._alias.storage in self.storages:
                cause = "it returns or keeps a view of what it was given, or of another result"
                raise Untraceable(cause, "Make that a copy, with .clone() or .copy().")
            self.storages[tensor._alias.storage] = None
        return self._output(tensor._array())

    def _make(self, value: Any) -> str:
        """A variable that holds a value like this one."""
        if id(value) not in self.known:
            is_new = type(value) is Tensor and id(value) not in self.trace.reach.seen
            made = self._tensor(value) if is_new else self._expression(value)
            self.known[id(value)] = made if is_new else self.code.assign(self.making, made)
        return self.known[id(value)]

    def _expression(self, value: Any) -> str:
        code, kind = self.code, type(value)  # a stand-in passes `isinstance` as the real thing
        if kind is Number:
            return self._output(value) + ("[()]" if isinstance(value, np.generic) else ".item()")
        if issubclass(kind, NDArray) and not value.tensor.requires_grad:
            return self._unshared(value.tensor) + {Array: "", Float: ".item()"}.get(kind, "[()]")
        if (
            value is None
            or issubclass(kind, (*PLAIN, np.dtype))
            or id(value) in self.trace.reach.seen
        ):
            return code.name(value)
        if kind is np.ndarray and not value.dtype.hasobject and value.base is None:
            return code.call(np.copy, value.copy())
        if kind in (dict, collections.OrderedDict):
            pairs = [f"({self._make(key)}, {self._make(item)})" for key, item in value.items()]
            return f"{code.name(kind)}([{', '.join(pairs)}])"
        if issubclass(kind, tuple) or kind is list:
            items = ", ".join(map(self._make, value))
            return f"{code.name(getattr(kind, '_make', kind))}([{items}])"
        what = "a view of an array" if kind is np.ndarray else f"an object of type {kind.__name__}"
        cure = "Return tensors, new arrays and numbers, alone or in tuples, lists and dicts."
        raise Untraceable(f"it returns or keeps {what}", cure)

    def _tensor(self, tensor: Tensor) -> str:
        code, alias, node = self.code, tensor._alias, CONSTANT
        if grad_mode.run(True, tensor._is_live):
            raise Untraceable(
                "it returns or keeps a tensor that could be differentiated later",
                "Call backward() inside it, call it under no_grad, or .detach() that tensor.",
            )
        if tensor.requires_grad:  # its graph has been freed, and so is all the same to its user
            node = record(tensor._node.op, (), (), NO_ARGS, Placeholder(tensor.shape, tensor.dtype))
            node.released, node.notes = True, NO_ARGS
        if alias and alias.path and alias.storage not in self.storages:
            whole = f"{code.name(wrap)}({self._output(alias.storage.array)})"
            self.storages[alias.storage] = code.assign(self.making, whole)
        if alias and (base := self.storages.get(alias.storage)):
            view = f"{code.name(_view)}({base}, {code.name(alias.steps())}, {code.name(node)})"
            t = code.assign(self.making, view)
        else:
            t = code.assign(
                self.making, f"{code.name(wrap)}({self._unshared(tensor)}, {code.name(node)})"
            )
            self.storages |= {alias.storage: t} if alias else {}
        if tensor._grad is not None:
            self.making.append(f"{t}.grad = {self._make(tensor._grad)}")
        if tensor.name is not None:
            self.making.append(f"{t}.name = {code.name(tensor.name)}")
        return t


def _view(base: Tensor, steps: Steps, node: Node) -> Tensor:
    view = base.detach()
    for op, args in steps:
        view = view._view(op, **args)
    view._node = node
    return view
