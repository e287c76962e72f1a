"""`Tensor`. Its many small methods are in its base classes, a family in each."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from minigrad.engine.node import CONSTANT, Node
from minigrad.ops.dtypes import float32, get_default_dtype, to_array
from minigrad.ops.op import Array, Traced, Value
from minigrad.tensors.arguments import Size, are_sizes, to_shape
from minigrad.tensors.devices import check_device
from minigrad.tensors.methods.conversions import Conversions, copied
from minigrad.tensors.methods.elementwise import Elementwise
from minigrad.tensors.methods.exits import Exits
from minigrad.tensors.methods.gradients import Gradients
from minigrad.tensors.methods.products import Products
from minigrad.tensors.methods.reductions import Reductions
from minigrad.tensors.missing import Lacking

__all__ = ["Size", "Tensor", "as_tensor"]

_new = object.__new__


def wrap(value: Array, node: Node = CONSTANT) -> Tensor:
    """A tensor around an array that nothing will ever write to."""
    tensor = _new(Tensor)
    tensor._value, tensor._node = value, node
    tensor._alias = tensor._grad = None
    return tensor


class Tensor(Gradients, Elementwise, Reductions, Products, Conversions, Exits, Lacking):
    """An array that records the ops run on it, so that `backward` can find their gradients.

    `Tensor(data)` copies its data and holds floats; `tensor(data)` keeps integers and booleans.
    `Tensor(4, 3)` is zeros of that size. `Tensor(64)` could mean either, and raises.
    """

    __slots__ = ()
    __pandas_priority__ = 5000  # a Series on the left of an operator leaves it to the tensor
    _wrap = staticmethod(wrap)

    def __init__(
        self, data: Any = (), requires_grad: Any = None, name: Any = None, *sizes: int
    ) -> None:
        if not isinstance(requires_grad, bool | np.bool_ | None) or (
            type(data) is Size and requires_grad is None and name is None
        ):
            given = tuple(n for n in (data, requires_grad, name, *sizes) if n is not None)
            data, requires_grad, name = np.zeros(to_shape(given)), False, None
        elif are_sizes((data,)) and requires_grad is None and name is None:
            raise TypeError(
                f"Tensor({data}) could mean a size or a number. Write zeros({data}) for the size, "
                f"or tensor({data}.0) for the number."
            )
        array = copied(data)
        if array.dtype != float32:
            array = wrap(array).to(get_default_dtype())._array()
        self._start(array, bool(requires_grad), name)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hooks := vars(cls).keys() & {"__torch_function__", "__torch_dispatch__", "module_load"}:
            raise TypeError(f"minigrad never calls {min(hooks)}: keep a tensor in your own class")

    def _start(self, array: Array, requires_grad: bool, name: str | None) -> Self:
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
        """Like `detach()`. Assigning to it gives this tensor the other's entries."""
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
            if other.shape != self.shape:  # In another type it keeps its node, and so its hooks.
                if self._node.notes.get("hooks"):
                    raise RuntimeError("remove this tensor's hooks before giving it another shape")
                self._rebind(self._new_leaf(self.requires_grad))
            self._grad = None
        self._current_node()
        self._look_at(other)

    def contiguous(self) -> Tensor:
        """This tensor if any `view` works on it, and else a copy on which it does."""
        return self if self.is_contiguous() else self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_leaf:
            self._guard("a pickle or a copy.deepcopy")
        # Like PyTorch, a copy of a model starts with no gradients.
        grad = self._grad.detach() if type(self) is Tensor and self._grad is not None else None
        wanted = self.requires_grad and self.is_leaf
        return object.__new__, (type(self),), (self._read(), wanted, self.name, grad)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        array, requires_grad, name, grad = state
        self._start(to_array(array), requires_grad, name).grad = grad

    def resize_(self, *sizes: Any) -> Self:
        """`reshape` in place. An empty tensor may take any shape, and then holds zeros."""
        return self._become_view(lambda x: x.reshape(*sizes) if x.numel() else x.new_zeros(*sizes))

    def resize_as_(self, the_template: Tensor) -> Self:
        """`resize_` to the shape of another tensor."""
        return self.resize_(the_template.shape)

    def new(self, *data: Any) -> Tensor:
        """A tensor of this one's type: zeros of the given sizes, or else a copy of the data."""
        return self.new_zeros(*data or [0]) if are_sizes(data) else self.new_tensor(*data)


class Parameter(Tensor):
    """A tensor that a module trains and saves. Made from a tensor, it shares its entries."""

    def __init__(self, data: Any, requires_grad: bool = True, name: str | None = None) -> None:
        if isinstance(data, Tensor):
            data._guard_transforms("nn.Parameter", "Compute with the tensor itself.")
            self._start(data._value, requires_grad, name)._look_at(data)
        else:
            super().__init__(data, requires_grad, name)

    def detach(self) -> Tensor:
        """As for any tensor. If the result is kept as a checkpoint, loading it says so."""
        return self._watched()

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` itself if it is a tensor of that type, and else a new one."""
    if device is not None:
        check_device(device)
    if not isinstance(data, Tensor):
        if not isinstance(data, Traced):
            return wrap(copied(data, dtype))
        # It is an array under a transform, whose clone is a tensor.
        return as_tensor(data.clone(), dtype)  # type: ignore[attr-defined]
    return data if dtype is None else data.to(dtype)
