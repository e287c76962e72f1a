"""The names in a function's code, and what it does with each."""

import dis
import functools
from types import CodeType
from typing import Literal, NamedTuple, TypeAlias

Use: TypeAlias = Literal["read", "write", "append", "set item", "add"]
Scope: TypeAlias = Literal["global", "local", "cell", "attribute", "import", "string"]

# By the last word of an instruction's name.
_SCOPES: dict[str, Scope] = {"GLOBAL": "global", "NAME": "global", "GLOBALS": "global"}
_SCOPES |= {"DEREF": "cell", "CLASSDEREF": "cell"}
_SCOPES |= {"ATTR": "attribute", "METHOD": "attribute", "FROM": "attribute"}
_KEYS = ("LOAD_CONST", "LOAD_FAST", "LOAD_SMALL_INT")
_ITEM = {"BINARY_SUBSCR", "[]"}  # From Python 3.14 on, indexing is an operator like any other.


class Mention(NamedTuple):
    """One place where a name stands. A relative import's name starts with its dots."""

    scope: Scope
    name: str
    use: Use
    line: int
    is_called: bool = False  # It is a global, called on the spot.


@functools.lru_cache(maxsize=1024)
def mentions(code: CodeType) -> list[Mention]:
    """All of them, also in the functions inside. Whatever is not recognised counts as a read."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # In `total += x`, the load and the store of `total` have one position in the source.
    sums = [steps[i + 1 : i + 3] for i, step in enumerate(steps) if step.argrepr == "+="]
    totals = {(b if a.opname == "SWAP" else a).positions for a, b in sums}
    found = []
    for i, step in enumerate(steps):
        line = (step.positions and step.positions.lineno) or code.co_firstlineno
        if step.opname == "IMPORT_NAME":
            found.append(Mention("import", "." * steps[i - 2].argval + step.argval, "read", line))
        elif step.opname == "MATCH_CLASS":  # It reads attributes that the code does not name.
            found.append(Mention("attribute", "__dict__", "read", line))
        elif step.opname == "LOAD_CONST" and type(step.argval) is str:
            is_key = steps[i + 1].opname == "STORE_SUBSCR"
            found.append(Mention("string", step.argval, "write" if is_key else "read", line))
        elif "FAST" in step.opname:  # From Python 3.13 on, one step may have two variables.
            *others, name = step.argval if type(step.argval) is tuple else [step.argval]
            use = _use_of_load(steps, i + 1) if step.opname.startswith("LOAD") else "read"
            found += [Mention("local", x, "read", line) for x in others]
            found.append(Mention("local", name, use, line))
        elif scope := _SCOPES.get(step.opname.rpartition("_")[2]):
            use = "write" if step.opname.startswith("STORE") else _use_of_load(steps, i + 1)
            use = "add" if step.positions in totals and None not in (step.positions or ()) else use
            is_called = scope == "global" and "NULL" in step.argrepr
            found.append(Mention(scope, step.argval, use, line, is_called))
    inner = [x for x in code.co_consts if type(x) is CodeType]
    return found + [mention for x in inner for mention in mentions(x)]


def _use_of_load(steps: list[dis.Instruction], i: int) -> Use:
    """`log.append`, `logs[key].append` and `stats[key] = x` do not look at what is there."""
    if steps[i].opname.startswith(_KEYS) and steps[i + 1].opname == "STORE_SUBSCR":
        return "set item" if type(steps[i].argval) is not tuple else "read"
    while steps[i].opname.startswith(_KEYS) and _ITEM & {steps[i + 1].opname, steps[i + 1].argrepr}:
        i += 2
    is_method = steps[i].opname in ("LOAD_ATTR", "LOAD_METHOD")
    return "append" if is_method and steps[i].argval in ("append", "extend") else "read"
