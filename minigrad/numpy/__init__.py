"""NumPy's side: its functions on tensors, and the array that a transform passes in."""

import functools

# Importing a module adds its rules.
from minigrad.numpy import array, dispatch, entries, functions, linalg, ufuncs  # noqa: F401
from minigrad.numpy.matrix import as_matrix
from minigrad.tensors.methods.exits import Exits

array.NDArray._dispatch = staticmethod(dispatch.dispatch)
array.NDArray._as_matrix = staticmethod(as_matrix)
Exits._dispatch = staticmethod(functools.partial(dispatch.dispatch, as_tensors=True))
