"""Shared memory, for views, `detach`, `.data` and `.numpy()`.

The array in a tensor never changes, which is what keeps the graph safe: a write gives the tensor
a new one. Tensors that should see each other's writes share a `Storage`, and each reads from it
again when it has changed. A tensor that shares with no other has none, and pays nothing.
"""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

from minigrad.engine.memory import shrink
from minigrad.engine.node import CONSTANT
from minigrad.ops import memory
from minigrad.ops.op import Args, Array, Op
from minigrad.ops.select import Index

LOCK = threading.RLock()
"""Held while a tensor or its gradient changes, so that no thread undoes another's write."""

if hasattr(os, "register_at_fork"):  # A child would wait for good for a thread that it lacks.
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )

Path: TypeAlias = "tuple[Path, Op, Args] | None"
"""The view ops that lead from a storage to an alias, as a linked list with the last one first."""


class Storage:
    """One contiguous array, and a count of the writes to it."""

    __slots__ = ("array", "exports", "positions", "private", "version", "writes")

    def __init__(self, array: Array) -> None:
        self.array = memory.contiguous.run((array,))
        self.version = 0  # it also counts the times that NumPy code could have written
        self.writes = 0
        self.private = False  # readers get copies, so the array can be written in place
        self.exports: list[weakref.ref[Array]] = []  # arrays through which NumPy code may write
        self.positions: Array = None  # 0, 1, 2 ..., kept for writes through views of views

    def is_exported(self) -> bool:
        """Whether NumPy code still holds an array on this memory."""
        while self.exports and self.exports[-1]() is None:
            self.version += 1  # it may have been written to before it went
            self.exports.pop()
        return bool(self.exports)

    def make_private(self) -> None:
        """Get ready for a write. The first time, that means moving to a copy."""
        if not self.private:
            self.array = memory.contiguous.run((memory.copy.run((self.array,)),))
            self.private = True
        self.version += 1

    def replace(self, array: Array) -> None:
        """Assign to all entries, from an array that will not change."""
        if self.is_exported():
            self.array = memory.write.run((self.array, array), {"steps": (), "at": (...,)})
        else:
            self.private, self.array = False, memory.contiguous.run((array,))
        self.version += 1


class Alias:
    """A tensor's window on a storage.

    A view also has a `base`: the tensor whose graph it follows, and which a write to it joins.

    For detached weights and their views, `since` holds the storage's `writes` at that time. A write
    through any of them empties it, as they were then changed on purpose.
    """

    __slots__ = (
        *("base", "base_alias", "base_node", "follows_base"),
        *("last", "path", "since", "storage", "version", "view", "viewed"),
    )

    def __init__(self, storage: Storage, path: Path, view: Array, viewed: Array) -> None:
        self.storage, self.path = storage, path
        self.view, self.viewed = view, viewed  # a NumPy view, and the storage's array under it
        self.version, self.last = -1, None  # of the storage, and the values, at the last read
        self.base: Any = None
        self.base_alias: Alias | None = None  # assigning to the base's `.data` breaks the tie
        self.base_node = CONSTANT  # as it was when the view's own node was made
        self.follows_base = False  # False for a view taken under no_grad
        self.since: list[int] | None = None

    def copy(self) -> Alias:
        """Another window on the same entries, with no base."""
        return Alias(self.storage, self.path, self.window(), self.viewed)

    def steps(self, start: Alias | None = None) -> list[tuple[Op, Args]]:
        """The view ops that lead here from the storage, or from another alias."""
        steps, path, stop = [], self.path, start and start.path
        while path is not None and path is not stop:
            path, op, args = path
            steps.append((op, args))
        return steps[::-1]

    def replay(self, array: Array, start: Alias | None = None) -> Array:
        """Take the same view of another array."""
        for op, args in self.steps(start):
            array = op.run((array,), args)
        return array

    def window(self) -> Array:
        """The live NumPy view, in which later writes may show."""
        if self.viewed is not self.storage.array:
            self.view, self.viewed = self.replay(self.storage.array), self.storage.array
        return self.view

    def read(self, last: Array) -> Array:
        """The present values, in an array that will not change: `last` if it is still right."""
        storage = self.storage
        exported = storage.exports and storage.is_exported()
        # A snapshot or Ctrl-C may have left the caller with another result than the last.
        current = self.version == storage.version and last is self.last
        if current and (not exported or last.tobytes() == self.window().tobytes()):
            return last
        view = self.window()
        self.last = memory.copy.run((view,)) if storage.private or not view.ndim else view
        self.version = storage.version
        return self.last

    def write(self, value: Array, at: Index = (...,), arrays: Sequence[Array] = ()) -> None:
        """Assign to the entries at an index."""
        storage = self.storage
        storage.make_private()
        if not self.window().flags.writeable:
            raise RuntimeError(
                "cannot write to a read-only view, such as the result of expand, whose entries "
                "share memory. Write to a copy: x.expand(...).clone()."
            )
        self._count_write()
        args = {"steps": self.steps(), "at": at}
        storage.array = memory.write.run((storage.array, value, *arrays), args)

    def replace(self, array: Array) -> None:
        """Assign to all entries, from an array that will not change."""
        if self.path:
            return self.write(array)
        self._count_write()
        self.storage.replace(array)

    def _count_write(self) -> None:
        self.storage.writes += 1
        if self.since:
            self.since.clear()

    def export(self) -> Array:
        """A NumPy array on the same memory."""
        self.storage.is_exported()
        self.storage.make_private()
        array = memory.export.run((self.window(),))
        self.storage.exports.append(weakref.ref(array))
        return array

    def is_alone(self) -> bool:
        """Whether all that shared this storage have gone."""
        # One reference is this alias's, and one the argument.
        return sys.getrefcount(self.storage) == 2 and not self.storage.is_exported()

    def for_graph(self, view: Array) -> Array:
        """What a node may keep of a live view, if its VJPs need only the shape."""
        # As a view it is copied if small, so later writes do not show in it.
        return shrink(view.view()) if self.storage.private else view
