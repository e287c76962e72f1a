"""Choose the lines along which a gradient is tested: entries, ties and random directions."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from minigrad.check.compare import SHORT_STEP, Checker, Comparison, Status, random_weights
from minigrad.check.differences import one_step
from minigrad.check.flat_function import Array, Line

# Random directions through a sampled input. One sees every entry; the other guards against luck.
DIRECTIONS = 2
# After so many sweeps the function's noise is known, and an entry may pass within that noise.
STRICT = 6
# Pairs of entries on a kink that are moved together: all of them for up to four entries.
PAIRS = 6
# Once so many inputs have failed, the rest need no sweep. A model of scalars has hundreds.
FAILURES = 3


def check_inputs(checker: Checker) -> dict[str, list[Comparison]]:
    """The comparisons made for each input."""
    comparisons, failed = {}, 0
    for name, entries in checker.f.entries.items():
        comparisons[name] = found = check_entries(checker, name, wrong=failed >= FAILURES)
        if len(found) < len(entries) and all(c.status < Status.WRONG for c in found):
            found += check_directions(checker, entries)
        failed += any(c.status is Status.WRONG for c in found)
    if not checker.is_float32:  # there a kink nearby looks like one at the point
        check_ties(checker, comparisons)
    return comparisons


def check_entries(checker: Checker, name: str, wrong: bool) -> list[Comparison]:
    """Check an input's entries one by one. Once its part of the sweeps is used, hard ones are left.

    Only a sweep can show that a gradient is `wrong`. After that, one central difference will do.
    """
    f, settings, comparisons, swept = checker.f, checker.settings, [], 0
    part = len(f.entries[name]) / f.x.size  # of each budget; a small input still gets a few
    count = f.x.size if f.x.size <= settings.entries else 4 + int(part * settings.sample)
    entries = checker.rng.permutation(f.entries[name])[:count]
    # The largest gradients come first: they set the scale against which the rest count as small.
    entries = entries[np.argsort(-np.abs(checker.claims[-1, entries]), kind="stable")]
    for i, line in enumerate(map(f.along_entry, entries)):
        settings.progress.show(f"{name}, entry {i + 1:,} of {len(entries):,}")
        is_spent = swept > 1 + part * settings.sweeps
        comparison = checker.quick_check(line, swept >= 1 + part * STRICT, wrong or is_spent)
        is_first_wrong = is_spent and comparison and comparison.status is Status.WRONG and not wrong
        if is_first_wrong or not (comparison or is_spent):
            comparison, swept = checker.full_check(line), swept + 1
        if comparison:
            comparisons.append(comparison)
            wrong |= comparison.status is Status.WRONG
    return sorted(comparisons, key=lambda comparison: comparison.line.entries[0])


def check_directions(checker: Checker, entries: Array) -> list[Comparison]:
    """Move all of an input at once, so that one wrong entry shows though no sample hit it."""
    f, right = checker.f, []
    sizes = np.minimum(f.input_scale, 100 * f.scale)[entries]  # A small entry must keep its sign.
    for _ in range(2 * DIRECTIONS):  # an unclear one may have grazed a kink, and gets another go
        line = Line(f, entries, sizes * random_weights(checker.rng, len(entries)))
        comparison = checker.check(line)
        # Through many kinks at once, both one-sided derivatives may miss a right gradient.
        if np.isfinite(comparison.claimed).all() and comparison.spread.any():
            comparison.statuses[:] = Status.RIGHT
        if comparison.status is Status.WRONG:
            entry = checker.check(bisect(checker, line))
            return [entry if entry.status is Status.WRONG else comparison]
        right += [comparison] * (comparison.status is Status.RIGHT)
        if len(right) == DIRECTIONS:
            break
    return right or [comparison]


def bisect(checker: Checker, line: Line) -> Line:
    """The entry most likely to be at fault: keep the worse half of a line until one is left."""
    while len(line.entries) > 1:
        parts = zip(np.array_split(line.entries, 2), np.array_split(line.direction, 2))
        lines = [Line(checker.f, *part) for part in parts]
        halves = [checker.compare(x, one_step(x, SHORT_STEP, checker.noise)[0]) for x in lines]
        line = max(halves, key=lambda half: half.gap[-1] - half.error[-1]).line
    return checker.f.along_entry(line.entries[0])


def check_ties(checker: Checker, comparisons: dict[str, list[Comparison]]) -> None:
    """Move entries that sit on a kink together, and add what is wrong to `comparisons`.

    Each entry of `max([2, 2])` may take any derivative from 0 to 1, but the two must add up to 1.
    """
    names = {c.line.entries[0]: name for name, found in comparisons.items() for c in found}
    every = [comparison for found in comparisons.values() for comparison in found]
    kinks = [c for c in every if c.spread.any() and len(c.line.entries) == 1]
    # A claim that jumps where no kink shows, as in a median of ties, may miss an oblique kink.
    is_stable = all(comparison.status is not Status.UNSTABLE for comparison in every)
    for tie, direction in ties(checker.f.x, kinks, is_stable):
        signs = np.array([comparison.kinks for comparison in tie])
        # A convex and a concave kink can cancel, and then their sum says nothing.
        if len(tie) < 2 or np.any((signs > 0).any(axis=0) & (signs < 0).any(axis=0)):
            continue
        entries = np.concatenate([comparison.line.entries for comparison in tie])
        joint = checker.check(Line(checker.f, entries, direction))
        # Any nudge breaks a tie, so here a claim that jumps is no excuse.
        joint.statuses[joint.statuses == Status.UNSTABLE] = Status.WRONG
        if joint.status is Status.WRONG:
            comparisons[names[entries[0]]].append(joint)
            return


def ties(x: Array, kinks: list[Comparison], oblique: bool) -> Iterator[tuple[Any, Array]]:
    """Groups of entries that may lie on one kink, each with a direction that stays on it."""
    values = x[[c.line.entries[0] for c in kinks]]
    groups = [(np.flatnonzero(values == value), np.ones(len(kinks))) for value in np.unique(values)]
    if oblique and kinks:  # In `max(a, -2 * b)`, the sharper an entry's kink, the less it moves.
        steps = np.array([np.copysign(1 / c.spread[-1], c.measured[-1]) for c in kinks])
        groups.append((every := np.arange(len(kinks)), steps))
        pairs = ([i, i + gap] for gap in every[1:] for i in every[:-gap])
        for pair in map(np.array, islice(pairs, PAIRS)):
            groups += [(pair, steps), (pair, np.where(every == pair[1], -steps, steps))]
    return (([kinks[i] for i in group], direction[group]) for group, direction in groups)
