"""`Tensor`'s side of autograd: `requires_grad`, `backward`, `.grad` and hooks."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from minigrad.engine.backward import chain_rule
from minigrad.engine.node import CONSTANT, Node, leaf
from minigrad.engine.wrappers import leading_to, pruned
from minigrad.ops import arithmetic, shape
from minigrad.ops.dtypes import to_array
from minigrad.ops.op import Op, ShapeError, Value
from minigrad.state.frames import warn
from minigrad.tensors.backward.passes import backpropagate
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.views import Views

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


GradState: TypeAlias = Literal["new", "zeroed", "used", "carried over"]
"""What last happened to a `.grad`, by which an optimiser tells a mistake in the training loop.

A step has "used" it, and it is "carried over" once a later backward pass has added to that.
"""


class HookHandle(NamedTuple):
    """What registering a hook returns. Call `remove()` to stop the hook."""

    remove: Callable[[], object]


def _retained(inputs: Tensor | Iterable[Tensor]) -> set[Node]:
    """The nodes of the tensors whose `.grad` is to be filled, results among them."""
    tensors = [inputs] if isinstance(inputs, Gradients) else list(inputs)
    if not tensors:
        raise ValueError("inputs is empty: leave it out to fill .grad of every leaf")
    for x in tensors:
        x.retain_grad()
    return {x._node for x in tensors}


class Gradients(Views):
    """A node's "owner" note is a weak reference to the tensor whose `.grad` it fills."""

    __slots__ = ("__weakref__", "_grad", "_grad_state")
    _grad: Tensor | None
    _grad_state: GradState  # it is set along with a `_grad`

    def _new_leaf(self, requires_grad: bool) -> Node:
        return leaf(requires_grad, owner=weakref.ref(self))

    def backward(
        self,
        gradient: Value = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Iterable[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf behind it, or of `inputs` alone.

        Args:
            gradient: The gradient of the final loss with respect to this tensor, in its shape.
                A tensor of one entry needs none, and starts from 1.
            retain_graph: Keep the graph for another pass. By default it is freed.
            create_graph: Record this pass too, for higher derivatives.
            inputs: The tensors whose `.grad` is to be filled.

        Gradients add up over calls, so a training loop starts each step with `zero_grad()`.

        >>> w = mg.tensor(3.0, requires_grad=True)
        >>> (w * w).backward()
        >>> w.grad
        tensor(6.)
        """
        seed = self._seed(gradient)
        seeds, rule, wanted = {self._node: seed}, chain_rule, None
        if inputs is not None:
            wanted = _retained(inputs)
            rule = pruned(rule, leading_to(wanted, seeds))  # type: ignore[assignment]
        # In a copy of the context, not even Ctrl-C can leave the pass's modes in force.
        done = copy_context().run(backpropagate, seeds, (), rule, create_graph)
        # The walk is over before any `.grad` changes, so one that fails can be run again.
        with LOCK:
            for node, g in done.grads.items():
                owner = (reference := node.notes["owner"]) and reference()
                if owner is not None and (wanted is None or node in wanted):
                    owner._accumulate(node, g, create_graph)
        crossed = done.visited if wanted is None else done.crossed()
        done.finish(crossed, create_graph if retain_graph is None else retain_graph)

    def _seed(self, gradient: Value) -> Tensor:
        """The gradient that a backward pass from here starts with."""
        if not self._current_node().requires_grad:
            raise RuntimeError(
                "this tensor has no graph to go back through. Give an input requires_grad=True, "
                "and look for no_grad, .detach(), .item() or .data on the way from there. argmax "
                "and comparisons have no gradient either, so train on a loss, not on the accuracy. "
                "Under no_grad, update a weight with w -= step, not w = w - step."
            )
        if gradient is not None:
            return self._as_gradient(gradient, "the gradient")
        if self._value.size != 1:
            raise ShapeError(
                f"backward starts from one number, not from shape {self.shape}. "
                "Call .sum() or .mean() first, or pass a gradient of that shape."
            )
        return self._wrap(self._value**0)  # the quickest way to 1 in its shape and type

    def _as_gradient(self, data: Value, what: str) -> Tensor:
        g: Any = data if isinstance(data, Views) else self._wrap(to_array(data))
        if g.shape != self.shape:
            raise ShapeError(f"{what} has shape {g.shape}, but needs shape {self.shape}")
        return g.to(self.dtype)  # type: ignore[no-any-return]

    def _accumulate(self, node: Node, g: Tensor, create_graph: bool) -> None:
        if node is not self._node:  # frozen or given other data since the forward pass
            if not self._node.requires_grad:
                return
            if g.shape != self.shape:
                raise ShapeError(
                    f"a tensor went from shape {g.shape} to {self.shape} after the forward pass. "
                    "Run the forward pass again after assigning to .data."
                )
        if g._value.dtype is not self._value.dtype:
            g = shape.cast(g, dtype=self.dtype)
        old = self._grad
        if old is None:
            self._grad_state, self._grad = "new", g
            return
        was_used = self._grad_state in ("used", "carried over")
        self._grad_state = "carried over" if was_used and old.any() else "new"
        if create_graph:
            self._grad = old + g
        else:
            old._replace(arithmetic.add.run((old._array(), g._array())))

    @property
    def grad(self) -> Tensor | Any:
        """The sum of the gradients so far, or None. Only leaves keep one, but see `retain_grad`."""
        if self._grad is None and self._node.op and not self._node.notes.get("owner"):
            warn(
                f"this tensor is not a leaf but the result of {self._node.op.name}, so backward() "
                "leaves its .grad as None. To train it, set the flag last, as in "
                "(randn(3) * 0.01).requires_grad_(). To look at its gradient, call "
                ".retain_grad() on it before backward()."
            )
        return self._grad

    @grad.setter
    def grad(self, grad: Value) -> None:
        """The sum of the gradients so far, or None. Assigning None forgets them."""
        grad = None if grad is None else self._as_gradient(grad, ".grad")
        if grad is not self._grad:
            self._grad_state, self._grad = "new", grad

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded."""
        return self._current_node().requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        node = self._current_node()
        if bool(wanted) == node.requires_grad:
            return
        if node.op:
            raise RuntimeError("only a leaf can stop requiring grad: use .detach() on a result")
        if self.dtype.kind != "f":
            raise TypeError(f"{self.dtype} has no gradient: write 1.0 for 1, or call .double()")
        if self._alias:  # a view becomes a leaf of its own
            self._alias.base, self._alias.follows_base = None, False
        # Setting `requires_grad` again restores this node, so older graphs still reach the tensor.
        if wanted:
            self._rebind(node.notes.get("before_freezing") or self._new_leaf(True))
        else:
            self._rebind(self._new_leaf(False))
            self._node.note(before_freezing=node)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    def retain_grad(self) -> None:
        """Make `backward` fill `.grad` of this result too."""
        if not self.requires_grad:
            raise RuntimeError("only a tensor with requires_grad=True can be given a .grad")
        if self._node.op:
            self._node.note(owner=weakref.ref(self))

    def register_hook(self, hook: Callable[[Tensor], Any]) -> HookHandle:
        """Call `hook(grad)` once in each backward pass. It may return another gradient."""
        if not self.requires_grad:
            raise RuntimeError("a hook needs a tensor with requires_grad=True")

        def own(grad: Tensor) -> Any:  # the same function may be registered twice
            return hook(grad)

        def remove() -> None:
            with LOCK:
                node.note(hooks=tuple(other for other in node.notes["hooks"] if other is not own))

        node = self._node
        with LOCK:
            node.note(hooks=(*node.notes.get("hooks", ()), own))
        return HookHandle(remove)

    @property
    def grad_fn(self) -> Op | None:
        """The recorded op that made this tensor."""
        return self._current_node().op

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    @property
    def name(self) -> str | None:
        """What pictures and reports call this tensor."""
        return self._node.notes.get("name")

    @name.setter
    def name(self, name: str | None) -> None:
        if self._current_node() is CONSTANT:
            self._node = self._new_leaf(False)
        self._node.note(name=name)
