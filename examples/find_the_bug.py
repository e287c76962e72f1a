"""Hunt down two bugs with gradcheck: a wrong rule deep in a model, and a loss that is always 0.

Each is checked as it is, and again once fixed.

    python examples/find_the_bug.py
"""

import numpy as np

import minigrad as mg
from minigrad import nn


class Swish(mg.autograd.Function):
    """x * sigmoid(x), with a mistake in backward that a model would train through unnoticed."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * x.sigmoid()  # The product rule has a second term.


class FixedSwish(Swish):
    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        return g * (s + x * s * (1 - s))


class Net(nn.Module):
    def __init__(self, activation):
        self.hidden, self.norm, self.out = nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)
        self.dropout, self.activation = nn.Dropout(0.2), activation

    def forward(self, x):
        return self.out(self.dropout(self.activation.apply(self.norm(self.hidden(x)))))


def check_model(activation):
    mg.manual_seed(0)
    model, x, labels = Net(activation), mg.randn(8, 3), mg.randint(0, 2, (8,))
    return mg.gradcheck(
        lambda: nn.functional.cross_entropy(model(x), labels), params=model, raise_exception=False
    )


# The second bug is in plain NumPy, and in the loss: its gradient, derived by hand, is right.
YEARS, LOG_SALARY = np.array([1.1, 2.0, 3.0, 3.7]), np.log([39343, 43525, 60150, 57189])


def residuals(w):
    return w[0] + w[1] * YEARS - LOG_SALARY


def broken_loss(w):
    total = 0.0
    for _residual in residuals(w):
        pass  # The line that sums the error ended up in a comment: total += _residual**2
    return total / len(YEARS)


def fixed_loss(w):
    return np.mean(residuals(w) ** 2)


def gradient(w):
    return 2 * np.array([np.mean(residuals(w)), np.mean(residuals(w) * YEARS)])


def check_loss(loss):
    return mg.gradcheck(loss, np.zeros(2), grad=gradient, raise_exception=False)


if __name__ == "__main__":
    print("A model with a planted bug", check_model(Swish), sep="\n", end="\n\n")
    print("The same model, fixed", check_model(FixedSwish), sep="\n", end="\n\n")
    print("A loss that is always 0", check_loss(broken_loss), sep="\n", end="\n\n")
    print("The same loss, fixed", check_loss(fixed_loss), sep="\n")
