"""NumPy's own functions on tensors, with NumPy's arguments and defaults."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.ops import algebra, arithmetic, reduce, select, shape
from minigrad.ops.dtypes import to_array
from minigrad.ops.op import UFUNCS, Op, Traced, Value
from minigrad.tensors.arguments import to_dim, to_dims
from minigrad.trees import tree_map

# An op whose forward pass is a ufunc is in `UFUNCS`. These compute theirs in another way.
_OTHER_UFUNCS = {
    np.add: arithmetic.add,
    np.subtract: arithmetic.sub,
    np.multiply: arithmetic.mul,
    np.divide: arithmetic.div,
    np.negative: arithmetic.neg,
    np.power: arithmetic.pow,
    np.float_power: arithmetic.pow,
    np.square: arithmetic.square,
    np.absolute: arithmetic.abs,
    np.fabs: arithmetic.abs,
    np.floor_divide: arithmetic.floor_divide,
    np.remainder: arithmetic.remainder,
    np.invert: arithmetic.invert,
    np.bitwise_and: arithmetic.and_,
    np.bitwise_or: arithmetic.or_,
}


def _reduction(op: Op, **args: Any) -> Callable[..., Value]:
    def function(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
        dim = () if axis == () else to_dims(op.name, axis, a.shape)
        return op(a, dim=dim, keepdim=keepdims, **args)

    return function


def _dispersion(op: Op) -> Callable[..., Value]:
    return lambda a, axis=None, *, ddof=0, keepdims=False: _reduction(op, correction=ddof)(
        a, axis, keepdims=keepdims
    )


def _dot(a: Value, b: Value) -> Value:
    if not np.ndim(a) or not np.ndim(b):
        return a * b
    if np.ndim(b) > 2:
        raise TypeError("np.dot cannot be differentiated beyond matrices: use @ or np.einsum")
    return a @ b


def _clip(
    a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    for op, limits in (arithmetic.clamp_min, (a_min, min)), (arithmetic.clamp_max, (a_max, max)):
        a = functools.reduce(op, [limit for limit in limits if limit is not None], a)
    return a


def _norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    if ord not in (None, "fro") and (x.ndim if axis is None else np.size(axis)) != 1:
        raise TypeError(f"the matrix norm ord={ord!r} cannot be differentiated: use ord='fro'")
    return x.norm(ord, axis, keepdims)


def _solve(a: Value, b: Value) -> Value:
    return (
        algebra.solve(a, np.reshape(b, (-1, 1)))[..., 0] if np.ndim(b) == 1 else algebra.solve(a, b)
    )


def _diag(v: Value, k: int = 0) -> Value:
    if v.ndim != 1:
        return np.diagonal(v, k)
    at = np.diag(np.arange(1, len(v) + 1), k)
    return shape.cat(np.zeros(1, v.dtype), v, dim=0)[at]


def _diff(a: Value, n: int = 1, axis: int = -1) -> Value:
    for _ in range(n):
        later, earlier = (shape.along(axis % a.ndim, s) for s in (slice(1, None), slice(-1)))
        a = a[later] - a[earlier]
    return a


def _positions(x: Value, start: int = 0) -> Any:
    return np.arange(start, start + math.prod(np.shape(x))).reshape(np.shape(x))


def _rearranged(function: Callable[..., Any], a: Value, *args: Any, **kwargs: Any) -> Value:
    """Let NumPy rearrange the entries' positions, then take the entries from there."""
    flat, take = a.reshape(-1), select.take.named(function.__name__)
    at = function(_positions(a), *plain(args), **plain(kwargs))
    if isinstance(at, list):
        return [flat._take(take, [part]) for part in at]
    return flat._take(take, [np.asarray(at)])


def _joined(function: Callable[..., Any], arrays: Sequence[Value], axis: Any = ()) -> Value:
    starts = np.cumsum([0, *[np.size(x) for x in arrays]])
    at = function(list(map(_positions, arrays, starts)), *([] if axis == () else [axis]))
    flat = shape.cat(*[np.reshape(x, -1) for x in arrays], dim=0)
    return flat._take(select.take.named(function.__name__), [at])


def _reshaped(function: Callable[..., Any], a: Value, *args: Any, **kwargs: Any) -> Value:
    if "order" in kwargs or any(isinstance(arg, str) for arg in args):
        return _rearranged(function, a, *args, **kwargs)
    return a.reshape(function(np.empty(a.shape, bool), *args, **kwargs).shape)


def _like(function: Callable[..., Any], a: Value, *args: Any, **kwargs: Any) -> Value:
    """A tensor rather than an array, so that values with a gradient can be assigned to it."""
    return a._wrap(to_array(function(a._read(), *plain(args), **kwargs)))


def _each(how: Callable[..., Value], *functions: Any) -> dict[Any, Callable[..., Value]]:
    return {function: functools.partial(how, function) for function in functions}


DIFFERENTIABLE: dict[Any, Callable[..., Value]] = {
    **UFUNCS,
    **_OTHER_UFUNCS,
    np.positive: shape.clone,
    np.reciprocal: lambda x: 1 / x,
    np.exp2: lambda x: 2.0**x,
    np.matmul: algebra.matmul,
    np.sum: _reduction(reduce.sum),
    np.mean: _reduction(reduce.mean),
    np.prod: _reduction(reduce.prod),
    **dict.fromkeys([np.max, np.amax], _reduction(reduce.max)),
    **dict.fromkeys([np.min, np.amin], _reduction(reduce.min)),
    np.var: _dispersion(reduce.var),
    np.std: _dispersion(reduce.std),
    np.cumsum: lambda a, axis=None: a.flatten().cumsum(0) if axis is None else a.cumsum(axis),
    np.diff: _diff,
    np.where: lambda condition, x, y: select.where(np.not_equal(condition, 0), x, y),
    np.clip: _clip,
    np.dot: _dot,
    np.inner: lambda a, b: _dot(a, np.transpose(b)),
    np.outer: lambda a, b: np.reshape(a, (-1, 1)) * np.reshape(b, -1),
    np.einsum: lambda equation, *xs: algebra.einsum(
        *xs, equation=algebra.spell_out(equation, list(map(np.ndim, xs)))
    ),
    np.trace: lambda a, offset=0: np.diagonal(a, offset).sum(-1),
    np.diag: _diag,
    np.tril: lambda m, k=0: m.tril(k),
    np.triu: lambda m, k=0: m.triu(k),
    np.polyval: lambda p, x: functools.reduce(lambda y, c: y * x + c, p, np.zeros_like(x)),
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: algebra.solve(a, np.eye(a.shape[-1], dtype=a.dtype)),
    np.copy: lambda a: a.clone(),
    np.sort: lambda a, axis=-1: np.take_along_axis(a, np.argsort(a, axis), axis),
    np.broadcast_to: lambda array, shape: array.expand(shape),
    np.transpose: lambda a, axes=None: a.T if axes is None else a.permute(axes),
    np.swapaxes: lambda a, axis1, axis2: a.transpose(axis1, axis2),
    np.stack: lambda arrays, axis=0: shape.stack(
        *arrays, dim=to_dim("stack", axis, np.shape(arrays[0]), extra=1)
    ),
    np.append: lambda arr, values, axis=None: _joined(np.concatenate, [arr, values], axis),
    **_each(_like, np.zeros_like, np.ones_like, np.empty_like, np.full_like),
    **_each(_reshaped, np.reshape, np.ravel, np.squeeze, np.expand_dims),
    np.atleast_1d: lambda a: _reshaped(np.atleast_1d, a),
    np.atleast_2d: lambda a: _reshaped(np.atleast_2d, a),
    **_each(_rearranged, np.flip, np.roll, np.tile, np.repeat, np.take, np.diagonal),
    **_each(_rearranged, np.moveaxis, np.split, np.take_along_axis),
    **_each(_joined, np.concatenate, np.hstack, np.vstack, np.column_stack),
}

# These answer with booleans, indices or sizes, which have no gradient to lose.
QUESTIONS = {
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isinf),
    *(np.allclose, np.isclose, np.array_equal, np.any, np.all, np.nonzero, np.count_nonzero),
    *(np.argmax, np.argmin, np.argsort, np.logical_and, np.logical_or, np.logical_not),
}


def plain(tree: Any, read: Callable[[Any], Any] = np.asarray) -> Any:
    """`tree` with `read(tensor)` in place of each tensor in it."""
    return tree_map(lambda x: read(x) if isinstance(x, Traced) else x, tree)


def _fits(rule: Callable[..., Value], args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if isinstance(rule, Op):
        return not kwargs
    try:
        _signature(rule).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


_signature = functools.cache(inspect.signature)


def dispatch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Run a NumPy function whose arguments include tensors."""
    rule = DIFFERENTIABLE.get(function)
    if rule and _fits(rule, args, kwargs):
        return rule(*args, **kwargs)
    if function in QUESTIONS:
        args, kwargs = plain((args, kwargs), lambda x: x._read())
        return function(*args, **kwargs)

    def read(x: Any) -> Any:
        if x._is_live():
            within = getattr(getattr(function, "__self__", None), "__name__", None)
            name = ".".join(
                filter(None, [within or getattr(function, "__module__", ""), function.__name__])
            )
            how = f" with these arguments ({', '.join(kwargs) or 'too many'})" if rule else ""
            if "out" in kwargs:
                how = " into an existing array (write a = a + t for a += t)"
            raise TypeError(
                f"minigrad cannot differentiate {name}{how}. Build it from other "
                "ops or as an autograd.Function, or pass x.detach() if no gradient is needed."
            )
        return x.numpy()

    args, kwargs = plain((args, kwargs), read)
    return function(*args, **kwargs)
