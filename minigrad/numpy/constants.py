"""Arrays that a function under a transform makes from plain numbers, and may then fill in."""

from typing import Any

import numpy as np

from minigrad.numpy.array import Array, NDArray, Scalar, is_traced
from minigrad.numpy.dispatch import dispatch
from minigrad.numpy.guards import caller, is_own
from minigrad.numpy.usage import running
from minigrad.ops.dtypes import float32, float64
from minigrad.ops.op import Op, observer
from minigrad.tensors.core import wrap
from minigrad.trees import leaves, tree_map


def _method(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_constant():
            return self._dispatch(getattr(np.ndarray, name), (self, *args), kwargs)
        return getattr(Array, name)(self, *args, **kwargs)

    return method


class Constant(Array):
    """NumPy itself computes with it, until a value with a gradient is written to it."""

    __slots__ = ()
    __pandas_priority__ = property(lambda x: None if x.is_constant() else Array.__pandas_priority__)
    astype, copy, flatten = map(_method, ("astype", "copy", "flatten"))
    __copy__ = __deepcopy__ = lambda x, order=None: _keep(Array.copy(x))
    __array_namespace__ = staticmethod(np.empty(0).__array_namespace__)  # SciPy knows arrays by it

    def is_constant(self) -> bool:
        """Whether it is still as good as a plain array. A compiler has to see every op, though."""
        return not self.tensor._current_node().requires_grad and not observer.get()

    def _window(self) -> Any:
        """The entries, to be read at once and not kept."""
        alias = self.tensor._alias
        return alias.window() if alias else self.tensor._value

    def _dispatch(self, function: Any, args: Any, kwargs: Any) -> Any:
        if not self.is_constant() or any(map(is_traced, (*args, *kwargs.values()))):
            return dispatch(function, args, kwargs)
        if type(function) is np.ufunc and not kwargs:  # which neither writes nor gives a view
            return writable(function(*[x._window() if type(x) is Constant else x for x in args]))
        lent: dict[int, tuple[Any, Constant]] = {}

        def lend(x: Any) -> Any:
            if type(x) is not Constant:
                return x
            array = x.tensor.numpy()
            lent[id(array)] = array, x
            return array

        args_and_kwargs = plain_args, plain_kwargs = tree_map(lend, (args, kwargs))
        out = function(*plain_args, **plain_kwargs)
        if not _is_wanted():
            return out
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
        if self.is_constant() and not is_traced(index):
            part = (entries := self._window())[index]
            if not _shares(part, [entries]):
                return writable(part)
        return _keep(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self.is_constant() or is_traced(index) or is_traced(value):
            return super().__setitem__(index, value)
        self.tensor._share().storage.make_private()
        self._window()[index] = value._window() if type(value) is Constant else value

    def __repr__(self) -> str:
        return repr(self._read()) if self.is_constant() else super().__repr__()

    def viewed(self, op: Op, **args: Any) -> Any:
        """The result of a view op."""
        return _keep(super().viewed(op, **args))


def _keep(x: Any) -> Any:
    """Part of a constant is a constant too."""
    if not isinstance(x, NDArray) or not (part := Constant(x.tensor)).is_constant():
        return x
    return x._read() if isinstance(x, Scalar) else part


def _shares(x: Any, others: list[Any]) -> bool:
    return isinstance(x, np.ndarray) and any(np.may_share_memory(x, y) for y in others)


def _is_wanted() -> bool:
    """Whether a new array is for code that may fill it in. A package such as SciPy does not."""
    return running.get().writes and is_own(caller())


def writable(result: Any, arguments: Any = ()) -> Any:
    """The result of a NumPy function, with each new array of floats in it as a `Constant`."""
    if isinstance(result, list | tuple) and running.get().writes:
        return tree_map(lambda part: writable(part, arguments), result)
    if type(result) is not np.ndarray or result.dtype not in (float64, float32):
        return result
    sources = [x for x in arguments if hasattr(type(x), "__array__") and not isinstance(x, NDArray)]
    is_new = isinstance(result.base, np.ndarray | None) and not _shares(result, sources)
    if not (is_new and result.ndim and result.flags.behaved and result.flags.forc and _is_wanted()):
        return result
    # An unpickled type is equal to ours, but types are compared by `is`.
    result = result.view(float64 if result.itemsize == 8 else float32)
    return Constant(wrap(result)) if result.flags.c_contiguous else Constant(wrap(result.T)).T
