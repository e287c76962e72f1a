"""Choose the lines along which a gradient is tested: entries, ties and random directions."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from minigrad.check.judge import FINE, Finding, Judge, Status, random_weights
from minigrad.check.ladder import measure_at
from minigrad.check.subject import Array, Line

# Random directions through a sampled input. One sees every entry; the other guards against luck.
DIRECTIONS = 2
# So many wrong entries settle an input's verdict. The rest are only counted, at less cost.
ENOUGH = 8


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
    """Move equal entries that sit on a kink together, and add what is wrong to `findings`.

    Each entry of `max([2, 2])` may take any slope from 0 to 1, but the two must add up to 1.
    """
    ties = defaultdict(list)
    for name, found in findings.items():
        for finding in found:
            if finding.spread.any() and len(finding.line.entries) == 1:
                ties[judge.subject.x[finding.line.entries[0]]].append((name, finding))
    for tie in ties.values():
        bends = np.array([finding.bends for _, finding in tie])
        # Kinks that bend opposite ways can cancel, and then their sum says nothing.
        if len(tie) > 1 and not np.any((bends > 0).any(axis=0) & (bends < 0).any(axis=0)):
            name, first = tie[0]
            entries = np.concatenate([finding.line.entries for _, finding in tie])
            joint = judge.check(replace(first.line, entries=entries, direction=np.ones(len(tie))))
            # Any nudge breaks a tie, so here a claim that jumps is no excuse.
            joint.statuses[joint.statuses == Status.UNSTEADY] = Status.WRONG
            if joint.status is Status.WRONG:
                findings[name].append(joint)
