"""A Python number that differs from call to call: a float argument, or what `.item()` returned."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.arrays import Float, asarray
from minigrad.ops.op import Op, Traced, TracedNumber, observer
from minigrad.trees import tree_map

if TYPE_CHECKING:
    from minigrad.compiler.tracing.tape import Tape

NUMBERS = (int, float, np.int64, np.int32, np.uint8, np.float32, np.float64)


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
        has_array = any(isinstance(x, np.ndarray) for x in xs)
        return function(*map(_beside_arrays if has_array else fix, xs))

    return method


def _operator(function: Callable[..., Any]) -> tuple[Any, Any]:
    """The methods for `x + y` and `y + x`."""
    method = _traced(function)
    return method, lambda self, other: method(other, self)


def _fixed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(fix(self), *args, **kwargs)


class Number(TracedNumber):
    """Arithmetic on it joins the trace. Whatever needs the number itself puts a guard on that.

    It cannot be a subclass of `float`, whose value C code would read unseen.
    """

    __slots__ = ("tape", "value")

    def __init__(self, tape: Tape, value: Any) -> None:
        self.tape, self.value = tape, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __pow__, __rpow__ = _operator(operator.pow)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __divmod__, __rdivmod__ = _operator(divmod)
    __lt__, __gt__ = _operator(operator.lt)
    __le__, __ge__ = _operator(operator.le)
    __eq__, __ne__ = _traced(operator.eq), _traced(operator.ne)
    __neg__, __pos__ = _traced(operator.neg), _traced(operator.pos)
    __abs__, __round__ = _traced(abs), _traced(round)
    __float__, __int__, __index__ = _fixed(float), _fixed(int), _fixed(operator.index)
    __repr__, __str__, __format__ = _fixed(repr), _fixed(str), _fixed(format)
    __floor__, __ceil__, __trunc__ = _fixed(math.floor), _fixed(math.ceil), _fixed(math.trunc)
    __hash__, __array__ = _fixed(hash), _fixed(np.array)
    __reduce_ex__ = _fixed(lambda x, protocol: (type(x), (x,)))

    def __bool__(self) -> bool:
        return bool(self != 0)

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
            return functools.partial(_traced(np.generic.item), self)
        if name.startswith("_") or not hasattr(self.value, name):
            raise AttributeError(name)
        return getattr(self.value if name in ("shape", "dtype") else fix(self), name)
