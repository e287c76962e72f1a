"""Run a check on plain arrays, and decide: pass, fail or inconclusive."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minigrad.check.compare import TOLERANCE, Backward, Checker, Comparison, Settings, Status, table
from minigrad.check.directions import check_inputs
from minigrad.check.findings import describe, remarks, wrong_shapes
from minigrad.check.flat_function import Array, FlatFunction
from minigrad.check.integral import integrate_all
from minigrad.check.report import Report, Verdict, nothing_to_check

RANDOM = "The function is random, or keeps state. Pass its generator or its state as an argument."
VARIES = (
    "{}: the gradient differs between calls at one point ({:.6g}, then {:.6g}), but the function "
    "does not. Look for `grad =` in place of `grad +=`, a set's order, or a gradient not zeroed."
)
FLOAT32 = "The function computes in float32. For a sharper check, use float64, with no cast."
MEANS = "Rounding hides the gradient at the point itself, so these are its means over a long step."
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
    if varies := checker.variation(5):
        checker.backward_noise = np.nan * checker.claims  # With NaN, no jump in it is an excuse.
    report = examine(checker)
    if varies := varies or (None if report else checker.variation(16)):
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


def examine(checker: Checker) -> Report:
    """The report on the point. Where rounding hides the gradient, longer steps are tried."""
    f, comparisons = checker.f, check_inputs(checker)
    report = decide(checker, comparisons)
    if any(f.is_near_zero[c.line.entries].any() for c in unsettled(checker, comparisons)):
        f.lengthen_steps()
        comparisons = check_inputs(checker)
        if (wider := decide(checker, comparisons)).verdict != "inconclusive" or not report:
            report = wider
    # In float32 too much stays open, and few integrals are sharp enough to be worth their time.
    if not checker.is_float32 and (left := unsettled(checker, comparisons)):
        is_done, means = integrate_all(checker, left), decide(checker, comparisons)
        if means.verdict == "fail" or (is_done and means and not report):
            return means.add(MEANS)
    return report


def extremes(comparisons: list[Comparison]) -> list[float]:
    """The largest confirmed derivative of an input, its error, and the largest below the noise."""
    # The last row is left out, as it is the row before it at another scale.
    parts = table(comparisons, "claimed", "measured", "spread", "error", "gap", "statuses")[:, :-1]
    claimed, measured, spread, error, gap, statuses = parts
    size = np.abs(measured) + spread
    is_confirmed = (statuses == Status.RIGHT) & (size > error)
    below = np.max([size, np.abs(claimed), error], axis=0)[statuses == Status.BELOW_NOISE]
    groups = size[is_confirmed], np.maximum(gap, error)[is_confirmed], below
    return [group.max(initial=0) for group in groups]


def unsettled(checker: Checker, comparisons: dict[str, list[Comparison]]) -> list[Comparison]:
    """The comparisons that rounding leaves open and that matter, with the largest claim first."""
    found = []
    for of_input in comparisons.values():
        confirmed, _, in_noise = extremes(of_input)
        if (worst := max(c.status for c in of_input)) is Status.WRONG or checker.settings.step:
            return []
        if in_noise > confirmed or worst is Status.UNCLEAR:
            found += [c for c in of_input if c.status in (Status.BELOW_NOISE, Status.UNCLEAR)]
    return sorted(found, key=lambda c: -abs(c.claimed[-1]) * c.line.reach)


def decide(checker: Checker, comparisons: dict[str, list[Comparison]]) -> Report:
    """The report on the comparisons that were made for each input."""
    confirmed, error, in_noise = np.transpose([extremes(found) for found in comparisons.values()])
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
    return Report(verdict, inputs, tuple(notes), accuracy)
