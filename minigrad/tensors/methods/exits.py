"""The ways out of a tensor into plain numbers. Those that can be taken by accident are guarded."""

from __future__ import annotations

import opcode
import operator
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, ClassVar

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.ops import memory
from minigrad.ops.op import Array, ShapeError
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.views import Views
from minigrad.tensors.printing import describe

_SCIPY_FUNCTIONS = {
    **dict.fromkeys(["cdist", "euclidean", "pdist", "squareform"], "spatial.distance"),
    "lfilter": "signal",
}


def scipy_advice(frames: Sequence[FrameType] = ()) -> str | None:
    """If a function of SciPy's that `minigrad.scipy` stands in for wants a plain array, the cure.

    Without `frames`, which are those of an error, it looks at its own callers.
    """
    for frame in frames or (frame for frame, _ in traceback.walk_stack(sys._getframe(1))):
        module = frame.f_globals.get("__name__", "")
        if module == "scipy._lib._util":  # its decorator for batches converts on behalf of `f`
            module = getattr(frame.f_locals.get("f"), "__module__", module)
        package, _, rest = module.partition(".")
        # Functions such as `block_diag` only arrange entries, and can do that with ours.
        if package not in ("minigrad", "numpy", "scipy") or rest == "linalg._special_matrices":
            break
        part = rest.partition(".")[0]
        if part not in ("linalg", "special", "stats"):
            part = _SCIPY_FUNCTIONS.get(frame.f_code.co_name, "")
        if package == "scipy" and part:
            return (
                f"scipy.{part} computes on plain arrays, and would lose the gradient of this "
                f"value. Import from minigrad.scipy.{part} instead. If that lacks the function "
                "(see docs/numpy.md), build it from NumPy's or as an autograd.Function."
            )
    return None


_PERCENT = bytes([opcode.opmap["BINARY_OP"], 6])  # the bytecode of the operator %


def is_formatting() -> bool:
    """Whether `__float__` was called by `"%f" % x`, which only makes text and so cuts no graph."""
    caller = sys._getframe(1).f_back
    return bool(caller and caller.f_code.co_code.startswith(_PERCENT, caller.f_lasti))


class Exits(Views):
    """Conversion to numbers, text and NumPy arrays."""

    __slots__ = ()
    _dispatch: ClassVar[Callable[..., Any]]  # runs a NumPy function; `numpy_api` provides it

    def _is_live(self) -> bool:
        """Whether a backward pass could still go from this tensor to a leaf."""
        start = self._current_node()
        if not start.requires_grad or not grad_mode.get():
            return False
        # A running total of losses, say, reaches its leaves only through graphs that were freed.
        seen, todo = set(), [start]
        while todo:
            node = todo.pop()
            if node.requires_grad and not (node.released or node in seen or "cut" in node.notes):
                if node.op is None:
                    return True
                seen.add(node)
                todo += node.inputs
        for node in seen:
            node.note(cut=True)  # the search from the next total can stop here
        return False

    def _guard(self, what: str) -> None:
        if self._is_live():
            raise RuntimeError(
                scipy_advice()
                or f"{what} would cut this tensor from its graph, and lose its gradient. Stay with "
                "tensors (x.exp() for math.exp(x), stack([a, b]) for an array of them), or cut it "
                "on purpose with .item() or .detach()."
            )

    def item(self) -> Any:
        """The only entry, as a Python number with no graph."""
        value = self._array()
        if value.size != 1:
            raise ShapeError(
                f"a tensor of shape {value.shape} is not one number. Reduce it first, as with "
                ".sum(), .any() or .all(), or take .tolist()."
            )
        return memory.item.run((value,))

    def tolist(self) -> Any:
        """The entries as nested lists of Python numbers."""
        return memory.read.run((self._array(),), {"as_numbers": True}).tolist()

    def numpy(self, *, force: bool = False) -> Array:
        """A NumPy array that shares this tensor's entries. `force` detaches it first."""
        if not force:
            self._guard("a NumPy array")
        with LOCK:
            return self._share().lend()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._guard("a NumPy array")
        return np.array(self._read() if copy else self.numpy(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.__array_function__(function, (), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if "out" not in kwargs and function.__name__ != "at":
            return self._dispatch(function, args, kwargs)
        with LOCK:  # another thread must not write between the read and the write
            return self._dispatch(function, args, kwargs)

    def __float__(self) -> float:
        if not is_formatting():
            self._guard("float()")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __index__(self) -> int:
        if self.dtype.kind == "f" or self._value.size != 1:
            raise TypeError(f"an index is one integer, not {self.dtype} of shape {self.shape}")
        return operator.index(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else repr(self)

    def __repr__(self) -> str:
        return describe(self._read(), self._node)
