"""Find the Python state that a function can reach, before it is called.

Of an object of the user's own class, only the attributes that some code names are followed, so that
a log beside a model does not count. Any other object is followed whole.
"""

import abc
import collections
import importlib.util
import io
import sys
import types
from collections.abc import Iterator
from functools import cache, cached_property, partial
from operator import call
from typing import Any, Generic, NoReturn, TypeAlias

import numpy as np

from minigrad.arrays import NDArray
from minigrad.compiler.errors import OUTSIDE, Line, Miss, Stage, Untraceable, too_large
from minigrad.compiler.tracing import purity
from minigrad.compiler.tracing.names import Mention, Use, mentions
from minigrad.compiler.tracing.state import MISSING, Contents, Slot, entries, identities
from minigrad.nn import Module
from minigrad.nn.members import Holder, own_members
from minigrad.nn.stateless import Stateless
from minigrad.optim import LBFGS, Optimizer
from minigrad.state import objects
from minigrad.state.frames import is_users
from minigrad.tensors import Generator, Parameter, Tensor, get_default_dtype, is_grad_enabled

Named: TypeAlias = tuple[Miss, Any]
Parts: TypeAlias = Iterator[Named]
"""What an object leads to, each after the words for it."""

FEW = 64
"""A container with more items than this has one guard for all of them."""

_READ: set[Use] = {"read"}
_EXACT_TYPES = {("global", "int"), ("global", "float"), ("attribute", "ndarray")}
_MODES = {"grad mode": is_grad_enabled, "the default dtype": get_default_dtype}
_WRAPPERS = types.MethodType, partial, staticmethod, classmethod, property, cached_property
_BARE_BASES = (abc.ABC, Generic, *Module.__mro__)


class _Inside(Miss):
    """Inside an installed library, messages keep to the user's name and line that led there."""


class Reach:
    """It follows the functions whose code is in `ran`, or all of them if that is None.

    `obstacle` is the first thing found that a trace cannot follow. A slot in `changing` that holds
    tensors is a variable, and what it holds is not followed.
    """

    def __init__(self, roots: list[Named], ran: set[Any] | None, changing: set[Any]) -> None:
        self.roots, self.ran, self.changing, self.here = roots, ran, changing, roots[0][0]
        self.uses: dict[tuple[str, str], set[Use]] = collections.defaultdict(set)  # By scope, name.
        self.lines: dict[str, dict[Line, None]] = {}  # Where the user's code names each attribute.
        self.is_reflective, self.obstacle, self.home = False, None, ""
        known = None
        try:  # Each walk may find code that names more attributes.
            while known != (known := (self.is_reflective, sum(map(len, self.uses.values())))):
                self._walk()
        except Untraceable as obstacle:
            self.obstacle = obstacle.with_traceback(None)
        except Exception:  # Some objects, such as proxies, raise even at being looked at.
            self.obstacle = Untraceable(f"it uses `{self.here.name}`", line=self.here.line)

    def _walk(self) -> None:
        self.found: dict[int, Any] = {}
        self.slots: dict[Any, Slot] = {}
        self.contents = [Contents(f, call, Miss(Stage.STATE, name)) for name, f in _MODES.items()]
        self.tensors: list[tuple[Tensor, Miss]] = []
        self.optimizers: list[Optimizer] = []
        self.skipped: set[types.CodeType] = set()  # The functions that were not followed.
        self.unnamed: list[Slot] = []  # The attributes of models that no code names.
        self.print_line: Line | None = None
        for found in objects.reachable(self, lambda item: list(self._parts(item))):
            self.found[id(found.item)], self.here = found.item, found.key

    def is_named(self, *names: str) -> bool:
        """Whether the code may use an attribute with one of these names."""
        return self.is_reflective or any(self.uses["attribute", name] for name in names)

    def is_variable(self, slot: Slot) -> bool:
        """Whether a program is to take whatever tensors the slot holds."""
        return slot.identity in self.changing and holds_only_tensors(slot.value)

    def _refuse(self, what: str = "") -> NoReturn:
        (_, name, line), what = self.here, "" if type(self.here) is _Inside else what
        fix = OUTSIDE + " Or draw with mg.rand, mg.randint and their like." * ("rand" in name)
        raise Untraceable(f"it uses `{name}`{what}, which a trace cannot follow", fix, line)

    def _is_shown(self, filename: str | None) -> bool:
        """Whether messages may name what is in a file, as it is the user's."""
        return not filename or is_users(filename) or filename == self.home

    def _part(self, key: str) -> Miss:
        """The words for an attribute of the object at hand."""
        if type(self.here) is _Inside:
            return self.here
        lines = self.lines.get(key, {})
        line = self.here.line if self.here.line in lines else next(iter(lines), self.here.line)
        return self.here.attribute(key)._replace(line=line)

    def _slot(self, slot: Slot, uses: set[Use] = _READ) -> Parts:
        """Note a slot, and go on to its value unless that is only replaced or added to."""
        slot = self.slots.setdefault(slot.identity, slot)
        value = slot.value = slot.get()
        is_dict = _is_small_dict(value)
        parts = value.values() if is_dict else [value]
        is_log = uses == {"append"} and all(type(x) is list for x in parts)
        if is_dict and (is_log or uses == {"set item"}):
            slot.uses |= _READ
            self.contents.append(Contents(value, list, slot.miss))
            for key in value:
                part = Slot(value, key, slot.miss.item(key))
                yield from self._slot(part, uses if is_log else {"write"})
            return
        is_unread = is_log or uses == {"write"} or (uses == {"add"} and type(value) in (int, float))
        slot.uses |= uses if is_unread else _READ
        if not (is_unread or value is MISSING or self.is_variable(slot)):
            yield slot.miss, value

    def _parts(self, item: Any) -> Parts:
        cls = type(item)
        self.is_reflective |= purity.is_reflective(item)
        # A path in a config never changes, and reaches a file only by a method or by `open`.
        is_idle_path = str(cls.__module__).startswith("pathlib") and not self.is_named(*dir(item))
        if is_idle_path or purity.is_constant(item):
            return
        if item is self:
            yield from self.roots
        elif cls is np.ndarray and not item.dtype.hasobject:
            if item.nbytes > 2**25:  # Even the copy to compare it with would cost too much.
                raise too_large(self.here)
            self.contents.append(Contents(item, entries, self.here))
        elif cls is types.FunctionType:
            yield from self._function(item)
        elif cls in _WRAPPERS:  # Before Python 3.12, a `cached_property` has a lock.
            yield from [(self.here, part) for key, part in objects.parts(item) if key != "lock"]
        elif cls is types.BuiltinFunctionType or cls is type(np.sum):
            if not isinstance(owner := getattr(item, "__self__", None), types.ModuleType | None):
                yield self.here, owner
            elif purity.is_impure(item):
                self._refuse()
        elif issubclass(cls, types.ModuleType):
            yield from self._library(item) if purity.is_trusted(item) else self._attributes(item)
        elif issubclass(cls, type):
            yield from self._class(item)
        elif cls.__module__ in ("minigrad.compiler.function", "minigrad.arrays.namespace"):
            yield self.here, getattr(item, "__wrapped__", None)
        else:
            yield from self._instance(item)

    def _function(self, function: types.FunctionType) -> Parts:
        code = function.__code__
        if not purity.is_impure(function):  # It may wrap a function of the user's, as `grad` does.
            yield from [(self.here, value) for _, value in objects.closure(function)]
            return
        yield from self._attributes(function)
        if self.ran is not None and code not in self.ran:
            self.skipped.add(code)
            return
        if purity.is_trusted(function):
            self._refuse()
        self.home = self.home or code.co_filename  # The user's program may be installed too.
        has_exact_type = any(x[:2] in _EXACT_TYPES and not x.is_called for x in mentions(code))
        for mention in mentions(code):
            miss = Miss(Stage.STATE, mention.name, (code.co_filename, mention.line))
            miss = miss if self._is_shown(code.co_filename) else _Inside(*self.here)
            if has_exact_type and mention.name == "type" and mention.is_called:
                cause = "it asks for the exact `type` of a value"  # A stand-in's is its own.
                raise Untraceable(cause, "Use isinstance.", miss.line)
            yield from self._mention(function, mention, miss)
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(function, key):
                yield from self._slot(Slot(function, key, self.here, is_attribute=True))

    def _mention(self, function: types.FunctionType, mention: Mention, miss: Miss) -> Parts:
        scope, name, use, _, is_called = mention
        names, cells = function.__globals__, function.__code__.co_freevars
        self.uses[scope, name].add(use)
        if scope == "attribute":
            self.is_reflective |= name in purity.REFLECTIVE_NAMES
            if type(miss) is Miss and miss.line:
                self.lines.setdefault(name, {})[miss.line] = None
            if name in purity.IMPURE_METHODS:
                raise Untraceable(f"it uses `{name}`, which a trace cannot follow", line=miss.line)
        elif scope == "cell" and name in cells and function.__closure__:
            cell = function.__closure__[cells.index(name)]
            yield from self._slot(Slot(cell, "cell_contents", miss, is_attribute=True), {use})
        elif scope == "global":
            yield from self._slot(Slot(names, name, miss), {use})
            if name == "print" and is_called:  # The watch tells whether that line has run.
                self.print_line = self.print_line or miss.line
            elif name not in names:
                yield from self._slot(Slot(function.__builtins__, name, miss))
        elif scope == "import":
            name = importlib.util.resolve_name(name, names.get("__package__") or "__main__")
            if name not in sys.modules and self.ran is None:
                raise Untraceable(f"it imports {name}", "Import that at the top.", miss.line)
            for module in name, name.partition(".")[0]:
                yield from self._slot(Slot(sys.modules, module, miss))

    def _library(self, module: types.ModuleType) -> Parts:
        if self.is_reflective and module.__name__.endswith("numpy.random"):
            self._refuse()
        # It may hand on another module's names, or load some on first use. None should change.
        shared = objects.closure(vars(module).get("__getattr__", lambda: None))
        others = [name for _, x in shared if isinstance(x, types.ModuleType) for name in dir(x)]
        scopes = ["attribute", "string"] if self.is_reflective else ["attribute"]
        for key in dir(module) + others:
            if any(self.uses.get((scope, key)) for scope in scopes):
                yield self._part(key), getattr(module, key, None)

    def _class(self, cls: type) -> Parts:
        if not purity.is_impure(cls):
            return
        if purity.is_trusted(cls) or purity.is_in_c(cls):
            self._refuse()
        if not self._is_shown(getattr(sys.modules.get(cls.__module__), "__file__", None)):
            self.here = _Inside(*self.here)
        yield from [(self.here, other) for other in (*cls.__bases__, type(cls))]
        yield from self._attributes(cls, cls)

    def _instance(self, item: Any) -> Parts:
        if purity.is_opaque(item) or issubclass(type(item), NDArray):
            self._refuse(f", an object of type {type(item).__name__}")
        yield self.here, type(item)
        if isinstance(item, Generator):  # Each draw from it is an op.
            if self.uses["attribute", "seed"]:
                self._refuse("'s seed")
            self.found[id(item.rng)] = self._pin(item, "rng")
            return
        if isinstance(item, Tensor):
            self.tensors.append((item, self.here))
            if uses := self.uses["attribute", "name"]:
                yield from self._slot(Slot(item, "name", self._part("name"), True), uses)
        elif isinstance(item, Optimizer):
            self.optimizers.append(item)
        elif isinstance(item, purity.CONTAINERS):
            yield from self._container(item)
        for key, member in objects.slots_of(type(item)):
            if member.__objclass__ not in Tensor.__mro__:
                yield from self._slot(Slot(item, key, self._part(key), is_attribute=True))
        if type(item).__dictoffset__:
            for key in () if type(item) is Parameter else ("__class__", "__dict__"):
                self._pin(item, key)
            yield from self._attributes(item, type(item))

    def _pin(self, item: Any, key: str) -> Any:
        """An attribute that must stay the same object, but is not followed."""
        self.slots[id(item), key] = Slot(item, key, self.here, True, {"read"}, getattr(item, key))
        return getattr(item, key)

    def _container(self, item: Any) -> Parts:
        is_dict = _is_small_dict(item)
        has_slots = is_dict or (type(item) is list and len(item) <= FEW)
        owners = [type(x) for x in self.optimizers if item is vars(x).get("state")]
        if owners == [LBFGS] and not self.is_named("state", "state_dict", "load_state_dict"):
            return  # Its step is never compiled, and its closure does not depend on its history.
        if owners and not self.is_named("state"):
            has_slots = True  # A step does not mind that other parameters have got a state.
        elif has_slots or not isinstance(item, tuple | frozenset):
            read = (list if is_dict else len) if has_slots else identities
            self.contents.append(Contents(item, read, self.here))
        if isinstance(item, collections.defaultdict):
            yield self.here, item.default_factory
        for key, value in objects.items(item):
            if has_slots:
                yield from self._slot(Slot(item, key, self.here.item(key)))
            elif type(key) not in objects.ATOMS or type(value) not in objects.ATOMS:
                yield from [(self.here.item(key), part) for part in (key, value)]

    def _attributes(self, item: Any, cls: type = object) -> Parts:
        """Those of a function or a module, or else of `cls` or of one of its instances."""
        names, is_model, is_instance = vars(item), isinstance(item, Module), type(item) is cls
        bases = [base for base in cls.__mro__ if purity.is_trusted(base)]
        is_whole = any(base not in _BARE_BASES for base in bases)
        self.contents.append(Contents(names, list, self.here))
        for key, value in list(names.items()):
            slot, uses = Slot(names, key, self._part(key)), self.uses.get(("attribute", key))
            is_log = is_model and isinstance(value, list | dict | collections.deque)
            is_method = (item is cls or key == "__getattr__") and hasattr(type(value), "__get__")
            # A cached method cannot be followed, so it counts only if some code names it.
            if is_method and (key.startswith("__") or not hasattr(type(value), "cache_info")):
                uses = _READ  # Python and the libraries call methods that no code names.
            elif is_whole and isinstance(value, io.IOBase) and not self.is_named(key):
                self._pin(item, key)  # A file that no code names is neither read nor written.
            elif is_instance or not key.startswith(("__", "_abc")):
                is_member = is_model and (key in item._buffers or holds_members(value))
                is_library_read = any(_may_read(base, key) for base in bases)
                is_library_read |= isinstance(item, Stateless) and key in item._settings
                # Reflection is taken to stay within a package, and not to reach what that imports.
                is_import = type(value) is types.ModuleType and f".{key}" not in value.__name__
                is_reflected = self.is_reflective and (is_instance or not is_import)
                if is_reflected or (is_whole and not is_log) or is_member or is_library_read:
                    uses = _READ
            if uses:
                yield from self._slot(slot, uses)
            if is_model and uses != _READ:
                self.unnamed.append(slot)


def _is_small_dict(item: Any) -> bool:
    is_dict = type(item) in (dict, collections.OrderedDict, collections.defaultdict)
    return is_dict and len(item) <= FEW and {*map(type, item)} <= {int, str}


@cache
def _may_read(cls: type, name: str) -> bool:
    """Whether a library's class may read an attribute of this name of its instances."""
    methods = [] if cls in _BARE_BASES else [getattr(x, "fget", x) for x in vars(cls).values()]
    codes = [x.__code__ for x in methods if type(x) is types.FunctionType]
    return name in vars(cls) or any(name in objects.names_in(code) for code in codes)


def holds_only_tensors(value: Any) -> bool:
    """Whether it is made of tensors alone, so that a program can take another in its place."""
    if type(value) in (tuple, list, dict):
        return bool(value) and all(holds_only_tensors(x) for _, x in objects.items(value))
    return type(value) in (Tensor, Parameter) and not getattr(value, "__dict__", None)


def holds_members(value: Any) -> bool:
    """Whether an attribute with this value gives a model layers or parameters."""
    holder = Holder()
    holder.value = value  # type: ignore[attr-defined]
    return type(value) not in objects.ATOMS and bool(own_members(holder))
