"""Choose the lines along which a gradient is tested: entries, ties and random directions."""

import numpy as np

from minigrad.check.judge import Finding, Judge, Status
from minigrad.check.ladder import measure_at
from minigrad.check.subject import Array, Line

# Up to this many entries in all, each one is checked. Beyond, so many of each input.
SAMPLE = 100
# Random directions through a sampled input. One sees every entry; the others guard against luck.
DIRECTIONS = 3
# So many wrong entries settle an input's verdict. The rest are only counted, at less cost.
ENOUGH = 12


def survey(judge: Judge) -> dict[str, list[Finding]]:
    """What was found about each input."""
    subject, findings = judge.subject, {}
    max_entries = judge.settings.max_entries
    sample = max_entries if subject.x.size <= max_entries else min(SAMPLE, max_entries)
    for name, entries in subject.entries.items():
        chosen = np.sort(judge.rng.permutation(entries)[:sample])
        findings[name] = found = check_entries(judge, chosen)
        if len(chosen) < len(entries) and not any(map(is_wrong, found)):
            found += check_directions(judge, entries)
    for name, finding in check_ties(judge, findings):
        findings[name].append(finding)
    return findings


def is_wrong(finding: Finding) -> bool:
    return finding.status is Status.WRONG


def check_entries(judge: Judge, entries: Array) -> list[Finding]:
    findings, wrong = [], 0
    for entry in entries:
        line = judge.subject.along_entry(entry)
        if wrong < judge.settings.enough or judge.step is not None:
            finding = judge.check(line)
        else:
            finding = judge.glance(line) or judge.compare(
                line, measure_at(line, 1e-4 * line.wide_size, central=True)
            )
        findings.append(finding)
        wrong += is_wrong(finding)
    return findings


def check_directions(judge: Judge, entries: Array) -> list[Finding]:
    """Move all of an input at once, so that one wrong entry shows though no sample hit it."""
    findings = []
    for _ in range(DIRECTIONS):
        direction = judge.subject.wide_size[entries] * judge.random_weights(len(entries))
        finding = check_jointly(judge, Line(judge.subject, entries, direction, 1.0, 1.0))
        if is_wrong(finding):
            return [narrow_down(judge, finding)]
        findings.append(finding)
    return findings


def narrow_down(judge: Judge, finding: Finding) -> Finding:
    """Halve a wrong direction until one wrong entry is left, or neither half is wrong alone."""
    line = finding.line
    if len(line.entries) == 1:
        return judge.check(judge.subject.along_entry(line.entries[0]))
    for entries, direction in zip(*(np.array_split(a, 2) for a in (line.entries, line.direction))):
        half = check_jointly(judge, Line(judge.subject, entries, direction, 1.0, 1.0))
        if is_wrong(half):
            return narrow_down(judge, half)
    return finding


def check_ties(judge: Judge, findings: dict[str, list[Finding]]) -> list[tuple[str, Finding]]:
    """Move equal entries that sit on a kink together.

    Each entry of `max([2, 2])` may take any slope from 0 to 1, but the two must add up to 1.
    """
    ties: dict[float, list[tuple[str, Line]]] = {}
    for name, found in findings.items():
        for line in (f.line for f in found if f.at_kink and len(f.line.entries) == 1):
            ties.setdefault(judge.subject.x[line.entries[0]], []).append((name, line))
    results = []
    for value, ((name, first), *others) in ties.items():
        entries = np.flatnonzero(judge.subject.x == value)
        if others:
            line = Line(judge.subject, entries, np.ones(len(entries)), first.size, first.wide_size)
            finding = check_jointly(judge, line)
            # Any nudge breaks a tie, so here a claim that jumps is no excuse.
            finding.statuses[finding.statuses == Status.UNSTEADY] = Status.WRONG
            if is_wrong(finding):
                results.append((name, finding))
    return results


def check_jointly(judge: Judge, line: Line) -> Finding:
    finding = judge.check(line)
    # A line through several kinks at once may miss a right gradient with both of its slopes.
    if finding.at_kink:
        finding.statuses[:] = Status.RIGHT
    return finding
