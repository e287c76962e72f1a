"""Name the arrays in a function's arguments, as in `p['b']`, and match gradients to them."""

import inspect
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from minigrad.check.report import USAGE


def bind(fn: Callable[..., Any], inputs: Any, spread_lists: bool) -> dict[str, Any]:
    """The arguments in `inputs`, by the names that `fn` gives them.

    A tuple is several arguments, and a named tuple one. A list is several if `spread_lists`.
    Where `fn` cannot take a named tuple or a list that way, it gets them the other way.
    """
    signature = signature_of(fn)
    readings = [(inputs,)]
    if type(inputs) is tuple:
        readings = [inputs]
    elif isinstance(inputs, tuple | list):
        readings.insert(0 if spread_lists and isinstance(inputs, list) else 1, tuple(inputs))
    args = next((args for args in readings if accepts(fn, len(args))), None)
    if args is None:
        raise TypeError(f"the function does not take {len(readings[0])} argument(s).{USAGE}")
    named = {}
    for name, value in signature.bind(*args).arguments.items():
        if signature.parameters[name].kind is not inspect.Parameter.VAR_POSITIONAL:
            named[name] = value
        elif len(args) == 1:
            named["x"] = args[0]
        else:
            named |= {f"{name}[{i}]": item for i, item in enumerate(value)}
    return named


def signature_of(fn: Any) -> inspect.Signature:
    """The signature of `fn`. A module and a `Function`'s `apply` pass theirs on to `forward`."""
    if getattr(fn, "__name__", None) == "apply":
        fn = getattr(fn, "__self__", fn)
    try:
        signature = inspect.signature(getattr(fn, "forward", fn))
    except (TypeError, ValueError):  # some functions written in C have none
        return inspect.signature(lambda *args: None)
    # The forward of a `Function` takes `ctx` first, unless a `setup_context` of its own does.
    takes_ctx = hasattr(fn, "setup_context") and (
        fn.setup_context is None or fn.setup_context.__module__ == "torch.autograd.function"
    )
    return signature.replace(parameters=list(signature.parameters.values())[takes_ctx:])


def accepts(fn: Any, count: int) -> bool:
    try:
        signature_of(fn).bind(*range(count))
    except TypeError:
        return False
    return True


def children(name: str, tree: Any) -> dict[str, Any] | None:
    """The key of each item of `tree`, by its name; None for a leaf, such as a list of numbers."""
    if isinstance(tree, Mapping):
        return {f"{name}[{key!r}]": key for key in tree}
    if hasattr(tree, "_fields"):
        return {f"{name}.{field}": i for i, field in enumerate(tree._fields)}
    if isinstance(tree, list | tuple) and not is_numbers(tree):
        return {f"{name}[{i}]": i for i in range(len(tree))}
    return None


def is_numbers(tree: Any) -> bool:
    """Whether this is a number, or a list of numbers that makes an array."""
    if type(tree) in (list, tuple):
        lengths = {len(item) if isinstance(item, list | tuple) else None for item in tree}
        return len(lengths) == 1 and all(map(is_numbers, tree))
    return isinstance(tree, numbers.Real)


def is_float(x: Any) -> bool:
    """Whether a leaf holds floats: a number, a list of them, or an array of any library."""
    return "float" in str(np.asarray(x).dtype if is_numbers(x) else getattr(x, "dtype", ""))


def floats_in(leaves: Mapping[str, Any], but: Collection[Any] = ()) -> tuple[str, ...]:
    """The names of the leaves that hold at least one float, and are not among `but`."""
    floats = {n: id(x) for n, x in leaves.items() if is_float(x) and all(np.shape(x))}
    return tuple(name for name in floats if floats[name] not in map(id, but))


def named_leaves(trees: Mapping[str, Any]) -> dict[str, Any]:
    """All that is in the named `trees`, by its full name."""
    found: dict[str, Any] = {}
    for name, tree in trees.items():
        keys = children(name, tree)
        found |= {name: tree} if keys is None else named_leaves({n: tree[keys[n]] for n in keys})
    return found


def substitute(name: str, tree: Any, new: Mapping[str, Any]) -> Any:
    """`tree` with the leaves that `new` names replaced. A part with none of them is not copied."""
    if not any(leaf == name or leaf.startswith((f"{name}[", f"{name}.")) for leaf in new):
        return tree
    if (keys := children(name, tree)) is None:
        return new[name]
    items = {key: substitute(child, tree[key], new) for child, key in keys.items()}
    rebuild = getattr(tree, "_make", type(tree))  # a named tuple has its own way
    return items if isinstance(tree, Mapping) else rebuild(items.values())


def is_list(x: Any) -> bool:
    return isinstance(x, list | tuple) and is_numbers(x)


def match(args: dict[str, Any], floats: set[str], result: Any, as_scipy: bool) -> dict[str, Any]:
    """The gradient in `result` of each leaf of `args`, by name. `floats` names those that need one.

    Gradients come in the order of the arguments. They may leave out all that holds no floats, and
    settings at the end. In SciPy's style, a lone gradient is that of the first argument.
    """
    if result is None:  # as from a backward that is still to be written
        return {}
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
    if len(parts) > len(names) or (floats & set(missing) and not (is_lone and as_scipy)):
        raise ValueError(
            f"{len(parts)} gradient(s) came back for the arguments ({', '.join(args)}). Return one "
            f"for each, in that order, with None for any that is not to be checked.{USAGE}"
        )
    found: dict[str, Any] = {}
    for name, part in zip(names, parts):
        found |= match_tree(name, args[name], part, floats)
    return found


def match_tree(name: str, arg: Any, gradient: Any, floats: set[str]) -> dict[str, Any]:
    """The part of `gradient` that belongs to each leaf of `arg`. It is nested in the same way."""
    if gradient is None or (keys := children(name, arg)) is None:
        return {name: gradient}
    found: dict[str, Any] = {}
    for child, key in keys.items():
        try:
            found |= match_tree(child, arg[key], gradient[key], floats)
        except (LookupError, TypeError):
            if floats & named_leaves({child: arg[key]}).keys():
                fix = f"Nest the gradient like {name}, with None for what is not to be checked."
                raise ValueError(f"no gradient came back for {child}. {fix}{USAGE}") from None
    return found


def depth(tree: Any) -> int:
    """How many indices lead to the first number. It tells one gradient from a tuple of them."""
    if isinstance(tree, Mapping):
        return 1
    if isinstance(tree, list | tuple):
        return 1 + depth(tree[0]) if tree else 1
    return -2 if tree is None else getattr(tree, "ndim", 0)
