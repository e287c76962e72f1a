"""A program ready to run: a table of calls to kernels, with calls into Python between them."""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.compiler.emitting import fusion, jit
from minigrad.compiler.emitting.buffers import Buffers
from minigrad.compiler.emitting.fusion import Step, memory_of
from minigrad.compiler.emitting.primitives import Expr, Graph
from minigrad.compiler.errors import Line, Untraceable
from minigrad.ops.op import Array

Part: TypeAlias = Callable[[tuple[Array, ...]], int]


class Call(NamedTuple):
    """An op that is left to Python. `function` returns its arrays, or None if a guard fails."""

    name: str
    line: Line
    function: Callable[..., Sequence[Array] | None]
    results: list[Expr]


class Program:
    """`run(arrays)` takes the inputs and then empty outputs, and returns 0 or a key of `guards`.

    It works in memory of its own, so only one call may run at a time.
    """

    def __init__(self, inputs: list[Expr], outputs: list[Expr], graph: Graph) -> None:
        buffers = Buffers(list(fusion.steps([*outputs, *graph.effects])), [*inputs, *outputs])
        steps, self.arena = buffers.steps, buffers.arena
        self.pointers = np.full(buffers.count + 1, self.arena.ctypes.data)
        self.kernels = collections.Counter(step.kernel for step in steps if step.kernel)
        self.calls = [step.expr.detail[:2] for step in steps if not step.kernel]

        self.engines = jit.engines(self.kernels)
        code = {kernel: engine.addresses[kernel] for kernel, engine in self.engines.items()}
        rows = [_row(code[s.kernel], s, buffers) if s.kernel else [] for s in steps]
        self.table = np.array(list(itertools.chain(*rows)), np.int64)
        sizes = [8 * len(row) for row in rows]
        starts = list(itertools.accumulate(sizes, initial=self.table.ctypes.data))
        self.guards = {at: s.expr.detail for at, s in zip(starts, steps) if s.expr.kind == "guard"}
        arrays = [np.asarray(x.value, order="C") for x in inputs]
        arrays += [np.zeros(x.value.shape, x.value.dtype) for x in outputs]
        self._check(buffers, starts, tuple(arrays), graph.checked)

        parts: list[Part] = []
        start, count = starts[0], buffers.count  # the first stretch takes the arrays' addresses
        for step, stop in zip([*steps, None], starts):
            if not (step and step.kernel):
                if stop != start:
                    parts.append(self._native(start, stop, count))
                    start, count = stop, 0
                parts += [self._python(step, buffers)] if step else []
        self.run: Part = parts[0] if len(parts) == 1 else functools.partial(_in_turn, parts)

    def _native(self, start: int, stop: int, count: int) -> Part:
        job = (ctypes.c_int64 * 4)(self.pointers.ctypes.data, start, stop, count)
        return functools.partial(jit.runner(), ctypes.cast(job, ctypes.c_void_p))

    def _python(self, step: Step, buffers: Buffers) -> Part:
        _, line, function, results = step.expr.detail
        sources = list(map(buffers.finder, step.places))
        targets = [buffers.finder(memory_of(expr)) for expr in results]
        self.guards[failure := -1 - len(self.guards)] = line

        def run(arrays: tuple[Array, ...]) -> int:
            if (found := function(*[source(arrays) for source in sources])) is None:
                return failure
            for target, array in zip(targets, found):
                target(arrays)[...] = array
            return 0

        return run

    def _check(self, buffers: Buffers, starts: list[int], arrays: Any, last: int) -> None:
        """Run each kernel on the values of the trace, and compare. So rounding cannot add up."""
        run, job = jit.runner(), (ctypes.c_int64 * 4)(self.pointers.ctypes.data, 0, 0, len(arrays))
        for step, job[1], job[2] in zip(buffers.steps, starts, starts[1:]):
            results = [] if step.kernel else step.expr.detail.results
            if max(x.order for x in (step.expr, *results)) > last:
                return
            is_right, job[3], expr = not run(job, arrays), 0, step.expr
            is_done = expr.is_known and expr.kind != "guard" and not step.is_first_half
            for x in [expr] * is_done if step.kernel else results:
                found = buffers.finder(memory_of(x))(arrays)
                if found.tobytes() != x.value.tobytes():
                    is_right = is_right and (not step.kernel or _is_close(found, x))
                    found[...] = x.value
            if not is_right:
                cause = f"its kernel `{step.kernel}` does not give what NumPy gave"
                raise Untraceable(cause, "That is a fault in minigrad: please report it.")


def _row(address: int, step: Step, buffers: Buffers) -> list[int]:
    return [address, *itertools.chain(*map(buffers.locate, step.places))]


def _in_turn(parts: Sequence[Part], arrays: Any) -> int:
    for part in parts:
        if failure := part(arrays):
            return failure
    return 0


def _is_close(found: Array, expr: Expr) -> bool:
    """Whether a result is right but for rounding, which in a sum goes by the size of its terms."""
    if found.dtype.kind != "f":
        return False
    terms = [x.value[np.isfinite(x.value)] for x in expr.inputs if x.value.dtype.kind == "f"]
    sizes = [float(np.abs(x).max(initial=0)) for x in terms]
    scale = math.prod(sizes) if expr.kind == "ufunc" else max(sizes, default=0)
    tolerance = float(np.finfo(found.dtype).eps) ** 0.5
    return bool(np.allclose(found, expr.value, tolerance, tolerance * scale, equal_nan=True))
