"""Python source that is put together line by line, around objects that it refers to by name."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler.errors import Line

PLAIN = (int, float, complex, str, bytes, range, slice, np.number, np.bool_)
"""Values that cannot change, and that count by their value and not by their identity."""


class Miss(NamedTuple):
    """What a compiled call returns if a guard failed. One on data has the user's `line`."""

    line: Line | None = None


class Code:
    """A function `run(args, kwargs)`: first guards, which change nothing, and then its body."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {"MISS": Miss()}
        self.names: dict[int, str] = {}
        self.guards: list[str] = []
        self.body: list[str] = []
        self.count = itertools.count()

    def name(self, item: Any) -> str:
        """An expression for this very object."""
        if item is None or type(item) is bool:
            return repr(item)
        if id(item) not in self.names:
            self.names[id(item)] = name = f"c{next(self.count)}"
            self.objects[name] = item
        return self.names[id(item)]

    def call(self, function: Callable[..., Any], *items: Any) -> str:
        """An expression that calls a function on these very objects."""
        return f"{self.name(function)}({', '.join(map(self.name, items))})"

    def assign(self, lines: list[str], expression: str) -> str:
        """Add a line that gives a value a new variable, and return that."""
        lines.append(f"{(variable := f'v{next(self.count)}')} = {expression}")
        return variable

    def require(self, condition: str) -> None:
        """Add a guard."""
        self.guards.append(f"if not ({condition}): return MISS")

    def require_same(self, source: str, value: Any) -> None:
        """Add a guard that `source` is this object or, for a number or a string, an equal one."""
        condition = f"{source} is {self.name(value)}"
        if issubclass(type(value), PLAIN) and type(value) is not bool:
            condition += f" or {self.name(is_same)}({source}, {self.name(value)})"
        self.require(condition)

    def build(self) -> Callable[[Any, Any], Any]:
        """The function. A guard that raises, as for a missing key, has failed."""
        lines = ["try:", *[f"    {line}" for line in self.guards], "except Exception: return MISS"]
        source = "\n    ".join(["def run(args, kwargs):", *lines, *self.body])
        exec(compile(source, "<compiled by minigrad>", "exec"), self.objects)
        return self.objects["run"]  # type: ignore[no-any-return]


def is_same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or are plain values that no code could tell apart."""
    return a is b or (type(a) is type(b) and issubclass(type(b), PLAIN) and repr(a) == repr(b))
