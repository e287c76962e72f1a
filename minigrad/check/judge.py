"""Judge a claimed gradient along one line: is it right, wrong, or beyond telling?"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from minigrad.check.ladder import Slope, measure, measure_at
from minigrad.check.subject import DOMAIN_ERRORS, Array, Line, Subject, precision

# backward(inputs, upstreams) gives, for each upstream gradient, the gradient of each input.
Backward = Callable[[list[Array], list[Array]], list[list[Array]]]

# A smaller relative gap is never an error. It lets a constant be written to float32 precision.
TOLERANCE = 1e-6
# A gap must be this many times the uncertainty to fail: that is an estimate, not a bound.
# Where the slope is not known even to 5%, the estimate is itself poor, and the margin wider.
MARGIN, WIDE_MARGIN = 4.0, 30.0
# A slope confirms a claim only if it rules out a relative error of this size.
RESOLUTION = 1e-3
# The quick steps, over the entry's size. The first balances rounding against curvature; the
# second is for a gradient that is small beside the function's value.
FINE, COARSE = 1e-5, 1e-3
# What backward may leave of terms that cancel. It is allowed only where nothing moves.
RESIDUE = 1e-12
# The second mix of outputs over the first: of the other sign, and large enough to be clipped.
RESCALE = -100.0


@dataclass(frozen=True)
class Settings:
    """How slopes are measured, and how many: the counts keep a check within seconds."""

    step: float | None = None  # None for the adaptive method
    central: bool = True
    outputs: int = 128  # up to this many, each output is also checked alone
    entries: int = 4000  # up to this many, each entry is checked
    sample: int = 300  # beyond that, so many are
    ladders: int = 100  # so many entries may take the ladder, at about 85 evaluations each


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
    spread: Array  # at a kink, any slope this far from `measured` is right
    error: Array
    gap: Array
    statuses: Array
    bends: Array | float = 0.0  # for each output: above 0 at a kink like ∨, below 0 at one like ∧

    @property
    def status(self) -> Status:
        return Status(self.statuses.max())


def random_weights(rng: "np.random.Generator", shape: int | tuple[int, ...]) -> Array:
    """Random numbers of either sign, none so small as to hide what it multiplies."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape))


class Judge:
    """Holds what `backward` claims at the subject's point, and tests it along any line."""

    def __init__(self, subject: Subject, backward: Backward, settings: Settings) -> None:
        self.subject, self.backward, self.settings = subject, backward, settings
        self.rng = np.random.default_rng(0)  # its own, and seeded: a verdict must repeat
        outputs = subject.y.size
        few = outputs <= settings.outputs and subject.x.size <= settings.entries
        self.lone_outputs = outputs if few or outputs == 1 else 0
        # Ones and zeros pass a backward that squares, clips or ignores its upstream gradient.
        # Random mixes of the outputs do not.
        mix = random_weights(self.rng, outputs)
        first = np.eye(self.lone_outputs, outputs) if self.lone_outputs else self.levelled(mix)
        self.upstreams = np.vstack([first, mix, RESCALE * mix])
        self.weights = np.abs(self.upstreams)
        self.claims, self.eps = self.claims_at(subject.x)
        self.largest = np.abs(np.nan_to_num(self.claims, posinf=0, neginf=0)).max(axis=1)

    def levelled(self, mix: Array) -> Array:
        """A further mix with the loudest outputs turned down, if they would drown out the rest."""
        subject = self.subject
        direction = subject.size * random_weights(self.rng, subject.x.size)
        moves = np.abs(Line(subject, np.arange(direction.size), direction, 1, 1).change(FINE))
        clear = moves[moves > subject.quantum / TOLERANCE]
        if not clear.size or clear.max() * RESOLUTION < np.median(clear):
            return np.empty((0, mix.size))
        return np.asarray([mix * np.fmin(1, np.median(clear) / moves)])

    def claims_at(self, x: Array, scale: float = 1.0) -> tuple[Array, float]:
        """A row for each upstream gradient, a column for each entry; and their precision."""
        upstreams = [(scale * row).reshape(self.subject.output_shape) for row in self.upstreams]
        rows = self.backward(self.subject.split(x), upstreams)
        claims = np.array([np.concatenate(row, axis=None, dtype=float) for row in rows])
        return claims / scale, max(map(precision, rows[0]))

    @cached_property
    def wobble(self) -> Array:
        """How far the claims move when the point moves in its last digits: backward's noise."""
        subject, wobble = self.subject, np.zeros_like(self.claims)
        for _ in range(3):
            nudge = 8 * np.spacing(subject.size) * random_weights(self.rng, subject.x.size)
            for x in subject.x + nudge, subject.x - nudge:
                with suppress(*DOMAIN_ERRORS):
                    nearby, _ = self.claims_at(x, 1 + 1e-13 * self.rng.random())
                    wobble = np.fmax(wobble, np.abs(nearby - self.claims))
        return wobble

    def check(self, line: Line) -> Finding:
        """Judge one line by the cheapest means that will do."""
        return self.glance(line) or self.study(line)

    def glance(self, line: Line) -> Finding | None:
        """Pass a claim by one or two central differences, or return None. It never fails one."""
        if self.settings.step:
            return self.compare(line, measure_at(line, self.settings.step, self.settings.central))
        claimed = self.claims[:, line.entries] @ line.direction
        if np.all(np.abs(claimed) <= RESIDUE * self.largest):
            return self.glance_at_zero(line, claimed)
        for is_fine in True, False:
            step = line.exact(FINE * line.size if is_fine else COARSE * line.wide_size)
            right, left = line.change(step) / step, -line.change(-step) / step
            blur = self.subject.quantum / step
            still = np.maximum(np.abs(right), np.abs(left)) <= 4 * blur
            slopes = np.where(still, 0, (right + left) / 2)
            measured, allowed = self.upstreams @ slopes, TOLERANCE * self.weights @ np.abs(slopes)
            gap, steepest = np.abs(claimed - measured), np.abs(slopes).max()
            # Unequal sides may be a kink, where the central slope is one right answer of many.
            if is_fine and not np.all(np.abs(right - left) <= steepest / 100 + 10 * blur):
                return None
            # An output that stands still proves a zero only if its rounding hides next to nothing.
            if np.all(gap <= allowed) and blur[still].max(initial=0) < TOLERANCE * steepest:
                error = np.fmax(gap, self.weights @ np.where(still, 0, blur))
                return Finding(line, claimed, measured, 0 * gap, error, gap, 0 * gap)
            # A coarse step may overrule a finer one only where rounding explains the gap.
            if not np.all(gap <= allowed + 100 * self.weights @ blur):
                return None
        return None

    def glance_at_zero(self, line: Line, claimed: Array) -> Finding | None:
        """Pass a zero if nothing moves. Dead units are too common to give each one a ladder."""
        step, quantum, zeros = COARSE * line.wide_size, self.subject.quantum, 0 * claimed
        near, far = (np.abs([line.change(h), line.change(-h)]) for h in (step, step / COARSE))
        # From afar, a slope too weak for the near step makes a small move; a kink, a large one.
        weak = (far > 16 * quantum) & (far < 100 * quantum / COARSE)
        error = self.weights @ quantum / step
        if (
            np.all(near <= 4 * quantum)
            and not weak.any()
            and error[-1] < TOLERANCE * self.largest[-1]
        ):
            return Finding(line, claimed, zeros, zeros, error, np.abs(claimed), zeros)
        return None

    def study(self, line: Line) -> Finding:
        """Judge one line by the whole ladder of steps. It fails only if every reading fails it."""
        findings = []
        for slope in measure(line, self.said_to_move(line)):
            findings.append(self.compare(line, slope))
            if findings[-1].status < Status.WRONG:
                return findings[-1]
        return findings[0]

    def said_to_move(self, line: Line) -> Array:
        """The outputs that are claimed to have a slope, as far as the claims tell them apart."""
        nonzero: Array = self.claims[:, line.entries] @ line.direction != 0
        return nonzero[:-2] if self.lone_outputs else np.full(self.subject.y.shape, nonzero.any())

    def compare(self, line: Line, slope: Slope) -> Finding:
        """Weigh the gap between claim and slope against the uncertainty of both."""
        claimed = self.claims[:, line.entries] @ line.direction
        # The result of a fixed step is shown as it is, however poor.
        rough = ~(slope.error <= (np.inf if self.settings.step else RESOLUTION * slope.steepest))
        # In a mix, the rounding of an output that has nothing to do with this line would hide
        # the errors of those that do.
        counts = slope.moves | (
            self.said_to_move(line) if self.lone_outputs else ~slope.moves.any()
        )
        value, bends, error, steepest = (
            np.where(counts & ~rough, part, 0.0)
            for part in (slope.value, slope.bend, slope.error, slope.steepest)
        )
        # A small wobble is rounding, and adds to the uncertainty. A large one is a jump.
        wobble = self.wobble[:, line.entries] @ np.abs(line.direction)
        rounding = np.where(wobble <= TOLERANCE * (self.weights @ steepest), 2 * wobble, 0)
        if self.eps > TOLERANCE / 100:  # a backward in float32 does not feel so small a nudge
            rounding += 4 * self.eps * self.largest * np.linalg.norm(line.direction)
        if slope.is_constant:
            rounding += RESIDUE * self.weights.max(axis=1) * np.linalg.norm(line.direction)

        measured, spread = self.upstreams @ value, self.weights @ np.abs(bends)
        error, size = self.weights @ error + rounding, self.weights @ np.abs(value) + spread
        gap = np.nan_to_num(np.maximum(np.abs(claimed - measured) - spread, 0), nan=np.inf)
        # A rule such as 1 - tanh² loses digits as its output saturates. That is forgiven while
        # the gap is slight, and too small to change the output over the entry's own size.
        unseen = self.weights @ np.where(counts, 4 * self.subject.quantum, 0) / line.size
        excess = gap - np.clip(unseen, TOLERANCE * size, RESOLUTION / 2 * size)
        is_zero = (np.abs(claimed) <= rounding) & (size <= error)
        is_rough = (self.weights @ rough > 0) | (rough.any() & np.isnan(claimed))
        # Backward adds up the outputs of a mix, and may lose what is below the sum's last digits.
        is_mix = np.arange(len(gap)) >= self.lone_outputs
        absorbed = is_mix & (gap <= self.weights @ (4 * self.subject.quantum) / line.size)
        cases = {
            Status.ROUGH: is_rough | ~np.isfinite(error + size),
            Status.RIGHT: (excess <= error) & (is_zero | (gap + error < RESOLUTION * size)),
            Status.FAINT: (excess <= error) | absorbed,
            Status.UNCLEAR: excess <= np.where(error < size / 20, MARGIN, WIDE_MARGIN) * error,
            Status.UNSTEADY: (spread == 0) & np.isfinite(claimed) & (excess <= MARGIN * wobble),
        }
        statuses = np.select(list(cases.values()), list(cases), Status.WRONG)
        return Finding(line, claimed, measured, spread, error, gap, statuses, bends)
