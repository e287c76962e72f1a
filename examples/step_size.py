"""Plot the error of a finite difference against its step, where the salary fit stalls.

Needs matplotlib, and writes step-size.png to the current folder.

    python examples/step_size.py
"""

from fractions import Fraction

import numpy as np
from matplotlib.figure import Figure

import minigrad as mg

YEARS = np.array([1.1, 1.3, 1.5, 2, 2.2, 2.9, 3, 3.2, 3.2, 3.7])
SALARY = np.array([39343, 46205, 37731, 43525, 39891, 56642, 60150, 54445, 64445, 57189.0])
# Where 100,000 epochs by the forward difference end: the intercept and the slope.
STALL = np.array([28216.860701725131, 9020.6383167157619])


def cost(w):
    return sum((w[0] + w[1] * YEARS - SALARY) ** 2) / (2 * len(YEARS))


def exact_derivative():
    """The derivative of the cost by the intercept, free of rounding."""
    intercept, slope = map(Fraction, STALL)
    residuals = [intercept + slope * Fraction(x) - Fraction(y) for x, y in zip(YEARS, SALARY)]
    return float(sum(residuals) / len(YEARS))


def error(method, step=None):
    return abs(mg.numerical_grad(cost, STALL, method, step)[0] - exact_derivative())


def plot():
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes, steps = figure.subplots(), np.logspace(-9, 4, 131)
    for method in "forward", "central":
        axes.loglog(steps, [error(method, step) for step in steps], label=f"{method} difference")
    axes.axhline(error("adaptive"), color="C2", label="adaptive (finds its own steps)")
    axes.axhline(abs(exact_derivative()), color="gray", ls="--", label="size of the derivative")
    axes.plot(1e-5, error("forward", 1e-5), "ko", label="the textbook choice: forward, step 1e-5")
    axes.set(xlabel="step", ylabel="absolute error of dJ/dW0", xlim=(steps[0], steps[-1]))
    axes.set_title("Where the salary fit stalls, no forward step measures the derivative well")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.13), frameon=False)
    return figure


if __name__ == "__main__":
    print(f"derivative by the intercept  {exact_derivative():.2e}")
    for method in "forward", "central", "adaptive":
        print(f"error of {method:<20}{error(method):.2e}")
    plot().savefig("step-size.png", dpi=110)
