"""The one walk over a user's objects. It reads what they hold, and runs none of their code."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias

Parts: TypeAlias = Iterable[tuple[Any, Any]]
"""What one object holds, each with its key or its name."""

ATOMS = frozenset([bool, int, float, complex, str, bytes, type(None)])
"""The types that hold nothing and never change. The walk passes over them."""

_WRAPPED = {
    MethodType: ("__self__", "__func__"),
    type([].append): ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
}


class Found(NamedTuple):
    """An object, and the way by which the walk came to it."""

    item: Any
    key: Any = None
    holder: Found | None = None

    def path(self) -> list[Found]:
        """The steps from the root to here, without the root."""
        steps, found = [], self
        while found.holder:
            steps.append(found)
            found = found.holder
        return steps[::-1]


def items(container: Any) -> Parts:
    """The entries of a dict, list, tuple, deque or set. Any other object has none."""
    if issubclass(type(container), dict):
        return list(dict.items(container))
    is_sequence = issubclass(type(container), list | tuple | deque | set | frozenset)
    return enumerate(container) if is_sequence else ()


def attributes(item: Any) -> Iterator[tuple[str, Any]]:
    """What is in an object's `__dict__`, and in its slots."""
    with suppress(AttributeError):
        yield from list(object.__getattribute__(item, "__dict__").items())
    for name, slot in slots_of(type(item)):
        try:
            yield name, slot.__get__(item)
        except AttributeError:  # It is still empty.
            continue


def _slots_of(cls: type) -> list[tuple[str, Any]]:
    members = [x for base in cls.__mro__ if "__slots__" in vars(base) for x in vars(base).items()]
    return [(name, slot) for name, slot in members if type(slot) is MemberDescriptorType]


slots_of: Callable[[type], list[tuple[str, Any]]] = functools.lru_cache(maxsize=256)(_slots_of)


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that a function's code names."""
    return set(code.co_names).union(*[names_in(x) for x in code.co_consts if type(x) is CodeType])


def closure(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The variables that a function shares with the functions around it."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # It is still empty.
            yield name, cell.cell_contents


def parts(item: Any) -> Iterator[tuple[Any, Any]]:
    """All that an object holds. For a function, that includes the globals that its code names."""
    if type(item) is FunctionType:
        yield from closure(item)
        yield from [("__defaults__", item.__defaults__), ("__kwdefaults__", item.__kwdefaults__)]
        names = sorted(names_in(item.__code__))
        yield from [(name, item.__globals__[name]) for name in names if name in item.__globals__]
    if not issubclass(type(item), ModuleType):
        yield from [(name, getattr(item, name)) for name in _WRAPPED.get(type(item), ())]
        yield from items(item)
        yield from attributes(item)


def reachable(
    root: Any, parts: Callable[[Any], Parts] = parts, every_path: bool = False
) -> Iterator[Found]:
    """Each object that `root` leads to, depth first. `parts` says what an object holds.

    An object is found once, or with `every_path` once for each way to it that has no cycle.
    """
    entered, stack = {id(root): root}, [(Found(root), iter(parts(root)))]
    while stack:
        holder, rest = stack[-1]
        for key, item in rest:
            if type(item) not in ATOMS and id(item) not in entered:
                entered[id(item)] = item
                yield (found := Found(item, key, holder))
                stack.append((found, iter(parts(item))))
                break
        else:
            stack.pop()
            if every_path:
                del entered[id(holder.item)]
