"""Jacobians and Hessians at a point, as in PyTorch. `minigrad.jacobian` is JAX's spelling."""

from collections.abc import Callable
from typing import Any

from minigrad.autograd.gradients import grad
from minigrad.engine.mode import enable_grad
from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor
from minigrad.tensors.functions import stack
from minigrad.tensors.missing import missing_from

__getattr__ = missing_from(__name__)


def _each(function: Callable[[Any], Any], x: Any) -> Any:
    return tuple(map(function, x)) if isinstance(x, tuple) else function(x)


def _as_tuple(x: Any) -> tuple[Any, ...]:
    return x if isinstance(x, tuple) else (x,)


def _blocks(y: Tensor, inputs: Any, create_graph: bool, strict: bool) -> Any:
    """The Jacobian of one output for each input, by one backward pass for each of its entries."""
    xs = _as_tuple(inputs)
    if y.numel() and (y.requires_grad or strict):
        rows = [
            grad(n, xs, None, True, create_graph, materialize_grads=not strict) for n in y.ravel()
        ]
        blocks = [stack(parts).reshape(y.shape + x.shape) for x, parts in zip(xs, zip(*rows))]
    else:
        blocks = [x.new_zeros(y.shape + x.shape) for x in xs]
    return tuple(blocks) if isinstance(inputs, tuple) else blocks[0]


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

    def own(x: Tensor) -> Tensor:
        return x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()

    inputs = _each(own, inputs)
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
