"""Jacobians, Hessians and their products at a point, in PyTorch's spelling."""

from collections.abc import Callable
from typing import Any

from minigrad.autograd.gradients import grad
from minigrad.engine.mode import enable_grad
from minigrad.exports import export
from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor
from minigrad.tensors.creation import ones_like, zeros_like
from minigrad.tensors.functions import stack


def _each(function: Callable[[Any], Any], x: Any) -> Any:
    return tuple(map(function, x)) if isinstance(x, tuple) else function(x)


def _as_tuple(x: Any) -> tuple[Any, ...]:
    return x if isinstance(x, tuple) else (x,)


def _blocks(y: Tensor, inputs: Any, create_graph: bool, strict: bool) -> Any:
    """The Jacobian of one output for each input, by one backward pass for each of its entries."""
    xs = _as_tuple(inputs)
    if y.numel():
        rows = [_pull(n, xs, None, create_graph, strict) for n in y.ravel()]
        blocks = [stack(parts).reshape(y.shape + x.shape) for x, parts in zip(xs, zip(*rows))]
    else:
        blocks = [x.new_zeros(y.shape + x.shape) for x in xs]
    return tuple(blocks) if isinstance(inputs, tuple) else blocks[0]


def _own(inputs: Any, create_graph: bool) -> Any:
    """Tensors with nodes of their own, so that one that is given twice counts as two."""

    def own(x: Tensor) -> Tensor:
        return x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()

    return _each(own, inputs)


def _pull(ys: Any, xs: Any, v: Any, create_graph: bool, strict: bool) -> Any:
    """`v @ J`, nested as `xs` is. An output with no graph adds zeros."""
    vs = [None] * len(_as_tuple(ys)) if v is None else _as_tuple(v)
    pairs = [(y, u) for y, u in zip(_as_tuple(ys), vs, strict=True) if y.requires_grad or strict]
    if not pairs:
        return _each(zeros_like, xs)
    outputs, upstream = zip(*pairs)
    found = grad(outputs, xs, upstream, True, create_graph, materialize_grads=not strict)
    return found if isinstance(xs, tuple) else found[0]


@enable_grad()
def vjp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and `v @ J` for each input, where `v` has the shapes of the outputs."""
    ys = func(*_as_tuple(xs := _own(inputs, create_graph)))
    return ys if create_graph else _each(Tensor.detach, ys), _pull(ys, xs, v, create_graph, strict)


@enable_grad()
def jvp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and `J @ v` for each output, where `v` has the shapes of the inputs."""
    ys = func(*_as_tuple(xs := _own(inputs, create_graph)))
    # `u @ J` is linear in `u`, so a backward pass through it gives `J @ v`.
    us = _each(lambda y: ones_like(y, requires_grad=True), ys)
    product = _pull(_pull(ys, xs, us, True, strict), us, v, create_graph, strict)
    return ys if create_graph else _each(Tensor.detach, ys), product


@enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """The derivative of each output of `func(*inputs)` with respect to each input.

    A block has the shape `output.shape + input.shape`, and a tuple of outputs or of inputs gives
    a tuple of blocks. With `strict`, an output that does not depend on an input is an error.
    """
    inputs = _own(inputs, create_graph)
    return _each(lambda y: _blocks(y, inputs, create_graph, strict), func(*_as_tuple(inputs)))


def hessian(
    func: Callable[..., Tensor],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """The second derivatives of a function that returns one number, laid out as by `jacobian`."""

    def gradient(*xs: Tensor) -> Any:
        y = func(*xs)
        if y.numel() != 1:
            raise ShapeError(f"hessian needs a function that returns one number, not {y.shape}")
        return _blocks(y.reshape(()), xs if isinstance(inputs, tuple) else xs[0], True, strict)

    return jacobian(gradient, inputs, create_graph, strict)


export(__name__)
