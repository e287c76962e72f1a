"""From a tape of ops to a program of primitives."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minigrad.compiler.numbers import Number
from minigrad.compiler.primitives import Expr, Graph
from minigrad.compiler.program import Call
from minigrad.compiler.symbols import Memory, Symbol
from minigrad.compiler.tape import Entry, results_of
from minigrad.ops import memory
from minigrad.ops.op import Array, Results, unobserved


def _array(x: Any) -> Array:
    return np.asarray(x.value if type(x) is Number else x, order="C")


def _as(kind: type, array: Array) -> Any:
    return array if kind is np.ndarray else kind(array[()])


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (
        np.shape(a) == np.shape(b) and np.asarray(a).tobytes() == np.asarray(b).tobytes()
    )


class Lowering:
    """Runs each op's own forward pass on symbols. One that cannot run so is left to Python."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.graph = Graph()
        self.symbols: dict[int, Symbol] = {}
        self.inputs = [self.graph.new("input", (), None, _array(x)) for x in inputs]
        for x, expr in zip(inputs, self.inputs):
            self._bind(x, Symbol(self.graph, Memory(expr)))

    def _bind(self, x: Any, symbol: Symbol) -> None:
        symbol = self.symbols[id(x)] = Symbol(self.graph, symbol.memory, symbol.layout)
        symbol.weak = type(x) is Number and type(x.value) in (int, float)

    def _symbol(self, x: Any) -> Any:
        if id(x) in self.symbols or not isinstance(x, np.ndarray | np.generic):
            return self.symbols.get(id(x), x)
        return Symbol(self.graph, Memory(self.graph.constant(_array(x))))

    def output(self, x: Any, taken: Collection[Expr]) -> Expr:
        """An expression with the entries of `x`, that can be computed right into a new array."""
        expr = whole = self._symbol(x).expr()
        if (
            expr.is_plain_view()
            and expr.detail.is_contiguous
            and expr.inputs[0].value.size == expr.value.size
        ):
            whole = expr.inputs[0]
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
        if op.kind == "random" or not all(
            getattr(x, "size", 1) for x in [*xs, *map(_array, results)]
        ):
            raise NotImplementedError
        is_arithmetic = op.kind != "exit" and type(entry.out) is Number
        integers = [
            x for x in xs if is_arithmetic and np.result_type(getattr(x, "dtype", x)).kind == "i"
        ]
        if not all(-(2**31) < x < 2**31 for x in integers):  # Python's never overflow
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
        symbols = []
        for x, array in zip(
            out if type(out) is Results else [out], map(_array, results), strict=True
        ):
            symbols.append(x := x.astype(array.dtype, copy=False))
            if type(x) is not Symbol or x.shape != array.shape:
                raise NotImplementedError
        if is_arithmetic and op.name in ("truediv", "floordiv", "mod") and xs[1] == 0:
            raise NotImplementedError  # Python would raise
        if is_arithmetic and op.name == "pow" and not np.isfinite(symbols[0]):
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
        forms = [(x.shape, x.dtype) for x in map(_array, results)]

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
        call.results.extend(self.graph.new("result", (expr,), None, _array(x)) for x in results)
        return [Symbol(self.graph, Memory(result)) for result in call.results]
