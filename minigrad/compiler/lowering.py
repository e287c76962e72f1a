"""From a tape of ops to a program of primitives."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from minigrad.compiler.numbers import Number
from minigrad.compiler.primitives import Expr, Graph
from minigrad.compiler.program import Call, Program
from minigrad.compiler.symbols import Memory, Symbol
from minigrad.compiler.tape import Entry, Tape, results_of
from minigrad.ops import memory
from minigrad.ops.kernels import all_finite
from minigrad.ops.op import Array, Op, Results, unobserved


def lower(tape: Tape, inputs: Sequence[Any], outputs: Iterable[Any]) -> Program:
    """The program that computes some arrays and numbers of a trace from others."""
    lowering, roots = Lowering(inputs), dict[Expr, None]()
    with np.errstate(all="ignore"):
        for entry in tape.entries:
            lowering.add(entry)
        for x in outputs:
            roots[lowering.output(x, roots)] = None
        return Program(lowering.inputs, list(roots), lowering.graph.effects)


def array_of(x: Any) -> Array:
    """An array, a scalar or a `Number` as a C array."""
    return np.asarray(x.value if type(x) is Number else x, order="C")


def _as(kind: type, array: Array) -> Any:
    return array if kind is np.ndarray else kind(array[()])


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (np.shape(a), array_of(a).tobytes()) == (np.shape(b), array_of(b).tobytes())


def _is_as_in_python(op: Op, xs: Sequence[Any], out: Symbol) -> bool:
    """Guard that arithmetic on numbers neither overflows nor does what Python would raise at."""
    integers = [x for x in xs if np.result_type(getattr(x, "dtype", x)).kind == "i"]
    if op.name in ("truediv", "floordiv", "mod") and xs[1] == 0:
        return False
    return all(abs(x) < 2**31 for x in integers) and (op.name != "pow" or all_finite(out))


class Lowering:
    """Runs each op's own forward pass on symbols. One that cannot run so is left to Python."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.graph = Graph()
        self.symbols: dict[int, Symbol] = {}
        self.inputs = [self.graph.new("input", (), None, array_of(x)) for x in inputs]
        for x, expr in zip(inputs, self.inputs):
            self._bind(x, Symbol(self.graph, Memory(expr)))

    def _bind(self, x: Any, symbol: Symbol) -> None:
        symbol = self.symbols[id(x)] = Symbol(self.graph, symbol.memory, symbol.layout)
        symbol.weak = type(x) is Number and type(x.value) in (int, float)

    def _symbol(self, x: Any) -> Any:
        if id(x) in self.symbols or not isinstance(x, np.ndarray | np.generic):
            return self.symbols.get(id(x), x)
        return Symbol(self.graph, Memory(self.graph.constant(array_of(x))))

    def output(self, x: Any, taken: Collection[Expr]) -> Expr:
        """An expression with the entries of `x`, that can be computed right into a new array."""
        expr = self._symbol(x).expr()
        base = expr.inputs[0] if expr.is_plain_view() and expr.detail.is_contiguous else expr
        whole = base if base.value.size == expr.value.size else expr  # a reshape needs no copy
        if whole in taken or whole.kind in ("input", "constant"):
            return self.graph.new("copy", (expr,), None, expr.value)
        return whole  # type: ignore[no-any-return]

    def add(self, entry: Entry) -> None:
        """Lower one op."""
        self.graph.line, count = entry.line, len(self.graph.effects)
        results = results_of(entry.op, entry.out)
        try:
            symbols = self._natively(entry, results)
        except Exception:
            del self.graph.effects[count:]
            symbols = self._in_python(entry, results)
        for x, symbol in zip(results, symbols):
            self._bind(x, symbol)

    def _natively(self, entry: Entry, results: list[Any]) -> list[Symbol]:
        op, xs = entry.op, list(map(self._symbol, entry.values))
        arrays = list(map(array_of, results))
        if op.kind == "random" or any(getattr(x, "size", 1) == 0 for x in [*xs, *arrays]):
            raise NotImplementedError
        if op.kind == "write":
            xs[0] = xs[0].of(xs[0].expr())
        if op.name in ("item", "_item"):
            out = xs[0].reshape(())
        elif op is memory.read:
            out = entry.out if np.all(xs[0] == entry.out) else None
        else:
            out = op.forward(*xs, **entry.args)
        if not results:  # an answer for Python, which guards must now stand behind
            if not _is_same(bool(out) if isinstance(out, Symbol) else out, entry.out):
                raise NotImplementedError
            return []
        parts = out if type(out) is Results else [out]
        symbols = [x.astype(y.dtype, copy=False) for x, y in zip(parts, arrays, strict=True)]
        if any(type(x) is not Symbol or x.shape != y.shape for x, y in zip(symbols, arrays)):
            raise NotImplementedError
        if op.kind != "exit" and type(entry.out) is Number and not _is_as_in_python(op, xs, out):
            raise NotImplementedError
        return symbols

    def _in_python(self, entry: Entry, results: list[Any]) -> list[Symbol]:
        op, args, answer = entry.op, entry.args, None if results else entry.out
        xs = list(map(self._symbol, entry.values))
        # The type of each input that comes as an array, and else the input itself.
        inputs = [
            (value.__class__, None) if isinstance(x, Symbol) else (None, x)
            for x, value in zip(xs, entry.values)
        ]
        forms = [(x.shape, x.dtype) for x in map(array_of, results)]

        def function(*arrays: Array) -> Sequence[Array] | None:
            rest = iter(arrays)
            values: list[Any] = [_as(kind, next(rest)) if kind else x for kind, x in inputs]
            if op.kind == "write":
                values[0] = values[0].copy()
            try:
                out = unobserved(op, values, args)
            except Exception:  # the eager run will raise it, at the right moment
                return None
            if not forms:
                return () if _is_same(out, answer) else None
            outs = [np.asarray(x) for x in (out if type(out) is Results else [out])]
            return outs if [(x.shape, x.dtype) for x in outs] == forms else None

        call = Call(op.name, entry.line, function, [])
        exprs = [x.expr() for x in xs if isinstance(x, Symbol)]
        self.graph.effects.append(expr := self.graph.new("call", exprs, call, np.empty(0)))
        call.results.extend(self.graph.new("result", (expr,), None, array_of(x)) for x in results)
        return [Symbol(self.graph, Memory(result)) for result in call.results]
