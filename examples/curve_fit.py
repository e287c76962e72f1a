"""Fit a peak on a decaying background with SciPy, which gets exact derivatives of plain NumPy."""

import numpy as np
from scipy import optimize

import minigrad as mg


def curve(p, t):
    level, decay, height, centre, width = p
    return level * np.exp(-decay * t) + height * np.exp(-(((t - centre) / width) ** 2))


def residuals(p):
    return curve(p, t) - y


def cost(p):
    return np.sum(residuals(p) ** 2)


truth, start = np.array([3.0, 0.4, 2.0, 6.0, 0.8]), np.array([1.0, 1.0, 1.0, 5.0, 2.0])
t = np.linspace(0, 10, 200)
y = curve(truth, t) + np.random.default_rng(0).normal(0, 0.05, t.size)

squares = optimize.least_squares(residuals, start, jac=mg.jacobian(residuals))  # pyright: ignore
bfgs = optimize.minimize(mg.value_and_grad(cost), start, jac=True)
variance = bfgs.fun / (t.size - truth.size)
errors = np.sqrt(np.diag(2 * variance * np.linalg.inv(mg.hessian(cost)(bfgs.x))))

print(" truth  least_squares  minimize  standard error")
for row in zip(truth, squares.x, bfgs.x, errors):
    print("{:6.3f} {:14.4f} {:9.4f} {:15.4f}".format(*row))
