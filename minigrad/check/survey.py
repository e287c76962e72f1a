"""Choose the lines along which a gradient is tested: entries, ties and random directions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from minigrad.check.judge import FINE, Finding, Judge, Status, random_weights
from minigrad.check.ladder import measure_at
from minigrad.check.subject import Array, Line

# Random directions through a sampled input. One sees every entry; the other guards against luck.
DIRECTIONS = 2
# So many wrong entries settle an input's verdict. The rest are only counted, at less cost.
ENOUGH = 8
# Pairs of entries on a kink that are moved together: all of them for up to four entries.
PAIRS = 6


def survey(judge: Judge) -> dict[str, list[Finding]]:
    """What was found about each input."""
    settings, total, findings = judge.settings, judge.subject.x.size, {}
    for name, entries in judge.subject.entries.items():
        share = len(entries) / total  # of each budget; a small input still gets a few
        count = total if total <= settings.entries else 4 + int(share * settings.sample)
        chosen = judge.rng.permutation(entries)[:count]
        findings[name] = found = check_entries(judge, chosen, 2 + share * settings.ladders)
        if len(found) < len(entries) and all(f.status < Status.WRONG for f in found):
            found += check_directions(judge, entries)
    check_ties(judge, findings)
    return findings


def check_entries(judge: Judge, entries: Array, ladders: float) -> list[Finding]:
    """Check entries one by one. Once the ladders are used up, a hard entry is left out."""
    findings, wrong = [], 0
    for line in map(judge.subject.along_entry, entries):
        finding = judge.glance(line)
        if not finding and (ladders < 1 or wrong >= ENOUGH):
            finding = estimate(judge, line)
            if Status.RIGHT < finding.status < Status.WRONG:
                continue
            if finding.status is Status.WRONG and not wrong:
                finding = None
        if not finding:
            finding, ladders = judge.study(line), ladders - 1
        findings.append(finding)
        wrong += finding.status is Status.WRONG
    return sorted(findings, key=lambda finding: finding.line.entries[0])


def check_directions(judge: Judge, entries: Array) -> list[Finding]:
    """Move all of an input at once, so that one wrong entry shows though no sample hit it."""
    subject, right = judge.subject, []
    for _ in range(2 * DIRECTIONS):  # an unclear one may have grazed a kink, and gets another go
        direction = subject.wide_size[entries] * random_weights(judge.rng, len(entries))
        finding = judge.check(Line(subject, entries, direction, 1.0, 1.0))
        # Through many kinks at once, both slopes may miss a right gradient.
        if np.isfinite(finding.claimed).all() and finding.spread.any():
            finding.statuses[:] = Status.RIGHT
        if finding.status is Status.WRONG:
            entry = judge.check(narrow_down(judge, finding.line))
            return [entry if entry.status is Status.WRONG else finding]
        right += [finding] * (finding.status is Status.RIGHT)
        if len(right) == DIRECTIONS:
            break
    return right or [finding]


def narrow_down(judge: Judge, line: Line) -> Line:
    """The entry most likely to be at fault: keep the worse half of a line until one is left."""
    while len(line.entries) > 1:
        parts = zip(np.array_split(line.entries, 2), np.array_split(line.direction, 2))
        halves = [estimate(judge, Line(judge.subject, *part, 1.0, 1.0)) for part in parts]
        line = max(halves, key=lambda half: half.gap[-1] - half.error[-1]).line
    return judge.subject.along_entry(line.entries[0])


def estimate(judge: Judge, line: Line) -> Finding:
    """A cheap opinion from one step. That is too little to fail a gradient on."""
    return judge.compare(line, measure_at(line, FINE * line.wide_size, central=True))


def check_ties(judge: Judge, findings: dict[str, list[Finding]]) -> None:
    """Move entries that sit on a kink together, and add what is wrong to `findings`.

    Each entry of `max([2, 2])` may take any slope from 0 to 1, but the two must add up to 1.
    """
    names = {f.line.entries[0]: name for name, found in findings.items() for f in found}
    every = [finding for found in findings.values() for finding in found]
    kinks = [f for f in every if f.spread.any() and len(f.line.entries) == 1]
    # A claim that jumps where no kink shows, as in a median of ties, may miss an oblique slope.
    steady = all(finding.status is not Status.UNSTEADY for finding in every)
    for tie, direction in chain(equal_ties(kinks), oblique_ties(kinks) if steady else ()):
        bends = np.array([finding.bends for finding in tie])
        # Kinks that bend opposite ways can cancel, and then their sum says nothing.
        if len(tie) < 2 or np.any((bends > 0).any(axis=0) & (bends < 0).any(axis=0)):
            continue
        entries = np.concatenate([finding.line.entries for finding in tie])
        sizes = (judge.subject.size[entries], judge.subject.wide_size[entries])
        size, wide_size = np.max(sizes / np.abs(direction), axis=1)
        joint = judge.check(Line(judge.subject, entries, direction, size, wide_size))
        # Any nudge breaks a tie, so here a claim that jumps is no excuse.
        joint.statuses[joint.statuses == Status.UNSTEADY] = Status.WRONG
        if joint.status is Status.WRONG:
            findings[names[entries[0]]].append(joint)
            return


def equal_ties(kinks: list[Finding]) -> Iterator[tuple[Sequence[Finding], Array]]:
    """Groups of equal entries, each with the direction that keeps them equal."""
    equal = defaultdict(list)
    for finding in kinks:
        equal[finding.line.subject.x[finding.line.entries[0]]].append(finding)
    for group in equal.values():
        yield group, np.ones(len(group))


def oblique_ties(kinks: list[Finding]) -> Iterator[tuple[Sequence[Finding], Array]]:
    """Entries that may share a kink, as in `max(a, -2 * b)`, with directions to stay on it."""

    # The sharper its bend, the less an entry must move.
    def pace(group: Sequence[Finding]) -> Array:
        paces = np.array([np.copysign(1 / f.spread[-1], f.measured[-1]) for f in group])
        return np.asarray(paces / np.abs(paces).max(initial=0))

    yield kinks, pace(kinks)
    neighbours = (pair for gap in range(1, len(kinks)) for pair in zip(kinks, kinks[gap:]))
    for pair in islice(neighbours, PAIRS):
        yield pair, pace(pair)
        yield pair, pace(pair) * [1, -1]
