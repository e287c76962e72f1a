"""One neuron, trained by full-batch gradient descent on autograd's gradients."""

import math
from collections.abc import Iterator

import numpy as np

import minigrad as mg
from minigrad import nn, optim
from minigrad.cli.dataset import Dataset
from minigrad.cli.errors import FitError
from minigrad.cli.scaling import Scaling
from minigrad.cli.table.rows import Array

# On scaled columns the loss is its minimum plus the squared distance from the best weights. So
# the gradient is twice that distance, and a step shrinks it by the factor |1 - 2 * lr|.
DEFAULT_LR = 0.1
MAX_EPOCHS = 100_000
_CONVERGED = 1e-12  # Steps stall on rounding below this gradient, even at a rate of 0.0002.
_NEGLIGIBLE = 1e-17  # A gradient that is below the last digit of the scaled target.
CHECKED_ROWS = 1_000  # Finite differences evaluate the loss several times per parameter.


class Fit:
    """A neuron on the scaled columns of a data set, with its start and its losses so far."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.scaling = data, Scaling(data)
        self.model = nn.Linear(len(data.features), 1)
        self.losses: list[float] = []  # The MSE in the user's units, from before the first step.
        self.epochs, self.r2, self.converged = 0, math.nan, False

        x, y = self.scaling.x[:CHECKED_ROWS], self.scaling.y[:CHECKED_ROWS]
        inputs, targets = mg.tensor(x), mg.tensor(y)

        def loss() -> mg.Tensor:
            return nn.functional.mse_loss(self.model(inputs), targets)

        def plain_loss(w: Array) -> float:
            return float(np.mean((w[0] + x @ w[1:] - y[:, 0]) ** 2))

        loss().backward()
        self.autograd = self.gradient()
        self.forward_difference = mg.numerical_grad(plain_loss, self.weights(), "forward", 1e-5)
        self.verdict = mg.gradcheck(loss, params=self.model, raise_exception=False).verdict

    def weights(self) -> Array:
        """The neuron's bias, then its weights."""
        weight, bias = (p.detach().numpy() for p in self.model.parameters())
        return np.append(bias, weight)

    def gradient(self) -> Array:
        """The loss's last gradient, in the same order."""
        weight, bias = (p.grad.numpy() for p in self.model.parameters() if p.grad is not None)
        return np.append(bias, weight)

    def line(self) -> tuple[float, Array]:
        """The intercept and the coefficients, in the user's units."""
        return self.scaling.line(self.weights())

    def predict(self) -> Array:
        """The prediction for each row, in the user's units."""
        return self.scaling.unscale(self.model(mg.tensor(self.scaling.x)).detach().numpy()[:, 0])


def train(data: Dataset, lr: float, epochs: int | None, seed: int) -> Iterator[Fit]:
    """Yield the fit at the start and after each of `epochs` steps; given None, until converged."""
    mg.manual_seed(seed)
    fit = Fit(data)
    x, y, spread = mg.tensor(fit.scaling.x), mg.tensor(fit.scaling.y), fit.scaling.y_spread
    loss_fn, optimizer = nn.MSELoss(), optim.SGD(fit.model.parameters(), lr=lr)
    diverged = f"training diverged at --lr {lr:g}; choose a rate below 1, such as {DEFAULT_LR}"
    slope, first = math.inf, math.inf
    while True:
        optimizer.zero_grad()
        loss = loss_fn(fit.model(x), y)
        loss.backward()
        # At any stable rate the loss never rises, so one step is enough to tell.
        if not loss.item() <= first * (1 + 1e-12):
            raise FitError(diverged)
        first = first if fit.epochs else loss.item()
        before, slope = slope, float(np.abs(fit.gradient()).max())
        fit.losses.append(loss.item() * spread * spread)
        fit.r2 = 1 - loss.item() if spread else math.nan  # The scaled target has variance 1.
        fit.converged = slope <= _CONVERGED
        yield fit

        # Once converged, go on to the last digit: a small coefficient needs all of them.
        stalled = fit.converged and not _NEGLIGIBLE < slope < before
        if fit.epochs == epochs or (epochs is None and (stalled or fit.epochs == MAX_EPOCHS)):
            return
        try:
            optimizer.step()
        except FloatingPointError:
            raise FitError(diverged) from None
        fit.epochs += 1


def expected_epochs(lr: float) -> float:
    """About how long a run until convergence is, for a progress bar."""
    digits_per_step = -math.log10(max(abs(1 - 2 * lr), 0.1))
    return 16 / max(digits_per_step, 16 / MAX_EPOCHS)
