"""Compare a claimed gradient with the measured slope along one line."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from minigrad.check.flat_function import DOMAIN_ERRORS, Array, FlatFunction, Line, machine_epsilon
from minigrad.check.progress import Progress
from minigrad.check.slopes import Slope, fixed_step_slope, sweep, two_step_slope

# backward(inputs, upstreams) gives, for each upstream gradient, the gradient of each input.
Backward = Callable[[list[Array], list[Array]], list[list[Array]]]

# A smaller relative gap is never an error. It lets a constant be written to float32 precision.
TOLERANCE = 1e-6
# A gap must be this many times the uncertainty to fail: that is an estimate, not a bound.
# Where the slope is not known even to 5%, the estimate is itself poor, and the margin wider.
MARGIN, WIDE_MARGIN = 4.0, 30.0
# A slope confirms a claim only if it rules out a relative error of this size.
RESOLUTION = 1e-3
# Steps over the entry's scale. The first balances rounding against truncation for most functions.
SHORT_STEP, LONG_STEP, LONGEST_STEP = 1e-5, 1e-3, 3e-2
# What backward may leave of terms that cancel. It is allowed only where nothing moves.
RESIDUE = 1e-12
# The last upstream gradient over the one before: of the other sign, and large enough to be clipped.
RESCALE = -100.0


@dataclass(frozen=True)
class Settings:
    """How slopes are measured, and how many: the counts keep a check within seconds."""

    step: float | None = None  # None for the adaptive method
    central: bool = True
    outputs: int = 128  # up to this many, each output is also checked alone
    entries: int = 4000  # up to this many, each entry is checked
    sample: int = 300  # beyond that, so many are
    sweeps: int = 100  # so many entries may take a sweep of steps, at about 85 evaluations each
    float32: bool = False  # the function is known to compute in it, whatever it returns
    one_point: bool = False  # the gradient is known at this point alone
    atol: float = 0.0  # a gap within `atol + rtol * |slope|` passes, whatever else is known
    rtol: float = 0.0
    progress: Progress = field(default_factory=Progress)


class Status(IntEnum):
    """What a comparison showed, from best to worst."""

    RIGHT = 0
    BELOW_NOISE = 1  # it agrees, but the slope is too small beside the rounding to mean much
    UNCLEAR = 2  # the gap is not far enough beyond the uncertainty
    UNSTABLE = 3  # the claim itself jumps when the point moves by a rounding error
    NO_SLOPE = 4  # the function has no measurable slope
    WRONG = 5


@dataclass
class Comparison:
    """Claim beside measurement along one line. Each array has an item per upstream gradient."""

    line: Line
    claimed: Array
    measured: Array
    spread: Array  # at a kink, any slope this far from `measured` is right
    error: Array
    gap: Array
    statuses: Array
    kinks: Array | float = 0.0  # for each output: above 0 at a convex kink, below 0 at a concave

    @property
    def status(self) -> Status:
        return Status(self.statuses.max())


def random_weights(rng: "np.random.Generator", shape: int | tuple[int, ...]) -> Array:
    """Random numbers of either sign, none so small as to hide what it multiplies."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape))


class Checker:
    """Holds the gradients that `backward` claims at the point, and tests them along any line."""

    def __init__(self, f: FlatFunction, backward: Backward, settings: Settings) -> None:
        self.f, self.backward, self.settings = f, backward, settings
        self.rng = np.random.default_rng(0)  # its own, and seeded: a verdict must repeat
        self.noise = f.ulp  # the rounding error in each output, until sweeps have measured it
        self.is_float32 = settings.float32 or f.eps > TOLERANCE / 100
        outputs = f.y.size
        few = outputs <= settings.outputs and f.x.size <= settings.entries
        # One-hot upstream gradients come first, and each gives a row of the Jacobian. They pass a
        # backward that squares, clips or ignores its upstream gradient. Random ones do not.
        self.one_hots = outputs if few or outputs == 1 else 0
        random = random_weights(self.rng, outputs)
        first = np.eye(self.one_hots, outputs) if self.one_hots else self.balanced(random)
        self.upstreams = np.vstack([first, random, RESCALE * random])
        self.weights = np.abs(self.upstreams)
        self.claims, self.eps = self.claims_at(f.x)
        self.largest = np.abs(np.nan_to_num(self.claims, posinf=0, neginf=0)).max(axis=1)

    def balanced(self, upstream: Array) -> Array:
        """`upstream` with the steepest outputs scaled down, if they would hide the rest."""
        f = self.f
        direction = f.scale * random_weights(self.rng, f.x.size)
        moves = np.abs(Line(f, np.arange(direction.size), direction, 1, 1).change(SHORT_STEP))
        clear = moves[moves > f.ulp / TOLERANCE]
        if not clear.size or clear.max() * RESOLUTION < np.median(clear):
            return np.empty((0, upstream.size))
        return np.asarray([upstream * np.fmin(1, np.median(clear) / moves)])

    def claims_at(self, x: Array, scale: float = 1.0) -> tuple[Array, float]:
        """A row for each upstream gradient, a column for each entry; and their precision."""
        upstreams = [(scale * row).reshape(self.f.output_shape) for row in self.upstreams]
        rows = self.backward(self.f.split(x), upstreams)
        claims = np.array([np.concatenate(row, axis=None, dtype=float) for row in rows])
        return claims / scale, max(map(machine_epsilon, rows[0]))

    def claimed(self, line: Line) -> Array:
        """The directional derivative that backward claims, for each upstream gradient."""
        return np.asarray(self.claims[:, line.entries] @ line.direction)

    @cached_property
    def backward_noise(self) -> Array:
        """How far the claims move when the point moves in its last digits."""
        f, noise = self.f, np.zeros_like(self.claims)
        for _ in range(3):
            nudge = 8 * np.spacing(f.scale) * random_weights(self.rng, f.x.size)
            for x in f.x + nudge, f.x - nudge:
                with suppress(*DOMAIN_ERRORS):
                    nearby, _ = self.claims_at(x, 1 + 1e-13 * self.rng.random())
                    noise = np.fmax(noise, np.abs(nearby - self.claims))
        return noise

    def check(self, line: Line) -> Comparison:
        """Compare along one line, by the cheapest means that will do."""
        return self.quick_check(line) or self.full_check(line)

    def quick_check(self, line: Line, within_noise: bool = False) -> Comparison | None:
        """Pass a claim by a few central differences, or return None. It never fails one.

        The two must agree to `TOLERANCE` or, if `within_noise`, as far as rounding lets one tell.
        """
        if step := self.settings.step:
            return self.compare(line, fixed_step_slope(line, step, self.settings.central))
        claimed = self.claimed(line)
        if np.all(np.abs(claimed) <= RESIDUE * self.largest):
            return self.check_zero(line, claimed)
        steps = self.quick_steps(line, claimed[-1:] if within_noise else claimed)
        for attempt, step in enumerate(steps):
            right, left = line.change(step) / step, -line.change(-step) / step
            rounding, central = self.noise / step, (right + left) / 2
            still = np.maximum(np.abs(right), np.abs(left)) <= 4 * rounding
            slopes = np.where(still, 0, central)
            measured, allowed = self.upstreams @ slopes, TOLERANCE * self.weights @ np.abs(slopes)
            gap, steepest = np.abs(claimed - measured), np.abs(slopes).max()
            # Unequal sides may be a kink, where the central slope is one right answer of many.
            if not attempt and not np.all(np.abs(right - left) <= steepest / 100 + 10 * rounding):
                return None
            # An output that stands still proves a zero only if its rounding hides next to nothing.
            if np.all(gap <= allowed) and rounding[still].max(initial=0) < TOLERANCE * steepest:
                error = np.fmax(gap, self.weights @ np.where(still, 0, rounding))
                return Comparison(line, claimed, measured, 0 * gap, error, gap, 0 * gap)
            if not attempt:
                first = central
                # A longer step may overrule this one only where rounding explains the gap.
                if not within_noise and not np.all(gap <= allowed + 100 * self.weights @ rounding):
                    return None
            elif within_noise:
                slope = two_step_slope(line, (steps[0], step), (first, central), self.noise)
                if (comparison := self.compare(line, slope)).status <= Status.BELOW_NOISE:
                    return comparison
        return None

    def quick_steps(self, line: Line, claimed: Array) -> list[float]:
        """The usual step, then one long enough to lift the `claimed` slopes out of the rounding.

        The last is in between, for a function that curves too much for the second.
        """
        short, longest = SHORT_STEP * line.scale, LONGEST_STEP * max(line.input_scale, 1.0)
        noise = self.weights[-len(claimed) :] @ self.noise
        needed = (2 * noise / (TOLERANCE * np.abs(claimed)))[claimed != 0].max(initial=0)
        long = np.clip(needed, 4 * short, longest)
        return [line.exact(step) for step in (short, long, long / 10)]

    def check_zero(self, line: Line, claimed: Array) -> Comparison | None:
        """Pass a zero if nothing moves. Dead units are too common to give each one a sweep."""
        step, ulp, zeros = LONG_STEP * line.input_scale, self.f.ulp, 0 * claimed
        near, far = (np.abs([line.change(h), line.change(-h)]) for h in (step, step / LONG_STEP))
        # From afar, a slope too weak for the near step makes a small move; a kink, a large one.
        weak = (far > 16 * ulp) & (far < 100 * ulp / LONG_STEP)
        error = self.weights @ ulp / (step / LONG_STEP if not far.any() else step)
        if np.all(near <= 4 * ulp) and not weak.any() and error[-1] < TOLERANCE * self.largest[-1]:
            return Comparison(line, claimed, zeros, zeros, error, np.abs(claimed), zeros)
        return None

    def full_check(self, line: Line) -> Comparison:
        """Compare by a sweep of steps. A claim fails only if it does at every level of noise."""
        comparisons = []
        for slope in sweep(line, self.claimed_to_move(line)):
            comparisons.append(comparison := self.compare(line, slope))
            if comparison.status <= Status.BELOW_NOISE:
                self.noise = np.fmax(slope.noise, self.noise)
            if comparison.status < Status.WRONG:
                return comparison
        return comparisons[0]

    def claimed_to_move(self, line: Line) -> Array:
        """The outputs that are claimed to have a slope, as far as the claims tell them apart."""
        nonzero: Array = self.claimed(line) != 0
        return nonzero[:-2] if self.one_hots else np.full(self.f.y.shape, nonzero.any())

    def compare(self, line: Line, slope: Slope) -> Comparison:
        """Weigh the gap between claim and slope against the uncertainty of both."""
        claimed, settings = self.claimed(line), self.settings
        # The result of a fixed step is shown as it is, however poor.
        unknown = ~(slope.error <= (np.inf if settings.step else RESOLUTION * slope.steepest))
        # In a sum of outputs, the rounding of one that has nothing to do with this line would
        # hide the errors of those that do.
        expected = self.claimed_to_move(line) if self.one_hots else ~slope.moves.any()
        involved = slope.moves | expected
        value, kinks, error, steepest = (
            np.where(involved & ~unknown, part, 0.0)
            for part in (slope.value, slope.kink, slope.error, slope.steepest)
        )
        # A small change in the claim is rounding, and adds to the error. A large one is a jump.
        change = self.backward_noise[:, line.entries] @ np.abs(line.direction)
        rounding = np.where(change <= TOLERANCE * (self.weights @ steepest), 2 * change, 0)
        coarse_backward = self.eps > TOLERANCE / 100
        if coarse_backward:  # one in float32 does not feel so small a nudge
            rounding += 4 * self.eps * self.largest * np.linalg.norm(line.direction)
        if slope.is_constant:
            rounding += RESIDUE * self.weights.max(axis=1) * np.linalg.norm(line.direction)

        measured, spread = self.upstreams @ value, self.weights @ np.abs(kinks)
        error, size = self.weights @ error + rounding, self.weights @ np.abs(value) + spread
        gap = np.nan_to_num(np.maximum(np.abs(claimed - measured) - spread, 0), nan=np.inf)
        # A rule such as 1 - tanh² loses digits as its output saturates. That is forgiven while
        # the gap is slight, and too small to change the output over the entry's own scale.
        invisible = self.weights @ np.where(involved, 4 * self.f.ulp, 0) / line.scale
        excess = gap - np.clip(invisible, TOLERANCE * size, RESOLUTION / 2 * size)
        is_zero = (np.abs(claimed) <= rounding) & (size <= error)
        is_unknown = (self.weights @ unknown > 0) | (unknown.any() & np.isnan(claimed))
        # Backward adds up the outputs' shares, and may lose what is below the sum's last digits.
        is_sum = np.arange(len(gap)) >= self.one_hots
        absorbed = is_sum & (gap <= self.weights @ (4 * self.f.ulp) / line.scale)
        confirmed = (excess <= error) & (is_zero | (gap + error < RESOLUTION * size))
        tolerated = gap < settings.atol * self.weights.sum(axis=1) + settings.rtol * size
        if coarse_backward:  # its terms may have been far larger than their sum
            tolerated |= (gap < 30 * self.eps * self.largest) & (gap < RESOLUTION / 2 * size)
        cases = {
            Status.NO_SLOPE: is_unknown | ~np.isfinite(error + size),
            Status.RIGHT: confirmed | tolerated,
            Status.BELOW_NOISE: (excess <= error) | absorbed,
            Status.UNCLEAR: excess <= np.where(error < size / 20, MARGIN, WIDE_MARGIN) * error,
            Status.UNSTABLE: (spread == 0) & np.isfinite(claimed) & (excess <= MARGIN * change),
        }
        statuses = np.select(list(cases.values()), list(cases), Status.WRONG)
        return Comparison(line, claimed, measured, spread, error, gap, statuses, kinks)
