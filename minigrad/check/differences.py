"""Find the derivative along a line by finite differences, with an estimate of its error.

No one step suits every function: a short step suffers from rounding error, a long one from
truncation error. So `sweep` tries a geometric series of steps, and lets the values say which to
believe. Tables here have a row for each step, shortest first, and a column for each output.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.check.flat_function import UNDERFLOW, Array, FlatFunction, Line

# Each step over the one before. Steps in a round ratio would repeat the same rounding error.
RATIO = 2.71
# Rounds of Richardson extrapolation; a further one gains less than the noise it lets in.
ROUNDS = 3
# Steps that make a trend. Noise rises on so many in a row less than once in a hundred.
TREND = 4
# A residual above this fraction of the function's range is shape, not rounding, even in float32.
MAX_NOISE = 1e-6
# The rounding that a tiny result may hide, if it is what is left of terms near 1: `1 + tanh(-15)`.
HIDDEN_NOISE = 1e-14
# Flat outputs that get a closer look, at 45 evaluations each.
BISECTIONS = 8


@dataclass
class Estimate:
    """The numerical derivative of each output along a line."""

    value: Array  # at a kink, midway between the left and the right derivative
    kink: Array  # half of the right derivative less the left; 0 where the function is smooth
    error: Array  # the uncertainty of the value
    steepest: Array  # the largest quotient at any step, which says what counts as nearly zero
    moves: Array  # False for an output that no step changed
    noise: Array  # the rounding error in the function's values
    is_constant: bool = False  # no step changed any output by more than its noise


def numerical_jacobian(f: FlatFunction, step: float | None, central: bool) -> Array:
    """The derivative of each output by each entry: by one `step`, or else by a sweep of them."""
    entries = range(f.x.size)
    if step:
        return np.transpose([difference(f.along_entry(i), step, central) for i in entries])
    found = [sweep(f.along_entry(i), True) for i in entries]
    if f.is_near_zero.any() and any(x.error.max() > 1e-6 * np.abs(x.value).max() for x in found):
        f.lengthen_steps()  # Rounding has blurred a derivative.
        found = [sweep(f.along_entry(i), True) for i in entries]
    return np.transpose([estimate.value for estimate in found])


def sweep(line: Line, expected_to_move: Any) -> Estimate:
    """The derivative from the whole series of steps."""
    logs = np.arange(np.log(line.reach), np.log(2 * np.spacing(line.scale)), -np.log(RATIO))
    steps = np.array([[line.exact(step)] for step in np.exp(logs[::-1])])
    right, left = (np.array([line.probe(side * h) for h in steps[:, 0]]) for side in (1, -1))
    moved = np.fmax(np.abs(right), np.abs(left))

    resolution = output_resolution(line, steps[:, 0], right, moved, expected_to_move)
    residuals = [residual(steps, right), residual(steps, left), even_residual(steps, right + left)]
    noise = noise_level(np.fmax.reduce(residuals), resolution, np.fmax.reduce(moved))
    value, kink, error = both_sides(steps, right, left, noise + 4 * line.f.eps * moved)
    # A ripple lower than the noise is invisible at every step, yet it has a derivative. We
    # assume that none is shorter than 1, or than 1% of a small entry if nothing else was seen.
    seen = np.abs(value) + np.abs(kink) > error
    wavelength = np.where(seen, max(1.0, line.scale / 1000), min(1.0, line.scale) / 100)
    error += noise / wavelength + UNDERFLOW * (value != 0)
    error[is_vertical(moved)] = np.inf
    steepest = np.fmax.reduce((moved + noise) / steps)
    is_constant = bool(not np.any(moved > 10 * noise))
    return Estimate(value, kink, error, steepest, (moved != 0).any(axis=0), noise, is_constant)


def is_vertical(moved: Array) -> Array:
    """Whether an output grows with each short step, yet slower than the step, like a root at 0."""
    growth = moved[6:20] / moved[5:19]  # above the last digits, and well below any curvature
    return np.asarray(np.all((growth > 1) & (growth < 0.98 * RATIO), axis=0))


def both_sides(steps: Array, right: Array, left: Array, noise: Array) -> tuple[Array, Array, Array]:
    """The value, kink and error: by central differences, unless one side alone does far better."""
    central, central_error = extrapolate(steps, (right - left) / 2, noise, power=2)
    ahead, ahead_error = extrapolate(steps, right, 2 * noise, power=1)
    behind, behind_error = extrapolate(steps, -left, 2 * noise, power=1)
    on_kink = np.abs(ahead - behind) > 2 * (ahead_error + behind_error)
    errors = np.array([central_error, ahead_error, behind_error])
    best = (errors * [[0.1], [1], [1]]).argmin(axis=0)
    value = np.where(on_kink, (ahead + behind) / 2, np.choose(best, [central, ahead, behind]))
    error = np.where(on_kink, np.maximum(ahead_error, behind_error), np.choose(best, errors))
    return value, np.where(on_kink, (ahead - behind) / 2, 0.0), error


def output_resolution(line: Line, steps: Array, right: Array, moved: Array, wanted: Array) -> Array:
    """The least by which each output can change: rounding inside makes a function move in jumps.

    An output that is flat at short steps is between two such jumps, or before a kink. Bisecting
    for its first move tells which: that is a whole jump, or next to nothing.
    """
    ulp, first_rows = line.f.ulp, np.argmax(moved > 0, axis=0)
    first_moves = moved[first_rows, np.arange(len(first_rows))]
    # What moves within float32's last digits may be rounding, even where no derivative is claimed.
    flat = (first_rows > 0) & (wanted | (steps[first_rows] < MAX_NOISE * max(line.scale, 1.0)))
    # A first move that is next to nothing beside the later ones counts as noise either way.
    slight = np.maximum(4 * ulp, 1e-10 * np.fmax.reduce(moved))
    for output in np.flatnonzero(flat & (first_moves > slight))[:BISECTIONS]:
        row = first_rows[output]
        still, past = steps[row - 1 : row + 1] * (1 if abs(right[row, output]) > 0 else -1)
        for _ in range(45):  # leaves next to nothing of a kink's rise
            middle = (still + past) / 2
            still, past = (middle, past) if line.change(middle)[output] == 0 else (still, middle)
        first_moves[output] = np.nan_to_num(abs(line.change(past)[output]))
    return np.where(flat, np.maximum(ulp, first_moves), ulp)


def residual(steps: Array, changes: Array) -> Array:
    """How far each value lies from the parabola through the point and the next two steps."""
    quotients = changes / steps
    trend = (quotients[2:] - quotients[1:-1]) / (steps[2:] - steps[1:-1])
    predicted = quotients[1:-1] - trend * (steps[1:-1] - steps[:-2])
    return np.asarray(np.abs(quotients[:-2] - predicted) * steps[:-2])


def even_residual(steps: Array, even: Array) -> Array:
    """How far `f(x + h) + f(x - h)` is from a parabola. Past a kink this grows with each step."""
    return np.asarray(np.abs(even[1:-1] - even[2:] * (steps[1:-1] / steps[2:]) ** 2) / 2)


def noise_level(residuals: Array, resolution: Array, extent: Array) -> Array:
    """The function's rounding error: the size of the residuals before they grow with the step.

    Cancellation inside a function can make this far larger than the last digit of its result.
    Residuals are noise if they stay level over many steps. A mere pause may be a cluster of kinks.
    """
    least = np.fmax(resolution, np.fmax.reduce(residuals[:TREND]))
    running_max = np.fmax.accumulate(np.fmax(residuals, least))
    rises = np.diff(running_max, axis=0, prepend=running_max[:1]) > running_max / 4
    noise, streak = least, np.zeros(least.shape)
    ceiling = np.fmax(MAX_NOISE * extent, 30 * least) + 10 * HIDDEN_NOISE
    may_be_noise = np.ones(least.shape, dtype=bool)
    for level, later, rise in zip(running_max, running_max[TREND:], rises):
        streak = np.where(rise, streak + 1, 0)
        may_be_noise &= (streak < TREND + 2) & (level <= ceiling)
        noise = np.where(may_be_noise & (later <= 3 * level), later, noise)
    return np.asarray(noise)


def extrapolate(steps: Array, changes: Array, noise: Array, power: int) -> tuple[Array, Array]:
    """The best limit of `changes / steps` as the step goes to 0, and its error.

    Each round of Richardson's method cancels the next term in `step ** power`, and the change
    from one step to the next shows what is left.
    """
    table, rounding = changes / steps, noise / steps
    best, best_error = np.full(table.shape[1], np.nan), np.full(table.shape[1], np.inf)
    for depth in range(ROUNDS + 1):
        if depth:
            weight = 1 / ((steps[depth:] / steps[:-depth]) ** power - 1)
            table = table[:-1] + weight * (table[:-1] - table[1:])
            rounding = rounding[:-1] + weight * (rounding[:-1] + rounding[1:])
        value, error = best_estimate(table, rounding)
        better = (error < best_error) & ~(np.abs(value - best) > error + best_error)
        best, best_error = np.where(better, value, best), np.where(better, error, best_error)
    return best, best_error


def best_estimate(table: Array, rounding: Array) -> tuple[Array, Array]:
    """The estimate with the least error among those that every shorter step agrees with.

    Long steps can agree with each other and all be wrong: from far away, `sin` looks flat.
    """
    values, truncation = table[:-1], np.abs(np.diff(table, axis=0))
    errors = rounding[:-1] + truncation
    low = np.fmax.accumulate(values - 2 * errors)
    high = np.fmin.accumulate(values + 2 * errors)
    trusted = (low <= high) & np.isfinite(errors)
    # Once truncation has outgrown rounding, longer steps have nothing to add.
    trusted[1:] &= ~np.logical_or.accumulate(truncation > 4 * rounding[:-1])[:-1]
    errors = np.where(trusted, errors, np.inf)
    pick = errors.argmin(axis=0), np.arange(table.shape[1])
    return values[pick], errors[pick]


def one_step(line: Line, step: float, noise: Array) -> tuple[Estimate, Array, Array]:
    """The derivative from two evaluations, its rounding error, and how far the quotients differ.

    It is a central difference. Near 0, both steps go the other way: the formula is the same.
    """
    step *= 1 if line.allows(step) else -1
    other = -step if line.allows(-step) else step / 2
    first, second = line.probe(step) / step, line.probe(other) / other
    value = (other * first - step * second) / (other - step)
    rounding, bend = noise / abs(step) * (1 if other == -step else 8), np.abs(first - second)
    # The quotients differ by a term in `step`, and what is left is a term in its square.
    error = rounding + bend * (1e-3 + abs(step) / line.input_scale)
    steepest, moves = np.abs(value) + noise / np.spacing(line.scale), (first != 0) | (second != 0)
    return Estimate(value, 0 * value, error, steepest, moves, noise), rounding, bend


def by_fixed_step(line: Line, step: float, central: bool) -> Estimate:
    """The derivative by a given step. Its error is estimated from a second step, twice as long."""
    near, far = (difference(line, h, central) for h in (step, 2 * step))
    noise = line.f.eps * (np.abs(line.f.y) + np.abs(near) * line.scale)
    error = 2 * np.abs(far - near) + 2 * noise / step
    steepest = np.fmax(np.abs(near), np.abs(far)) + noise / np.spacing(line.scale)
    return Estimate(near, np.zeros_like(near), error, steepest, (near != 0) | (far != 0), noise)


def difference(line: Line, step: float, central: bool) -> Array:
    """The textbook quotient, forward or central."""
    if central:
        return np.asarray((line.change(step) - line.change(-step)) / (2 * step))
    return line.change(step) / step
