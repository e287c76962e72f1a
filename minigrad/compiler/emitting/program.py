"""A program ready to run: its memory, tables of calls to kernels, and calls into Python."""

import collections
import ctypes
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.compiler.emitting import jit
from minigrad.compiler.emitting.fusion import Place, Step, memory_of, schedule
from minigrad.compiler.emitting.primitives import Expr, Graph
from minigrad.compiler.errors import Line

Part: TypeAlias = Callable[[tuple[np.ndarray, ...]], int]

# It keeps the GIL, as NumPy's loops may need it.
_KERNEL = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object)


class PythonCall(NamedTuple):
    """An op that is left to Python. `function` returns its arrays, or None if a guard fails."""

    name: str
    line: Line
    function: Callable[..., list[np.ndarray] | None]
    results: list[Expr]


class Buffers:
    """Where each expression lives: in one of the `given` arrays, or in the arena, which comes last.

    `steps` are those that it was made for, less the copies that it has made needless.
    """

    def __init__(self, steps: list[Step], given: list[Expr]) -> None:
        self.locations = {expr: (i, 0) for i, expr in enumerate(given)}  # buffer and offset
        heirs = self._store_in_place(steps)
        memory = np.zeros(self._allocate(heirs, len(given)) + 64, np.uint8)
        self.arena = memory[-memory.ctypes.data % 64 :]
        self.locations |= {old: self.locations[heir] for old, heir in heirs.items()}

    def _store_in_place(self, steps: list[Step]) -> dict[Expr, Expr]:
        """A store first copies what it stores into. At that one's last use, it inherits instead."""
        last = {place.expr: step for step in steps for place in step.places}
        self.steps, heirs = [], {}
        for step in steps:
            old = step.expr.inputs[0] if step.is_first_half else None
            is_temporary = old and old.kind != "constant" and old not in self.locations
            if old and is_temporary and last.get(old) is step:
                heirs[old] = step.expr
            else:
                self.steps.append(step)
        for old in reversed(heirs):
            heirs[old] = heirs.get(heirs[old], heirs[old])
        return heirs

    def _allocate(self, heirs: dict[Expr, Expr], arena: int) -> int:
        """Give each expression a place, which it hands on after its last use. Return the size."""
        uses = [dict.fromkeys(heirs.get(x.expr, x.expr) for x in s.places) for s in self.steps]
        last = {expr: i for i, exprs in enumerate(uses) for expr in exprs}
        free: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)  # by size
        top = 0
        for i, exprs in enumerate(uses):
            for expr in [expr for expr in exprs if expr not in self.locations]:
                size = expr.value.nbytes
                if free[size] and expr.kind != "constant":
                    self.locations[expr] = free[size].pop()
                else:
                    top += -top % (64 if size >= 64 else 8)
                    self.locations[expr], top = (arena, top), top + size
            for expr in exprs:
                is_temporary = self.locations[expr][0] == arena and expr.kind != "constant"
                if is_temporary and last[expr] == i:
                    free[expr.value.nbytes].append(self.locations[expr])
        return top

    def locate(self, place: Place) -> tuple[int, int]:
        """The number of a place's buffer, and its offset there in bytes."""
        buffer, offset = self.locations[place.expr]
        return buffer, offset + place.layout.offset * place.expr.value.itemsize

    def finder(self, place: Place) -> Callable[[Any], np.ndarray]:
        """A function from the given arrays and the arena to a NumPy view of a place."""
        (buffer, offset), dtype = self.locate(place), place.expr.value.dtype
        shape, strides = place.layout.shape, [n * dtype.itemsize for n in place.layout.strides]
        return lambda arrays: np.ndarray(shape, dtype, arrays[buffer], offset, strides)


class Program:
    """Each of its `parts` in turn takes the inputs, empty outputs and the arena, in one tuple.

    It returns 0, or else a key of `guards`. As there is one arena, only one call may run at a time.
    """

    def __init__(self, inputs: list[Expr], outputs: list[Expr], graph: Graph) -> None:
        steps = schedule(graph.exprs, [*outputs, *graph.effects])
        buffers = Buffers(list(steps), [*inputs, *outputs])
        self.arena, self.parts = buffers.arena, list[Part]()
        self.kernels = collections.Counter(step.kernel for step in buffers.steps if step.kernel)
        self.calls = [x.detail[:2] for x in graph.effects if x.kind == "call"]
        self.guards = {x.order: getattr(x.detail, "line", x.detail) for x in graph.effects}
        self.engines = jit.engines(self.kernels)
        for is_native, group in itertools.groupby(buffers.steps, lambda step: bool(step.kernel)):
            if is_native:
                self.parts.append(self._native(list(group), buffers))
            else:
                self.parts += [_python(step, buffers) for step in group]
        arrays = [x.value for x in inputs] + [np.zeros_like(x.value, order="C") for x in outputs]
        for expr in [expr for expr in buffers.locations if expr.kind == "constant"]:
            buffers.finder(memory_of(expr))((*arrays, self.arena))[...] = expr.value
        self._check(buffers, (*arrays, self.arena), graph.checked)

    def _native(self, steps: list[Step], buffers: Buffers) -> Part:
        """A table with a row for each step."""
        words = []
        for step in steps:
            engine = self.engines[step.kernel]
            words.append(engine.addresses[step.kernel])
            words += itertools.chain(*map(buffers.locate, step.places))
            words += [step.expr.order] if step.expr.kind == "guard" else []
        table = np.array([*words, engine.end], np.int64)
        return functools.partial(_KERNEL(words[0]), table.ctypes.data_as(ctypes.c_void_p))

    def _check(self, buffers: Buffers, arrays: tuple[np.ndarray, ...], last: int) -> None:
        """Run each kernel on the values of the trace, and compare. So rounding cannot add up."""
        for step in buffers.steps:
            made = [step.expr] if step.kernel else step.expr.detail.results
            if any(x.order > last for x in (step.expr, *made)):
                return
            is_right = not step.kernel or self._native([step], buffers)(arrays) == 0
            for x in made:
                if x.is_known and not step.is_first_half:
                    found = buffers.finder(memory_of(x))(arrays)
                    is_right = is_right and (not step.kernel or _is_close(found, x))
                    found[...] = x.value
            if not is_right:
                raise RuntimeError(f"the kernel `{step.kernel}` does not give what NumPy gave")


def _python(step: Step, buffers: Buffers) -> Part:
    (_, _, function, results), failure = step.expr.detail, step.expr.order
    finders = list(map(buffers.finder, step.places))
    targets, sources = finders[: len(results)], finders[len(results) :]

    def run(arrays: tuple[np.ndarray, ...]) -> int:
        if (found := function(*[source(arrays) for source in sources])) is None:
            return failure
        for target, array in zip(targets, found):
            target(arrays)[...] = array
        return 0

    return run


def _is_close(found: np.ndarray, expr: Expr) -> bool:
    """Whether a result is right but for rounding, which in a sum goes by the size of its terms."""
    if (is_equal := found.tobytes() == expr.value.tobytes()) or found.dtype.kind != "f":
        return bool(is_equal)
    terms = [x.value[np.isfinite(x.value)] for x in expr.inputs if x.value.dtype.kind == "f"]
    sizes = [float(np.abs(x).max(initial=0)) for x in terms]
    scale = np.prod(sizes) if expr.kind == "ufunc" else max(sizes, default=0)
    tolerance = float(np.finfo(found.dtype).eps) ** 0.5
    return bool(np.allclose(found, expr.value, tolerance, tolerance * scale, equal_nan=True))
