"""NumPy's side: its functions on tensors, and the array that a transform passes in."""

from minigrad.numpy.array import Array, Float, NDArray, Scalar, asarray, from_tensor, is_traced
from minigrad.numpy.dispatch import RULES, to_numpy
from minigrad.numpy.guards import in_transform

__all__ = [
    "RULES", "Array", "Float", "NDArray", "Scalar", "asarray", "from_tensor", "in_transform",
    "is_traced", "to_numpy",
]  # fmt: skip
