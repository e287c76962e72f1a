"""Find the steps that repeat. A graph has no record of a `for`, only of the ops in order."""

from collections.abc import Hashable, Iterator
from itertools import groupby

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, shared
from minigrad.viz.wording import stem

LEAST = 12
"""A loop of fewer ops than this reads better unrolled."""


def _look(box: Box, exact: bool) -> Hashable:
    """What an op has in common with its twin in another step."""
    return box.title, *[frame.cls for frame in box.path], exact and box.value.shape


def _leaves(box: Box, exact: bool) -> frozenset[Hashable]:
    leaves = [x for x in box.inputs[:3] if exact and x and x.is_leaf]
    return frozenset([(stem(x.title), x.value.shape) for x in leaves])


def _encode(ops: list[Box], exact: bool) -> tuple[Array, Array]:
    """A number for each op's look, and one for each of its first three inputs."""
    looks: dict[Hashable, int] = {}
    places: dict[Box | None, int] = {box: i for i, box in enumerate(ops)}
    codes, wires = [], np.full((3, len(ops)), -1)
    for i, box in enumerate(ops):
        codes.append(looks.setdefault((_look(box, exact), _leaves(box, exact)), len(looks)))
        for slot, x in enumerate(box.inputs[:3]):
            if x in places or (exact and x and x.kind == "parameter"):
                wires[slot, i] = places.setdefault(x, len(places))
    return np.array(codes), wires


def _runs(looks: Array, wires: Array) -> Iterator[tuple[int, int, int]]:
    """Each stretch that repeats at least three times, as its start, end and period."""
    # Try every short period, and as long ones the usual distances between ops that look alike.
    order = np.argsort(looks, kind="stable")
    gaps, counts = np.unique(np.diff(order)[np.diff(looks[order]) == 0], return_counts=True)
    for p in sorted({*range(1, 129), *gaps[np.argsort(-gaps * counts)[:32]].tolist()}):
        if 3 * p > len(looks):
            return
        a, b, c = slice(-2 * p), slice(p, -p), slice(2 * p, None)
        # From step to step an input moves by a constant stride: 0 for a shared weight, the
        # period for a state, and another loop's period for that loop's results.
        steady = (wires[:, a] + wires[:, c] == 2 * wires[:, b]).all(0)
        same = steady & (looks[a] == looks[b]) & (looks[b] == looks[c])
        ends = np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2)
        for start, end in ends[ends[:, 1] - ends[:, 0] >= max(p, LEAST - 2 * p)].tolist():
            yield start, end + 2 * p, p
            if 2 * (end - start) > len(looks):
                return  # no longer loop can have this one inside


def _lead_in(before: list[Box], run: list[Box], p: int, exact: bool) -> list[Box | None] | None:
    """Take a step off the end of `before`. First steps often lack ops, having no state yet."""
    found: list[Box | None] = []
    for twin, older in zip(run[: -p - 1 : -1], run[-p - 1 :: -1]):
        weights = {x for x in twin.inputs[:3] if x and x.kind == "parameter" and x in older.inputs}
        fits = (
            before
            and _look(before[-1], exact) == _look(twin, exact)
            and _leaves(before[-1], exact) >= _leaves(twin, exact)
            and weights.issubset(before[-1].inputs)
        )
        found.append(before.pop() if fits else None)
    return found[::-1] if 2 * sum(map(bool, found)) > p else None


def find(ops: list[Box]) -> list[list[list[Box | None]]]:
    """The outermost loops, each as a table with a row per step and a column per op."""
    if len(ops) < LEAST:
        return []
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
        steps: list[list[Box | None]] = [[*ops[i : i + p]] for i in range(start, end, p)]
        before = range(max(start - 3 * p, 0), start)
        near = ops[max((i + 1 for i in before if not free[i]), default=before.start) : start]
        while first := _lead_in(near, ops[end - 2 * p : end], p, exact):
            steps.insert(0, first)
            start -= sum(map(bool, first))
        free[start:end] = False
        loops.append(steps)
    for unused, group in groupby(zip(free.tolist(), ops), lambda pair: pair[0]):
        if unused and chosen:  # it may hold runs that had to wait, or that overlapped another
            loops += find([box for _, box in group])
    return loops
