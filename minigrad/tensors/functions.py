"""Ops as functions: `exp(x)` for `x.exp()`, and those that take several tensors."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from minigrad.engine.forward import apply
from minigrad.ops import algebra, select, shape
from minigrad.ops.op import Op, Value
from minigrad.tensors.arguments import to_dim, to_mask
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.methods.elementwise import Elementwise
from minigrad.tensors.methods.indexing import Indexing
from minigrad.tensors.methods.products import Products, cdist
from minigrad.tensors.methods.reductions import Reductions
from minigrad.tensors.methods.shapes import Shapes
from minigrad.tensors.methods.sorting import Sorting

__all__ = [
    "atleast_1d", "atleast_2d", "cat", "cdist", "column_stack",
    "concat", "concatenate", "einsum", "hstack", "is_tensor", "meshgrid", "stack",
    "vstack", "where",
]  # fmt: skip

R = TypeVar("R")

_METHODS_ONLY = {
    *("dim", "expand", "expand_as", "ndimension", "nelement", "repeat", "reshape_as", "size"),
    *("unfold", "view", "view_as", "where"),
}


def as_function(method: Callable[..., R]) -> Callable[..., R]:
    """A method as a function, which takes `out`, and an array or a number for the tensor."""

    @functools.wraps(method)
    def function(input: Value, *args: Any, out: Any = None, **kwargs: Any) -> R:
        other = args[0] if args and isinstance(input, int | float) else None
        # A number takes the type of the float tensor that it meets.
        dtype = other.dtype if isinstance(other, Tensor) and other.dtype.kind == "f" else None
        if out is None:
            return method(as_tensor(input, dtype), *args, **kwargs)
        with LOCK:
            return out._become(method(as_tensor(input, dtype), *args, **kwargs))  # type: ignore[no-any-return]

    return function


FROM_METHODS = {
    name: as_function(method)
    for family in (Elementwise, Reductions, Shapes, Indexing, Sorting, Products)
    for name, method in vars(family).items()
    if inspect.isfunction(method) and name.strip("_") == name and name not in _METHODS_ONLY
}
"""`exp(x)` for `x.exp()`, and so on for every method of these families."""


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def where(condition: Value, input: Value = None, other: Value = None) -> Any:
    """`input` where `condition` holds, and `other` elsewhere; with neither, its indices."""
    if input is None and other is None:
        return as_tensor(condition).nonzero(as_tuple=True)
    return apply(select.where, as_tensor(to_mask("where", condition)), input, other)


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


def einsum(equation: str, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as `"ij,jk->ik"`."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    xs = list(map(as_tensor, operands))
    if all(x.dtype.kind == "b" for x in xs):  # NumPy would add booleans as `or`
        xs = [x.long() for x in xs]
    equation = algebra.spell_out(equation, list(map(np.ndim, xs)))
    return apply(algebra.einsum, *xs, equation=equation)
