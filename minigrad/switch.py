"""Settings that hold inside a `with` block, in its own thread or asyncio task."""

import copy
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Setting(Generic[T]):
    """A context variable, with a way to call a function under another value of it."""

    def __init__(self, name: str, default: T) -> None:
        variable = ContextVar(name, default=default)
        self.get: Callable[[], T] = variable.get
        self.set = variable.set

    def run(self, value: T, function: Callable[..., R], *args: Any) -> R:
        """Call a function with `value` in force."""
        outer = self.get()
        try:
            self.set(value)
            return function(*args)
        finally:
            self.set(outer)


class Switch:
    """Gives a setting a value, inside a `with` block or a decorated function."""

    setting: ClassVar[Setting[Any]]
    value: Any
    _outer: tuple[Any, ...] = ()  # One switch may be entered again inside its own block.

    def __enter__(self) -> None:
        self._outer += (self.setting.get(),)
        self.setting.set(self.value)

    def __exit__(self, *exception: object) -> None:
        self.setting.set(self._outer[-1])
        self._outer = self._outer[:-1]

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            return self.setting.run(self.value, lambda: function(*args, **kwargs))

        # Each call enters a copy of the switch, since several tasks may run the function at once.
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with copy.copy(self):
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's own setting must hold between the items.
            items = function(*args, **kwargs)
            resume, sent = items.send, None
            while True:
                try:
                    item = self.setting.run(self.value, resume, sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = items.send, (yield item)
                except BaseException as error:
                    resume, sent = items.throw, error

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            items = function(*args, **kwargs)
            resume, sent = items.asend, None
            while True:
                try:
                    with copy.copy(self):
                        item = await resume(sent)
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = items.asend, (yield item)
                except BaseException as error:
                    resume, sent = items.athrow, error

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(F, functools.wraps(function)(wrapper))


class ImmediateSwitch(Switch):
    """A switch that acts as soon as it is made. A block or a decorator takes that back first."""

    def __init__(self, mode: bool) -> None:
        self.mode, self._before = bool(mode), self.setting.get()
        self.setting.set(self.value)

    def _take_back(self) -> None:
        if "_before" in vars(self):
            self.setting.set(vars(self).pop("_before"))

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: F) -> F:
        self._take_back()
        return super().__call__(function)
