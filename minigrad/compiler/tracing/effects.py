"""What a traced call returned and changed, as lines of Python that do the same again."""

import collections
import types
from typing import Any

import numpy as np

from minigrad.arrays import Array, Float, NDArray
from minigrad.compiler.errors import FirstUse, Miss, Stage, Untraceable
from minigrad.compiler.tracing.externals import External
from minigrad.compiler.tracing.state import MISSING, Slot, is_plain
from minigrad.compiler.tracing.tape import Number
from minigrad.compiler.tracing.trace import Trace
from minigrad.engine.memory import Placeholder
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.tensors import Tensor, enable_grad, wrap


class Effects:
    """Once the program has filled `outputs`, `making` builds new objects from them, `changes` and
    `appends` put them in place, and `result` is returned.
    """

    def __init__(self, trace: Trace, result: Any) -> None:
        self.code, self.trace = trace.code, trace
        self.outputs: dict[str, Any] = {}
        self.making, self.changes, self.appends = list[str](), list[str](), list[str]()
        # Each storage that outlasts the call, perhaps with a variable and window to take views of.
        self.storages: dict[Any, tuple[str, Any] | None] = {}
        for x in trace.inputs:
            is_alone = x.alias.storage not in self.storages and type(x) is External
            self.storages[x.alias.storage] = (x.variable, x.alias) if is_alone else None
        for slot in filter(Slot.has_changed, trace.reach.slots.values()):
            self._store(slot, slot.get())
        for source, log, length, miss in trace.logs:
            if log[length:] and (variable := self.code.distinct_variable(log, source, miss)):
                self.code.require(f"type({variable}) is list", miss)
                items = ", ".join(self._make(x, miss) for x in log[length:])
                self.appends.append(f"{variable} += {items},")
        for external in trace.inputs:
            if type(external) is External:
                self._note_changes(external)
            elif external.is_written:
                line = (trace.tape.find(external.alias.storage.array) or external.ref).line
                cause = f"it writes to the NumPy array `{external.miss.name}`"
                raise Untraceable(cause, "Write to a .copy() of it, or pass a tensor.", line)
        self.result = self._make(result, Miss(Stage.STATE, "result"))

    def _store(self, slot: Slot, value: Any) -> None:
        trace, (_, name, line) = self.trace, slot.miss
        is_flag = type(value) in (bool, str, type(None))
        is_input = trace.reach.is_variable(slot) or trace.is_setting(slot)
        if type(slot.owner) is types.MappingProxyType or value is MISSING:
            raise FirstUse(f"it changes `{name}`", line=line)
        if slot.uses == {"add"} and (total := self._total(slot, value)) is not None:
            value = total
        elif slot.uses & {"read", "add"} and not (is_flag or is_input):
            cause = f"it changes `{name}`, and also reads it"
            fix = "Change it outside the function and pass it in, or keep it in a tensor."
            raise FirstUse(cause, fix, line)
        made = self._make(value, slot.miss)
        self.changes.append(f"{slot.source(self.code, to_write=True)} = {made}")

    def _total(self, slot: Slot, value: Any) -> Any:
        """A running total's new value, made from an input that takes the place of the old one."""
        tape = self.trace.tape
        old = self.trace.bind_input(slot.source(self.code), slot.miss, slot.value)
        if type(value) is int:
            return old + (value - slot.value)
        sums, term = {x: entry for entry in tape.entries for x in entry.results}, tape.find(value)
        while term in sums and sums[term].op.name == "add":
            term = (operands := sums[term].inputs)[0]
            if term is slot.value:
                operands[0] = tape.operand(old)
                return value
        return None

    def _output(self, value: Any) -> str:
        self.outputs[variable := f"o{len(self.outputs)}"] = self.trace.tape.operand(value)
        return variable

    def _note_changes(self, external: External) -> None:
        tensor, t, miss = external.tensor, external.variable, external.miss
        node, old = tensor._current_node(), external.node
        has_graph = (node.op or old.op) and (node is not old or tensor._alias is not external.alias)
        # One freed graph is as good as another, as in `total += loss` after the backward pass.
        is_freed = node.op and old.op and not (external.was_live or enable_grad(tensor._is_live)())
        is_alike = (tensor.shape, tensor.dtype) == (external.ref.shape, external.ref.dtype)
        has_new_hook = node.notes.get("hooks") != external.hooks
        if (has_graph and not is_freed) or has_new_hook or not is_alike:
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
            self.changes.append(f"{t}._grad = {self._make(tensor._grad, miss.attribute('grad'))}")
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
        known = self.code.variables
        if id(value) not in known:
            known[id(value)] = self.code.assign(self.making, self._expression(value, miss))
        return known[id(value)]

    def _expression(self, value: Any, miss: Miss) -> str:
        code, kind = self.code, type(value)  # A stand-in passes `isinstance` as the real thing.
        if kind is Tensor:
            return self._tensor(value, miss)
        if kind is Number:
            return self._output(value) + ("[()]" if isinstance(value, np.generic) else ".item()")
        if issubclass(kind, NDArray) and not value.tensor.requires_grad:
            suffix = {Array: "", Float: ".item()"}.get(kind, "[()]")
            return self._unshared(value.tensor, miss) + suffix
        if is_plain(value) or issubclass(kind, np.dtype) or id(value) in self.trace.reach.found:
            return code.name(value)
        if kind is np.ndarray and not value.dtype.hasobject and value.base is None:
            return code.call(np.copy, code.name(value.copy()))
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
        if enable_grad(tensor._is_live)():
            ref = self.trace.tape.find(tensor._array())
            cause = f"`{miss.name}` is a tensor that could be differentiated later"
            fix = "If it never is, .detach() it, or call the function under no_grad. If it is, "
            fix += "compile a function that also has that backward()."
            raise Untraceable(cause, fix, miss.line or (ref.line if ref else None))
        if tensor.requires_grad:  # Its graph has been freed, and so is all the same to its user.
            node = record(tensor._node.op, (), (), {}, Placeholder(tensor.shape, tensor.dtype))
            node.released, node.notes = True, {}
        if alias and alias.path and alias.storage not in self.storages:
            whole = code.call(wrap, self._output(alias.storage.array))
            self.storages[alias.storage] = code.assign(self.making, whole), None
        if alias and (base := self.storages.get(alias.storage)):
            steps = code.name(alias.steps(base[1]))
            t = code.assign(self.making, code.call(_view, base[0], steps, code.name(node)))
        else:
            entries = self._unshared(tensor, miss)
            t = code.assign(self.making, code.call(wrap, entries, code.name(node)))
            self.storages |= {alias.storage: (t, None)} if alias else {}
        if tensor._grad is not None:
            self.making.append(f"{t}.grad = {self._make(tensor._grad, miss)}")
        if tensor.name is not None:
            self.making.append(f"{t}.name = {code.name(tensor.name)}")
        return t


def _view(base: Tensor, steps: list[Any], node: Node) -> Tensor:
    view = base.detach()
    for op, args in steps:
        view = view._view(op, **args)
    view._node = node
    return view
