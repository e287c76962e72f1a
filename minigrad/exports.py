"""A public module's names: those that load on first use, and the error for one that it lacks."""

import difflib
import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

ADVICE = (
    "Compose it from the names in docs/reference.md, write it as an autograd.Function, or move to "
    "PyTorch: the same code and weights work there."
)
_messages: dict[str, Callable[[str], str]] = {}


def export(
    module: str, advice: str = ADVICE, lazy: Mapping[str, str] = {}, hints: Mapping[str, str] = {}
) -> None:
    """End a public module with `export(__name__)`. Type checkers then still reject a misspelling.

    `lazy` has the module that each name loads from on first use. The error for a missing name
    gives its entry in `hints`, or else a name that is spelled nearly so, or else the `advice`.
    """
    names, owner = vars(sys.modules[module]), module.partition(".")[2] or "mg"

    def message(name: str) -> str:
        # `Conv3d` is no misspelling of `Conv2d`.
        alike = {n.lower(): n for n in (*names, *lazy) if _digits(n) == _digits(name)}
        near = difflib.get_close_matches(name.lower(), alike, 1, cutoff=0.82)
        hint = hints.get(name) or (f"Did you mean {owner}.{alike[near[0]]}?" if near else advice)
        return f"minigrad lacks {owner}.{name}. {hint}"

    def __getattr__(name: str) -> Any:
        if name == "__path__":  # Python asks `_Finder` only about a module that has one.
            return []
        if name not in lazy:
            raise AttributeError(message(name), name=name)
        source = importlib.import_module(lazy[name])
        return source if lazy[name] == f"{module}.{name}" else getattr(source, name)

    if "__path__" in names:  # Without `__all__`, `help` lists no name that is defined elsewhere.
        names["__all__"] = [n for n, x in names.items() if n[0] != "_" and x is not export]
        names["__all__"] += [n for n in lazy if lazy[n] != f"{module}.{n}"]
    names.update(__getattr__=__getattr__, __dir__=lambda: [*names, *lazy])
    _messages[module] = message


def _digits(name: str) -> list[str]:
    return list(filter(str.isdigit, name))


class _Finder:
    """The last finder that an import asks. It finds nothing, but words the error for our names."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> None:
        module, _, name = fullname.rpartition(".")
        if module in _messages and name[:1].isalpha():  # `__import__` takes dummies such as "_".
            raise ModuleNotFoundError(_messages[module](name))


sys.meta_path.append(_Finder)
