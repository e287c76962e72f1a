"""Python's `float`, `type`, `hasattr` and `math`, for values with a gradient."""

import importlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.numpy.array import PLAIN_NUMBERS, Float, NDArray, Scalar, asarray, is_traced
from minigrad.numpy.dispatch import to_numpy
from minigrad.numpy.guards import caller
from minigrad.numpy.proxies import original
from minigrad.ops import erf
from minigrad.trees import leaves


def _has_gradient(x: Any) -> bool:
    return isinstance(x, NDArray) and x._is_live()


def type_of(x: Any, *more: Any, **options: Any) -> Any:
    """`type`, as it answers without a transform."""
    found = x.plain_type() if isinstance(x, NDArray) else type(original(x), *more, **options)
    # Where `float` is a proxy, so must the answer be, or `type(x) is float` would fail.
    return caller().get("float", float) if found is float else found


def has_attribute(x: Any, name: str) -> bool:
    """`hasattr`, as it answers without a transform for what a class has."""
    return hasattr(x.plain_type() if isinstance(x, Scalar) else x, name)


def to_float(x: Any = 0.0, /) -> Any:
    """`float`."""
    x = asarray(x) if isinstance(x, np.ndarray) and is_traced(x) else x
    if not _has_gradient(x):
        return float(x)
    if isinstance(x, Scalar):
        return Float(x.tensor.double())
    float(np.zeros(x.shape))  # NumPy decides which shapes make one number
    return x.item()


def to_numpy_float(cls: Any, *args: Any) -> Any:
    """`np.float64` or `np.float32`."""
    return asarray(*args).astype(cls, copy=False)[()] if is_traced(args) else cls(*args)


def call_math(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of `math`'s functions, or its rule if a gradient is at stake."""
    if not kwargs and PLAIN_NUMBERS.issuperset(map(type, args)):
        return function(*args)
    args = tuple(list(x) if isinstance(x, Iterator) else x for x in args)
    if not any(map(_has_gradient, leaves([args, kwargs]))):
        return function(*args, **kwargs)
    if not (rule := MATH[function.__name__]):
        return function(*to_numpy(args), **to_numpy(kwargs))
    out = asarray(rule(*[asarray(x, float) for x in args]))
    if out.ndim or not np.isfinite(out):
        function(*to_numpy(args))  # which raises where NumPy does not, as for the root of -1
    return Float(out.reshape(()).tensor if out.ndim else out.tensor)


def _fsum(x: Any) -> Any:
    """The exactly rounded sum, with the gradient of a sum."""
    total = np.sum(x)
    return total - total.detach().item() + math.fsum(to_numpy(x)) if np.isfinite(total) else total


def _from_scipy(name: str) -> Any:
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(x)


_UFUNCS = {
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "copysign", "cos", "cosh",
    "degrees", "exp", "exp2", "expm1", "fabs", "fmod", "log10", "log1p", "log2", "pow", "radians",
    "sin", "sinh", "sqrt", "tan", "tanh",
}  # fmt: skip
MATH: dict[str, Any] = {
    **{name: getattr(np, name) for name in _UFUNCS},
    **dict.fromkeys(["isclose", "isfinite", "isinf", "isnan"]),
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "hypot": lambda *xs: np.linalg.norm(asarray(xs)),
    "dist": lambda p, q: np.linalg.norm(p - q),
    "fsum": _fsum,
    "ldexp": lambda x, i: x * 2**i,
    "erf": erf.erf,
    "erfc": erf.erfc,
    "gamma": _from_scipy("gamma"),
    "lgamma": _from_scipy("gammaln"),
}
"""The rules by name. Those that answer yes or no need none."""
