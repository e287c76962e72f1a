"""Sum up the comparisons as the rows and the notes of a report."""

import numpy as np

from minigrad.check.compare import Checker, Comparison, Status, table
from minigrad.check.flat_function import FlatFunction
from minigrad.check.patterns import find_pattern
from minigrad.check.report import InputReport

KINK = "on a kink, where any value between the two one-sided derivatives is right"
TOGETHER = "wrong when moved together, as when a tie gives each entry the whole gradient"
REASONS = {
    Status.BELOW_NOISE: "the function is so flat that rounding hides its derivative, and an error "
    "of 0.1% could go unseen. Try a point where it is less flat, or take large constants out",
    Status.UNCLEAR: "the gap is close to the function's rounding. Try inputs and outputs nearer 1",
    Status.UNSTABLE: "the gradient jumps here, as where kinks cancel or values tie. Try nearby",
    Status.NO_DERIVATIVE: "the finite differences do not converge: the function jumps, is "
    "infinitely steep, is undefined nearby or varies too fast for float64. Try another point",
}


def remarks(f: FlatFunction, failed: bool, comparisons: dict[str, list[Comparison]]) -> list[str]:
    """A note for each kind of trouble, with the first place where it was met."""
    places: dict[str, list[str]] = {}
    for name, found in comparisons.items():
        for c in found:
            index = f.index(name, c.line)
            place = ", several entries" if index is None else f" at {list(index)}" if index else ""
            texts = [KINK] if c.spread.any() else []
            texts += [TOGETHER] if c.status is Status.WRONG and index is None else []
            texts += [REASONS[c.status]] if not failed and c.status in REASONS else []
            for text in texts:
                places.setdefault(text, []).append(name + place)
    return [
        f"{first}{f' and {len(more):,} more' if more else ''}: {text}."
        for text, (first, *more) in places.items()
    ]


def describe(checker: Checker, name: str, comparisons: list[Comparison]) -> InputReport:
    """One input's row: its worst entry, and how many entries are wrong."""
    parts = table(comparisons, "statuses", "gap", "claimed", "measured", "spread", "error")
    f, (statuses, gap, _, measured, spread, error) = checker.f, parts
    measured[statuses == Status.NO_DERIVATIVE] = np.nan
    # The worst status comes first. Within it, a smooth entry of one output is the best evidence.
    is_single = [len(c.line.entries) == 1 for c in comparisons]
    is_plain = np.arange(len(gap))[:, None] < max(checker.one_hots, 1)
    keys = np.broadcast_arrays(np.maximum(gap, error), is_plain, spread == 0, is_single, statuses)
    row, column = np.unravel_index(np.lexsort(np.reshape(keys, (5, -1)))[-1], gap.shape)
    index, output = f.index(name, comparisons[column].line), "random upstream gradient"
    if row < checker.one_hots:
        output = f"output {np.array(np.unravel_index(row, f.output_shape)).tolist()}" * (
            f.y.size > 1
        )

    singles = [c for c, single in zip(comparisons, is_single) if single]
    checked = {c.line.entries[0] for c in singles}
    wrong = {entry for c in comparisons if c.status is Status.WRONG for entry in c.line.entries}
    counts = len(f.entries[name]), len(checked), len(checked & wrong)
    numbers, pattern = parts[2:, row, column].tolist(), find_pattern(checker, name, singles)
    return InputReport(name, bool(wrong), *counts, index, output, pattern, *numbers)
