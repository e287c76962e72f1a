"""The Gaussian process example finds the maximum of the likelihood, and the curve behind it."""

import runpy
from pathlib import Path

import numpy as np
from scipy import optimize, stats


def test_the_example():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gaussian_process.py"))

    def cost(logs):
        return -stats.multivariate_normal.logpdf(example["y"], cov=example["covariance"](logs))

    best = optimize.minimize(cost, [0.0, 0.5, -2.0], method="Nelder-Mead")
    np.testing.assert_allclose(example["fit"].x, best.x, atol=1e-3)
    np.testing.assert_allclose(np.exp(best.x[2]), 0.1, rtol=0.2)
    np.testing.assert_allclose(example["derivatives"], np.cos(example["times"]), atol=0.15)
