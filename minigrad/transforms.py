"""Derivatives of plain functions, as in JAX: arrays in, arrays out.

A function computes under a transform what it computes without one. So an argument that came as an
array or a number reaches it with NumPy's meanings, and one that came as a tensor with PyTorch's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from minigrad.engine.mode import enable_grad
from minigrad.numpy.trace import Argnums, Trace
from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor
from minigrad.tensors.creation import ones_like, zeros
from minigrad.tensors.functions import stack
from minigrad.trees import refill, tree_map

__all__ = [
    "elementwise_grad", "grad", "hessian", "hvp", "jacobian", "jvp", "value_and_grad", "vjp",
]  # fmt: skip

Function: TypeAlias = Callable[..., Any]


def _gradient(trace: Trace) -> Any:
    y = trace.output
    if not isinstance(y, Tensor) or y.numel() != 1:
        found = f"shape {tuple(y.shape)}" if isinstance(y, Tensor) else f"a {type(y).__name__}"
        raise ShapeError(
            f"grad needs a function that returns one number, not {found}. "
            "Sum the result, use jacobian, or pass has_aux=True for (number, anything else)."
        )
    return trace.results(trace.pull([(y, None)], trace.inputs))


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the value of scalar `f`, and its gradient in argument `argnums`.

    With `has_aux`, `f` returns `(value, aux)`, and the new function `((value, aux), gradient)`.
    """

    @functools.wraps(f)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = Trace(f, argnums, args, kwargs, has_aux)
        return trace.with_aux(trace.result(trace.output)), _gradient(trace)

    return both


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of scalar `f`; with `has_aux`, `(gradient, aux)`."""

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(f, argnums, args, kwargs, has_aux)
        return trace.with_aux(_gradient(trace))

    return gradient


def elementwise_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the gradient of `sum(f)`: the slopes, if `f` is elementwise."""

    @functools.wraps(f)
    def slopes(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(f, argnums, args, kwargs)
        return trace.results(trace.pull([(y, ones_like(y)) for y in trace.outputs], trace.inputs))

    return slopes


@enable_grad()
def _jacobian(trace: Trace, y: Tensor) -> Any:
    xs = trace.inputs
    flat, size = y.reshape(-1), sum(x.numel() for x in xs)
    if not y.requires_grad or not y.numel() or not size:
        return trace.results(zeros(y.shape + x.shape, dtype=x.dtype) for x in xs)
    # A pass gives a row. But the pass is linear in its upstream gradient, so a pass through it
    # gives a column. That takes second derivatives, which a user's op may not have.
    if size + 1 < y.numel() and not any(n.op and n.op.kind == "user" for n in trace.nodes):
        v, pulled = trace.linearized([flat])
        columns = [[trace.pull([(entry, None)], v)[0] for entry in g.reshape(-1)] for g in pulled]
        blocks = [stack(c, 1) if c else zeros(len(flat), 0) for c in columns]
    else:
        rows = [trace.pull([(entry, None)], xs) for entry in flat]
        blocks = [stack(parts) for parts in zip(*rows)]
    return trace.results(b.reshape(y.shape + x.shape).to(x.dtype) for b, x in zip(blocks, xs))


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the Jacobian of `f`, of shape `f(x).shape + x.shape`."""

    @functools.wraps(f)
    def matrix(*args: Any, **kwargs: Any) -> Any:
        trace = Trace(f, argnums, args, kwargs, has_aux)
        return trace.with_aux(tree_map(functools.partial(_jacobian, trace), trace.output))

    return matrix


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the second derivatives of `f`."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and a function from a cotangent `v` to `v @ J` for each of `primals`."""
    trace = Trace(f, range(len(primals)), primals, {}, has_aux)

    def pullback(cotangent: Any) -> Any:
        vectors = trace.vectors([cotangent], [trace.output], "cotangent")
        return trace.results(trace.pull(zip(trace.outputs, vectors), trace.inputs))

    value, aux = tree_map(trace.result, (trace.output, trace.aux))
    return (value, pullback, aux) if has_aux else (value, pullback)


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`f(*primals)`, and its slope `J @ tangents`. It takes two backward passes."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of arguments and one of tangents: jvp(f, (x,), (v,))")
    trace = Trace(f, range(len(primals)), primals, {}, has_aux)
    vectors = trace.vectors(tangents, trace.arguments, "tangents")
    cotangents, pulled = trace.linearized(trace.outputs)
    slopes = refill(trace.output, trace.pull(zip(pulled, vectors), cotangents))
    return tree_map(trace.result, (trace.output, slopes, trace.aux)[: 2 + has_aux])


def hvp(f: Function) -> Function:
    """A function of `(x, v, *args)` that returns `H @ v`, as SciPy's `hessp` wants it."""

    @functools.wraps(f)
    def product(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        trace = Trace(grad(f), 0, (x, *args), kwargs)
        vectors = trace.vectors([v], [trace.arguments], "vector")
        return trace.results(trace.pull(zip(trace.outputs, vectors), trace.inputs))

    return product
