"""How a function here stands in for SciPy's."""

import functools
from collections.abc import Callable
from typing import Any

from minigrad.numpy.array import is_traced
from minigrad.numpy.dispatch import Rule, run_rule

_IGNORED = {"check_finite", "overwrite_a", "overwrite_b"}


def replaces(original: Callable[..., Any]) -> Callable[[Rule], Rule]:
    """Run the decorated rule if an argument is traced, and else SciPy's `original`."""

    def decorate(rule: Rule) -> Rule:
        @functools.wraps(rule)
        def function(*args: Any, **kwargs: Any) -> Any:
            if not is_traced([args, [*kwargs.values()]]):
                return original(*args, **kwargs)
            return run_rule(rule, args, {k: v for k, v in kwargs.items() if k not in _IGNORED})

        return function

    return decorate


def rest_from(original: Any) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds every other public name in SciPy's module."""

    def __getattr__(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(original, name)

    return __getattr__
