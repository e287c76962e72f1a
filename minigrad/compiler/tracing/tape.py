"""The observer that notes each op of a traced call, and the Python numbers that it follows.

Of the results it keeps only the shapes.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.arrays import Float, asarray
from minigrad.compiler.errors import Line, Untraceable
from minigrad.ops import memory
from minigrad.ops.op import Args, Array, Op, Results, Traced, TracedNumber, observer, unobserved
from minigrad.state.frames import user_frame
from minigrad.trees import leaves, tree_map

NUMBERS = (int, float, np.int64, np.int32, np.uint8, np.float32, np.float64)


@dataclasses.dataclass(eq=False, slots=True)
class Ref:
    """Stands for an array or a number that may differ in another call."""

    kind: type  # `ndarray`, or the class of a scalar.
    shape: tuple[int, ...]
    dtype: Any
    is_trained: bool  # Whether a weight or a random draw went into it.
    line: Line | None
    value: Any = None  # Only an input keeps its value.
    is_used: bool = False
    is_fixed: bool = False  # It is an input whose very value Python has looked at.

    def of_kind(self, array: Array) -> Any:
        """An array with its shape, as the array or the scalar that this stands for."""
        return array if self.kind is np.ndarray else self.kind(array[()])


class Entry(NamedTuple):
    """One op as it ran, on `Ref`s and constants. With no results, it gave Python an `answer`."""

    op: Op
    inputs: list[Any]
    args: Args
    results: list[Ref]
    answer: Any
    line: Line

    def refs(self) -> set[Ref]:
        """All that it takes and makes, but for constants."""
        return {x for x in (*self.inputs, *self.results) if type(x) is Ref}


def distinct(x: Any) -> Any:
    """An array or a NumPy scalar as a new object. An op may well return one of its inputs."""
    if isinstance(x, np.generic):  # Of booleans there are only two.
        return np.array(x) if type(x) is np.bool_ else np.array(x)[()]
    return x.view() if isinstance(x, np.ndarray) else x


def _value(x: Any) -> Any:
    return x.value if type(x) is Number else x


def _users_line() -> Line:
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


class Tape:
    """What no input or random draw went into is a constant, and is not noted.

    It never stops the call. At what it cannot follow it keeps a `refusal`, and notes no more.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        # By `id`, each with a way to tell that the `id` is still that of the same object.
        self.refs: dict[int, tuple[Ref, Callable[[], Any]]] = {}
        self.constants: dict[Any, Array] = {}
        self.generators: dict[np.random.Generator, Any] = {}  # Each with a copy from beforehand.
        self.refusal: Untraceable | None = None
        self.is_open = True

    def refuse(self, cause: str, fix: str) -> None:
        """Give up, at the user's line that is running."""
        if self.is_open:
            self.refusal, self.is_open = Untraceable(cause, fix, _users_line()), False

    def add(self, x: Any, is_trained: bool, line: Line | None = None) -> Ref:
        """Count an array or a `Number` as one that may differ in another call."""
        like = np.asarray(value := _value(x))
        ref = Ref(type(value), like.shape, like.dtype, is_trained, line)
        self.refs[id(x)] = ref, weakref.ref(x) if type(x) is np.ndarray else lambda: x
        return ref

    def find(self, x: Any) -> Ref | None:
        """What stands for a value, unless that is a constant."""
        ref, same = self.refs.get(id(x), (None, None))
        return ref if same and same() is x else None

    def operand(self, x: Any) -> Any:
        """A value as an op's input: its `Ref`, or else a copy that no later write can reach."""
        if ref := self.find(x):
            ref.is_used = True
            return ref
        if type(x) is not np.ndarray:
            return _value(x)
        key = x.tobytes(), x.dtype, x.shape
        return self.constants.setdefault(key, np.frombuffer(*key[:2]).reshape(x.shape))

    def __call__(self, op: Op, values: Sequence[Array], args: Args) -> Any:
        args = tree_map(fix, args) if Number in map(type, leaves(args)) else args
        if op is memory.export:
            cause = "it makes a plain NumPy array of a tensor, or of an array that it was given"
            advice = "Stay with tensor ops, and keep any data that you index in a tensor. In NumPy "
            advice += "code, write `import minigrad.numpy as np`. Or return it, to use outside."
            self.refuse(cause, advice)
        if op.kind == "random" and values[0] not in self.generators:
            self.generators[values[0]] = copy.deepcopy(values[0])
        inputs = self._inputs(op, values)
        out = self._run(unobserved, op, list(map(_value, values)), args)
        if inputs is None and op.kind != "write":
            return out
        if op is memory.item and type(out) is not bool:
            out = Number(self, out)
        elif op.kind != "exit":
            out = Results(map(distinct, out)) if type(out) is Results else distinct(out)
        return self._note(op, inputs, args, out)

    def _inputs(self, op: Op, values: Sequence[Any]) -> list[Any] | None:
        is_noted = self.is_open and (op.kind == "random" or any(map(self.find, values)))
        return list(map(self.operand, values)) if is_noted else None

    def _run(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return function(*args)
        except Exception:  # If the function goes on, which way it does so rests on no guard.
            self.refuse("it catches an error", "Catch that outside the function.")
            raise

    def _note(self, op: Op, inputs: list[Any] | None, args: Args, out: Any) -> Any:
        if inputs is None:
            return out
        is_trained = op.kind == "random" or any(type(x) is Ref and x.is_trained for x in inputs)
        if op is memory.read and is_trained and np.result_type(out).kind != "b":
            advice = "Stay with tensors, also as indices, or return the value and use it outside. "
            advice += "To log a loss, write loss.item() with no float(). "
            advice += "Use NumPy's functions for math's. Loop over a DataLoader outside."
            self.refuse("it needs in plain Python a value that changes from call to call", advice)
        line, parts = _users_line(), out if type(out) is Results else [out]
        is_array = all(isinstance(x, np.ndarray | np.number) for x in parts)
        if type(out) is Number or (is_array and op.kind != "exit"):
            results, answer = [self.add(x, is_trained, line) for x in parts], None
        else:
            results, answer = [], copy.copy(out)
        self.entries.append(Entry(op, inputs, args, results, answer, line))
        return out

    def calculate(self, op: Op, values: Sequence[Any]) -> Any:
        """Python's arithmetic on numbers. A comparison gives a real boolean, under a guard."""
        out = self._run(op.forward, *map(_value, values))
        if type(out) in NUMBERS and self.is_open and (type(out) is not int or abs(out) < 2**63):
            out = Number(self, out)
        elif type(out) not in (bool, np.bool_):
            return op.forward(*map(fix, values))
        return self._note(op, self._inputs(op, values), {}, out)

    def fix(self, x: Number) -> Any:
        """Its value, which later calls must then have too."""
        if (ref := self.find(x)) and ref.value is not None:
            ref.is_fixed, ref.line = True, ref.line or _users_line()
            return x.value
        return self._note(memory.read, self._inputs(memory.read, [x]), {}, x.value)

    def close(self) -> None:
        """Let go of the trace. A `Number` that a graph still holds is a constant from now on."""
        self.entries, self.refs, self.constants, self.is_open = [], {}, {}, False


def fix(x: Any) -> Any:
    """A `Number`'s value, which later calls must then have too. Any other `x` is returned."""
    return x.tape.fix(x) if type(x) is Number else x


def _beside_arrays(x: Any) -> Any:
    """An operand of NumPy's. Outside an op, a float becomes a scalar as under a transform."""
    if type(x) is not Number or not isinstance(x, float) or not observer.get():
        return fix(x)
    return asarray(x) if isinstance(x, np.generic) else Float(asarray(x).tensor)


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """A pure function whose operands include a `Number`, as an op of the trace."""
    op = Op(function.__name__, function)

    def method(*xs: Any) -> Any:
        if any(isinstance(x, Traced) for x in xs):
            return NotImplemented  # The tensor's own method makes the number an input.
        if all(isinstance(x, NUMBERS) for x in xs):
            return next(x for x in xs if type(x) is Number).tape.calculate(op, xs)
        return function(*map(_beside_arrays if np.ndarray in map(type, xs) else fix, xs))

    return method


def _operator(function: Callable[..., Any]) -> tuple[Any, Any]:
    """The methods for `x + y` and `y + x`."""
    method = _traced(function)
    return method, lambda self, other: method(other, self)


def _fixed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(fix(self), *args, **kwargs)


class Number(TracedNumber):
    """A number that differs from call to call: an argument, or what `.item()` returned.

    Arithmetic on it joins the trace. Whatever needs the number itself puts a guard on that.
    It cannot be a subclass of `float`, whose value C code would read unseen.
    """

    __slots__ = ("tape", "value")

    def __init__(self, tape: Tape, value: Any) -> None:
        self.tape, self.value = tape, value

    __class__ = property(lambda self: type(self.value))
    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __pow__, __rpow__ = _operator(pow)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __divmod__, __rdivmod__ = _operator(divmod)
    __lt__, __gt__ = _operator(operator.lt)
    __le__, __ge__ = _operator(operator.le)
    __eq__, __ne__ = _traced(operator.eq), _traced(operator.ne)
    __neg__, __pos__, __abs__ = _traced(operator.neg), _traced(operator.pos), _traced(abs)
    __invert__, __round__, __bool__ = _traced(operator.invert), _traced(round), _traced(bool)
    __float__, __int__, __index__ = _fixed(float), _fixed(int), _fixed(operator.index)
    __repr__, __str__, __format__ = _fixed(repr), _fixed(str), _fixed(format)
    __floor__, __ceil__, __trunc__ = _fixed(math.floor), _fixed(math.ceil), _fixed(math.trunc)
    __hash__, __array__ = _fixed(hash), _fixed(np.array)
    __reduce_ex__ = _fixed(lambda x, protocol: (type(x), (x,)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *xs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs:
            return _traced(ufunc)(*xs)
        return getattr(ufunc, method)(*map(fix, xs), **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(issubclass(kind, Traced) for kind in types):
            return NotImplemented
        return function(*tree_map(fix, args), **tree_map(fix, kwargs))

    def __getattr__(self, name: str) -> Any:
        if name == "item" and isinstance(self.value, np.generic):
            return lambda: _traced(np.generic.item)(self)
        if name.startswith("_") or not hasattr(self.value, name):
            raise AttributeError(name)
        return getattr(self.value if name in ("shape", "dtype") else fix(self), name)
