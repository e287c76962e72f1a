"""A Python number that differs from call to call: a float argument, or what `.item()` returned."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.numpy_api.array import Float, asarray
from minigrad.ops.op import Op, Traced, TracedNumber

if TYPE_CHECKING:
    from minigrad.compiler.tape import Tape


def _beside_arrays(x: Any) -> Any:
    """An operand of NumPy's. A float becomes a scalar like those under a transform."""
    if type(x) is not Number or not isinstance(x, float):
        return x.tape.fix(x) if type(x) is Number else x
    return asarray(x) if isinstance(x, np.generic) else Float(asarray(x).tensor)


def _traced(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    op = Op(function.__name__, function)

    def method(self: Number, *others: Any) -> Any:
        if not all(isinstance(x, int | float | np.integer) for x in others):
            if isinstance(others[0], Traced):
                return NotImplemented  # the tensor's own method makes the number an input
            self = (
                _beside_arrays(self) if isinstance(others[0], np.ndarray) else self.tape.fix(self)
            )
            return function(*others, self) if reflected else function(self, *others)
        return self.tape.calculate(op, (*others, self) if reflected else (self, *others))

    return method


def _fixed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self.tape.fix(self), *args, **kwargs)


class Number(TracedNumber):
    """Arithmetic on it joins the trace. Whatever needs the number itself puts a guard on that.

    It cannot be a subclass of `float`, whose value C code such as `math.exp` would read unseen.
    """

    __slots__ = ("tape", "value")

    def __init__(self, tape: Tape, value: Any) -> None:
        self.tape, self.value = tape, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    __add__, __radd__ = _traced(operator.add), _traced(operator.add, True)
    __sub__, __rsub__ = _traced(operator.sub), _traced(operator.sub, True)
    __mul__, __rmul__ = _traced(operator.mul), _traced(operator.mul, True)
    __truediv__, __rtruediv__ = _traced(operator.truediv), _traced(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _traced(operator.floordiv), _traced(operator.floordiv, True)
    __mod__, __rmod__ = _traced(operator.mod), _traced(operator.mod, True)
    __pow__, __rpow__ = _traced(operator.pow), _traced(operator.pow, True)
    __neg__, __pos__, __abs__ = _traced(operator.neg), _traced(operator.pos), _traced(operator.abs)
    __lt__, __le__, __eq__ = _traced(operator.lt), _traced(operator.le), _traced(operator.eq)
    __gt__, __ge__, __ne__ = _traced(operator.gt), _traced(operator.ge), _traced(operator.ne)
    __float__, __int__, __index__ = _fixed(float), _fixed(int), _fixed(operator.index)
    __round__, __hash__, __array__ = _fixed(round), _fixed(hash), _fixed(np.array)
    __repr__, __str__, __format__ = _fixed(repr), _fixed(str), _fixed(format)

    def __bool__(self) -> bool:
        return self != 0  # type: ignore[no-any-return]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *xs: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Traced) for x in xs):
            return NotImplemented
        if method == "__call__" and not kwargs and all(isinstance(x, int | float) for x in xs):
            return self.tape.calculate(Op(ufunc.__name__, ufunc), xs)
        return getattr(ufunc, method)(*map(_beside_arrays, xs), **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "item" and isinstance(self.value, np.generic):
            return lambda: self.tape.calculate(Op("item", lambda x: x.item()), (self,))
        if name.startswith("_") or not hasattr(self.value, name):
            raise AttributeError(name)
        return getattr(self.value if name in ("shape", "dtype") else self.tape.fix(self), name)
