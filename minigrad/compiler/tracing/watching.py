"""Learn which functions a call runs."""

import cProfile
import os
import sys
from collections.abc import Callable
from typing import Any

from minigrad.switch import Setting

PRINT = "<built-in method builtins.print>"

is_watching = Setting("is_watching", False)
"""A compiled function inside a watched one runs its Python, so that all of that is seen."""

# From Python 3.12 on, a process has room for one profiler. A child must not inherit a thread's.
_running: set[cProfile.Profile] = set()


def _stop_all() -> None:
    while _running:
        _running.pop().disable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_all)


class Watch:
    """It uses Python's profiler, whose hook is written in C and so cannot raise, even at Ctrl-C.

    Debuggers and coverage tools use another hook, and go on working. Builtins are watched only
    with `sees_print`, since the profiler may delay or lose a Ctrl-C while it names one.
    """

    def __init__(self, sees_print: bool = False) -> None:
        self.sees_print = sees_print
        self.is_postponed = False  # Another thread's watch was in the way, so it has seen nothing.
        self.profile: cProfile.Profile | None = None  # It stays None under the user's profiler.

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Call the function."""
        profile = cProfile.Profile()
        try:
            if sys.getprofile() is None:
                self.profile = profile
                _running.add(profile)
                try:
                    profile.enable(subcalls=False, builtins=self.sees_print)
                except ValueError:  # From Python 3.12 on, this is the sign of another profiler.
                    self.profile, self.is_postponed = None, len(_running) > 1
            return is_watching.run(True, lambda: function(*args, **kwargs))
        finally:
            try:  # No Python function may be called first, as Ctrl-C can strike on entering one.
                if self.profile:
                    profile.disable()
            except MemoryError:  # So it reports a Ctrl-C that came while it named a builtin.
                raise KeyboardInterrupt from None
            finally:
                _running.discard(profile)

    def ran(self) -> set[Any] | None:
        """The code of each function that has returned so far, or None if that is not known."""
        try:
            return {x.code for x in self.profile.getstats()} if self.profile else None
        except MemoryError:  # As in `call`.
            raise KeyboardInterrupt from None

    def has_run(self, code: Any) -> bool:
        """Whether a function may have run."""
        return (ran := self.ran()) is None or code in ran
