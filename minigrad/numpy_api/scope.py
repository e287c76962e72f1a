"""Find the user's own code that a function can call, and put the substitutes in its variables.

NumPy itself is never changed. Of the installed packages, only one method of pandas' is.
"""

import builtins
import dis
import functools
import itertools
import sys
import threading
import types
from typing import Any

import numpy as np

from minigrad.numpy_api.array import Array, Float, Scalar
from minigrad.numpy_api.guards import is_own
from minigrad.numpy_api.labels import deferring
from minigrad.numpy_api.proxies import hides_builtin, original
from minigrad.numpy_api.substitutes import Usage, substitute, usage

_FEW = 8
"""How many items of a container are looked at. The rest of a long one are taken to be alike."""

_DATA = {type(None), bool, int, float, str, np.float64, np.ndarray, Array, Scalar, Float}
_WRITERS = {"at", "copyto", "fill", "fill_diagonal", "put"}
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


def _combined(a: Usage, b: Usage) -> Usage:
    return Usage(a.names | b.names, a.compared | b.compared, a.writes or b.writes)


@functools.lru_cache(1024)
def _usage_of(code: types.CodeType) -> Usage:
    """That of a function, and of those defined in it."""
    steps: list[Any] = list(dis.get_instructions(code))
    lines = {
        step.positions.lineno
        for before, step in itertools.pairwise(steps)
        if step.opname == "IS_OP" and before.opname != "LOAD_CONST"
    }
    compared = {x.argval for x in steps if x.opcode in dis.hasname and x.positions.lineno in lines}
    writes = not _WRITERS.isdisjoint(code.co_names) or any(
        step.opname in ("STORE_SUBSCR", "STORE_SLICE")
        or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))
        for step in steps
    )
    writes = writes or any(type(x) is tuple and "out" in x for x in code.co_consts)
    own = Usage(frozenset(code.co_names), frozenset(compared - {"type"}), writes)
    inner = [_usage_of(x) for x in code.co_consts if type(x) is types.CodeType]
    return functools.reduce(_combined, inner, own)


@functools.lru_cache(1024)
def _is_own_class(cls: Any) -> bool:
    members = [getattr(x, "__func__", x) for base in cls.__mro__ for x in vars(base).values()]
    return any(type(x) is types.FunctionType and is_own(x.__globals__) for x in members)


def _held(item: Any) -> list[Any]:
    """What an object holds that may lead to the user's code."""
    kind: Any = type(item)
    if kind in _WRAPPERS:
        return [getattr(item, name) for name in _WRAPPERS[kind]]
    if issubclass(kind, list | tuple | dict):
        return list(itertools.islice(item.values() if isinstance(item, dict) else item, _FEW))
    if issubclass(kind, type):
        return [*vars(item).values(), *item.__bases__] if _is_own_class(item) else []
    attributes = vars(item).values() if kind.__dictoffset__ else ()
    if _is_own_class(kind):
        return [kind, *attributes]
    return [x for x in attributes if type(x) is types.FunctionType]  # as `np.vectorize` holds one


class _Reach:
    """The user's functions that some objects lead to, and the variables that those may read."""

    def __init__(self, todo: list[Any]) -> None:
        self.usage = usage.get()
        self.namespaces: dict[int, dict[str, Any]] = {}  # of modules and of objects, by `id`
        self.cells: list[tuple[str, Any]] = []
        self.builtins: list[tuple[dict[str, Any], str]] = []  # each with the globals that hide it
        seen: dict[Any, Any] = {}
        while todo:
            item = todo.pop()
            kind: Any = type(item)
            if kind in _DATA:
                continue
            is_module = kind in (types.ModuleType, types.SimpleNamespace)
            # A module is looked at again once there are more names to look up in it.
            if (key := (id(item), is_module and len(self.usage.names))) in seen:
                continue
            seen[key] = item
            if kind is types.FunctionType:
                todo += self._visit_function(item)
            elif is_module and is_own(vars(item)):
                self.namespaces[id(vars(item))] = vars(item)
                todo += map(vars(item).get, self.usage.names)
            elif not is_module:
                if kind.__dictoffset__ and _is_own_class(kind):
                    self.namespaces[id(vars(item))] = vars(item)
                todo += _held(item)

    def _visit_function(self, function: types.FunctionType) -> list[Any]:
        pairs = zip(function.__code__.co_freevars, function.__closure__ or ())
        cells = [(name, cell) for name, cell in pairs if _has_value(cell)]
        found, namespace = [cell.cell_contents for _, cell in cells], function.__globals__
        if not is_own(namespace):
            return found  # it may wrap a function of the user's, as `grad` does
        used = _usage_of(function.__code__)
        self.usage = _combined(self.usage, used)
        self.namespaces[id(namespace)] = namespace
        self.cells += cells
        self.builtins += [(namespace, name) for name in ("float", "type") if name in used.names]
        imported = map(sys.modules.get, used.names)  # by a statement inside the function
        return [*found, *map(namespace.get, used.names), *imported, function.__defaults__]


def _has_value(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


class _Variables:
    """Those that hold a substitute. They get their values back when no transform is running."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.transforms: set[int] = set()
        self.cells: list[Any] = []
        self.entries: list[tuple[dict[str, Any], str]] = []
        self.table_dot: Any = None

    def replace(self, reach: _Reach) -> None:
        """Put the substitutes in."""
        for name, cell in reach.cells:
            if (found := substitute(cell.cell_contents, name)) is not cell.cell_contents:
                self.cells.append(cell)
                cell.cell_contents = found
        names = reach.usage.names
        entries = [(x, name) for x in reach.namespaces.values() for name in x.keys() & names]
        for namespace, name in entries + reach.builtins:
            value = namespace.get(name, vars(builtins).get(name))
            if (found := substitute(value, name)) is not value:
                self.entries.append((namespace, name))
                namespace[name] = found
        if (table := getattr(sys.modules.get("pandas"), "DataFrame", None)) and not self.table_dot:
            self.table_dot = table.dot
            table.dot = deferring(table.dot)

    def restore(self) -> None:
        """Take them out again."""
        for cell in filter(_has_value, self.cells):
            cell.cell_contents = original(cell.cell_contents)
        for namespace, name in self.entries:
            if hides_builtin(name, namespace.get(name)):
                del namespace[name]
            elif name in namespace:
                namespace[name] = original(namespace[name])
        if self.table_dot:
            sys.modules["pandas"].DataFrame.dot = self.table_dot
        self.cells, self.entries, self.table_dot = [], [], None


_variables = _Variables()


def call_with_substitutes(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `f`. Meanwhile the user's functions that it leads to compute with the substitutes."""
    reach = _Reach([f, *args, *kwargs.values()])
    token = usage.set(reach.usage)
    try:
        with _variables.lock:
            _variables.transforms.add(id(reach))
            _variables.replace(reach)
        kwargs = {name: substitute(x) for name, x in kwargs.items()}
        return substitute(f)(*map(substitute, args), **kwargs)
    finally:
        usage.reset(token)
        with _variables.lock:
            _variables.transforms.discard(id(reach))
            if not _variables.transforms:
                _variables.restore()
