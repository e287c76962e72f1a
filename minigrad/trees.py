"""Nested lists, tuples and dicts."""

from collections.abc import Callable, Iterable
from typing import Any


def tree_map(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to all that is in it."""
    if isinstance(tree, dict):
        return {key: tree_map(function, item) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        rebuild = getattr(tree, "_make", type(tree))  # a named tuple has its own way
        return rebuild(tree_map(function, item) for item in tree)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """All that is in a tree, in the order of `tree_map`."""
    found: list[Any] = []
    tree_map(found.append, tree)
    return found


def refill(tree: Any, items: Iterable[Any]) -> Any:
    """The same nesting with other items, given in the order of `leaves`."""
    remaining = iter(items)
    return tree_map(lambda _: next(remaining), tree)
