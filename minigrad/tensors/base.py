"""What the families of `Tensor` methods share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.engine.forward import TensorBase
from minigrad.ops import memory
from minigrad.ops.op import Array

if TYPE_CHECKING:
    from minigrad.tensors.memory.storage import Alias


class Base(TensorBase):
    """The part of `Tensor` that its methods build on."""

    __slots__ = ("_alias",)
    _alias: Alias | None  # while there is one, `_value` and `_node` may be out of date

    def _read(self) -> Array:
        """The present values, for Python code to look at. Unlike `_array`, it tells an observer."""
        return memory.read.run((self._array(),))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._value.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._value.ndim  # type: ignore[no-any-return]

    @property
    def dtype(self) -> Any:
        """`float64`, `float32`, `int64` or `bool`."""
        return self._value.dtype
