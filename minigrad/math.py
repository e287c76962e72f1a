"""Python's `math`, whose smooth functions keep the gradient under a transform.

Write `from minigrad import math` or `from minigrad.math import exp`. On plain numbers each function
is `math`'s own, and so is every other name.

>>> from minigrad import math
>>> print(mg.grad(math.sqrt)(4.0))
0.25
"""

import functools
import importlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.arrays.array import PLAIN_NUMBERS, Float, asarray, is_traced
from minigrad.arrays.base import NDArray, to_numpy
from minigrad.arrays.namespace import rest_of
from minigrad.ops import erf as _erf
from minigrad.ops.op import quietly


def _with_rule(function: Any, rule: Any) -> Any:
    """A function of `math` that runs `rule` on traced values. A yes-or-no function needs none."""

    @functools.wraps(function, ["__name__", "__qualname__", "__doc__"])
    def call(*args: Any, **kwargs: Any) -> Any:
        if PLAIN_NUMBERS.issuperset(map(type, args)):
            return function(*args, **kwargs)
        args = tuple(list(x) if isinstance(x, Iterator) else x for x in args)
        if rule is None or not is_traced(args, NDArray):
            return function(*(args if rule else to_numpy(args)), **kwargs)
        out = asarray(quietly(rule, *[asarray(x, float) for x in args]))
        if out.ndim or not np.isfinite(out):
            function(*to_numpy(args))  # which raises where NumPy does not, as for the root of -1
        return Float(out.tensor.reshape(()) if out.ndim else out.tensor)

    return call


def _fsum(x: Any) -> Any:
    """The exactly rounded sum, with the gradient of a sum."""
    total = np.sum(x)
    return total - total.plain() + math.fsum(x.plain()) if np.isfinite(total) else total


_UFUNCS = (
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "copysign", "cos", "cosh",
    "degrees", "exp", "exp2", "expm1", "fabs", "fmod", "log10", "log1p", "log2", "pow", "radians",
    "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip
_RULES: dict[str, Any] = {
    **{name: getattr(np, name) for name in _UFUNCS},
    **dict.fromkeys(["isclose", "isfinite", "isinf", "isnan"]),
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "hypot": lambda *xs: np.linalg.norm(asarray(xs)),
    "dist": lambda p, q: np.linalg.norm(p - q),
    "fsum": _fsum,
    "ldexp": lambda x, i: x * 2**i,
    "erf": _erf.erf,
    "erfc": _erf.erfc,
    "gamma": lambda x: importlib.import_module("scipy.special").gamma(x),
    "lgamma": lambda x: importlib.import_module("scipy.special").gammaln(x),
}
globals().update({name: _with_rule(getattr(math, name), rule) for name, rule in _RULES.items()})
__all__, __getattr__, __dir__ = rest_of(math)
