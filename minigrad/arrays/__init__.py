"""NumPy's side: its functions on tensors, and the array that a transform passes in.

`base` and `array` define that array, `dispatch` runs a NumPy function by its rule, and `rules` has
the rules. `calls` is one call under a transform. `namespace` builds `minigrad.numpy`.
"""

from minigrad.arrays.array import Array, Float, Scalar, asarray, from_tensor, is_traced
from minigrad.arrays.base import NDArray, in_transform, to_numpy
from minigrad.arrays.dispatch import RULES, run_numpy
from minigrad.arrays.rules import entries, functions, linalg, ufuncs  # noqa: F401

__all__ = [
    "RULES", "Array", "Float", "NDArray", "Scalar", "asarray", "from_tensor", "in_transform",
    "is_traced", "run_numpy", "to_numpy",
]  # fmt: skip
