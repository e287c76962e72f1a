"""Run a check on plain arrays, and sum its findings up in a report."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from minigrad.check.judge import TOLERANCE, Backward, Finding, Judge, Settings, Status
from minigrad.check.patterns import find_pattern
from minigrad.check.report import InputReport, Report, Verdict
from minigrad.check.subject import DOMAIN_ERRORS, Array, Subject
from minigrad.check.survey import survey

REASONS = {
    Status.FAINT: "the slope is lost in the function's rounding or steps, so an error of 0.1% "
    "could hide there. Try a point where the function is less flat, or take large constants out",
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
WRONG_ELSEWHERE = "With each input scaled to a largest entry of 1, the gradient is wrong. Try that."
RIGHT_ELSEWHERE = (
    "The gradient agrees here as far as can be measured, and is confirmed only at another point: "
    "with each input scaled to a largest entry of 1, to a relative accuracy of {:.0e}."
)
NOT_FINITE = (
    "The function's value is NaN or infinite here, so it has no slope to measure. "
    "Try another point, or return only its finite entries."
)


def check_arrays(
    function: Callable[..., object], backward: Backward, point: dict[str, Array], settings: Settings
) -> Report:
    """Check `backward` against `function` at `point`."""
    subject = Subject(function, point)
    if not subject.y.size:
        raise ValueError("nothing to check: the function's result is empty")
    if not np.isfinite(subject.y).all():
        return Report("inconclusive", notes=(NOT_FINITE,), evaluations=subject.evaluations)
    if not subject.is_repeatable():
        return Report("inconclusive", notes=(RANDOM,), evaluations=subject.evaluations)
    judge = Judge(subject, backward, settings)
    report, worst = examine(judge)
    # Equal results can be luck, as with a coin flip: look harder before blaming the gradient.
    # The same goes for a pass that took many evaluations: the ladder sees through such noise.
    repeats = min(1 + subject.evaluations // 10, 20) if report else 20
    if not all(subject.is_repeatable() for _ in range(repeats)):
        return Report("inconclusive", notes=(RANDOM,), evaluations=subject.evaluations)
    report = replace(report, evaluations=subject.evaluations)
    too_flat = not report or (report.accuracy is None and judge.claims.any())
    if too_flat and worst <= Status.FAINT and not settings.step:
        rescaled = {name: x / (np.abs(x, dtype=float).max() or 1) for name, x in point.items()}
        with suppress(*DOMAIN_ERRORS):
            return look_elsewhere(report, Judge(Subject(function, rescaled), backward, settings))
    return report


def look_elsewhere(report: Report, judge: Judge) -> Report:
    """Nothing disagrees, but the function is too flat to tell. Ask a point where it may not be."""
    second, _ = examine(judge)
    report = replace(report, evaluations=report.evaluations + judge.subject.evaluations)
    if second.verdict == "fail":  # that casts doubt on the first point, but proves nothing of it
        return replace(report, verdict="inconclusive", notes=(*report.notes, WRONG_ELSEWHERE))
    if second and second.accuracy is not None:
        notes = (*report.notes, RIGHT_ELSEWHERE.format(second.accuracy))
        return replace(report, verdict="pass", accuracy=None, notes=notes)
    return report


def examine(judge: Judge) -> tuple[Report, Status]:
    """The report on one point, and the worst that was found there."""
    subject = judge.subject
    findings = survey(judge)
    worst = max(finding.status for found in findings.values() for finding in found)
    confirmed, doubt, faint = np.transpose([extremes(found) for found in findings.values()])
    # A faint slope may stand beside a larger one of the same input that is confirmed. So may a
    # whole input that is next to nothing beside another, such as a saturated gate.
    settled = np.all(faint <= np.maximum(confirmed, TOLERANCE * confirmed.max()))
    verdict: Verdict = "fail" if worst is Status.WRONG else "inconclusive"
    if worst is Status.RIGHT or (worst is Status.FAINT and settled and confirmed.any()):
        verdict = "pass"

    inputs = tuple(describe(judge, *item) for item in findings.items())
    notes = [note for item in findings.items() for note in remarks(subject, verdict, *item)]
    zeros = [name for name, slope, rest in zip(findings, confirmed, faint) if not slope + rest]
    if zeros and verdict == "pass":
        notes.append(f"{', '.join(zeros)}: the gradient is zero here, which hides a wrong factor.")
    if (checked := sum(item.checked for item in inputs)) < (size := subject.x.size):
        notes.append(f"Checked by random directions and {checked:,} sampled entries of {size:,}.")
    if judge.settings.step and verdict != "pass":
        notes.append("One fixed step can mislead. The default, method='adaptive', tries many.")
    accuracy = max((float(d / slope) for d, slope in zip(doubt, confirmed) if slope), default=None)
    if verdict == "pass" and accuracy and accuracy > TOLERANCE:
        notes.append(f"Rounding limits this check: an error below {accuracy:.0e} may not show.")
    return Report(verdict, inputs, tuple(notes), accuracy), worst


def extremes(findings: list[Finding]) -> tuple[float, float, float]:
    """An input's largest confirmed slope, largest doubt about one, and largest faint slope."""
    parts = [(f.claimed, f.measured, f.spread, f.error, f.gap, f.statuses) for f in findings]
    # Without the last row, which is the row before it at another scale.
    claimed, measured, spread, error, gap, statuses = np.array(parts).swapaxes(0, 1)[..., :-1]
    slope = np.abs(measured) + spread
    confirmed = (statuses == Status.RIGHT) & (slope > error)
    return (
        slope[confirmed].max(initial=0),
        np.maximum(gap, error)[confirmed].max(initial=0),
        np.maximum(slope, np.abs(claimed))[statuses == Status.FAINT].max(initial=0),
    )


def remarks(subject: Subject, verdict: Verdict, name: str, findings: list[Finding]) -> list[str]:
    groups = {
        "on a kink, where any slope between the two sides is right": [
            f for f in findings if f.spread.any()
        ],
        "wrong when moved together, as when a tie gives each entry the whole gradient": [
            f for f in findings if f.status is Status.WRONG and len(f.line.entries) > 1
        ],
    }
    if verdict != "fail":
        groups |= {why: [f for f in findings if f.status is s] for s, why in REASONS.items()}
    notes = []
    for text, group in groups.items():
        if group:
            index = subject.index(name, group[0].line)
            place = ", several entries" if index is None else f" at {list(index)}" * bool(index)
            notes.append(
                f"{name}{place}{f' and {len(group) - 1:,} more' * (len(group) > 1)}: {text}."
            )
    return notes


def describe(judge: Judge, name: str, findings: list[Finding]) -> InputReport:
    def badness(f: Finding) -> tuple[float, bool, bool, bool, float, int]:
        """Worst status first. Within it, a smooth entry of one output is the plainest evidence."""
        plain = np.arange(len(f.gap)) < max(judge.lone_outputs, 1)
        doubts = np.maximum(f.gap, f.error)
        row = np.lexsort((doubts, plain, f.spread == 0, f.statuses))[-1]
        single = len(f.line.entries) == 1
        return f.statuses[row], single, f.spread[row] == 0, plain[row], doubts[row], row

    subject, worst = judge.subject, max(findings, key=badness)
    row, output = badness(worst)[-1], "random upstream gradient"
    if row < judge.lone_outputs:
        index = [int(i) for i in np.unravel_index(row, subject.output_shape)]
        output = f"output {index}" if subject.y.size > 1 else ""
    singles = [finding for finding in findings if len(finding.line.entries) == 1]
    checked = {finding.line.entries[0] for finding in singles}
    wrong = [finding for finding in findings if finding.status is Status.WRONG]
    return InputReport(
        name=name,
        failed=bool(wrong),
        size=len(subject.entries[name]),
        checked=len(checked),
        off=len(checked & {entry for finding in wrong for entry in finding.line.entries}),
        index=subject.index(name, worst.line),
        output=output,
        claimed=float(worst.claimed[row]),
        measured=float("nan" if worst.statuses[row] == Status.ROUGH else worst.measured[row]),
        spread=float(worst.spread[row]),
        uncertainty=float(worst.error[row]),
        pattern=find_pattern(judge, name, singles),
    )
