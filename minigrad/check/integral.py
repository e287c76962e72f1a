"""Test a gradient that rounding hides at the point, by the fundamental theorem of calculus.

Over any step, a function changes by the integral of its derivative. That has no truncation error,
so the step can be the longest allowed, where rounding matters least.
"""

from contextlib import suppress

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from minigrad.check.compare import RESOLUTION, TOLERANCE, Checker, Comparison, Status, margin
from minigrad.check.differences import HIDDEN_NOISE
from minigrad.check.flat_function import DOMAIN_ERRORS, Array

# The points from -1 to 1 at which to sample a smooth function, for a polynomial to fit it best.
NODES = chebpts2(33)


def integrate_all(checker: Checker, comparisons: list[Comparison]) -> bool:
    """Update the comparisons in turn, and say whether the budget sufficed for all of them."""
    budget = checker.f.evaluations + len(NODES) * checker.settings.sweeps
    for comparison in comparisons:
        if checker.f.evaluations >= budget:
            return False
        # Over the longest steps, the function may change too abruptly for a polynomial to fit.
        for step in np.outer([1, 1 / 3], comparison.line.longest_steps).flat:
            with suppress(*DOMAIN_ERRORS):
                integrate(checker, comparison, step)
    return True


def mean_and_roughness(samples: Array) -> tuple[Array, Array]:
    """The mean of the polynomial through each column of samples, and the samples' roughness.

    A smooth function's last Chebyshev coefficients vanish. What is left is noise, a kink or a jump.
    """
    terms = np.linalg.solve(chebvander(NODES, len(NODES) - 1), samples)
    means = 1 / (1 - np.arange(0, len(NODES), 2) ** 2)  # of the even polynomials; the odd have 0
    return means @ terms[::2], len(NODES) / 2 * np.abs(terms[-6:]).max(axis=0)


def integrate(checker: Checker, c: Comparison, step: float) -> None:
    """Put the mean derivatives over `step` into the comparison `c`, wherever they tell more."""
    f, line, steps = checker.f, c.line, step * (NODES + 1) / 2
    if c.status in (Status.RIGHT, Status.WRONG) or not np.abs(line.probe(step)).max() > 0:
        return
    # To save time, only the steepest outputs are taken alone. The random upstream gradients follow.
    rows = np.append(np.argsort(-np.abs(c.claimed[:-2]))[:8], [-2, -1])
    upstreams, weights = checker.upstreams[rows], checker.weights[rows] / abs(step)
    changes = np.array([line.probe(h) for h in steps])
    claims = np.array([line.project(checker.claims_at(line.point(h), upstreams)[0]) for h in steps])
    (claimed, error), measured = mean_and_roughness(claims), upstreams @ changes[-1] / step
    noise = np.maximum(mean_and_roughness(changes)[1], f.eps * np.abs(f.y + changes).max(axis=0))
    moves = np.asarray(changes.any(axis=0))
    is_stuck = checker.involved(c.claimed, moves) & ~moves
    error += weights @ (noise + HIDDEN_NOISE * is_stuck)

    gap, size = np.abs(claimed - measured), np.abs(measured)
    slack = RESOLUTION / 2 * size + weights @ (checker.hidden_jump * is_stuck)
    is_wrong = gap > margin(error, size) + slack
    agrees = (gap <= error + TOLERANCE * size) & (c.statuses[rows] == Status.BELOW_NOISE)
    is_right = agrees & (gap + error < RESOLUTION * size)
    statuses = np.select([is_wrong, is_right], [Status.WRONG, Status.RIGHT], Status.BELOW_NOISE)
    tells_more = is_wrong | is_right | (agrees & (error < c.error[rows]))
    tells_more[-2:] = tells_more[-2:].all()  # These two are compared with each other for hints.
    # A gradient that was computed beforehand says nothing about another point.
    if np.any(claims != claims[0]):
        olds = c.claimed, c.measured, c.error, c.gap, c.statuses
        for old, new in zip(olds, (claimed, measured, error, gap, statuses)):
            old[rows[tells_more]] = new[tells_more]
