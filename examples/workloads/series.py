"""Long loops, which a compiler unrolls: time series, and simulations that need no gradient."""

import numpy

import minigrad as mg
import minigrad.numpy as np
from minigrad import nn


def filled_in(steps):
    """A linear recurrence that is written into an array, and where to evaluate it."""

    def total(p):
        a, b = p
        v = np.zeros(steps)
        for t in range(1, steps):
            v[t] = a + b * v[t - 1]
        return np.sum(v)

    return total, numpy.array([0.1, 0.9])


def appended(steps):
    """The same, collected in a list."""

    def total(p):
        (a, b), v = p, [0.0]
        for _ in range(1, steps):
            v.append(a + b * v[-1])
        return np.sum(np.array(v))

    return total, numpy.array([0.1, 0.9])


def garch(steps, jax=None):
    """Minus the log-likelihood of GARCH(1, 1), as a loop or with JAX's `lax.scan`."""
    squares = numpy.random.default_rng(0).normal(size=steps) ** 2

    def looped(p):
        omega, alpha, beta = p
        variance = np.ones(steps)
        for t in range(1, steps):
            variance[t] = omega + alpha * squares[t - 1] + beta * variance[t - 1]
        return 0.5 * np.sum(np.log(variance) + squares / variance)

    def scanned(p):
        assert jax
        omega, alpha, beta = p

        def advance(variance, square):
            return omega + alpha * square + beta * variance, variance

        _, variance = jax.lax.scan(advance, 1.0, squares)
        return 0.5 * jax.numpy.sum(jax.numpy.log(variance) + squares / variance)

    return scanned if jax else looped, numpy.array([0.1, 0.1, 0.8])


def stored_path(steps=400):
    """A simulation that writes each state into one large tensor, and its argument."""

    def simulate(x):
        path = mg.zeros(steps, *x.shape)
        for t in range(steps):
            x = x + 0.01 * x.sin()
            path[t] = x
        return path

    return simulate, mg.randn(256, 4)


def sampler(steps=200):
    """Many passes through a net under `no_grad`, as in sampling from a diffusion model."""
    net = nn.Sequential(
        nn.Linear(2, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 2)
    )

    @mg.no_grad()
    def sample(x):
        for _ in range(steps):
            x = x - 0.01 * net(x)
        return x

    return sample, mg.randn(1000, 2)
