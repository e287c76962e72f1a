"""Tensors that share their entries: views, `detach` and `.data`."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.core import mode
from minigrad.core.convert import to_index
from minigrad.core.graph import CONSTANT, Node, leaf
from minigrad.core.methods import Methods, TensorT
from minigrad.core.storage import Alias, Storage
from minigrad.ops import select, shape
from minigrad.ops.op import Array, Op


class Views(Methods[TensorT]):
    """Keeps a tensor's values and its node in step with the tensors that it shares them with."""

    __slots__ = ()

    def _read(self) -> Array:
        """The present values, in an array that will never change. It updates `_node` too."""
        if (alias := self._alias) is not None:
            self._value = alias.read(self._value)
            if alias.follows:
                self._trace()
        return self._value

    def _base(self) -> Views[TensorT]:
        """The tensor that this one is a view of, or else itself."""
        alias = self._alias
        if alias is None or alias.base is None or alias.base._alias is not alias.anchor:
            return self
        return alias.base  # type: ignore[no-any-return]

    def _trace(self) -> Node:
        """The present node. Once its base has a new one, a view is taken from that afresh."""
        alias = self._alias
        if alias and alias.follows and alias.base._node is not alias.seen:
            base = self._base()
            if base is not self:
                node = alias.seen = base._node
                view = base._share().window()
                for op, args in alias.steps(alias.anchor):
                    source, view = view, op.forward(view, **args)
                    node = Node(op, (node,), (alias.still(source),), args, alias.still(view), None)
                self._rebind(node if alias.seen.requires_grad else leaf(self, False))
        return self._node

    def _rebind(self, node: Node) -> None:
        """Move to a new node, taking along the name and any request to keep the gradient."""
        old, self._node = self._node, node
        node.name = old.name
        if old.op:
            node.owner, old.owner = old.owner, None

    def _share(self) -> Alias:
        if self._alias is None:
            storage = Storage(self._value)
            self._alias = Alias(storage, None, storage.array)
        return self._alias

    def _view(self, op: Op, **args: Any) -> TensorT:
        alias, parent, follows = self._share(), self._trace(), mode.is_recording()
        source = alias.window()
        try:
            view = op.forward(source, **args)
        except (ValueError, IndexError) as error:
            raise op.explain(error, [source]) from None
        node = CONSTANT
        if follows and parent.requires_grad:
            node = Node(
                op, (parent,), (alias.still(source),), args, alias.still(view), mode.get_scope()
            )
        out: Any = self._wrap(view, node)
        if op is not shape.reshape or np.may_share_memory(view, source):
            base = self._base()
            own = out._alias = Alias(alias.storage, (alias.path, op, args), view)
            own.base, own.anchor, own.seen = base, base._alias, base._node
            own.follows = follows and (base is self or alias.follows)
        return out  # type: ignore[no-any-return]

    def __getitem__(self, index: Any) -> TensorT:
        if type(index) is int:
            return self._view(select.index, at=(index, ...))
        first, at = to_index(index)
        x: Views[TensorT] = self._view(select.index, at=first) if first else self  # type: ignore[assignment]
        if np.ndarray in map(type, at):
            return x._apply(select.index, (x,), {"at": at})
        return x._view(select.index, at=at)

    def _look_at(self, other: Views[Any]) -> None:
        """Share the entries of `other`, but not its graph."""
        alias = other._share()
        self._value = alias.window()
        self._alias = Alias(alias.storage, alias.path, self._value)

    def detach(self) -> TensorT:
        """The same entries, cut loose from the graph. A write to either shows in both."""
        out: Any = self._wrap(None)
        out._look_at(self)
        return out  # type: ignore[no-any-return]

    def is_contiguous(self) -> bool:
        """Whether the entries lie in order in memory, so that any `view` works."""
        return self._alias is None or bool(self._alias.window().flags.c_contiguous)
