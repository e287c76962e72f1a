"""Derivatives of plain functions, as in JAX: arrays in, arrays out.

A function computes under a transform what it computes without one. So an argument that came as an
array or a number reaches it as an `NDArray`, and one that came as a tensor as a tensor.
"""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad import autograd
from minigrad.autograd.function import UserOp
from minigrad.engine.mode import enable_grad, is_grad_enabled, no_grad
from minigrad.engine.node import Node, ancestors, leaf
from minigrad.numpy_api.array import (
    Array,
    Float,
    GraphCutError,
    NDArray,
    Scalar,
    asarray,
    from_tensor,
    in_transform,
)
from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor
from minigrad.tensors.creation import ones_like, zeros, zeros_like
from minigrad.tensors.functions import stack
from minigrad.trees import leaves, tree_map

__all__ = [
    "elementwise_grad", "grad", "hessian", "hvp", "jacobian", "jvp", "value_and_grad", "vjp",
]  # fmt: skip

Argnums: TypeAlias = int | Sequence[int]
Function: TypeAlias = Callable[..., Any]

_OBJECTS = (
    "Under a transform, np.array([a, b]) and np.asarray(x) give an array of objects, which is "
    "read-only in the second case and which some functions do not take. np.stack([a, b]), "
    "np.block([[a, b], [c, d]]), x.copy() and np.array(..., like=x) have no such limits."
)


def _packed(tree: Any) -> Any:
    """A list of numbers is one array. In any other nesting, each item stands alone."""
    is_list = isinstance(tree, list | tuple) and not hasattr(tree, "_fields")
    if is_list and all(isinstance(x, numbers.Real) for x in leaves(tree)):
        return tree if any(isinstance(x, dict) for x in tree) else asarray(tree)
    return tree


def _variable(x: Any) -> Tensor:
    """A tensor with a node of its own, which keeps this derivative apart from an outer one."""
    tensor = asarray(x).tensor
    variable = tensor.clone() if tensor.dtype.kind == "f" else tensor.double()
    if not variable.requires_grad:
        variable.requires_grad_()._current_node().note(variable=not isinstance(x, Tensor))
    return variable


def _retire(variables: list[Tensor]) -> None:
    """From now on, a value that depends on these alone counts as a constant."""
    for x in variables:
        if x.is_leaf:
            x._current_node().note(cut=True)


def _stand_in(x: Any, variable: Tensor) -> Any:
    """What the function gets for `x`. It is a copy, as the function may write to it."""
    if isinstance(x, Tensor):
        return variable.clone()
    if type(x) in (Float, float, int, bool):
        return Float(variable.clone())
    return (Scalar if np.isscalar(x) else Array)(variable.clone())


def _reaches(nodes: list[Node], arguments_count: bool) -> bool:
    """Whether a backward pass from these could reach a parameter, or an argument if that counts."""
    seen, todo = set(), list(nodes)
    while todo:
        node = todo.pop()
        if node.requires_grad and not (node.released or node in seen or "cut" in node.notes):
            if node.op is None and (arguments_count or not node.notes.get("variable")):
                return True
            seen.add(node)
            todo += node.inputs
    return False


class _Trace:
    """One call of a function, with the chosen arguments traced."""

    def __init__(
        self, f: Function, argnums: Argnums, args: Any, kwargs: Any, has_aux: bool = False
    ) -> None:
        positions = [argnums] if isinstance(argnums, int) else argnums
        if not all(-len(args) <= i < len(args) for i in positions):
            raise TypeError(f"argnums={argnums}, but {len(args)} argument(s) came by position")
        self.start, self.given, args = leaf(False), leaves((args, kwargs)), list(args)
        variables = {}
        with enable_grad():
            for i in {i % len(args) for i in positions}:
                arg = _packed(args[i])
                variables[i] = tree_map(_variable, arg)
                args[i] = _refill(arg, map(_stand_in, leaves(arg), leaves(variables[i])))
            chosen = tuple(variables[i % len(args)] for i in positions)
            self.tree = chosen[0] if isinstance(argnums, int) else chosen
            self.inputs: list[Tensor] = leaves(self.tree)
            output, self.aux = self._call(f, args, kwargs), None
            if has_aux:
                if not isinstance(output, tuple | list) or len(output) != 2:
                    raise TypeError("with has_aux=True the function must return (result, aux)")
                output, self.aux = output
            self.output = tree_map(lambda y: asarray(y).tensor, output)
        self.returned = leaves((output, self.aux))
        self.settle([])

    def _call(self, f: Function, args: Any, kwargs: Any) -> Any:
        token = in_transform.set(True)
        try:
            return f(*args, **kwargs)
        except (TypeError, ValueError, AttributeError) as error:
            if isinstance(error.__cause__, GraphCutError):  # NumPy hides it behind its own words
                raise error.__cause__.with_traceback(error.__traceback__) from None
            if any(word in str(error) for word in ("object", "'O'", "ufunc", "read-only")):
                error.add_note(_OBJECTS)
            raise
        finally:
            in_transform.reset(token)
            _retire(self.inputs)

    def settle(self, vectors: Sequence[Any]) -> None:
        """Decide what kind of thing the results are, now that these vectors go into them too."""
        given = [*self.given, *vectors]
        tensors = [x for x in (*self.returned, *vectors) if isinstance(x, Tensor)]
        roots = [
            x._current_node()
            for x in (*leaves(self.output), *vectors, *leaves(self.aux))
            if isinstance(x, Tensor | NDArray)
        ]
        self.nodes = ancestors(*roots, since=self.start)
        own = {x._current_node() for x in self.inputs if x.is_leaf}
        # What the results depend on, apart from this call's own variables.
        outside = [n for n in self.nodes if n.order > self.start.order or not (n.op or n in own)]
        outside += [x for n in self.nodes for x in n.inputs if x.order > self.start.order]
        outside = [n for n in outside if n.requires_grad and "cut" not in n.notes]
        nested = in_transform.get()
        self.create_graph = (
            is_grad_enabled() and bool(outside) and (nested or _reaches(outside, True))
        )
        self.as_tensors = any(isinstance(x, Tensor) for x in given) or (
            self.create_graph and (bool(tensors) or not nested) and _reaches(outside, False)
        )
        self.as_arrays = self.create_graph or any(isinstance(x, NDArray) for x in given)

    def pull(
        self,
        ys: Sequence[Tensor],
        xs: Sequence[Tensor],
        vectors: Any = None,
        create_graph: bool = False,
    ) -> Sequence[Tensor]:
        """The gradients of `sum(vectors * ys)`, with zeros for what it does not depend on."""
        pairs = [(y, v) for y, v in zip(ys, vectors or [None] * len(ys)) if y.requires_grad]
        if not pairs or not xs:
            return [zeros_like(x) for x in xs]
        ys, vectors = zip(*pairs)
        return autograd.grad(
            ys, xs, vectors, True, create_graph or self.create_graph, materialize_grads=True
        )

    def result(self, x: Any) -> Any:
        """A tensor as the caller gets it."""
        if isinstance(x, np.ndarray) and x.dtype == object:
            x = asarray(x) if all(isinstance(entry, numbers.Real) for entry in x.flat) else x
        if not isinstance(x, Tensor | NDArray):
            return x
        if not (self.as_tensors or self.as_arrays):
            return np.array(x._read(), order="C")[()]
        with enable_grad() if self.create_graph else no_grad():
            tensor = x.clone()
        return tensor if self.as_tensors else from_tensor(tensor)

    def results(self, per_input: Sequence[Tensor]) -> Any:
        """One result for each input, nested as the arguments were."""
        return _refill(self.tree, map(self.result, per_input))

    def vectors(self, tree: Any, like: Sequence[Tensor], what: str) -> list[Tensor]:
        """The tangents or cotangents in `tree`, once they are known to fit."""
        found = leaves(tree)
        self.settle(found)
        tensors = [asarray(v).tensor for v in found]
        if [v.shape for v in tensors] != [x.shape for x in like]:
            raise ShapeError(
                f"the {what} must have the shapes {[tuple(x.shape) for x in like]}, "
                f"not {[tuple(v.shape) for v in tensors]}"
            )
        return tensors

    @enable_grad()
    def jacobian(self, y: Tensor) -> Any:
        xs = self.inputs
        flat, size = y.reshape(-1), sum(x.numel() for x in xs)
        if not y.requires_grad or not y.numel() or not size:
            return self.results([zeros(y.shape + x.shape, dtype=x.dtype) for x in xs])
        # A pass gives a row. But the pass is linear in its upstream gradient, so a pass through
        # it gives a column. That takes second derivatives, which a user's op may not have.
        if size + 1 < y.numel() and not any(isinstance(n.op, UserOp) for n in self.nodes):
            v, pulled = self.linearized([flat])
            columns = [[self.pull([entry], v)[0] for entry in g.reshape(-1)] for g in pulled]
            blocks = [stack(c, 1) if c else zeros(len(flat), 0) for c in columns]
        else:
            blocks = [stack(rows) for rows in zip(*[self.pull([entry], xs) for entry in flat])]
        return self.results([b.reshape(y.shape + x.shape).to(x.dtype) for b, x in zip(blocks, xs)])

    @enable_grad()
    def linearized(self, ys: Sequence[Tensor]) -> tuple[list[Tensor], Sequence[Tensor]]:
        """A cotangent for each output, and the gradients as a recorded linear function of them."""
        cotangents = [_variable(np.ones(y.shape, y.dtype)) for y in ys]
        pulled = self.pull(ys, self.inputs, cotangents, create_graph=True)
        _retire(cotangents)
        return cotangents, pulled

    def scalar(self) -> Tensor:
        """The output, once it is known to be one number."""
        y = self.output if isinstance(self.output, Tensor) else asarray(self.output).tensor
        if y.numel() != 1:
            raise ShapeError(
                f"grad needs a function that returns one number, not shape {tuple(y.shape)}. "
                "Sum the result, or use jacobian."
            )
        return y  # type: ignore[no-any-return]

    def with_aux(self, result: Any, has_aux: bool) -> Any:
        """`(result, aux)` if that was asked for."""
        return (result, tree_map(self.result, self.aux)) if has_aux else result


def _refill(tree: Any, items: Any) -> Any:
    """The same nesting, with other items."""
    remaining = iter(items)
    return tree_map(lambda _: next(remaining), tree)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the value of scalar `f`, and its gradient in argument `argnums`.

    With `has_aux`, `f` returns `(value, aux)`, and the new function `((value, aux), gradient)`.
    """

    @functools.wraps(f)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = _Trace(f, argnums, args, kwargs, has_aux)
        y = trace.scalar()
        gradient = trace.results(trace.pull([y], trace.inputs))
        return trace.with_aux(trace.result(y), has_aux), gradient

    return both


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the gradient of scalar `f`; with `has_aux`, `(gradient, aux)`."""

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(f, argnums, args, kwargs, has_aux)
        return trace.with_aux(trace.results(trace.pull([trace.scalar()], trace.inputs)), has_aux)

    return gradient


def elementwise_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that returns the gradient of `sum(f)`: the slopes, if `f` is elementwise."""

    @functools.wraps(f)
    def slopes(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(f, argnums, args, kwargs)
        ys = leaves(trace.output)
        return trace.results(trace.pull(ys, trace.inputs, list(map(ones_like, ys))))

    return slopes


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the Jacobian of `f`, of shape `f(x).shape + x.shape`."""

    @functools.wraps(f)
    def matrix(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(f, argnums, args, kwargs, has_aux)
        return trace.with_aux(tree_map(trace.jacobian, trace.output), has_aux)

    return matrix


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns the second derivatives of `f`."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and a function from a cotangent `v` to `v @ J` for each of `primals`."""
    trace = _Trace(f, range(len(primals)), primals, {}, has_aux)
    ys = leaves(trace.output)

    def pullback(cotangent: Any) -> Any:
        packed = _packed(cotangent) if isinstance(trace.output, Tensor) else cotangent
        return trace.results(trace.pull(ys, trace.inputs, trace.vectors(packed, ys, "cotangents")))

    value, aux = tree_map(trace.result, (trace.output, trace.aux))
    return (value, pullback, aux) if has_aux else (value, pullback)


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`f(*primals)`, and its slope `J @ tangents`. It takes two backward passes."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of arguments and one of tangents: jvp(f, (x,), (v,))")
    trace = _Trace(f, range(len(primals)), primals, {}, has_aux)
    vectors = trace.vectors(list(map(_packed, tangents)), trace.inputs, "tangents")
    cotangents, pulled = trace.linearized(leaves(trace.output))
    slopes = _refill(trace.output, trace.pull(pulled, cotangents, vectors))
    return tree_map(trace.result, (trace.output, slopes, trace.aux)[: 2 + has_aux])


def hvp(f: Function) -> Function:
    """A function of `(x, v, *args)` that returns `H @ v`, as SciPy's `hessp` wants it."""

    @functools.wraps(f)
    def product(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        trace = _Trace(grad(f), 0, (x, *args), kwargs)
        vectors = trace.vectors(_packed(v), trace.inputs, "vectors")
        return trace.results(trace.pull(leaves(trace.output), trace.inputs, vectors))

    return product
