"""From a tape of ops to a program of primitives.

The tape holds no arrays, so the ops run once more, and each result is dropped after its last use.
Each op's own forward pass runs on symbols. One that cannot run so is left to Python.
"""

import functools
from typing import Any

import numpy as np

from minigrad.compiler.emitting.primitives import Expr, Graph
from minigrad.compiler.emitting.program import Program, PythonCall
from minigrad.compiler.errors import FirstUse
from minigrad.compiler.lowering.symbols import Memory, Symbol
from minigrad.compiler.tracing.tape import Entry, Ref, Tape
from minigrad.ops import kernels, memory
from minigrad.ops.op import Array, Op, Results, unobserved


@np.errstate(all="ignore")
def lower(tape: Tape, inputs: list[Ref], outputs: list[Any]) -> Program:
    """The program that computes some arrays and numbers of a trace from others."""
    graph, symbols = Graph(), dict[Ref, Symbol]()

    def bind(x: Ref, symbol: Symbol) -> None:
        # In NumPy a scalar is no view, so a later write to the array does not show in it.
        symbol = symbol if x.kind is np.ndarray or not symbol.memory.is_written else symbol.copy()
        symbols[x] = Symbol(symbol.memory, symbol.layout, weak=x.kind in (int, float))

    def operand(x: Any) -> Any:
        if isinstance(x, np.ndarray | np.generic):
            return Symbol(Memory(graph, graph.constant(np.asarray(x)), x))
        return symbols[x] if type(x) is Ref else x

    given = [graph.new("input", [], None, np.asarray(x.value, order="C")) for x in inputs]
    for x, expr in zip(inputs, given):
        bind(x, Symbol(Memory(graph, expr, expr.value)))
    last = {x: entry for entry in tape.entries for x in entry.refs()}
    kept = {x for x in outputs if type(x) is Ref}
    for entry in tape.entries:
        graph.line, count, xs = entry.line, len(graph.effects), list(map(operand, entry.inputs))
        try:
            results = _natively(entry, xs)
        except Exception:
            del graph.effects[count:]
            rng = tape.generators[xs[0]] if entry.op.kind == "random" else None  # It is a copy.
            results = _in_python(graph, entry, xs, rng)
        for x, symbol in zip(entry.results, results):
            bind(x, symbol)
        for x in entry.refs() - kept:
            if last[x] is entry:
                del symbols[x]

    roots: dict[Expr, None] = {}  # Each is computed right into a new array of its own.
    for symbol in map(operand, outputs):
        if (expr := symbol.expr()) in roots or expr.kind in ("input", "constant"):
            expr = graph.new("copy", [expr], None, symbol.array)
        roots[expr] = None
    return Program(given, list(roots), graph)


def _natively(entry: Entry, xs: list[Any]) -> list[Symbol]:
    op, results = entry.op, entry.results
    if op.kind == "random" or any(0 in getattr(x, "shape", ()) for x in [*xs, *results]):
        raise NotImplementedError
    if op is memory.read:
        out: Any = entry.answer if np.all(xs[0] == entry.answer) else None
    else:
        out = xs[0].reshape(()) if op.name == "item" else op.forward(*xs, **entry.args)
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


def _is_as_in_python(op: Op, xs: list[Any], out: Symbol) -> bool:
    """Guard that arithmetic on numbers is exact for integers, and is none that Python raises at."""
    if op.name in ("truediv", "floordiv", "mod") and xs[1] == 0:
        return False
    integers = [x for x in xs if np.result_type(getattr(x, "dtype", x)).kind in "iO"]
    is_exact = all(-(2**31) < x < 2**31 for x in integers)
    return is_exact and (op.name != "pow" or kernels.all_finite(out))


def _in_python(graph: Graph, entry: Entry, xs: list[Any], rng: Any) -> list[Symbol]:
    symbols = [symbol for symbol, x in zip(xs, entry.inputs) if type(x) is Ref]
    if (outs := _run_again(entry, *[x.array for x in symbols], rng=rng)) is None:
        cause = f"the outcome of `{entry.op.name}` depends on rounding"
        raise FirstUse(cause, "Leave a margin in comparing floats.", entry.line)
    call = PythonCall(entry.op.name, entry.line, functools.partial(_run_again, entry), [])
    graph.effects.append(expr := graph.new("call", [x.expr() for x in symbols], call, np.empty(0)))
    outs = [np.array(x, order="C") for x in outs]
    call.results.extend(graph.add("result", [expr], i, x) for i, x in enumerate(outs))
    return [Symbol(Memory(graph, *pair)) for pair in zip(call.results, outs)]


def _run_again(entry: Entry, *arrays: Array, rng: Any = None) -> list[Array] | None:
    """An op's results, given an array for each `Ref`. It is None unless they are as traced."""
    rest = iter(arrays)
    values = [x.of_kind(next(rest)) if type(x) is Ref else x for x in entry.inputs]
    if entry.op.kind == "write" or rng:
        values[0] = rng or values[0].copy()
    try:
        out = unobserved(entry.op, values, entry.args)
    except Exception:  # The eager run will raise it, at the right moment.
        return None
    if not entry.results:
        return [] if _is_same(out, entry.answer) else None
    outs = [np.asarray(x) for x in (out if type(out) is Results else [out])]
    is_alike = [(x.shape, x.dtype) for x in outs] == [(x.shape, x.dtype) for x in entry.results]
    return outs if is_alike else None


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (np.shape(a), np.array(a).tobytes()) == (np.shape(b), np.array(b).tobytes())
