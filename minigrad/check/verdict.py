"""Run a check on plain arrays, and sum its findings up in a report."""

from collections.abc import Callable

import numpy as np

from minigrad.check.judge import Backward, Finding, Judge, Settings, Status
from minigrad.check.patterns import find_pattern
from minigrad.check.report import InputReport, Report, Verdict
from minigrad.check.subject import Array, Subject
from minigrad.check.survey import is_wrong, survey

REASONS = {
    Status.FAINT: "the slope is lost in the function's rounding, so an error of 0.1% could hide "
    "there. Try a point where the function is less flat, or take large constants out of it",
    Status.UNCLEAR: "the gap is close to the function's rounding, or depends on the step. "
    "Try another point, or inputs and outputs scaled nearer to 1",
    Status.UNSTEADY: "the gradient changes when the point moves by a rounding error, as it does "
    "where two kinks cancel or several values tie. Try a point nearby",
    Status.ROUGH: "no step gives a steady slope: the function jumps, is infinitely steep, is "
    "undefined nearby or varies faster than float64 can follow. Try another point",
}
RANDOM = (
    "The function is random, or keeps state: it gave two results for the same input. Draw random "
    "numbers outside it, seed them inside it, or take them from minigrad's own generator."
)
NOT_FINITE = (
    "The function's value is NaN or infinite here, so it has no slope to measure. "
    "Try another point, or return only its finite entries."
)


def check_arrays(
    function: Callable[..., object],
    backward: Backward,
    inputs: dict[str, Array],
    settings: Settings,
) -> Report:
    subject = Subject(function, inputs)
    if not subject.y.size:
        raise ValueError("nothing to check: the function's result is empty")
    if not subject.is_repeatable():
        return Report("inconclusive", notes=(RANDOM,), evaluations=subject.evaluations)
    if not np.isfinite(subject.y).all():
        return Report("inconclusive", notes=(NOT_FINITE,), evaluations=subject.evaluations)
    judge = Judge(subject, backward, settings)
    findings = survey(judge)
    report = sum_up(judge, findings)
    # Two equal results can be luck, as with a coin flip: look harder before blaming the gradient.
    if not all(subject.is_repeatable() for _ in range(1 if report else 20)):
        return Report("inconclusive", notes=(RANDOM,), evaluations=subject.evaluations)
    return report


def sum_up(judge: Judge, findings: dict[str, list[Finding]]) -> Report:
    inputs = tuple(describe(judge, name, found) for name, found in findings.items())
    verdict: Verdict = "pass"
    if any(is_wrong(finding) for found in findings.values() for finding in found):
        verdict = "fail"
    elif not all(is_settled(judge, found) for found in findings.values()):
        verdict = "inconclusive"

    notes = [note for item in findings.items() for note in remarks(judge, verdict, *item)]
    if sampled := [item.name for item in inputs if item.checked < item.size]:
        notes.append(f"Checked by random directions and sampled entries: {', '.join(sampled)}.")
    if judge.step is not None and verdict != "pass":
        notes.append("One fixed step can mislead. The default, method='adaptive', tries many.")
    accuracies = [
        largest(judge, found, Status.RIGHT, doubt) / scale
        for found in findings.values()
        if (scale := largest(judge, found, Status.RIGHT, confirmed_slope))
    ]
    accuracy = max(accuracies, default=None)
    return Report(verdict, inputs, tuple(notes), accuracy, judge.subject.evaluations)


def doubt(finding: Finding) -> Array:
    return np.maximum(finding.gap, finding.error)


def confirmed_slope(finding: Finding) -> Array:
    size = np.abs(finding.measured) + finding.spread
    return np.where(size > finding.error, size, 0)


def largest(
    judge: Judge, findings: list[Finding], status: Status, quantity: Callable[[Finding], Array]
) -> float:
    """The largest `quantity` among the comparisons that have this status."""
    values = (np.where(f.statuses == status, quantity(f), 0)[judge.plain_rows] for f in findings)
    return float(max(value.max() for value in values))


def is_settled(judge: Judge, findings: list[Finding]) -> bool:
    """Faint entries may stand beside confirmed ones, as long as they are the smaller."""
    hidden = largest(judge, findings, Status.FAINT, doubt)
    confirmed = largest(judge, findings, Status.RIGHT, confirmed_slope)
    return all(finding.status <= Status.FAINT for finding in findings) and hidden <= confirmed


def remarks(judge: Judge, verdict: Verdict, name: str, findings: list[Finding]) -> list[str]:
    def where(chosen: list[Finding]) -> str:
        index = index_of(judge.subject, name, chosen[0])
        first = f"{name}, in a random direction" if index is None else f"{name}{list(index) or ''}"
        return first + f" and {len(chosen) - 1:,} more" * (len(chosen) > 1)

    notes = []
    if kinks := [finding for finding in findings if finding.at_kink]:
        notes.append(f"{where(kinks)}: on a kink. Any slope between its two sides is accepted.")
    if any(is_wrong(f) and len(f.line.entries) > 1 for f in findings):
        notes.append(f"{name}: the entries are wrong in sum, as when a tie gives each the whole.")
    if verdict == "fail":
        return notes
    for status, reason in REASONS.items():
        if chosen := [f for f in findings if f.statuses[judge.plain_rows].max() == status]:
            notes.append(f"{where(chosen)}: {reason}.")
    if not notes and not largest(judge, findings, Status.RIGHT, confirmed_slope):
        notes.append(f"{name}: the gradient is zero here, which would hide a wrong factor.")
    return notes


def describe(judge: Judge, name: str, findings: list[Finding]) -> InputReport:
    subject = judge.subject

    def badness(finding: Finding) -> tuple[float, bool, bool, float, int]:
        """Worst status first. Within it, one entry and one output are the easiest to read."""
        rows = np.arange(len(finding.statuses))
        plain, doubts = rows < judge.plain_rows.stop, doubt(finding)
        row = np.lexsort((doubts, plain, finding.statuses))[-1]
        return finding.statuses[row], len(finding.line.entries) == 1, plain[row], doubts[row], row

    worst = max(findings, key=badness)
    row = badness(worst)[-1]
    if row >= judge.lone_outputs:
        output = "random upstream gradient"
    elif subject.y.size > 1:
        output = f"output {[int(i) for i in np.unravel_index(row, subject.output_shape)]}"
    else:
        output = ""
    singles = [finding for finding in findings if len(finding.line.entries) == 1]
    return InputReport(
        name=name,
        size=len(subject.entries[name]),
        checked=len(singles),
        off=sum(map(is_wrong, singles or findings)),
        index=index_of(subject, name, worst),
        output=output,
        claimed=float(worst.claimed[row]),
        measured=float("nan" if worst.statuses[row] == Status.ROUGH else worst.measured[row]),
        spread=float(worst.spread[row]),
        uncertainty=float(worst.error[row]),
        pattern=find_pattern(judge, name, singles),
    )


def index_of(subject: Subject, name: str, finding: Finding) -> tuple[int, ...] | None:
    if len(finding.line.entries) > 1:
        return None
    flat = finding.line.entries[0] - subject.entries[name][0]
    return tuple(int(i) for i in np.unravel_index(flat, subject.shapes[name]))
