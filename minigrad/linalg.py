"""Linear algebra."""

from minigrad.engine.forward import apply
from minigrad.ops import algebra
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor, as_tensor


def solve(A: Value, B: Value) -> Tensor:
    """The `X` with `A @ X == B`, where `B` holds vectors or matrices."""
    a, b = as_tensor(A), as_tensor(B)
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        return apply(algebra.solve, a, b.unsqueeze(-1)).squeeze(-1)
    return apply(algebra.solve, a, b)
