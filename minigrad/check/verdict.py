"""Run a check on plain arrays, and decide: pass, fail or inconclusive."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from minigrad.check.compare import TOLERANCE, Backward, Checker, Comparison, Settings, Status
from minigrad.check.directions import check_inputs
from minigrad.check.flat_function import DOMAIN_ERRORS, Array, FlatFunction
from minigrad.check.patterns import SOLVER, may_be_solver
from minigrad.check.report import Report, Verdict
from minigrad.check.summary import describe, remarks

RANDOM = (
    "The function is random, or keeps state: it gave two results for the same input. Draw random "
    "numbers outside it, seed them inside it, or take them from the tensor library's generator."
)
WRONG_ELSEWHERE = "With each input scaled to a largest entry of 1, the gradient is wrong. Try that."
RIGHT_ELSEWHERE = (
    "The gradient agrees here as far as can be measured, and is confirmed only at another point: "
    "with each input scaled to a largest entry of 1, to a relative accuracy of {:.0e}."
)
FLOAT32 = (
    "The function computes in float32, which limits what can be measured. For a sharper check, "
    "make its arrays and constants float64, and take out any cast."
)
NOT_FINITE = (
    "The function's value is NaN or infinite here, so it has no slope to measure. "
    "Try another point, or return only its finite entries."
)


def check_arrays(
    function: Callable[..., object], backward: Backward, point: dict[str, Array], settings: Settings
) -> Report:
    """Check `backward` against `function` at `point`."""
    f = FlatFunction(function, point)
    if not f.y.size:
        raise ValueError("nothing to check: the function's result is empty")
    if not np.isfinite(f.y).all():
        return Report("inconclusive", notes=(NOT_FINITE,), evaluations=f.evaluations)
    if not f.is_repeatable():
        return Report("inconclusive", notes=(RANDOM,), evaluations=f.evaluations)
    checker = Checker(f, backward, settings)
    report, worst = examine(checker)
    # Equal results can be luck, as with a coin flip: look harder before blaming the gradient.
    # The same goes for a pass that took many evaluations: a sweep sees through such noise.
    repeats = min(1 + f.evaluations // 10, 20) if report else 20
    if not all(f.is_repeatable() for _ in range(repeats)):
        return Report("inconclusive", notes=(RANDOM,), evaluations=f.evaluations)
    report = replace(report, evaluations=f.evaluations)
    too_flat = not report or (report.accuracy is None and checker.claims.any())
    if too_flat and worst <= Status.BELOW_NOISE and not (settings.step or settings.one_point):
        rescaled = {name: x / (np.abs(x, dtype=float).max() or 1) for name, x in point.items()}
        with suppress(*DOMAIN_ERRORS):
            elsewhere = Checker(FlatFunction(function, rescaled), backward, settings)
            return look_elsewhere(report, elsewhere)
    return report


def look_elsewhere(report: Report, checker: Checker) -> Report:
    """Nothing disagrees, but the function is too flat to tell. Ask a point where it may not be."""
    second, _ = examine(checker)
    report = replace(report, evaluations=report.evaluations + checker.f.evaluations)
    if second.verdict == "fail":  # that casts doubt on the first point, but proves nothing of it
        return report.add(WRONG_ELSEWHERE, verdict="inconclusive")
    if second and second.accuracy is not None:
        return report.add(RIGHT_ELSEWHERE.format(second.accuracy), verdict="pass", accuracy=None)
    return report


def examine(checker: Checker) -> tuple[Report, Status]:
    """The report on one point, and the worst that was found there."""
    f = checker.f
    comparisons = check_inputs(checker)
    worst = max(comparison.status for found in comparisons.values() for comparison in found)
    confirmed, error, in_noise = np.transpose([extremes(found) for found in comparisons.values()])
    # A slope below the noise may stand beside a larger, confirmed one of the same input. So may
    # a whole input that is next to nothing beside another, such as a saturated gate.
    settled = np.all(in_noise <= np.maximum(confirmed, TOLERANCE * confirmed.max()))
    verdict: Verdict = "fail" if worst is Status.WRONG else "inconclusive"
    if worst is Status.RIGHT or (worst is Status.BELOW_NOISE and settled and confirmed.any()):
        verdict = "pass"

    inputs = tuple(describe(checker, *item) for item in comparisons.items())
    notes = remarks(f, verdict, comparisons)
    if verdict != "pass" and checker.is_float32:
        notes.append(FLOAT32)
    elif verdict != "pass" and all(map(may_be_solver, comparisons.values())):
        notes.append(SOLVER)
    zeros = [name for name, slope in zip(comparisons, confirmed + in_noise) if not slope]
    if zeros and verdict == "pass":
        notes.append(f"{', '.join(zeros)}: the gradient is zero here, which hides a wrong factor.")
    if (checked := sum(item.checked for item in inputs)) < (size := f.x.size):
        notes.append(f"Checked by random directions and {checked:,} sampled entries of {size:,}.")
    if checker.settings.step and verdict != "pass":
        notes.append("One fixed step can mislead. The default, method='adaptive', tries many.")
    accuracy = max((float(e / slope) for e, slope in zip(error, confirmed) if slope), default=None)
    if verdict == "pass" and accuracy and accuracy > TOLERANCE:
        notes.append(f"Rounding limits this check: an error below {accuracy:.0e} may not show.")
    return Report(verdict, inputs, tuple(notes), accuracy), worst


def extremes(comparisons: list[Comparison]) -> tuple[float, float, float]:
    """An input's largest confirmed slope, error of such a slope, and slope below the noise."""
    parts = [(c.claimed, c.measured, c.spread, c.error, c.gap, c.statuses) for c in comparisons]
    # Without the last row, which is the row before it at another scale.
    claimed, measured, spread, error, gap, statuses = np.array(parts).swapaxes(0, 1)[..., :-1]
    slope = np.abs(measured) + spread
    confirmed = (statuses == Status.RIGHT) & (slope > error)
    return (
        slope[confirmed].max(initial=0),
        np.maximum(gap, error)[confirmed].max(initial=0),
        np.maximum(slope, np.abs(claimed))[statuses == Status.BELOW_NOISE].max(initial=0),
    )
