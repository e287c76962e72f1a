"""Which code and objects a trace can follow. All else may read or change the world unseen."""

import sys
import types
from typing import Any, NoReturn

from minigrad.compiler.errors import FirstUse, Untraceable

_LIBRARIES = {"minigrad", "numpy", *sys.stdlib_module_names}
_PURE_MODULES = {
    *("minigrad", "numpy", "builtins", "math", "cmath", "operator", "_operator", "itertools"),
    *("functools", "_functools", "collections", "_collections", "contextlib", "typing", "types"),
    *("abc", "enum", "numbers", "argparse", "dataclasses", "reprlib"),
}
_IMPURE_PARTS = (
    *("numpy.random", "numpy.lib._npyio", "minigrad.serialization", "minigrad.check"),
    *("minigrad.viz", "minigrad.tensors.backward.anomaly", "minigrad.utils.files"),
)
_IMPURE_BUILTINS = {
    *("print", "input", "open", "breakpoint", "exec", "eval", "globals", "__import__", "id"),
    *("setattr", "delattr", "fromfile"),
}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def refuse(what: str) -> NoReturn:
    """Give up the trace."""
    raise Untraceable(
        f"it uses {what}, which a trace cannot follow",
        "Do that outside the function, and pass in or return what it needs. "
        "Random numbers from minigrad itself are followed.",
    )


def is_library(module: Any) -> bool:
    """Whether a module is Python's, NumPy's or minigrad's, whose own variables need no guards."""
    root = str(module).partition(".")[0]
    return root in _LIBRARIES or root.startswith("namedtuple_")


def check_module(module: str, name: str = "") -> None:
    """Refuse a library's module, or a function or a class in it, that may have side effects."""
    is_pure = module.partition(".")[0] in _PURE_MODULES and not module.startswith(_IMPURE_PARTS)
    if not is_pure or name in _IMPURE_BUILTINS:
        refuse(f"`{'.'.join(filter(None, [module, name])).removeprefix('builtins.')}`")


def check_library_call(module: str, name: str) -> None:
    """Refuse a call into a library that reads or writes a file or a global setting."""
    if name == "_find_and_load_unlocked":
        raise FirstUse("it imports a module", "Import that at the top of the file.")
    is_setter = name.startswith("set_") and name not in ("set_rng_state", "set_state")
    is_ours = module.startswith(("minigrad", "numpy"))
    if module.startswith(_IMPURE_PARTS) or (is_ours and (is_setter or name in ("seed", "seterr"))):
        refuse(f"`{name}`")


def is_library_class(cls: type) -> bool:
    """Whether a class is a library's own. One made by `type(...)` may claim any module."""
    home = sys.modules.get(cls.__module__)
    is_at_home = vars(home or types).get(cls.__name__) is cls
    return is_library(cls.__module__) and (is_at_home or is_built_in(cls))


def is_built_in(cls: type) -> bool:
    """Whether a class is written in C, so that its instances may hold what no attribute shows."""
    in_python = cls.__flags__ & _HEAP_TYPE and not cls.__flags__ & _IMMUTABLE_TYPE
    return not in_python or isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
