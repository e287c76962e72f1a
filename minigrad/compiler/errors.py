"""Why a function cannot be compiled, and why a compiled version did not fit a call."""

import enum
import linecache
from types import CodeType
from typing import NamedTuple, TypeAlias

Line: TypeAlias = tuple[str, int]
"""A file's name and a line's number in it."""

OUTSIDE = "Do that outside the function, and pass in or return what it needs."


def line_of(code: CodeType) -> Line:
    """Where a function's `def` stands, below any decorators."""
    number = code.co_firstlineno
    while linecache.getline(code.co_filename, number).lstrip().startswith("@"):
        number += 1
    return code.co_filename, number


def quote(line: Line) -> str:
    """A line as a traceback shows it."""
    return f'  File "{line[0]}", line {line[1]}\n    {linecache.getline(*line).strip()}'.rstrip()


class Untraceable(Exception):
    """The reason why a call cannot be compiled. It is never raised into the user's code."""

    def __init__(self, cause: str, fix: str = OUTSIDE, line: Line | None = None) -> None:
        self.cause, self.fix, self.line = cause, fix, line


class FirstUse(Untraceable):
    """The call may just have set something up, such as a cache. The next one may compile."""


class Stage(enum.IntEnum):
    """The kinds of guard, in the order in which a call checks them."""

    ARGUMENTS, STATE, DATA = range(3)


class Miss(NamedTuple):
    """What a compiled call returns if a guard failed. `name` says what that guard is on."""

    stage: Stage
    name: str
    line: Line | None = None

    def item(self, key: object) -> "Miss":
        """The same for an item of that."""
        return self._replace(name=f"{self.name}[{repr(key) if type(key) in (int, str) else '...'}]")

    def attribute(self, name: str) -> "Miss":
        """The same for an attribute of that."""
        return self._replace(name=f"{self.name}.{name}")


SHARING = Miss(Stage.STATE, "")
"""Inputs are the same object, or share memory, in another way than in the traced call."""


def too_large(miss: Miss) -> Untraceable:
    """The reason against an input that is too large to guard or to copy."""
    cause = f"`{miss.name}` is so large that checking or copying it would cost more than is saved"
    return Untraceable(cause, "Pass a part, or keep it in a tensor that is only read.", miss.line)
