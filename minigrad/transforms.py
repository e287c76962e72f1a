"""Derivatives of plain functions, as in JAX: arrays in, arrays out."""

import functools
import numbers
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from minigrad import autograd
from minigrad.autograd.function import UserOp
from minigrad.engine.mode import enable_grad, is_grad_enabled
from minigrad.engine.node import ancestors
from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.creation import ones_like, zeros
from minigrad.tensors.functions import stack
from minigrad.trees import leaves, tree_map

__all__ = ["grad", "hessian", "jacobian", "value_and_grad"]

Argnums: TypeAlias = int | Sequence[int]

_inside = ContextVar("inside a transform", default=False)


def _float(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else x.double()


def _variable(x: Any) -> Tensor:
    # A node of its own keeps this derivative apart from an outer one in the same variable.
    if isinstance(x, Tensor):
        return x.clone() if x.requires_grad else _float(x).clone().requires_grad_()
    return Tensor(x, requires_grad=True)


def _variables(arg: Any) -> Any:
    """A list of numbers is one array. In any other nesting, each item is a variable."""
    parts = leaves(arg)
    numeric = all(isinstance(x, numbers.Real) for x in parts)
    flat = isinstance(arg, list | tuple) and not hasattr(arg, "_fields")
    if numeric and flat and not any(isinstance(x, dict) for x in arg):
        return _variable(arg)
    return tree_map(_variable, arg)


class _Trace:
    """One call of a function, with the chosen arguments as tensors that require grad."""

    def __init__(self, f: Callable[..., Any], argnums: Argnums, args: Any, kwargs: Any) -> None:
        positions = [argnums] if isinstance(argnums, int) else argnums
        if not all(-len(args) <= i < len(args) for i in positions):
            raise TypeError(f"argnums={argnums}, but {len(args)} argument(s) came by position")
        # Inside another transform, or given tensors, the result must stay differentiable.
        self.as_tensors = _inside.get() or any(
            isinstance(x, Tensor) for x in leaves((args, kwargs))
        )
        self.create_graph = self.as_tensors and is_grad_enabled()
        chosen = {i % len(args) for i in positions}
        args, token = list(args), _inside.set(True)
        try:
            with enable_grad():
                for i in chosen:
                    args[i] = _variables(args[i])
                self.tree = (
                    args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in positions)
                )
                self.inputs = leaves(self.tree)
                for i in chosen:  # the function gets copies: it may write to its arguments
                    args[i] = tree_map(Tensor.clone, args[i])
                self.output = f(*args, **kwargs)
        finally:
            _inside.reset(token)

    def pull(self, y: Tensor, xs: list[Tensor]) -> Sequence[Tensor]:
        """The gradients of a scalar, with zeros for what it does not depend on."""
        if not y.requires_grad:
            return [zeros(x.shape, dtype=x.dtype) for x in xs]
        return autograd.grad(y, xs, None, True, self.create_graph, materialize_grads=True)

    def result(self, x: Tensor) -> Any:
        if self.as_tensors:
            return x if self.create_graph else x.detach()
        return np.array(x._read(), order="C")[()]

    def results(self, per_input: Sequence[Tensor]) -> Any:
        remaining = iter(per_input)
        return tree_map(lambda _: self.result(next(remaining)), self.tree)

    @enable_grad()
    def jacobian(self, output: Any) -> Any:
        y, xs = as_tensor(output), self.inputs
        flat, size = y.reshape(-1), sum(x.numel() for x in xs)
        if not y.requires_grad or not y.numel() or not size:
            return self.results([zeros(y.shape + x.shape, dtype=x.dtype) for x in xs])
        # A pass gives a row. But the pass is linear in its upstream gradient, so a pass through
        # it gives a column. That takes second derivatives, which a user's op may not have.
        if size + 1 < y.numel() and not any(
            isinstance(n.op, UserOp) for n in ancestors(y._current_node())
        ):
            v = ones_like(flat, requires_grad=True)
            pulled = autograd.grad(flat, xs, v, create_graph=True, materialize_grads=True)
            columns = [[self.pull(entry, [v])[0] for entry in g.reshape(-1)] for g in pulled]
            blocks = [stack(c, 1) if c else zeros(len(v), 0) for c in columns]
        else:
            blocks = [stack(rows) for rows in zip(*[self.pull(entry, xs) for entry in flat])]
        return self.results([b.reshape(y.shape + x.shape).to(x.dtype) for b, x in zip(blocks, xs)])


def value_and_grad(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., tuple[Any, Any]]:
    """A function that returns the value of scalar `f`, and its gradient in argument `argnums`."""

    @functools.wraps(f)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = _Trace(f, argnums, args, kwargs)
        y = as_tensor(trace.output)
        if y.numel() != 1:
            raise ShapeError(
                f"grad needs a function that returns one number, not shape {y.shape}. "
                "Sum the result, or use jacobian."
            )
        return trace.result(y), trace.results(trace.pull(y, trace.inputs))

    return both


def grad(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that returns the gradient of scalar `f` in argument `argnums`."""
    both = value_and_grad(f, argnums)
    return functools.wraps(f)(lambda *args, **kwargs: both(*args, **kwargs)[1])


def jacobian(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that returns the Jacobian of `f`, of shape `f(x).shape + x.shape`."""

    @functools.wraps(f)
    def matrix(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(f, argnums, args, kwargs)
        return tree_map(trace.jacobian, trace.output)

    return matrix


def hessian(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that returns the second derivatives of `f`."""
    return jacobian(jacobian(f, argnums), argnums)
