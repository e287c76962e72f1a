"""Compare a claimed gradient with the numerical derivative along one line."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from minigrad.check.differences import HIDDEN_NOISE, Estimate, by_fixed_step, one_step, sweep
from minigrad.check.flat_function import DOMAIN_ERRORS, Array, FlatFunction, Line, machine_epsilon
from minigrad.check.progress import Progress

# backward(inputs, upstreams) gives, for each upstream gradient, the gradient of each input.
Backward = Callable[[list[Array], list[Array]], Iterable[list[Array]]]

# A smaller relative gap is never an error. It lets a constant be written to float32 precision.
TOLERANCE = 1e-6
# A gap must be this many times the uncertainty to fail: that is an estimate, not a bound.
# Where the derivative is not known even to 5%, the estimate is itself poor, and the margin wider.
MARGIN, WIDE_MARGIN = 4.0, 30.0
# A numerical derivative confirms a claim only if it rules out a relative error of this size.
RESOLUTION = 1e-3
# The step, as a fraction of the entry, that balances rounding and truncation for most functions.
SHORT_STEP = 1e-5
# What backward may leave of terms that cancel. It is allowed only where nothing moves.
RESIDUE = 1e-12
# The rounding that a few float32 operations leave in a result near 1.
FLOAT32_NOISE = 1e-6
# The last upstream gradient over the one before: of the other sign, and large enough to be clipped.
RESCALE = -100.0


@dataclass(frozen=True)
class Settings:
    """How derivatives are measured, and how many: the counts keep a check within seconds."""

    order: int = 1
    step: float | None = None  # None for the adaptive method
    central: bool = True
    outputs: int = 128  # up to this many, each output is also checked alone
    entries: int = 4000  # up to this many, each entry is checked
    sample: int = 300  # beyond that, so many are
    sweeps: int = 100  # so many entries may take a sweep of steps, at about 70 evaluations each
    strict: bool = False  # a float input with no gradient is a failure
    float32: bool = False  # the function is known to compute in it, whatever it returns
    atol: float = 0.0  # a gap within `atol + rtol * |derivative|` passes, whatever else is known
    rtol: float = 0.0
    progress: Progress = field(default_factory=Progress)


class Status(IntEnum):
    """What a comparison showed, from best to worst."""

    RIGHT = 0
    BELOW_NOISE = 1  # it agrees, but the derivative is too small beside the rounding to mean much
    UNCLEAR = 2  # the gap is not far enough beyond the uncertainty
    UNSTABLE = 3  # the claim itself jumps when the point moves by a rounding error
    NO_DERIVATIVE = 4  # the function has none that can be measured
    WRONG = 5


@dataclass
class Comparison:
    """Claim beside measurement along one line. Each array has an item per upstream gradient."""

    line: Line
    claimed: Array
    measured: Array
    spread: Array  # at a kink, any value this far from `measured` is right
    error: Array
    gap: Array
    statuses: Array
    kinks: Array | float = 0.0  # for each output: above 0 at a convex kink, below 0 at a concave

    @property
    def status(self) -> Status:
        return Status(self.statuses.max())


def table(comparisons: list[Comparison], *parts: str) -> Array:
    """For each of these parts, a row for each upstream gradient and a column for each line."""
    return np.array([[getattr(c, part) for c in comparisons] for part in parts]).mT


def random_weights(rng: "np.random.Generator", shape: int | tuple[int, ...]) -> Array:
    """Random numbers of either sign, none so small as to hide what it multiplies."""
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape))


def margin(error: Array, size: Array) -> Array:
    """The gap beyond which a claim fails, for a derivative of this size and uncertainty."""
    return np.where(error < size / 20, MARGIN, WIDE_MARGIN) * error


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
        self.claims, self.eps = self.claims_at(f.x, self.upstreams)
        sizes = np.abs(np.nan_to_num(self.claims, posinf=0, neginf=0))
        self.largest, self.effect = sizes.max(axis=1), (sizes[-2] * f.scale).max()

    def balanced(self, upstream: Array) -> Array:
        """`upstream` with the steepest outputs scaled down, if they would hide the rest."""
        f = self.f
        direction = f.scale * random_weights(self.rng, f.x.size)
        moves = np.abs(Line(f, np.arange(direction.size), direction).change(SHORT_STEP))
        clear = moves[moves > f.ulp / TOLERANCE]
        if not clear.size or clear.max() * RESOLUTION < np.median(clear):
            return np.empty((0, upstream.size))
        return np.asarray([upstream * np.fmin(1, np.median(clear) / moves)])

    def claims_at(self, x: Array, upstreams: Array) -> tuple[Array, float]:
        """A row for each upstream gradient, a column for each entry; and their precision."""
        copies = [row.reshape(self.f.output_shape).copy() for row in upstreams]
        rows = list(self.backward(self.f.split(x), copies))
        claims = np.array([np.concatenate(row, axis=None, dtype=float) for row in rows])
        return claims, max(map(machine_epsilon, rows[0]))

    def variation(self, repeats: int) -> tuple[str, float, float] | None:
        """An input whose gradient differs between calls by more than rounding, and two values."""
        f, row = self.f, 0 if self.f.y.size == 1 else -2
        first, again = self.claims[row], self.claims_at(f.x, self.upstreams[[row] * repeats])
        gaps = np.nan_to_num(np.abs(again[0] - first))
        call, entry = np.unravel_index(gaps.argmax(), gaps.shape)
        rounding = max(TOLERANCE, 1000 * self.eps) * self.largest[row]
        if gaps[call, entry] <= rounding + RESIDUE * (1 + np.abs(f.y).max()):
            return None
        name = next(name for name, entries in f.entries.items() if entry in entries)
        return name, first[entry], float(again[0][call, entry])

    @cached_property
    def backward_noise(self) -> Array:
        """How far the claims move when the point moves in its last digits.

        Where there are many upstream gradients, the random one stands for all, to save time.
        """
        f, noise = self.f, np.zeros_like(self.claims)
        rows = slice(None) if len(noise) <= 10 else slice(-2, -1)
        for _ in range(3):
            nudge = 8 * np.spacing(f.scale) * random_weights(self.rng, f.x.size)
            for x in f.x + nudge, f.x - nudge:
                factor = 1 + 1e-13 * self.rng.random()
                with suppress(*DOMAIN_ERRORS):
                    nearby = self.claims_at(x, factor * self.upstreams[rows])[0] / factor
                    noise = np.fmax(noise, np.abs(nearby - self.claims[rows]))
        noise[-1] = abs(RESCALE) * noise[-2]
        return noise

    @cached_property
    def hidden_jump(self) -> Array:
        """The change that each output may round away, if float32 is hidden behind a cast.

        The sign of that is a function that ignores a change in the 10th digit of all its inputs.
        """
        f = self.f
        ignores = f.y.any() and not Line(f, np.arange(f.x.size), f.scale).change(1e-10).any()
        return np.asarray(ignores * FLOAT32_NOISE * np.maximum(np.abs(f.y), 1))

    def check(self, line: Line) -> Comparison:
        """Compare along one line, by the cheapest means that will do."""
        return self.quick_check(line, lenient=False, may_fail=False) or self.full_check(line)

    def quick_check(self, line: Line, lenient: bool, may_fail: bool) -> Comparison | None:
        """Compare by up to three central differences. Give None if they do not settle the matter.

        A claim passes if it agrees to `TOLERANCE` or, if `lenient`, as far as rounding can tell.
        """
        if step := self.settings.step:
            return self.compare(line, by_fixed_step(line, step, self.settings.central))
        claimed, short = line.project(self.claims), SHORT_STEP * line.scale
        is_zero = np.all(np.abs(claimed) <= RESIDUE * self.largest)
        # After the usual step comes one that is long enough to lift the claim out of the rounding.
        # The last is in between, for a function that curves too much for the second.
        needed = self.noise.max() / (TOLERANCE * np.abs(claimed[:-1]).max())
        long = np.fmin(np.maximum(needed, 40 * short), line.reach)
        for attempt, step in enumerate([short, long, long / 10]):
            estimate, rounding, bend = one_step(line, line.exact(step), self.noise)
            steepest, measured = np.abs(estimate.value).max(), self.upstreams @ estimate.value
            # Unequal sides may be a kink, where the central difference is one right answer of many.
            if not attempt and not np.all(bend <= steepest / 100 + 10 * rounding):
                return None
            gap = np.abs(claimed - measured)
            noise = self.weights @ (rounding * self.involved(claimed, estimate.moves))
            truncation = 0 if attempt else bend / 1000
            excess = gap - self.weights @ (TOLERANCE * np.abs(estimate.value) + truncation)
            is_sharp = rounding.max() < 10 * TOLERANCE * steepest
            # No sweep could do better than the longest step that is allowed.
            is_sharp |= step == line.reach and gap[-2] + noise[-2] < RESOLUTION * abs(measured[-2])
            # Where the function curves much, truncation error may cancel an error in the claim.
            is_sharp &= not attempt or bend.max() < steepest / 10
            # A zero, as in a dead unit, needs a long step to show that nothing moves.
            is_dead = is_zero and attempt and rounding.sum() < TOLERANCE * self.largest[-2]
            if np.all(excess <= noise) and (is_sharp or is_dead):
                return Comparison(line, claimed, measured, 0 * gap, gap + noise, gap, 0 * gap)
            if (lenient and attempt) or may_fail:
                status = (comparison := self.compare(line, estimate)).status
                # The longer steps may cross a kink, so they can pass a claim but not fail one.
                fails = may_fail and not attempt and status is Status.WRONG
                if fails or (attempt and status <= Status.BELOW_NOISE):
                    return comparison
            # A longer step may overrule a gap that rounding explains, and a shorter one any other.
            if np.all(excess <= 100 * noise) == bool(attempt):
                return None
        return None

    def full_check(self, line: Line) -> Comparison:
        """Compare by a sweep of steps, which also measures the function's noise."""
        claimed = line.project(self.claims)
        estimate = sweep(line, claimed[:-2] != 0 if self.one_hots else claimed.any())
        self.noise = np.fmax(estimate.noise, self.noise)
        c = self.compare(line, estimate)
        with suppress(*DOMAIN_ERRORS):
            if (is_wrong := c.statuses == Status.WRONG).any() and self.hides_kink(c, estimate):
                c.statuses[is_wrong] = Status.UNCLEAR
        return c

    def hides_kink(self, c: Comparison, estimate: Estimate) -> bool:
        """Whether a kink is so near the point that finite differences cannot see between the two.

        The claim is then the same in the point's last digits, yet changes by about the gap within
        the shortest step at which that gap could show. Curvature alone does that for a slight gap.
        """
        line, row = c.line, np.argmax(c.gap * (c.statuses == Status.WRONG))
        step = WIDE_MARGIN * self.weights[row] @ (estimate.noise * estimate.moves) / c.gap[row]
        steps = np.clip([-step, step], *line.longest_steps)
        claims = [self.claims_at(line.point(h), self.upstreams[[row]])[0] for h in steps]
        change = np.abs(line.project(np.vstack(claims)) - c.claimed[row]).max()
        at_point = self.backward_noise[row, line.entries] @ np.abs(line.direction)
        slight = RESOLUTION / 10 * abs(c.claimed[row])
        return bool(max(MARGIN * at_point, slight) < c.gap[row] < MARGIN * change)

    def involved(self, claimed: Array, moves: Array) -> Array:
        """The outputs that move or are claimed to, as far as the claims tell them apart.

        In a sum of outputs, the rounding of any other would hide the errors of these.
        """
        return np.asarray(moves | (claimed[:-2] != 0 if self.one_hots else ~moves.any()))

    def compare(self, line: Line, estimate: Estimate) -> Comparison:
        """Weigh the gap between claim and estimate against the uncertainty of both."""
        claimed, settings = line.project(self.claims), self.settings
        heaviest = self.weights.max(axis=1)
        # The result of a fixed step is shown as it is, however poor.
        unknown = ~(estimate.error <= (np.inf if settings.step else RESOLUTION * estimate.steepest))
        involved = self.involved(claimed, estimate.moves)
        parts = estimate.value, estimate.kink, estimate.error, estimate.steepest
        value, kinks, error, steepest = np.where(involved & ~unknown, parts, 0.0)
        # A small change in the claim is rounding, and adds to the error. A large one is a jump.
        change = self.backward_noise[:, line.entries] @ np.abs(line.direction)
        small = TOLERANCE * self.weights @ steepest + estimate.is_constant * RESIDUE * heaviest
        rounding = np.where(change <= small, 2 * change, 0)
        if coarse_backward := self.eps > TOLERANCE / 100:  # float32 does not feel so small a nudge
            rounding += 4 * self.eps * self.largest * np.linalg.norm(line.direction)

        measured, spread = self.upstreams @ value, self.weights @ np.abs(kinks)
        error, size = self.weights @ error + rounding, self.weights @ np.abs(value) + spread
        unseen = max(HIDDEN_NOISE, np.spacing(np.abs(self.f.y).max()))
        error += estimate.is_constant * heaviest * unseen / line.reach
        gap = np.nan_to_num(np.maximum(np.abs(claimed - measured) - spread, 0), nan=np.inf)
        # A rule such as 1 - tanh² loses digits as its output saturates. That is forgiven while
        # the gap is slight, and too small to change the output over the entry's own scale.
        invisible = self.weights @ np.where(involved, 4 * self.f.ulp, 0) / line.scale
        excess = gap - np.clip(invisible, TOLERANCE * size, RESOLUTION / 2 * size)
        is_zero = (np.abs(claimed) <= rounding) & (size <= error)
        # That nothing moves confirms a zero only if rounding could not hide much.
        is_zero &= (not estimate.is_constant) | (error <= TOLERANCE * heaviest)
        is_unknown = (self.weights @ unknown > 0) | (unknown.any() & np.isnan(claimed))
        # Backward adds up the outputs' contributions, and may lose what is below the last digits.
        is_sum = np.arange(len(gap)) >= self.one_hots
        absorbed = is_sum & (gap <= self.weights @ (4 * self.f.ulp) / line.scale)
        # A tiny result may be rounded in a few coarse jumps, as in the tail of `x * (1 + tanh(x))`.
        # So a gap is no error if it is next to nothing beside other entries, or beside such a jump.
        has_jump = (self.weights @ steepest > 10 * size) & (np.abs(self.f.y).max() < 1000 * RESIDUE)
        absorbed |= gap * line.reach <= RESIDUE * heaviest * np.maximum(self.effect, has_jump)
        confirmed = (excess <= error) & (is_zero | (gap + error < RESOLUTION * size))
        tolerated = gap < settings.atol * self.weights.sum(axis=1) + settings.rtol * size
        if coarse_backward:  # its terms may have been far larger than their sum
            tolerated |= (gap < 30 * self.eps * self.largest) & (gap < RESOLUTION / 2 * size)
        # An output that never moved may be between two of float32's numbers.
        doubt = self.weights @ (self.hidden_jump * (involved & ~estimate.moves)) / line.reach
        # Backward may share the function's noise, if it works from the same rounded values.
        doubt += np.fmin(self.weights @ (4 * estimate.noise) / line.scale, RESOLUTION / 2 * size)
        cases = {
            Status.NO_DERIVATIVE: is_unknown | ~np.isfinite(error + size),
            Status.RIGHT: confirmed | tolerated,
            Status.BELOW_NOISE: (excess <= error) | absorbed,
            Status.UNCLEAR: excess <= margin(error, size) + doubt,
            Status.UNSTABLE: (spread == 0) & np.isfinite(claimed) & (excess <= MARGIN * change),
        }
        statuses = np.select(list(cases.values()), list(cases), Status.WRONG)
        return Comparison(line, claimed, measured, spread, error, gap, statuses, kinks)
