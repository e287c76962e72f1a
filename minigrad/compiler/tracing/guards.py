"""Turn all that a traced call rested on into checks."""

from __future__ import annotations

import numpy as np

from minigrad.compiler.errors import SHARING, Miss, Stage, Untraceable
from minigrad.compiler.tracing.code import is_same
from minigrad.compiler.tracing.externals import External, guard_array, overlap
from minigrad.compiler.tracing.reach import holds_members
from minigrad.compiler.tracing.tape import Entry, Ref
from minigrad.compiler.tracing.trace import Trace
from minigrad.nn.members import own_members
from minigrad.ops import memory
from minigrad.ops.op import ERROR_STATE
from minigrad.trees import leaves


def guard_state(trace: Trace) -> list[External]:
    """Guard the Python state, and give a variable to each tensor that matters. Return those."""
    code, reach, unchanged = trace.code, trace.reach, list[object]()
    for contents in reach.contents:
        contents.guard(code)
    for slot in reach.slots.values():
        # A write of the value that a slot has already would go unnoticed, so that is guarded.
        is_replaced = not is_same(slot.get(), slot.value)
        is_read, may_write = "read" in slot.uses, "write" in slot.uses
        if (is_replaced or slot.identity in reach.changing) and trace.is_setting(slot):
            is_read, may_write = False, "write" in reach.uses["string", slot.key]
        if (is_read and not reach.is_variable(slot)) or (may_write and not is_replaced):
            slot.guard(code)
        if may_write and not is_replaced:  # It may have stored an input, as in `self.last = x`.
            unchanged += leaves(slot.value)
    if trace.watch.has_run(own_members.__code__):
        for slot in reach.unnamed:
            code.require(f"not {code.name(holds_members)}({slot.source(code)})", slot.miss)

    externals = []
    for external, way in trace.ways:
        lines, source = code.guards[external.miss.stage], way or code.name(external.tensor)
        if isinstance(source, External):
            if id(source.tensor) in trace.dropped or not source.variable:
                continue
            state = f"{source.variable}._grad_state is {code.name(source.grad_state)}"
            code.require(f"{source.variable}._grad is not None and {state}", source.miss)
            source = code.assign(lines, f"{source.variable}._grad")
        if external.variable:
            code.require(f"{source} is {external.variable}", SHARING)
            continue
        external.variable = trace.variables[id(external.tensor)] = source
        externals.append(external)
        if external.grad is None and id(external.tensor) not in trace.dropped:
            code.require(f"{source}._grad is None", external.miss)
    for x in unchanged:
        if id(x) in trace.variables:
            code.require(f"{trace.variables[id(x)]} is {code.name(x)}", SHARING)
    return externals


def guard_inputs(trace: Trace, externals: list[External]) -> dict[Ref, str]:
    """Guard the form of all inputs. Return those that the program reads, with their variables."""
    code, arrays = trace.code, list(trace.arrays.values())
    for x in [x for x in (*externals, *arrays) if x.whole.is_used or x.is_written]:
        # A write goes through the storage, in which only this tensor's entries matter.
        if other := next((y for y in externals if y.storage is x.storage and y is not x), None):
            cause = f"it writes to memory that `{x.miss.name}` shares with `{other.miss.name}`"
            raise Untraceable(cause, "Use .clone() on one of them.", x.miss.line)
        if x.whole.is_used:
            x.ref.is_used, at = True, {"steps": x.alias.steps(), "at": (...,)}
            xs = [np.zeros(x.whole.shape, x.whole.dtype), x.ref]
            trace.tape.entries.insert(0, Entry(memory.write, xs, at, [x.whole], None, ("", 0)))
    inputs = {x.ref: x.guard(code) for x in externals}
    for x in arrays:
        inputs[x.ref] = a = guard_array(code, x.variable, x.ref, x.miss)
        code.guards[x.miss.stage].append(f"if not {a}.flags.aligned: {a} = {a}.copy()")
    if arrays:  # NumPy's own code may have been asked to raise where ours would not.
        is_one = f"{code.call(ERROR_STATE.get)} is {code.name(ERROR_STATE.get())}"
        is_equal = f"{code.call(np.geterr)} == {np.geterr()}"
        code.require(f"{is_one} or {is_equal}", Miss(Stage.STATE, "np.errstate"))
    for ref, variable, miss in trace.numbers:
        if ref.is_fixed:
            code.require_same(variable, ref.value, miss._replace(line=ref.line))
        if ref.is_used:  # A huge integer fails this guard.
            as_array = f"{code.name(np.asarray)}({variable}, {code.name(ref.dtype)})"
            inputs[ref] = code.assign(code.guards[miss.stage], as_array)
    _guard_sharing(trace, externals, arrays)
    return {ref: variable for ref, variable in inputs.items() if ref.is_used}


def _guard_sharing(trace: Trace, externals: list[External], arrays: list[External]) -> None:
    """The program takes its inputs to be distinct, and those that it writes to share nothing."""
    code = trace.code
    arriving = [x.variable for x in (*externals, *arrays) if x.variable not in code.objects]
    for variable in arriving:
        code.require(f"id({variable}) not in {code.name(trace.reach.found)}", SHARING)
    if len(arriving) > 1:
        code.require(f"len({{*map(id, [{', '.join(arriving)}])}}) == {len(arriving)}", SHARING)
    if written := [x for x in externals if x.is_written]:
        others = [x for x in externals if x.ref.is_used and not x.is_written]
        plain = [code.name(x) for x in trace.reach.found.values() if type(x) is np.ndarray]
        plain += [x.variable for x in arrays]

        ours, theirs = (", ".join(x.variable for x in group) for group in (written, others))
        test = f"{code.name(overlap)}([{ours}], [{theirs}], [{', '.join(plain)}])"
        aliases = " is ".join(f"{x.variable}._alias" for x in written)
        code.require(f"{aliases} is None or not {test}", SHARING)
