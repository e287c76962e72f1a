"""Python source that is put together line by line, around objects that it refers to by name."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.errors import Miss, Stage

PLAIN = {int, float, complex, str, bytes, range, slice, *np.sctypeDict.values()} - {np.void}
"""The types whose values cannot change, and that count by value and not by identity."""


class Code:
    """A function `run(args, kwargs)`: first guards, which change nothing, and then its body."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        self.guards: dict[Stage, list[str]] = {Stage.ARGUMENTS: [], Stage.STATE: []}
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

    def require(self, condition: str, miss: Miss) -> None:
        """Add a guard."""
        self.guards[miss.stage].append(f"if not ({condition}): return {self.name(Miss(*miss))}")

    def require_same(self, source: str, value: Any, miss: Miss) -> None:
        """Add a guard that `source` is this object or, for a number or a string, an equal one."""
        condition = f"{source} is {self.name(value)}"
        if is_plain(value) and type(value) is not bool and value is not None:
            condition += f" or {self.name(is_same)}({source}, {self.name(value)})"
        self.require(condition, miss)

    def build(self) -> Callable[[Any, Any], Any]:
        """The function. A guard that raises, as for a missing key, has failed."""
        lines = ["def run(args, kwargs):"]
        for stage, guards in self.guards.items():
            failed = f"except Exception: return {self.name(Miss(stage, 'args'))}"
            lines += ["try:", *[f"    {line}" for line in guards], failed]
        source = "\n    ".join([*lines, *self.body])
        exec(compile(source, "<compiled by minigrad>", "exec"), self.objects)
        return self.objects.pop("run")  # type: ignore[no-any-return]


def is_plain(value: Any) -> bool:
    """Whether it is a number, a string, a flag or a tuple of those."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return type(value) in PLAIN or type(value) is bool or value is None


def is_same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or are plain values that no code could tell apart."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, np.generic):  # Its text depends on NumPy's print options.
        return bool(a.tobytes() == b.tobytes())
    return type(a) in PLAIN and repr(a) == repr(b)
