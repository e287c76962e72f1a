"""Where each expression of a program lives: in an input, in an output, or in the arena."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.emitting.fusion import Place, Step, memory_of
from minigrad.compiler.emitting.primitives import Expr
from minigrad.ops.op import Array


class Buffers:
    """The `given` arrays are numbered in their order, and the arena comes last.

    `steps` are those that it was made for, less the copies that it has made needless.
    """

    def __init__(self, steps: list[Step], given: list[Expr]) -> None:
        self.count = len(given)
        self.locations = {expr: (i, 0) for i, expr in enumerate(given)}  # buffer and offset
        heirs = self._store_in_place(steps)
        memory = np.zeros(self._allocate(heirs) + 64, np.uint8)
        self.arena = memory[-memory.ctypes.data % 64 :]
        self.locations |= {old: self.locations[heir] for old, heir in heirs.items()}
        for expr in self.locations:
            if expr.kind == "constant":
                self.finder(memory_of(expr))({self.count: self.arena})[...] = expr.value

    def _store_in_place(self, steps: list[Step]) -> dict[Expr, Expr]:
        """A store first copies what it stores into. At that one's last use, it inherits instead."""
        last = {place.expr: step for step in steps for place in step.places}
        self.steps, heirs = [], {}
        for step in steps:
            old = step.expr.inputs[0] if step.is_first_half else None
            is_temporary = old and old.kind != "constant" and old not in self.locations
            if old and is_temporary and last.get(old) is step:
                heirs[old] = step.expr
            else:
                self.steps.append(step)
        for old in reversed(heirs):
            heirs[old] = heirs.get(heirs[old], heirs[old])
        return heirs

    def _allocate(self, heirs: dict[Expr, Expr]) -> int:
        """Give each expression a place, which it hands on after its last use. Return the size."""
        uses = []
        for step in self.steps:
            results = [] if step.kernel else step.expr.detail.results
            used = [*results, *[place.expr for place in step.places]]
            uses.append(dict.fromkeys(heirs.get(expr, expr) for expr in used))
        last = {expr: i for i, exprs in enumerate(uses) for expr in exprs}
        free: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)  # by size
        top = 0
        for i, exprs in enumerate(uses):
            for expr in [expr for expr in exprs if expr not in self.locations]:
                size = expr.value.nbytes
                if free[size] and expr.kind != "constant":
                    self.locations[expr] = free[size].pop()
                else:
                    top += -top % (64 if size >= 64 else 8)
                    self.locations[expr], top = (self.count, top), top + size
            for expr in exprs:
                is_temporary = self.locations[expr][0] == self.count and expr.kind != "constant"
                if is_temporary and last[expr] == i:
                    free[expr.value.nbytes].append(self.locations[expr])
        return top

    def locate(self, place: Place) -> tuple[int, int]:
        """The number of a place's buffer, and its offset there in bytes."""
        buffer, offset = self.locations[place.expr]
        return buffer, offset + place.layout.offset * place.expr.value.itemsize

    def finder(self, place: Place) -> Callable[[Any], Array]:
        """A function from the numbered arrays to a NumPy view of a place."""
        (buffer, offset), dtype = self.locate(place), place.expr.value.dtype
        shape, strides = place.layout.shape, [n * dtype.itemsize for n in place.layout.strides]
        return lambda arrays: np.ndarray(shape, dtype, arrays[buffer], offset, strides)
