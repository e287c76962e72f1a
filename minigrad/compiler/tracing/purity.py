"""Which code and objects a trace can follow.

A few libraries are trusted to have no state. All other Python code is read as the user's own is,
wherever it lives. What is left is written in C, and may read or change the world unseen.
"""

import sys
import types
from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import asdict, astuple, replace
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from minigrad.compiler.tracing.state import PLAIN
from minigrad.ops.op import Op

_TRUSTED = {"minigrad", "numpy", "builtins", "math", "cmath", "numbers", "operator", "_operator"}
_TRUSTED |= {"itertools", "functools", "_functools", "collections", "_collections", "contextlib"}
_TRUSTED |= {"typing", "types", "abc", "enum", "dataclasses", "reprlib"}

_IMPURE_MODULES = {"numpy.random", "minigrad.numpy.random", "minigrad.serialization"}
_IMPURE_MODULES |= {"minigrad.check", "minigrad.viz", "minigrad.tensors.backward.anomaly"}

_IMPURE_NAMES = {"print", "input", "breakpoint", "exec", "eval", "globals", "__import__", "id"}
_IMPURE_NAMES |= {"open", "save", "savez", "savez_compressed", "savetxt", "memmap"}
_IMPURE_NAMES |= {"load", "loadtxt", "genfromtxt", "fromfile", "seterr", "geterr"}
_IMPURE_NAMES |= {"set_printoptions", "get_printoptions", "seed", "manual_seed", "initial_seed"}
IMPURE_METHODS = {"tofile", "dump", "rvs", "manual_seed", "initial_seed", "__globals__"}

# With any of these, code can use attributes that it does not name.
_REFLECTIVE = getattr, setattr, delattr, vars, attrgetter, methodcaller, asdict, astuple, replace
REFLECTIVE_NAMES = {"__dict__", "__getattribute__", "__setattr__", "format", "format_map"}
REFLECTIVE_NAMES |= {"__getstate__", "__reduce__", "__reduce_ex__"}

_CONSTANTS: tuple[type, ...] = types.EllipsisType, types.NotImplementedType, types.CodeType
_CONSTANTS += types.GenericAlias, types.UnionType, types.WrapperDescriptorType, np.dtype, Op
_CONSTANTS += types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType
_CONSTANTS += (type(namedtuple("Pair", "first").first),)  # type: ignore[attr-defined]
CONTAINERS = (tuple, list, dict, set, frozenset, deque)
# These types are written in C, but hide nothing.
_TRANSPARENT = {object, *PLAIN, *CONTAINERS, OrderedDict, defaultdict, types.SimpleNamespace}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def is_trusted(item: Any) -> bool:
    """Whether a module, a function or a class is a trusted library's. Its name alone won't do."""
    if isinstance(item, types.ModuleType | types.FunctionType):
        names = getattr(item, "__globals__", None) or vars(item)
        module = str(names.get("__name__"))
        is_at_home = getattr(sys.modules.get(module), "__dict__", None) is names
    else:
        module = item.__module__ or "builtins"
        home = getattr(sys.modules.get(module), "__dict__", {})
        is_at_home = not isinstance(item, type) or is_in_c(item) or home.get(item.__name__) is item
    return is_at_home and module.partition(".")[0] in _TRUSTED


def is_impure(item: Any) -> bool:
    """Whether a function or a class that is not read may have state or side effects."""
    is_listed = str(item.__module__).startswith(tuple(_IMPURE_MODULES))
    return is_listed or item.__name__ in _IMPURE_NAMES or not is_trusted(item)


def is_reflective(item: Any) -> bool:
    """Whether it is a function that reads attributes by names that no code shows."""
    is_builtin = type(item) is types.BuiltinFunctionType and item is not format
    return any(item is x for x in _REFLECTIVE) or (is_builtin and item.__name__ in REFLECTIVE_NAMES)


def is_constant(item: Any) -> bool:
    """Whether it has no state. Nor have minigrad's forms of SciPy's functions and distributions."""
    cls = type(item)
    if cls is types.FunctionType:
        return bool(item.__globals__.get("__name__") == "minigrad.scipy.wrapping")
    if cls is np.ufunc:  # One that takes only objects wraps Python code.
        return not set("".join(item.types)) <= set("O->")
    is_family = (cls.__module__, cls.__name__) == ("minigrad.scipy.stats", "Family")
    return cls in PLAIN or issubclass(cls, _CONSTANTS) or cls.__module__ == "typing" or is_family


def is_in_c(cls: type) -> bool:
    """Whether a class is written in C, so that its instances may hold what no attribute shows."""
    in_python = cls.__flags__ & _HEAP_TYPE and not cls.__flags__ & _IMMUTABLE_TYPE
    return not in_python or isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)


def is_opaque(item: Any) -> bool:
    """Whether an object may hold what a walk cannot see."""
    return any(is_in_c(base) and base not in _TRANSPARENT for base in type(item).__mro__)
