"""Find the steps that repeat. A graph has no record of a `for`, only of the ops in order."""

from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import TypeAlias

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, shared
from minigrad.viz.labels import stem

Step: TypeAlias = list[Box | None]
"""The ops of one step of a loop, with None for any that this step lacks."""

LEAST = 12
"""A loop of fewer ops than this reads better unrolled."""


def _signature(box: Box, exact: bool) -> Hashable:
    """What an op has in common with the same op in another step."""
    shape = exact and getattr(box.value, "shape", None)
    return box.title, box.kind, shape, *[frame.cls for frame in box.path]


def _leaves(box: Box, exact: bool) -> frozenset[Hashable]:
    leaves = [x for x in box.sources[:3] if exact and x.is_leaf]
    return frozenset([(stem(x.title), x.value.shape) for x in leaves])


def _encode(ops: list[Box], exact: bool) -> tuple[Array, Array]:
    """A number for each op's signature, and one for each of its first three inputs."""
    signatures: dict[Hashable, int] = {}
    places: dict[Box, int] = {box: i for i, box in enumerate(ops)}
    codes, wiring = [], np.full((3, len(ops)), -1)
    for i, box in enumerate(ops):
        key = _signature(box, exact), _leaves(box, exact)
        codes.append(signatures.setdefault(key, len(signatures)))
        for slot, x in enumerate(box.sources[:3]):
            if x in places or (exact and x.kind == "parameter"):
                wiring[slot, i] = places.setdefault(x, len(places))
    return np.array(codes), wiring


def _runs(signatures: Array, wiring: Array) -> Iterator[tuple[int, int, int]]:
    """Each stretch that repeats at least three times, as its start, end and period."""
    # Try every short period, and as long ones the usual distances between ops that are alike.
    order = np.argsort(signatures, kind="stable")
    gaps, counts = np.unique(np.diff(order)[np.diff(signatures[order]) == 0], return_counts=True)
    periods = {*range(1, 129), *gaps[np.argsort(-gaps * counts)[:32]].tolist()}
    for p in sorted(p for p in periods if 3 * p <= len(signatures)):
        a, b, c = slice(-2 * p), slice(p, -p), slice(2 * p, None)
        # From step to step an input moves by a constant stride: 0 for a shared weight, the
        # period for a state, and another loop's period for that loop's results.
        regular = (wiring[:, a] + wiring[:, c] == 2 * wiring[:, b]).all(0)
        same = regular & (signatures[a] == signatures[b]) & (signatures[b] == signatures[c])
        ends = np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2)
        for start, end in ends[ends[:, 1] - ends[:, 0] >= max(p, LEAST - 2 * p)].tolist():
            yield start, end + 2 * p, p


def _first_step(before: list[Box], run: list[Box], p: int, exact: bool) -> Step | None:
    """Take a step off the end of `before`. First steps often lack ops, having no state yet."""
    found: Step = []
    for newer, older in zip(run[: -p - 1 : -1], run[-p - 1 :: -1]):
        weights = {x for x in newer.sources[:3] if x.kind == "parameter" and x in older.inputs}
        fits = (
            before
            and _signature(before[-1], exact) == _signature(newer, exact)
            and _leaves(before[-1], exact) >= _leaves(newer, exact)
            and weights.issubset(before[-1].inputs)
        )
        found.append(before.pop() if fits else None)
    return found[::-1] if 2 * sum(map(bool, found)) > p else None


def find(ops: list[Box]) -> list[list[Step]]:
    """The outermost loops, each as a table with a row per step and a column per op."""
    runs, free = list(_runs(*_encode(ops, True))), np.ones(len(ops), bool)
    for start, end, _ in runs:
        free[start:end] = False
    # If much is left over, try again and let shapes, names and weights vary from step to step.
    if not (exact := int(free.sum()) <= max(3 * LEAST, len(ops) / 2)):
        runs = list(_runs(*_encode(ops, False)))
    free[:], chosen, longest = True, [], 0
    for start, end, p in sorted(runs, key=lambda run: run[0] - run[1] + run[2]):
        length = (end - start) // p * p
        # A step could start at several ops. Take the one that cuts through fewest modules.
        starts = range(end - length, start - 1, -1)
        start = min(starts, key=lambda i: len(shared(ops[i + p - 1].path, ops[i + p].path)))
        # A run that could lie inside another's first step waits until that step is claimed.
        if length > longest and free[start : start + length].all():
            longest = max(longest, p)
            free[start : start + length] = False
            chosen.append((start, start + length, p))
    loops = []
    for start, end, p in chosen:
        steps: list[Step] = [[*ops[i : i + p]] for i in range(start, end, p)]
        before = range(max(start - 3 * p, 0), start)
        near = ops[max((i + 1 for i in before if not free[i]), default=before.start) : start]
        while first := _first_step(near, ops[end - 2 * p : end], p, exact):
            steps.insert(0, first)
            start -= sum(map(bool, first))
        free[start:end] = False
        loops.append(steps)
    for unused, group in groupby(zip(free.tolist(), ops), lambda pair: pair[0]):
        if unused and chosen:  # it may hold runs that had to wait, or that overlapped another
            loops += find([box for _, box in group])
    return loops
