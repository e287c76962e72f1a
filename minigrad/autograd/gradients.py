"""Backward passes as functions: `grad` returns its gradients, and `backward` fills `.grad`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.engine.backward import chain_rule
from minigrad.engine.mode import enable_grad
from minigrad.engine.node import Node
from minigrad.engine.wrappers import leading_to, pruned
from minigrad.tensors.backward.passes import backpropagate
from minigrad.tensors.core import Tensor, wrap
from minigrad.tensors.functions import cat

__all__ = ["Variable", "backward", "grad"]


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor | np.ndarray) else list(tensors)


@enable_grad()
def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the sum of `outputs` with respect to each of `inputs`.

    An input that the outputs do not depend on is an error. It gives None with `allow_unused`,
    and zeros with `materialize_grads`.
    """
    if not only_inputs:
        raise TypeError("only_inputs=False is not supported: call backward() to fill .grad")
    ys, xs = _listed(outputs), _listed(inputs)
    upstreams = [None] * len(ys) if grad_outputs is None else _listed(grad_outputs)
    if not xs or not ys or len(upstreams) != len(ys):
        raise ValueError("grad needs outputs, inputs, and one of grad_outputs for each output")
    for i, x in enumerate(xs):
        if not isinstance(x, Tensor) or not x.requires_grad:
            raise RuntimeError(f"input {i} needs requires_grad=True, set before the forward pass")
    seeds: dict[Node, Tensor] = {}
    for y, upstream in zip(ys, upstreams):
        seed = y._seed(upstream)
        seeds[y._node] = seeds[y._node] + seed if y._node in seeds else seed
    wanted = {x._node for x in xs}
    done = backpropagate(seeds, wanted, pruned(chain_rule, leading_to(wanted, seeds)), create_graph)

    results: list[Tensor | None] = []
    for i, x in enumerate(xs):
        if (g := done.grads.get(x._node)) is not None:
            results.append(g.to(x.dtype, copy=True))
        elif materialize_grads:
            results.append(wrap(np.zeros(x.shape, x.dtype)))
        elif allow_unused:
            results.append(None)
        else:
            raise RuntimeError(
                f"the outputs do not depend on input {i}. Pass the very tensor that they were "
                "computed from, or allow_unused=True to get None."
            )
    if not (create_graph if retain_graph is None else retain_graph):
        done.finish(done.crossed(), retain_graph=False)
    return tuple(results)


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


def Variable(data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
    """`data.detach()`, as a new leaf. As in PyTorch, `volatile` no longer has any effect."""
    return data.detach().requires_grad_(requires_grad)
