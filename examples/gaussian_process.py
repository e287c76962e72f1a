"""Fit a Gaussian process: SciPy maximises its marginal likelihood, written in plain NumPy."""

import numpy as np
from scipy import optimize

import minigrad as mg


def kernel(a, b, height, length):
    return height**2 * np.exp(-0.5 * ((a[:, None] - b) / length) ** 2)


def covariance(logs):
    height, length, noise = np.exp(logs)  # searching over logarithms keeps all three positive
    return kernel(t, t, height, length) + noise**2 * np.eye(len(t))


def negative_log_likelihood(logs):
    L = np.linalg.cholesky(covariance(logs))
    whitened = np.linalg.solve(L, y)
    return whitened @ whitened / 2 + np.log(np.diag(L)).sum() + len(t) / 2 * np.log(2 * np.pi)


def predict(times):
    height, length, _ = np.exp(fit.x)
    return kernel(times, t, height, length) @ np.linalg.solve(covariance(fit.x), y)


rng = np.random.default_rng(0)
t = rng.uniform(0, 10, 80)
y = np.sin(t) + rng.normal(0, 0.1, t.size)

fit = optimize.minimize(mg.value_and_grad(negative_log_likelihood), np.zeros(3), jac=True)
errors = np.sqrt(np.diag(np.linalg.inv(mg.hessian(negative_log_likelihood)(fit.x))))
for name, value, error in zip(["height", "length", "noise"], np.exp(fit.x), errors):
    print(f"{name:6} {value:6.3f} +- {error:.0%}")

times = np.arange(1.0, 10.0, 2.0)
derivatives = mg.elementwise_grad(predict)(times)
print("\n  t    mean  sin(t)    d/dt  cos(t)")
for row in zip(times, predict(times), np.sin(times), derivatives, np.cos(times)):
    print("{:3.0f} {:7.3f} {:7.3f} {:7.3f} {:7.3f}".format(*row))
