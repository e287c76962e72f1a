"""Item assignment and the in-place methods."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import memory, select, shape
from minigrad.ops.dtypes import to_array, to_operand
from minigrad.ops.op import Array, ShapeError, Value
from minigrad.ops.select import ARRAY, Index
from minigrad.switch import F
from minigrad.tensors.arguments import renamed, to_index
from minigrad.tensors.memory.storage import LOCK
from minigrad.tensors.memory.views import Views
from minigrad.tensors.random import Generator, sample


class Writes(Views):
    """Writes never touch an array that a graph holds, so they cannot spoil a gradient."""

    __slots__ = ()

    def _replace(self, array: Array) -> None:
        """Take new values of the same shape and type, unrecorded. Hold `LOCK` for it."""
        if self._alias is None or self._alias.is_alone():
            self._value, self._alias = array, None
        else:
            self._alias.replace(array)

    def _recipient(self, source: Node) -> Views | None:
        """The tensor whose graph a write from `source` joins, if it is to be recorded."""
        base = self._base()
        node = base._node
        if not (node.requires_grad or source.requires_grad) or not grad_mode.get():
            return None
        if node.requires_grad and node.op is None:
            raise RuntimeError(
                "cannot write in place to a leaf that requires grad, or to a view of one. For an "
                "update, write it under `with no_grad():`. For a new value, write x = x + y."
            )
        if base is not self and not self._share().follows_base:
            raise RuntimeError(
                "this view was taken under no_grad, so a write to it cannot be recorded. "
                "Take the view and write to it both inside no_grad, or both outside."
            )
        return base

    def _check_fit(self, source: Array, node: Node) -> None:
        if self.dtype.kind == "f" or getattr(source, "dtype", None) == self.dtype:
            return
        values = np.asarray(memory.read.run((source,)))
        with np.errstate(invalid="ignore"):
            exact = np.array_equal(values.astype(self.dtype), values)
        if not exact or (node.requires_grad and grad_mode.get()):
            raise TypeError(
                f"a tensor of type {self.dtype} would lose these values or their gradient. "
                "Make it a float tensor with .double(), or round the values with .long()."
            )

    def __setitem__(self, index: Any, value: Value) -> None:
        first, parts = to_index(index)
        if first:
            self[first][parts] = value
            return
        at, indices = select.split_index(parts)
        with LOCK:
            arrays = [x._array() if isinstance(x, Views) else x for x in indices]
            source = value._array() if isinstance(value, Views) else to_operand(value)
            node = value._node if isinstance(value, Views) else CONSTANT
            self._check_fit(source, node)
            alias, base = self._share(), self._recipient(node)
            if base is None:
                return alias.write(source, at, arrays)
            before = alias.for_graph(base._share().window())
            alias.write(source, at, arrays)
            if not base.ndim and node.requires_grad and source.size > 1:
                # Every write went to the one entry, so only the last counts.
                last = select.take(value, at=(-1,) * source.ndim)
                source, node = last._array(), last._node
            if base is not self:
                at, arrays = self._index_in(base, at, arrays)
            inputs = (base._node, node, *[CONSTANT] * len(arrays))
            after = alias.for_graph(base._share().window())
            values = (before, source, *arrays)
            base._rebind(record(select.assign, inputs, values, {"at": at}, after))

    def _index_in(self, base: Views, at: Index, arrays: Sequence[Array]) -> tuple[Index, Any]:
        """Say which entries of its base an index into this view names."""
        alias, size = self._share(), math.prod(base.shape)
        if alias.storage.positions is None or alias.storage.positions.size < size:
            alias.storage.positions = np.arange(size)
        positions = alias.replay(alias.storage.positions[:size].reshape(base.shape), base._alias)
        positions = select.take.run((positions, *arrays), {"at": at})
        if not base.ndim or not size:
            return (np.True_ if positions.size else np.False_,), ()
        return (ARRAY,) * base.ndim, memory.unravel.run((positions,), {"shape": base.shape})

    def _become(self, result: Any) -> Self:
        """Take over the values and the node of a result that was just computed from this tensor."""
        if result.shape != self.shape:
            raise ShapeError(
                f"an in-place result of shape {result.shape} does not fit into shape {self.shape}. "
                "Write x = x + y for x += y."
            )
        if result.dtype != self.dtype:
            if not np.can_cast(result.dtype, self.dtype, "same_kind"):
                raise TypeError(
                    f"an in-place result of type {result.dtype} does not fit into {self.dtype}. "
                    "Start from a float tensor, or write x = x + y for x += y."
                )
            result = shape.cast(result, dtype=self.dtype)
        with LOCK:
            base = self._recipient(result._node)
            if base is None or base is self:
                self._replace(result._array())
                if base is self:
                    self._rebind(result._node)
            else:
                self[...] = result
        return self

    def _become_view(self, method: Callable[[Any], Any]) -> Self:
        """Take another shape in place, as `unsqueeze_` does."""
        with LOCK:
            node = self._current_node()
            if not node.requires_grad and not self._base()._node.requires_grad:
                self._look_at(method(self))
            elif node.op and grad_mode.get() and (self._alias is None or self._alias.is_alone()):
                result = method(shape.clone(self))
                self._value, self._alias = result._array(), None
                self._rebind(result._node)
            else:
                raise RuntimeError(
                    "a graph needs this tensor in its present shape, so it cannot change in place. "
                    "Write x = x.unsqueeze(0) for x.unsqueeze_(0), and so on."
                )
        return self

    def copy_(self, src: Value, non_blocking: bool = False) -> Self:
        """Overwrite with the entries of `src`, broadcast and converted to this tensor's type."""
        is_constant = isinstance(src, Views) and not src._current_node().requires_grad
        if is_constant and self.dtype.kind != "f":
            src = shape.cast(src, dtype=self.dtype)
        self[...] = src
        return self

    def fill_(self, value: Value) -> Self:
        """Set every entry to `value`."""
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every entry to 0."""
        return self.copy_(0)

    def _fill_random(self, draw: Callable[..., Array], generator: Any, *tensors: Views) -> Self:
        size = self.shape
        drawn = sample(lambda rng, *arrays: draw(rng, size, *arrays), *tensors, rng=generator)
        return self.copy_(self._wrap(np.asarray(drawn)))

    def uniform_(self, a: float = 0, b: float = 1, *, generator: Generator | None = None) -> Self:
        """Fill with uniform random numbers from `a` to `b`."""
        return self._fill_random(lambda rng, size: rng.uniform(a, b, size), generator)

    def normal_(
        self, mean: float = 0, std: float = 1, *, generator: Generator | None = None
    ) -> Self:
        """Fill with normal random numbers."""
        return self._fill_random(lambda rng, size: rng.normal(mean, std, size), generator)

    def random_(self, a: int, to: int | None = None, *, generator: Generator | None = None) -> Self:
        """Fill with random integers below `a`, or from `a` to below `to`."""
        return self._fill_random(lambda rng, size: rng.integers(a, to, size), generator)

    def bernoulli_(self, p: Value = 0.5, *, generator: Generator | None = None) -> Self:
        """Fill with 1 with probability `p`, and else with 0."""
        probability = p[...] if isinstance(p, Views) else self._wrap(to_array(p))
        if not ((probability >= 0) & (probability <= 1)).all():
            raise ValueError("bernoulli takes probabilities from 0 to 1: apply sigmoid to logits")
        return self._fill_random(lambda rng, size, p: rng.random(size) < p, generator, probability)

    def detach_(self) -> Self:
        """Cut this tensor itself loose from the graph."""
        if self._base() is not self:
            raise RuntimeError("a view cannot be detached in place: write x = x.detach()")
        self._node = CONSTANT
        return self


def in_place(method: F, reshapes: bool = False) -> F:
    """The form of a method that writes its result to the tensor itself: `exp_` for `exp`."""

    @functools.wraps(method)
    def writing(self: Writes, *args: Any, **kwargs: Any) -> Writes:
        if reshapes:
            return self._become_view(lambda x: method(x, *args, **kwargs))
        with LOCK:
            return self._become(method(self, *args, **kwargs))

    return cast(F, renamed(writing, f"{method.__name__}_", f"`{method.__name__}` in place."))
