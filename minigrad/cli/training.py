"""One neuron, trained by full-batch gradient descent on autograd's gradients."""

import math
from collections.abc import Iterator

import numpy as np

import minigrad as mg
from minigrad import nn, optim
from minigrad.cli.dataset import Samples
from minigrad.cli.errors import FitError
from minigrad.cli.scaling import Scaling

# On scaled columns the loss is its minimum plus the squared distance from the best weights. So
# the gradient is twice that distance, and a step shrinks it by the factor |1 - 2 * lr|.
DEFAULT_LR = 0.1
MAX_EPOCHS = 100_000
_CONVERGED = 1e-12  # Steps stall on rounding below this gradient, even at a rate of 0.0002.
_NEGLIGIBLE = 1e-17  # A gradient that is below the last digit of the scaled target.
CHECKED_ROWS = 1_000  # Finite differences evaluate the loss several times per parameter.


class Fit:
    """A neuron on the scaled columns of a data set, with its start and its losses so far."""

    def __init__(self, data: Samples) -> None:
        self.data, self.scaling = data, Scaling(data)
        self.model = nn.Linear(len(data.features), 1)
        self.losses: list[float] = []  # The MSE in the user's units, from before the first step.
        self.epochs, self.r2, self.converged = 0, math.nan, False
        self.intercept, self.coefficients = self.scaling.line(self.weights())

        x, y = self.scaling.x[:CHECKED_ROWS], self.scaling.y[:CHECKED_ROWS]

        def loss() -> mg.Tensor:
            return nn.functional.mse_loss(self.model(mg.tensor(x)), mg.tensor(y))

        def plain_loss(w: np.ndarray) -> float:
            return float(np.mean((w[0] + x @ w[1:] - y[:, 0]) ** 2))

        loss().backward()
        self.autograd = self.gradient()
        self.forward_difference = mg.numerical_grad(plain_loss, self.weights(), "forward", 1e-5)
        self.verdict = mg.gradcheck(loss, params=self.model, raise_exception=False).verdict

    def weights(self) -> np.ndarray:
        """The neuron's bias, then its weights."""
        return np.concatenate([p.detach().numpy() for p in self.model.parameters()][::-1], None)

    def gradient(self) -> np.ndarray:
        """The loss's last gradient, in the same order."""
        return np.concatenate([np.asarray(p.grad) for p in self.model.parameters()][::-1], None)

    def predict(self, rows: int | slice = slice(None)) -> np.ndarray:
        """The predictions for some rows, in the user's units."""
        scaled = self.model(mg.tensor(self.scaling.x[rows]))
        return self.scaling.unscale(scaled.detach().numpy()[..., 0])


def train(data: Samples, lr: float, epochs: int | None, seed: int) -> Iterator[Fit]:
    """Yield the fit at the start and after each of `epochs` steps; given None, until converged."""
    if lr > 1:
        raise FitError(f"training diverges at --lr {lr:g}; choose a rate below 1, such as 0.1")
    mg.manual_seed(seed)
    fit, norm = Fit(data), math.inf
    x, y, spread = mg.tensor(fit.scaling.x), mg.tensor(fit.scaling.y), fit.scaling.y_spread
    loss_fn, optimizer = nn.MSELoss(), optim.SGD(fit.model.parameters(), lr=lr)
    for epoch in range(1 + (epochs or MAX_EPOCHS)):
        if epoch:
            optimizer.step()
        optimizer.zero_grad()
        loss = loss_fn(fit.model(x), y)
        loss.backward()
        previous, norm = norm, float(np.abs(fit.gradient()).max())
        fit.losses.append(loss.item() * spread * spread)
        fit.r2 = 1 - loss.item() if spread else math.nan  # The scaled target has variance 1.
        fit.epochs, fit.converged = epoch, norm <= _CONVERGED
        fit.intercept, fit.coefficients = fit.scaling.line(fit.weights())
        yield fit
        # Once converged, go on to the last digit: a small coefficient needs all of them.
        if epochs is None and fit.converged and not _NEGLIGIBLE < norm < previous:
            return
