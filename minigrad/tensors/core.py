"""`Tensor`. Its many small methods are in its base classes, a family in each."""

from __future__ import annotations

import builtins
from typing import Any, Self

import numpy as np

from minigrad.engine.forward import apply
from minigrad.engine.node import CONSTANT, Node
from minigrad.ops import shape
from minigrad.ops.dtypes import bool_, float32, float64, get_default_dtype, int64, to_array
from minigrad.ops.op import Array, Value
from minigrad.tensors.devices import CPU, check_device, target_dtype
from minigrad.tensors.elementwise import Elementwise
from minigrad.tensors.exits import Exits
from minigrad.tensors.gradients import Gradients
from minigrad.tensors.reductions import Reductions
from minigrad.tensors.shapes import Shapes
from minigrad.tensors.writes import Writes

__all__ = ["Tensor", "as_tensor"]

_new = object.__new__


def wrap(value: Array, node: Node = CONSTANT) -> Tensor:
    """A tensor around an array that nothing will ever write to."""
    tensor = _new(Tensor)
    tensor._value, tensor._node = value, node
    tensor._alias = tensor._grad = None
    return tensor


class Tensor(Gradients, Elementwise, Reductions, Shapes, Writes, Exits):
    """An array that records the ops run on it, so that `backward` can find their gradients.

    `Tensor(data)` copies its data and holds floats; `tensor(data)` keeps integers and booleans.
    """

    __slots__ = ()
    _wrap = staticmethod(wrap)
    device, is_cuda, is_sparse = CPU, False, False

    def __init__(
        self, data: Any, requires_grad: builtins.bool = False, name: str | None = None
    ) -> None:
        if not isinstance(requires_grad, builtins.bool | np.bool_):
            raise TypeError("Tensor takes data, not sizes: write zeros(4, 3) for Tensor(4, 3)")
        array = to_array(data)
        if array.dtype != float32:
            array = array.astype(get_default_dtype(), copy=False)
        self._start(array, requires_grad, name)

    def _start(self, array: Array, requires_grad: builtins.bool, name: str | None) -> Self:
        self._value, self._node = array, self._new_leaf(False)
        self._alias = self._grad = None
        if name is not None:
            self.name = name
        return self.requires_grad_(requires_grad)

    @property
    def data(self) -> Tensor:
        """Like `detach()`. Assigning to it gives this tensor the other's entries."""
        return self.detach()

    @data.setter
    def data(self, data: Value) -> None:
        other = as_tensor(data)
        ours, theirs = self._alias, other._alias
        if ours and theirs and ours.storage is theirs.storage and ours.path is theirs.path:
            return  # the second half of `x.data -= y`
        if (other.shape, other.dtype) != (self.shape, self.dtype):
            if self.grad_fn or (self.requires_grad and other.dtype.kind != "f"):
                raise RuntimeError(
                    f"the graph needs {self.dtype} of shape {self.shape} here, not {other.dtype} "
                    f"of shape {other.shape}. Make a new tensor in place of assigning to .data."
                )
            self._grad = None
            self._rebind(self._new_leaf(self.requires_grad))
        self._current_node()
        self._look_at(other)

    def contiguous(self) -> Tensor:
        """This tensor if any `view` works on it, and else a copy on which it does."""
        return self if self.is_contiguous() else self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_leaf:
            self._guard("a pickle or a copy.deepcopy")
        # Like PyTorch, a copy of a model starts with no gradients.
        grad = self.grad.detach() if type(self) is Tensor and self.grad is not None else None
        wanted = self.requires_grad and self.is_leaf
        return object.__new__, (type(self),), (self._read(), wanted, self.name, grad)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        array, requires_grad, name, grad = state
        self._start(to_array(array), requires_grad, name).grad = grad

    def to(self, *targets: Any, copy: builtins.bool = False, **options: Any) -> Tensor:
        """This tensor in a `dtype`, on a `device`, or as another is. Floats stay in the graph."""
        if len(targets) == 1 and targets[0] is self._value.dtype and not (copy or options):
            return self
        dtype = target_dtype(*targets, **options)
        if dtype is None or dtype == self.dtype:
            return self.clone() if copy else self
        return apply(shape.cast, self if dtype.kind == "f" else wrap(self._array()), dtype=dtype)

    def cpu(self) -> Tensor:
        """This tensor, which is on the CPU already."""
        return self

    pin_memory = cpu

    def cuda(self, device: Any = None, non_blocking: builtins.bool = False) -> Tensor:
        """Raises: minigrad runs on the CPU alone."""
        return self.to("cuda")

    def float(self) -> Tensor:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Tensor:
        """`to(float64)`."""
        return self.to(float64)

    def long(self) -> Tensor:
        """`to(int64)`."""
        return self.to(int64)

    def bool(self) -> Tensor:
        """`to(bool)`."""
        return self.to(bool_)


class Parameter(Tensor):
    """A tensor that a module trains and saves. Made from a tensor, it shares its entries."""

    def __init__(
        self, data: Any, requires_grad: builtins.bool = True, name: str | None = None
    ) -> None:
        if isinstance(data, Tensor):
            self._start(data._value, requires_grad, name)._look_at(data)
        else:
            super().__init__(data, requires_grad, name)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` itself if it is a tensor of that type, and else a new one."""
    if device is not None:
        check_device(device)
    if not isinstance(data, Tensor):
        return wrap(to_array(data, dtype))
    return data if dtype is None else data.to(dtype)
