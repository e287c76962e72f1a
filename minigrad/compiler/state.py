"""Python state as it was before a trace: to guard on it, to see it change, and to put it back."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.compiler.code import Code, is_same
from minigrad.compiler.errors import FirstUse, Untraceable
from minigrad.compiler.numbers import NUMBERS
from minigrad.tensors.core import Tensor

MISSING: Any = object()


@dataclasses.dataclass(eq=False)
class Slot:
    """A place that holds one value: here an item of a list or a dict."""

    owner: Any
    key: Any
    name: str  # for messages
    value: Any = MISSING  # what it held before the call
    stand_in: Any = MISSING  # what the trace was given for that

    @property
    def identity(self) -> tuple[int, int | str]:
        return id(self.owner), self.key if isinstance(self.key, int | str) else id(self.key)

    def get(self) -> Any:
        keys = range(len(self.owner)) if isinstance(self.owner, list) else self.owner
        return self.owner[self.key] if self.key in keys else MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            del self.owner[self.key]
        else:
            self.owner[self.key] = value

    def source(self, code: Code) -> str:
        return f"{code.name(self.owner)}[{code.name(self.key)}]"


class Attribute(Slot):
    """An attribute that lives in no dict, such as the contents of a closure's cell."""

    def get(self) -> Any:
        try:
            return getattr(self.owner, self.key)
        except (AttributeError, ValueError):
            return MISSING

    def set(self, value: Any) -> None:
        delattr(self.owner, self.key) if value is MISSING else setattr(self.owner, self.key, value)

    def source(self, code: Code) -> str:
        return f"{code.name(self.owner)}.{self.key}"


class ClassAttribute(Attribute):
    """It is read as it stands in the class, and not as a descriptor hands it out."""

    def get(self) -> Any:
        return vars(self.owner).get(self.key, MISSING)

    def source(self, code: Code) -> str:
        return f"{code.name(vars(self.owner))}[{self.key!r}]"


class State:
    """Each thing that is added gets its guard in `code`.

    A value counts as a constant until it is seen to change. The slots in `changing` have, and
    so the trace gets what `bind` makes of their values.
    """

    def __init__(self, code: Code, changing: set[Any], bind: Callable[[str, Any], Any]) -> None:
        self.code, self.changing, self.bind = code, changing, bind
        self.slots: dict[Any, Slot] = {}
        self.objects: list[tuple[Any, set[str]]] = []  # each with the names of its attributes
        self.containers: list[tuple[Any, Any, str, bool]] = []  # see `add_container`
        self.arrays: list[tuple[Any, Any, str]] = []  # each with a copy and its name

    def add_slot(self, slot: Slot) -> bool:
        """Return whether the slot is new and holds a constant, which must then be looked into."""
        if self.slots.setdefault(slot.identity, slot) is not slot:
            return False
        code = self.code
        slot.value = slot.stand_in = slot.get()
        if slot.identity in self.changing and is_variable(slot.value):
            slot.stand_in = self.bind(slot.source(code), slot.value)
            slot.set(slot.stand_in)
            return False
        if slot.value is not MISSING:
            code.require_same(slot.source(code), slot.value)
        elif type(slot) is Slot:
            code.require(f"{slot.key!r} not in {code.name(slot.owner)}")
        else:
            code.require(f"{code.name(slot.get)}() is {code.name(MISSING)}")
        return slot.value is not MISSING

    def add_object(self, item: Any) -> None:
        """Note its class, and which attributes it has."""
        code, names, it = self.code, vars(item), self.code.name(item)
        keys = list(names)
        self.objects.append((item, set(keys)))
        code.require(f"[*{it}.__dict__] == {code.name(keys)}" if keys else f"not {it}.__dict__")
        if not isinstance(item, type):
            code.require(
                f"{it}.__dict__ is {code.name(names)} and type({it}) is {code.name(type(item))}"
            )

    def add_container(self, item: Any, name: str, has_slots: bool) -> None:
        """Note what it holds. If each item `has_slots` of its own, only the keys are guarded."""
        code, saved = self.code, dict(item) if isinstance(item, dict) else list(item)
        self.containers.append((item, saved, name, has_slots))
        if not has_slots:
            code.require(code.call(has_same_items, item, saved))
        elif isinstance(item, dict):
            code.require(f"[*{code.name(item)}] == {code.name(list(item))}")
        else:
            code.require(f"len({code.name(item)}) == {len(item)}")

    def add_array(self, array: Any, name: str) -> None:
        """Note its entries."""
        self.arrays.append((array, saved := array.copy(), name))
        self.code.require(self.code.call(_has_same_entries, array, saved))

    def writes(self) -> Iterator[tuple[Slot, Any]]:
        """Each slot that the trace has assigned to, with its new value. Other changes raise."""
        cure = "Keep that outside the function, or in a tensor that is updated in place."
        for item, names in self.objects:
            if changed := names ^ vars(item).keys():
                raise FirstUse(f"it adds or deletes the attribute `{changed.pop()}`", cure)
        for item, saved, name, has_slots in self.containers:
            if isinstance(item, dict) and len(item) > len(saved):
                raise FirstUse(f"it adds to `{name}`", cure)
            if not has_same_items(item, saved, only_keys=has_slots):
                raise Untraceable(f"it changes `{name}`", cure)
        for array, saved, name in self.arrays:
            if not _has_same_entries(array, saved):
                raise Untraceable(f"it writes to the NumPy array `{name}`", cure)
        for slot in self.slots.values():
            if not is_same(now := slot.get(), slot.stand_in):
                is_flag = type(now) in (bool, str, type(None))
                if type(slot) is ClassAttribute or not (is_flag or is_variable(now)):
                    is_first = slot.value is None or slot.value is MISSING
                    raise (FirstUse if is_first else Untraceable)(f"it changes `{slot.name}`", cure)
                yield slot, now

    def restore(self) -> None:
        """Undo all that the trace has changed."""
        for item, saved, _, _ in self.containers:
            if not has_same_items(item, saved):
                item.clear()
                item.update(saved) if hasattr(item, "update") else item.extend(saved)
        for array, saved, _ in self.arrays:
            if not _has_same_entries(array, saved):
                array[...] = saved
        for slot in self.slots.values():
            if slot.get() is not slot.value:
                slot.set(slot.value)
            slot.stand_in = None
        for item, names in self.objects:
            for key in vars(item).keys() - names:
                delattr(item, key) if isinstance(item, type) else vars(item).pop(key)


def is_variable(value: Any) -> bool:
    """Whether a value can be an input of a program, so that another one needs no new trace."""
    if type(value) in (tuple, list, dict):
        return bool(value) and all(
            map(is_variable, value.values() if type(value) is dict else value)
        )
    return type(value) is not bool and isinstance(value, (*NUMBERS, Tensor, np.ndarray))


def has_same_items(item: Any, saved: Any, only_keys: bool = False) -> bool:
    """Whether a container holds the very objects that a copy of it does, in the same order."""
    if len(item) != len(saved):
        return False
    if isinstance(item, dict):
        return all(map(is_same, item, saved)) and has_same_items(
            item.values(), saved.values(), only_keys
        )
    return only_keys or all(map(operator.is_, item, saved))


def _has_same_entries(array: Any, saved: Any) -> bool:
    is_alike = (array.shape, array.dtype) == (saved.shape, saved.dtype)
    return is_alike and array.tobytes() == saved.tobytes()
