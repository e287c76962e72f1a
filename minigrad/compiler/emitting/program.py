"""A program ready to run: tables of calls to kernels, with calls into Python between them."""

import collections
import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from minigrad.compiler.emitting import fusion, jit
from minigrad.compiler.emitting.buffers import Buffers
from minigrad.compiler.emitting.primitives import Expr, Graph
from minigrad.compiler.errors import Line
from minigrad.ops.op import Array

Part: TypeAlias = Callable[[tuple[Array, ...]], int]

# It keeps the GIL, as NumPy's loops may need it.
_KERNEL = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object)


class PythonCall(NamedTuple):
    """An op that is left to Python. `function` returns its arrays, or None if a guard fails."""

    name: str
    line: Line
    function: Callable[..., Sequence[Array] | None]
    results: list[Expr]


class Program:
    """Each of its `parts` in turn takes the inputs, empty outputs and the arena, in one tuple.

    It returns 0, or else a key of `guards`. As there is one arena, only one call may run at a time.
    """

    def __init__(self, inputs: list[Expr], outputs: list[Expr], graph: Graph) -> None:
        steps = list(fusion.steps([*outputs, *graph.effects]))
        buffers = Buffers(steps, [*inputs, *outputs])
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
        self._check(buffers, (*arrays, self.arena), graph.checked)

    def _native(self, steps: list[fusion.Step], buffers: Buffers) -> Part:
        """A table with a row for each step."""
        words = []
        for step in steps:
            engine = self.engines[step.kernel]
            words.append(engine.addresses[step.kernel])
            words += itertools.chain(*map(buffers.locate, step.places))
            words += [step.expr.order] if step.expr.kind == "guard" else []
        table = np.array([*words, engine.end], np.int64)
        return functools.partial(_KERNEL(words[0]), table.ctypes.data_as(ctypes.c_void_p))

    def _check(self, buffers: Buffers, arrays: tuple[Array, ...], last: int) -> None:
        """Run each kernel on the values of the trace, and compare. So rounding cannot add up."""
        for step in buffers.steps:
            made = [step.expr] if step.kernel else step.expr.detail.results
            if any(x.order > last for x in (step.expr, *made)):
                return
            is_right = not step.kernel or self._native([step], buffers)(arrays) == 0
            for x in made:
                if x.is_known and x.kind != "guard" and not step.is_first_half:
                    found = buffers.finder(fusion.memory_of(x))(arrays)
                    is_right = is_right and (not step.kernel or _is_close(found, x))
                    found[...] = x.value
            if not is_right:
                raise RuntimeError(f"the kernel `{step.kernel}` does not give what NumPy gave")


def _python(step: fusion.Step, buffers: Buffers) -> Part:
    call, failure = step.expr.detail, step.expr.order
    function, sources = call.function, list(map(buffers.finder, step.places))
    targets = [buffers.finder(fusion.memory_of(expr)) for expr in call.results]

    def run(arrays: tuple[Array, ...]) -> int:
        if (found := function(*[source(arrays) for source in sources])) is None:
            return failure
        for target, array in zip(targets, found):
            target(arrays)[...] = array
        return 0

    return run


def _is_close(found: Array, expr: Expr) -> bool:
    """Whether a result is right but for rounding, which in a sum goes by the size of its terms."""
    if (is_equal := found.tobytes() == expr.value.tobytes()) or found.dtype.kind != "f":
        return bool(is_equal)
    terms = [x.value[np.isfinite(x.value)] for x in expr.inputs if x.value.dtype.kind == "f"]
    sizes = [float(np.abs(x).max(initial=0)) for x in terms]
    scale = math.prod(sizes) if expr.kind == "ufunc" else max(sizes, default=0)
    tolerance = float(np.finfo(found.dtype).eps) ** 0.5
    return bool(np.allclose(found, expr.value, tolerance, tolerance * scale, equal_nan=True))
