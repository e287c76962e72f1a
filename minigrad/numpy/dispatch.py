"""Run one of NumPy's functions on tensors, or on the arrays that a transform passes in.

A rule has the function's own signature. It gets every traced argument as an `NDArray`, so it can
be written in NumPy, and it may return tensors too.
"""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from minigrad.engine.forward import apply
from minigrad.numpy import array, matrix
from minigrad.numpy.array import Array, Float, NDArray, Scalar, asarray, from_tensor, kind_of
from minigrad.numpy.guards import PLAIN_ARRAYS, NoDerivativeError, in_transform
from minigrad.numpy.labels import Labelled, keep_labels, label_as_pandas_would
from minigrad.numpy.matrix import is_matrix
from minigrad.ops.op import UFUNCS, Op, Results, Traced, Value
from minigrad.ops.select import ARRAY
from minigrad.tensors.base import Base
from minigrad.tensors.core import Tensor
from minigrad.trees import leaves, tree_map

Rule: TypeAlias = Callable[..., Value]
F = TypeVar("F", bound=Rule)

RULES: dict[Any, Rule] = {}
"""By NumPy function. A ufunc that is an op's forward pass needs none: it is in `UFUNCS`."""

READY = {Array, Scalar, int, float}
"""The classes of argument that a rule takes as they are."""

QUESTIONS: set[Any] = set()
"""The functions that answer with booleans or indices. Given tensors, they return plain arrays."""


def implements(*functions: Any) -> Callable[[F], F]:
    """Make the decorated function the rule for these of NumPy's."""

    def register(rule: F) -> F:
        RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def implement_each(how: Rule, *functions: Any) -> None:
    """Give each function the rule `how(function, ...)`."""
    RULES.update({function: functools.partial(how, function) for function in functions})


def run_rule(rule: Rule, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a rule that no function of NumPy's leads to. Tensors in give tensors out."""
    tensors: list[Tensor] = []
    result = rule(*_enter(args, tensors), **dict(zip(kwargs, _enter([*kwargs.values()], tensors))))
    return _leave(result, bool(tensors))


def to_numpy(tree: Any) -> Any:
    """`tree` with a plain copy of each traced array in it."""
    return tree_map(lambda x: np.array(x._read())[()] if isinstance(x, Base) else x, tree)


def _enter(args: Sequence[Any], tensors: list[Tensor]) -> list[Any]:
    """The arguments as a rule gets them. Those that were tensors are added to `tensors`."""
    entered = []
    for x in args:
        if isinstance(x, Tensor):
            tensors.append(x)
            x = Array(x)
        elif is_matrix(x):
            x = asarray(x.A)
        elif isinstance(x, NDArray):
            x = x.values if type(x) is Labelled else asarray(x)
        elif type(x) is list or type(x) is tuple:
            x = type(x)(_enter(x, tensors))
        elif type(x) is np.ndarray and x.dtype.hasobject:
            x = asarray(x)
        entered.append(x)
    return entered


def _leave(result: Any, as_tensors: bool) -> Any:
    if isinstance(result, Tensor):
        return result if as_tensors else from_tensor(result)
    if isinstance(result, NDArray):
        return result.tensor if as_tensors else result
    if isinstance(result, list | tuple):
        parts = tuple(result) if type(result) is Results else result
        return tree_map(lambda part: _leave(part, as_tensors), parts)
    return result


def _type_of(x: Any) -> Any:
    """What an operand brings to type promotion. Python's numbers bring only their kind."""
    if kind_of(x) in (Float, float, int):
        return int if kind_of(x) is int else float
    return x.tensor.dtype if isinstance(x, NDArray) else np.asarray(x).dtype


def promoted(ufunc: np.ufunc, args: Sequence[Any]) -> Sequence[Any]:
    """The operands in the types that NumPy would compute in."""
    dtypes = ufunc.resolve_dtypes((*map(_type_of, args), *[None] * ufunc.nout))
    return [asarray(x, array.nearest_dtype(dtype)) for x, dtype in zip(args, dtypes)]


def _answer(*arrays: Any, function: Any, call: Any) -> Any:
    remaining = (np.broadcast_to(x, x.shape) for x in arrays)  # read-only, as a graph holds them
    args, kwargs = tree_map(lambda x: next(remaining) if x is ARRAY else x, call)
    answer = function(*args, **kwargs)
    if isinstance(answer, tuple | list):
        return Results(np.array(part)[()] for part in answer)
    return np.array(answer)[()]


_question = Op("question", _answer, promotes=False)


def ask(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Run a function whose result has no gradient, such as indices, as an op."""
    arrays = [x for x in leaves((args, kwargs)) if isinstance(x, Traced | np.ndarray)]
    if not any(isinstance(x, Traced) for x in arrays):
        return function(*args, **kwargs)
    call = tree_map(lambda x: ARRAY if isinstance(x, Traced | np.ndarray) else x, (args, kwargs))
    op = _question.named(function.__name__)
    return _leave(apply(op, *arrays, function=function, call=call), as_tensors=False)


def rule_for(function: Any) -> Rule | None:
    """The rule for a function, a ufunc or a ufunc's method."""
    if rule := RULES.get(function) or UFUNCS.get(function):
        return rule
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        method = RULES.get(getattr(np.ufunc, function.__name__))
        return functools.partial(method, ufunc) if method and rule_for(ufunc) else None
    if isinstance(function, np.ufunc) and "scipy.special" in sys.modules:
        importlib.import_module("minigrad.numpy.special")
    return RULES.get(function) or UFUNCS.get(function)


def _call(rule: Rule, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return rule(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(rule).bind(*args, **kwargs)
        except TypeError as error:
            raise NotImplementedError(str(error)) from None
        raise


def _call_ufunc(
    ufunc: np.ufunc, rule: Rule, args: Sequence[Any], kwargs: dict[str, Any], as_tensors: bool
) -> Any:
    args = [x if isinstance(x, int | float | np.generic) else asarray(x) for x in args]
    if (dtype := kwargs.pop("dtype", None)) is not None:
        args = [asarray(x, dtype) for x in args]
    if kwargs:
        raise NotImplementedError(f"it got {', '.join(kwargs)}")
    # `array * tensor` comes here too, so an op on a tensor has the type that its operators give.
    if as_tensors and isinstance(rule, Op) and any(isinstance(x, Traced) for x in args):
        return rule(*args)
    return rule(*promoted(ufunc, args))


def _write(out: Any, result: Any, where: Any, name: str) -> None:
    if where is not True:
        result = np.where(where, result, out)
    if isinstance(out, Array):
        out.become(asarray(result))
    elif asarray(result)._is_live():
        if in_transform():
            raise NoDerivativeError(f"{name} would lose a gradient in writing. {PLAIN_ARRAYS}")
        raise TypeError(
            f"minigrad cannot differentiate {name} into a plain array. Write a = a + t for a += t, "
            "or first a = a + np.zeros_like(t, shape=a.shape). With no gradient, pass t.detach()."
        )
    else:
        np.copyto(out, to_numpy(result))


def _write_back(target: Any, entered: Any) -> None:
    if type(target) is np.ndarray and target.dtype.hasobject:  # a rule gets a copy of it
        target[...] = np.array(entered)


def dispatch(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], as_tensors: bool = False
) -> Any:
    """Run a NumPy function that was given traced arrays. Tensors in give tensors out."""
    rule = rule_for(function)
    if type(rule) is Op and not kwargs and (result := array.in_float64(rule, args)) is not None:
        return result
    is_ready = READY.issuperset(map(type, args))
    if not is_ready and any(map(is_matrix, args[0] if type(args[0]) in (list, tuple) else args)):
        if as_tensors:
            raise TypeError("np.matrix does not mix with tensors: use np.asarray(m), and @")
        return matrix.call(function, args, kwargs, lambda *xs, **kw: dispatch(function, xs, kw))
    tensors: list[Tensor] = []
    given, given_options = args if is_ready else _enter(args, tensors), {}
    if kwargs:
        given_options = dict(zip(kwargs, _enter(list(kwargs.values()), tensors)))
    as_tensors, options = as_tensors or bool(tensors), given_options.copy()
    out, where = options.pop("out", None), True
    try:
        if rule is None:
            raise NotImplementedError
        if isinstance(function, np.ufunc):
            where = options.pop("where", True)
            result = _leave(_call_ufunc(function, rule, given, options, as_tensors), False)
            result = result if as_tensors else keep_labels(function, args, result)
        else:
            result = _call(rule, given, options)
    except NotImplementedError as error:
        return _without_gradient(function, given, given_options, str(error))
    if out is not None:
        targets = leaves(kwargs["out"])
        for target, entered, part in zip(targets, leaves(out), leaves(result)):
            _write(entered, part, where, _name(function))
            _write_back(target, entered)
        if len(targets) > 1:
            return tuple(targets)
        is_plain = as_tensors or not isinstance(function, np.ufunc) or type(targets[0]) is Labelled
        return targets[0] if is_plain else keep_labels(function, args, targets[0])
    if result is None and args:  # a function such as `np.put`, which writes to its first argument
        _write_back(args[0], given[0])
    if as_tensors:
        return to_numpy(result) if function in QUESTIONS else _leave(result, True)
    result = _leave(result, False)
    return result if is_ready else label_as_pandas_would(function, args, kwargs, result)


def _name(function: Any) -> str:
    ufunc = getattr(getattr(function, "__self__", None), "__name__", None)
    return ".".join(filter(None, [ufunc or getattr(function, "__module__", ""), function.__name__]))


def _without_gradient(function: Any, args: Any, kwargs: Any, reason: str) -> Any:
    """Let NumPy run the function on the tensors' own memory, if no gradient is lost by that."""

    def lend(x: Any) -> Any:
        if not isinstance(x, NDArray):
            return x
        if x.tensor._is_live():
            raise NoDerivativeError(
                f"minigrad cannot differentiate {_name(function)}{reason and f' ({reason})'}. "
                "Build it from other ops or as an autograd.Function, or pass x.detach() if no "
                "gradient is needed."
            )
        return x.tensor.numpy() if isinstance(x, Array) else x._read()

    args, kwargs = tree_map(lend, (args, kwargs))
    return function(*args, **kwargs)
