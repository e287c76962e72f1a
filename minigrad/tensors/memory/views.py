"""Tensors that share their entries: views, `detach` and `.data`. Indexing may give one too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.forward import TensorBase, apply
from minigrad.engine.memory import SMALL
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, Node, leaf, record
from minigrad.ops import select, shape
from minigrad.ops.op import Array, Op
from minigrad.tensors.arguments import Size, to_index
from minigrad.tensors.memory.storage import LOCK, Alias, Storage

if TYPE_CHECKING:
    from minigrad.tensors.core import Tensor


class Views(TensorBase):
    """Keeps a tensor's values and its node in step with the tensors that it shares them with."""

    __slots__ = ()

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._value.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._value.ndim  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        """`float64`, `float32`, `int64` or `bool`."""
        return self._value.dtype  # type: ignore[no-any-return]

    def _array(self) -> Array:
        """The present values, in an array that will never change. It updates `_node` too."""
        if self._alias is not None:
            with LOCK:
                if alias := self._alias:
                    self._value = alias.read(self._value)
                    self._current_node()
        return self._value

    def _base(self) -> Views:
        """The tensor that this one is a view of, or else itself."""
        alias = self._alias
        if alias is None or alias.base is None or alias.base._alias is not alias.base_alias:
            return self
        return alias.base  # type: ignore[no-any-return]

    def _current_node(self) -> Node:
        """The present node. Once its base has a new one, a view is taken from that afresh."""
        alias = self._alias
        if alias and alias.follows_base and alias.base._node is not alias.base_node:
            base = self._base()
            if base is not self:
                node = alias.base_node = base._node
                view = base._share().window()
                for op, args in alias.steps(alias.base_alias):
                    source, view = alias.for_graph(view), op.run((view,), args)
                    node = record(op, (node,), (source,), args, alias.for_graph(view))
                self._rebind(node if alias.base_node.requires_grad else leaf(False))
        return self._node

    def _rebind(self, node: Node) -> None:
        """Move to a new node, taking along the name and any request to keep the gradient."""
        old, self._node = self._node, node
        if "name" in old.notes:
            node.note(name=old.notes["name"])
        if old.op and (owner := old.notes.get("owner")):
            node.note(owner=owner)
            old.note(owner=None)

    def _share(self) -> Alias:
        """This tensor's window on its storage, which is made if it has none."""
        with LOCK:
            if self._alias is None:
                storage = Storage(self._value)
                self._alias = Alias(storage, None, storage.array, storage.array)
            return self._alias

    def _view(self, op: Op, **args: Any) -> Tensor:
        with LOCK:
            alias, parent, recording = self._share(), self._current_node(), grad_mode.get()
            source, node = alias.window(), CONSTANT
            view = op.run((source,), args)
            if recording and parent.requires_grad:
                before, after = alias.for_graph(source), alias.for_graph(view)
                node = record(op, (parent,), (before,), args, after)
            out = self._wrap(view, node)
            if op is not shape.reshape or np.may_share_memory(view, source):
                base = self._base()
                own = out._alias = Alias(alias.storage, (alias.path, op, args), view, alias.viewed)
                own.base, own.base_alias, own.base_node = base, base._alias, base._node
                own.since = alias.since
                own.follows_base = recording and (base is self or alias.follows_base)
        return out

    def _take(self, op: Op, index: Iterable[Any]) -> Tensor:
        """The entries at an index with arrays in it, copied by `select.take` or its like."""
        at, arrays = select.split_index(index)
        with LOCK:
            source: Views = self
            if (alias := self._alias) and alias.storage.private and alias.window().size > SMALL:
                # Its VJP reads only the shape, so there is no need to copy all of the entries.
                source = self._wrap(alias.window(), self._current_node())
            return apply(op, source, *arrays, at=at)

    def __getitem__(self, index: Any) -> Tensor:
        if type(index) is int:
            return self._view(select.index, at=(index, ...))
        first, parts = to_index(index)
        x = self._view(select.index, at=first) if first else self
        if any(isinstance(part, np.ndarray | TensorBase) for part in parts):
            return x._take(select.take, parts)
        return x._view(select.index, at=parts)

    def _look_at(self, other: Views) -> None:
        """Share the entries of `other`, but not its graph."""
        with LOCK:
            alias = other._share().copy()
            self._value, self._alias = alias.view, alias

    def detach(self) -> Tensor:
        """The same entries, cut loose from the graph. A write to either shows in both.

        No gradient flows back through the result. For a copy, write `x.detach().clone()`.

        >>> x = mg.tensor(3.0, requires_grad=True)
        >>> (x * x.detach()).backward()  # the second factor counts as a constant
        >>> x.grad
        tensor(3.)
        """
        out = self._wrap(None)
        out._look_at(self)
        out._alias.since = self._alias.since  # type: ignore[union-attr]
        return out

    def _watched(self) -> Tensor:
        """`detach`, with a note of the writes so far, for `drift.has_drifted`."""
        alias = (out := Views.detach(self))._share()
        alias.since = [alias.storage.writes]
        return out

    def is_contiguous(self) -> bool:
        """Whether the entries lie in order in memory, so that any `view` works."""
        return self._alias is None or bool(self._alias.window().flags.c_contiguous)
