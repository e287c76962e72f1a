"""Fit ln(salary) = a * years + b, and compare a gradient derived by hand with autograd's.

With the residual r = a * x + b - y, the mean squared error has the derivatives 2 * mean(r * x) by a
and 2 * mean(r) by b.
"""

import minigrad as mg
from minigrad import nn, optim

YEARS = [1.1, 1.3, 1.5, 2, 2.2, 2.9, 3, 3.2, 3.2, 3.7]
SALARY = [39343, 46205, 37731, 43525, 39891, 56642, 60150, 54445, 64445, 57189]


def by_hand(a, b, x, y):
    r = a * x + b - y
    return 2 * (r * x).mean().item(), 2 * r.mean().item()


def descend(x, y, lr=0.1, steps=47):
    """From a = b = 0, yield a, b, the MSE and both gradients, before each step and at the end."""
    model, loss_fn = nn.Linear(1, 1), nn.MSELoss()
    a, b = nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    optimizer = optim.SGD(model.parameters(), lr=lr)
    for step in range(steps + 1):
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        automatic = a.grad.item(), b.grad.item()
        yield a.item(), b.item(), loss.item(), automatic, by_hand(a.item(), b.item(), x, y)
        if step < steps:
            optimizer.step()


x, y = mg.tensor(YEARS).unsqueeze(1), mg.tensor(SALARY).double().log().unsqueeze(1)

if __name__ == "__main__":
    print(f"step{'a':>16}{'b':>16}{'MSE':>16}   autograd - by hand")
    for step, (a, b, mse, automatic, manual) in enumerate(descend(x, y)):
        gap = max(abs(p - q) for p, q in zip(automatic, manual))
        print(f"{step:4}{a:16.10f}{b:16.10f}{mse:16.10f}{gap:21.1e}")
