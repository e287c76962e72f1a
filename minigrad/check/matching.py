"""Match the gradients that hand-written code returns to the arguments that they belong to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minigrad.check.arguments import children, is_numbers, named_leaves
from minigrad.check.report import USAGE


def is_list(x: Any) -> bool:
    return isinstance(x, list | tuple) and is_numbers(x)


def match(
    args: dict[str, Any], floats: set[str], result: Any, is_scipy_style: bool
) -> dict[str, Any]:
    """The gradient in `result` of each leaf of `args`, by name. `floats` names those that need one.

    Gradients come in the order of the arguments. They may leave out all that holds no floats, and
    settings at the end. In SciPy's style, a lone gradient is that of the first argument.
    """
    names = [name for name in args if floats & named_leaves({name: args[name]}).keys()]
    if len(args) > 1 and all(map(np.isscalar, args.values())) and np.ndim(result) == 1:
        result = tuple(result)  # an array with an entry for each argument
    first, is_lone = args[names[0]], not isinstance(result, tuple | list)
    if not is_lone and len(args) == 1:
        is_lone = len(result) > 1 or depth(result) == depth(first)
    elif not is_lone and (isinstance(result, list) or isinstance(first, tuple | list)):
        is_lone = depth(result) == depth(first)
    parts = [result] if is_lone else result
    if len(parts) > len(names) or len(parts) == len(args):
        names = list(args)
    missing = [name for name in names[len(parts) :] if getattr(args[name], "ndim", 0)]
    if len(parts) > len(names) or (floats & set(missing) and not (is_lone and is_scipy_style)):
        raise ValueError(
            f"{len(parts)} gradient(s) came back for the arguments ({', '.join(args)}). Return one "
            f"for each, in that order, with None for any that is not to be checked.{USAGE}"
        )
    found: dict[str, Any] = {}
    for name, part in zip(names, parts):
        found |= match_tree(name, args[name], part, floats)
    return found


def match_tree(name: str, arg: Any, gradient: Any, floats: set[str]) -> dict[str, Any]:
    keys, leaves = children(name, arg), named_leaves({name: arg})
    if gradient is None or keys is None:
        return dict.fromkeys(leaves, gradient)
    if not floats & leaves.keys():
        return {}
    if isinstance(arg, Mapping):
        wanted = (key for n, key in keys.items() if floats & named_leaves({n: arg[key]}).keys())
        fits = isinstance(gradient, Mapping) and all(key in gradient for key in wanted)
        form = f"a dict with the keys {list(arg)}"
    else:
        fits = isinstance(gradient, list | tuple) or getattr(gradient, "ndim", 0) > 0
        fits, form = fits and len(gradient) == len(arg), f"a list or tuple of {len(arg)} items"
    if not fits:
        got = list(gradient) if isinstance(gradient, Mapping) else type(gradient).__name__
        raise ValueError(
            f"the gradient of {name} must be {form}, like {name} itself, but is {got}. "
            f"Give None for an item that is not to be checked.{USAGE}"
        )
    found: dict[str, Any] = {}
    for child, key in keys.items():
        part = gradient.get(key) if isinstance(gradient, Mapping) else gradient[key]
        found |= match_tree(child, arg[key], part, floats)
    return found


def depth(tree: Any) -> int:
    """How many indices lead to the first number. It tells one gradient from a tuple of them."""
    if isinstance(tree, Mapping):
        return 1
    if isinstance(tree, list | tuple):
        return 1 + depth(tree[0]) if tree else 1
    return -2 if tree is None else getattr(tree, "ndim", 0)
