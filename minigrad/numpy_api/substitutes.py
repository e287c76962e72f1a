"""What a function under a transform finds in place of `numpy`, `math`, `float` and `type`.

NumPy lets an array override most functions, but not `np.zeros`, `np.array` or `math.exp`. Each
substitute does what its original does, except that it can hold or pass on a gradient.
"""

import functools
import math
import sys
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from minigrad.numpy_api.array import NDArray, asarray, is_traced
from minigrad.numpy_api.constants import writable
from minigrad.numpy_api.dispatch import RULES, rule_for
from minigrad.numpy_api.guards import is_own
from minigrad.numpy_api.labels import Labelled, axes_of
from minigrad.numpy_api.matrix import Matrix
from minigrad.numpy_api.proxies import Class, Function, Module, Proxy, original
from minigrad.numpy_api.sampling import draw, for_generator
from minigrad.numpy_api.scalars import MATH, call_math, to_float, type_of
from minigrad.numpy_api.shapes import VIEWS
from minigrad.ops.op import Traced


class Usage(NamedTuple):
    """What the bytecode of the user's functions shows."""

    names: frozenset[str] = frozenset()  # of globals and attributes
    compared: frozenset[str] = frozenset()  # those beside an `is`, which must keep their identity
    writes: bool = False  # whether it assigns to an item, or has an operator such as `+=`


usage: ContextVar[Usage] = ContextVar("usage", default=Usage())  # noqa: B039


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
_STRUCTURED = {np.block, np.select, np.piecewise, np.apply_along_axis}
# These write to an argument or share it, which a gathered copy would not do.
_SHARING = {*VIEWS, np.asarray, np.asanyarray, np.put, np.copyto, np.fill_diagonal}


def _numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of NumPy's functions so that it makes no array of objects, unless told to."""
    given = [*args, *kwargs.values()]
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
    return out if isinstance(out, NDArray) or not usage.get().writes else writable(out, given)


class Data(Proxy, np.ndarray[Any, Any]):
    """A view of one of the user's plain arrays, whose methods go to the substitutes."""

    def __getattr__(self, name: str) -> Any:
        if name != "__wrapped__":
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return self.view(np.ndarray)  # a slice of one, which stands for no array in particular

    def __array_wrap__(self, out: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return out[()] if return_scalar else out if out is self else out.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(original(self))

    def copy(self, order: Any = "C") -> Any:
        """A copy, which the user's code may fill in."""
        out = original(self).copy(order)
        return writable(out) if usage.get().writes and is_own(sys._getframe(1).f_globals) else out

    def dot(self, b: Any, out: Any = None) -> Any:
        """The product, in one op and not entry by entry."""
        return np.dot(original(self), _gathered(b), out=out)


def _random(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `np.random`."""
    out = draw(np.random, function.__name__, *args, **kwargs)
    if type(out) is np.random.Generator:
        return for_generator(out)
    return writable(out) if usage.get().writes and type(out) is np.ndarray else out


def _for_class(cls: type, how: Any, **members: Any) -> Any:
    return Class(cls.__name__, (cls,), {"__wrapped__": cls, "how": how, **members})


_MODULES = {"math", "numpy", "numpy.linalg", "numpy.random"}
# Cython's kind of function has no public class.
_ROUTINES = {
    *("function", "method", "builtin_function_or_method", "cython_function_or_method"),
    *("ufunc", type(np.sum).__name__),
}
_made: dict[int, Any] = {
    id(float): _for_class(float, to_float, dtype=np.dtype(float)),
    id(type): _for_class(type, type_of),
    id(np.matrix): _for_class(np.matrix, functools.partial(_numpy, np.matrix)),
    **{id(f): Function(f, functools.partial(_numpy, f)) for f in (np.arange, np.asmatrix)},
    id(np.r_): Function(np.r_, lambda index: _numpy(np.array, np.r_[index])),
    id(np.c_): Function(np.c_, lambda index: _numpy(np.array, np.c_[index])),
}
"""The substitutes for functions and classes, by the `id` of each original."""


def _for_function(f: Any) -> Any:
    if getattr(f, "__self__", None) is math and f.__name__ in MATH:
        how = call_math
    elif f is getattr(sys.modules.get("numpy.random"), getattr(f, "__name__", ""), None):
        how = _random
    elif f in RULES or (type(f) is np.ufunc and rule_for(f)):
        how = _numpy
    else:
        return f
    return _made.setdefault(id(f), Function(f, functools.partial(how, f)))


def _for_array(x: Any, used: Usage) -> Any:
    is_needed = "dot" in used.names or (used.writes and "copy" in used.names)
    if not is_needed or x.dtype.kind not in "fiub":
        return x
    view = x.view(Data)
    view.__wrapped__ = x
    return view


def substitute(x: Any, name: str = "") -> Any:
    """What takes the place of `x`, which the code knows by `name`. Most things keep their own."""
    kind, used = type(x), usage.get()
    if kind is ModuleType:
        return Module(x, substitute) if x.__name__ in _MODULES else x
    own_name = x.__name__ if kind is type or kind.__name__ in _ROUTINES else name
    if name in used.compared or own_name in used.compared:
        return x
    if id(x) in _made:
        return _made[id(x)]
    if kind is np.ndarray:
        return _for_array(x, used)
    if kind is getattr(sys.modules.get("numpy.random"), "Generator", None):
        return for_generator(x)
    return _for_function(x) if kind.__name__ in _ROUTINES else x
