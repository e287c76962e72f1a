"""Run one of NumPy's functions on tensors, or on the arrays that a transform passes in.

A rule has the function's own name and signature. It gets every traced argument as an `Array` or a
`Scalar`, so it can be written in NumPy, and it may return tensors too. For a case that it does not
cover, it raises `NotImplementedError`, or `TypeError` for an option that it lacks. NumPy then runs
the function itself, if no gradient is lost by that.
"""

import copy
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.arrays.array import PLAIN_NUMBERS, Array, Float, asarray, from_tensor, scalar_class
from minigrad.arrays.base import NDArray, to_numpy
from minigrad.arrays.labels import Labelled, axes_of, with_labels
from minigrad.engine.mode import grad_mode
from minigrad.ops.dtypes import DTYPES, bool_, to_array
from minigrad.ops.op import ERROR_STATE, UFUNCS, Op, Results, Traced, quietly
from minigrad.ops.select import ARRAY
from minigrad.tensors import Tensor, Value, apply, float64
from minigrad.tensors.memory.storage import LOCK
from minigrad.trees import leaves, tree_map

RULES: dict[Any, Callable[..., Value]] = {}
"""By NumPy function. A ufunc that is an op's forward pass needs none: it is in `UFUNCS`."""

QUESTIONS: set[Any] = set()
"""The functions that answer with booleans or indices. Given tensors, they return plain arrays."""

_TYPED = (int, float, np.ndarray, np.generic)  # these bring their own type to a ufunc
_ARRAYS = {Array, *map(scalar_class, (np.float64, np.float32, np.int64, np.bool_))}
_READY = {*_ARRAYS, int, float}  # a rule takes these as they are
# Their gradient is 0, so that their results can be constants: keys of a dict, say.
_STEPS = {np.floor, np.ceil, np.rint, np.trunc, np.sign, np.floor_divide, np.round, np.around}


def implement_by_name(names: dict[str, Any], library: Any) -> None:
    """Make each public function that a module defines the rule for its namesake in `library`."""
    for name, rule in names.items():
        is_own = getattr(rule, "__globals__", None) is names
        if is_own and not name.startswith("_") and hasattr(library, name):
            RULES[getattr(library, name)] = rule


def implement_each(how: Callable[..., Value], *functions: Any) -> None:
    """Give each function the rule `how(function, ...)`."""
    RULES.update({function: functools.partial(how, function) for function in functions})


def rule_for(function: Any) -> Any:
    """The rule for a function, a ufunc or a ufunc's method, or None."""
    if rule := RULES.get(function) or UFUNCS.get(function):
        return rule
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        method = RULES.get(getattr(np.ufunc, function.__name__))
        return functools.partial(method, ufunc) if method and rule_for(ufunc) else None
    if isinstance(function, np.ufunc) and "scipy.special" in sys.modules:
        _load_scipy()
    return RULES.get(function) or UFUNCS.get(function)


@functools.cache
def _load_scipy() -> None:
    """SciPy's ufuncs are ops, which answer them once loaded. Some are other names for an op."""
    from minigrad.ops import arithmetic, special

    ufuncs = vars(sys.modules["scipy.special"])
    RULES.update({ufuncs["expm1"]: arithmetic.expm1, ufuncs["log1p"]: arithmetic.log1p})
    bessel = {"j{}": special.jv, "i{}": special.iv, "k{}": special.kv, "i{}e": special.ive}
    for name, op in bessel.items():
        RULES.update({ufuncs[name.format(n)]: functools.partial(op, n) for n in (0, 1)})


def run_numpy(operand: Any, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Run a function that NumPy has handed to `operand`. Tensors in give tensors out."""
    if _raises(ERROR_STATE.get()) and function not in (np.apply_along_axis, np.piecewise):
        # Ops ignore floating-point errors, so NumPy's own run on copies raises them. The two
        # functions above only call the user's function, whose own steps come here.
        plain_args, plain_kwargs = tree_map(copy.copy, to_numpy((args, kwargs)))
        function(*plain_args, **plain_kwargs)
        return quietly(run_numpy, operand, function, args, kwargs)
    rule, as_tensors = rule_for(function), issubclass(type(operand), Tensor)
    if function in _STEPS and grad_mode.get() and not (kwargs or as_tensors):
        return grad_mode.run(False, run_numpy, operand, function, args, kwargs)
    if type(rule) is Op and not kwargs and (result := _in_float64(rule, args)) is not None:
        return result
    if "out" not in kwargs and function.__name__ != "at":
        return run_rule(rule, function, args, kwargs, as_tensors)
    with LOCK:  # another thread must not write between the read and the write
        return run_rule(rule, function, args, kwargs, as_tensors)


@functools.lru_cache(4)
def _raises(error_state: object) -> bool:
    """Whether this state of `np.errstate`, the present one, does more than warn."""
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


def _in_float64(op: Op, operands: Sequence[Any]) -> NDArray | None:
    """Run an op at once if a traced operand is float64, so that there is no type to work out."""
    inputs, is_wide = [], False
    for x in operands:
        kind = type(x)
        if kind in _ARRAYS or kind is Float:
            x = x.tensor
            is_wide = is_wide or (x.dtype is float64 and kind is not Float)
        elif kind not in PLAIN_NUMBERS and (kind is not np.ndarray or x.dtype not in DTYPES):
            return None
        inputs.append(x)
    is_wide = is_wide or {Float, float, int, np.float64}.issuperset(map(type, operands))
    return from_tensor(apply(op, *inputs)) if is_wide else None


def run_rule(rule: Any, function: Any, args: Any, kwargs: Any, as_tensors: bool = False) -> Any:
    """Run `function` by its rule, or else on plain arrays."""
    if rule is None:
        fix = "build it from other functions or as an autograd.Function"
        return _without_gradient(function, args, kwargs, fix)
    given = leaves((args, kwargs)) if kwargs or not _READY.issuperset(map(type, args)) else []
    as_tensors = as_tensors or any(isinstance(x, Tensor) for x in given)
    try:
        entered, options = tree_map(_enter, (args, kwargs)) if given else (args, kwargs)
        out, where = options.pop("out", None), True
        if isinstance(function, np.ufunc):
            where = options.pop("where", True)
            result = _run_ufunc(rule, function, entered, as_tensors, **options)
        else:
            result = _leave(rule(*entered, **options), False)
        has_labels = given and any(map(axes_of, [*args, *kwargs.values()]))
        if has_labels and not as_tensors and result is not None:
            result = with_labels(function, args, kwargs, result)
        if out is not None:
            for target, part in zip(leaves(out), leaves(result)):
                _write(target, asarray(part if where is True else np.where(where, part, target)))
            if axes := axes_of(result):  # After `a += series`, pandas has made `a` a Series.
                return Labelled(asarray(target).tensor, axes[0])
            return leaves(kwargs["out"])[0] if len(leaves(out)) == 1 else kwargs["out"]
    except (NotImplementedError, TypeError) as error:
        return _without_gradient(function, args, kwargs, str(error))
    return to_numpy(result) if as_tensors and function in QUESTIONS else _leave(result, as_tensors)


def _run_ufunc(rule: Any, ufunc: np.ufunc, args: Any, as_tensors: bool, dtype: Any = None) -> Any:
    args = [x if dtype is None and isinstance(x, _TYPED) else asarray(x, dtype) for x in args]
    # `array * tensor` comes here too, so an op on a tensor has the type that its operators give.
    result = rule(*args if as_tensors and isinstance(rule, Op) else promoted(ufunc, args))
    return tree_map(lambda x: from_tensor(asarray(x).tensor), result)


def _enter(x: Any) -> Any:
    """An argument as a rule gets it."""
    if isinstance(x, np.matrix) or (isinstance(x, np.ndarray) and hasattr(type(x), "mask")):
        raise NotImplementedError(f"it got a {type(x).__name__}: use plain arrays, and @ for *")
    return asarray(x) if isinstance(x, Traced) else x


def _leave(result: Any, as_tensors: bool) -> Any:
    if isinstance(result, Tensor):
        return result if as_tensors else from_tensor(result)
    if isinstance(result, NDArray):
        return result.tensor if as_tensors else result
    if isinstance(result, list | tuple):
        parts = tuple(result) if type(result) is Results else result
        return tree_map(lambda part: _leave(part, as_tensors), parts)
    return result


def promoted(ufunc: np.ufunc, args: Sequence[Any]) -> Sequence[Any]:
    """The operands in the types that NumPy computes in. Python's numbers bring only their kind."""
    kinds = [k if (k := x.__class__) in (int, float) else getattr(x, "dtype", bool_) for x in args]
    pairs = zip(args, ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout)))
    # Beside small integers, as in a compiled function's argument, NumPy itself converts a number.
    return [x if x.__class__ is int and t not in DTYPES else asarray(x, t) for x, t in pairs]


def _write(out: Any, result: Any) -> None:
    if isinstance(out, Array):
        out.become(result)
    elif result._is_live():
        raise NotImplementedError("a plain array holds no gradient: write a = a + x for a += x")
    else:
        np.copyto(out, result.plain())


def _without_gradient(function: Any, args: Any, kwargs: Any, reason: str) -> Any:
    """Let NumPy run the function on the tensors' own memory, if no gradient is lost by that."""

    def plain(x: Any) -> Any:
        if isinstance(x, Tensor | NDArray) and x._is_live():
            name = f"{getattr(function, '__module__', None) or 'ufunc'}.{function.__name__}"
            fix = f"{reason}. For no gradient, use .detach()."
            raise x._refusal(TypeError(f"minigrad cannot differentiate {name}: {fix}"))
        return x.numpy() if isinstance(x, Tensor | Array) else to_numpy(x)

    args, kwargs = tree_map(plain, (args, kwargs))
    return function(*args, **kwargs)


def _answer(*arrays: Any, function: Any, call: Any) -> Any:
    # They are read-only, as a graph holds them. Indices are in NumPy's own type, and come back
    # as int64 even where that is int32.
    given = (x.astype(np.intp) if x.dtype.kind == "i" else x for x in map(np.asarray, arrays))
    remaining = (np.broadcast_to(x, x.shape) for x in given)
    args, kwargs = tree_map(lambda x: next(remaining) if x is ARRAY else x, call)
    answer = function(*args, **kwargs)
    is_several = isinstance(answer, tuple | list)
    return Results(map(to_array, answer)) if is_several else to_array(np.array(answer))


_question = Op("question", _answer, promotes=False)


def ask(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Run a function whose result has no gradient, such as indices, as an op."""
    arrays = [x for x in leaves((args, kwargs)) if isinstance(x, Traced | np.ndarray)]
    if not any(isinstance(x, Traced) for x in arrays):
        return function(*args, **kwargs)
    call = tree_map(lambda x: ARRAY if isinstance(x, Traced | np.ndarray) else x, (args, kwargs))
    op = _question.named(function.__name__)
    return _leave(apply(op, *arrays, function=function, call=call), as_tensors=False)
