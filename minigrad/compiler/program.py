"""A program ready to run: memory for its steps, and a table of calls to their kernels."""

from __future__ import annotations

import collections
import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler import fusion, jit
from minigrad.compiler.errors import Line, Untraceable
from minigrad.compiler.fusion import Place, Step
from minigrad.compiler.primitives import Expr
from minigrad.ops.op import Array


class Call(NamedTuple):
    """An op that is left to Python. `function` returns its arrays, or None if a guard fails."""

    name: str
    function: Callable[..., Sequence[Array] | None]
    results: list[Expr]
    line: Line


def _in_place(steps: list[Step], given: set[Expr]) -> tuple[list[Step], dict[Expr, Expr]]:
    """Let a store take over the memory of what it stores into, if nothing reads that any more."""
    last = {place.expr: step for step in steps for place in step.places}
    kept, heirs = [], {}
    for step in steps:
        old = step.expr.inputs[0] if step.expr.kind == "store" else None
        is_first = not kept or kept[-1].expr is not step.expr
        is_spare = old and last.get(old) is step and old.kind != "constant" and old not in given
        if is_first and is_spare and step.places[-1].expr is old and not step.kernel.combine:  # type: ignore[union-attr]
            heirs[old] = step.expr
        else:
            kept.append(step)
    for old in reversed(heirs):
        heirs[old] = heirs.get(heirs[old], heirs[old])
    return kept, heirs


class Program:
    """`run(arrays)` takes the inputs and then empty outputs. It returns None, or else the line of
    a guard that failed. It works in memory of its own, so only one call may run at a time.
    """

    def __init__(self, inputs: list[Expr], outputs: list[Expr], effects: list[Expr]) -> None:
        given = [*inputs, *outputs]
        steps, heirs = _in_place(list(fusion.steps([*outputs, *effects])), set(given))
        self.locations = {expr: (i, 0) for i, expr in enumerate(given)}  # buffer and offset
        self._allocate(steps, heirs, len(given))
        self.buffers = np.full(len(given) + 1, self.arena.ctypes.data)
        self.kernels = collections.Counter(step.kernel for step in steps if step.kernel)

        addresses, cells, starts = jit.addresses(self.kernels), [], [0]
        for step in steps:
            if step.kernel:
                cells += [
                    addresses[step.kernel],
                    *[n for p in step.places for n in self._locate(p)],
                ]
            starts.append(len(cells))
        self.table = np.array(cells, np.int64)
        rows = [self.table.ctypes.data + 8 * start for start in starts]
        self.guards = {row: s.expr.detail for row, s in zip(rows, steps) if s.expr.kind == "guard"}
        self._check(steps, rows, given)

        # Native code runs from one call into Python to the next.
        self.calls = [step.expr.detail[::3] for step in steps if not step.kernel]
        self.parts: list[Callable[[tuple[Array, ...]], Any]] = []
        start, count = rows[0], len(given)
        for step, row in zip([*steps, None], rows):
            if step and step.kernel:
                continue
            if row != start:
                self.parts.append(self._native(start, row, count))
                start, count = row, 0
            if step:
                self.parts.append(self._python(step))
        self.run = (
            self.parts[0] if len(self.parts) == 1 else functools.partial(_in_turn, self.parts)
        )
        del self.locations  # it holds all the arrays of the trace

    def _allocate(self, steps: list[Step], heirs: dict[Expr, Expr], arena: int) -> None:
        """Give each expression its place in the arena, which it hands on after its last use."""
        uses = []
        for step in steps:
            results = [] if step.kernel else step.expr.detail.results
            exprs = [*results, *[place.expr for place in step.places]]
            uses.append(dict.fromkeys(heirs.get(expr, expr) for expr in exprs))
        last = {expr: i for i, exprs in enumerate(uses) for expr in exprs}
        free, top = collections.defaultdict(list), 0
        for i, exprs in enumerate(uses):
            for expr in exprs:
                size = expr.value.nbytes
                if expr in self.locations:
                    continue
                if free[size] and expr.kind != "constant":
                    self.locations[expr] = free[size].pop()
                else:
                    top += -top % (64 if size >= 64 else 8)
                    self.locations[expr], top = (arena, top), top + size
            for expr in exprs:
                if last[expr] == i and self.locations[expr][0] == arena and expr.kind != "constant":
                    free[expr.value.nbytes].append(self.locations[expr])
        self.locations |= {old: self.locations[heir] for old, heir in heirs.items()}
        memory = np.zeros(top + 64, np.uint8)
        self.arena = memory[-memory.ctypes.data % 64 :]
        for expr in last:
            if expr.kind == "constant":
                self._finder(fusion.place_of(expr), arena)(())[...] = expr.value

    def _locate(self, place: Place) -> tuple[int, int]:
        buffer, offset = self.locations[place.expr]
        return buffer, offset + place.layout.offset * place.expr.value.itemsize

    def _finder(self, place: Place, arena: int) -> Callable[[Sequence[Array]], Array]:
        """A function from a run's arrays to a NumPy view of a place."""
        (buffer, offset), dtype = self._locate(place), place.expr.value.dtype
        shape, strides = place.layout.shape, [n * dtype.itemsize for n in place.layout.strides]
        if buffer != arena and math.prod(shape):
            return lambda arrays: np.ndarray(shape, dtype, arrays[buffer], offset, strides)
        view = np.ndarray(shape, dtype, self.arena, offset * (buffer == arena), strides)
        return lambda arrays: view

    def _native(self, start: int, stop: int, count: int) -> Callable[[tuple[Array, ...]], int]:
        job = (ctypes.c_int64 * 4)(self.buffers.ctypes.data, start, stop, count)
        return functools.partial(jit.runner(), ctypes.cast(job, ctypes.c_void_p))

    def _python(self, step: Step) -> Callable[[tuple[Array, ...]], int]:
        call, arena = step.expr.detail, len(self.buffers) - 1
        function, failure = call.function, -1 - len(self.guards)
        sources = [self._finder(place, arena) for place in step.places]
        targets = [self._finder(fusion.place_of(expr), arena) for expr in call.results]
        self.guards[failure] = call.line

        def run(arrays: tuple[Array, ...]) -> int:
            if (results := function(*[source(arrays) for source in sources])) is None:
                return failure
            for target, result in zip(targets, results):
                target(arrays)[...] = result
            return 0

        return run

    def _check(self, steps: list[Step], rows: list[int], given: list[Expr]) -> None:
        """Run each step on the values of the trace, and compare. Rounding then cannot add up."""
        arrays = tuple(
            np.array(x.value, order="C") if x.kind != "input" else np.asarray(x.value, order="C")
            for x in given
        )
        job = (ctypes.c_int64 * 4)(self.buffers.ctypes.data, 0, 0, len(given))
        for step, following, start, stop in zip(steps, [*steps[1:], None], rows, rows[1:]):
            expr, job[1], job[2] = step.expr, start, stop
            is_right, job[3] = not jit.runner()(job, arrays), 0
            is_whole = (
                expr.is_final
                and expr.kind != "guard"
                and not (following and following.expr is expr)
            )
            for x in expr.detail.results if not step.kernel else [expr] * is_whole:
                found = self._finder(Place(x, fusion.contiguous(x.value.shape)), len(given))(arrays)
                if found.tobytes() != x.value.tobytes():
                    is_right = is_right and (not step.kernel or _is_close(found, step))
                    found[...] = x.value
            if not is_right:
                raise Untraceable(
                    f"its kernel `{step.kernel}` does not give what NumPy gave",
                    "That is a fault in minigrad: please report it.",
                )


def _in_turn(parts: Sequence[Callable[[Any], int]], arrays: tuple[Array, ...]) -> int:
    for part in parts:
        if failure := part(arrays):
            return failure
    return 0


def _is_close(found: Array, step: Step) -> bool:
    """Whether a result is right but for rounding, which in a sum goes by the size of its terms."""
    expected = step.expr.value
    if expected.dtype.kind != "f":
        return False
    sizes = [float(np.abs(x.value).max(initial=0)) for x in step.expr.inputs]
    scale = math.prod(sizes) if step.expr.kind == "ufunc" else max(sizes)
    tolerance = float(np.finfo(expected.dtype).eps) ** 0.5
    return not math.isfinite(scale) or np.allclose(
        found, expected, tolerance, tolerance * scale, True
    )
