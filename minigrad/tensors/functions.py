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
from minigrad.tensors.elementwise import Elementwise
from minigrad.tensors.reductions import Reductions
from minigrad.tensors.shapes import Shapes

__all__ = ["cat", "einsum", "stack", "where"]

R = TypeVar("R")

_METHODS_ONLY = {"dim", "expand", "size", "view", "view_as", "where"}


def as_function(method: Callable[..., R]) -> Callable[..., R]:
    """A method as a function, whose first argument may be an array or a number too."""

    @functools.wraps(method)
    def function(input: Value, *args: Any, **kwargs: Any) -> R:
        other = args[0] if args and isinstance(input, int | float) else None
        # A number takes the type of the float tensor that it meets.
        dtype = other.dtype if isinstance(other, Tensor) and other.dtype.kind == "f" else None
        return method(as_tensor(input, dtype), *args, **kwargs)

    return function


FROM_METHODS = {
    name: as_function(method)
    for family in (Elementwise, Reductions, Shapes)
    for name, method in vars(family).items()
    if inspect.isfunction(method) and not name.startswith("_") and name not in _METHODS_ONLY
}
"""`exp(x)` for `x.exp()`, and so on for every method of these families."""


def where(condition: Value, input: Value, other: Value) -> Tensor:
    """`input` where `condition` holds, and `other` elsewhere. The rest adds no gradient."""
    mask = as_tensor(to_mask("where", condition))
    return apply(select.where, mask, input, other)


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


def einsum(equation: str, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as `"ij,jk->ik"`."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    xs = list(map(as_tensor, operands))
    if all(x.dtype.kind == "b" for x in xs):  # NumPy would add booleans as `or`
        xs = [x.long() for x in xs]
    equation = algebra.spell_out(equation, list(map(np.ndim, xs)))
    return apply(algebra.einsum, *xs, equation=equation)
