"""Sum up the comparisons as the rows and the notes of a report."""

from collections import defaultdict

import numpy as np

from minigrad.check.compare import Checker, Comparison, Status
from minigrad.check.flat_function import FlatFunction
from minigrad.check.patterns import find_pattern
from minigrad.check.report import InputReport, Verdict

KINK = "on a kink, where any value between the two one-sided derivatives is right"
TOGETHER = "wrong when moved together, as when a tie gives each entry the whole gradient"
REASONS = {
    Status.BELOW_NOISE: "the function is so flat that rounding hides its derivative, and an error "
    "of 0.1% could go unseen. Try a point where it is less flat, or take large constants out",
    Status.UNCLEAR: "the gap is close to the function's rounding, or depends on the step. "
    "Try another point, or inputs and outputs scaled nearer to 1",
    Status.UNSTABLE: "the gradient changes when the point moves by a rounding error, as it does "
    "where two kinks cancel or several values tie. Try a point nearby",
    Status.NO_DERIVATIVE: "the finite differences do not converge: the function jumps, is "
    "infinitely steep, is undefined nearby or varies too fast for float64. Try another point",
}


def remarks(
    f: FlatFunction, verdict: Verdict, comparisons: dict[str, list[Comparison]]
) -> list[str]:
    """A note for each kind of trouble, with the first place where it was met."""
    places = defaultdict(list)
    for name, found in comparisons.items():
        for c in found:
            if c.spread.any():
                places[KINK].append((name, c.line))
            if c.status is Status.WRONG and len(c.line.entries) > 1:
                places[TOGETHER].append((name, c.line))
            if verdict != "fail" and c.status in REASONS:
                places[REASONS[c.status]].append((name, c.line))
    notes = []
    for text, ((name, line), *more) in places.items():
        index = f.index(name, line)
        place = ", several entries" if index is None else f" at {list(index)}" if index else ""
        notes.append(f"{name}{place}{f' and {len(more):,} more' if more else ''}: {text}.")
    return notes


def describe(checker: Checker, name: str, comparisons: list[Comparison]) -> InputReport:
    def badness(c: Comparison) -> tuple[float, bool, bool, bool, float, int]:
        """Worst status first. Within it, a smooth entry of one output is the plainest evidence."""
        plain = np.arange(len(c.gap)) < max(checker.one_hots, 1)
        doubts = np.maximum(c.gap, c.error)
        row = np.lexsort((doubts, plain, c.spread == 0, c.statuses))[-1]
        single = len(c.line.entries) == 1
        return c.statuses[row], single, c.spread[row] == 0, plain[row], doubts[row], row

    f, worst = checker.f, max(comparisons, key=badness)
    row, output = badness(worst)[-1], "random upstream gradient"
    if row < checker.one_hots:
        index = [int(i) for i in np.unravel_index(row, f.output_shape)]
        output = f"output {index}" if f.y.size > 1 else ""
    singles = [comparison for comparison in comparisons if len(comparison.line.entries) == 1]
    checked = {comparison.line.entries[0] for comparison in singles}
    wrong = [comparison for comparison in comparisons if comparison.status is Status.WRONG]
    shape, first = f.shapes[name], f.entries[name][0]
    rows = {(e - first) // shape[1] for c in wrong for e in c.line.entries if len(shape) == 2}
    return InputReport(
        name=name,
        failed=bool(wrong),
        size=len(f.entries[name]),
        checked=len(checked),
        off=len(checked & {entry for comparison in wrong for entry in comparison.line.entries}),
        index=f.index(name, worst.line),
        output=output,
        claimed=float(worst.claimed[row]),
        measured=float(
            np.where(worst.statuses == Status.NO_DERIVATIVE, np.nan, worst.measured)[row]
        ),
        spread=float(worst.spread[row]),
        uncertainty=float(worst.error[row]),
        pattern=find_pattern(checker, name, singles),
        row=int(*rows) if len(rows) == 1 else None,
    )
