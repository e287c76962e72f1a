"""What the bytecode of the user's functions shows of how they use their variables."""

from __future__ import annotations

import dis
import functools
import itertools
import operator
from contextvars import ContextVar
from types import CodeType
from typing import Any, NamedTuple

_WRITERS = {"at", "copyto", "fill", "fill_diagonal", "out", "put"}
_IGNORED = ("EXTENDED_ARG", "SWAP")
_ATTRIBUTES, _VARIABLES = ("LOAD_ATTR", "LOAD_METHOD"), ("LOAD_GLOBAL", "LOAD_DEREF")


class Usage(NamedTuple):
    """The names are those of global and closure variables, and of attributes."""

    names: frozenset[str] = frozenset()
    called: frozenset[str] = frozenset()  # those at the start of a call
    bare: frozenset[str] = frozenset()  # those whose value goes elsewhere, as to a variable
    methods: frozenset[str] = frozenset()  # the attributes of other things than `np`
    compared: frozenset[str] = frozenset()  # what follows each `is`, apart from None and the like
    updated: frozenset[str] = frozenset()  # the targets of `+=` and its like
    keywords: frozenset[str] = frozenset()
    writes: bool = False  # whether it may write to an array

    def __or__(self, other: Usage) -> Usage:
        return Usage(*map(operator.or_, self, other))


running = ContextVar("running", default=Usage())  # noqa: B039
"""That of the code which transforms are running."""


@functools.lru_cache(1024)
def usage_of(code: CodeType) -> Usage:
    """That of a function, and of those defined in it."""
    steps: list[Any] = [x for x in dis.get_instructions(code) if x.opname not in _IGNORED]
    pairs = list(itertools.pairwise(steps))
    calls = {_start(x) for x in steps if x.opname.startswith("CALL")}
    loads = [(x, after) for x, after in pairs if x.opname in (*_ATTRIBUTES, *_VARIABLES)]
    # The names of a call's keyword arguments are a constant tuple.
    keywords = frozenset(y for x in code.co_consts if type(x) is tuple for y in x if type(y) is str)
    own = Usage(
        names=frozenset(code.co_names),
        called=frozenset(x.argval for x, _ in loads if _start(x) in calls),
        bare=frozenset(
            x.argval
            for x, after in loads
            if _start(x) not in calls and after.opname not in _ATTRIBUTES
        ),
        methods=frozenset(
            x.argval
            for before, x in pairs
            if x.opname in _ATTRIBUTES and before.argval not in ("np", "numpy")
        ),
        compared=frozenset(
            str(before.argval)
            for before, x in pairs
            if x.opname == "IS_OP" and before.opname != "LOAD_CONST"
        ),
        updated=frozenset(after.argval for x, after in pairs if _is_in_place(x)),
        keywords=keywords,
        writes=any(_is_in_place(x) or x.opname in ("STORE_SUBSCR", "STORE_SLICE") for x in steps)
        or not _WRITERS.isdisjoint({*code.co_names, *keywords}),
    )
    inner = [usage_of(x) for x in code.co_consts if type(x) is CodeType]
    return functools.reduce(operator.or_, inner, own)


def _start(step: Any) -> tuple[int, int]:
    return step.positions.lineno, step.positions.col_offset


def _is_in_place(step: Any) -> bool:
    return bool(step.opname == "BINARY_OP" and step.argrepr.endswith("="))
