"""Shared memory, for views, `detach`, `.data` and `.numpy()`.

The array in a tensor never changes, which is what keeps the graph safe: a write gives the tensor
a new one. Tensors that should see each other's writes share a `Storage`, and each reads from it
again when it has changed. A tensor that shares with no other has none, and pays nothing.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any, TypeAlias

import numpy as np

from minigrad.core.graph import CONSTANT, shed
from minigrad.ops.op import Array, Op

Path: TypeAlias = "tuple[Path, Op, dict[str, Any]] | None"
"""The view ops that lead from a storage to an alias, as a linked list with the last one first."""


class Storage:
    """One contiguous array, and a count of the writes to it."""

    __slots__ = ("array", "loans", "private", "version")

    def __init__(self, array: Array) -> None:
        self.array = np.asarray(array, order="C")
        self.version = 0
        self.private = False  # readers get copies, so the array can be written in place
        self.loans: list[weakref.ref[Array]] = []  # arrays through which NumPy code may write

    def is_lent(self) -> bool:
        """Whether NumPy code still holds an array on this memory."""
        while self.loans and self.loans[-1]() is None:
            self.loans.pop()
            self.version += 1  # it may have been written to before it went
        return bool(self.loans)


class Alias:
    """A tensor's window on a storage.

    A view also has a `base`: the tensor whose graph it follows, and which a write to it joins.
    """

    __slots__ = ("anchor", "base", "follows", "of", "path", "seen", "storage", "version", "view")

    def __init__(self, storage: Storage, path: Path, view: Array) -> None:
        self.storage, self.path = storage, path
        self.view, self.of = view, storage.array
        self.version = -1  # of the storage, at the last read
        self.base: Any = None
        self.anchor: Alias | None = None  # the base's alias; assigning its `.data` breaks the tie
        self.seen = CONSTANT  # the base's node when the view's own was made
        self.follows = False  # False for a view taken under no_grad

    def steps(self, start: Alias | None = None) -> list[tuple[Op, dict[str, Any]]]:
        """The view ops that lead here from the storage, or from another alias."""
        steps, path, stop = [], self.path, start and start.path
        while path is not None and path is not stop:
            path, op, args = path
            steps.append((op, args))
        return steps[::-1]

    def replay(self, array: Array, start: Alias | None = None) -> Array:
        """Take the same view of another array."""
        for op, args in self.steps(start):
            array = op.forward(array, **args)
        return array

    def window(self) -> Array:
        """The live NumPy view."""
        if self.of is not self.storage.array:
            self.view, self.of = self.replay(self.storage.array), self.storage.array
        return self.view

    def read(self, last: Array) -> Array:
        """The present values, in an array that will not change: `last` if it is still right."""
        storage = self.storage
        lent = storage.loans and storage.is_lent()
        if self.version == storage.version and (
            not lent or last.tobytes() == self.window().tobytes()
        ):
            return last
        self.version, view = storage.version, self.window()
        return view[()] if not view.ndim else view.copy() if storage.private else view

    def writable(self) -> Array:
        """The live view, ready for a write. The first one moves the storage to a copy."""
        storage = self.storage
        if not storage.private:
            storage.array, storage.private = storage.array.copy(), True
        storage.version += 1
        return self.window()

    def write(self, at: Any, value: Array) -> None:
        """Assign to some entries."""
        view = self.writable()
        if not view.flags.writeable:
            raise RuntimeError(
                "cannot write to the result of expand, whose entries share memory. "
                "Write to a copy: x.expand(...).clone()."
            )
        view[at] = value

    def replace(self, array: Array) -> None:
        """Assign to all entries, from an array that will not change."""
        storage = self.storage
        if self.path or storage.is_lent():
            return self.write(..., array)
        storage.array, storage.private = np.asarray(array, order="C"), False
        storage.version += 1

    def lend(self) -> Array:
        """A NumPy array on the same memory."""
        self.storage.is_lent()
        # Made through a buffer, the array is the base of its own views, so it lives while any does.
        loan = np.asarray(self.writable().data)
        self.storage.loans.append(weakref.ref(loan))
        return loan

    def is_alone(self) -> bool:
        """Whether all that shared this storage have gone."""
        # One reference is this alias's, and one the argument.
        return sys.getrefcount(self.storage) == 2 and not self.storage.is_lent()

    def still(self, view: Array) -> Array:
        """What a node may keep of a live view, if its rules need only the shape."""
        # As a view it is copied if small, so later writes do not show in it.
        return shed(view.view()) if self.storage.private else view
