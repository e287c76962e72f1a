"""Find the modules and parameters that a module holds, also in plain lists and dicts."""

import dataclasses
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from minigrad.tensors.core import Parameter, Tensor

_PLAIN = frozenset([float, int, bool, str, type(None), Tensor])
_LONG = 256
"""A container with more entries than this, and no module or parameter among them, is a log."""


class Member(NamedTuple):
    """A module, parameter or buffer, as found in another module."""

    name: str
    item: Any
    plain: bool  # it sits in a plain container, where PyTorch would miss it
    saved: bool = True
    direct: bool = True  # no other module lies between


_modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by id


class Findable:
    """The base of `Module`. As of parameters, a weak record is kept of the live ones."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        _modules[id(self)] = self
        return self


class Search:
    """One look through a model. Of the logs that an `earlier` one saw, it reads the new entries."""

    def __init__(self, earlier: Mapping[int, tuple[int, int]] | None = None) -> None:
        self.earlier = earlier or {}
        self.logs: dict[int, tuple[int, int]] = {}  # by id: the length and the last entry's id
        self.outsiders: dict[int, int] = {}

    def unpack(self, name: str, item: Any, path: tuple[int, ...] = ()) -> Iterator[Member]:
        """The modules and parameters in one attribute, at any depth of plain containers."""
        contents: Iterable[tuple[Any, Any]]
        if type(item) in _PLAIN or id(item) in path:
            return
        if isinstance(item, Findable | Parameter):
            yield Member(name, item, plain=bool(path))
            return
        path = (*path, id(item))
        if isinstance(item, list | tuple | deque | dict) and self._is_log(item, path):
            return
        if isinstance(item, list | tuple | deque | set | frozenset):
            contents = enumerate(item)
        elif isinstance(item, Mapping):
            contents = item.items()
        elif isinstance(item, SimpleNamespace):
            contents = vars(item).items()
        elif dataclasses.is_dataclass(type(item)):
            contents = [(f.name, getattr(item, f.name, None)) for f in dataclasses.fields(item)]
        else:
            return
        for key, part in contents:
            for member in self.unpack(f"{name}.{key}", part, path):
                if isinstance(item, set | frozenset):
                    raise TypeError(f"{name} is a set, which has no order to save by: use a list")
                yield member

    def _is_log(self, item: Any, path: tuple[int, ...]) -> bool:
        if len(item) <= _LONG:
            return False
        entries: Any = item.values() if isinstance(item, dict) else item
        length, last = self.earlier.get(id(item), (0, 0))
        new = list(islice(reversed(entries), max(len(item) - length, 0) + 1))
        if id(new[-1]) != last:  # it has not just grown at its end
            new = entries
        if any(type(entry) not in _PLAIN and any(self.unpack("", entry, path)) for entry in new):
            return False
        self.logs[id(item)] = len(item), id(next(reversed(entries)))
        return True


_last_searches: dict[int, Search] = {}  # by the id of a model that has logs


def _outsiders(model: Findable, members: list[Member]) -> dict[int, int]:
    """How many references there are to each live module and parameter that was not found."""
    found = {id(model), *[id(member.item) for member in members]}
    alive = {**_modules, **Parameter.alive}
    return {key: sys.getrefcount(item) for key, item in alive.items() if key not in found}


def search_quickly(model: Findable, look: Callable[[Search], list[Member]]) -> list[Member]:
    """What `look` finds, in a time that does not grow with a log such as `self.losses`.

    Putting a layer among a log's old entries adds a reference to it. So those are read again only
    if the references to the modules and parameters outside the model have changed.
    """
    last = _last_searches.get(id(model))
    members = look(search := Search(last.logs if last else None))
    if search.logs:
        search.outsiders = _outsiders(model, members)
        if last is None:
            weakref.finalize(model, _last_searches.pop, id(model), None)
        elif search.outsiders != last.outsiders:
            members = look(search := Search())
            search.outsiders = _outsiders(model, members)
        _last_searches[id(model)] = search
    return members
