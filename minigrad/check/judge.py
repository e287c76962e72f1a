"""Judge a claimed gradient along one line: is it right, wrong, or beyond telling?"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from minigrad.check.ladder import Slope, measure, measure_at
from minigrad.check.subject import DOMAIN_ERRORS, Array, Line, Subject

# backward(inputs, upstreams) gives, for each upstream gradient, the gradient of each input.
Backward = Callable[[list[Array], list[Array]], list[list[Array]]]

# A smaller relative gap is never an error. It lets a constant be written to float32 precision.
TOLERANCE = 1e-6
# A gap must be this many times the uncertainty to fail: that is an estimate, not a bound.
MARGIN = 4.0
# A slope known less well than this could hide an error of 0.1%, so it confirms nothing.
RESOLUTION = 5e-4
# Up to this many outputs, and this many entries of the Jacobian, each output is checked alone.
MAX_JACOBIAN = 1_000_000
# The quick steps, over the entry's size. The first balances rounding against curvature; the
# second is for a gradient that is small beside the function's value.
FINE, COARSE = 1e-5, 1e-3


@dataclass(frozen=True)
class Settings:
    """How slopes are measured, and how many."""

    step: float | None = None  # None for the adaptive method
    central: bool = True
    max_entries: int = 5000  # up to this many, each is checked; beyond, a sample
    max_outputs: int = 128  # up to this many, each is checked alone; beyond, in random mixes
    enough: int = 12  # so many wrong entries settle an input; the rest are only counted


def random_weights(rng: "np.random.Generator", shape: int | tuple[int, ...]) -> Array:
    """Random numbers of either sign, none so small as to hide what it multiplies."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape))


class Status(IntEnum):
    """What a comparison showed, from best to worst."""

    RIGHT = 0
    FAINT = 1  # it agrees, but the slope is too small beside the rounding to mean much
    UNCLEAR = 2  # the gap is not far enough beyond the uncertainty
    UNSTEADY = 3  # the claim itself jumps when the point moves by a rounding error
    ROUGH = 4  # the function has no measurable slope
    WRONG = 5


@dataclass
class Finding:
    """Claim beside measurement along one line. Each array has an item per upstream gradient."""

    line: Line
    claimed: Array
    measured: Array
    spread: Array
    error: Array
    statuses: Array

    @property
    def status(self) -> Status:
        return Status(self.statuses.max())

    @property
    def at_kink(self) -> bool:
        return bool(self.spread.any())

    @property
    def gap(self) -> Array:
        gap = np.maximum(np.abs(self.claimed - self.measured) - self.spread, 0)
        return np.where(np.isnan(gap), np.inf, gap)


class Judge:
    """Holds what `backward` claims at the subject's point, and tests it along any line."""

    def __init__(self, subject: Subject, backward: Backward, settings: Settings) -> None:
        self.subject, self.backward, self.settings = subject, backward, settings
        self.step, self.central = settings.step, settings.central
        self.rng = np.random.default_rng(0)  # its own, and seeded: a verdict must repeat
        outputs = subject.y.size
        few = outputs <= settings.max_outputs and outputs * subject.x.size <= MAX_JACOBIAN
        self.lone_outputs = outputs if few or outputs == 1 else 0
        # Ones and zeros pass a backward that squares, clips or ignores its upstream gradient.
        # A random mix does not, least of all with the other sign and at another size.
        mix = self.random_weights(outputs)
        self.upstreams = np.vstack([np.eye(self.lone_outputs, outputs), mix, -100 * mix])
        self.plain_rows = slice(max(self.lone_outputs, 1))  # the ones a report prefers to show
        self.weights = np.abs(self.upstreams)
        self.claims = self.claims_at(subject.x)

    def random_weights(self, count: int) -> Array:
        """Random numbers of either sign, none so small as to hide what it multiplies."""
        return random_weights(self.rng, count)

    def claims_at(self, x: Array, scale: float = 1.0) -> Array:
        """A row for each upstream gradient, a column for each entry of `x`."""
        upstreams = [(scale * row).reshape(self.subject.output_shape) for row in self.upstreams]
        rows = self.backward(self.subject.split(x), upstreams)
        return np.array([np.concatenate(row, axis=None, dtype=np.float64) for row in rows]) / scale

    @cached_property
    def wobble(self) -> Array:
        """How far the claims move when the point moves in its last digits: backward's noise."""
        subject, wobble = self.subject, np.zeros_like(self.claims)
        for _ in range(3):
            nudge = 8 * np.spacing(subject.size) * self.random_weights(subject.x.size)
            for x in subject.x + nudge, subject.x - nudge:
                try:
                    nearby = self.claims_at(x, 1 + 1e-13 * self.rng.random())
                except DOMAIN_ERRORS:
                    continue
                wobble = np.fmax(wobble, np.abs(nearby - self.claims))
        return wobble

    def claimed(self, line: Line) -> Array:
        along: Array = self.claims[:, line.entries] @ line.direction
        return along

    def glance(self, line: Line) -> Finding | None:
        """Pass a claim by one or two central differences, or return None. It never fails one."""
        subject, claimed = self.subject, self.claimed(line)
        for step, is_fine in (
            (line.exact(FINE * line.size), True),
            (line.exact(COARSE * line.wide_size), False),
        ):
            right, left = line.change(step) / step, -line.change(-step) / step
            slopes = (right + left) / 2
            measured, size = self.upstreams @ slopes, self.weights @ np.abs(slopes)
            gap, blur = np.abs(claimed - measured), subject.eps * np.abs(subject.y) / step
            # Unequal sides mean a kink, where the central slope is one right answer of many.
            if is_fine and not np.all(
                np.abs(right - left) <= np.abs(slopes).max() / 100 + 10 * blur
            ):
                return None
            # An output that stands still proves a zero only if its rounding hides little.
            yardstick = np.abs(slopes).max() if is_fine else self.largest_claim
            hidden = blur[(right == 0) & (left == 0)].max(initial=0)
            if np.all(gap <= TOLERANCE * size) and hidden < TOLERANCE * yardstick:
                zeros = np.zeros_like(gap)
                error = self.weights @ np.where(slopes == 0, 0, blur)
                return Finding(line, claimed, measured, zeros, np.maximum(gap, error), zeros)
            # A coarse step may overrule a finer one only where rounding explains the gap.
            if not np.all(gap <= TOLERANCE * size + 100 * self.weights @ blur):
                return None
        return None

    @cached_property
    def largest_claim(self) -> float:
        return float(np.abs(self.claims[-2]).max())

    def check(self, line: Line) -> Finding:
        if self.step is not None:
            return self.compare(line, measure_at(line, self.step, self.central))
        return self.glance(line) or self.compare(line, measure(line, self.expected_to_move(line)))

    def expected_to_move(self, line: Line) -> Array:
        """The outputs that are claimed to have a slope, as far as the claims tell them apart."""
        nonzero = self.claimed(line) != 0
        return nonzero[:-2] if self.lone_outputs else np.full(self.subject.y.shape, nonzero.any())

    def compare(self, line: Line, slope: Slope) -> Finding:
        claimed = self.claimed(line)
        rough = ~(slope.error <= RESOLUTION * slope.steepest)
        # In a mix, the rounding of an output that has nothing to do with this line would hide
        # the errors of those that do. It counts only if that output is claimed to move.
        counts = slope.moves | ~slope.moves.any()
        if self.lone_outputs:
            counts = slope.moves | self.expected_to_move(line)
        value, spread, error, steepest = (
            np.where(counts & ~rough, part, 0.0)
            for part in (slope.value, slope.spread, slope.error, slope.steepest)
        )
        wobble = self.wobble[:, line.entries] @ np.abs(line.direction)
        rounding = np.where(wobble <= TOLERANCE * (self.weights @ steepest), 2 * wobble, 0)
        spread, error = self.weights @ spread, self.weights @ error + rounding
        size = self.weights @ np.abs(value) + spread
        finding = Finding(line, claimed, self.upstreams @ value, spread, error, np.zeros(0))

        excess = finding.gap - TOLERANCE * size
        is_zero = (np.abs(claimed) <= rounding) & (size <= error)
        cases = {
            Status.ROUGH: (self.weights @ rough > 0) | (rough.any() & np.isnan(claimed)),
            Status.RIGHT: (excess <= error) & (is_zero | (error <= RESOLUTION * size)),
            Status.FAINT: excess <= error,
            Status.UNCLEAR: excess <= MARGIN * error,
            Status.UNSTEADY: (spread == 0) & np.isfinite(claimed) & (excess <= MARGIN * wobble),
        }
        finding.statuses = np.select(list(cases.values()), list(cases), Status.WRONG)
        return finding
