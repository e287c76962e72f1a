"""Turn a finished trace into one Python function: its guards, its native program, its effects."""

from typing import Any

import numpy as np

from minigrad.compiler.errors import SHARING, FirstUse, Miss, Stage, Untraceable, quote, too_large
from minigrad.compiler.lowering.ops import lower
from minigrad.compiler.tracing.effects import Effects
from minigrad.compiler.tracing.externals import ArrayArgument, External, overlap
from minigrad.compiler.tracing.reach import holds_members
from minigrad.compiler.tracing.tape import Entry, Ref
from minigrad.compiler.tracing.trace import Trace
from minigrad.compiler.tracing.watching import PRINT
from minigrad.nn.members import own_members
from minigrad.ops import memory
from minigrad.ops.op import observer
from minigrad.optim import LBFGS, lr_scheduler
from minigrad.tensors.random import generator
from minigrad.trees import leaves


def review(trace: Trace, result: Any) -> tuple[Effects, dict[Ref, str]]:
    """A call's effects and its inputs, or else raise the reason why it is no program.

    The stand-ins must still be where the call has put them.
    """
    _check_calls(trace)
    for contents in [*trace.reach.contents, *[before for before, _ in trace.nests]]:
        if contents.has_changed():
            raise FirstUse(f"it changes `{contents.miss.name}`", line=contents.miss.line)
    _guard_gradients(trace)
    _guard_state(trace)
    effects = observer.run(trace.tape, Effects, trace, result)
    inputs = _guard_inputs(trace)
    _guard_sharing(trace)
    _check_cost(trace)
    return effects, inputs


class Version:
    """A function as compiled for one set of guards. `run(args, kwargs)` may return a `Miss`."""

    def __init__(self, trace: Trace, effects: Effects, inputs: dict[Ref, str]) -> None:
        self.slots, self.uses, self.misses = list(trace.reach.slots.values()), 0, 0
        self.program = program = lower(trace.tape, list(inputs), [*effects.outputs.values()])
        code, body = trace.code, []
        self.guard_count = sum("return" in x for lines in code.guards.values() for x in lines)

        # The program writes to new arrays. Only if all its guards hold is anything changed.
        for variable, like in effects.outputs.items():
            body.append(f"{variable} = {code.call(np.empty, like.shape, code.name(like.dtype))}")
        streams = [f"{code.name(rng.bit_generator)}.state" for rng in trace.tape.generators]
        states = [code.assign(body, stream) for stream in streams]
        arrays = ", ".join([*inputs.values(), *effects.outputs, code.name(program.arena)])
        parts = " or ".join(code.call(part, "arrays") for part in program.parts)
        misses = {key: Miss(Stage.DATA, "", line) for key, line in program.guards.items()}
        body += [f"arrays = {arrays},", f"if failed := {parts or 0}:"]
        body += [f"    {stream} = {state}" for stream, state in zip(streams, states)]
        body += [f"    return {code.name(misses)}[failed]", *effects.making]
        if changes := [f"    {line}" for line in effects.changes]:  # Ctrl-C must not leave half.
            body += ["try:", *changes, "except KeyboardInterrupt:", *changes, "    raise"]
        self.run = code.build([*body, *effects.appends, f"return {effects.result}"])

    def __str__(self) -> str:
        kernels, guards, calls = self.program.kernels, self.program.guards, self.program.calls
        names = dict.fromkeys(x.miss.name for x in self.slots if x.miss.name.isidentifier())
        lines = [
            f"{kernels.total()} calls to {len(kernels)} kernels:",
            *[f"  {count} x {kernel}" for kernel, count in kernels.items()],
            f"{self.guard_count} guards on the arguments and on: {', '.join(names)}",
            f"{len(guards)} guards on data:",
            *map(quote, dict.fromkeys(guards.values())),
            f"{len(calls)} calls back into Python:",
            *[f"  {name}, at\n{quote(line)}" for name, line in dict.fromkeys(calls)],
        ]
        return "\n".join(lines)


def _check_calls(trace: Trace) -> None:
    """Raise if the function has called something that no program can repeat."""
    reach, has_run, scheduler = trace.reach, trace.watch.has_run, lr_scheduler.LRScheduler
    if reach.print_line and has_run(PRINT):
        raise Untraceable("it uses `print`", "Return values, and print outside.", reach.print_line)
    if trace.tape.refusal:
        raise trace.tape.refusal
    if any(id(rng) not in reach.found and rng is not generator() for rng in trace.tape.generators):
        raise Untraceable("it makes a Generator")
    for slot in reach.slots.values():
        if isinstance(slot.value, scheduler) and has_run(scheduler.step.__code__):
            raise Untraceable(f"it steps the scheduler `{slot.miss.name}`", line=slot.miss.line)
    if LBFGS in map(type, reach.optimizers) and has_run(LBFGS.step.__code__):
        raise Untraceable("it steps LBFGS", "Compile the closure, and call step outside.")


def _check_cost(trace: Trace) -> None:
    """Raise if guards and copies take longer than the eager call would. The figures are in ns."""
    costs, eager = {x.miss: x.cost for x in trace.reach.contents}, 20_000.0
    for x in trace.inputs:
        if x.alias.storage.private and (x.is_written or not x.ref.value.flags.c_contiguous):
            costs[x.miss] = x.alias.storage.array.nbytes // 20
    for op, inputs, *_ in trace.tape.entries:
        arrays = () if op.kind in ("move", "select", "write") else inputs
        eager += 500 + float(sum(np.prod(getattr(x, "shape", ())) for x in arrays))
    if sum(costs.values()) > eager:
        raise too_large(max(costs, key=costs.__getitem__))


def _guard_gradients(trace: Trace) -> None:
    """Each gradient that the call has not just dropped joins the inputs."""
    for x in trace.inputs:
        if type(x) is External and id(x.tensor) not in trace.dropped:
            trace.code.require(f"({x.variable}._grad is None) is {x.grad is None}", x.miss)
            if x.grad is not None:
                trace.code.require_same(f"{x.variable}._grad_state", x.grad_state, x.miss)
                trace.bind_tensor(f"{x.variable}._grad", x.miss.attribute("grad"), x.grad)


def _guard_state(trace: Trace) -> None:
    code, reach = trace.code, trace.reach
    for contents in reach.contents:
        contents.guard(code)
    for slot in reach.slots.values():
        # A sum can leave a float as it is, say if that is infinite, and so counts as a write.
        writes = {"write"} if type(slot.value) is int else {"write", "add"}
        is_read, may_write = "read" in slot.uses, bool(writes & slot.uses)
        if (slot.has_changed() or slot.identity in reach.changing) and trace.is_setting(slot):
            is_read, may_write = False, "write" in reach.uses["string", slot.key]
        # A write of the value that a slot has already would go unnoticed, so that is guarded.
        may_hide_write = may_write and not slot.has_changed()
        if may_hide_write or (is_read and not reach.is_variable(slot)):
            slot.guard(code)
        for x in leaves(slot.value) if may_hide_write else ():
            if id(x) in code.variables:  # It may have stored an input, as in `self.last = x`.
                code.require(f"{code.variables[id(x)]} is {code.name(x)}", SHARING)
    for slot in reach.unnamed if trace.watch.has_run(own_members.__code__) else ():
        code.require(f"not {code.call(holds_members, slot.source(code))}", slot.miss)


def _guard_inputs(trace: Trace) -> dict[Ref, str]:
    """Guard the form of all inputs. Return those that the program reads, with their variables."""
    code = trace.code
    for x in [x for x in trace.inputs if x.whole.is_used or x.is_written]:
        # A write goes through the storage, in which only this tensor's entries matter.
        if others := [y for y in trace.inputs if y.whole is x.whole and y is not x]:
            cause = f"it writes to memory that `{x.miss.name}` shares with `{others[0].miss.name}`"
            raise Untraceable(cause, "Use .clone() on one of them.", x.miss.line)
        if x.whole.is_used:
            x.ref.is_used, at = True, {"steps": x.alias.steps(), "at": (...,)}
            xs = [np.zeros(x.whole.shape, x.whole.dtype), x.ref]
            trace.tape.entries.insert(0, Entry(memory.write, xs, at, [x.whole], None, ("", 0)))
    inputs = {x.ref: x.guard(code) for x in trace.inputs}
    if ArrayArgument in map(type, trace.inputs):  # NumPy's code may raise where ours would not.
        code.require(f"{code.call(np.geterr)} == {np.geterr()}", Miss(Stage.STATE, "np.errstate"))
    for ref, variable, miss in trace.numbers:
        if ref.is_fixed:
            code.require_same(variable, ref.value, miss._replace(line=ref.line))
        if ref.is_used:  # A huge integer fails this guard.
            as_array = code.call(np.asarray, variable, code.name(ref.dtype))
            inputs[ref] = code.assign(code.guards[miss.stage], as_array)
    return {ref: variable for ref, variable in inputs.items() if ref.is_used}


def _guard_sharing(trace: Trace) -> None:
    """The program takes its inputs to be distinct, and those that it writes to share nothing."""
    code, found, distinct = trace.code, trace.reach.found | trace.owners, trace.code.distinct
    if ids := ", ".join(f"id({variable})" for variable in distinct):
        code.require(f"len({{{ids}}}.difference({code.name(found)})) == {len(distinct)}", SHARING)
    if written := [x.variable for x in trace.inputs if x.is_written]:
        tensors = [x for x in trace.inputs if type(x) is External]
        read = [x.variable for x in tensors if x.ref.is_used and not x.is_written]
        arrays = [x.variable for x in trace.inputs if type(x) is ArrayArgument]
        arrays += [code.name(x) for x in found.values() if type(x) is np.ndarray]
        test = code.call(overlap, *[f"[{', '.join(group)}]" for group in (written, read, arrays)])
        aliases = " is ".join(f"{t}._alias" for t in written)
        code.require(f"{aliases} is None or not {test}", SHARING)
