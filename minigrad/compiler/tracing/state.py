"""Python state as it was before a traced call: to guard on it, and to see it change."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.errors import Miss
from minigrad.compiler.tracing.code import Code
from minigrad.compiler.tracing.names import Use
from minigrad.tensors.core import Parameter, Tensor

MISSING: Any = object()


@dataclasses.dataclass(eq=False)
class Slot:
    """A place that holds one value: an item of a list or a dict, or else an attribute."""

    owner: Any
    key: Any
    miss: Miss  # It has the name and the user's line, for messages.
    is_attribute: bool = False
    uses: set[Use] = dataclasses.field(default_factory=set)
    value: Any = MISSING  # What it held before the call.

    @property
    def identity(self) -> tuple[int, int | str]:
        return id(self.owner), self.key if isinstance(self.key, int | str) else id(self.key)

    def get(self) -> Any:
        """What it holds now."""
        try:
            if self.is_attribute:
                return getattr(self.owner, self.key)
            is_there = type(self.owner) is list or self.key in self.owner
            return self.owner[self.key] if is_there else MISSING
        except (AttributeError, IndexError, ValueError):
            return MISSING

    def source(self, code: Code, to_write: bool = False) -> str:
        """An expression for it."""
        owner, key = code.name(self.owner), code.name(self.key)
        if self.is_attribute:
            return f"{owner}.{self.key}"
        may_insert = type(self.owner) is collections.defaultdict and not to_write
        return f"{owner}.get({key})" if may_insert else f"{owner}[{key}]"

    def guard(self, code: Code) -> None:
        """Require that it holds what it did."""
        if self.value is not MISSING:
            code.require_same(self.source(code), self.value, self.miss)
        elif self.is_attribute:
            code.require(f"{code.call(self.get)} is {code.name(MISSING)}", self.miss)
        else:
            code.require(f"{code.name(self.key)} not in {code.name(self.owner)}", self.miss)


class Contents:
    """What `read` says of a container or an array, such as its length or its keys."""

    def __init__(self, item: Any, read: Callable[[Any], Any], miss: Miss) -> None:
        self.item, self.read, self.miss, self.saved = item, read, miss, read(item)
        # While these live, no other object can have the `id` of one of them.
        self.held = [*item, *getattr(item, "values", tuple)()] if read is identities else ()
        self.cost = item.nbytes // 10 if read is entries else 50 * len(self.held)  # In ns.

    def has_changed(self) -> bool:
        """Whether it would now say something else."""
        return bool(self.read(self.item) != self.saved)

    def guard(self, code: Code) -> None:
        """Require the same answer."""
        item, saved = code.name(self.item), code.name(self.saved)
        now = f"[*{item}]" if self.read is list else f"{code.name(self.read)}({item})"
        code.require(f"{now} == {saved}" if self.saved else f"not {item}", self.miss)
        code.name(self.held)


def identities(container: Any) -> list[int]:
    """Which objects a container holds."""
    values = dict.values(container) if isinstance(container, dict) else ()
    return [*map(id, container), *map(id, values)]


def entries(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    """All there is to know of an array."""
    return array.shape, array.dtype, array.tobytes()


def is_variable(value: Any) -> bool:
    """Whether it is made of tensors alone, so that a program can take another in its place."""
    if type(value) in (tuple, list, dict):
        parts = value.values() if type(value) is dict else value
        return bool(value) and all(map(is_variable, parts))
    return type(value) in (Tensor, Parameter) and not getattr(value, "__dict__", None)
