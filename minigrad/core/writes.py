"""Item assignment and the in-place methods."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from minigrad.core import mode
from minigrad.core.convert import to_index, to_mask, to_operand
from minigrad.core.graph import CONSTANT, Node
from minigrad.core.methods import TensorT
from minigrad.core.random import generator
from minigrad.core.views import Views
from minigrad.ops import arithmetic, select, shape
from minigrad.ops.op import Array, ShapeError, Value


def _scaled(other: Value, alpha: Value) -> Value:
    return other if type(alpha) is int and alpha == 1 else alpha * other


class Writes(Views[TensorT]):
    """Writes never touch an array that a graph holds, so they cannot spoil a gradient."""

    __slots__ = ()

    def _replace(self, array: Array) -> None:
        """Take new values of the same shape and type, behind the graph's back."""
        if self._alias is None or self._alias.is_alone():
            self._value, self._alias = array, None
        else:
            self._alias.replace(array)

    def _recipient(self, source: Node) -> Views[TensorT] | None:
        """The tensor whose graph a write from `source` joins, if it is to be recorded."""
        base = self._base()
        node = base._node
        if not (node.requires_grad or source.requires_grad) or not mode.is_recording():
            return None
        if node.requires_grad and node.op is None:
            raise RuntimeError(
                "cannot write in place to a leaf that requires grad, or to a view of one. For an "
                "update, write it under `with no_grad():`. For a new value, write x = x + y."
            )
        if base is not self and not self._share().follows:
            raise RuntimeError(
                "this view was taken under no_grad, so a write to it cannot be recorded. "
                "Take the view and write to it both inside no_grad, or both outside."
            )
        return base

    def _check_fit(self, source: Array, node: Node) -> None:
        if self.dtype.kind == "f":
            return
        with np.errstate(invalid="ignore"):
            exact = np.array_equal(np.asarray(source).astype(self.dtype), source)
        if not exact or (node.requires_grad and mode.is_recording()):
            raise TypeError(
                f"a tensor of type {self.dtype} would lose these values or their gradient. "
                "Make it a float tensor with .double(), or round the values with .long()."
            )

    def __setitem__(self, index: Any, value: Value) -> None:
        first, at = to_index(index)
        if first:
            self[first][at] = value  # type: ignore[index]
            return
        source = value._read() if isinstance(value, Views) else to_operand(value)
        node = value._node if isinstance(value, Views) else CONSTANT
        self._check_fit(source, node)
        alias, base = self._share(), self._recipient(node)
        before = None if base is None else alias.still(base._share().window())
        try:
            alias.write(at, source)
        except (ValueError, IndexError) as error:
            raise select.assign.explain(error, [self._value, source]) from None
        if base is None:
            return
        steps = [] if base is self else alias.steps(alias.anchor)
        if len(steps) == 1 and steps[0][0] is select.index and len(at) == 1 and at[0] is ...:
            at = steps[0][1]["at"]  # as in `x[i] += y`
        elif steps:  # say which of the base's entries these were
            positions = np.arange(math.prod(base.shape)).reshape(base.shape)
            positions = alias.replay(positions, alias.anchor)[at]
            if not positions.size:
                return
            at = np.unravel_index(positions, base.shape) if base.ndim else (...,)
        after, inputs = alias.still(base._share().window()), (base._node, node)
        base._rebind(
            Node(select.assign, inputs, (before, source), {"at": at}, after, mode.get_scope())
        )

    def _become(self, result: Any) -> Self:
        """Take over the values and the node of a result that was just computed from this tensor."""
        if result.shape != self.shape:
            raise ShapeError(
                f"an in-place result of shape {result.shape} does not fit into shape {self.shape}. "
                "Write x = x + y for x += y."
            )
        if result.dtype != self.dtype:
            if not np.can_cast(result.dtype, self.dtype, "same_kind"):
                raise TypeError(
                    f"an in-place result of type {result.dtype} does not fit into {self.dtype}. "
                    "Start from a float tensor, or write x = x + y for x += y."
                )
            result = shape.cast(result, dtype=self.dtype)
        base = self._recipient(result._node)
        if base is None or base is self:
            self._replace(result._value)
            if base is self:
                self._rebind(result._node)
        else:
            self[...] = result
        return self

    def copy_(self, src: Value) -> Self:
        """Overwrite with the entries of `src`, broadcast and converted to this tensor's type."""
        if isinstance(src, Views) and self.dtype.kind != "f" and not src._trace().requires_grad:
            src = shape.cast(src, dtype=self.dtype)
        self[...] = src
        return self

    def fill_(self, value: Value) -> Self:
        """Set every entry to `value`."""
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every entry to 0."""
        return self.copy_(0)

    def add_(self, other: Value, *, alpha: float = 1) -> Self:
        """Add `alpha * other` in place."""
        return self._become(arithmetic.add(self, _scaled(other, alpha)))

    def sub_(self, other: Value, *, alpha: float = 1) -> Self:
        """Subtract `alpha * other` in place."""
        return self._become(arithmetic.sub(self, _scaled(other, alpha)))

    def mul_(self, other: Value) -> Self:
        """Multiply in place."""
        return self._become(arithmetic.mul(self, other))

    def div_(self, other: Value) -> Self:
        """Divide in place."""
        return self._become(arithmetic.div(self, other))

    def clamp_(self, min: Value = None, max: Value = None) -> Self:
        """Limit the entries to a range, in place."""
        return self._become(np.clip(self, min, max))  # type: ignore[call-overload]

    def uniform_(self, a: float = 0.0, b: float = 1.0) -> Self:
        """Fill with uniform random numbers from `a` to `b`."""
        return self.copy_(generator().uniform(a, b, self.shape))

    def normal_(self, mean: float = 0.0, std: float = 1.0) -> Self:
        """Fill with normal random numbers."""
        return self.copy_(generator().normal(mean, std, self.shape))

    def masked_fill_(self, mask: Value, value: Value) -> Self:
        """Set the entries where `mask` holds to `value`."""
        return self._become(select.masked_fill(to_mask("masked_fill_", mask), value, self))

    __iadd__, __isub__, __imul__, __itruediv__ = add_, sub_, mul_, div_

    def __ipow__(self, other: Value) -> Self:
        return self._become(arithmetic.pow(self, other))

    def __ifloordiv__(self, other: Value) -> Self:
        return self._become(arithmetic.floor_divide(self, other))

    def __imod__(self, other: Value) -> Self:
        return self._become(arithmetic.remainder(self, other))

    def __iand__(self, other: Value) -> Self:
        return self._become(arithmetic.and_(self, other))

    def __ior__(self, other: Value) -> Self:
        return self._become(arithmetic.or_(self, other))

    def __ixor__(self, other: Value) -> Self:
        return self._become(arithmetic.xor(self, other))
