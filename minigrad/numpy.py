"""NumPy, except that under a transform its new arrays of floats can hold values with a gradient.

`import minigrad.numpy as np` is for code that fills in arrays: `out = np.zeros(4); out[0] = x[0]`.
Outside a transform, and for every other name, it is NumPy itself.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy

from minigrad.numpy_api import array as _array
from minigrad.numpy_api.dispatch import dispatch as _dispatch
from minigrad.numpy_api.guards import in_transform as _in_transform

_MAKERS = {
    "arange", "array", "asanyarray", "asarray", "copy", "diag", "empty", "empty_like", "eye",
    "full", "full_like", "identity", "linspace", "ones", "ones_like", "repeat", "tile", "zeros",
    "zeros_like",
}  # fmt: skip


@functools.cache
def _traceable(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def make(*args: Any, **kwargs: Any) -> Any:
        if not _in_transform():
            return function(*args, **kwargs)
        if _array.is_traced([*args, *kwargs.values()]):
            lists = [isinstance(x, list | tuple) and _array.is_traced(x) for x in args]
            given = [_array.asarray(x) if is_list else x for x, is_list in zip(args, lists)]
            return _dispatch(function, given, kwargs)
        out = function(*args, **kwargs)
        if type(out) is not numpy.ndarray or out.dtype not in (numpy.float64, numpy.float32):
            return out
        is_view = any(isinstance(x, numpy.ndarray) and numpy.may_share_memory(x, out) for x in args)
        return out if is_view else _array.Array(_array.asarray(out).tensor)

    return make


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return _traceable(getattr(numpy, name)) if name in _MAKERS else getattr(numpy, name)
