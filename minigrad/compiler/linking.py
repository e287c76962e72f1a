"""Join a trace's guards, its native program and its effects into one Python function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.emitting.program import Program
from minigrad.compiler.errors import FirstUse, Miss, Stage, Untraceable, quote, too_large
from minigrad.compiler.lowering.ops import lower
from minigrad.compiler.tracing.effects import Effects
from minigrad.compiler.tracing.guards import guard_inputs, guard_state
from minigrad.compiler.tracing.tape import Ref
from minigrad.compiler.tracing.trace import MODES, Trace
from minigrad.compiler.tracing.watching import PRINT
from minigrad.ops.op import observer
from minigrad.optim.lbfgs import LBFGS
from minigrad.optim.lr_scheduler import LRScheduler
from minigrad.tensors.random import generator


class Version:
    """A function as compiled for one set of guards. `run(args, kwargs)` may return a `Miss`."""

    def __init__(self, trace: Trace, effects: Effects, inputs: dict[Ref, str]) -> None:
        self.program = lower(trace.tape, list(inputs), effects.outputs.values())
        _write_body(trace, effects, self.program, list(inputs.values()))
        self.run: Callable[[Any, Any], Any] = trace.code.build()
        self.slots, self.uses, self.misses = list(trace.reach.slots.values()), 0, 0
        self.guard_count = sum("return" in x for lines in trace.code.guards.values() for x in lines)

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


def review(trace: Trace) -> tuple[Effects, dict[Ref, str]]:
    """A finished call's effects and its inputs, or else raise the reason why it is no program."""
    reach, tape = trace.reach, trace.tape
    if reach.print_line and trace.watch.has_run(PRINT):
        raise Untraceable("it uses `print`", "Return values, and print outside.", reach.print_line)
    if tape.refusal:
        raise tape.refusal
    for name, get in MODES.items():
        if get() is not trace.modes[name]:
            raise Untraceable(f"it leaves {name} changed")
    if any(id(rng) not in reach.found and rng is not generator() for rng in tape.generators):
        raise Untraceable("it makes a Generator")
    for external in trace.arrays.values():
        if external.is_written:
            line = (tape.find(external.storage.array) or external.ref).line
            cause = f"it writes to the NumPy array `{external.miss.name}`"
            raise Untraceable(cause, "Write to a .copy() of it, or pass a tensor.", line)
    for slot in reach.slots.values():
        if isinstance(slot.value, LRScheduler) and trace.watch.has_run(LRScheduler.step.__code__):
            raise Untraceable(f"it steps the scheduler `{slot.miss.name}`", line=slot.miss.line)
    if LBFGS in map(type, reach.optimizers) and trace.watch.has_run(LBFGS.step.__code__):
        raise Untraceable("it steps LBFGS", "Compile the closure, and call step outside.")
    for contents in [*reach.contents, *[before for before, _ in trace.nests]]:
        if contents.has_changed():
            raise FirstUse(f"it changes `{contents.miss.name}`", line=contents.miss.line)
    externals = guard_state(trace)
    effects = observer.run(tape, Effects, trace, externals)
    inputs = guard_inputs(trace, externals)

    # Guards and copies may take longer than the eager call would. The figures are in ns.
    costs = {x.miss: x.cost for x in reach.contents}
    for x in [*externals, *trace.arrays.values()]:
        is_copied = x.storage.private and (x.is_written or not x.ref.value.flags.c_contiguous)
        costs[x.miss] = x.storage.array.nbytes // 20 if is_copied else 0
    if sum(costs.values()) > 20_000 + 500 * len(tape.entries) + tape.bytes_used // 10:
        raise too_large(max(costs, key=costs.__getitem__))
    return effects, inputs


def _write_body(trace: Trace, effects: Effects, program: Program, inputs: list[str]) -> None:
    """Run the program into new arrays. Only if all its guards hold is anything changed."""
    name, body = trace.code.name, trace.code.body
    for variable, like in effects.outputs.items():
        body.append(f"{variable} = {name(np.empty)}({like.shape}, {name(like.dtype)})")
    streams = [f"{name(rng.bit_generator)}.state" for rng in trace.tape.generators]
    states = [trace.code.assign(body, stream) for stream in streams]
    arrays = "".join(
        f"{variable}, " for variable in [*inputs, *effects.outputs, name(program.arena)]
    )
    misses = {key: Miss(Stage.DATA, "", line) for key, line in program.guards.items()}
    parts = " or ".join(f"{name(part)}(arrays)" for part in program.parts)
    body += [f"arrays = {arrays}", f"if failed := {parts or 0}:"]
    body += [f"    {stream} = {state}" for stream, state in zip(streams, states)]
    body += [f"    return {name(misses)}[failed]", *effects.making]
    if changes := [f"    {line}" for line in effects.changes]:  # Ctrl-C must not leave half.
        body += ["try:", *changes, "except KeyboardInterrupt:", *changes, "    raise"]
    body += [*effects.appends, f"return {effects.result}"]
    trace.code.name(program)  # It owns the memory that its machine code works in.
