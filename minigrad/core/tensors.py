"""`Tensor`: an array and its node in the graph. Its many small methods are in the base classes."""

from __future__ import annotations

import builtins
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from minigrad.core.anomaly import check_forward
from minigrad.core.backward import arrays, default_watch, gradients
from minigrad.core.convert import (
    bool_,
    float32,
    float64,
    int64,
    narrow,
    to_array,
    to_dtype,
    to_operand,
)
from minigrad.core.elementwise import Elementwise
from minigrad.core.exits import Exits
from minigrad.core.graph import CARRIED, CONSTANT, FRESH, USED, ZEROED, Node, leaf, settle
from minigrad.core.mode import get_scope, is_detecting, is_recording, quiet
from minigrad.core.reductions import Reductions
from minigrad.core.shapes import Shapes
from minigrad.core.writes import Writes
from minigrad.ops import shape
from minigrad.ops.op import NO_ARGS, Args, Array, Op, ShapeError, Value

_new = object.__new__


def wrap(value: Array, node: Node = CONSTANT) -> Tensor:
    """A tensor around an array that nothing will ever write to."""
    tensor = _new(Tensor)
    tensor._value, tensor._node = value, node
    tensor._alias = tensor._grad = None
    return tensor


def apply(op: Op, inputs: Sequence[Value], args: Args = NO_ARGS) -> Tensor:
    """Run an op on the inputs' arrays, and record it if any of them needs a gradient."""
    values, nodes = [], []
    needed = whole = False
    for x in inputs:
        if isinstance(x, Tensor):
            value = x._value if x._alias is None else x._read()
            node = x._node
            if node.requires_grad:
                needed = op.differentiable
            elif value.dtype.kind != "f":
                whole = True
        else:
            value, node, whole = to_operand(x), CONSTANT, whole or type(x) not in (int, float)
        values.append(value)
        nodes.append(node)
    try:
        out = quiet().run(op.forward, *values, **args) if args else quiet().run(op.forward, *values)
    except (ValueError, IndexError) as error:
        raise op.explain(error, values) from None
    if whole:
        out = narrow(op, out, values, args)
    return _record(out, op, tuple(nodes), tuple(values), args, needed)


def _record(
    out: Array,
    op: Op,
    nodes: tuple[Node, ...],
    values: tuple[Array, ...],
    args: Args = NO_ARGS,
    needed: bool = True,
) -> Tensor:
    node = CONSTANT
    if needed and is_recording():
        node = Node(op, nodes, values, args, out, get_scope())
    if is_detecting():
        check_forward(op, out, values, node)
    return wrap(out, node)


# In a tiny model the loop in `apply` takes as long as the op. The next three skip it in the usual
# case: a differentiable op, an input that needs a gradient, and no doubt about the result's type.
# All else goes to `apply`, also an error, which is explained there.


def apply1(x: Tensor, op: Op) -> Tensor:
    """`apply(op, (x,))`, for an op that takes any shape."""
    if x._alias is None and x._node.requires_grad:
        return _record(quiet().run(op.forward, x._value), op, (x._node,), (x._value,))
    return apply(op, (x,))


def apply2(x: Tensor, op: Op, y: Value) -> Tensor:
    """`apply(op, (x, y))`."""
    a, left = x._value if x._alias is None else x._read(), x._node
    if type(y) is float or type(y) is int:
        b, right = y, CONSTANT
    elif isinstance(y, Tensor) and (a.dtype is float64 or a.dtype is y._value.dtype):
        b, right = y._value if y._alias is None else y._read(), y._node
    else:
        return apply(op, (x, y))
    if left.requires_grad or right.requires_grad:
        try:
            return _record(quiet().run(op.forward, a, b), op, (left, right), (a, b))
        except ValueError:
            pass
    return apply(op, (x, y))


def apply3(x: Value, op: Op, y: Value, z: Value) -> Tensor:
    """`apply(op, (x, y, z))`."""
    tensors = isinstance(x, Tensor) and isinstance(y, Tensor) and isinstance(z, Tensor)
    if tensors and x._alias is y._alias is z._alias is None and y._node.requires_grad:
        nodes, a, b, c = (x._node, y._node, z._node), x._value, y._value, z._value
        if a.dtype is b.dtype is c.dtype:
            try:
                return _record(quiet().run(op.forward, a, b, c), op, nodes, (a, b, c))
            except ValueError:
                pass
    return apply(op, (x, y, z))


def lift(value: Array, node: Node) -> Value:
    """One of a node's values as a tensor again, so that a rule run on it is recorded."""
    return wrap(value, node) if isinstance(value, np.ndarray | np.generic) else value


class Tensor(
    Elementwise["Tensor"], Reductions["Tensor"], Shapes["Tensor"], Writes["Tensor"], Exits["Tensor"]
):
    """An array that records the ops run on it, so that `backward` can find their gradients.

    `Tensor(data)` copies its data and holds floats; `tensor(data)` keeps integers and booleans.
    """

    __slots__ = ("__weakref__", "_grad")
    _grad: Value  # a bare array until someone asks for `.grad`: a training loop never does
    _wrap = staticmethod(wrap)
    _apply = staticmethod(apply)
    _apply1, _apply2 = apply1, apply2

    def __init__(
        self, data: Any, requires_grad: builtins.bool = False, name: str | None = None
    ) -> None:
        if not isinstance(requires_grad, builtins.bool | np.bool_):
            raise TypeError("Tensor takes data, not sizes: write zeros(4, 3) for Tensor(4, 3)")
        array = to_array(data)
        self._start(
            array if array.dtype.kind == "f" else array.astype(float64), requires_grad, name
        )

    def _start(self, array: Array, requires_grad: builtins.bool, name: str | None) -> Self:
        self._value, self._node = array, leaf(self, False)
        self._alias = self._grad = None
        self._node.name = name
        return self.requires_grad_(requires_grad)

    def backward(
        self,
        gradient: Value = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it came from.

        That spends the graph, unless `retain_graph`. With `create_graph` the pass is itself
        recorded, for higher derivatives.
        """
        seed = self._seed(gradient, create_graph)
        retain = create_graph if retain_graph is None else retain_graph
        quiet().run(self._backward, seed, retain, create_graph, default_watch())

    def _seed(self, gradient: Value, create_graph: builtins.bool) -> Value:
        """The gradient that a backward pass from here starts with."""
        if not self._trace().requires_grad:
            raise RuntimeError(
                "this tensor has no graph to go back through. Give an input requires_grad=True, "
                "and look for no_grad, .detach(), .item() or .data on the way from there. "
                "Under no_grad, update a weight with w -= step, not w = w - step."
            )
        value = self._value
        if gradient is None:
            if value.size != 1:
                raise ShapeError(
                    f"backward starts from one number, not from shape {value.shape}. "
                    "Call .sum() or .mean() first, or pass a gradient of that shape."
                )
            one = value**0  # the quickest way to 1 in its shape and type
            return wrap(one) if create_graph else one
        seed = (gradient if isinstance(gradient, Tensor) else Tensor(gradient)).to(value.dtype)
        if seed.shape != value.shape:
            raise ShapeError(f"the gradient has shape {seed.shape}, but needs shape {value.shape}")
        return seed if create_graph else seed._read()

    def _backward(
        self, seed: Value, retain: builtins.bool, create_graph: builtins.bool, watch: Any
    ) -> None:
        root = self._node
        grads = gradients({root: seed}, lift=lift if create_graph else None, watch=watch)
        # Nothing has changed up to here, so a pass that fails or is interrupted can be run again.
        for node, g in grads.items():
            if node.owner is not None and (owner := node.owner()) is not None:
                owner._accumulate(node, g)
        settle(arrays(grads) if create_graph else grads, retain)
        if root.op:
            root.spent, root.finished = not retain, True

    def _accumulate(self, node: Node, g: Value) -> None:
        if node is not self._node:  # frozen or given other data since the forward pass
            node = self._node
            if not node.requires_grad:
                return
            if g.shape != self.shape:
                raise ShapeError(
                    f"a tensor went from shape {g.shape} to {self.shape} after the forward pass. "
                    "Run the forward pass again after assigning to .data."
                )
        if g.dtype is not self._value.dtype:
            g = shape.cast(g, dtype=self.dtype)
        if self._grad is None:
            self._grad, node.stage = g.clone() if type(g) is Tensor else g, FRESH
            return
        old = self._grad_tensor()
        node.stage = CARRIED if node.stage >= USED and old._read().any() else FRESH
        if type(g) is Tensor:
            self._grad = old + g
        else:
            old._replace(old._read() + g)

    def _grad_tensor(self) -> Tensor:
        if not isinstance(self._grad, Tensor):
            self._grad = wrap(self._grad)
        return self._grad

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients so far. Only leaves keep one, unless `retain_grad` is called."""
        return None if self._grad is None else self._grad_tensor()

    @grad.setter
    def grad(self, grad: Value) -> None:
        if grad is not None:
            grad = (grad if isinstance(grad, Tensor) else Tensor(grad)).to(self.dtype)
            if grad.shape != self.shape:
                raise ShapeError(f".grad needs the shape {self.shape}, not {grad.shape}")
        if grad is not self._grad:
            self._grad, self._node.stage = grad, FRESH

    @property
    def requires_grad(self) -> builtins.bool:
        """Whether ops on this tensor are recorded."""
        return self._trace().requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        node = self._trace()
        if builtins.bool(wanted) == node.requires_grad:
            return
        if node.op:
            raise RuntimeError("only a leaf can stop requiring grad: use .detach() on a result")
        if self.dtype.kind != "f":
            raise TypeError(f"{self.dtype} has no gradient: write 1.0 for 1, or call .double()")
        if self._alias:  # a view becomes a leaf of its own
            self._alias.base, self._alias.follows = None, False
        # Graphs recorded so far keep the node that they saw. It returns if the flag does.
        if wanted:
            self._rebind(node.args.get("thawed") or leaf(self, True))
        else:
            self._rebind(leaf(self, False))
            self._node.args = {"thawed": node}

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    def retain_grad(self) -> None:
        """Make `backward` fill `.grad` of this result too."""
        if not self.requires_grad:
            raise RuntimeError("retain_grad needs a tensor with requires_grad=True")
        self._node.owner = weakref.ref(self)

    @property
    def grad_fn(self) -> Op | None:
        """The recorded op that made this tensor."""
        return self._trace().op

    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    @property
    def name(self) -> str | None:
        """What pictures and reports call this tensor."""
        return self._node.name

    @name.setter
    def name(self, name: str | None) -> None:
        if self._trace() is CONSTANT:
            self._node = leaf(self, False)
        self._node.name = name

    @property
    def data(self) -> Tensor:
        """Like `detach()`. Assigning to it gives this tensor the other's entries."""
        return self.detach()

    @data.setter
    def data(self, data: Value) -> None:
        other = data if isinstance(data, Tensor) else wrap(to_array(data))
        ours, theirs = self._alias, other._alias
        if ours and theirs and ours.storage is theirs.storage and ours.path is theirs.path:
            return  # the second half of `x.data -= y`
        if (other.shape, other.dtype) != (self.shape, self.dtype):
            if self.grad_fn or (self.requires_grad and other.dtype.kind != "f"):
                raise RuntimeError(
                    f"the graph needs {self.dtype} of shape {self.shape} here, not {other.dtype} "
                    f"of shape {other.shape}. Make a new tensor in place of assigning to .data."
                )
            self._grad = None
            self._rebind(leaf(self, self.requires_grad))
        self._trace()
        self._look_at(other)

    def clone(self) -> Tensor:
        """A copy that stays in the graph."""
        return apply(shape.clone, (self,))

    def contiguous(self) -> Tensor:
        """This tensor if any `view` works on it, and else a copy on which it does."""
        return self if self.is_contiguous() else self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_leaf:
            self._guard("a pickle or a copy.deepcopy")
        # Like PyTorch, a copy of a model starts with no gradients.
        grad = self.grad.detach() if type(self) is Tensor and self.grad is not None else None
        wanted = self.requires_grad and self.is_leaf
        return object.__new__, (type(self),), (self._read(), wanted, self.name, grad)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        array, requires_grad, name, grad = state
        self._start(to_array(array), requires_grad, name)._grad = grad

    def to(self, dtype: Any) -> Tensor:
        """This tensor in another type, or in another tensor's. Only floats stay in the graph."""
        dtype = dtype.dtype if isinstance(dtype, Tensor) else to_dtype(dtype)
        if dtype == self.dtype:
            return self
        return apply(
            shape.cast, (self if dtype.kind == "f" else wrap(self._read()),), {"dtype": dtype}
        )

    def float(self) -> Tensor:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Tensor:
        """`to(float64)`."""
        return self.to(float64)

    def long(self) -> Tensor:
        """`to(int64)`."""
        return self.to(int64)

    def bool(self) -> Tensor:
        """`to(bool)`."""
        return self.to(bool_)


def as_tensor(data: Any, dtype: Any = None) -> Tensor:
    """`data` itself if it is a tensor of that type, and else a new one."""
    if not isinstance(data, Tensor):
        return wrap(to_array(data, dtype))
    return data if dtype is None else data.to(dtype)


def clear_grads(tensors: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each tensor's gradient, or fill it with zeros."""
    for tensor in tensors:
        if set_to_none:
            tensor._grad = None
        elif (grad := tensor.grad) is not None:
            grad._replace(np.zeros(grad.shape, grad.dtype))
            grad._node, tensor._node.stage = CONSTANT, ZEROED
