"""A call's arguments: which are inputs of a program, and what the traced call gets for them."""

from __future__ import annotations

import dataclasses
import inspect
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from minigrad.arrays import Array
from minigrad.compiler.emitting.kernels import SMALL_INTEGERS
from minigrad.compiler.errors import Miss, Stage
from minigrad.compiler.tracing.names import mentions
from minigrad.compiler.tracing.numbers import NUMBERS
from minigrad.compiler.tracing.state import is_variable
from minigrad.nn.module import Module
from minigrad.ops.dtypes import DTYPES
from minigrad.tensors.core import Tensor, wrap

Named: TypeAlias = tuple[Miss, Any]

LONGEST = 1024
"""A longer list among the arguments is no batch, and counts by its identity."""


class Arguments:
    """It lasts from trace to trace, to learn which integers and which dataclasses vary."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        # By name, the first value or `id`, and None once it has varied.
        self.first: dict[str, int | None] = {}

    def named(self, args: Any, kwargs: dict[str, Any]) -> list[Named]:
        """Each argument, with its name."""
        try:
            parameters = inspect.signature(self.function).parameters.values()
            names = [x.name for x in parameters if x.kind < x.VAR_POSITIONAL]
        except ValueError:
            names = []
        names += [f"args[{i}]" for i in range(len(names), len(args))]
        return [(Miss(Stage.ARGUMENTS, k), x) for k, x in (*zip(names, args), *kwargs.items())]

    def is_input(self, miss: Miss, value: Any) -> bool:
        """Whether only the form of a value is guarded. Any other must stay the same object."""
        kind = type(value)
        if (kind in NUMBERS and issubclass(kind, int | np.integer)) or _is_record(value):
            # A dataclass may be a batch or a trainer, and it is a batch that gets replaced.
            mark = int(value) if kind in NUMBERS else id(value)
            if self.first.setdefault(miss.name, mark) != mark:
                self.first[miss.name] = None
            return self.first[miss.name] is None
        if kind is np.ndarray:
            return value.dtype in DTYPES or value.dtype in SMALL_INTEGERS
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            return len(value) <= LONGEST
        return kind in NUMBERS or is_variable(value)

    def is_log(self, miss: Miss, value: Any) -> bool:
        """Whether it is a list that the function does nothing with but append to."""
        found = mentions(code) if (code := getattr(self.function, "__code__", None)) else []
        uses = {x.use for x in found if x.name == miss.name and x.scope in ("local", "cell")}
        return type(value) is list and uses == {"append"}

    def constants(self, miss: Miss, value: Any) -> Iterator[Named]:
        """The parts of an argument that are no inputs."""
        if self.is_log(miss, value):
            return
        if not self.is_input(miss, value):
            yield miss, value
        elif (fields := fields_of(miss, value)) is not None:
            yield miss, type(value)
            for _, part, x in fields:
                yield from self.constants(part, x)


def _is_record(value: Any) -> bool:
    """Whether it is a dataclass that holds tensors or arrays."""
    fields = getattr(value, "__dict__", None) if dataclasses.is_dataclass(value) else None
    if isinstance(value, Module) or type(fields) is not dict:
        return False
    return any(type(x) in (Tensor, np.ndarray) for x in fields.values())


def fields_of(miss: Miss, nest: Any) -> list[tuple[Any, Miss, Any]] | None:
    """The key, the name and the value of each part of an input that has parts."""
    if _is_record(nest):
        return [(k, miss._replace(name=f"{miss.name}.{k}"), x) for k, x in vars(nest).items()]
    if not isinstance(nest, tuple | list | dict):
        return None
    pairs = nest.items() if isinstance(nest, dict) else enumerate(nest)
    return [(k, miss.item(k), x) for k, x in pairs]


def on_same_memory(array: np.ndarray[Any, Any]) -> Array:
    """A stand-in whose ops an observer sees, and whose writes go straight to the user's array."""
    tensor = wrap(np.empty(0))
    storage = tensor._share().storage
    tensor._value = storage.array = array.view()
    storage.private, storage.exports = True, [weakref.ref(array)]
    return Array(tensor)
