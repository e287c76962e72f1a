"""The ways out of a tensor into plain numbers. Those that can be taken by accident are guarded."""

from __future__ import annotations

import opcode
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node, ancestors
from minigrad.ops import memory
from minigrad.ops.op import Array, ShapeError
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.views import Views
from minigrad.tensors.methods.advice import scipy_advice
from minigrad.tensors.printing import describe

transform_inputs: dict[Node, list[Exception]] = {}
"""The inputs of running transforms, each with the errors for a lost gradient that it has met."""

_dispatch: Callable[..., Any]


def set_numpy_dispatch(dispatch: Callable[..., Any]) -> None:
    """Say what runs NumPy's functions on tensors. It is built on `Tensor`, so it lies above."""
    global _dispatch
    _dispatch = dispatch


def reaches_leaf(nodes: Iterable[Node], note: Any = "cut") -> bool:
    """Whether a backward pass could go from these nodes to a leaf, without passing such a note."""
    # A running total of losses, say, reaches its leaves only through graphs that were freed.
    seen, todo = set(), list(nodes)
    while todo:
        node = todo.pop()
        is_end = node.released or "cut" in node.notes or node.notes.get(note)
        if node.requires_grad and not (is_end or node in seen):
            if node.op is None:
                return True
            seen.add(node)
            todo += node.inputs
    for node in seen:
        node.notes = {**node.notes, note: True}  # type: ignore[misc]  # the next search stops here
    return False


_PERCENT = bytes([opcode.opmap["BINARY_OP"], 6])  # the bytecode of the operator %


def is_formatting() -> bool:
    """Whether `__float__` was called by `"%f" % x`, which only makes text and so cuts no graph."""
    caller = sys._getframe(1).f_back
    return bool(caller and caller.f_code.co_code.startswith(_PERCENT, caller.f_lasti))


class Exits(Views):
    """Conversion to numbers, text and NumPy arrays."""

    __slots__ = ()
    _CUT = (
        "call .detach() first, as in plt.plot(x, y.detach()) or y.detach().item(): {} would cut "
        "this tensor from its graph and lose its gradient. To keep the gradient, stay with "
        "tensors: x.exp() for math.exp(x), stack([a, b]) for an array of them."
    )

    def _is_live(self) -> bool:
        """Whether a backward pass could still go from this tensor to a leaf."""
        return grad_mode.get() and reaches_leaf([self._current_node()])

    def _refusal(self, error: Exception) -> Exception:
        """Tell the transforms behind this value of an error, which they raise even if caught."""
        for node in ancestors(self._current_node()):
            transform_inputs.get(node, []).append(error)
        return error

    def _guard(self, what: str) -> None:
        if self._is_live():
            raise self._refusal(RuntimeError(scipy_advice() or self._CUT.format(what)))

    def _guard_transforms(self, what: str, fix: str = "") -> None:
        is_recording = transform_inputs and grad_mode.get()
        if is_recording and not transform_inputs.keys().isdisjoint(ancestors(self._current_node())):
            fix = fix or f"Keep the tensor as it is, or write .detach(){what} to log its value."
            raise self._refusal(RuntimeError(f"{what} would lose a transform's gradient. {fix}"))

    def item(self) -> Any:
        """The only entry, as a Python number with no graph.

        Inside a function that `grad` or another transform is differentiating, that would lose
        the gradient, and so it raises. There, write `x.detach().item()` to log a value.

        >>> mg.tensor([1.0, 2.0]).sum().item()
        3.0
        """
        self._guard_transforms(".item()")
        return self._item()

    def _item(self) -> Any:
        value = self._array()
        if value.size != 1:
            raise ShapeError(
                f"a tensor of shape {value.shape} is not one number. Reduce it first, as with "
                ".sum(), .any() or .all(), or take .tolist()."
            )
        return memory.item.run((value,))

    def tolist(self) -> Any:
        """The entries as nested lists of Python numbers."""
        self._guard_transforms(".tolist()")
        return memory.read.run((self._array(),), {"as_numbers": True}).tolist()

    def numpy(self, *, force: bool = False) -> Array:
        """A NumPy array that shares this tensor's entries. `force` detaches it first.

        A tensor that requires grad must be detached, as the array cannot keep its gradient.

        >>> w = mg.tensor([1.0, 2.0], requires_grad=True)
        >>> (2 * w).detach().numpy()
        array([2., 4.])
        """
        if not force:
            self._guard("a NumPy array")
        with LOCK:
            return self._share().export()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._guard("a NumPy array")
        return np.array(self._read() if copy else self.numpy(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return _dispatch(self, function, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _dispatch(self, function, args, kwargs)

    def __float__(self) -> float:
        if not is_formatting():
            self._guard("float()")
        return float(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._item(), ndigits)

    def __index__(self) -> int:
        if self.dtype.kind == "f" or self._value.size != 1:
            raise TypeError(f"an index is one integer, not {self.dtype} of shape {self.shape}")
        return operator.index(self._item())

    def __bool__(self) -> bool:
        return bool(self._item())

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec or not self.ndim else repr(self)

    def __repr__(self) -> str:
        return describe(self._read(), self._node)
