"""Stand-ins for arrays. An op's own NumPy code runs on them, and so spells itself in primitives.

Each also carries its value in the trace, so NumPy itself works out all shapes, types and views.
Whatever they cannot do raises, and the op is then left to Python.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.lib.stride_tricks import sliding_window_view

from minigrad.compiler.emitting.kernels import INSTRUCTIONS, InnerLoop, inner_loop
from minigrad.compiler.emitting.primitives import Expr, Graph, Layout, contiguous
from minigrad.ops.dtypes import bool_, int64
from minigrad.trees import tree_map


def values_of(tree: Any) -> Any:
    """The same nesting, with each symbol's values in the trace."""
    return tree_map(lambda x: x.array if isinstance(x, Symbol) else x, tree)


class Memory:
    """What a symbol and its views share: the present contents, as an expression and as values."""

    def __init__(self, graph: Graph, expr: Expr, array: Any) -> None:
        self.graph, self.expr, self.array = graph, expr, np.asarray(array, order="C")
        self.is_written = False  # Until it is, others may hold `array`, so that must not change.
        self.unread: Layout | None = None  # The place of the last store, until any other is read.


class Symbol(NDArrayOperatorsMixin):
    """An array in the program. A `weak` one stands for a Python number, and takes others' types."""

    def __init__(self, memory: Memory, layout: Layout | None = None, weak: bool = False) -> None:
        self.graph, self.memory, self.weak = memory.graph, memory, weak
        self.layout = layout or contiguous(memory.array.shape)
        self.shape, self.dtype = self.layout.shape, memory.array.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.is_whole = layout is None or layout == contiguous(memory.array.shape)

    @property
    def array(self) -> np.ndarray:
        """Its values in the trace."""
        return self.memory.array if self.is_whole else self.layout.on(self.memory.array)

    def expr(self) -> Expr:
        """Its present contents."""
        expr = self.memory.expr
        if self.memory.unread == self.layout and expr.inputs[1].value.shape == self.shape:
            return expr.inputs[1]
        self.memory.unread = None
        if not self.is_whole:
            return self.graph.add("view", [expr], self.layout, self._frozen())
        if not expr.is_known:
            self.graph.keep(expr, self._frozen())
        return expr

    def _frozen(self) -> np.ndarray:
        """Its values, in an array that no later store changes."""
        return self.array.copy() if self.memory.is_written else self.array

    def of(self, expr: Expr, array: np.ndarray) -> Symbol:
        """A new array in the same program."""
        return Symbol(Memory(self.graph, expr, array))

    def lift(self, x: Any, dtype: Any = None) -> Symbol:
        """Any operand as a symbol of the same program."""
        if not isinstance(x, Symbol):
            return self.of(self.graph.constant(array := np.array(x, dtype, order="C")), array)
        return x if dtype is None else x.astype(dtype, copy=False)

    def primitive(self, kind: Any, detail: Any, xs: Sequence[Symbol], value: Any) -> Symbol:
        """A primitive on symbols, which comes to `value` in the trace."""
        return self.of(self.graph.add(kind, [x.expr() for x in xs], detail, value), value)

    # Views

    def view_by(self, function: Callable[[np.ndarray], np.ndarray]) -> Symbol:
        """The view that a NumPy function takes. Where it has to copy, so does this."""
        root, view = self.memory.array, function(self.array)
        if view.dtype != self.dtype or not np.may_share_memory(view, root):
            if self.is_whole:
                raise NotImplementedError
            return self.copy().view_by(function)
        size = root.itemsize
        strides = tuple(s // size * (n != 1) for n, s in zip(view.shape, view.strides))
        offset = (view.ctypes.data - root.ctypes.data) // size
        return Symbol(self.memory, Layout(view.shape, strides, offset))

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT"):
            return self.view_by(lambda x: getattr(x, name))
        if name in ("flags", "itemsize"):
            return getattr(self.array, name)
        if name in ("reshape", "transpose", "squeeze", "swapaxes", "ravel"):
            return lambda *args, **kw: self.view_by(lambda x: getattr(x, name)(*args, **kw))
        if (function := getattr(np, name, None)) in FUNCTIONS:
            return lambda *args, **kwargs: FUNCTIONS[function](self, self, *args, **kwargs)
        raise AttributeError(name)

    def __len__(self) -> int:
        return self.shape[0]

    def copy(self, order: str = "C") -> Symbol:
        """A copy. That of a part is made for real, so that it does not keep the whole alive."""
        base = expr.inputs[0] if (expr := self.expr()).is_plain_view() else expr
        if self.size < base.value.size and base.kind not in ("input", "constant"):
            return self.primitive("copy", None, [self], self._frozen())
        return self.of(expr, self._frozen())

    def astype(self, dtype: Any, order: str = "K", copy: bool = True) -> Symbol:
        """The entries in another type."""
        if dtype == self.dtype:
            return self.copy() if copy or (order == "C" and not self.layout.is_contiguous) else self
        if self.dtype.kind in "iu" and self.itemsize < 8 and dtype != int64:
            return self.astype(int64).astype(dtype, copy=False)
        if dtype == bool_:
            return call(np.not_equal, self, (self, 0))
        if self.dtype.kind == "f" and dtype == int64 and not np.all(abs(self) < 2.0**62):
            raise NotImplementedError  # beyond that, processors differ
        return self.map(f"to_{np.dtype(dtype)}", [self], lambda x: x.astype(dtype))

    def map(self, how: str | InnerLoop, xs: Sequence[Symbol], function: Any) -> Symbol:
        """An elementwise op. As in NumPy, its result has the memory order of its largest input."""
        largest = max(xs, key=lambda x: x.size * (x.is_whole or x.layout.is_dense))
        ndim, order = max(x.ndim for x in xs), largest.layout.order()
        if not largest.layout.is_contiguous and largest.layout.is_dense and largest.ndim == ndim:
            xs = [x[(None,) * (ndim - x.ndim)].transpose(order) if x.ndim else x for x in xs]
            return self.map(how, xs, function).transpose(np.argsort(order))  # type: ignore[no-any-return]
        value = np.asarray(function(*[x.array for x in xs]))
        if isinstance(how, InnerLoop):  # it takes one stride per operand
            xs = [x if x.size == 1 else x.broadcast_to(value.shape).packed() for x in xs]
        elif (how, xs[-1].dtype) not in INSTRUCTIONS:
            raise NotImplementedError
        return self.primitive("map" if isinstance(how, str) else "ufunc", how, xs, value)

    def broadcast_to(self, shape: Sequence[int]) -> Symbol:
        """A view in a larger shape."""
        return self if self.shape == shape else self.view_by(lambda x: np.broadcast_to(x, shape))

    def packed(self) -> Symbol:
        """The same entries, side by side in memory."""
        expr = self.expr()
        is_packed = not expr.is_plain_view() or expr.detail.is_contiguous
        return self if is_packed else self.primitive("copy", None, [self], self._frozen())

    # Indexing

    def _locate(self, index: Any) -> tuple[Symbol, Symbol | None]:
        """An index as a view. If it has arrays, also how far they move each of the entries."""
        parts = list(index) if isinstance(index, tuple) else [index]
        if not any(part is ... for part in parts):
            parts.append(...)
        if not any(isinstance(part, Symbol | np.ndarray | list) for part in parts):
            return self.view_by(lambda x: x[*parts]), None
        spots = [i for i, x in enumerate(parts) if not (x is None or x is ... or type(x) is slice)]
        slices = [slice(None) if i in spots else part for i, part in enumerate(parts)]
        view = self.view_by(lambda x: x[*slices])
        ellipsis = next(i for i, part in enumerate(parts) if part is ...)
        dims = [i if i < ellipsis else view.ndim - len(parts) + i for i in spots]
        moves: Any = 0
        for spot, dim in zip(spots, dims):
            picks, count = self.lift(parts[spot]), view.shape[dim]
            if picks.dtype != int64 or not np.all((picks >= -count) & (picks < count)):
                raise NotImplementedError  # that test is a guard too, so no read is out of bounds
            moves = np.where(picks < 0, picks + count, picks) * view.layout.strides[dim] + moves
        # NumPy puts the arrays' dimensions in their place if they are neighbours, and else first.
        rest = [d for d in range(view.ndim) if d not in dims]
        cut = dims[0] if spots[-1] - spots[0] < len(spots) else 0
        sizes, strides = ([old[d] for d in rest] for old in (view.shape, view.layout.strides))
        sizes[cut:cut], strides[cut:cut] = moves.shape, [0] * moves.ndim
        layout = Layout(tuple(sizes), tuple(strides), view.layout.offset)
        moves = moves.reshape(moves.shape + (1,) * (len(rest) - cut))
        return Symbol(self.memory, layout), moves

    def __getitem__(self, index: Any) -> Symbol:
        view, moves = self._locate(index)
        if moves is None:
            return view
        value = np.asarray(self.array[values_of(index)])
        return self.primitive("view", view.layout, [Symbol(self.memory), moves], value)

    def __setitem__(self, index: Any, value: Any, add: bool = False) -> None:
        """With `add`, this is `np.add.at`."""
        view, moves = self._locate(index)
        value, memory = self.lift(value, self.dtype), self.memory
        value = value.reshape(value.shape[-view.ndim :] if view.ndim else ())
        is_assignment = moves is None and not add
        if is_assignment and value.memory is memory and value.layout == view.layout:
            return  # the second half of `x[i] += y`
        if is_assignment and view.size == memory.array.size and view.layout.is_dense:
            new = value.broadcast_to(view.shape).transpose(view.layout.order())
            new = new.reshape(memory.array.shape)
            memory.expr, memory.array = new.expr(), new.array.copy()
            memory.is_written, memory.unread = True, None
            return
        inputs = [x.expr() for x in (value, moves) if x is not None]
        overwrites = is_assignment and memory.unread == view.layout  # Then that store is needless.
        inputs.insert(0, memory.expr.inputs[0] if overwrites else memory.expr)
        if not memory.is_written:
            memory.array, memory.is_written = memory.array.copy(), True
        store: Any = np.add.at if add else np.ndarray.__setitem__
        store(self.array, values_of(index), value.array)
        detail = (view.layout, "add" if add else "write")
        # Its values are kept only if it is read whole, or many small stores take quadratic time.
        memory.expr = self.graph.new("store", inputs, detail, memory.array)
        memory.unread = view.layout if is_assignment else None

    # NumPy's protocols

    def __bool__(self) -> bool:
        truth, test = bool(self.array), self.astype(bool_, copy=False)
        self.graph.guard((test if truth else ~test).expr())
        return truth

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise NotImplementedError

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in FUNCTIONS:
            return FUNCTIONS[function](self, *args, **kwargs)
        if function in VIEWS:
            return self.view_by(lambda x: function(x, *args[1:], **kwargs))
        if function in (np.shape, np.ndim, np.size, np.result_type):
            return function(*values_of(args), **kwargs)
        return inspect.unwrap(function)(*args, **kwargs)  # many are written in terms of others

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *xs: Any, **kwargs: Any) -> Any:
        out = kwargs.pop("out", [None])[0]
        if method == "reduce" and out is None:
            return reduce(ufunc, self, **kwargs)
        if method == "at" and ufunc is np.add:
            return xs[0].__setitem__(xs[1], xs[2], add=True)
        if method != "__call__" or kwargs or not isinstance(out, Symbol | None):
            raise NotImplementedError
        if out is None:
            return call(ufunc, self, xs)
        is_update = ufunc is np.add and xs[0] is out and np.result_type(xs[1]) == out.dtype
        add = is_update and not out.is_whole  # That takes no copy of the rest.
        out.__setitem__(..., xs[1] if add else call(ufunc, self, xs), add)
        return out


# NumPy's ufuncs and functions on symbols. `like` is any symbol of the program.

_POWERS: dict[float, Any] = {1: np.copy, 2: lambda x: x * x, 0.5: np.sqrt}


def _type(x: Any) -> Any:
    """An operand's type as NumPy's promotion sees it: `int` or `float` for a Python number."""
    x = x.array.item() if getattr(x, "weak", False) else x
    return type(x) if type(x) in (int, float) else np.dtype(getattr(x, "dtype", type(x)))


def call(ufunc: np.ufunc, like: Symbol, operands: Sequence[Any]) -> Symbol:
    """`ufunc(*operands)`."""
    types = list(map(_type, operands))
    *dtypes, result = ufunc.resolve_dtypes((*types, None))
    xs = list(map(like.lift, operands, dtypes))
    if ufunc is np.matmul:
        return _matmul(*xs)
    if ufunc is np.power and type(operands[1]) in (int, float) and operands[1] in _POWERS:
        out = _POWERS[operands[1]](xs[0])
    elif (ufunc.__name__, dtypes[-1]) in INSTRUCTIONS:
        out = like.map(ufunc.__name__, xs, ufunc)
    elif result.kind in "fb" or ufunc in (np.floor_divide, np.remainder):  # others may raise
        out = like.map(inner_loop(ufunc, (*dtypes, result)), xs, ufunc)
    else:
        raise NotImplementedError
    out.weak = all(t is int or t is float for t in types)
    return out  # type: ignore[no-any-return]


def _matmul(a: Symbol, b: Symbol) -> Symbol:
    if a.ndim == 1 or b.ndim == 1:
        out = _matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
        return out[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if inner == 1:
        return a * b  # type: ignore[no-any-return]
    if rows * inner * columns <= 128 or (columns == 1 and rows * inner <= 2048):
        return reduce(np.add, a[..., None] * b[..., None, :, :], -2)  # quicker than a call to BLAS

    def for_blas(x: Symbol) -> Symbol:
        expr = x.expr()
        layout = expr.detail if expr.is_plain_view() else contiguous(x.shape)
        (m, n), (down, across) = layout.shape[-2:], layout.strides[-2:]
        in_rows, in_columns = across == 1 and down >= n, down == 1 and across >= m
        return x if in_rows or in_columns else x.packed()

    loop = inner_loop(np.matmul, (a.dtype,) * 3)
    return a.primitive("ufunc", loop, [for_blas(a), for_blas(b)], a.array @ b.array)


def reduce(ufunc: np.ufunc, x: Symbol, axis: Any = 0, dtype: Any = None, **options: Any) -> Symbol:
    """`ufunc.reduce`: a store into a view in which the reduced dimensions have stride 0."""
    value = np.asarray(ufunc.reduce(x.array, axis, dtype, **options))
    name = ufunc.__name__.replace("logical", "bitwise")
    identity = {"maximum": -np.inf, "minimum": np.inf}.get(name, ufunc.identity)
    if (name, value.dtype) not in INSTRUCTIONS or "where" in options:
        raise NotImplementedError
    dims = range(x.ndim) if axis is None else np.atleast_1d(axis) % max(x.ndim, 1)
    kept = contiguous(tuple(1 if d in dims else n for d, n in enumerate(x.shape)))
    initial = x.lift(options.get("initial", identity), value.dtype).broadcast_to(value.shape)
    inputs = [initial, x.lift(x, value.dtype)]
    return x.primitive("store", (Layout(x.shape, kept.strides), name), inputs, value)


def _reduction(ufunc: np.ufunc) -> Callable[..., Symbol]:
    return lambda like, x, axis=None, **kwargs: reduce(ufunc, x, axis, **kwargs)


def _where(like: Symbol, condition: Any, x: Any, y: Any) -> Symbol:
    dtype = np.result_type(*[t(0) if t is int or t is float else t for t in map(_type, (x, y))])
    xs = [like.lift(condition, bool_), like.lift(x, dtype), like.lift(y, dtype)]
    return like.map("where", xs, np.where)


def _full_like(
    fill: int, like: Symbol, x: Any, dtype: Any = None, order: str = "K", shape: Any = None
) -> Any:
    if shape is None and order == "K" and x.layout.is_dense and not x.layout.is_contiguous:
        dims = x.layout.order()
        return _full_like(fill, like, x.transpose(dims), dtype, "C").transpose(np.argsort(dims))
    out = like.lift(fill, dtype or x.dtype).broadcast_to(x.shape if shape is None else shape)
    return like.of(out.expr(), out.array.copy())


def _concatenate(like: Symbol, parts: Sequence[Any], axis: int = 0) -> Symbol:
    xs = list(map(like.lift, parts))
    shape, start = list(xs[0].shape), 0
    shape[axis] = sum(x.shape[axis] for x in xs)
    blank = np.zeros(shape, np.result_type(*{x.dtype for x in xs}))
    out = like.of(like.graph.new("empty", [], None, blank), blank)
    for x in xs:
        out.swapaxes(0, axis)[start : (start := start + x.shape[axis])] = x.swapaxes(0, axis)
    return out


def _stack(like: Symbol, parts: Sequence[Any], axis: int = 0) -> Symbol:
    return _concatenate(like, [np.expand_dims(like.lift(x), axis) for x in parts], axis)


def _nan_to_num(like: Symbol, x: Symbol) -> Any:
    return np.where(x != x, 0, x.clip(np.finfo(x.dtype).min, np.finfo(x.dtype).max))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction(np.add),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
    np.where: _where,
    np.clip: lambda like, x, low, high: np.minimum(np.maximum(x, low), high),
    np.nan_to_num: _nan_to_num,
    np.dot: lambda like, a, b: call(np.matmul, like, (a, b)),  # No op takes it beyond matrices.
    np.take: lambda like, x, positions, mode="raise": x.reshape(-1)[positions],
    np.asarray: lambda like, x, dtype=None: like.lift(x, dtype),
    np.copy: lambda like, x, order="C": x.copy(),
    np.ones_like: functools.partial(_full_like, 1),
    np.zeros_like: functools.partial(_full_like, 0),
    np.empty_like: functools.partial(_full_like, 0),
    np.concatenate: _concatenate,
    np.stack: _stack,
}

VIEWS = {np.broadcast_to, np.expand_dims, np.moveaxis, np.flip, np.diagonal, sliding_window_view}
