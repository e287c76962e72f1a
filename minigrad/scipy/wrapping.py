"""How a function here stands in for SciPy's."""

import functools
from collections.abc import Callable
from typing import Any

from minigrad.numpy_api.array import is_traced
from minigrad.numpy_api.dispatch import Rule, numpy_function


def replaces(original: Callable[..., Any]) -> Callable[[Rule], Rule]:
    """Run the decorated rule if an argument is traced, and else SciPy's `original`."""

    def decorate(rule: Rule) -> Rule:
        traced = numpy_function(rule)

        @functools.wraps(rule)
        def function(*args: Any, **kwargs: Any) -> Any:
            return (traced if is_traced([args, [*kwargs.values()]]) else original)(*args, **kwargs)

        return function

    return decorate


def rest_from(original: Any) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds every other public name in SciPy's module."""

    def __getattr__(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(original, name)

    return __getattr__
