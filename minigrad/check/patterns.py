"""Name the slip behind a wrong gradient, where its numbers give it away."""

import numpy as np

from minigrad.check.judge import RESCALE, Finding, Judge, Status
from minigrad.check.subject import Array


def find_pattern(judge: Judge, name: str, findings: list[Finding]) -> str | None:
    """What the wrong entries of one input have in common, if anything."""
    claimed, measured, error, statuses = (
        np.array([getattr(finding, part) for finding in findings]).T
        for part in ("claimed", "measured", "error", "statuses")
    )
    wrong = statuses == Status.WRONG
    if not wrong.any():
        return None
    if not np.isfinite(claimed[wrong]).all():
        return "the gradient is NaN or infinite where the slope is finite: look for 0/0 or overflow"

    *_, mix, scaled_mix = claimed
    if mix.any() and alike(scaled_mix, mix):
        return "the upstream gradient is ignored"
    if not alike(scaled_mix, RESCALE * mix):
        return "backward is not linear in the upstream gradient"
    if not claimed[wrong].any():
        return "the gradient is zero where the function has a slope"
    if not measured.any():
        return "the function does not change with this input, yet its gradient is not zero"

    if alike(claimed, measured):  # so small an error would pass for a transpose, if symmetric
        return constant_factor(claimed[wrong], measured[wrong], error[wrong])
    shape, outputs = judge.subject.shapes[name], judge.lone_outputs
    if len(shape) > 1 and len(findings) == np.prod(shape):
        transposed = measured.reshape(-1, *shape).swapaxes(-1, -2)
        if alike(claimed, transposed.reshape(claimed.shape)):
            return "the gradient is transposed"
    if outputs == len(findings) and alike(claimed[:outputs], measured[:outputs].T):
        return "a transpose is missing: backward applies the Jacobian, not its transpose"
    return constant_factor(claimed[wrong], measured[wrong], error[wrong])


def constant_factor(claimed: Array, measured: Array, error: Array) -> str | None:
    surest = np.argmax(np.abs(measured) / (error + np.spacing(np.abs(measured))))
    factor = claimed[surest] / measured[surest]
    # The factor must explain nearly all of every gap.
    slack = np.abs(claimed - measured) / 100 + abs(factor) * error
    if not np.isfinite(factor) or np.any(np.abs(claimed - factor * measured) > slack):
        return None
    if abs(factor + 1) < 1e-4:
        return "the sign is flipped"
    return f"off by a constant factor: the gradient is {factor:.6g} times the measured slope"


def alike(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())
