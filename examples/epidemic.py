"""Fit an SIR model to an outbreak of influenza, with standard errors from the exact Jacobian."""

import numpy as np
from scipy import optimize

import minigrad as mg
from minigrad.scipy.integrate import odeint

# Boys in bed on each day of an outbreak at an English boarding school of 763 in January 1978.
cases = np.array([3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4])
days, boys = np.arange(len(cases)), 763


def sir(y, t, beta, gamma):
    susceptible, infected, _ = y
    infections, recoveries = beta * susceptible * infected / boys, gamma * infected
    return -infections, infections - recoveries, recoveries


def residuals(p):
    beta, gamma, first = p
    return odeint(sir, [boys - first, first, 0], days, args=(beta, gamma))[:, 1] - cases


fit = optimize.least_squares(residuals, [1, 0.5, 1], jac=mg.jacobian(residuals))  # pyright: ignore
variance = np.sum(fit.fun**2) / (len(cases) - len(fit.x))
covariance = variance * np.linalg.inv(fit.jac.T @ fit.jac)
errors = np.sqrt(np.diag(covariance))
for name, value, error in zip(["beta", "gamma", "infected on day 0"], fit.x, errors):
    print(f"{name:>17} = {value:.3f} ± {error:.3f}")

# The delta method carries the errors over to any function of the parameters.
r0, gradient = mg.value_and_grad(lambda p: p[0] / p[1])(fit.x)
print(f"{'R0':>17} = {r0:.3f} ± {np.sqrt(gradient @ covariance @ gradient):.3f}")
