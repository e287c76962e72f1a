"""The Python state that a function reaches: to guard on it, to see it change, and to put it back.

Only the attributes whose names the running code uses are followed, so that a log which grows
beside a model does not count.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import dataclasses
import enum
import functools
import inspect
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.compiler import purity
from minigrad.compiler.code import PLAIN, Code, is_same
from minigrad.compiler.errors import FirstUse, Line, Untraceable
from minigrad.nn.module import Module, Parameter
from minigrad.ops.op import Op
from minigrad.tensors.core import Tensor
from minigrad.tensors.random import Generator
from minigrad.trees import leaves

MISSING: Any = object()
FEW = 64
"""A container with more items than this has one guard for all of them."""

_CONSTANTS = (
    *PLAIN,
    type(None),
    type(...),
    type(NotImplemented),
    np.dtype,
    np.ufunc,
    enum.Enum,
    Op,
)
_CONTAINERS = (tuple, list, dict, set, frozenset, collections.deque)
_TRANSPARENT = (
    object,
    *_CONTAINERS,
    collections.OrderedDict,
    collections.defaultdict,
    types.SimpleNamespace,
)
_WRAPPERS = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
# With any of these, code can read attributes that it does not name.
_REFLECTION = {
    *("getattr", "vars", "__dict__", "attrgetter", "methodcaller", "__getattribute__"),
    *("asdict", "astuple", "replace"),
}


@dataclasses.dataclass(eq=False)
class Slot:
    """A place that holds one value: an item of a container, or an attribute."""

    owner: Any
    key: Any
    name: str  # for messages
    is_attribute: bool = False
    value: Any = MISSING  # what it held before the call
    stand_in: Any = MISSING  # what the trace was given for that

    @property
    def identity(self) -> tuple[int, int | str]:
        return id(self.owner), self.key if isinstance(self.key, int | str) else id(self.key)

    def get(self) -> Any:
        if self.is_attribute:
            with contextlib.suppress(AttributeError, ValueError):  # a cell may be empty
                return getattr(self.owner, self.key)
            return MISSING
        has = self.key in self.owner if hasattr(self.owner, "keys") else self.key < len(self.owner)
        return self.owner[self.key] if has else MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            (delattr if self.is_attribute else operator.delitem)(self.owner, self.key)
        else:
            (setattr if self.is_attribute else operator.setitem)(self.owner, self.key, value)

    def source(self, code: Code) -> str:
        owner = code.name(self.owner)
        return f"{owner}.{self.key}" if self.is_attribute else f"{owner}[{code.name(self.key)}]"


class State:
    """`adopt` is told of each tensor. The slots in `changing` get their values from `bind`."""

    def __init__(
        self,
        code: Code,
        adopt: Callable[[Tensor], object],
        bind: Callable[[str, Any], Any],
        changing: set[Any],
    ) -> None:
        self.code, self.adopt, self.bind, self.changing = code, adopt, bind, changing
        self.line: Line = ("", 0)
        self.seen: dict[int, Any] = {}
        self.slots: dict[Any, Slot] = {}
        self.containers: list[tuple[Any, Any, str]] = []  # each with a copy and its name
        self.attributes: list[tuple[dict[str, Any], set[str]]] = []  # each with the names it had
        self.arrays: list[tuple[Any, Any, str]] = []
        self.exits: list[
            types.FunctionType
        ] = []  # the user's `__exit__` methods, as they are found
        # Names and code in use, by the user's code or by a library, and the slots that wait for one.
        self.used: set[tuple[Any, bool]] = set()
        self.waiting: dict[tuple[Any, bool], list[Slot]] = collections.defaultdict(list)

    def use_name(self, name: str, by_library: bool = False) -> None:
        """Follow each attribute and closure variable of this name."""
        if name in _REFLECTION and not by_library and ("*", False) not in self.used:
            self._use("*", False)
        self._use(name, by_library)

    def use_code(self, code: types.CodeType) -> None:
        """Follow the default arguments of the functions that have this code."""
        self._use(id(code), False)

    def use_global(self, names: dict[str, Any], name: str) -> None:
        """Follow a global variable, or else the builtin of that name."""
        self._watch(Slot(names, name, name))
        if name not in names and hasattr(builtins, name):
            self.use_name(name) if name in _REFLECTION else self.visit(
                getattr(builtins, name), name
            )

    def use_import(self, name: str) -> None:
        """Follow a module that is imported inside a function."""
        if name not in sys.modules:
            raise FirstUse(f"it imports {name}", "Import that at the top of the file.")
        for module in name, name.partition(".")[0]:
            self.visit(sys.modules[module], module)

    def _use(self, name: Any, by_library: bool) -> None:
        self.used.add((name, by_library))
        for slot in self.waiting.pop((name, by_library), ()):
            self._watch(slot)

    def _offer(self, slot: Slot, name: Any, to_library: bool = False) -> None:
        """Watch a slot as soon as its name is used."""
        keys = [(name, False), *[(name, True)] * to_library]
        if isinstance(name, str) and not name.startswith(("__", "_abc")):
            keys.append(("*", False))
        if not self.used.isdisjoint(keys):
            return self._watch(slot)
        for key in keys:
            self.waiting[key].append(slot)

    def _watch(self, slot: Slot) -> None:
        if slot.identity in self.slots:
            return
        self.slots[slot.identity] = slot
        slot.value = slot.stand_in = slot.get()
        if isinstance(slot.owner, types.ModuleType):  # a library's, so it needs no guard
            pass
        elif slot.value is MISSING:
            self.code.require(
                f"{self.code.name(slot.get)}() is {self.code.name(MISSING)}"
                if slot.is_attribute
                else f"{slot.key!r} not in {self.code.name(slot.owner)}"
            )
            return
        elif slot.identity in self.changing and is_variable(slot.value):
            slot.stand_in = self.bind(slot.source(self.code), slot.value)
            return slot.set(slot.stand_in)
        else:
            self.code.require_same(slot.source(self.code), slot.value)
        self.visit(slot.value, slot.name)

    def visit(self, item: Any, name: str) -> None:
        """Follow all that an object holds."""
        cls = type(item)
        if issubclass(cls, _CONSTANTS) or item is MISSING or id(item) in self.seen:
            return
        self.seen[id(item)] = item
        if isinstance(item, Generator):
            self.seen[id(item.rng)] = item.rng  # every draw from it is an op
        if cls is np.ndarray and item.dtype.kind != "O":
            self.arrays.append((item, saved := item.copy(), name))
            self.code.require(
                f"{self.code.name(has_same_entries)}({self.code.name(item)}, {self.code.name(saved)})"
            )
        elif cls in _WRAPPERS:
            for attribute in _WRAPPERS[cls]:
                self.visit(getattr(item, attribute), name)
        elif isinstance(item, types.ModuleType):
            self._visit_module(item)
        elif isinstance(item, types.FunctionType):
            self._visit_function(item)
        elif isinstance(item, types.BuiltinFunctionType):
            if isinstance(item.__self__, types.ModuleType | None):
                purity.check_module(item.__module__ or "builtins", item.__name__)
            else:
                self.visit(item.__self__, name)
        elif cls is type(np.sum):
            purity.check_module(item.__module__, item.__name__)
        elif isinstance(item, type):
            self._visit_class(item)
        elif cls.__module__.startswith(__package__):
            self.visit(item.__wrapped__, name)  # another compiled function
        elif not (
            cls.__module__ == "typing"
            or (purity.is_built_in(cls) and hasattr(cls, "__get__") and not callable(item))
            or (inspect.ismethoddescriptor(item) and cls.__module__ == "builtins")
        ):
            self._visit_instance(item, name)

    def _visit_module(self, module: types.ModuleType) -> None:
        if not purity.is_library(module.__name__):
            return self._visit_attributes(module, False)
        purity.check_module(module.__name__)
        for key in dir(module):  # some load on first use
            if (key, False) in self.used:
                self._watch(Slot(module, key, key, True))
            else:
                self.waiting[key, False].append(Slot(module, key, key, True))

    def _visit_function(self, function: types.FunctionType) -> None:
        module, code = function.__globals__.get("__name__"), function.__code__
        cells = [
            Slot(cell, "cell_contents", name, True)
            for name, cell in zip(code.co_freevars, function.__closure__ or ())
        ]
        if purity.is_library(module):  # it may wrap a user's function, as `grad` does
            if not module.startswith("minigrad"):  # whose calls are judged as they are made
                purity.check_module(module, function.__name__)
            for cell in cells:
                self.visit(cell.get(), cell.name)
            return
        for cell in cells:
            self._offer(cell, cell.name)
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if key == "__code__" or getattr(function, key):
                self._offer(Slot(function, key, function.__name__, True), id(code))
        self.seen[id(code)] = code
        self._visit_attributes(function, False, guard_size=False)
        if function.__name__ == "__exit__":
            self.exits.append(function)

    def _visit_class(self, cls: type) -> None:
        for base in cls.__mro__:
            if purity.is_library_class(base):
                if not base.__module__.startswith("minigrad"):
                    purity.check_module(base.__module__, base.__name__)
            elif purity.is_built_in(base):
                purity.refuse(f"`{base.__name__}`")
            elif base is cls or id(base) not in self.seen:
                self.seen[id(base)], names = base, vars(base)
                self.code.require(f"len({self.code.name(names)}) == {len(names)}")
                self.attributes.append((base, set(names)))
                for key, value in names.items():
                    slot = ClassSlot(base, key, f"{base.__name__}.{key}")
                    if key.startswith("__") and isinstance(value, types.FunctionType):
                        self._watch(slot)  # Python calls these by itself
                    elif not key.startswith("__"):
                        self._offer(slot, key, to_library=True)

    def _visit_instance(self, item: Any, name: str) -> None:
        cls = type(item)
        if any(purity.is_built_in(base) and base not in _TRANSPARENT for base in cls.__mro__):
            purity.refuse(f"`{name}`, an object of type {cls.__name__}")
        self.visit(cls, name)
        if isinstance(item, _CONTAINERS):
            self._visit_container(item, name)
        if isinstance(item, Tensor):
            self.adopt(item)
        for base in cls.__mro__:
            for key, member in vars(base).items():
                is_slot = isinstance(member, types.MemberDescriptorType) and not key.startswith(
                    "__"
                )
                if is_slot and not (isinstance(item, Tensor) and purity.is_library_class(base)):
                    self._offer(Slot(item, key, key, True), key, to_library=True)
        if hasattr(item, "__dict__"):
            has_library_base = any(map(purity.is_library_class, cls.__mro__[:-1]))
            self._visit_attributes(item, has_library_base, guard_size=not isinstance(item, Tensor))

    def _visit_attributes(self, item: Any, to_library: bool, guard_size: bool = True) -> None:
        names = vars(item)
        self.attributes.append((item, set(names)))
        if guard_size:
            self.code.require(f"len({self.code.name(item)}.__dict__) == {len(names)}")
        for key, value in list(names.items()):
            if isinstance(item, Module) and _may_be_listed(item, key, value):
                self._watch(Slot(names, key, key))
            else:
                self._offer(Slot(names, key, key), key, to_library)

    def _visit_container(self, item: Any, name: str) -> None:
        code, is_dict = self.code, isinstance(item, dict)
        if isinstance(item, collections.defaultdict):
            self.visit(item.default_factory, name)
        if not isinstance(item, tuple | frozenset):
            self.containers.append((item, saved := dict(item) if is_dict else list(item), name))
            if len(item) <= FEW and isinstance(item, list | dict):
                code.require(
                    f"[*{code.name(item)}] == {code.name(list(item))}"
                    if is_dict
                    else f"len({code.name(item)}) == {len(item)}"
                )
                for key in list(item) if is_dict else range(len(item)):
                    label = f"{name}[{key!r}]" if isinstance(key, int | str) else name
                    self._watch(Slot(item, key, label))
            else:
                code.require(f"{code.name(has_same_items)}({code.name(item)}, {code.name(saved)})")
        for part in (
            [*item, *(item.values() if is_dict else ())]
            if len(item) > FEW or not isinstance(item, list | dict)
            else list(item)
            if is_dict
            else ()
        ):
            self.visit(part, name)

    def writes(self) -> Iterator[tuple[Slot, Any]]:
        """Each slot that the trace has assigned to, with its new value. Other changes raise."""
        cure = "Keep that outside the function, or in a tensor that is updated in place."
        for item, names in self.attributes:
            if changed := names ^ vars(item).keys():
                raise FirstUse(f"it adds or deletes the attribute `{changed.pop()}`", cure)
        for item, saved, name in self.containers:
            if isinstance(item, dict) and len(item) > len(saved):
                raise FirstUse(f"it adds to `{name}`", cure)
            if not has_same_items(
                item, saved, values=len(saved) > FEW or not isinstance(item, list | dict)
            ):
                raise Untraceable(f"it changes `{name}`", cure)
        for array, saved, name in self.arrays:
            if not has_same_entries(array, saved):
                raise Untraceable(f"it writes to the NumPy array `{name}`", cure)
        for slot in self.slots.values():
            if not is_same(now := slot.get(), slot.stand_in):
                if isinstance(slot, ClassSlot) or not (
                    is_variable(now) or type(now) in (bool, str, type(None))
                ):
                    is_new = slot.value is None or slot.value is MISSING
                    raise (FirstUse if is_new else Untraceable)(f"it changes `{slot.name}`", cure)
                yield slot, now

    def restore(self) -> None:
        """Undo all that the trace has changed."""
        for item, saved, _ in self.containers:
            if not has_same_items(item, saved):
                item.clear()
                item.update(saved) if hasattr(item, "update") else item.extend(saved)
        for array, saved, _ in self.arrays:
            if not has_same_entries(array, saved):
                array[...] = saved
        for slot in self.slots.values():
            if slot.get() is not slot.value and not isinstance(slot.owner, types.ModuleType):
                slot.set(slot.value)
        for item, names in self.attributes:
            for key in vars(item).keys() - names:
                delattr(item, key) if isinstance(item, type) else vars(item).pop(key)


class ClassSlot(Slot):
    """An attribute of a class, as it stands there and not as a descriptor hands it out."""

    def get(self) -> Any:
        return vars(self.owner).get(self.key, MISSING)

    def set(self, value: Any) -> None:
        setattr(self.owner, self.key, value)

    def source(self, code: Code) -> str:
        return f"{code.name(vars(self.owner))}[{self.key!r}]"


def is_variable(value: Any) -> bool:
    """Whether a value can be an input of a program, so that another one needs no new trace."""
    if type(value) is tuple:
        return bool(value) and all(map(is_variable, value))
    return isinstance(value, float | Tensor | np.ndarray)


def _may_be_listed(module: Module, key: str, value: Any) -> bool:
    """Whether `parameters()` and its like depend on an attribute, though no code names it."""
    if isinstance(value, _CONTAINERS):
        return not value or any(isinstance(x, Module | Parameter) for x in leaves(value))
    return isinstance(value, Module | Parameter | None) or key in module._buffers


def has_same_items(item: Any, saved: Any, values: bool = True) -> bool:
    """Whether a container holds the very objects that a copy of it does, in the same order."""
    if len(item) != len(saved):
        return False
    if isinstance(item, dict):
        return all(map(is_same, item, saved)) and (
            not values or all(map(operator.is_, item.values(), saved.values()))
        )
    return not values or all(map(operator.is_, item, saved))


def has_same_entries(array: Any, saved: Any) -> bool:
    """Whether an array is bit for bit what a copy of it is."""
    return (array.shape, array.dtype) == (
        saved.shape,
        saved.dtype,
    ) and array.tobytes() == saved.tobytes()
