"""A backward pass that returns its gradients, and leaves `.grad` alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.core.backward import Gradients, arrays, default_watch, gradients
from minigrad.core.graph import settle
from minigrad.core.mode import enable_grad, quiet
from minigrad.core.tensors import Tensor, lift, wrap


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
    seeds: Gradients = {}
    for y, upstream in zip(ys, upstreams):
        seed = y._seed(upstream, create_graph)
        seeds[y._node] = seeds[y._node] + seed if y._node in seeds else seed
    wanted = {x._node for x in xs}
    grads = quiet().run(
        gradients,
        seeds,
        keep=wanted,
        prune=True,
        lift=lift if create_graph else None,
        watch=default_watch(),
    )

    results: list[Tensor | None] = []
    for i, x in enumerate(xs):
        g = grads.get(x._node)
        if g is None and materialize_grads:
            g = np.zeros(x.shape, x.dtype)
        elif g is None and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {i}. Pass the very tensor that they were "
                "computed from, or allow_unused=True to get None."
            )
        g = g.clone() if isinstance(g, Tensor) else g if g is None else wrap(g)
        results.append(g if g is None else g.to(x.dtype))
    if not (create_graph if retain_graph is None else retain_graph):
        crossed = {node for node in grads if any(parent in grads for parent in node.inputs)}
        grads = {node: g for node, g in grads.items() if node in crossed or not node.op}
        settle(arrays(grads) if create_graph else grads, retain=False)
        for root in crossed & seeds.keys():
            root.spent = True
    return tuple(results)
