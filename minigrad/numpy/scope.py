"""Find the user's own code that a function can call, and put the substitutes in its variables.

NumPy itself is never changed. Of the installed packages, only one method of pandas' is.
"""

import collections
import functools
import itertools
import sys
import threading
import types
from typing import Any

import numpy as np

from minigrad.numpy.array import Array, Float, Scalar
from minigrad.numpy.guards import is_own
from minigrad.numpy.labels import deferring
from minigrad.numpy.proxies import hides_builtin, original
from minigrad.numpy.substitutes import for_callable, substitute
from minigrad.numpy.usage import Usage, running, usage_of

# How many items of a container are looked at, and objects of a class. The rest are like them.
_FEW, _MANY = 8, 200

_DATA = {type(None), bool, int, float, str, np.float64, np.ndarray, Array, Scalar, Float}
WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
"""Python's objects that wrap a function, and the attributes that lead to it."""


@functools.lru_cache(1024)
def _is_own_class(cls: Any) -> bool:
    members = [getattr(x, "__func__", x) for base in cls.__mro__ for x in vars(base).values()]
    return any(type(x) is types.FunctionType and is_own(x.__globals__) for x in members)


def _held(item: Any) -> list[Any]:
    """What an object holds that may lead to the user's code."""
    kind: Any = type(item)
    if kind in WRAPPERS:
        return [getattr(item, name) for name in WRAPPERS[kind]]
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
        self.usage = Usage()
        self.namespaces: dict[int, dict[str, Any]] = {}  # of modules and of objects, by `id`
        self.cells: list[tuple[str, Any]] = []
        self.globals: list[tuple[dict[str, Any], Usage]] = []  # of each function
        counts: collections.Counter[type] = collections.Counter()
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
            elif not is_module and (isinstance(item, type) or counts[kind] < _MANY):
                counts[kind] += 1
                if kind.__dictoffset__ and _is_own_class(kind):
                    self.namespaces[id(vars(item))] = vars(item)
                todo += _held(item)

    def _visit_function(self, function: types.FunctionType) -> list[Any]:
        pairs = zip(function.__code__.co_freevars, function.__closure__ or ())
        cells = [(name, cell) for name, cell in pairs if _has_value(cell)]
        found, namespace = [cell.cell_contents for _, cell in cells], function.__globals__
        if not is_own(namespace):
            return found  # it may wrap a function of the user's, as `grad` does
        used = usage_of(function.__code__)
        self.usage |= used
        self.namespaces[id(namespace)] = namespace
        self.cells += cells
        self.globals.append((namespace, used))
        imported = map(sys.modules.get, used.names)  # by a statement inside the function
        return [*found, *map(namespace.get, used.names), *imported, function.__defaults__]


def _has_value(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


class _Variables:
    """Those that may hold a substitute. They get their values back when no transform is running."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.running: set[_Reach] = set()
        self.cells: dict[int, Any] = {}
        self.namespaces: dict[int, dict[str, Any]] = {}
        self.names: set[str] = set()
        self.table_dot: Any = None

    def enter(self, reach: _Reach) -> None:
        """Put the substitutes in."""
        self.running.add(reach)
        self.cells |= {id(cell): cell for _, cell in reach.cells}
        self.namespaces |= reach.namespaces
        self.names |= {*(usage := reach.usage).names, "float", "hasattr", "type"}
        for name, cell in reach.cells:
            if (found := substitute(usage, cell.cell_contents, name)) is not cell.cell_contents:
                cell.cell_contents = found
        for namespace in reach.namespaces.values():
            for name in namespace.keys() & usage.names:
                if (found := substitute(usage, namespace[name], name)) is not namespace[name]:
                    namespace[name] = found
        has_float = substitute(usage, float, "float") is not float
        for namespace, used in reach.globals:
            if has_float:
                namespace.setdefault("float", for_callable(float))
            if has_float or "type" in used.called:
                namespace.setdefault("type", for_callable(type))
            if "hasattr" in used.called:
                namespace.setdefault("hasattr", for_callable(hasattr))
        if (table := getattr(sys.modules.get("pandas"), "DataFrame", None)) and not self.table_dot:
            self.table_dot = table.dot
            table.dot = deferring(table.dot)

    def leave(self, reach: _Reach) -> None:
        """Take them out again, and any that the function has put in these variables."""
        with self.lock:
            self.running.discard(reach)
            if self.running:
                return
            for cell in filter(_has_value, self.cells.values()):
                if (found := original(cell.cell_contents)) is not cell.cell_contents:
                    cell.cell_contents = found
            for namespace in self.namespaces.values():
                for name in namespace.keys() & self.names:
                    if hides_builtin(name, namespace[name]):
                        del namespace[name]
                    elif (found := original(namespace[name])) is not namespace[name]:
                        namespace[name] = found
            if self.table_dot:
                sys.modules["pandas"].DataFrame.dot = self.table_dot
            self.cells, self.namespaces, self.names, self.table_dot = {}, {}, set(), None


_variables = _Variables()


def call_with_substitutes(f: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `f`. Meanwhile the user's functions that it leads to compute with the substitutes."""
    reach, outer = _Reach([f, *args, *kwargs.values()]), running.get()
    given = functools.partial(substitute, reach.usage)
    try:
        try:
            running.set(outer | reach.usage)
            with _variables.lock:
                _variables.enter(reach)
            return given(f)(*map(given, args), **{key: given(x) for key, x in kwargs.items()})
        finally:
            running.set(outer)
            _variables.leave(reach)
    except KeyboardInterrupt:  # which may have come in the midst of that
        running.set(outer)
        _variables.leave(reach)
        raise
