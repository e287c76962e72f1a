"""Find the Python state that a function can reach, and put it back after the function has run."""

import gc
import inspect
import operator
import random
import sys
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from types import CellType, CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

CONTAINERS = dict, list, deque, set, np.ndarray
HOLDERS = *CONTAINERS, tuple, CellType, SimpleNamespace, partial
UNSET = object()


class Owner(IntEnum):
    """Whose state something is, which decides whether it is put back."""

    LIBRARY = 0  # never: a library's caches and locks are its own affair
    PROGRAM = 1  # if it holds numerical data, so that a count or a log of calls still works
    MODEL = 2  # always: it belongs to a module or to an argument


class Variable(NamedTuple):
    """A name in a dict of globals, or an attribute that lives in no dict of its own."""

    scope: Any
    name: str


class Snapshot:
    """What `functions` and `models` can reach, as it is now.

    Objects of `tensor_types` are listed but not looked into, and those of `module_types` count as
    models wherever they are found.
    """

    def __init__(self, functions: Any, models: Any, tensor_types: Any, module_types: Any) -> None:
        self.tensor_types = tensor_types
        seen: dict[int, tuple[Any, Owner]] = {}
        installed: set[str] = set()  # packages that define a model count as part of the program
        todo = [(functions, Owner.PROGRAM), (models, Owner.MODEL)]
        while todo:
            item, holder = todo.pop()
            owner = owner_of(item, holder, installed)
            if issubclass(type(item), module_types):
                owner = Owner.MODEL
                installed |= {package_of(type(item))} - {"minigrad", "torch"}
            if id(item) not in seen or seen[id(item)][1] < owner:
                seen[id(item)] = item, owner
                if not issubclass(type(item), tensor_types):
                    todo += [(part, owner) for part in parts(item, owner)]
        self.found = [item for item, _ in seen.values()]
        self.saved = [
            (item, owner, read(item))
            for item, owner in seen.values()
            if owner > Owner.LIBRARY and issubclass(type(item), (*CONTAINERS, Variable))
        ]
        legacy = [np.random, *self.of_type(np.random.RandomState)]
        self.generators = [
            *(partial(setattr, g, "state", g.state) for g in self.of_type(np.random.BitGenerator)),
            *(partial(g.set_state, g.get_state(legacy=False)) for g in legacy),
            *(partial(g.setstate, g.getstate()) for g in [random, *self.of_type(random.Random)]),
        ]
        self.rewinds = 0
        self.changing: set[int] = set()

    def of_type(self, kind: Any) -> list[Any]:
        found = (item for item in self.found if type(item) is not random.SystemRandom)
        return [item for item in found if issubclass(type(item), kind)]

    def rewind(self) -> None:
        """Undo a run. The first few show what runs change, and from then on the rest is skipped."""
        self.rewinds += 1
        watched = range(len(self.saved)) if self.rewinds <= 8 else self.changing
        self.changing |= {i for i in watched if self.put_back(*self.saved[i])}

    def restore(self) -> None:
        """Undo everything. Generators go back only now, so that their use shows as randomness."""
        for entry in self.saved:
            self.put_back(*entry)
        for reset in self.generators:
            reset()

    def put_back(self, place: Any, owner: Owner, old: Any) -> bool:
        """Restore one container or variable, and say whether that was needed."""
        now = read(place)
        if isinstance(place, np.ndarray):
            changed = now != old
        else:
            changed = len(now) != len(old) or any(map(operator.is_not, now, old))
            if changed and owner is Owner.PROGRAM:
                changed = holds(old, float | np.ndarray) or holds([old, now], self.tensor_types)
        if changed:
            write(place, old)
        return bool(changed)


def holds(item: Any, kind: Any, depth: int = 4) -> bool:
    """Whether a `kind` of object is in `item`. The depth is limited, as it may hold itself."""
    if depth and isinstance(item, dict | list | tuple):
        return any(holds(part, kind, depth - 1) for part in read(item))
    return isinstance(item, kind)


def owner_of(item: Any, holder: Owner, installed: set[str]) -> Owner:
    """The owner of an `item` that was reached through something of `holder`'s."""
    if issubclass(type(item), HOLDERS):
        return holder
    is_code = issubclass(type(item), FunctionType | type | ModuleType)
    package = package_of(item if is_code else type(item))
    if package in sys.stdlib_module_names or package == "minigrad":
        return Owner.LIBRARY
    file = getattr(sys.modules.get(package), "__file__", None)
    if "-packages" in str(file) and package not in {"__main__", *installed}:
        return Owner.LIBRARY
    # A model's class is part of it. The globals that its methods name are not.
    return Owner.PROGRAM if is_code and not isinstance(item, type) else max(holder, Owner.PROGRAM)


def package_of(code: FunctionType | type | ModuleType) -> str:
    if isinstance(code, FunctionType):  # its `__module__` may be that of a function it wraps
        return str(code.__globals__.get("__name__")).partition(".")[0]
    return str(code.__module__ if isinstance(code, type) else code.__name__).partition(".")[0]


def parts(item: Any, owner: Owner) -> Iterator[Any]:
    """What `item` leads to. Only the program's own code is searched for the globals it names."""
    kind, own = type(item), owner > Owner.LIBRARY
    if kind is Variable:
        yield from read(item)
    elif kind is FunctionType:
        yield from (item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item))
        yield from (Variable(item.__globals__, name) for name in names_in(item.__code__) if own)
    elif kind is CellType:
        yield Variable(item, "cell_contents")
    elif issubclass(kind, type | ModuleType):
        if own:
            names = (n for n in vars(item) if not n.startswith("__") or callable(vars(item)[n]))
            yield from (Variable(item, name) for name in names)
            yield from getattr(item, "__bases__", ())
    elif kind is not FrameType:
        yield from gc.get_referents(item)
        if own:
            yield from (kind, getattr(item, "__dict__", None))
            slots = vars(kind).items() if hasattr(kind, "__slots__") else ()
            yield from (Variable(item, n) for n, x in slots if inspect.ismemberdescriptor(x))


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)


def read(place: Any) -> Any:
    """The bytes of an array, or a list of the objects in any other container or variable."""
    if isinstance(place, np.ndarray):
        return place.tobytes() if place.flags.writeable and not place.dtype.hasobject else None
    if not isinstance(place, Variable):
        return [*place, *place.values()] if isinstance(place, dict) else list(place)
    scope, name = place
    if isinstance(scope, dict | type):
        return [(scope if isinstance(scope, dict) else vars(scope)).get(name, UNSET)]
    try:
        return [getattr(scope, name)]
    except (AttributeError, ValueError):  # a slot or a cell that is still empty
        return [UNSET]


def write(place: Any, old: Any) -> None:
    if isinstance(place, np.ndarray):
        place[...] = np.frombuffer(old, place.dtype).reshape(place.shape)
    elif isinstance(place, Variable):
        is_dict = isinstance(place.scope, dict)
        if old[0] is UNSET:
            (operator.delitem if is_dict else delattr)(*place)
        else:
            (operator.setitem if is_dict else setattr)(*place, old[0])
    elif isinstance(place, dict):
        place.clear()
        place.update(dict(zip(old, old[len(old) // 2 :])))
    else:
        place.clear()
        (place.update if isinstance(place, set) else place.extend)(old)
