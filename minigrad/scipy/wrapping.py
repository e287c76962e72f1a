"""How a function here stands in for SciPy's."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from minigrad.arrays.array import is_traced
from minigrad.arrays.dispatch import run_rule
from minigrad.arrays.namespace import rest_from as rest_from

F = TypeVar("F", bound=Callable[..., Any])

_IGNORED = {"check_finite", "overwrite_a", "overwrite_b"}


def replaces(original: Callable[..., Any]) -> Callable[[F], F]:
    """Run the decorated rule if an argument is traced, and else SciPy's `original`."""

    def decorate(rule: Any) -> Any:
        @functools.wraps(rule)
        def function(*args: Any, **kwargs: Any) -> Any:
            if not is_traced([args, [*kwargs.values()]]):
                return original(*args, **kwargs)
            options = {key: x for key, x in kwargs.items() if key not in _IGNORED}
            return run_rule(rule, original, args, options)

        return function

    return decorate
