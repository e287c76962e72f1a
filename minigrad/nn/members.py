"""Find the modules and parameters that a module holds, also in plain lists and dicts."""

from collections import deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from minigrad.state.objects import ATOMS, Found, Parts, attributes, items, reachable
from minigrad.tensors.core import Parameter, Tensor

_DATA = ATOMS | {Tensor, np.ndarray, np.float64, np.float32, np.int64, np.bool_}


class Holder:
    """The base of `Module`, which is all that the search needs to know of it."""

    _buffers: Mapping[str, bool] = {}  # The value says whether the buffer is saved.


class Name(NamedTuple):
    """What a member is called within its module."""

    text: str
    plain: bool = False  # It sits in a plain container, where PyTorch would miss it.


def _is_data(item: Any) -> bool:
    """Whether this holds only numbers and the like. It scans a long log at the speed of C."""
    entries = item if isinstance(item, (list, tuple, deque)) else [item]
    return _DATA.issuperset(map(type, item.values() if isinstance(item, dict) else entries))


def _entries(item: Any) -> Parts:
    """The entries of a plain container that may be members, or may hold some."""
    if isinstance(item, (Holder, Tensor)):
        return ()
    found = item.items() if isinstance(item, Mapping) else items(item)
    if isinstance(item, SimpleNamespace) or is_dataclass(type(item)):
        found = attributes(item)
    return [(key, x) for key, x in found if type(x) not in _DATA and not _is_data(x)]


def own_members(module: Any) -> list[tuple[Name, Any]]:
    """A module's parameters, then its buffers, then its children, which is PyTorch's order."""
    if not isinstance(module, Holder):
        return []
    own = [
        (Name(name), x) for name in module._buffers if type(x := vars(module).get(name)) is Tensor
    ]
    for found in reachable(vars(module), _entries, every_path=True):
        if isinstance(found.item, (Holder, Parameter)):
            path = found.path()
            name = Name(".".join([str(step.key) for step in path]), plain=len(path) > 1)
            if name.plain and any(isinstance(step.item, set | frozenset) for step in path):
                raise TypeError(f"{path[0].key} holds a set, which has no order: use a list")
            own.append((name, found.item))
    return sorted(
        own, key=lambda x: 0 if isinstance(x[1], Parameter) else 1 + isinstance(x[1], Holder)
    )


def members(module: Holder) -> list[tuple[str, Found]]:
    """All inside a module, under each dotted name. A plain container adds no second name."""
    everything = []
    for found in reachable(module, own_members, every_path=True):
        names, plain = zip(*[step.key for step in found.path()])
        everything.append((".".join(names), found, any(plain)))
    registered = {id(found.item) for _, found, plain in everything if not plain}
    return [(name, x) for name, x, plain in everything if not (plain and id(x.item) in registered)]
