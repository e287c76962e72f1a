"""`Tensor`'s operators and elementwise methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad.engine.forward import apply
from minigrad.engine.node import CONSTANT
from minigrad.ops import activation, algebra, arithmetic, select
from minigrad.ops import erf as error_function
from minigrad.ops.op import Op, Traced, Value
from minigrad.tensors.arguments import to_mask
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.views import Views
from minigrad.tensors.memory.writes import Writes, in_place

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

_NUMERIC = (Traced, int, float, list, tuple, range, np.ndarray, np.generic)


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

    def mul(self, other: Value) -> Tensor:
        """`x * other`."""
        return apply(arithmetic.mul, self, other)

    def true_divide(self, other: Value) -> Tensor:
        """`x / other`."""
        return apply(arithmetic.div, self, other)

    def floor_divide(self, other: Value) -> Tensor:
        """`x // other`."""
        return apply(arithmetic.floor_divide, self, other)

    def remainder(self, other: Value) -> Tensor:
        """`x % other`, the remainder with the sign of `other`."""
        return apply(arithmetic.remainder, self, other)

    def lt(self, other: Value) -> Tensor:
        """`x < other`, entry by entry."""
        return apply(arithmetic.lt, self, other)

    def le(self, other: Value) -> Tensor:
        """`x <= other`, entry by entry."""
        return apply(arithmetic.le, self, other)

    def gt(self, other: Value) -> Tensor:
        """`x > other`, entry by entry."""
        return apply(arithmetic.gt, self, other)

    def ge(self, other: Value) -> Tensor:
        """`x >= other`, entry by entry."""
        return apply(arithmetic.ge, self, other)

    def bitwise_and(self, other: Value) -> Tensor:
        """`x & other`."""
        return apply(arithmetic.and_, self, other)

    def bitwise_or(self, other: Value) -> Tensor:
        """`x | other`."""
        return apply(arithmetic.or_, self, other)

    def bitwise_xor(self, other: Value) -> Tensor:
        """`x ^ other`."""
        if self.dtype.kind == "f":
            raise TypeError("^ is exclusive or, which floats lack. For a power, write x ** 2.")
        return apply(arithmetic.xor, self, other)

    def bitwise_not(self) -> Tensor:
        """`~x`."""
        return apply(arithmetic.invert, self)

    def neg(self) -> Tensor:
        """`-x`."""
        return apply(arithmetic.neg, self)

    def abs(self) -> Tensor:
        """The absolute value. Its derivative at 0 is taken as 0."""
        return apply(arithmetic.abs, self)

    def positive(self) -> Tensor:
        """`+x`."""
        return self[...]

    def __eq__(self, other: Value) -> Tensor:  # type: ignore[override]
        """`x == y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.eq, self, other) if comparable else NotImplemented

    def __ne__(self, other: Value) -> Tensor:  # type: ignore[override]
        """`x != y`, entry by entry."""
        comparable = isinstance(other, _NUMERIC)
        return apply(arithmetic.ne, self, other) if comparable else NotImplemented

    def add(self, other: Value, *, alpha: Value = 1) -> Tensor:
        """`x + alpha * other`."""
        if type(alpha) is int and alpha == 1:
            return apply(arithmetic.add, self, other)
        return apply(arithmetic.add_scaled, self, other, alpha)

    def add_(self, other: Value, tensor: Value = None, *, alpha: Value = 1) -> Self:
        """Add `alpha * other` in place. PyTorch's older order, `add_(alpha, tensor)`, works too."""
        other, alpha = (other, alpha) if tensor is None else (tensor, other)
        with LOCK:
            return self._become(self.add(other, alpha=alpha))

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

    def rsqrt(self) -> Tensor:
        """`1 / sqrt(x)`."""
        return apply(arithmetic.rsqrt, self)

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

    def log2(self) -> Tensor:
        """The logarithm to base 2."""
        return apply(arithmetic.log2, self)

    def log10(self) -> Tensor:
        """The logarithm to base 10."""
        return apply(arithmetic.log10, self)

    def sin(self) -> Tensor:
        """The sine."""
        return apply(arithmetic.sin, self)

    def cos(self) -> Tensor:
        """The cosine."""
        return apply(arithmetic.cos, self)

    def tan(self) -> Tensor:
        """The tangent."""
        return apply(arithmetic.tan, self)

    def asin(self) -> Tensor:
        """The inverse sine."""
        return apply(arithmetic.asin, self)

    def acos(self) -> Tensor:
        """The inverse cosine."""
        return apply(arithmetic.acos, self)

    def atan(self) -> Tensor:
        """The inverse tangent."""
        return apply(arithmetic.atan, self)

    def sinh(self) -> Tensor:
        """The hyperbolic sine."""
        return apply(arithmetic.sinh, self)

    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""
        return apply(arithmetic.cosh, self)

    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
        return apply(arithmetic.tanh, self)

    def asinh(self) -> Tensor:
        """The inverse of `sinh`."""
        return apply(arithmetic.asinh, self)

    def acosh(self) -> Tensor:
        """The inverse of `cosh`."""
        return apply(arithmetic.acosh, self)

    def atanh(self) -> Tensor:
        """The inverse of `tanh`."""
        return apply(arithmetic.atanh, self)

    def erf(self) -> Tensor:
        """The error function."""
        return apply(error_function.erf, self)

    def erfc(self) -> Tensor:
        """`1 - erf(x)`, accurate for large `x`."""
        return apply(error_function.erfc, self)

    def sigmoid(self) -> Tensor:
        """`1 / (1 + exp(-x))`."""
        return apply(activation.sigmoid, self)

    def relu(self) -> Tensor:
        """`max(x, 0)`. Its derivative at 0 is taken as 0."""
        return apply(activation.relu, self)

    def sign(self) -> Tensor:
        """-1, 0 or 1."""
        return apply(arithmetic.sign, self)

    def floor(self) -> Tensor:
        """Round down."""
        return apply(arithmetic.floor, self)

    def ceil(self) -> Tensor:
        """Round up."""
        return apply(arithmetic.ceil, self)

    def trunc(self) -> Tensor:
        """Round toward 0."""
        return apply(arithmetic.trunc, self)

    def isnan(self) -> Tensor:
        """True where an entry is NaN."""
        return apply(arithmetic.isnan, self)

    def isinf(self) -> Tensor:
        """True where an entry is infinite."""
        return apply(arithmetic.isinf, self)

    def isfinite(self) -> Tensor:
        """True where an entry is neither NaN nor infinite."""
        return apply(arithmetic.isfinite, self)

    def fmod(self, other: Value) -> Tensor:
        """The remainder with the sign of `x`."""
        return apply(arithmetic.fmod, self, other)

    def maximum(self, other: Value) -> Tensor:
        """The larger of two. A tie splits the gradient."""
        return apply(arithmetic.maximum, self, other)

    def minimum(self, other: Value) -> Tensor:
        """The smaller of two. A tie splits the gradient."""
        return apply(arithmetic.minimum, self, other)

    def atan2(self, other: Value) -> Tensor:
        """The angle of the point `(other, x)`."""
        return apply(arithmetic.atan2, self, other)

    def hypot(self, other: Value) -> Tensor:
        """`sqrt(x**2 + other**2)`, without overflow."""
        return apply(arithmetic.hypot, self, other)

    def logaddexp(self, other: Value) -> Tensor:
        """`log(exp(x) + exp(other))`, without overflow."""
        return apply(activation.logaddexp, self, other)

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
        """1 with the probability that each entry gives, and else 0."""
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
        if min is None and max is None:
            raise ValueError("clamp needs a limit: pass min, max or both")
        x = self if min is None else apply(arithmetic.clamp_min, self, min)
        return x if max is None else apply(arithmetic.clamp_max, x, max)  # type: ignore[return-value]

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
        """The point that is a fraction `weight` of the way to `end`."""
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

    __radd__, __hash__ = _reflected(arithmetic.add), object.__hash__
    __sub__, __rsub__ = sub, _reflected(arithmetic.sub)
    __mul__, __rmul__ = mul, _reflected(arithmetic.mul)
    __truediv__, __rtruediv__ = true_divide, _reflected(arithmetic.div)
    __floordiv__, __rfloordiv__ = floor_divide, _reflected(arithmetic.floor_divide)
    __mod__, __rmod__ = remainder, _reflected(arithmetic.remainder)
    __pow__, __rpow__ = pow, _reflected(arithmetic.pow)
    __rmatmul__ = _reflected(algebra.matmul)
    __and__, __or__, __xor__ = __rand__, __ror__, __rxor__ = bitwise_and, bitwise_or, bitwise_xor
    __invert__, __neg__, __pos__, __abs__ = bitwise_not, neg, positive, abs
    __lt__, __le__, __gt__, __ge__, eq, ne = lt, le, gt, ge, __eq__, __ne__
    clip, multiply, divide, subtract, negative, absolute = clamp, mul, div, sub, neg, abs
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
    arcsinh, arccosh, arctanh = asinh, acosh, atanh

    floor_divide_, remainder_, neg_ = in_place(floor_divide), in_place(remainder), in_place(neg)
    abs_, eq_, ne_, lt_, le_ = in_place(abs), in_place(eq), in_place(ne), in_place(lt), in_place(le)
    gt_, ge_, pow_, square_ = in_place(gt), in_place(ge), in_place(pow), in_place(square)
    sqrt_, rsqrt_, exp_, expm1_ = in_place(sqrt), in_place(rsqrt), in_place(exp), in_place(expm1)
    log_, log1p_, log2_, log10_ = in_place(log), in_place(log1p), in_place(log2), in_place(log10)
    sin_, cos_, tan_, asin_ = in_place(sin), in_place(cos), in_place(tan), in_place(asin)
    acos_, atan_, sinh_, cosh_ = in_place(acos), in_place(atan), in_place(sinh), in_place(cosh)
    tanh_, asinh_, acosh_ = in_place(tanh), in_place(asinh), in_place(acosh)
    atanh_, erf_, erfc_ = in_place(atanh), in_place(erf), in_place(erfc)
    sigmoid_, relu_, sign_ = in_place(sigmoid), in_place(relu), in_place(sign)
    floor_, ceil_, trunc_, fmod_ = in_place(floor), in_place(ceil), in_place(trunc), in_place(fmod)
    atan2_, hypot_, div_ = in_place(atan2), in_place(hypot), in_place(div)
    reciprocal_, exp2_, round_ = in_place(reciprocal), in_place(exp2), in_place(round)
    addcmul_, addcdiv_, nan_to_num_ = in_place(addcmul), in_place(addcdiv), in_place(nan_to_num)
    logical_not_, logical_and_ = in_place(logical_not), in_place(logical_and)
    logical_or_, logical_xor_, clamp_ = in_place(logical_or), in_place(logical_xor), in_place(clamp)
    clamp_min_, clamp_max_ = in_place(clamp_min), in_place(clamp_max)
    float_power_, logit_, lerp_ = in_place(float_power), in_place(logit), in_place(lerp)
    masked_fill_, bitwise_and_ = in_place(masked_fill), in_place(bitwise_and)
    bitwise_or_, bitwise_xor_ = in_place(bitwise_or), in_place(bitwise_xor)
    bitwise_not_, sub_, mul_ = in_place(bitwise_not), in_place(sub), in_place(mul)
    clip_, divide_, true_divide_, negative_, absolute_ = clamp_, div_, div_, neg_, abs_
    arcsin_, arccos_, arctan_, arctan2_ = asin_, acos_, atan_, atan2_
    arcsinh_, arccosh_, arctanh_ = asinh_, acosh_, atanh_
    __itruediv__, __ifloordiv__, __imod__, __ipow__ = div_, floor_divide_, remainder_, pow_
    __iand__, __ior__, __ixor__ = bitwise_and_, bitwise_or_, bitwise_xor_
    __iadd__, __isub__, __imul__, subtract_, multiply_ = add_, sub_, mul_, sub_, mul_
