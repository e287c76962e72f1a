"""Draw three graphs into the current folder: an MLP, a recurrent net and a NaN hunt."""

import minigrad as mg
from minigrad import nn


def mlp():
    x, labels = mg.randn(32, 2), mg.randint(0, 3, (32,))
    x.name, labels.name = "x", "labels"
    model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 3))
    return nn.functional.cross_entropy(model(x), labels), model


class RNN(nn.Module):
    def __init__(self):
        self.cell, self.head = nn.Linear(3 + 16, 16), nn.Linear(16, 1)
        self.h0 = nn.Parameter(mg.zeros(16))

    def forward(self, xs):
        h = self.h0
        for t, x in enumerate(xs):
            x.name = f"x{t}"
            h = self.cell(mg.cat([x, h])).tanh()
        h.name = "h"
        return self.head(h)


def rnn():
    """Over 200 steps, the gradient that reaches the first one vanishes."""
    model, target = RNN(), mg.tensor([1.0], name="target")
    return nn.functional.mse_loss(model(mg.randn(200, 3)), target), model


def nan_hunt():
    """The loss is finite but its gradient is not: the first point lies right on the centre."""
    points = mg.tensor([[1.0, 2.0], [4.0, 6.0]], name="points")
    centre = mg.tensor([1.0, 2.0], requires_grad=True, name="centre")
    distance = ((points - centre) ** 2).sum(dim=1).sqrt()
    distance.name = "distance"
    return distance.mean(), None


if __name__ == "__main__":
    for build in mlp, rnn, nan_hunt:
        mg.manual_seed(0)
        loss, model = build()
        loss.name = "loss"
        mg.draw(loss, model).save(f"{build.__name__}.svg")
        print(f"wrote {build.__name__}.svg")
