"""Which of a call's arguments are inputs of a program, and which must stay the same object."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from minigrad.compiler.emitting.kernels import TYPES
from minigrad.compiler.errors import Miss, Stage
from minigrad.compiler.tracing.names import mentions
from minigrad.compiler.tracing.reach import holds_only_tensors
from minigrad.compiler.tracing.tape import NUMBERS
from minigrad.nn import Module
from minigrad.state.objects import items
from minigrad.tensors import Tensor

Named: TypeAlias = tuple[Miss, Any]


class Arguments:
    """It lasts from trace to trace, to learn which integers and which dataclasses vary."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.names = function, []
        with contextlib.suppress(ValueError):  # Some builtins have no signature.
            parameters = inspect.signature(function).parameters.values()
            self.names = [x.name for x in parameters if x.kind < x.VAR_POSITIONAL]
        # By name, the first value or `id`, and None once it has varied.
        self.first: dict[str, int | None] = {}

    def named(self, args: Any, kwargs: dict[str, Any]) -> list[Named]:
        """Each argument, with its name."""
        names = self.names + [f"args[{i}]" for i in range(len(self.names), len(args))]
        return [(Miss(Stage.ARGUMENTS, k), x) for k, x in (*zip(names, args), *kwargs.items())]

    def is_input(self, miss: Miss, value: Any) -> bool:
        """Whether only the form of a value is guarded."""
        kind = type(value)
        if (kind in NUMBERS and issubclass(kind, int | np.integer)) or _is_record(value):
            # A dataclass may be a batch or a trainer, and it is a batch that gets replaced.
            mark = int(value) if kind in NUMBERS else id(value)
            if self.first.setdefault(miss.name, mark) != mark:
                self.first[miss.name] = None
            return self.first[miss.name] is None
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            return len(value) <= 1024  # A longer one is no batch.
        is_array = kind is np.ndarray and value.dtype in TYPES
        return is_array or kind in NUMBERS or holds_only_tensors(value)

    def is_log(self, miss: Miss, value: Any) -> bool:
        """Whether it is a list that the function does nothing with but append to."""
        found = mentions(code) if (code := getattr(self.function, "__code__", None)) else []
        uses = {x.use for x in found if x.name == miss.name and x.scope in ("local", "cell")}
        return type(value) is list and uses == {"append"}

    def constants(self, named: list[Named]) -> Iterator[Named]:
        """The parts of some arguments that are no inputs. They count as state."""
        for miss, value in [x for x in named if not self.is_log(*x)]:
            if not self.is_input(miss, value):
                yield Miss(Stage.STATE, miss.name), value
            elif parts := parts_of(miss, value):
                yield Miss(Stage.STATE, miss.name), type(value)
                yield from self.constants([part for _, part in parts])


def _is_record(value: Any) -> bool:
    """Whether it is a dataclass that holds tensors or arrays."""
    is_dataclass = dataclasses.is_dataclass(type(value)) and not isinstance(value, Module)
    fields = getattr(value, "__dict__", {}) if is_dataclass else {}
    return any(type(x) in (Tensor, np.ndarray) for x in fields.values())


def parts_of(miss: Miss, nest: Any) -> list[tuple[Any, Named]]:
    """The parts of an input, each after its key."""
    if _is_record(nest):
        return [(key, (miss.attribute(key), x)) for key, x in vars(nest).items()]
    return [(key, (miss.item(key), x)) for key, x in items(nest)]
