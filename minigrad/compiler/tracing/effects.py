"""What a traced call returned and changed, as lines of Python that do the same again."""

from __future__ import annotations

import collections
import types
from typing import Any

import numpy as np

from minigrad.arrays import Array, Float, NDArray
from minigrad.compiler.errors import FirstUse, Miss, Stage, Untraceable
from minigrad.compiler.tracing.code import is_plain, is_same
from minigrad.compiler.tracing.externals import External
from minigrad.compiler.tracing.numbers import Number
from minigrad.compiler.tracing.state import MISSING, Slot
from minigrad.compiler.tracing.trace import Trace
from minigrad.engine.memory import Placeholder
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops.memory import Steps
from minigrad.ops.op import NO_ARGS
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.memory.storage import Alias, Storage


class Effects:
    """Once the program has filled `outputs`, `making` builds new objects from them, `changes` and
    `appends` put them in place, and `result` is returned.
    """

    def __init__(self, trace: Trace, externals: list[External]) -> None:
        self.code, self.trace, self.known = trace.code, trace, dict(trace.variables)
        self.outputs: dict[str, Any] = {}
        self.making: list[str] = []
        self.changes: list[str] = []
        self.appends: list[str] = []
        given = collections.Counter(x.storage for x in [*externals, *trace.arrays.values()])
        # Each storage that outlasts the call, perhaps with a variable and window to take views of.
        self.storages: dict[Storage, tuple[str, Alias | None] | None] = dict.fromkeys(given)
        for x in externals:
            self.storages[x.storage] = (x.variable, x.alias) if given[x.storage] == 1 else None
        for slot in trace.reach.slots.values():
            if not is_same(value := slot.get(), slot.value):
                self._store(slot, value)
        self._append()
        for external in externals:
            self._note_changes(external)
        self.result = self._make(trace.result, Miss(Stage.STATE, "result"))

    def _store(self, slot: Slot, value: Any) -> None:
        trace, (_, name, line) = self.trace, slot.miss
        is_flag = type(value) in (bool, str, type(None))
        is_input = trace.reach.is_variable(slot) or trace.is_setting(slot)
        if type(slot.owner) is types.MappingProxyType or value is MISSING:
            raise FirstUse(f"it changes `{name}`", line=line)
        if "read" in slot.uses and not (is_flag or is_input):
            cause = f"it changes `{name}`, and also reads it"
            fix = "Change it outside the function and pass it in, or keep it in a tensor."
            raise FirstUse(cause, fix, line)
        made = self._make(value, slot.miss)
        self.changes.append(f"{slot.source(self.code, to_write=True)} = {made}")
        for contents, variable in trace.nests:  # It would have read the new value from that.
            if type(contents.item) is type(slot.owner):
                self.code.require(f"{variable} is not {self.code.name(slot.owner)}", slot.miss)

    def _append(self) -> None:
        """Repeat the appends to lists that the call does not read, whichever lists they are."""
        code, variables = self.code, dict[int, str]()
        for source, log, length, miss in self.trace.logs:
            if id(log) not in self.trace.reach.found:
                variable = code.assign(code.guards[miss.stage], source)
                is_unread = f"id({variable}) not in {code.name(self.trace.reach.found)}"
                code.require(f"type({variable}) is list and {is_unread}", miss)
                for key, other in variables.items():
                    code.require(f"({variable} is {other}) is {key == id(log)}", miss)
                is_first = variables.setdefault(id(log), variable) == variable
                if is_first and (new := [self._make(x, miss) for x in log[length:]]):
                    self.appends.append(f"{variable} += {', '.join(new)},")

    def _output(self, value: Any) -> str:
        self.outputs[variable := f"o{len(self.outputs)}"] = self.trace.tape.operand(value)
        return variable

    def _note_changes(self, external: External) -> None:
        tensor, t, miss = external.tensor, external.variable, external.miss
        node, old = tensor._current_node(), external.node
        has_graph = (node.op or old.op) and (node is not old or tensor._alias is not external.alias)
        is_alike = (tensor.shape, tensor.dtype) == (external.ref.shape, external.ref.dtype)
        if has_graph or not is_alike or node.notes.get("hooks") != external.hooks:
            cause = f"it gives `{miss.name}` a graph, a hook, or another shape or type"
            raise FirstUse(cause, "Work on a new tensor, or write under no_grad.", miss.line)
        if external.is_written:
            o = self._output(external.alias.window())
            self.changes += [f"if {t}._alias is None: {t}._value = {o}", f"else: {t}._replace({o})"]
        if tensor._alias is not external.alias:  # As by `.data = `.
            self.changes.append(f"{t}._value, {t}._alias = {self._unshared(tensor, miss)}, None")
        if node.requires_grad != old.requires_grad:
            self.changes.append(f"{t}.requires_grad = {node.requires_grad}")
        if tensor._grad is not external.grad or id(tensor) in self.trace.dropped:
            grad = self._make(tensor._grad, miss._replace(name=f"{miss.name}.grad"))
            self.changes.append(f"{t}._grad = {grad}")
        if tensor._grad is not None:
            self.changes.append(f"{t}._grad_state = {self.code.name(tensor._grad_state)}")

    def _unshared(self, tensor: Tensor, miss: Miss) -> str:
        """The output for a tensor's entries, which nothing else that lasts may share."""
        if tensor._alias:
            if tensor._alias.storage in self.storages:
                cause = f"`{miss.name}` ends up as a view of an input, or of another result"
                raise Untraceable(cause, "Make it a copy, with .clone() or .copy().", miss.line)
            self.storages[tensor._alias.storage] = None
        return self._output(tensor._array())

    def _make(self, value: Any, miss: Miss) -> str:
        """A variable that holds a value like this one."""
        if id(value) not in self.known:
            is_new = type(value) is Tensor
            made = self._tensor(value, miss) if is_new else self._expression(value, miss)
            self.known[id(value)] = made if is_new else self.code.assign(self.making, made)
        return self.known[id(value)]

    def _expression(self, value: Any, miss: Miss) -> str:
        code, kind = self.code, type(value)  # A stand-in passes `isinstance` as the real thing.
        if kind is Number:
            return self._output(value) + ("[()]" if isinstance(value, np.generic) else ".item()")
        if issubclass(kind, NDArray) and not value.tensor.requires_grad:
            suffix = {Array: "", Float: ".item()"}.get(kind, "[()]")
            return self._unshared(value.tensor, miss) + suffix
        if is_plain(value) or issubclass(kind, np.dtype) or id(value) in self.trace.reach.found:
            return code.name(value)
        if kind is np.ndarray and not value.dtype.hasobject and value.base is None:
            return code.call(np.copy, value.copy())
        if kind in (dict, collections.OrderedDict):
            pairs = [(self._make(k, miss), self._make(x, miss.item(k))) for k, x in value.items()]
            return f"{code.name(kind)}({{{', '.join(map(': '.join, pairs))}}})"
        if issubclass(kind, tuple) or kind is list:
            items = ", ".join(self._make(x, miss.item(i)) for i, x in enumerate(value))
            return f"{code.name(getattr(kind, '_make', kind))}([{items}])"
        what = "a view of an array" if kind is np.ndarray else f"a new {kind.__name__}"
        fix = "Return or keep tensors, new arrays and numbers, alone or in tuples, lists and dicts."
        raise FirstUse(f"`{miss.name}` is {what}", fix, miss.line)

    def _tensor(self, tensor: Tensor, miss: Miss) -> str:
        code, alias, node = self.code, tensor._alias, CONSTANT
        if grad_mode.run(True, tensor._is_live):
            ref = self.trace.tape.find(tensor._array())
            raise Untraceable(
                f"`{miss.name}` is a tensor that could be differentiated later",
                "If it never is, .detach() it, or call the function under no_grad. If it is, "
                "compile a function that also has that backward().",
                miss.line or (ref.line if ref else None),
            )
        if tensor.requires_grad:  # Its graph has been freed, and so is all the same to its user.
            node = record(tensor._node.op, (), (), NO_ARGS, Placeholder(tensor.shape, tensor.dtype))
            node.released, node.notes = True, {}
        if alias and alias.path and alias.storage not in self.storages:
            whole = f"{code.name(wrap)}({self._output(alias.storage.array)})"
            self.storages[alias.storage] = code.assign(self.making, whole), None
        if alias and (base := self.storages.get(alias.storage)):
            steps = code.name(alias.steps(base[1]))
            view = f"{code.name(_view)}({base[0]}, {steps}, {code.name(node)})"
            t = code.assign(self.making, view)
        else:
            entries = self._unshared(tensor, miss)
            t = code.assign(self.making, f"{code.name(wrap)}({entries}, {code.name(node)})")
            self.storages |= {alias.storage: (t, None)} if alias else {}
        if tensor._grad is not None:
            self.making.append(f"{t}.grad = {self._make(tensor._grad, miss)}")
        if tensor.name is not None:
            self.making.append(f"{t}.name = {code.name(tensor.name)}")
        return t


def _view(base: Tensor, steps: Steps, node: Node) -> Tensor:
    view = base.detach()
    for op, args in steps:
        view = view._view(op, **args)
    view._node = node
    return view
