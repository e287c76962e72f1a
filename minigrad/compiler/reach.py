"""Find the Python state that a running function can reach.

Only those attributes are followed whose names the code has used, so that a log which grows beside
a model does not count.
"""

from __future__ import annotations

import builtins
import collections
import enum
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler import purity
from minigrad.compiler.code import PLAIN
from minigrad.compiler.errors import FirstUse
from minigrad.compiler.state import MISSING, Attribute, ClassAttribute, Slot, State
from minigrad.nn.module import Module
from minigrad.nn.stateless import Stateless
from minigrad.ops.op import Op
from minigrad.state.objects import _WRAPPED as WRAPPERS
from minigrad.state.objects import items, reachable
from minigrad.tensors.core import Tensor
from minigrad.tensors.random import Generator

FEW = 64
"""A container with more items than this has one guard for all of them."""

_CONSTANTS = (
    *(*PLAIN, types.NoneType, types.EllipsisType, types.NotImplementedType, types.GenericAlias),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.UnionType, types.CodeType, enum.Enum),
    *(np.dtype, np.ufunc, Op),
    type(collections.namedtuple("Pair", "first").first),  # type: ignore[attr-defined]
)
_CONTAINERS = (tuple, list, dict, set, frozenset, collections.deque)
# The types written in C that hide nothing.
_TRANSPARENT = (
    *(object, *_CONTAINERS, collections.OrderedDict, collections.defaultdict),
    types.SimpleNamespace,
)
# With any of these, code can use attributes that it does not name.
_REFLECTION = {
    *("getattr", "vars", "__dict__", "attrgetter", "methodcaller", "__getattribute__"),
    *("__setattr__", "asdict", "astuple", "replace", "format"),
}
_EVERY_NAME = "*"


class Reach:
    """Adds all that it finds to `state`, and hands each tensor to `adopt`."""

    def __init__(self, state: State, adopt: Callable[[Tensor], object]) -> None:
        self.state, self.adopt = state, adopt
        self.seen: dict[int, Any] = {}
        self.exits: list[types.FunctionType] = []  # the user's `__exit__` methods, once found
        # Each name that was used, with whether a library did so; and what waits for such a pair.
        self.used: set[tuple[str, bool]] = set()
        self.waiting: dict[tuple[str, bool], list[Slot]] = collections.defaultdict(list)

    def use(self, name: str, by_library: bool = False) -> None:
        """Follow the attributes and the closure variables of this name."""
        self.used.add((name, by_library))
        for slot in self.waiting.pop((name, by_library), ()):
            self._follow(slot)
        if name in ("tofile", "dump") and not by_library:
            purity.refuse(f"`{name}`")
        if name in _REFLECTION and not by_library:
            self.use(_EVERY_NAME)

    def use_global(self, names: dict[str, Any], name: str) -> None:
        """Follow a global variable, or else the builtin of that name."""
        self._follow(Slot(names, name, name))
        if name not in names:
            self.visit(getattr(builtins, name, None), name)
        if name in _REFLECTION:
            self.use(_EVERY_NAME)

    def use_import(self, name: str) -> None:
        """Follow a module that is imported inside a function."""
        if name not in sys.modules:
            raise FirstUse(f"it imports {name}", "Import that at the top of the file.")
        for module in name, name.partition(".")[0]:
            self.visit(sys.modules[module], module)

    def _follow(self, slot: Slot) -> None:
        if isinstance(slot.owner, types.ModuleType):  # a library's, so it needs no guard
            self.visit(slot.get(), slot.name)
        elif self.state.add_slot(slot):
            self.visit(slot.value, slot.name)

    def _await(self, slot: Slot, name: str, or_library: bool = False) -> None:
        """Follow a slot as soon as the user's code, or perhaps a library's, uses this name."""
        keys = [(name, False), (name, or_library)]
        if not isinstance(slot.owner, types.ModuleType) and not name.startswith(("__", "_abc")):
            keys.append((_EVERY_NAME, False))
        if not self.used.isdisjoint(keys):
            return self._follow(slot)
        for key in set(keys):
            self.waiting[key].append(slot)

    def visit(self, item: Any, name: str) -> None:
        """Follow all that an object holds."""
        cls = type(item)
        if issubclass(cls, _CONSTANTS) or item is MISSING or id(item) in self.seen:
            return
        if isinstance(item, types.BuiltinFunctionType) or cls is type(np.sum):
            if isinstance(getattr(item, "__self__", None), types.ModuleType | None):
                return purity.check_module(item.__module__ or "builtins", item.__name__)
            return self.visit(item.__self__, name)
        self.seen[id(item)] = item
        if cls is np.ndarray and not item.dtype.hasobject:
            self.state.add_array(item, name)
        elif cls in WRAPPERS:
            for attribute in WRAPPERS[cls]:
                self.visit(getattr(item, attribute), name)
        elif cls is types.FunctionType:
            self._visit_function(item)
        elif isinstance(item, types.ModuleType):
            self._visit_module(item)
        elif isinstance(item, type):
            self._visit_class(item)
        elif cls.__module__.startswith("minigrad.compiler"):
            self.visit(getattr(item, "__wrapped__", None), name)  # another compiled function
        elif cls.__module__ != "typing":
            self._visit_instance(item, name)

    def _visit_module(self, module: types.ModuleType) -> None:
        if not purity.is_library(module.__name__):
            return self._visit_attributes(module)
        purity.check_module(module.__name__)
        for key in dir(module):  # some of these load on first use
            self._await(Attribute(module, key, key), key)

    def _visit_function(self, function: types.FunctionType) -> None:
        module, code = str(function.__globals__.get("__name__")), function.__code__
        cells = zip(code.co_freevars, function.__closure__ or ())
        slots = [Attribute(cell, "cell_contents", name) for name, cell in cells]
        if purity.is_library(module):
            if not module.startswith("minigrad"):  # ours are judged when they are called
                purity.check_module(module, function.__name__)
            for slot in slots:  # it may wrap a user's function, as `grad` does
                self.visit(slot.get(), slot.name)
            return
        for slot in slots:
            self._await(slot, slot.name)
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(function, key):
                self._follow(Attribute(function, key, function.__name__))
        self._visit_attributes(function)
        if function.__name__ == "__exit__":
            self.exits.append(function)

    def _visit_class(self, cls: type) -> None:
        if purity.is_library_class(cls):
            if not cls.__module__.startswith("minigrad"):
                purity.check_module(cls.__module__, cls.__name__)
            return
        if purity.is_built_in(cls):
            purity.refuse(f"`{cls.__name__}`")
        self.state.add_object(cls)
        for key, value in vars(cls).items():
            slot = ClassAttribute(cls, key, f"{cls.__name__}.{key}")
            if not key.startswith("__"):
                self._await(slot, key, or_library=True)
            elif isinstance(value, types.FunctionType):  # Python calls these by itself
                self._follow(slot)
        for base in cls.__bases__:
            self.visit(base, base.__name__)

    def _visit_instance(self, item: Any, name: str) -> None:
        bases = type(item).__mro__
        if any(purity.is_built_in(base) and base not in _TRANSPARENT for base in bases):
            purity.refuse(f"`{name}`, an object of type {type(item).__name__}")
        self.visit(type(item), name)
        if isinstance(item, _CONTAINERS):
            self._visit_container(item, name)
        elif isinstance(item, Tensor):
            self.adopt(item)
            bases = tuple(base for base in bases if not purity.is_library_class(base))
        elif isinstance(item, Generator):
            self.seen[id(item.rng)] = item.rng  # every draw from it is an op
        for key, member in [pair for base in bases for pair in vars(base).items()]:
            if type(member) is types.MemberDescriptorType and not key.startswith("__"):
                self._await(Attribute(item, key, key), key, or_library=True)  # from `__slots__`
        if hasattr(item, "__dict__"):
            self._visit_attributes(item)

    def _visit_attributes(self, item: Any) -> None:
        names, is_model = vars(item), isinstance(item, Module)
        or_library = any(map(purity.is_library_class, type(item).__mro__[:-1]))
        is_code = isinstance(item, types.FunctionType | types.ModuleType)
        self.state.add_object(item)
        for key, value in list(names.items()):
            # `parameters()` and its like go through attributes that no code names.
            members = (
                [x.item for x in reachable([value], items) if isinstance(x.item, Module | Tensor)]
                if is_model
                else []
            )
            is_vacant = value is None or (isinstance(value, _CONTAINERS) and not value)
            is_setting = isinstance(item, Stateless) and key in item._settings
            if members or is_setting or (is_model and (is_vacant or key in item._buffers)):
                self._follow(Slot(names, key, key))
            else:
                self._await(Slot(names, key, key), key, or_library and not is_code)
            for member in members:
                self.visit(member, key)

    def _visit_container(self, item: Any, name: str) -> None:
        has_slots = isinstance(item, list | dict) and len(item) <= FEW
        if not isinstance(item, tuple | frozenset):
            self.state.add_container(item, name, has_slots)
        self.visit(
            item.default_factory if isinstance(item, collections.defaultdict) else None, name
        )
        for key, value in list(item.items() if isinstance(item, dict) else enumerate(item)):
            self.visit(key, name)
            if has_slots:
                self._follow(
                    Slot(item, key, f"{name}[{key!r}]" if type(key) in (int, str) else name)
                )
            else:
                self.visit(value, name)
