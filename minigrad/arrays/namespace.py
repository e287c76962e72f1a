"""What `minigrad.numpy` adds to NumPy: the cases that NumPy's protocols do not reach.

NumPy hands a call to a traced array only if that is an argument, and not if it lies in a list, nor
for `np.array`. And a plain array from `np.zeros` cannot take a value that has a gradient.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.arrays.array import Array, asarray, is_traced
from minigrad.arrays.base import NDArray, in_transform
from minigrad.arrays.dispatch import RULES, run_numpy
from minigrad.ops.op import UFUNCS, Traced, observer
from minigrad.tensors.methods.exits import transform_inputs
from minigrad.trees import tree_map

_CONSTRUCTORS = {np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.full}
# These take a list of arrays, which need not have one shape.
_JOINS = {
    np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.linalg.multi_dot
}  # fmt: skip
# For these a list is no array at all.
_STRUCTURED = {np.block, np.choose, np.select}


class Wrapper:
    """One of NumPy's functions. Outside a transform or a compiled function, it only calls that."""

    def __init__(self, function: Any) -> None:
        self.function = function
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, is_inside = self.function, in_transform() or observer.get()
        if not (is_inside or transform_inputs):  # A worker thread may be handed traced values.
            return function(*args, **kwargs)
        if is_inside and function in (np.piecewise, np.apply_along_axis):  # for their callbacks
            return run_numpy(None, function, args, kwargs)
        if not is_traced(given := [*args, *kwargs.values()], NDArray):
            return fillable(function(*args, **kwargs), given)
        if function in _CONSTRUCTORS:
            return run_numpy(None, function, args, {k: x for k, x in kwargs.items() if k != "like"})
        if function in (np.full_like, np.interp, np.pad, np.trapezoid) and args:
            args = (asarray(args[0]), *args[1:])  # NumPy does not look at their other arguments
        if function in _JOINS and args and isinstance(args[0], list | tuple):
            args = (list(map(_gathered, args[0])), *args[1:])
        elif function not in _STRUCTURED:
            args = tuple(map(_gathered, args))
            kwargs = {key: x if key == "out" else _gathered(x) for key, x in kwargs.items()}
        return function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.function, name)
        return Wrapper(found) if name in ("accumulate", "at", "outer", "reduce") else found

    # A table of NumPy's functions, as in pandas, still finds it, and a ufunc counts as one.
    __class__ = property(lambda self: type(self.function))

    def __hash__(self) -> int:
        return hash(self.function)

    def __eq__(self, other: object) -> bool:
        return bool(other == self.function)

    def __reduce__(self) -> Any:
        return Wrapper, (self.function,)


class Joiner:
    """`np.r_` or `np.c_`, which joins the parts of an index."""

    def __init__(self, original: Any) -> None:
        self.original = original

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not is_traced(parts, NDArray) or isinstance(parts[0], str):
            return fillable(self.original[index], [])
        arrays = [asarray(np.r_[x] if type(x) is slice else x) for x in parts]
        if self.original is np.c_:
            return np.concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in arrays], -1)
        return np.concatenate(list(map(np.atleast_1d, arrays)))


def _gathered(x: Any) -> Any:
    """A list with traced floats in it as one traced array. A traced shape or index stays a list."""
    is_list = isinstance(x, list | tuple) and is_traced(x, NDArray)
    return array if is_list and (array := asarray(x)).dtype.kind == "f" else x


def fillable(result: Any, arguments: list[Any]) -> Any:
    """Under a transform, each new array of floats as an `Array`, so that it can be filled in."""

    def convert(x: Any) -> Any:
        if type(x) is not np.ndarray or x.dtype not in (np.float64, np.float32) or not x.flags.forc:
            return x
        others = (y for y in arguments if hasattr(type(y), "__array__") and not isinstance(y, type))
        if any(isinstance(y, Traced) or np.may_share_memory(x, y) for y in others):
            return x
        return Array(asarray(x).tensor) if x.flags.c_contiguous else Array(asarray(x.T).tensor).T

    return tree_map(convert, result) if in_transform() else result


def wrappers(module: Any) -> dict[str, Wrapper]:
    """A wrapper for each function of one of NumPy's modules that has a rule, by its name."""
    known = {id(function): Wrapper(function) for function in (*RULES, *UFUNCS, np.arange)}
    return {name: known[id(x)] for name, x in vars(module).items() if id(x) in known}


def rest_from(module: Any) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds every other name in the module that it stands for."""

    def __getattr__(name: str) -> Any:
        if name == "__path__":  # Python would take this for a package, and load files from there
            raise AttributeError(name)
        return getattr(module, name)

    return __getattr__


def rest_of(module: Any) -> tuple[Any, ...]:
    """The `__all__`, `__getattr__` and `__dir__` of a module that has every name of another."""
    names = getattr(module, "__all__", None) or [name for name in dir(module) if name[0] != "_"]
    return names, rest_from(module), module.__dir__
