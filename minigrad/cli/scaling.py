"""Coordinates in which gradient descent is quick, and the way back to the user's units."""

import numpy as np

from minigrad.cli.dataset import Samples
from minigrad.cli.errors import FitError, quote

_EPS = np.finfo(np.float64).eps


class Scaling:
    """A data set with each column at mean 0 and variance 1, and the features uncorrelated.

    The loss is then equally steep in every direction, so one learning rate suits every table and
    correlated features need no more epochs than others. The target has no say in the features.
    """

    def __init__(self, data: Samples) -> None:
        names = [quote(name) for name in data.features]
        for name, column in zip(names, data.x.T):
            if np.ptp(column) <= 2 * _EPS * np.abs(column).max():
                raise FitError(f"column {name} is constant; leave it out with --features")
        x, self._x_mean, self._x_spread = _standardize(data.x)
        self.y, mean, spread = _standardize(data.y[:, None])
        self._y_mean, self.y_spread = mean.item(), spread.item()

        # Gram-Schmidt: each feature keeps only what those before it do not explain.
        r = np.linalg.qr(x, mode="r") / np.sqrt(len(x))
        r *= np.where(np.diag(r) < 0, -1, 1)[:, None]
        kept = np.maximum(np.diag(r), _EPS)
        np.fill_diagonal(r, kept)
        self._mix = np.linalg.inv(r)
        # What is kept must stand clear of rounding, which is coarser in a column far from zero.
        rounding = _EPS * np.abs(self._x_mean / self._x_spread) @ np.abs(self._mix)
        for j in np.flatnonzero((kept < 1e-9) | ((kept < 0.1) & (rounding > 1e-3))):
            weights = np.abs(self._mix[:j, j])
            others = ", ".join(names[i] for i in np.flatnonzero(weights > 1e-3 * weights.max()))
            fix = "so their coefficients cannot be told apart; leave one out with --features"
            raise FitError(f"column {names[j]} is collinear with {others}, {fix}")
        self.x = x @ self._mix

    def line(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The intercept and coefficients, in the user's units, from a neuron's bias and weights."""
        ratio, unmixed = self.y_spread / self._x_spread, self._mix @ weights[1:]
        # A term that is lost in the rounding of the others is 0, as in y = 3 * x.
        coefficients = np.where(abs(unmixed) < 4 * _EPS, 0, unmixed) * ratio + 0.0  # Never -0.0.
        intercept = self.unscale(weights[0]) - coefficients @ self._x_mean
        noise = 4 * _EPS * (self.y_spread + abs(coefficients) @ abs(self._x_mean))
        if not np.isfinite(intercept) or (self.y_spread and ratio.min() < 1e-300):
            raise FitError("a coefficient is beyond the range of float64; rescale the columns")
        return 0.0 if abs(intercept) < noise else float(intercept), coefficients

    def unscale(self, y: np.ndarray) -> np.ndarray:
        """Scaled values of the target, in the user's units."""
        return np.asarray(self._y_mean + self.y_spread * y)


def _standardize(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns at mean 0 and variance 1, their means and their standard deviations."""
    # Dividing by a power of two is exact, and keeps the squares of 1e200 and 1e-200 in range.
    size = np.ldexp(0.5, np.frexp(np.abs(columns).max(axis=0))[1])
    scaled = np.asfortranarray(columns / size)  # NumPy sums pairwise only along contiguous data.
    scaled -= (mean := scaled.mean(axis=0))
    scaled -= (rest := scaled.mean(axis=0))  # The rounding of a large mean, as of timestamps.
    scaled /= np.where((spread := scaled.std(axis=0)) > 0, spread, 1)
    return scaled, (mean + rest) * size, spread * size
