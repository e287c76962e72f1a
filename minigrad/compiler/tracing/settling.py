"""After a traced call, put real values wherever the function has kept a stand-in."""

import collections
import functools
import types
from typing import Any

from minigrad.arrays import Array, NDArray
from minigrad.compiler.tracing.purity import is_trusted
from minigrad.compiler.tracing.tape import Number
from minigrad.state import objects
from minigrad.tensors.core import Parameter, Tensor


def settle(roots: list[Any], known: dict[int, Any], originals: dict[int, tuple[Any, Any]]) -> None:
    """Go through all that `roots` hold. Of the modules and classes, it enters the `known` ones.

    `originals` has, by `id`, each stand-in whose real value is known, together with that value.
    """

    def real(x: Any) -> Any:
        kind = type(x)
        if id(x) in originals:
            return originals[id(x)][1]
        if kind is Number:
            return x.value
        if issubclass(kind, NDArray) and not x.tensor.requires_grad:
            originals[id(x)] = x, x.tensor.numpy() if kind is Array else x.plain()
            return real(x)
        if kind is functools.partial and (args := real(x.args)) is not x.args:
            return kind(x.func, *args, **x.keywords)
        if kind is slice and real(bounds := (x.start, x.stop, x.step)) is not bounds:
            return slice(*real(bounds))
        base: Any = frozenset if kind is frozenset else tuple
        new = list(map(real, x)) if issubclass(kind, base) else []
        return base.__new__(kind, new) if new and any(a is not b for a, b in zip(x, new)) else x

    def parts(holder: Any) -> objects.Parts:
        kind = type(holder)
        if issubclass(kind, NDArray | Tensor) or "minigrad.compiler" in str(kind.__module__):
            return [("__dict__", vars(holder))] if issubclass(kind, Parameter) else ()
        if issubclass(kind, types.ModuleType | type) and id(holder) not in known:
            return ()
        if issubclass(kind, types.ModuleType | type | types.FunctionType) and is_trusted(holder):
            return ()
        pairs = list(vars(holder).items() if kind is types.ModuleType else objects.parts(holder))
        pairs += [("args", holder.args)] if issubclass(kind, BaseException) else []
        if issubclass(kind, dict) and any(real(key) is not key for key, _ in pairs):
            for key, _ in pairs:  # Each moves to the end, so their order stays.
                holder[real(key)] = holder.pop(key)
        for key, value in pairs:
            if type(value) not in objects.ATOMS and (new := real(value)) is not value:
                _put(holder, key, value, new)
        return pairs

    collections.deque(objects.reachable(roots, parts), 0)


def _put(holder: Any, key: Any, old: Any, new: Any) -> None:
    """Replace a value, and run none of the user's code in doing so."""
    base: Any = next((x for x in (dict, list, collections.deque) if isinstance(holder, x)), None)
    is_error = isinstance(holder, BaseException)
    if base and (dict.get(holder, key) is old if base is dict else type(key) is int):
        base.__setitem__(holder, key, new)
    elif isinstance(holder, set):
        holder.discard(old)
        holder.add(new)
    elif type(holder) is types.FunctionType and key in holder.__code__.co_freevars:
        holder.__closure__[holder.__code__.co_freevars.index(key)].cell_contents = new  # type: ignore[index]
    elif type(holder) is types.FunctionType and holder.__globals__.get(key) is old:
        holder.__globals__[key] = new
    elif key in (*dict(objects.attributes(holder)), "__defaults__") or is_error:
        (type if isinstance(holder, type) else object).__setattr__(holder, key, new)
