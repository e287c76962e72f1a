"""Join a trace's guards, its native program and its effects into one Python function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.code import Code, Miss
from minigrad.compiler.effects import Effects
from minigrad.compiler.errors import Untraceable, quote
from minigrad.compiler.externals import External, guard_array, overlap
from minigrad.compiler.lowering import array_of, lower
from minigrad.compiler.program import Program
from minigrad.compiler.tracing import Trace


class Version:
    """A function as compiled for one set of guards. `run(args, kwargs)` may return a `Miss`."""

    def __init__(self, trace: Trace, effects: Effects) -> None:
        inputs = _guard_inputs(trace, effects)
        _check_worth(trace)
        self.program = lower(trace.tape, list(inputs.values()), effects.outputs.values())
        _write_body(trace, effects, self.program, list(inputs))
        trace.tape.close()
        self.run: Callable[[Any, Any], Any] = trace.code.build()
        self.slots, self.uses, self.misses = list(trace.state.slots.values()), 0, 0
        self.guard_count = sum(line.endswith("MISS") for line in trace.code.guards)

    def __str__(self) -> str:
        kernels, guards, calls = self.program.kernels, self.program.guards, self.program.calls
        names = dict.fromkeys(slot.name for slot in self.slots)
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


def _write_body(trace: Trace, effects: Effects, program: Program, inputs: list[str]) -> None:
    """Run the program into new arrays. Only if all its guards hold is anything changed."""
    name, body = trace.code.name, trace.code.body
    for variable, value in effects.outputs.items():
        like = array_of(value)
        body.append(f"{variable} = {name(np.empty)}({like.shape}, {name(like.dtype)})")
    streams = [f"{name(rng.bit_generator)}.state" for rng in trace.tape.generators]
    states = [trace.code.assign(body, stream) for stream in streams]
    arrays = "".join(f"{variable}, " for variable in [*inputs, *effects.outputs])
    body.append(f"if failed := {name(program.run)}(({arrays})):")
    body += [f"    {stream} = {state}" for stream, state in zip(streams, states)]
    body += [f"    return {name(Miss)}({name(program.guards)}[failed])", *effects.making]
    if changes := [f"    {line}" for line in effects.changes]:  # Ctrl-C must not leave half
        body += ["try:", *changes, "except KeyboardInterrupt:", *changes, "    raise"]
    body.append(f"return {effects.result}")


def _guard_inputs(trace: Trace, effects: Effects) -> dict[str, Any]:
    """Add the guards on all inputs. Return those that the program reads, by their variables."""
    code, read = trace.code, []
    inputs: dict[str, Any] = {}
    used = {id(x) for entry in trace.tape.entries for x in entry.values}
    used.update(map(id, effects.outputs.values()))
    for external in trace.externals.values():
        is_read = id(external.array) in used
        if is_read or not external.is_grad or external in effects.changed:
            variable = external.guard(code, is_read)
            read.append(external)
            inputs |= {variable: external.array} if is_read else {}
    arrays = [code.name(array) for array, _, _ in trace.state.arrays]
    if trace.arrays:  # NumPy's own code may have been asked to raise where ours would not
        code.require(f"{code.call(np.geterr)} == {np.geterr()}")
    for _, external in trace.arrays:
        arrays.append(external.variable)
        variable = code.assign(code.guards, external.variable)
        guard_array(code, variable, external.array, is_read=True)
        code.guards.append(f"if not {variable}.flags.aligned: {variable} = {variable}.copy()")
        inputs[variable] = external.array
    for number, variable in trace.numbers:
        dtype = code.name(np.asarray(number.value).dtype)  # a huge integer fails this guard
        inputs[code.assign(code.guards, f"{code.name(np.asarray)}({variable}, {dtype})")] = number
    _guard_aliasing(code, effects, read, arrays)
    return inputs


def _guard_aliasing(code: Code, effects: Effects, read: list[External], arrays: list[str]) -> None:
    """The program takes its tensors to be distinct, and those that it writes to share nothing."""

    def listed(externals: list[External]) -> str:
        return f"[{', '.join(external.variable for external in externals)}]"

    arriving = [external for external in read if external.variable not in code.objects]
    fixed = code.name({id(external.tensor) for external in read if external not in arriving})
    for external in arriving:
        code.require(f"id({external.variable}) not in {fixed}")
    if len(arriving) > 1:
        code.require(f"len({{*map(id, {listed(arriving)})}}) == {len(arriving)}")
    if written := effects.written:
        others = [external for external in read if external not in written]
        test = f"{code.name(overlap)}({listed(written)}, {listed(others)}, [{', '.join(arrays)}])"
        aliases = " is ".join(f"{external.variable}._alias" for external in written)
        code.require(f"{aliases} is None or not {test}")


def _check_worth(trace: Trace) -> None:
    """Refuse a program whose guards and copies would take longer than the eager call. In ns."""
    state, tape = trace.state, trace.tape
    cost = 30 * (len(trace.code.guards) + sum(len(saved) for _, saved, _, _ in state.containers))
    cost += (tape.bytes_copied + sum(array.nbytes for array, _, _ in state.arrays)) // 20
    if cost > 20_000 + 500 * len(tape.entries) + tape.bytes_used // 10:
        raise Untraceable(
            "it would spend more on checking or copying large lists and arrays than it could save",
            "Pass it a batch, or keep the data in a tensor that it only reads.",
        )
