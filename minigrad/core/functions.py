"""Ops as functions: `exp(x)` for `x.exp()`, and those that take several tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from minigrad.core.convert import to_dim, to_mask
from minigrad.core.tensors import Tensor, apply, as_tensor
from minigrad.ops import algebra, select, shape
from minigrad.ops.op import Op, Value

P = ParamSpec("P")
R = TypeVar("R")


def _function(method: Callable[Concatenate[Tensor, P], R]) -> Callable[Concatenate[Value, P], R]:
    @functools.wraps(method)
    def function(input: Value, *args: P.args, **kwargs: P.kwargs) -> R:
        other = args[0] if args and isinstance(input, int | float) else None
        # A number takes the type of the float tensor that it meets.
        dtype = other.dtype if isinstance(other, Tensor) and other.dtype.kind == "f" else None
        return method(as_tensor(input, dtype), *args, **kwargs)

    return function  # type: ignore[return-value]


add = _function(Tensor.__add__)
sub = _function(Tensor.__sub__)
mul = _function(Tensor.__mul__)
div = _function(Tensor.__truediv__)
neg = _function(Tensor.__neg__)
pow = _function(Tensor.pow)
square = _function(Tensor.square)
abs = _function(Tensor.__abs__)
sqrt = _function(Tensor.sqrt)
exp = _function(Tensor.exp)
expm1 = _function(Tensor.expm1)
log = _function(Tensor.log)
log1p = _function(Tensor.log1p)
sin = _function(Tensor.sin)
cos = _function(Tensor.cos)
tan = _function(Tensor.tan)
atan = _function(Tensor.atan)
tanh = _function(Tensor.tanh)
sigmoid = _function(Tensor.sigmoid)
relu = _function(Tensor.relu)
sign = _function(Tensor.sign)
clamp = _function(Tensor.clamp)
maximum = _function(Tensor.maximum)
minimum = _function(Tensor.minimum)
masked_fill = _function(Tensor.masked_fill)
isnan = _function(Tensor.isnan)
isfinite = _function(Tensor.isfinite)
eq = _function(Tensor.__eq__)
ne = _function(Tensor.__ne__)
lt = _function(Tensor.__lt__)
le = _function(Tensor.__le__)
gt = _function(Tensor.__gt__)
ge = _function(Tensor.__ge__)
allclose = _function(Tensor.allclose)
equal = _function(Tensor.equal)
sum = _function(Tensor.sum)
mean = _function(Tensor.mean)
prod = _function(Tensor.prod)
var = _function(Tensor.var)
std = _function(Tensor.std)
norm = _function(Tensor.norm)
max = _function(Tensor.max)
min = _function(Tensor.min)
argmax = _function(Tensor.argmax)
argmin = _function(Tensor.argmin)
any = _function(Tensor.any)
all = _function(Tensor.all)
cumsum = _function(Tensor.cumsum)
logsumexp = _function(Tensor.logsumexp)
softmax = _function(Tensor.softmax)
log_softmax = _function(Tensor.log_softmax)
clone = _function(Tensor.clone)
numel = _function(Tensor.numel)
reshape = _function(Tensor.reshape)
flatten = _function(Tensor.flatten)
squeeze = _function(Tensor.squeeze)
unsqueeze = _function(Tensor.unsqueeze)
transpose = _function(Tensor.transpose)
t = _function(Tensor.t)
permute = _function(Tensor.permute)
split = _function(Tensor.split)
chunk = _function(Tensor.chunk)
gather = _function(Tensor.gather)
tril = _function(Tensor.tril)
triu = _function(Tensor.triu)
matmul = _function(Tensor.matmul)
mm = _function(Tensor.mm)
dot = _function(Tensor.dot)


def where(condition: Value, input: Value, other: Value) -> Tensor:
    """`input` where `condition` holds, and `other` elsewhere. The rest adds no gradient."""
    mask = as_tensor(to_mask("where", condition))
    return apply(select.where, (mask, input, other))


def _join(op: Op, tensors: Sequence[Value], dim: int, axis: int | None) -> Tensor:
    if isinstance(tensors, Tensor) or not (parts := list(map(as_tensor, tensors))):
        raise TypeError(f"{op.name} takes a list of one or more tensors, as in {op.name}([a, b])")
    if op is shape.cat:  # PyTorch lets a loop start from `tensor([])`
        parts = [x for x in parts if x.shape != (0,) or x.requires_grad] or parts
    dim = to_dim(op.name, dim if axis is None else axis, parts[0].shape, extra=op is shape.stack)
    return apply(op, parts, {"dim": dim})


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
    if not [x for x in xs if x.dtype.kind != "b"]:  # NumPy would add booleans as `or`
        xs = [x.long() for x in xs]
    equation = algebra.spell_out(equation, list(map(np.ndim, xs)))
    return apply(algebra.einsum, xs, {"equation": equation})
