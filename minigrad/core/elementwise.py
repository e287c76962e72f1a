"""`Tensor`'s operators and elementwise methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.core.convert import to_mask
from minigrad.core.methods import Methods, TensorT
from minigrad.ops import activation, algebra, arithmetic, select
from minigrad.ops.op import Traced, Value

_NUMERIC = (Traced, int, float, list, tuple, range, np.ndarray, np.generic)


class Elementwise(Methods[TensorT]):
    """Operators and the functions that work entry by entry."""

    __slots__ = ()

    def __add__(self, other: Value) -> TensorT:
        """`x + y`."""
        return self._apply2(arithmetic.add, other)

    def __radd__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.add, (other, self))

    def __sub__(self, other: Value) -> TensorT:
        """`x - y`."""
        return self._apply2(arithmetic.sub, other)

    def __rsub__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.sub, (other, self))

    def __mul__(self, other: Value) -> TensorT:
        """`x * y`."""
        return self._apply2(arithmetic.mul, other)

    def __rmul__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.mul, (other, self))

    def __truediv__(self, other: Value) -> TensorT:
        """`x / y`."""
        return self._apply2(arithmetic.div, other)

    def __rtruediv__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.div, (other, self))

    def __floordiv__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.floor_divide, (self, other))

    def __rfloordiv__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.floor_divide, (other, self))

    def __mod__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.remainder, (self, other))

    def __rmod__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.remainder, (other, self))

    def __pow__(self, other: Value) -> TensorT:
        return self._apply2(arithmetic.pow, other)

    def __rpow__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.pow, (other, self))

    def __matmul__(self, other: Value) -> TensorT:
        return self._apply2(algebra.matmul, other)

    def __rmatmul__(self, other: Value) -> TensorT:
        return self._apply(algebra.matmul, (other, self))

    def __and__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.and_, (self, other))

    __rand__ = __and__

    def __or__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.or_, (self, other))

    __ror__ = __or__

    def __xor__(self, other: Value) -> TensorT:
        return self._apply(arithmetic.xor, (self, other))

    __rxor__ = __xor__

    def __neg__(self) -> TensorT:
        """`-x`."""
        return self._apply1(arithmetic.neg)

    def __invert__(self) -> TensorT:
        return self._apply(arithmetic.invert, (self,))

    def __abs__(self) -> TensorT:
        """The absolute value, with slope 0 at 0."""
        return self._apply1(arithmetic.abs)

    def __pos__(self) -> TensorT:
        return self[...]

    def __lt__(self, other: Value) -> TensorT:
        """`x < y`, entry by entry."""
        return self._apply(arithmetic.lt, (self, other))

    def __le__(self, other: Value) -> TensorT:
        """`x <= y`, entry by entry."""
        return self._apply(arithmetic.le, (self, other))

    def __gt__(self, other: Value) -> TensorT:
        """`x > y`, entry by entry."""
        return self._apply(arithmetic.gt, (self, other))

    def __ge__(self, other: Value) -> TensorT:
        """`x >= y`, entry by entry."""
        return self._apply(arithmetic.ge, (self, other))

    def __eq__(self, other: Value) -> Any:
        """`x == y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return self._apply(arithmetic.eq, (self, other)) if comparable else NotImplemented

    def __ne__(self, other: Value) -> Any:
        """`x != y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return self._apply(arithmetic.ne, (self, other)) if comparable else NotImplemented

    __hash__ = object.__hash__
    add, sub, mul, div, neg, abs = __add__, __sub__, __mul__, __truediv__, __neg__, __abs__
    eq, ne, lt, le, gt, ge = __eq__, __ne__, __lt__, __le__, __gt__, __ge__

    def pow(self, exponent: Value) -> TensorT:
        """Raise to a power."""
        return self._apply2(arithmetic.pow, exponent)

    def square(self) -> TensorT:
        """The square."""
        return self._apply1(arithmetic.square)

    def sqrt(self) -> TensorT:
        """The square root."""
        return self._apply1(arithmetic.sqrt)

    def exp(self) -> TensorT:
        """The exponential."""
        return self._apply1(arithmetic.exp)

    def expm1(self) -> TensorT:
        """`exp(x) - 1`, accurate near 0."""
        return self._apply1(arithmetic.expm1)

    def log(self) -> TensorT:
        """The natural logarithm."""
        return self._apply1(arithmetic.log)

    def log1p(self) -> TensorT:
        """`log(1 + x)`, accurate near 0."""
        return self._apply1(arithmetic.log1p)

    def sin(self) -> TensorT:
        """The sine."""
        return self._apply1(arithmetic.sin)

    def cos(self) -> TensorT:
        """The cosine."""
        return self._apply1(arithmetic.cos)

    def tan(self) -> TensorT:
        """The tangent."""
        return self._apply1(arithmetic.tan)

    def atan(self) -> TensorT:
        """The inverse tangent."""
        return self._apply1(arithmetic.atan)

    def tanh(self) -> TensorT:
        """The hyperbolic tangent."""
        return self._apply1(arithmetic.tanh)

    def sigmoid(self) -> TensorT:
        """`1 / (1 + exp(-x))`."""
        return self._apply1(activation.sigmoid)

    def relu(self) -> TensorT:
        """`max(x, 0)`, with slope 0 at 0."""
        return self._apply1(activation.relu)

    def sign(self) -> TensorT:
        """-1, 0 or 1."""
        return self._apply1(arithmetic.sign)

    def isnan(self) -> TensorT:
        """True where an entry is NaN."""
        return self._apply(arithmetic.isnan, (self,))

    def isfinite(self) -> TensorT:
        """True where an entry is neither NaN nor infinite."""
        return self._apply(arithmetic.isfinite, (self,))

    def allclose(
        self, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether all entries are within `atol + rtol * abs(other)` of `other`."""
        return np.allclose(self, other, rtol, atol, equal_nan)  # type: ignore[arg-type]

    def equal(self, other: Value) -> bool:
        """Whether the shape and all entries are those of `other`."""
        return np.array_equal(self, other)  # type: ignore[arg-type]

    def maximum(self, other: Value) -> TensorT:
        """The larger of two entries. At a tie each gets half of the gradient."""
        return self._apply2(arithmetic.maximum, other)

    def minimum(self, other: Value) -> TensorT:
        """The smaller of two entries. At a tie each gets half of the gradient."""
        return self._apply2(arithmetic.minimum, other)

    def clamp(self, min: Value = None, max: Value = None) -> TensorT:
        """Limit the entries to a range. Either end may be left out."""
        if max is not None:
            low = self if min is None else self.clamp(min)
            return self._apply(arithmetic.clamp_max, (low, max))
        if min is None:
            raise ValueError("clamp needs a limit: pass min, max or both")
        return self._apply(arithmetic.clamp_min, (self, min))

    def where(self, condition: Value, other: Value) -> TensorT:
        """This tensor where `condition` holds, and `other` elsewhere."""
        return self._apply(select.where, (to_mask("where", condition), self, other))

    def masked_fill(self, mask: Value, value: Value) -> TensorT:
        """`value` where `mask` holds, and this tensor elsewhere."""
        if self.dtype.kind == "b" and isinstance(value, int | float):
            value = bool(value)
        return self._apply(select.masked_fill, (to_mask("masked_fill", mask), value, self))
