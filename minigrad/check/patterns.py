"""Name the mistake behind a wrong gradient, or an innocent cause, where the numbers show one."""

import numpy as np

from minigrad.check.compare import RESCALE, Checker, Comparison, Status
from minigrad.check.flat_function import Array

ONE_TRIANGLE = (
    "the function reads one triangle of this matrix, as cholesky and eigh do, and the gradient is "
    "right for changes that keep it symmetric. Check a function of (A + A.T) / 2 instead"
)
SOLVER = (
    "If the function runs an iterative solver, its tolerance limits how well the slope can match: "
    "tighten it, and check again."
)


def tables(comparisons: list[Comparison]) -> tuple[Array, Array, Array, Array]:
    """Claims, slopes, errors and which are wrong, with a row for each upstream gradient."""
    claimed, measured, error, statuses = (
        np.array([getattr(comparison, part) for comparison in comparisons]).T
        for part in ("claimed", "measured", "error", "statuses")
    )
    return claimed, measured, error, statuses == Status.WRONG


def find_pattern(checker: Checker, name: str, comparisons: list[Comparison]) -> str | None:
    """What the wrong entries of one input have in common, if anything."""
    claimed, measured, _, wrong = tables(comparisons)
    if not wrong.any():
        return None
    if not np.isfinite(claimed[wrong]).all():
        return "the gradient is NaN or infinite where the slope is finite: look for 0/0 or overflow"

    *_, random, rescaled = claimed
    if random.any() and alike(rescaled, random):
        return "the upstream gradient is ignored"
    if not alike(rescaled, RESCALE * random):
        return "backward is not linear in the upstream gradient"
    if not claimed[wrong].any():
        return "the gradient is zero where the function has a slope"
    if not measured.any():
        return "the function does not change with this input, yet its gradient is not zero"

    if alike(claimed, measured):  # so small an error would pass for a transpose, if symmetric
        return constant_factor(comparisons)
    shape, outputs = checker.f.shapes[name], checker.one_hots
    if len(shape) > 1 and len(comparisons) == np.prod(shape):
        claims, slopes = claimed.reshape(-1, *shape), measured.reshape(-1, *shape)
        if shape[-1] == shape[-2] and reads_one_triangle(claims, slopes):
            return ONE_TRIANGLE
        if alike(claimed, slopes.mT.reshape(claimed.shape)):
            return "the gradient is transposed"
    if outputs == len(comparisons) and alike(claimed[:outputs], measured[:outputs].T):
        return "a transpose is missing: backward applies the Jacobian, not its transpose"
    limit = np.abs(claimed[0]).max()
    if wrong[0].sum() > 1 and alike(claimed[0], measured[0].clip(-limit, limit)):
        return f"the gradient is clipped at ±{limit:.6g}: check it before clipping"
    return constant_factor(comparisons)


def reads_one_triangle(claims: Array, slopes: Array) -> bool:
    has_empty_half = not np.triu(slopes, 1).any() or not np.tril(slopes, -1).any()
    return has_empty_half and alike(claims, (slopes + slopes.mT) / 2)


def constant_factor(comparisons: list[Comparison]) -> str | None:
    """A factor that explains every entry, the right ones too."""
    smooth = [c for c in comparisons if not c.spread.any() and c.status is not Status.NO_SLOPE]
    if not any(c.status is Status.WRONG for c in smooth):
        return None
    claimed, measured, error, wrong = tables(smooth)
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
    return f"off by a constant factor: the gradient is {factor:.6g} times the measured slope"


def may_be_solver(comparisons: list[Comparison]) -> bool:
    """Whether what is off in one input, if anything, is slight and spread over most entries."""
    claimed, measured, _, wrong = tables(comparisons)
    if not wrong.any():
        return True
    gap = np.abs(claimed - measured)[-1].max() / np.abs(measured[-1]).max()
    if wrong.any(axis=0).sum() < np.count_nonzero(measured[-1]) / 2:
        return False
    # A plain factor such as n / (n - 1) is a better explanation, unless it is tiny.
    return bool(gap < (5e-4 if constant_factor(comparisons) else 0.05))


def alike(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())
