"""`compile`: find the version of a function whose guards hold, make one, or run it eagerly."""

from __future__ import annotations

import copy
import functools
import gc
import importlib.util
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

from minigrad.compiler.code import Miss, is_same
from minigrad.compiler.errors import FirstUse, Line, Untraceable, quote
from minigrad.compiler.linking import Version
from minigrad.compiler.tracing import Trace
from minigrad.nn.module import Module
from minigrad.arrays import in_transform
from minigrad.ops.op import observer
from minigrad.tensors.memory.storage import LOCK

__all__ = ["compile"]

MOST_VERSIONS = 32
MOST_BRANCHES = 8  # how many of those may be made because a guard on data failed


class Compiled:
    """A function that does what another does, faster. `explain()` tells how."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.__qualname__ = type(function).__name__  # unless it has a name of its own
        functools.update_wrapper(self, function, updated=())
        self._fullgraph = fullgraph
        self._versions: list[Version] = []  # the one last used comes first
        self._changing: set[Any] = set()  # the slots that have been seen to get new values
        self._integers: dict[str, int | None] = {}
        self._traces = self._branches = self._failures = self._first_uses = self._wait = 0
        self._warning = ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Another trace, `detect_anomaly` or a transform must see each op.
        if observer.get() or in_transform():
            return self.__wrapped__(*args, **kwargs)
        if self._wait and not self._versions:
            self._wait = max(self._wait - 1, 0)
            return self.__wrapped__(*args, **kwargs)
        with LOCK:
            branch = None
            for version in self._versions:
                result = version.run(args, kwargs)
                if type(result) is not Miss:
                    version.uses += 1
                    if version is not self._versions[0]:
                        self._versions.sort(key=lambda other: other is not version)
                    return result
                if result.line:
                    branch, version.misses = branch or result.line, version.misses + 1
            result, error = self._compile_and_run(args, kwargs, branch)
        if type(result) is Miss:
            result = self.__wrapped__(*args, **kwargs)
            if error:  # the function itself does not raise it, so a stand-in was the cause
                self._give_up(Untraceable(f"its trace raised {error!r}", "Pass it only tensors."))
        return result

    def _compile_and_run(self, args: Any, kwargs: Any, branch: Line | None) -> tuple[Any, Any]:
        """The call's result, or a `Miss` and perhaps the error that its trace raised."""
        if self._wait:
            self._wait -= 1
            return Miss(), None
        was_collecting = gc.isenabled()
        try:
            gc.disable()  # the finalizers that it would run are no part of the function
            self._check_limits(branch)
            trace = Trace(self._changing, self._integers)
            version = Version(trace, trace.run(self.__wrapped__, args, kwargs))
            result = version.run(args, kwargs)
            if type(result) is Miss and result.line is None:
                raise Untraceable(
                    "it writes to a tensor that shares memory with another that it uses",
                    "Use .clone() on one of them.",
                )
        except FirstUse as reason:
            self._first_uses += 1
            if self._first_uses > 3:
                self._give_up(reason)
        except Untraceable as reason:
            self._give_up(reason)
        except Exception as error:
            return Miss(), error
        else:
            self._versions.insert(0, version)
            self._traces, self._first_uses = self._traces + 1, 0
            self._branches += bool(branch)
            return result, None
        finally:
            if was_collecting:
                gc.enable()
        return Miss(), None

    def _check_limits(self, branch: Line | None) -> None:
        if not importlib.util.find_spec("llvmlite"):
            raise Untraceable("llvmlite is not installed", "Install minigrad's `compile` extra.")
        slots = [slot for version in self._versions[:1] for slot in version.slots]
        changed = [slot for slot in slots if not is_same(slot.get(), slot.value)]
        self._changing |= {slot.identity for slot in changed}
        if self._traces < MOST_VERSIONS and (not branch or self._branches < MOST_BRANCHES):
            return
        self._versions = [v for v in self._versions if v.misses < 4 * v.uses]
        if branch:
            cause = "its path, its sizes or a setting keep changing with the data"
            cure = "Write it with tensor ops: `where`, a mask, an index tensor, a product."
            raise Untraceable(cause, cure, branch)
        what = f"`{changed[0].name}` keeps" if changed else "its arguments or what it reads keep"
        cure = "Give it tensors of few shapes, and keep a changing number in a float or a tensor."
        raise Untraceable(f"it has been compiled {MOST_VERSIONS} times, as {what} changing", cure)

    def _give_up(self, reason: Untraceable) -> None:
        line, code = reason.line, getattr(self.__wrapped__, "__code__", None)
        if code and not (line and line[0]):
            line = code.co_filename, code.co_firstlineno
        start = f"{self.__qualname__} cannot be compiled: {reason.cause}."
        text = "\n".join([start, *([quote(line)] if line else []), reason.cure])
        if self._fullgraph:
            raise RuntimeError(text) from None
        # It may yet compile, say under no_grad, but ever fewer calls are spent on finding out.
        self._wait, self._failures = 4**self._failures - 1, self._failures + 1
        if not self._warning:
            self._warning = f"{text} It runs eagerly instead."
            warnings.warn(self._warning, stacklevel=4)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        if getattr(sys.modules.get(self.__module__), self.__qualname__, None) is self:
            return self.__qualname__
        return Compiled, (self.__wrapped__, self._fullgraph)  # native code cannot be copied

    def explain(self) -> str:
        """What has been compiled so far: each version's kernels, guards and calls into Python."""
        parts = [f"Version {i}: {version}" for i, version in enumerate(self._versions, 1)]
        return "\n\n".join(filter(None, [*parts, self._warning])) or "Nothing is compiled yet."


def compile(f: Any = None, fullgraph: bool = False) -> Any:
    """A function or a model that does what `f` does, as native code. It is also a decorator.

    What cannot be compiled runs eagerly, with one warning; with `fullgraph` it raises instead.
    """
    if f is None:
        return functools.partial(compile, fullgraph=fullgraph)
    if not callable(f):
        raise TypeError(f"compile takes a function or a model, not {type(f).__name__}")
    if not isinstance(f, Module):
        return Compiled(f, fullgraph)
    # A twin with the very same attributes, so that it trains, saves and nests as the model does.
    cls, call = type(f), Compiled(type(f).__call__, fullgraph)
    call.__qualname__ = cls.__name__
    members = {"__call__": call, "explain": call.explain, "__module__": cls.__module__}
    members["__copy__"] = lambda twin: compile(copy.copy(_twin(cls, twin)), fullgraph)
    members["__reduce_ex__"] = lambda twin, _: (compile, (_twin(cls, twin), fullgraph))
    return _twin(type(cls.__name__, (cls,), members), f)


def _twin(cls: type[Module], model: Module) -> Module:
    twin = cls.__new__(cls)
    object.__setattr__(twin, "__dict__", vars(model))
    return twin
