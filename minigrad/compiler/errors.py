"""Why a function cannot be compiled."""

import linecache
from typing import TypeAlias

Line: TypeAlias = tuple[str, int]
"""A file's name and a line's number in it."""


def quote(line: Line) -> str:
    """A line as a traceback shows it."""
    return f'  File "{line[0]}", line {line[1]}\n    {linecache.getline(*line).strip()}'.rstrip()


class Untraceable(BaseException):
    """Ends a trace. It is no `Exception`, so that the traced code does not catch it."""

    def __init__(self, cause: str, cure: str, line: Line | None = None) -> None:
        self.cause, self.cure, self.line = cause, cure, line


class FirstUse(Untraceable):
    """The function set something up, such as an optimiser's state. The next call may compile."""
