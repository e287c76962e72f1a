"""Derivatives of plain functions, as in JAX: arrays in, arrays out.

A function computes under a transform what it computes without one. So an argument that came as an
array or a number reaches it with NumPy's meanings, and one that came as a tensor with PyTorch's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from minigrad.arrays.calls import Argnums, DifferentiatedCall
from minigrad.tensors import ShapeError, Tensor, enable_grad, ones_like, stack, zeros
from minigrad.trees import refill, tree_map

__all__ = [
    "elementwise_grad", "grad", "hessian", "hvp", "jacobian", "jvp", "value_and_grad", "vjp",
]  # fmt: skip

Function: TypeAlias = Callable[..., Any]


def _transform(f: Function, argnums: Argnums, has_aux: bool, derive: Function) -> Function:
    """A function that calls `f` with recording on, and then works out derivatives of that call."""
    if not callable(f):
        fix = "For a tensor, write loss.backward() or mg.autograd.grad(loss, w)."
        raise TypeError(f"a transform takes a function, not a {type(f).__name__}. {fix}")

    @functools.wraps(f)
    def derivative(*args: Any, **kwargs: Any) -> Any:
        return derive(DifferentiatedCall(f, argnums, args, kwargs, has_aux))

    return derivative


def _pulled(call: DifferentiatedCall, cotangents: Sequence[Any]) -> Any:
    """The vector-Jacobian product, with a vector for each output."""
    return call.results(call.pull(zip(call.outputs, cotangents), call.inputs))


def _gradient(call: DifferentiatedCall) -> Any:
    y = call.output
    if not isinstance(y, Tensor) or y.numel() != 1:
        found = f"shape {tuple(y.shape)}" if isinstance(y, Tensor) else f"a {type(y).__name__}"
        raise ShapeError(
            f"grad needs a function that returns one number, not {found}. "
            "Sum the result, use jacobian, or pass has_aux=True for (number, anything else)."
        )
    return _pulled(call, [None])


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns `f(*args)` and its gradient, as SciPy's `jac=True` wants them.

    The arguments are those of `grad`. With `has_aux`, the result is `((value, aux), gradient)`.

    >>> value, gradient = mg.value_and_grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
    >>> print(value, gradient)
    5.0 [2. 4.]
    """
    return _transform(f, argnums, has_aux, lambda c: (c.with_aux(c.result(c.output)), _gradient(c)))


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of `f`, which must return one number.

    The gradient is by the argument at position `argnums`, or by several if that is a tuple. It has
    the shape and the nesting of that argument: a number, an array, a tensor, or a dict, list or
    tuple of them. With `has_aux`, `f` returns `(value, aux)`, and the result is `(gradient, aux)`.

    >>> mg.grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
    array([2., 4.])
    >>> print(mg.grad(mg.grad(lambda x: x**3))(2.0))
    12.0
    """
    return _transform(f, argnums, has_aux, lambda call: call.with_aux(_gradient(call)))


def elementwise_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the gradient of `sum(f(x))`, in the shape of `x`.

    If `f` works entry by entry, that is its derivative at each entry, as for a plot.

    >>> mg.elementwise_grad(np.square)(np.array([1.0, 2.0, 3.0]))
    array([2., 4., 6.])
    """
    return _transform(f, argnums, False, lambda c: _pulled(c, list(map(ones_like, c.outputs))))


@enable_grad()
def _jacobian(call: DifferentiatedCall, y: Tensor) -> Any:
    xs = call.inputs
    flat, size = y.reshape(-1), sum(x.numel() for x in xs)
    if not y.requires_grad or not y.numel() or not size:
        return call.results(zeros(y.shape + x.shape, dtype=x.dtype) for x in xs)
    # A pass gives a row. But the pass is linear in its upstream gradient, so a pass through it
    # gives a column. That takes second derivatives, which a user's op may not have.
    if size + 1 < y.numel() and not any(n.op and n.op.kind == "user" for n in call.nodes):
        v, pulled = call.linearized([flat])
        columns = [[call.pull([(entry, None)], v)[0] for entry in g.reshape(-1)] for g in pulled]
        blocks = [stack(c, 1) if c else zeros(len(flat), 0) for c in columns]
    else:
        rows = [call.pull([(entry, None)], xs) for entry in flat]
        blocks = [stack(parts) for parts in zip(*rows)]
    return call.results(b.reshape(y.shape + x.shape).to(x.dtype) for b, x in zip(blocks, xs))


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the Jacobian of `f`, of shape `f(x).shape + x.shape`.

    `J[i, j]` is the derivative of `f(x)[i]` by `x[j]`. It takes one backward pass per output or
    one per input, whichever are fewer. The arguments are those of `grad`.

    >>> mg.jacobian(lambda x: x[0] * x)(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    """
    return _transform(
        f, argnums, has_aux, lambda c: c.with_aux(tree_map(lambda y: _jacobian(c, y), c.output))
    )


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the second derivatives of `f`, of shape `x.shape + x.shape`.

    `H[i, j]` is the derivative of `f(x)` by `x[i]` and `x[j]`. If `f` returns an array, its shape
    comes first. The arguments are those of `grad`.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and a function that gives the vector-Jacobian product `v @ J`.

    `v` has the shape of the result. That function returns a tuple with one product for each of
    `primals`, in its shape. With `has_aux`, `f` returns `(result, aux)`, and `aux` comes third.

    >>> y, pullback = mg.vjp(np.square, np.array([1.0, 2.0]))
    >>> pullback(np.array([1.0, 10.0]))
    (array([ 2., 40.]),)
    """
    call = DifferentiatedCall(f, range(len(primals)), primals, {}, has_aux)

    def pullback(cotangent: Any) -> Any:
        return _pulled(call, call.vectors([cotangent], [call.output], "cotangent"))

    value, aux = tree_map(call.result, (call.output, call.aux))
    return (value, pullback, aux) if has_aux else (value, pullback)


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`f(*primals)`, and its directional derivative `J @ tangents`, in the shape of the result.

    `primals` is a tuple of arguments, and `tangents` one of directions with the same shapes. It
    takes two backward passes. With `has_aux`, `f` returns `(result, aux)`, and `aux` comes third.

    >>> mg.jvp(np.square, (np.array([1.0, 2.0]),), (np.array([1.0, 10.0]),))
    (array([1., 4.]), array([ 2., 40.]))
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of arguments and one of tangents: jvp(f, (x,), (v,))")
    call = DifferentiatedCall(f, range(len(primals)), primals, {}, has_aux)
    vectors = call.vectors(tangents, call.arguments, "tangents")
    cotangents, pulled = call.linearized(call.outputs)
    products = refill(call.output, call.pull(zip(pulled, vectors), cotangents))
    return tree_map(call.result, (call.output, products, call.aux)[: 2 + has_aux])


def hvp(f: Function) -> Function:
    """A function of `(x, v, *args)` that returns the Hessian-vector product `H @ v`.

    `v` and the result have the shape of `x`, and `H` is never formed. It suits SciPy's `hessp`.

    >>> mg.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 10.0]))
    array([  6., 120.])
    """

    @functools.wraps(f)
    def product(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        call = DifferentiatedCall(grad(f), 0, (x, *args), kwargs, False)
        return _pulled(call, call.vectors([v], [call.arguments], "vector"))

    return product
