"""Grad mode: whether ops are being recorded. Each thread and asyncio task has its own."""

from typing import Any, Self, overload

from minigrad.switch import F, ImmediateSwitch, Setting, Switch

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]


grad_mode = Setting("grad_mode", default=True)


def is_grad_enabled() -> bool:
    """Whether ops are being recorded here."""
    return grad_mode.get()


class _GradMode(Switch):
    setting = grad_mode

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

    value = True


class set_grad_enabled(ImmediateSwitch):
    """Turn recording on or off: by a plain call, in a `with` block or as a decorator."""

    setting = grad_mode
    value = property(lambda self: self.mode)


def inference_mode(mode: Any = True) -> Any:
    """`no_grad`, or with False `enable_grad`."""
    return no_grad(mode) if callable(mode) else no_grad() if mode else enable_grad()
