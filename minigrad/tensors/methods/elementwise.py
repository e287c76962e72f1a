"""`Tensor`'s operators and elementwise methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.forward import apply
from minigrad.engine.node import CONSTANT
from minigrad.ops import activation, algebra, arithmetic, select
from minigrad.ops import erf as error_function
from minigrad.ops.op import Op, Traced, Value
from minigrad.tensors.arguments import named, to_mask
from minigrad.tensors.memory.views import Views
from minigrad.tensors.memory.writes import Writes

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

_NUMERIC = (Traced, int, float, list, tuple, range, np.ndarray, np.generic)


def _unary(op: Op, doc: str | None = None) -> Callable[[Any], Tensor]:
    return named(lambda self: apply(op, self), op.name, doc)


def _binary(op: Op, doc: str | None = None) -> Callable[[Any, Value], Tensor]:
    return named(lambda self, other: apply(op, self, other), op.name, doc)


def _reflected(op: Op) -> Callable[[Any, Value], Tensor]:
    """The operator that Python calls when the tensor is on the right, as in `1 - x`."""
    return lambda self, other: apply(op, other, self)


class Elementwise(Writes):
    """Operators and the functions that work entry by entry."""

    __slots__ = ()

    def __add__(self, other: Value) -> Tensor:
        """`x + y`."""
        if type(other) is select.Sparse:
            return NotImplemented
        return apply(arithmetic.add, self, other)

    __radd__ = _reflected(arithmetic.add)
    __sub__, __rsub__ = _binary(arithmetic.sub), _reflected(arithmetic.sub)
    __mul__, __rmul__ = _binary(arithmetic.mul, "`x * y`."), _reflected(arithmetic.mul)
    __truediv__, __rtruediv__ = _binary(arithmetic.div, "`x / y`."), _reflected(arithmetic.div)
    __floordiv__ = _binary(arithmetic.floor_divide, "`x // y`.")
    __rfloordiv__ = _reflected(arithmetic.floor_divide)
    __mod__ = _binary(arithmetic.remainder, "`x % y`, the remainder with the sign of `y`.")
    __rmod__ = _reflected(arithmetic.remainder)
    __pow__, __rpow__ = _binary(arithmetic.pow), _reflected(arithmetic.pow)
    __matmul__, __rmatmul__ = _binary(algebra.matmul), _reflected(algebra.matmul)
    __and__ = __rand__ = _binary(arithmetic.and_, "`x & y`.")
    __or__ = __ror__ = _binary(arithmetic.or_, "`x | y`.")
    __xor__ = __rxor__ = _binary(arithmetic.xor, "`x ^ y`.")
    __invert__ = _unary(arithmetic.invert, "`~x`.")
    __neg__ = _unary(arithmetic.neg, "`-x`.")
    __abs__ = _unary(arithmetic.abs, "The absolute value, with slope 0 at 0.")
    __lt__ = _binary(arithmetic.lt, "`x < y`, entry by entry.")
    __le__ = _binary(arithmetic.le, "`x <= y`, entry by entry.")
    __gt__ = _binary(arithmetic.gt, "`x > y`, entry by entry.")
    __ge__ = _binary(arithmetic.ge, "`x >= y`, entry by entry.")

    def __pos__(self) -> Tensor:
        return self[...]

    def __eq__(self, other: Value) -> Any:
        """`x == y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.eq, self, other) if comparable else NotImplemented

    def __ne__(self, other: Value) -> Any:
        """`x != y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.ne, self, other) if comparable else NotImplemented

    __hash__ = object.__hash__
    mul, floor_divide, remainder, neg, abs = __mul__, __floordiv__, __mod__, __neg__, __abs__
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

    square = _unary(arithmetic.square, "The square.")
    sqrt = _unary(arithmetic.sqrt, "The square root.")
    rsqrt = _unary(arithmetic.rsqrt, "`1 / sqrt(x)`.")
    exp = _unary(arithmetic.exp, "The exponential.")
    expm1 = _unary(arithmetic.expm1, "`exp(x) - 1`, accurate near 0.")
    log = _unary(arithmetic.log, "The natural logarithm.")
    log1p = _unary(arithmetic.log1p, "`log(1 + x)`, accurate near 0.")
    log2 = _unary(arithmetic.log2, "The logarithm to base 2.")
    log10 = _unary(arithmetic.log10, "The logarithm to base 10.")
    sin = _unary(arithmetic.sin, "The sine.")
    cos = _unary(arithmetic.cos, "The cosine.")
    tan = _unary(arithmetic.tan, "The tangent.")
    asin = _unary(arithmetic.asin, "The inverse sine.")
    acos = _unary(arithmetic.acos, "The inverse cosine.")
    atan = _unary(arithmetic.atan, "The inverse tangent.")
    sinh = _unary(arithmetic.sinh, "The hyperbolic sine.")
    cosh = _unary(arithmetic.cosh, "The hyperbolic cosine.")
    tanh = _unary(arithmetic.tanh, "The hyperbolic tangent.")
    asinh = _unary(arithmetic.asinh, "The inverse of `sinh`.")
    acosh = _unary(arithmetic.acosh, "The inverse of `cosh`.")
    atanh = _unary(arithmetic.atanh, "The inverse of `tanh`.")
    erf = _unary(error_function.erf, "The error function.")
    erfc = _unary(error_function.erfc, "`1 - erf(x)`, accurate for large `x`.")
    sigmoid = _unary(activation.sigmoid, "`1 / (1 + exp(-x))`.")
    relu = _unary(activation.relu, "`max(x, 0)`, with slope 0 at 0.")
    sign = _unary(arithmetic.sign, "-1, 0 or 1.")
    floor = _unary(arithmetic.floor, "Round down.")
    ceil = _unary(arithmetic.ceil, "Round up.")
    trunc = _unary(arithmetic.trunc, "Round toward 0.")
    isnan = _unary(arithmetic.isnan, "True where an entry is NaN.")
    isinf = _unary(arithmetic.isinf, "True where an entry is infinite.")
    isfinite = _unary(arithmetic.isfinite, "True where an entry is neither NaN nor infinite.")
    fmod = _binary(arithmetic.fmod, "The remainder with the sign of `x`.")
    maximum = _binary(arithmetic.maximum, "The larger of two. A tie splits the gradient.")
    minimum = _binary(arithmetic.minimum, "The smaller of two. A tie splits the gradient.")
    atan2 = _binary(arithmetic.atan2, "The angle of the point `(other, x)`.")
    hypot = _binary(arithmetic.hypot, "`sqrt(x**2 + other**2)`, without overflow.")
    logaddexp = _binary(activation.logaddexp, "`log(exp(x) + exp(other))`, without overflow.")

    def div(self, other: Value, *, rounding_mode: str | None = None) -> Tensor:
        """`x / other`, rounded down with "floor" and toward 0 with "trunc"."""
        if rounding_mode not in (None, "floor", "trunc"):
            raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")
        op = arithmetic.div if rounding_mode is None else arithmetic.floor_divide
        out = apply(op, self, other)
        if rounding_mode != "trunc":
            return out
        if out.is_floating_point():
            return self.div(other).trunc()
        return out.add((out < 0) & (self % other != 0))

    def reciprocal(self) -> Tensor:
        """`1 / x`."""
        return 1 / self

    def exp2(self) -> Tensor:
        """`2 ** x`."""
        return 2.0**self

    def round(self, *, decimals: int = 0) -> Tensor:
        """Round to so many decimals. A half goes to the even neighbour."""
        if self.dtype.kind != "f" and decimals >= 0:
            return self + False
        if decimals < 0:
            return self.div(10**-decimals).round().mul(10**-decimals)
        if decimals > 0:
            return self.mul(10**decimals).round().div(10**decimals)
        return apply(arithmetic.round, self)

    def addcmul(self, tensor1: Value, tensor2: Value, *, value: Value = 1) -> Tensor:
        """`x + value * tensor1 * tensor2`."""
        return self.add(value * tensor1 * tensor2)  # in this order a small `value` keeps the range

    def addcdiv(self, tensor1: Value, tensor2: Value, *, value: Value = 1) -> Tensor:
        """`x + value * tensor1 / tensor2`."""
        return self.add(tensor1 / tensor2, alpha=value)

    def nan_to_num(self, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
        """Replace NaN, and the infinities: by default with the largest finite numbers."""
        if self.dtype.kind != "f":
            return self + False
        largest = np.finfo(self.dtype).max
        x = self.masked_fill(self.isnan(), nan)
        x = x.masked_fill(self == np.inf, largest if posinf is None else posinf)
        return x.masked_fill(self == -np.inf, -largest if neginf is None else neginf)

    def bernoulli(self, *, generator: Any = None) -> Tensor:
        """1 at the chance that each entry gives, and else 0."""
        return self._wrap(np.zeros(self.shape, self.dtype)).bernoulli_(self, generator=generator)

    def logical_not(self) -> Tensor:
        """True where an entry is 0."""
        return apply(arithmetic.eq, self, 0)

    def logical_and(self, other: Value) -> Tensor:
        """True where neither entry is 0."""
        return apply(arithmetic.and_, self != 0, other != 0)

    def logical_or(self, other: Value) -> Tensor:
        """True where either entry is not 0."""
        return apply(arithmetic.or_, self != 0, other != 0)

    def isclose(
        self, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Tensor:
        """True where an entry is within `atol + rtol * abs(other)` of `other`."""
        gap = abs(self * 1.0 - other)
        close: Tensor = (self == other) | gap.isfinite() & (gap <= atol + rtol * np.abs(other))
        return close | self.isnan() & (other != other) if equal_nan else close

    def allclose(
        self, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether all entries are within `atol + rtol * abs(other)` of `other`."""
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def equal(self, other: Value) -> bool:
        """Whether the shape and all entries are those of `other`."""
        return self.shape == np.shape(other) and bool((self == other).all())

    def clamp(self, min: Value = None, max: Value = None) -> Tensor:
        """Limit the entries to a range. Either end may be left out."""
        if max is not None:
            low = self if min is None else self.clamp(min)
            return apply(arithmetic.clamp_max, low, max)
        if min is None:
            raise ValueError("clamp needs a limit: pass min, max or both")
        return apply(arithmetic.clamp_min, self, min)

    def clamp_min(self, min: Value) -> Tensor:
        """`clamp(min=min)`."""
        return self.clamp(min=min)

    def clamp_max(self, max: Value) -> Tensor:
        """`clamp(max=max)`."""
        return self.clamp(max=max)

    def float_power(self, exponent: Value) -> Tensor:
        """`pow` in float64."""
        return self[...].double().pow(exponent)

    def logit(self, eps: float | None = None) -> Tensor:
        """The inverse of `sigmoid`, of entries that are first kept `eps` away from 0 and 1."""
        x = self if eps is None else self.clamp(eps, 1 - eps)
        return (x / (1 - x)).log()

    def lerp(self, end: Value, weight: Value) -> Tensor:
        """The point that is a share `weight` of the way to `end`."""
        # Measured from the nearer end, the weights 0 and 1 give the ends exactly.
        gap = end - self
        return apply(select.where, weight < 0.5, self + weight * gap, end - (1 - weight) * gap)

    def logical_xor(self, other: Value) -> Tensor:
        """True where just one of the entries is 0."""
        return apply(arithmetic.xor, self != 0, other != 0)

    def where(self, condition: Value, other: Value) -> Tensor:
        """This tensor where `condition` holds, and `other` elsewhere."""
        return apply(select.where, to_mask("where", condition), self, other)

    def masked_fill(self, mask: Value, value: Value) -> Tensor:
        """`value` where `mask` holds, and this tensor elsewhere."""
        if isinstance(value, Views):
            self._check_fit(value._array(), value._node)
            value = value[...].to(self.dtype)
        elif self.dtype.kind == "b":
            value = bool(value)
        elif self.dtype.kind != "f":
            self._check_fit(value, CONSTANT)
            value = int(value)
        return apply(select.masked_fill, to_mask("masked_fill", mask), value, self)

    clip, multiply, divide, subtract, negative = clamp, mul, div, sub, neg
    true_divide, absolute, positive = __truediv__, abs, __pos__
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
    arcsinh, arccosh, arctanh = asinh, acosh, atanh
    bitwise_and, bitwise_or, bitwise_xor, bitwise_not = __and__, __or__, __xor__, __invert__
