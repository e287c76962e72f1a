"""Python state as it was before a traced call, and the code of the guards on it."""

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.errors import SHARING, Miss, Stage
from minigrad.compiler.tracing.names import Use

MISSING: Any = object()

PLAIN = {int, float, complex, str, bytes, range, slice, *np.sctypeDict.values()} - {np.void}
"""The types whose values cannot change, and that count by value and not by identity."""


class Code:
    """The source of `run(args, kwargs)`: first guards, which change nothing, and then its body."""

    def __init__(self) -> None:
        self.objects: dict[str, Any] = {}  # Its globals.
        self.variables: dict[int, str] = {}  # By `id`, for the objects of the traced call.
        self.distinct: list[str] = []  # The variables that must all hold different objects.
        self.guards: dict[Stage, list[str]] = {Stage.ARGUMENTS: [], Stage.STATE: []}

    def name(self, item: Any) -> str:
        """An expression for this very object."""
        self.objects[f"c{id(item)}"] = item
        return f"c{id(item)}"

    def call(self, function: Callable[..., Any], *sources: object) -> str:
        """An expression that calls this very function."""
        return f"{self.name(function)}({', '.join(map(str, sources))})"

    def assign(self, lines: list[str], source: str) -> str:
        """A variable for an expression. Unless that is one already, a line is added to set it."""
        if source.isidentifier():
            return source
        lines.append(f"{(variable := f'v{id(lines)}_{len(lines)}')} = {source}")
        return variable

    def distinct_variable(self, item: Any, source: str, miss: Miss) -> str | None:
        """A variable for an input. If it has one already, only require that both ways agree."""
        if id(item) in self.variables:
            self.require(f"{source} is {self.variables[id(item)]}", SHARING)
            return None
        variable = self.variables[id(item)] = self.assign(self.guards[miss.stage], source)
        self.distinct += [] if variable in self.objects else [variable]
        return variable

    def require(self, condition: str, miss: Miss) -> None:
        """Add a guard."""
        self.guards[miss.stage].append(f"if not ({condition}): return {self.name(Miss(*miss))}")

    def require_same(self, source: str, value: Any, miss: Miss) -> None:
        """Add a guard that `source` is this object or, for a number or a string, an equal one."""
        is_equal = f" or {self.call(is_same, source, self.name(value))}" if is_plain(value) else ""
        self.require(f"{source} is {self.name(value)}{is_equal}", miss)

    def build(self, body: list[str]) -> Callable[[Any, Any], Any]:
        """The function. A guard that raises, as for a missing key, has failed."""
        lines = ["def run(args, kwargs):"]
        for stage, guards in self.guards.items():
            failed = f"except Exception: return {self.name(Miss(stage, 'args'))}"
            lines += ["try:", *[f"    {line}" for line in guards], failed]
        source = "\n    ".join([*lines, *body])
        exec(compile(source, "<compiled by minigrad>", "exec"), self.objects)
        return self.objects.pop("run")  # type: ignore[no-any-return]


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

    def has_changed(self) -> bool:
        """Whether it now holds something else."""
        return not is_same(self.get(), self.value)

    def source(self, code: Code, to_write: bool = False) -> str:
        """An expression for it."""
        owner, key = code.name(self.owner), code.name(self.key)
        if self.is_attribute:
            return f"{owner}.{self.key}"
        may_insert = type(self.owner) is collections.defaultdict and not to_write
        return f"{owner}.get({key})" if may_insert else f"{owner}[{key}]"

    def guard(self, code: Code) -> None:
        """Require that it holds what it did."""
        if self.value is MISSING and not self.is_attribute:
            code.require(f"{code.name(self.key)} not in {code.name(self.owner)}", self.miss)
        else:
            source = code.call(self.get) if self.value is MISSING else self.source(code)
            code.require_same(source, self.value, self.miss)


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

    def guard(self, code: Code, source: str = "") -> None:
        """Require the same answer, of this very item or else of `source`."""
        source, saved = source or code.name(self.item), code.name(self.saved)
        now = f"[*{source}]" if self.read is list else code.call(self.read, source)
        code.require(f"not {source}" if self.saved == [] else f"{now} == {saved}", self.miss)
        code.name(self.held)


def identities(container: Any) -> list[int]:
    """Which objects a container holds."""
    values = dict.values(container) if isinstance(container, dict) else ()
    return [*map(id, container), *map(id, values)]


def entries(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    """All there is to know of an array."""
    return array.shape, array.dtype, array.tobytes()


def is_plain(value: Any) -> bool:
    """Whether it is a number, a string, a flag or a tuple of those."""
    value = (value.start, value.stop, value.step) if type(value) is slice else value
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
