"""From a tape of ops to a program of primitives.

The tape holds no arrays, so the ops run once more, and each result is dropped after its last use.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minigrad.compiler.emitting.primitives import Expr, Graph
from minigrad.compiler.emitting.program import Program, PythonCall
from minigrad.compiler.errors import FirstUse
from minigrad.compiler.lowering.symbols import Memory, Symbol
from minigrad.compiler.tracing.tape import Entry, Ref, Tape
from minigrad.ops import memory
from minigrad.ops.kernels import all_finite
from minigrad.ops.op import Array, Op, Results, unobserved


def lower(tape: Tape, inputs: Sequence[Ref], outputs: Collection[Any]) -> Program:
    """The program that computes some arrays and numbers of a trace from others."""
    lowering, roots = Lowering(inputs, tape.generators), dict[Expr, None]()
    last = {x: entry for entry in tape.entries for x in entry.refs()}
    kept = {x for x in outputs if type(x) is Ref}
    with np.errstate(all="ignore"):
        for entry in tape.entries:
            lowering.add(entry)
            for x in entry.refs() - kept:
                if last[x] is entry:
                    del lowering.symbols[x]
        for x in outputs:
            roots[lowering.output(x, roots)] = None
        return Program(lowering.inputs, list(roots), lowering.graph)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (np.shape(a), np.array(a).tobytes()) == (np.shape(b), np.array(b).tobytes())


def _is_as_in_python(op: Op, xs: Sequence[Any], out: Symbol) -> bool:
    """Guard that arithmetic on numbers is exact for integers, and is none that Python raises at."""
    integers = [x for x in xs if np.result_type(getattr(x, "dtype", x)).kind in "iO"]
    if op.name in ("truediv", "floordiv", "mod") and xs[1] == 0:
        return False
    return all(-(2**31) < x < 2**31 for x in integers) and (op.name != "pow" or all_finite(out))


class Lowering:
    """Runs each op's own forward pass on symbols. One that cannot run so is left to Python."""

    def __init__(self, inputs: Sequence[Ref], generators: dict[Any, Any]) -> None:
        self.graph, self.generators = Graph(), generators
        self.symbols: dict[Ref, Symbol] = {}
        arrays = [np.asarray(x.value, order="C") for x in inputs]
        self.inputs = [self.graph.new("input", (), None, array) for array in arrays]
        for x, expr in zip(inputs, self.inputs):
            self._bind(x, Symbol(self.graph, Memory(expr, expr.value)))

    def _bind(self, x: Ref, symbol: Symbol) -> None:
        # In NumPy a scalar is no view, so a later write to the array does not show in it.
        symbol = symbol if x.kind is np.ndarray or not symbol.memory.is_written else symbol.copy()
        symbol = self.symbols[x] = Symbol(self.graph, symbol.memory, symbol.layout)
        symbol.weak = x.kind in (int, float)

    def _symbol(self, x: Any) -> Any:
        if not isinstance(x, np.ndarray | np.generic):
            return self.symbols[x] if type(x) is Ref else x
        return Symbol(self.graph, Memory(self.graph.constant(np.asarray(x)), np.asarray(x)))

    def output(self, x: Any, taken: Collection[Expr]) -> Expr:
        """An expression with the entries of `x`, that can be computed right into a new array."""
        expr = (symbol := self._symbol(x)).expr()
        base = expr.inputs[0] if expr.is_plain_view() and expr.detail.is_contiguous else expr
        whole = base if base.value.size == expr.value.size else expr  # A reshape needs no copy.
        if whole in taken or whole.kind in ("input", "constant"):
            return self.graph.new("copy", (expr,), None, symbol.array)
        return whole  # type: ignore[no-any-return]

    def add(self, entry: Entry) -> None:
        """Lower one op."""
        self.graph.line, count = entry.line, len(self.graph.effects)
        xs = list(map(self._symbol, entry.inputs))
        try:
            symbols = self._natively(entry, xs)
        except Exception:
            del self.graph.effects[count:]
            symbols = self._in_python(entry, xs)
        for x, symbol in zip(entry.results, symbols):
            self._bind(x, symbol)

    def _natively(self, entry: Entry, xs: list[Any]) -> list[Symbol]:
        op, results = entry.op, entry.results
        if op.kind == "random" or any(0 in getattr(x, "shape", ()) for x in [*xs, *results]):
            raise NotImplementedError
        if op.name == "item":
            out = xs[0].reshape(())
        elif op is memory.read:
            out = entry.answer if np.all(xs[0] == entry.answer) else None
        else:
            out = op.forward(*xs, **entry.args)
        on_numbers = all(not isinstance(x, Symbol) or x.weak for x in xs)
        if on_numbers and op.kind != "exit" and not _is_as_in_python(op, xs, out):
            raise NotImplementedError
        if not results:  # It is an answer for Python, which guards must now stand behind.
            if not _is_same(bool(out) if isinstance(out, Symbol) else out, entry.answer):
                raise NotImplementedError
            return []
        parts = out if type(out) is Results else [out]
        symbols = [x.astype(y.dtype, copy=False) for x, y in zip(parts, results, strict=True)]
        if any(type(x) is not Symbol or x.shape != y.shape for x, y in zip(symbols, results)):
            raise NotImplementedError
        return symbols

    def _in_python(self, entry: Entry, xs: list[Any]) -> list[Symbol]:
        op, args, answer = entry.op, entry.args, entry.answer
        kinds = [x.kind if type(x) is Ref else type(x) for x in entry.inputs]
        # The class of each input that comes as an array, and else the input itself.
        inputs = [(k, None) if isinstance(x, Symbol) else (None, x) for x, k in zip(xs, kinds)]
        forms = [(x.shape, x.dtype) for x in entry.results]

        def function(*arrays: Array, rng: Any = None) -> Sequence[Array] | None:
            rest = iter(arrays)
            values: list[Any] = [_as(kind, next(rest)) if kind else x for kind, x in inputs]
            if op.kind == "write" or rng:
                values[0] = rng or values[0].copy()
            try:
                out = unobserved(op, values, args)
            except Exception:  # The eager run will raise it, at the right moment.
                return None
            if not forms:
                return () if _is_same(out, answer) else None
            outs = [np.asarray(x) for x in (out if type(out) is Results else [out])]
            return outs if [(x.shape, x.dtype) for x in outs] == forms else None

        symbols = [x for x in xs if isinstance(x, Symbol)]
        rng = self.generators[xs[0]] if op.kind == "random" else None  # It is a copy.
        if (outs := function(*[x.array for x in symbols], rng=rng)) is None:
            cause = f"the outcome of `{op.name}` depends on rounding"
            raise FirstUse(cause, "Leave a margin in comparing floats.", entry.line)
        call, outs = (
            PythonCall(op.name, entry.line, function, []),
            [np.array(x, order="C") for x in outs],
        )
        expr = self.graph.new("call", [x.expr() for x in symbols], call, np.empty(0))
        self.graph.effects.append(expr)
        call.results.extend(self.graph.new("result", (expr,), None, x) for x in outs)
        return [Symbol(self.graph, Memory(*pair)) for pair in zip(call.results, outs)]


def _as(kind: type, array: Array) -> Any:
    return array if kind is np.ndarray else kind(array[()])
