"""The one snapshot: save what a function may change on the side, and put it back.

It covers the tensors, modules and random generators that the function can reach, and all that is
held by the objects that the caller names. Any other variable, such as a counter, is left alone.
"""

import io
import logging
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, Self

import numpy as np

from minigrad.nn.module import Module
from minigrad.ops.op import Op
from minigrad.state.objects import Parts, attributes, closure, items, names_in, parts, reachable
from minigrad.tensors.core import Tensor
from minigrad.tensors.memory.storage import Storage
from minigrad.tensors.random import default_generator

Undo = Callable[[], bool]
"""Puts one thing back, and says whether it had changed."""

CODE = type, FunctionType, ModuleType
GENERATORS = np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random
# A model may hold a logger or a file, but what was written to those is not its state.
OPAQUE = logging.Logger, io.IOBase, np.ndarray, Op


class Snapshot:
    """The present state of `owned`, and of the tensors, modules and generators in `functions`.

    As a context manager, it restores that state at the end of the block. An adapter for another
    library adds to `tensor_types` or `module_types`, and extends `save`.
    """

    tensor_types: tuple[type, ...] = (Tensor,)
    module_types: tuple[type, ...] = (Module,)

    def __init__(self, functions: Any, owned: Any = ()) -> None:
        # Code leads to more code without end. The search reads that of the Python modules in which
        # the functions were written, and then that of the Python modules which those call into.
        self.scopes, self.code_names = set[int](), {"__call__", "forward", "backward"}
        for _ in range(3):
            self.classes: list[Any] = []
            self.found = [x.item for x in reachable((functions, owned), self.leads_to)]
            if (scopes := {id(f.__globals__) for f in self.of_type(FunctionType)}) == self.scopes:
                break
            self.scopes = scopes
        models = owned, self.of_type(self.module_types + self.tensor_types + GENERATORS)
        streams = default_generator(), np.random.get_state, random.getstate  # bound to their own
        self.kept = [x.item for x in reachable((models, streams), self.holds)]
        self.original = self.mark()

    def of_type(self, types: Any) -> list[Any]:
        """The objects of these types that were found."""
        return [item for item in self.found if issubclass(type(item), types)]

    def leads_to(self, item: Any) -> Parts:
        """Where to search: in what an object holds, in its classes, and in what code names."""
        kind = type(item)
        if issubclass(kind, self.tensor_types + OPAQUE) or item is sys.modules:
            return []
        if issubclass(kind, type):  # Of a class, only what some code names can be used.
            self.classes.append(vars(item))
            named = [(name, x) for name, x in vars(item).items() if name in self.code_names]
            return [*named, *enumerate(item.__bases__)]
        if kind is not FunctionType:
            return [*parts(item), ("__class__", kind)]
        if id(item.__globals__) not in self.scopes:
            return closure(item)
        found, names = list(parts(item)), sorted(names_in(item.__code__))
        self.code_names.update(names)
        spaces = [vars(x) for _, x in found if type(x) is ModuleType] + self.classes
        return found + [(name, space[name]) for space in spaces for name in names if name in space]

    def holds(self, item: Any) -> Parts:
        """What is saved along with an object: its data, but no code, nor what the code names."""
        if isinstance(item, Tensor):
            return enumerate([item._grad, item._alias and item._alias.storage])
        if issubclass(type(item), (*self.tensor_types, *OPAQUE, Storage)):
            return []
        # A decorated or compiled function is code too.
        data = [(key, x) for key, x in parts(item) if not issubclass(type(x), CODE)]
        return [(key, x) for key, x in data if "__wrapped__" not in dict(attributes(x))]

    def save(self, item: Any) -> Iterator[Undo]:
        """Save one object, without the objects that it holds."""
        if isinstance(item, np.ndarray) and item.flags.writeable and not item.dtype.hasobject:
            yield keep(item.copy, partial(np.copyto, item), np.ndarray.tobytes)
        elif isinstance(item, Storage):
            yield keep(lambda: item.array.copy(), item.replace, np.ndarray.tobytes)
            yield keep(lambda: item.writes, partial(setattr, item, "writes"), int)
        elif isinstance(item, np.random.BitGenerator):
            yield keep(lambda: item.state, partial(setattr, item, "state"), pickle.dumps)
        elif isinstance(item, np.random.RandomState):
            yield keep(partial(item.get_state, legacy=False), item.set_state, pickle.dumps)
        elif isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
            yield keep(item.getstate, item.setstate, tuple)
        elif isinstance(item, np.random.Generator):
            yield from self.save(item.bit_generator)
        elif not isinstance(item, OPAQUE):
            if isinstance(item, dict | list | deque | set):
                yield keep(lambda: dict(items(item)), partial(refill, item), identities)
            yield keep(lambda: dict(attributes(item)), partial(reset, item), identities)

    def mark(self) -> list[Undo]:
        """Make the present state the one that `rewind` goes back to."""
        self.marked = [undo for item in self.kept for undo in self.save(item)]
        self.rewinds, self.changing = 0, set[Undo]()
        return self.marked

    def rewind(self) -> None:
        """Undo a run. The first few show what runs change, and from then on the rest is skipped."""
        self.rewinds += 1
        watched = self.marked if self.rewinds <= 8 else self.changing
        self.changing |= {undo for undo in watched if undo()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for undo in self.original:
            undo()


def keep(read: Callable[[], Any], write: Callable[[Any], Any], key: Callable[[Any], Any]) -> Undo:
    """Save what `read` gives, for `write`. Two states are the same if their `key`s are equal."""
    old_key = key(old := read())

    def undo() -> bool:
        if changed := key(read()) != old_key:
            write(old)
        return bool(changed)

    return undo


def identities(entries: dict[Any, Any]) -> dict[Any, int]:
    return {key: id(value) for key, value in entries.items()}


def refill(container: Any, entries: dict[Any, Any]) -> None:
    container.clear()
    fill = container.extend if isinstance(container, list | deque) else container.update
    fill(entries if isinstance(container, dict) else entries.values())


def reset(item: Any, old: dict[str, Any]) -> None:
    """Give an object its old attributes, without running any `__setattr__` of its own."""
    for name in dict(attributes(item)).keys() - old.keys():
        object.__delattr__(item, name)
    for name, value in old.items():
        object.__setattr__(item, name, value)
