"""Arrays that a function under a transform makes from plain numbers, and may then fill in."""

from typing import Any

import numpy as np

from minigrad.numpy_api.array import Array, NDArray, Scalar, asarray, is_traced
from minigrad.numpy_api.dispatch import dispatch
from minigrad.ops.dtypes import float32, float64
from minigrad.ops.op import Op, observer
from minigrad.trees import leaves, tree_map


class Constant(Array):
    """NumPy itself computes with it, until a value with a gradient is written to it."""

    __slots__ = ()

    def is_constant(self) -> bool:
        """Whether it is still as good as a plain array. A compiler has to see every op, though."""
        return not self.tensor.requires_grad and not observer.get()

    def _dispatch(self, function: Any, args: Any, kwargs: Any) -> Any:
        if not self.is_constant() or is_traced([args, [*kwargs.values()]]):
            return dispatch(function, args, kwargs)
        lent: dict[int, tuple[Any, Constant]] = {}

        def lend(x: Any) -> Any:
            if type(x) is not Constant:
                return x
            array = x.tensor.numpy()
            lent[id(array)] = array, x
            return array

        args_and_kwargs = plain_args, plain_kwargs = tree_map(lend, (args, kwargs))
        out = function(*plain_args, **plain_kwargs)
        if id(out) in lent:
            return lent[id(out)][1]
        if any(_shares(part, [array for array, _ in lent.values()]) for part in leaves(out)):
            return tree_map(_keep, dispatch(function, args, kwargs))  # later writes must show in it
        return writable(out, leaves(args_and_kwargs))

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or name == "tensor" or not self.is_constant():
                raise
        return getattr(self.tensor.numpy(), name)

    def __getitem__(self, index: Any) -> Any:
        return _keep(super().__getitem__(index))

    def __repr__(self) -> str:
        return repr(self._read()) if self.is_constant() else super().__repr__()

    def viewed(self, op: Op, **args: Any) -> Any:
        """The result of a view op."""
        return _keep(super().viewed(op, **args))

    def copy(self, order: Any = "C") -> Any:
        """A copy."""
        return _keep(super().copy())

    __copy__ = __deepcopy__ = copy

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """The entries in another type."""
        if self.is_constant() and self.dtype != dtype:
            return writable(self._read().astype(dtype))
        return self if not copy and self.dtype == dtype else _keep(super().astype(dtype))


def _keep(x: Any) -> Any:
    """Part of a constant is a constant too."""
    if not isinstance(x, NDArray) or not (part := Constant(x.tensor)).is_constant():
        return x
    return x._read() if isinstance(x, Scalar) else part


def _shares(x: Any, others: list[Any]) -> bool:
    return isinstance(x, np.ndarray) and any(np.may_share_memory(x, y) for y in others)


def writable(result: Any, arguments: Any = ()) -> Any:
    """The result of a NumPy function, with each new array of floats in it as a `Constant`."""
    sources = [x for x in arguments if hasattr(type(x), "__array__") and not isinstance(x, NDArray)]

    def convert(x: Any) -> Any:
        if type(x) is not np.ndarray or x.dtype not in (float64, float32) or not x.ndim:
            return x
        return Constant(asarray(x).tensor) if x.flags.carray and not _shares(x, sources) else x

    return tree_map(convert, result)
