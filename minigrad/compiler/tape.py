"""The observer that notes each op of a trace, and what that op was given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler.errors import Line, Untraceable
from minigrad.compiler.numbers import NUMBERS, Number, fix
from minigrad.ops import memory
from minigrad.ops.op import Args, Array, Op, Results, unobserved
from minigrad.trees import leaves, tree_map


class Entry(NamedTuple):
    """One op as it ran. Its values are known again by their `id`."""

    op: Op
    values: Sequence[Any]
    args: Args
    out: Any
    line: Line


def distinct(x: Any) -> Any:
    """An array or a NumPy scalar as a new object. An op may well return one of its inputs."""
    if isinstance(x, np.generic):  # of booleans there are only two
        return np.array(x) if type(x) is np.bool_ else np.array(x)[()]
    return x.view() if isinstance(x, np.ndarray) else x


def results_of(op: Op, out: Any) -> list[Any]:
    """The arrays or the `Number` that an op made. Any other answer went to Python."""
    if type(out) is Number:
        return [out]
    parts = out if type(out) is Results else [out]
    is_array = [isinstance(x, np.ndarray | np.generic) and type(x) is not np.bool_ for x in parts]
    return list(parts) if op.kind != "exit" and all(is_array) else []


class Tape:
    """What no input or random draw went into is a constant, and is not noted."""

    def __init__(self, line: Callable[[], Line]) -> None:
        self.line = line
        self.entries: list[Entry] = []
        # By `id`: each value that may differ in another call, and whether training makes it so.
        self.varying: dict[int, tuple[Any, bool]] = {}
        self.generators: dict[np.random.Generator, Any] = {}  # each with its state beforehand
        self.bytes_used = self.bytes_copied = 0
        self.is_open, self.unfinished = True, 0  # the number of ops that raised

    def add_input(self, value: Any, is_trained: bool = False) -> None:
        """Count an array or a `Number` as one that each call brings anew."""
        self.varying[id(value)] = value, is_trained

    def __call__(self, op: Op, values: Sequence[Array], args: Args) -> Any:
        args = tree_map(fix, args) if Number in map(type, leaves(args)) else args
        plain = [x.value if type(x) is Number else x for x in values]
        if op is memory.lend:
            cure = "Stay with tensors. In NumPy code, write np.stack([a, b]) for np.array([a, b])."
            raise Untraceable("it makes a plain NumPy array of a value that it was given", cure)
        if op is memory.substitute_type:
            cure = "Use float64, float32, int64 or bool."
            raise Untraceable(f"it computes with NumPy arrays of {args['dtype']}", cure)
        if op.kind == "write":  # each array on the tape must keep its values
            plain[0] = plain[0].copy()
            self.bytes_copied += plain[0].nbytes
        elif op.kind == "random":
            self.generators.setdefault(plain[0], plain[0].bit_generator.state)
        self.unfinished += 1
        out = unobserved(op, plain, args)
        self.unfinished -= 1
        if op is memory.item and id(values[0]) in self.varying and type(out) is not bool:
            out = Number(self, out)
        elif op.kind != "exit":
            parts = out if type(out) is Results else [out]
            if op.kind != "write":
                self.bytes_used += sum(
                    x.nbytes for x in parts if getattr(x, "base", x) is None and x is not None
                )
            out = Results(map(distinct, out)) if type(out) is Results else distinct(out)
        return self._note(op, values, args, out)

    def _note(self, op: Op, values: Sequence[Any], args: Args, out: Any) -> Any:
        found = [self.varying[id(x)][1] for x in values if id(x) in self.varying]
        if found or op.kind == "random":
            is_trained = any(found) or op.kind == "random"
            if op is memory.read and is_trained and np.result_type(out).kind != "b":
                raise Untraceable(
                    "it needs in plain Python a value that changes from call to call",
                    "Stay with tensors, also as indices, or return the value and use it outside.",
                )
            self.entries.append(Entry(op, values, args, out, self.line()))
            for x in results_of(op, out):
                self.add_input(x, is_trained)
        return out

    def calculate(self, op: Op, values: Sequence[Any]) -> Any:
        """Python's arithmetic on numbers. A comparison gives a real boolean, under a guard."""
        out = op.forward(*[x.value if type(x) is Number else x for x in values])
        if type(out) in (bool, np.bool_):
            return self._note(op, values, {}, out)
        if type(out) in NUMBERS and self.is_open and (type(out) is not int or abs(out) < 2**63):
            return self._note(op, values, {}, Number(self, out))
        return op.forward(*map(fix, values))

    def fix(self, x: Number) -> Any:
        """Its value, which later calls must then have too."""
        return self._note(memory.read, (x,), {}, x.value)

    def close(self) -> None:
        """Let go of the trace. A `Number` that a program still holds is a constant from now on."""
        self.entries, self.varying, self.is_open = [], {}, False
