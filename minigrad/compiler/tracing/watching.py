"""Learn which functions a call runs."""

import cProfile
import sys
from collections.abc import Callable
from typing import Any

from minigrad.switch import Setting

PRINT = "<built-in method builtins.print>"

is_watching = Setting("is_watching", False)
"""A compiled function inside a watched one runs its Python, so that all of that is seen."""


class Watch:
    """It uses Python's profiler, whose hook is written in C and so cannot raise, even at Ctrl-C.

    Debuggers and coverage tools use another hook, and go on working. Builtins are watched only
    with `sees_print`, since the profiler may delay or lose a Ctrl-C while it names one.
    """

    def __init__(self, sees_print: bool = False) -> None:
        self.sees_print = sees_print
        self.profile: cProfile.Profile | None = None  # It stays None under the user's profiler.

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Call the function."""
        profile = cProfile.Profile(subcalls=False, builtins=self.sees_print)
        try:
            if sys.getprofile() is None:
                self.profile = profile
                try:
                    profile.enable()
                except ValueError:  # From Python 3.12 on, this is the sign of another profiler.
                    self.profile = None
            return is_watching.run(True, lambda: function(*args, **kwargs))
        finally:
            if self.profile:
                _or_interrupt(profile.disable)

    def ran(self) -> set[Any] | None:
        """The code of each function that has returned so far, or None if that is not known."""
        return {x.code for x in _or_interrupt(self.profile.getstats)} if self.profile else None

    def has_run(self, code: Any) -> bool:
        """Whether a function may have run."""
        return (ran := self.ran()) is None or code in ran


def _or_interrupt(method: Callable[[], Any]) -> Any:
    """If Ctrl-C comes while the profiler names a builtin, it reports that later, as no memory."""
    try:
        return method()
    except MemoryError:
        raise KeyboardInterrupt from None
