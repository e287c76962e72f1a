"""NumPy's side: its functions on tensors, and the array that a transform passes in."""

import functools

from minigrad.numpy_api import (
    array,
    dispatch,
    entries,
    functions,
    linalg,
    shapes,
    statistics,
    ufuncs,
)
from minigrad.tensors.exits import Exits

__all__ = [
    "entries",
    "functions",
    "linalg",
    "shapes",
    "statistics",
    "ufuncs",
]  # each adds its rules

array.NDArray._dispatch = staticmethod(dispatch.dispatch)
Exits._dispatch = staticmethod(functools.partial(dispatch.dispatch, as_tensors=True))
