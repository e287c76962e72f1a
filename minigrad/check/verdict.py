"""Run a check on plain arrays, and decide: pass, fail or inconclusive."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from minigrad.check.compare import RESIDUE, TOLERANCE, Backward, Checker, Settings, Status, table
from minigrad.check.directions import check_inputs
from minigrad.check.findings import ZERO, describe, remarks, wrong_shapes
from minigrad.check.flat_function import DOMAIN_ERRORS, FARTHEST, REACH, Array, FlatFunction
from minigrad.check.report import Report, Verdict, nothing_to_check

RANDOM = (
    "The function is random, or keeps state: it gave two results for the same input. Make its "
    "random generator outside it, and keep its state in a module or an argument."
)
VARIES = (
    "{}: the gradient differs between calls at the same point ({:.6g}, then {:.6g}), though the "
    "function does not. Look for `grad =` in place of `grad +=`, nodes visited in the order of a "
    "set, or a gradient array that does not start from zeros at each call."
)
FLOAT32 = "The function computes in float32. For a sharper check, use float64, with no cast."
SCALED = "Rounding hides the gradient here. This is the check with the tiny inputs times {:.3g}."
NOT_FINITE = "The function's value is NaN or infinite. Try another point."


def check_arrays(
    function: Callable[..., object], backward: Backward, point: dict[str, Array], settings: Settings
) -> Report:
    """Check `backward` against `function` at `point`."""
    f = FlatFunction(function, point)
    if not f.y.size:
        raise nothing_to_check("the function's result is empty")
    if not (is_finite := np.isfinite(f.y).all()) or not f.is_repeatable():
        reason = RANDOM if is_finite else NOT_FINITE
        return Report("inconclusive", notes=(reason,), evaluations=f.evaluations)
    (gradients,) = backward(f.split(f.x), [np.ones(f.output_shape)])
    shapes = wrong_shapes(f.shapes, [g.shape for g in gradients])
    if any(g.squeeze().shape != x.squeeze().shape for g, x in zip(gradients, point.values())):
        return Report("fail", notes=tuple(shapes), evaluations=f.evaluations)

    checker = Checker(f, backward, settings)
    if varies := variation(checker, 5):
        checker.backward_noise = np.zeros_like(checker.claims)  # Its jumps are then no excuse.
    report, worst = examine(checker)
    if not report and worst <= Status.UNCLEAR and f.is_near_zero.any():
        report = away_from_zero(checker, report)
    if varies := varies or (None if report else variation(checker, 16)):
        rows = (replace(x, failed=x.failed or x.name == varies[0]) for x in report.inputs)
        inputs = tuple(replace(item, pattern=None) for item in rows)
        report = Report("fail", inputs, (VARIES.format(*varies),))
    if shapes:
        report = report.add(*shapes, *["The values are right."] * bool(report), verdict="fail")
    # Equal results can be luck, as with a coin flip: look harder before blaming the gradient.
    # The same goes for a pass that took many evaluations: a sweep sees through such noise.
    # These runs come last, so any array that the function sets from its argument ends as given.
    repeats = min(1 + f.evaluations // 10, 20) if report else 20
    if not all(f.is_repeatable() for _ in range(repeats)):
        report = Report("inconclusive", notes=(RANDOM,))
    return replace(report, evaluations=f.evaluations)


def away_from_zero(checker: Checker, report: Report) -> Report:
    """Try again where rounding hides the gradient of an array near 0, within `FARTHEST` of it."""
    f = checker.f
    f.lengthen_steps()
    wider, worst = examine(checker)
    # Longer steps may cross a kink unseen, which spoils a few entries and confirms the others.
    has_pattern = any(item.pattern not in (None, ZERO) for item in wider.inputs)
    if wider.verdict == "fail" and wider.accuracy is not None and not has_pattern:
        return report
    if wider or worst > Status.UNCLEAR:
        return wider
    # Nothing disagrees, but the derivative itself may vanish at 0, as that of cos(x²) does.
    factor = (1 - REACH) * FARTHEST / np.abs(f.x[f.is_near_zero]).max()
    point = dict(zip(f.shapes, f.split(np.where(f.is_near_zero, factor * f.x, f.x))))
    with suppress(*DOMAIN_ERRORS):
        there = Checker(FlatFunction(f.function, point), checker.backward, checker.settings)
        nearby, _ = examine(there)
        f.evaluations += there.f.evaluations
        # A gradient that was computed beforehand says nothing about another point.
        is_fresh = not np.array_equal(there.claims[-1], checker.claims[-1])
        if is_fresh and (nearby.verdict == "fail" or (nearby and nearby.accuracy is not None)):
            return nearby.add(SCALED.format(factor))
    return wider


def variation(checker: Checker, repeats: int) -> tuple[str, float, float] | None:
    """An input whose gradient differs between calls by more than rounding, and two values."""
    f, row = checker.f, 0 if checker.f.y.size == 1 else -2
    first, again = checker.claims[row], checker.claims_at(f.x, checker.upstreams[[row] * repeats])
    gaps = np.nan_to_num(np.abs(again[0] - first))
    call, entry = np.unravel_index(gaps.argmax(), gaps.shape)
    rounding = max(TOLERANCE, 1000 * checker.eps) * checker.largest[row]
    if gaps[call, entry] <= rounding + RESIDUE * (1 + np.abs(f.y).max()):
        return None
    name = next(name for name, entries in f.entries.items() if entry in entries)
    return name, first[entry], float(again[0][call, entry])


def examine(checker: Checker) -> tuple[Report, Status]:
    """The report on the point, and the worst that was found there."""
    comparisons, extremes = check_inputs(checker), []
    for found in comparisons.values():
        # The last row is left out, as it is the row before it at another scale.
        parts = table(found, "claimed", "measured", "spread", "error", "gap", "statuses")[:, :-1]
        claimed, measured, spread, error, gap, statuses = parts
        size = np.abs(measured) + spread
        is_confirmed = (statuses == Status.RIGHT) & (size > error)
        below = np.max([size, np.abs(claimed), error], axis=0)[statuses == Status.BELOW_NOISE]
        groups = size[is_confirmed], np.maximum(gap, error)[is_confirmed], below
        extremes.append([group.max(initial=0) for group in groups])
    confirmed, error, in_noise = np.transpose(extremes)
    worst = max(comparison.status for found in comparisons.values() for comparison in found)
    # A derivative below the noise may stand beside a larger, confirmed one of the same input. So
    # may a whole input that is next to nothing beside another, such as a saturated gate.
    settled = np.all(in_noise <= np.maximum(confirmed, TOLERANCE * confirmed.max()))
    verdict: Verdict = "fail" if worst is Status.WRONG else "inconclusive"
    if worst is Status.RIGHT or (worst is Status.BELOW_NOISE and settled and confirmed.any()):
        verdict = "pass"

    inputs = tuple(describe(checker, *item) for item in comparisons.items())
    notes = remarks(checker.f, verdict == "fail", comparisons)
    if verdict != "pass" and checker.is_float32:
        notes.append(FLOAT32)
    zeros = [name for name, size in zip(comparisons, confirmed + in_noise) if not size]
    if zeros and verdict == "pass":
        notes.append(f"{', '.join(zeros)}: the gradient is zero here, which hides a wrong factor.")
    if (checked := sum(item.checked for item in inputs)) < (total := checker.f.x.size):
        notes.append(f"Checked by random directions and {checked:,} sampled entries of {total:,}.")
    if checker.settings.step and verdict != "pass":
        notes.append("One fixed step can mislead. The default, method='adaptive', tries many.")
    accuracy = max((float(e / size) for e, size in zip(error, confirmed) if size), default=None)
    if verdict == "pass" and accuracy and accuracy > 10 * TOLERANCE:
        notes.append(f"Rounding limits this check: an error below {accuracy:.0e} may not show.")
    return Report(verdict, inputs, tuple(notes), accuracy), worst
