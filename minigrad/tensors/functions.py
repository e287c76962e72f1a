"""Ops that are functions alone, most of them because they take several tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import algebra, shape
from minigrad.ops.op import Op, ShapeError, Value
from minigrad.ops.select import where as where_op
from minigrad.tensors.arguments import to_dim, to_mask
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.memory.storage import LOCK

__all__ = [
    "atleast_1d", "atleast_2d", "cartesian_prod", "cat", "cdist", "column_stack", "concat",
    "concatenate", "einsum", "hstack", "is_tensor", "meshgrid", "stack", "vstack", "where",
]  # fmt: skip


def as_function(method: Callable[..., Any]) -> Callable[..., Tensor]:
    """A method as a function, which takes `out`, and an array or a number for the tensor."""

    @functools.wraps(method)
    def function(input: Value, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        other = args[0] if args and isinstance(input, int | float) else None
        # A number takes the type of the float tensor that it meets.
        dtype = other.dtype if isinstance(other, Tensor) and other.dtype.kind == "f" else None
        if out is None:
            return method(as_tensor(input, dtype), *args, **kwargs)
        with LOCK:
            return out._become(method(as_tensor(input, dtype), *args, **kwargs))

    return function


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def where(condition: Value, input: Value = None, other: Value = None) -> Any:
    """`input` where `condition` holds, and `other` elsewhere; with neither, its indices."""
    if input is None and other is None:
        return as_tensor(condition).nonzero(as_tuple=True)
    return apply(where_op, as_tensor(to_mask("where", condition)), input, other)


def _join(op: Op, tensors: Sequence[Value], dim: int, axis: int | None) -> Tensor:
    if isinstance(tensors, Tensor) or not (parts := list(map(as_tensor, tensors))):
        raise TypeError(f"{op.name} takes a list of one or more tensors, as in {op.name}([a, b])")
    if op is shape.cat:  # PyTorch lets a loop start from `tensor([])`
        parts = [x for x in parts if x.shape != (0,) or x.requires_grad] or parts
    dim = to_dim(op.name, dim if axis is None else axis, parts[0].shape, extra=op is shape.stack)
    return apply(op, *parts, dim=dim)


def cat(tensors: Sequence[Value], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors along a dimension that they have."""
    return _join(shape.cat, tensors, dim, axis)


def stack(tensors: Sequence[Value], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    return _join(shape.stack, tensors, dim, axis)


concat = concatenate = cat


def atleast_1d(input: Tensor) -> Tensor:
    """A 0-d tensor as a vector, and any other as it is."""
    return input if input.ndim else input[None]


def atleast_2d(input: Tensor) -> Tensor:
    """A 0-d tensor or a vector as a matrix of one row, and any other as it is."""
    return input if input.ndim > 1 else atleast_1d(input)[None]


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or matrices side by side."""
    return cat(list(map(atleast_1d, tensors)), int(tensors[0].ndim > 1))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors or matrices as rows."""
    return cat(list(map(atleast_2d, tensors)))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors or matrices as columns."""
    return cat([x if x.ndim > 1 else atleast_1d(x)[:, None] for x in tensors], 1)


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Each vector spread along its own dimension of a grid. "xy" swaps the first two of those."""
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing is 'ij' or 'xy', not {indexing!r}")
    vectors = tensors[0] if isinstance(tensors[0], list | tuple) else tensors
    sizes = [x.numel() for x in vectors]
    grids = [x.reshape(-1, *[1] * len(sizes[i + 1 :])).expand(sizes) for i, x in enumerate(vectors)]
    return tuple(x.transpose(0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Each way to take one entry from every vector, as a row. One vector comes back as it is."""
    if any(x.ndim != 1 for x in tensors):
        raise ShapeError(f"cartesian_prod takes vectors, not {[x.shape for x in tensors]}")
    return tensors[0] if len(tensors) == 1 else stack(meshgrid(tensors), -1).flatten(0, -2)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The p-norm distance from each row of `x1` to each row of `x2`."""
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist takes rows of one length, not shapes {x1.shape} and {x2.shape}")
    # Differences are exact where a matrix product would cancel. In blocks they fit in memory.
    blocks = x1.split(2**20 // (x2.numel() + 1) + 1, -2)
    rows = [(block.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1) for block in blocks]
    return apply(shape.cat, *rows, dim=rows[0].ndim - 2)


def einsum(equation: str, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as `"ij,jk->ik"`."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    xs = list(map(as_tensor, operands))
    if all(x.dtype.kind == "b" for x in xs):  # NumPy would add booleans as `or`
        xs = [x.long() for x in xs]
    equation = algebra.spell_out(equation, list(map(np.ndim, xs)))
    return apply(algebra.einsum, *xs, equation=equation)
