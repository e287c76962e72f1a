"""`Tensor`'s methods that change its type, or make a new tensor of that type."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import memory, shape
from minigrad.ops.dtypes import bool_, float32, float64, int64, to_array, uint8
from minigrad.ops.op import Array, Traced, TracedNumber, observer
from minigrad.tensors.arguments import to_shape
from minigrad.tensors.devices import CPU, factory_dtype, target_dtype
from minigrad.tensors.memory.views import Views
from minigrad.trees import leaves, tree_map

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor

_NAMES = {float32: "Float", float64: "Double", int64: "Long", bool_: "Bool"}
_TYPES = {f"torch.{name}Tensor": dtype for dtype, name in _NAMES.items()}


def _zero(x: Any) -> Any:
    return x.__class__() if isinstance(x, TracedNumber) else x


def _from_numbers(data: Any, dtype: Any) -> Array:
    """Nested lists as an array, made by ops so that the numbers stay in a compiler's trace."""
    if isinstance(data, list | tuple):
        return shape.stack.run([_from_numbers(part, dtype) for part in data], {"dim": 0})
    is_traced = isinstance(data, TracedNumber)
    return memory.number.run((data,), {"dtype": dtype}) if is_traced else copied(data, dtype)


def _starts_with_a_tensor(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else None
    return first is not None and (isinstance(first, Views) or _starts_with_a_tensor(first))


def _squeezed(x: Any) -> Any:
    """As in PyTorch, a tensor of one entry counts as a number in a list, whatever its shape."""
    return x[...].squeeze() if isinstance(x, Views) and set(x.shape) == {1} else x


def copied(data: Any, dtype: Any = None) -> Array:
    """The entries of `data`, in an array that will never change."""
    if observer.get() and any(isinstance(x, TracedNumber) for x in leaves(data)):
        return _from_numbers(data, to_array(tree_map(_zero, data), dtype).dtype)
    if not isinstance(data, Traced):
        return to_array(tree_map(_squeezed, data) if _starts_with_a_tensor(data) else data, dtype)
    tensor = data.clone()  # type: ignore[attr-defined]
    tensor._guard("a new tensor")
    return tensor.to(dtype=dtype)._array()


class Conversions(Views):
    """A conversion that has nothing to do returns the tensor itself."""

    __slots__ = ()
    device, is_cuda, is_sparse = CPU, False, False

    def to(self: Any, *targets: Any, copy: builtins.bool = False, **options: Any) -> Tensor:
        """This tensor in a `dtype`, on a `device`, or as another is. Floats stay in the graph."""
        if len(targets) == 1 and targets[0] is self._value.dtype and not (copy or options):
            return self  # type: ignore[no-any-return]
        dtype = target_dtype(*targets, **options)
        if dtype is None or (dtype, dtype.metadata) == (self.dtype, self.dtype.metadata):
            return self.clone() if copy else self  # type: ignore[no-any-return]
        source = self if dtype.kind == "f" else self._wrap(self._array())
        return apply(shape.cast, source, dtype=dtype)

    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """`to` a dtype, a class such as `FloatTensor` or its name. With none, this one's name."""
        if dtype is None:
            return f"torch.{_NAMES[self.dtype]}Tensor"
        return self.to(dtype=_TYPES.get(dtype, dtype))

    def type_as(self, other: Tensor) -> Tensor:
        """`to(other.dtype)`."""
        return self.to(other.dtype)

    def cpu(self) -> Tensor:
        """This tensor, which is on the CPU already."""
        return self.to(CPU)

    def cuda(self, device: Any = None, non_blocking: builtins.bool = False) -> Tensor:
        """Raises: minigrad runs on the CPU alone."""
        return self.to("cuda")

    def element_size(self) -> builtins.int:
        """The bytes that one entry takes."""
        return self.dtype.itemsize

    def new_tensor(
        self, data: Any, dtype: Any = None, device: Any = None, requires_grad: builtins.bool = False
    ) -> Tensor:
        """A copy of `data` in this tensor's type."""
        dtype = factory_dtype(device, self.dtype if dtype is None else dtype)
        return self._wrap(copied(data, dtype)).requires_grad_(requires_grad)

    def new_full(self, size: Any, fill_value: Any, **options: Any) -> Tensor:
        """One value throughout, in this tensor's type."""
        return self.new_tensor(np.full(to_shape((size,)), fill_value), **options)

    def new_zeros(self, *sizes: Any, size: Any = None, **options: Any) -> Tensor:
        """Zeros in this tensor's type."""
        return self.new_full(to_shape(sizes, size), 0, **options)

    def new_ones(self, *sizes: Any, size: Any = None, **options: Any) -> Tensor:
        """Ones in this tensor's type."""
        return self.new_full(to_shape(sizes, size), 1, **options)

    def float(self) -> Tensor:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Tensor:
        """`to(float64)`."""
        return self.to(float64)

    def long(self) -> Tensor:
        """`to(int64)`, the one type of integer."""
        return self.to(int64)

    def byte(self) -> Tensor:
        """`to(uint8)`, which holds int64 too."""
        return self.to(uint8)

    def bool(self) -> Tensor:
        """`to(bool)`."""
        return self.to(bool_)

    int = short = long
    new_empty, pin_memory = new_zeros, cpu
