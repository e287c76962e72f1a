"""Sum up the comparisons for a report, and name the mistake where the numbers show one."""

import numpy as np

from minigrad.check.compare import RESCALE, Checker, Comparison, Status, table
from minigrad.check.flat_function import Array, FlatFunction
from minigrad.check.report import InputReport

Shape = tuple[int, ...]

ONE_TRIANGLE = "the function reads one triangle, like cholesky or eigh. Give it (A + A.T) / 2"
NONLINEAR = "backward is not linear in the upstream gradient"
CONSTANT = "the function does not change with this input, yet its gradient is not zero"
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
        place = [int(i) for i in np.unravel_index(row, f.output_shape)]
        output = f"output {place}" if f.y.size > 1 else ""

    singles = [c for c, single in zip(comparisons, is_single) if single]
    checked = {c.line.entries[0] for c in singles}
    wrong = {entry for c in comparisons if c.status is Status.WRONG for entry in c.line.entries}
    counts = len(f.entries[name]), len(checked), len(checked & wrong)
    numbers, pattern = parts[2:, row, column].tolist(), find_pattern(checker, name, singles)
    return InputReport(name, bool(wrong), *counts, index, output, pattern, *numbers)


def wrong_shapes(inputs: dict[str, Shape], gradients: list[Shape]) -> list[str]:
    """A note on each gradient that does not have the shape of its input."""
    notes, is_shuffled = [], sorted(inputs.values()) == sorted(gradients)
    for (name, shape), found in zip(inputs.items(), gradients):
        wanted, got = ([n for n in sizes if n != 1] for sizes in (shape, found))
        fits = all(n in (1, m) for n, m in zip(shape[::-1], found[::-1]))
        hints = {
            " Return the gradients in the order of the arguments.": is_shuffled,
            " Check keepdims: only axes of size 1 differ.": wanted == got
            and len(shape) != len(found),
            " It is transposed.": found == shape[::-1],
            " Sum it over the axes that were broadcast.": fits and len(found) >= len(shape),
        }
        if found != shape and (wanted or got):
            hint = next(filter(hints.get, hints), "")
            notes.append(f"{name} has shape {shape}, but its gradient has shape {found}.{hint}")
    return notes


def find_pattern(checker: Checker, name: str, comparisons: list[Comparison]) -> str | None:
    """What the wrong entries of one input have in common, if anything."""
    if not any(c.status is Status.WRONG for c in comparisons):
        return None
    claimed, measured, statuses = table(comparisons, "claimed", "measured", "statuses")
    wrong, (random, rescaled) = statuses == Status.WRONG, claimed[-2:]
    if not np.isfinite(claimed[wrong]).all():
        return "the gradient is NaN or infinite, and should be finite: look for 0/0 or overflow"
    if random.any() and alike(rescaled, random):
        return "the upstream gradient is ignored"
    if not alike(rescaled, RESCALE * random):
        return NONLINEAR
    if not claimed[wrong].any():
        return "the gradient is zero where the numerical gradient is not"
    if not measured.any():
        return CONSTANT

    # A factor comes first: a slight one would also pass for a transpose, if symmetric.
    if (factor := constant_factor(comparisons)) or alike(claimed, measured):
        return factor
    shape, outputs = checker.f.shapes[name], checker.one_hots
    if len(shape) > 1 and len(comparisons) == np.prod(shape):
        claims, true = claimed.reshape(-1, *shape), measured.reshape(-1, *shape)
        has_empty_half = not np.triu(true, 1).any() or not np.tril(true, -1).any()
        if shape[-1] == shape[-2] and has_empty_half and alike(claims, (true + true.mT) / 2):
            return ONE_TRIANGLE
        if alike(claimed, true.mT.reshape(claimed.shape)):
            return "the gradient is transposed"
    if outputs == len(comparisons) and alike(claimed[:outputs], measured[:outputs].T):
        return "a transpose is missing: backward applies the Jacobian, not its transpose"
    # Unless some entries are below the limit, the claim may just be a sign or a constant.
    limit, is_mixed = np.abs(claimed[0]).max(), wrong[0].sum() > 1 and claimed[0][~wrong[0]].any()
    if is_mixed and alike(claimed[0], measured[0].clip(-limit, limit)):
        return f"the gradient is clipped at ±{limit:.6g}: check it before clipping"
    return None


def constant_factor(comparisons: list[Comparison]) -> str | None:
    """A factor that explains every entry, the right ones too."""
    smooth = [c for c in comparisons if not c.spread.any() and c.status is not Status.NO_DERIVATIVE]
    if not any(c.status is Status.WRONG for c in smooth):
        return None
    claimed, measured, error, statuses = table(smooth, "claimed", "measured", "error", "statuses")
    wrong = statuses == Status.WRONG
    surest = np.argmax(wrong * np.abs(measured) / (error + np.spacing(np.abs(measured))))
    factor = claimed.flat[surest] / measured.flat[surest]
    slack = np.abs(claimed - measured) / 100 + (1 + abs(factor)) * error
    if not np.isfinite(factor) or np.any(np.abs(claimed - factor * measured) > slack):
        return None
    # Any one number is a multiple of any other, so there only a simple ratio is evidence.
    is_simple = any(abs(x - np.round(x)) < 1e-6 < abs(x) for x in (factor, 1 / factor))
    if wrong.any(axis=0).sum() < 2 and not is_simple:
        return None
    if abs(factor + 1) < 1e-4:
        return "the sign is flipped"
    return f"off by a constant factor: the gradient is {factor:.6g} times the numerical gradient"


def alike(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())
