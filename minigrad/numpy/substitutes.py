"""What a function under a transform finds in place of `numpy`, `math`, `float` and their like.

NumPy lets an array override most functions, but not `np.zeros`, `np.array` or `math.exp`. Each
substitute does what its original does, except that it can hold or pass on a gradient.
"""

import functools
import math
import sys
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.numpy.array import Array, NDArray, Scalar, asarray, is_traced
from minigrad.numpy.constants import writable
from minigrad.numpy.dispatch import READY, RULES, rule_for
from minigrad.numpy.labels import Labelled, axes_of
from minigrad.numpy.matrix import Matrix
from minigrad.numpy.proxies import Class, Function, Module, Proxy, original
from minigrad.numpy.sampling import draw, for_generator, with_rules
from minigrad.numpy.scalars import (
    MATH,
    call_math,
    has_attribute,
    to_float,
    to_numpy_float,
    type_of,
)
from minigrad.numpy.shapes import VIEWS
from minigrad.numpy.usage import Usage
from minigrad.ops.op import Traced


def _gathered(x: Any, objects: bool = True) -> Any:
    """A list with traced floats in it as one traced array, and so an array of such `objects`."""
    if isinstance(x, Traced) or not (objects or isinstance(x, list | tuple)) or not is_traced(x):
        return x
    if (array := asarray(x)).dtype.kind != "f":
        return x
    return Labelled(array, axes) if (axes := axes_of(x)) else array


# NumPy gives an array no chance to override these.
_CONSTRUCTORS = {np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.full}
# These take a list of arrays, which need not have one shape.
_JOINS = {
    *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack),
    np.linalg.multi_dot,
}
# For these a list is no array at all.
_STRUCTURED = {np.block, np.choose, np.select, np.piecewise, np.apply_along_axis}
# These write to an argument or share it, which a gathered copy would not do.
_SHARING = {*VIEWS, np.asarray, np.asanyarray, np.put, np.copyto, np.fill_diagonal}


def _numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of NumPy's functions so that it makes no array of objects, unless told to."""
    given = [*args, *kwargs.values()]
    kinds = set(map(type, given))
    if kinds <= READY and not kinds.isdisjoint((Array, Scalar)) and function not in _CONSTRUCTORS:
        return function(*args, **kwargs)  # the usual call, which NumPy hands to our array
    if id(object) in map(id, given) or "like" in kwargs:
        return function(*args, **kwargs)
    if function in _JOINS and args and isinstance(args[0], list | tuple):
        args = ([_gathered(x) for x in args[0]], *args[1:])
    elif function not in _STRUCTURED:
        shares = function in _SHARING or (type(function) is np.ufunc and len(args) > function.nin)
        args = tuple([_gathered(x, objects=not shares) for x in args])
        kwargs = kwargs and {key: x if key == "out" else _gathered(x) for key, x in kwargs.items()}
    if function in _CONSTRUCTORS or (type(function) is np.ufunc and Matrix in map(type, args)):
        if len(given) == 1 and isinstance(given[0], list | tuple) and is_traced(args):
            return asarray(args[0])  # it is a new array already
        for x in *args, *kwargs.values():
            if isinstance(x, NDArray):
                return x._dispatch(function, args, kwargs)
    out = function(*args, **kwargs)
    return out if isinstance(out, NDArray) else writable(original(out), given)


def _copying(name: str) -> Any:
    """An array's method whose result the user's code may fill in."""
    return lambda x, *args, **kwargs: writable(getattr(original(x), name)(*args, **kwargs), [x])


class Data(Proxy, np.ndarray[Any, Any]):
    """A view of one of the user's plain arrays, whose methods go to the substitutes."""

    def __getattr__(self, name: str) -> Any:
        if name != "__wrapped__":
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return self.view(np.ndarray)  # a slice of one, which stands for no array in particular

    def __array_wrap__(self, out: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return out[()] if return_scalar else out

    def __mul__(self, other: Any) -> Any:
        return original(self) * other  # Python lets a subclass such as `np.matrix` go first

    def __repr__(self) -> str:
        return repr(original(self))

    def __getitem__(self, index: Any) -> Any:
        part = writable(original(self)[index], [self])
        return part.view(Data) if type(part) is np.ndarray else part

    astype, copy, flatten = map(_copying, ("astype", "copy", "flatten"))

    def dot(self, b: Any, out: Any = None) -> Any:
        """The product, in one op and not entry by entry."""
        return np.dot(original(self), _gathered(b), out=out)


def _how(x: Any) -> Any:
    """What to call in place of a function or a class, if it needs a substitute."""
    random = sys.modules.get("numpy.random")  # which is loaded on first use
    if getattr(x, "__self__", None) is math and x.__name__ in MATH:
        return functools.partial(call_math, x)
    if random and x in (random.Generator, random.RandomState):
        return with_rules(x)
    if x is getattr(random, x.__name__, None) and not isinstance(x, type):
        return functools.partial(draw, random, x)
    if x in (np.float64, np.float32):
        return functools.partial(to_numpy_float, x)
    if x in RULES or x in _WITHOUT_RULE or (type(x) is np.ufunc and rule_for(x)):
        return functools.partial(_numpy, x)
    return {float: to_float, hasattr: has_attribute, type: type_of}.get(x)


_MODULES = {"math", "numpy", "numpy.linalg", "numpy.random"}
_WITHOUT_RULE = {np.arange, np.asmatrix, np.matrix}
# By name, as Cython's kind of function has no public class.
_CALLABLES = {
    *("type", "function", "method", "builtin_function_or_method", "cython_function_or_method"),
    *("ufunc", type(np.sum).__name__),
}
_made: dict[int, Any] = {
    id(np.r_): Function(np.r_, lambda index: _numpy(np.array, np.r_[index])),
    id(np.c_): Function(np.c_, lambda index: _numpy(np.array, np.c_[index])),
}
"""The substitutes for functions and classes, by the `id` of each original."""


def for_callable(x: Any) -> Any:
    """The substitute for a function or a class, or else `x` itself."""
    if id(x) not in _made and type(x).__name__ in _CALLABLES and hasattr(x, "__name__"):
        if (how := _how(x)) and isinstance(x, type):
            # NumPy takes a class for the type of entry that it has as its `dtype`.
            more = {"dtype": np.dtype(float)} if x is float else {}
            _made[id(x)] = Class(x.__name__, (x,), {"__wrapped__": x, "how": how, **more})
        elif how:
            _made[id(x)] = Function(x, how)
    return _made.get(id(x), x)


def substitute(usage: Usage, x: Any, name: str | None = None) -> Any:
    """What takes the place of `x`, which is an argument if it has no `name`. Most things stay."""
    kind = type(x)
    # A proxy cannot pass for the original at an `is`. But `type` answers with that for `float`.
    if usage.compared and (name is None or name in (usage.compared if x is float else usage.bare)):
        return x
    if kind is not type and id(x) in _made:
        return _made[id(x)]
    if kind is ModuleType:
        return Module(x, functools.partial(substitute, usage)) if x.__name__ in _MODULES else x
    if kind is type and name not in usage.called and not (x is float and "map" in usage.called):
        return x
    if kind is np.ndarray:
        is_needed = "dot" in usage.methods or (usage.writes and "copy" in usage.methods)
        if is_needed and name not in usage.updated and x.dtype.kind in "fiub":
            x, plain = x.view(Data), x
            x.__wrapped__ = plain
        return x
    if kind is getattr(sys.modules.get("numpy.random"), "Generator", None):
        return for_generator(x)
    return for_callable(x)
