"""Fit salary to years of experience with one neuron: by autograd, and by finite differences.

The forward difference (J(w + h) - J(w)) / h needs no calculus, but it subtracts two nearly equal
numbers. Near the answer only rounding is left of that difference, and training stops short:
give 100000 epochs to see it.

    python examples/salary.py [EPOCHS]
"""

import sys
from fractions import Fraction

import numpy as np

import minigrad as mg
from minigrad import nn, optim

YEARS = [1.1, 1.3, 1.5, 2, 2.2, 2.9, 3, 3.2, 3.2, 3.7]
SALARY = [39343, 46205, 37731, 43525, 39891, 56642, 60150, 54445, 64445, 57189]
START = (-0.73692442452247864, -0.082699735953560394)  # Intercept and slope, drawn from (-1, 1).

x, y = mg.tensor(YEARS).unsqueeze(1), mg.tensor(SALARY).double().unsqueeze(1)


def cost(prediction):
    """Half the mean squared error."""
    return nn.MSELoss()(prediction, y) / 2


def autograd(model):
    cost(model(x)).backward()


def forward_difference(model):
    w = np.array([model.bias.item(), model.weight.item()])
    gradient = mg.numerical_grad(
        lambda w: cost(w[0] + w[1] * x).item(), w, method="forward", step=1e-5
    )
    model.bias.grad, model.weight.grad = mg.tensor([gradient[0]]), mg.tensor([[gradient[1]]])


def neuron():
    model = nn.Linear(1, 1)
    model.load_state_dict({"bias": mg.tensor([START[0]]), "weight": mg.tensor([[START[1]]])})
    return model


def train(fill_gradients, epochs):
    """The intercept and slope after so many steps of gradient descent."""
    model = neuron()
    optimizer = optim.SGD(model.parameters(), lr=0.01)
    for _ in range(epochs):
        optimizer.zero_grad()
        fill_gradients(model)
        optimizer.step()
    return model.bias.item(), model.weight.item()


def least_squares():
    """The answer that training approaches, in exact arithmetic."""
    xs, n = [Fraction(str(years)) for years in YEARS], len(YEARS)
    offsets = [years - sum(xs) / n for years in xs]
    slope = sum(d * salary for d, salary in zip(offsets, SALARY)) / sum(d * d for d in offsets)
    return float((sum(SALARY) - slope * sum(xs)) / n), float(slope)


if __name__ == "__main__":
    epochs = int(sys.argv[1]) if sys.argv[1:] else 10_000
    results = {
        "forward difference": train(forward_difference, epochs),
        "autograd": train(autograd, epochs),
        "exact answer": least_squares(),
    }
    print(f"{f'{epochs:,} epochs':<20}{'intercept':>20}{'slope':>20}{'cost':>20}")
    for name, (intercept, slope) in results.items():
        print(f"{name:<20}{intercept:20.10f}{slope:20.10f}{cost(intercept + slope * x):20.7f}")
