"""Switches that belong to the current thread or asyncio task."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from contextvars import Context, ContextVar
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, cast, overload

import numpy as np

Scope: TypeAlias = "tuple[Scope, int, type] | None"
"""One call of a module: the call that it was made in, and the module's `id` and class."""

recording = ContextVar("recording", default=True)
detecting = ContextVar("detecting", default=False)
scope: ContextVar[Scope] = ContextVar("scope", default=None)

_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")
_QUIET.run(recording.set, False)
quiet = _QUIET.copy
"""`quiet().run(f)` calls `f` with recording and NumPy's floating-point warnings off.

That is ten times cheaper than `np.errstate`, and an exception leaves nothing to restore.
"""

# Every op asks these, and on an imported name CPython binds the method anew at each call.
is_recording, is_detecting = recording.get, detecting.get
get_scope, set_scope = scope.get, scope.set

F = TypeVar("F", bound=Callable[..., Any])

# The values to go back to are kept per task too, so threads can share one switch object.
_outer: ContextVar[tuple[bool, ...]] = ContextVar("outer", default=())


class Switch:
    """Sets one switch inside a `with` block or a decorated function."""

    variable: ClassVar[ContextVar[bool]]
    value = True

    def __enter__(self) -> None:
        _outer.set((*_outer.get(), self.variable.get()))
        self.variable.set(self.value)

    def __exit__(self, *exception: object) -> None:
        outer = _outer.get()
        if outer:  # a generator may be closed in another task than the one that entered
            self.variable.set(outer[-1])
            _outer.set(outer[:-1])

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's own mode must hold between the items.
            items = function(*args, **kwargs)
            resume, sent = items.send, None
            while True:
                try:
                    with self:
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = items.send, (yield item)
                except BaseException as error:
                    resume, sent = items.throw, error

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        return cast(F, functools.wraps(function)(wrapper))


class _GradMode(Switch):
    variable = recording

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: F) -> F: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None) -> Any:
        # As a decorator it works without parentheses too.
        switch = super().__new__(cls)
        return switch if function is None else switch(function)


class no_grad(_GradMode):
    """Record no graph inside this block or decorated function."""

    value = False


class enable_grad(_GradMode):
    """Record a graph again, inside `no_grad`."""


class detect_anomaly(Switch):
    """Raise at the first op that makes a NaN or an infinity, forward or backward."""

    variable = detecting


def is_grad_enabled() -> bool:
    """Whether ops are being recorded in this thread or task."""
    return recording.get()
