"""Measure the slope of a function along a line, and how well it is known.

No one step suits every function: a fine step drowns in rounding, a coarse one in curvature. So
we try a whole ladder of them and let the values say which to believe. Tables here have a row
for each rung, finest first, and a column for each output.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minigrad.check.subject import Array, Line

# Between rungs. Irregular, because steps in a round ratio make the same rounding error each time.
RATIO = 2.71
# The top rung over the entry's size. A large offset hides a slope from any step below that size.
REACH = 100.0
# Rounds of Richardson extrapolation; a further one gains less than the noise it lets in.
ROUNDS = 3
# Rungs that make a trend. Noise rises on so many in a row less than once in a hundred.
CLIMB = 4
# Roughness above this share of the function's range is shape, not rounding, even in float32.
LOUDEST_NOISE = 1e-6
# A slope below this has passed through numbers too small to keep their digits.
UNDERFLOW = 1e-300
# Flat outputs that get a closer look, at 45 evaluations each. The rest are taken to be like them.
BISECTIONS = 8


@dataclass
class Slope:
    """What was measured along a line, for each output."""

    value: Array  # at a kink, midway between the left and the right slope
    bend: Array  # half of the right slope less the left; 0 where the function is smooth
    error: Array  # the uncertainty of the value
    steepest: Array  # the largest quotient at any step: the yardstick for "nearly zero"
    moves: Array  # False for an output that no step changed
    is_constant: bool = False  # no step changed any output by more than its noise


def measure(line: Line, expected_to_move: Array) -> Iterator[Slope]:
    """The slope by the adaptive method; then again, if the noise might be louder than it seems."""
    reach, finest = max(line.size, 1.0), 2 * np.spacing(line.size)
    logs = np.arange(np.log(finest), np.log(REACH) + np.log(reach), np.log(RATIO))
    steps = np.array([[line.exact(step)] for step in np.exp(logs)])
    right, left = (np.array([line.change(side * h) for h in steps[:, 0]]) for side in (1, -1))
    moved, near = np.fmax(np.abs(right), np.abs(left)), steps[:, 0] <= reach

    quantum = stair_heights(line, steps[:, 0], right, moved, expected_to_move)
    misfits = [misfit(steps, right), misfit(steps, left), even_misfit(steps, right + left)]
    for noise in rounding_noise(np.fmax.reduce(misfits), quantum, np.fmax.reduce(moved[near])):
        value, bend, error = both_sides(steps, right, left, noise, line.subject.eps)
        # A ripple lower than the noise is invisible at every step, yet it has a slope. We assume
        # none is shorter than 1, or than 1% of a small entry if no slope was seen at all.
        seen = np.abs(value) + np.abs(bend) > error
        shortest = np.where(seen, max(1.0, line.size / 1000), min(1.0, line.size) / 100)
        error += noise / shortest + UNDERFLOW * (value != 0)
        error[is_vertical(moved)] = np.inf
        steepest = np.fmax.reduce(((moved + noise) / steps)[near])
        is_constant = bool(np.all(moved <= 10 * noise))
        yield Slope(value, bend, error, steepest, (moved != 0).any(axis=0), is_constant)


def is_vertical(moved: Array) -> Array:
    """Whether an output grows at each fine rung, yet slower than the step, like a root at 0."""
    growth = moved[6:20] / moved[5:19]  # above the last digits, and well below any curvature
    return np.asarray(np.all((growth > 1) & (growth < 0.98 * RATIO), axis=0))


def both_sides(
    steps: Array, right: Array, left: Array, noise: Array, eps: float
) -> tuple[Array, Array, Array]:
    """A slope's value, bend and error: central where possible, one-sided at a kink or an edge."""
    central, central_error = extrapolate(steps, (right - left) / 2, noise, eps, power=2)
    ahead, ahead_error = extrapolate(steps, right, 2 * noise, eps, power=1)
    behind, behind_error = extrapolate(steps, -left, 2 * noise, eps, power=1)
    kink = np.abs(ahead - behind) > 2 * (ahead_error + behind_error)
    errors = np.array([central_error, ahead_error, behind_error])
    best = np.where(np.isfinite(central_error), 0, errors.argmin(axis=0))
    value = np.where(kink, (ahead + behind) / 2, np.choose(best, [central, ahead, behind]))
    error = np.where(kink, np.maximum(ahead_error, behind_error), np.choose(best, errors))
    return value, np.where(kink, (ahead - behind) / 2, 0.0), error


def stair_heights(line: Line, steps: Array, right: Array, moved: Array, wanted: Array) -> Array:
    """The least by which each output can change. Rounding inside a function makes it a staircase.

    An output that is flat at fine steps is on a stair or before a kink. Bisecting for its first
    move tells which: that is a whole stair, or next to nothing.
    """
    heights, rungs = line.subject.quantum.copy(), np.argmax(moved > 0, axis=0)
    first_moves = moved[rungs, np.arange(len(rungs))]
    # What moves after a few last digits may be noise, even where no slope is claimed.
    flat = (rungs > 0) & (wanted | (steps[rungs] < 1e-12 * max(line.size, 1.0)))
    stairs = []
    for output in np.flatnonzero(flat & (first_moves > 4 * heights))[:BISECTIONS]:
        rung = rungs[output]
        still, past = steps[rung - 1 : rung + 1] * (1 if abs(right[rung, output]) > 0 else -1)
        for _ in range(45):  # leaves next to nothing of a kink's rise
            middle = (still + past) / 2
            still, past = (middle, past) if line.change(middle)[output] == 0 else (still, middle)
        first_moves[output] = np.nan_to_num(abs(line.change(past)[output]))
        stairs.append(first_moves[output])
    like_the_rest = np.minimum(first_moves, np.maximum(4 * heights, max(stairs, default=0)))
    return np.where(flat, np.maximum(heights, like_the_rest), heights)


def misfit(steps: Array, changes: Array) -> Array:
    """How far each rung lies from the parabola through the point and the next two rungs up."""
    quotients = changes / steps
    trend = (quotients[2:] - quotients[1:-1]) / (steps[2:] - steps[1:-1])
    predicted = quotients[1:-1] - trend * (steps[1:-1] - steps[:-2])
    return np.asarray(np.abs(quotients[:-2] - predicted) * steps[:-2])


def even_misfit(steps: Array, even: Array) -> Array:
    """How far `f(x + h) + f(x - h)` is from a parabola. Past a kink this grows with each rung."""
    return np.asarray(np.abs(even[1:-1] - even[2:] * (steps[1:-1] / steps[2:]) ** 2) / 2)


def rounding_noise(roughness: Array, quantum: Array, extent: Array) -> list[Array]:
    """The function's own noise: the roughness below the rung at which it starts to climb.

    Cancellation inside a function can make this far larger than the last digit of its result.
    Roughness that stays level over many rungs is surely noise. Where it only pauses, it may be
    coarse rounding or a cluster of kinks, so that level is offered as a second reading.
    """
    least = np.fmax(quantum, np.fmax.reduce(roughness[:CLIMB]))
    record = np.fmax.accumulate(np.fmax(roughness, least))
    rises = np.diff(record, axis=0, prepend=record[:1]) > record / 4
    sure, possible, streak = least, least, np.zeros(least.shape)
    too_loud = np.fmax(LOUDEST_NOISE * extent, 30 * least)
    listening = np.ones(least.shape, dtype=bool)
    # A sum of staircases is smooth at first, and then climbs for long as ever higher stairs join.
    stepped = ~np.any(roughness[: 2 * CLIMB] > 0, axis=0)
    for level, later, rise in zip(record, record[CLIMB:], rises):
        streak = np.where(rise, streak + 1, 0)
        listening &= (stepped | (streak < CLIMB + 2)) & (level <= too_loud)
        sure = np.where(listening & (later <= 3 * level), later, sure)
        possible = np.where(listening & ~rise, level, possible)
    return [sure, np.fmax(sure, possible)] if np.any(possible > sure) else [sure]


def extrapolate(
    steps: Array, changes: Array, noise: Array, eps: float, power: int
) -> tuple[Array, Array]:
    """The best limit of `changes / steps` as the step goes to 0, and its error.

    Each round of Richardson's method cancels the next term in `step ** power`, and the change
    from one rung to the next shows what is left.
    """
    table = changes / steps
    blur = (noise + 4 * eps * np.abs(changes)) / steps
    best, best_error = np.full(noise.shape, np.nan), np.full(noise.shape, np.inf)
    for depth in range(ROUNDS + 1):
        if depth:
            weight = 1 / ((steps[depth:] / steps[:-depth]) ** power - 1)
            table = table[:-1] + weight * (table[:-1] - table[1:])
            blur = blur[:-1] + weight * (blur[:-1] + blur[1:])
        value, error = most_exact(table, blur)
        better = (error < best_error) & ~(np.abs(value - best) > error + best_error)
        best, best_error = np.where(better, value, best), np.where(better, error, best_error)
    return best, best_error


def most_exact(table: Array, blur: Array) -> tuple[Array, Array]:
    """The estimate with the least error among those that every finer rung agrees with.

    Coarse steps can agree with each other and all be wrong: from far away, `sin` looks flat.
    """
    values, drift = table[:-1], np.abs(np.diff(table, axis=0))
    errors = blur[:-1] + drift
    low = np.fmax.accumulate(values - 2 * errors)
    high = np.fmin.accumulate(values + 2 * errors)
    trusted = (low <= high) & np.isfinite(errors)
    # Once the drift has outgrown the noise, coarser steps have nothing to add.
    trusted[1:] &= ~np.logical_or.accumulate(drift > 4 * blur[:-1])[:-1]
    errors = np.where(trusted, errors, np.inf)
    pick = errors.argmin(axis=0), np.arange(table.shape[1])
    return values[pick], errors[pick]


def measure_at(line: Line, step: float, central: bool) -> Slope:
    """The slope by one fixed step. Its error is judged from a second step, twice as long."""
    near, far = (difference(line, h, central) for h in (step, 2 * step))
    noise = line.subject.eps * (np.abs(line.subject.y) + np.abs(near) * line.size)
    error = 2 * np.abs(far - near) + 2 * noise / step
    steepest = np.fmax(np.abs(near), np.abs(far)) + noise / np.spacing(line.size)
    return Slope(near, np.zeros_like(near), error, steepest, (near != 0) | (far != 0))


def difference(line: Line, step: float, central: bool) -> Array:
    """The textbook quotient, forward or central."""
    if central:
        return np.asarray((line.change(step) - line.change(-step)) / (2 * step))
    return line.change(step) / step
