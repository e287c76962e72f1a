"""Settings that hold inside a `with` block, in its own thread or asyncio task."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import ContextVar, copy_context
from threading import get_ident
from typing import Any, ClassVar, Generic, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Block:
    """One use of a switch. A task that starts in a block inherits it, so it must know its end."""

    __slots__ = ("outer", "statement", "thread", "value")
    value: Any
    outer: Block | None

    def __init__(self) -> None:
        self.thread: int | None = None  # set while the block is open
        self.statement: Callable[[], object] = object  # gives None once its `with` is over


class Setting(Generic[T]):
    """A value that the innermost open block decides."""

    def __init__(self, name: str, default: T) -> None:
        self.blocks: ContextVar[Block | None] = ContextVar(name, default=None)
        self.default = default

    def innermost(self) -> Block | None:
        """The block that is in force here."""
        block = self.blocks.get()
        while block and not (block.thread == get_ident() and block.statement()):
            block = block.outer
        return block

    def get(self) -> T:
        """The present value."""
        block = self.blocks.get() and self.innermost()
        return block.value if block else self.default

    def open(self, value: T, block: Block) -> None:
        """Put `value` in force until `block` is closed."""
        block.value, block.outer, block.thread = value, self.innermost(), get_ident()
        self.blocks.set(block)

    def close(self, block: Block | None) -> None:
        """End a block, here and in all tasks that inherited it."""
        if block:
            block.thread = None
        self.blocks.set(self.innermost())

    def run(self, value: T, function: Callable[..., R], *args: Any) -> R:
        """Call a function with `value` in force. An interrupt leaves nothing to put back."""
        context, block = copy_context(), Block()
        context.run(self.open, value, block)
        try:
            return context.run(function, *args)
        finally:
            block.thread = None


_upcoming: ContextVar[Block | None] = ContextVar("upcoming", default=None)


class _Exit:
    """Makes an `__exit__` for each `with` statement, which looks it up before it enters.

    Ctrl-C can strike before `__exit__` has run a line. Nothing but the statement holds that
    method, so its block counts as closed once the method has been freed.
    """

    def __get__(self, switch: object, owner: type[Switch]) -> Callable[..., None]:
        block = Block()
        method = functools.partial(owner._leave, block)
        block.statement = weakref.ref(method)
        _upcoming.set(block)
        return method


class Switch:
    """Gives a setting a value, inside a `with` block or a decorated function."""

    setting: ClassVar[Setting[Any]]
    value: Any

    def __enter__(self) -> None:
        block = _upcoming.get()
        if block is None or block.thread or not block.statement():  # it was called by hand
            block = Block()
        self.setting.open(self.value, block)

    __exit__ = _Exit()

    @classmethod
    def _leave(cls, block: Block, *exception: object) -> None:
        cls.setting.close(block if block.thread else cls.setting.innermost())

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's own setting must hold between the items.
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

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            items = function(*args, **kwargs)
            resume, sent = items.asend, None
            while True:
                try:
                    with self:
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
