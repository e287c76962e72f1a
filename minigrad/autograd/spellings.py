"""PyTorch's older spellings for making a leaf and for starting a backward pass."""

from typing import Any

from minigrad.autograd.gradients import _listed
from minigrad.engine.mode import enable_grad
from minigrad.tensors.core import Tensor
from minigrad.tensors.functions import cat

__all__ = ["Variable", "backward"]


def Variable(data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
    """`data.detach()`, as a new leaf. As in PyTorch, `volatile` no longer has any effect."""
    return data.detach().requires_grad_(requires_grad)


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Any = None,
) -> None:
    """`Tensor.backward` from several tensors, in one pass."""
    ys = _listed(tensors)
    upstreams = [None] * len(ys) if grad_tensors is None else _listed(grad_tensors)
    with enable_grad():
        seed = cat([y._seed(g).flatten() for y, g in zip(ys, upstreams, strict=True)])
        joined = cat([y.flatten() for y in ys])
    joined.backward(seed, retain_graph, create_graph, inputs)
