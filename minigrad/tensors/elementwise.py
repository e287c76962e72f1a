"""`Tensor`'s operators and elementwise methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import activation, algebra, arithmetic, select
from minigrad.ops.op import Traced, Value
from minigrad.tensors.arguments import to_mask
from minigrad.tensors.views import Views

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

_NUMERIC = (Traced, int, float, list, tuple, range, np.ndarray, np.generic)


class Elementwise(Views):
    """Operators and the functions that work entry by entry."""

    __slots__ = ()

    def __add__(self, other: Value) -> Tensor:
        """`x + y`."""
        if type(other) is select.Sparse:
            return NotImplemented
        return apply(arithmetic.add, self, other)

    def __radd__(self, other: Value) -> Tensor:
        return apply(arithmetic.add, other, self)

    def __sub__(self, other: Value) -> Tensor:
        """`x - y`."""
        return apply(arithmetic.sub, self, other)

    def __rsub__(self, other: Value) -> Tensor:
        return apply(arithmetic.sub, other, self)

    def __mul__(self, other: Value) -> Tensor:
        """`x * y`."""
        return apply(arithmetic.mul, self, other)

    def __rmul__(self, other: Value) -> Tensor:
        return apply(arithmetic.mul, other, self)

    def __truediv__(self, other: Value) -> Tensor:
        """`x / y`."""
        return apply(arithmetic.div, self, other)

    def __rtruediv__(self, other: Value) -> Tensor:
        return apply(arithmetic.div, other, self)

    def __floordiv__(self, other: Value) -> Tensor:
        return apply(arithmetic.floor_divide, self, other)

    def __rfloordiv__(self, other: Value) -> Tensor:
        return apply(arithmetic.floor_divide, other, self)

    def __mod__(self, other: Value) -> Tensor:
        return apply(arithmetic.remainder, self, other)

    def __rmod__(self, other: Value) -> Tensor:
        return apply(arithmetic.remainder, other, self)

    def __pow__(self, other: Value) -> Tensor:
        return apply(arithmetic.pow, self, other)

    def __rpow__(self, other: Value) -> Tensor:
        return apply(arithmetic.pow, other, self)

    def __matmul__(self, other: Value) -> Tensor:
        return apply(algebra.matmul, self, other)

    def __rmatmul__(self, other: Value) -> Tensor:
        return apply(algebra.matmul, other, self)

    def __and__(self, other: Value) -> Tensor:
        return apply(arithmetic.and_, self, other)

    __rand__ = __and__

    def __or__(self, other: Value) -> Tensor:
        return apply(arithmetic.or_, self, other)

    __ror__ = __or__

    def __xor__(self, other: Value) -> Tensor:
        return apply(arithmetic.xor, self, other)

    __rxor__ = __xor__

    def __neg__(self) -> Tensor:
        """`-x`."""
        return apply(arithmetic.neg, self)

    def __invert__(self) -> Tensor:
        return apply(arithmetic.invert, self)

    def __abs__(self) -> Tensor:
        """The absolute value, with slope 0 at 0."""
        return apply(arithmetic.abs, self)

    def __pos__(self) -> Tensor:
        return self[...]

    def __lt__(self, other: Value) -> Tensor:
        """`x < y`, entry by entry."""
        return apply(arithmetic.lt, self, other)

    def __le__(self, other: Value) -> Tensor:
        """`x <= y`, entry by entry."""
        return apply(arithmetic.le, self, other)

    def __gt__(self, other: Value) -> Tensor:
        """`x > y`, entry by entry."""
        return apply(arithmetic.gt, self, other)

    def __ge__(self, other: Value) -> Tensor:
        """`x >= y`, entry by entry."""
        return apply(arithmetic.ge, self, other)

    def __eq__(self, other: Value) -> Any:
        """`x == y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.eq, self, other) if comparable else NotImplemented

    def __ne__(self, other: Value) -> Any:
        """`x != y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.ne, self, other) if comparable else NotImplemented

    __hash__ = object.__hash__
    mul, div, neg, abs = __mul__, __truediv__, __neg__, __abs__
    eq, ne, lt, le, gt, ge = __eq__, __ne__, __lt__, __le__, __gt__, __ge__

    def add(self, other: Value, *, alpha: Value = 1) -> Tensor:
        """`x + alpha * other`."""
        if type(alpha) is int and alpha == 1:
            return apply(arithmetic.add, self, other)
        return apply(arithmetic.add_scaled, self, other, alpha)

    def sub(self, other: Value, *, alpha: Value = 1) -> Tensor:
        """`x - alpha * other`."""
        if type(alpha) is int and alpha == 1:
            return apply(arithmetic.sub, self, other)
        return apply(arithmetic.add_scaled, self, other, -alpha)

    def pow(self, exponent: Value) -> Tensor:
        """Raise to a power."""
        return apply(arithmetic.pow, self, exponent)

    def square(self) -> Tensor:
        """The square."""
        return apply(arithmetic.square, self)

    def sqrt(self) -> Tensor:
        """The square root."""
        return apply(arithmetic.sqrt, self)

    def exp(self) -> Tensor:
        """The exponential."""
        return apply(arithmetic.exp, self)

    def expm1(self) -> Tensor:
        """`exp(x) - 1`, accurate near 0."""
        return apply(arithmetic.expm1, self)

    def log(self) -> Tensor:
        """The natural logarithm."""
        return apply(arithmetic.log, self)

    def log1p(self) -> Tensor:
        """`log(1 + x)`, accurate near 0."""
        return apply(arithmetic.log1p, self)

    def sin(self) -> Tensor:
        """The sine."""
        return apply(arithmetic.sin, self)

    def cos(self) -> Tensor:
        """The cosine."""
        return apply(arithmetic.cos, self)

    def tan(self) -> Tensor:
        """The tangent."""
        return apply(arithmetic.tan, self)

    def atan(self) -> Tensor:
        """The inverse tangent."""
        return apply(arithmetic.atan, self)

    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
        return apply(arithmetic.tanh, self)

    def sigmoid(self) -> Tensor:
        """`1 / (1 + exp(-x))`."""
        return apply(activation.sigmoid, self)

    def relu(self) -> Tensor:
        """`max(x, 0)`, with slope 0 at 0."""
        return apply(activation.relu, self)

    def sign(self) -> Tensor:
        """-1, 0 or 1."""
        return apply(arithmetic.sign, self)

    def isnan(self) -> Tensor:
        """True where an entry is NaN."""
        return apply(arithmetic.isnan, self)

    def isfinite(self) -> Tensor:
        """True where an entry is neither NaN nor infinite."""
        return apply(arithmetic.isfinite, self)

    def allclose(
        self, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether all entries are within `atol + rtol * abs(other)` of `other`."""
        return np.allclose(self, other, rtol, atol, equal_nan)  # type: ignore[arg-type]

    def equal(self, other: Value) -> bool:
        """Whether the shape and all entries are those of `other`."""
        return np.array_equal(self, other)  # type: ignore[arg-type]

    def maximum(self, other: Value) -> Tensor:
        """The larger of two entries. At a tie each gets half of the gradient."""
        return apply(arithmetic.maximum, self, other)

    def minimum(self, other: Value) -> Tensor:
        """The smaller of two entries. At a tie each gets half of the gradient."""
        return apply(arithmetic.minimum, self, other)

    def clamp(self, min: Value = None, max: Value = None) -> Tensor:
        """Limit the entries to a range. Either end may be left out."""
        if max is not None:
            low = self if min is None else self.clamp(min)
            return apply(arithmetic.clamp_max, low, max)
        if min is None:
            raise ValueError("clamp needs a limit: pass min, max or both")
        return apply(arithmetic.clamp_min, self, min)

    def where(self, condition: Value, other: Value) -> Tensor:
        """This tensor where `condition` holds, and `other` elsewhere."""
        return apply(select.where, to_mask("where", condition), self, other)

    def masked_fill(self, mask: Value, value: Value) -> Tensor:
        """`value` where `mask` holds, and this tensor elsewhere."""
        if self.dtype.kind == "b" and isinstance(value, int | float):
            value = bool(value)
        return apply(select.masked_fill, to_mask("masked_fill", mask), value, self)
