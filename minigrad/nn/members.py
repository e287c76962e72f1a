"""Find the modules and parameters that a module holds, also in plain lists and dicts."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from minigrad.state.objects import ATOMS, Found, Parts, attributes, items, reachable
from minigrad.tensors import Parameter, Tensor

_DATA = ATOMS | {Tensor, np.ndarray, np.float64, np.float32, np.int64, np.bool_}


class Holder:
    """The base of `Module`, which is all that the search needs to know of it."""

    _buffers: Mapping[str, bool] = {}  # The value says whether the buffer is saved.


_MEMBERS = Holder, Parameter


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


def _nested(container: Any) -> Iterator[tuple[str, Any]]:
    """The members at any depth of plain containers, with their dotted keys."""
    for found in reachable(container, _entries, every_path=True):
        if isinstance(found.item, _MEMBERS):
            path = found.path()
            if any(isinstance(step.item, set | frozenset) for step in path):
                raise TypeError(f"{path[0].key} holds a set, which has no order: use a list")
            yield ".".join([str(step.key) for step in path]), found.item


def own_members(module: Any) -> list[tuple[str, Any]]:
    """A module's parameters, then its buffers, then its children, which is PyTorch's order."""
    if not isinstance(module, Holder):
        return []
    own = []
    for name, x in vars(module).items():
        if isinstance(x, _MEMBERS):
            own.append((name, x))
        elif type(x) not in _DATA and not _is_data(x):
            own += _nested({name: x})
    buffers = [(name, x) for name in module._buffers if type(x := vars(module).get(name)) is Tensor]
    parameters = [(name, x) for name, x in own if isinstance(x, Parameter)]
    return parameters + buffers + [(name, x) for name, x in own if isinstance(x, Holder)]


def members(module: Holder) -> list[tuple[str, Found]]:
    """All inside a module, under each dotted name. A plain container adds no second name."""
    everything = []
    for found in reachable(module, own_members, every_path=True):
        keys = [step.key for step in found.path()]
        name = ".".join(keys)
        # Only a member of a plain container, which PyTorch would miss, has a dot in its own key.
        everything.append((name, found, name.count(".") >= len(keys)))
    registered = {id(found.item) for _, found, plain in everything if not plain}
    return [(name, x) for name, x, plain in everything if not (plain and id(x.item) in registered)]
