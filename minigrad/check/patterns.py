"""Name the mistake behind a wrong gradient, or an innocent cause, where the numbers show one."""

import numpy as np

from minigrad.check.compare import RESCALE, Checker, Comparison, Status, table
from minigrad.check.flat_function import Array

Shape = tuple[int, ...]

ONE_TRIANGLE = (
    "the function reads one triangle of this matrix, as cholesky and eigh do, and the gradient is "
    "right for changes that keep it symmetric. Check a function of (A + A.T) / 2 instead"
)
CONSTANT = "the function does not change with this input, yet its gradient is not zero"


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
        return "backward is not linear in the upstream gradient"
    if not claimed[wrong].any():
        return "the gradient is zero where the numerical gradient is not"
    if not measured.any():
        return CONSTANT

    if alike(claimed, measured):  # so small an error would pass for a transpose, if symmetric
        return constant_factor(comparisons)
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
    limit, factor = np.abs(claimed[0]).max(), constant_factor(comparisons)
    if not factor and wrong[0].sum() > 1 and alike(claimed[0], measured[0].clip(-limit, limit)):
        return f"the gradient is clipped at ±{limit:.6g}: check it before clipping"
    return factor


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
