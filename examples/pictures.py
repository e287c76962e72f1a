"""Draw the pictures of the docs into the current folder, and a page to explore."""

import minigrad as mg
from minigrad import nn


def one_neuron():
    x = mg.tensor(2.0, name="x")
    w = mg.tensor(0.5, requires_grad=True, name="w")
    b = mg.tensor(-1.0, requires_grad=True, name="b")
    z = w * x + b
    y = z.sigmoid()
    z.name, y.name = "z", "y"
    return (y - 1) ** 2, None


def two_paths():
    a = mg.tensor(2.0, requires_grad=True, name="a")
    return (7 / a + a**3) * 1.5, None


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


def dead_layer():
    """The fourth of eight layers has biases so low that most of its units never fire."""
    model = nn.Sequential(*[m for _ in range(8) for m in (nn.Linear(16, 16), nn.ReLU())])
    for layer in model[::2]:
        nn.init.kaiming_normal_(layer.weight)
    with mg.no_grad():
        model[6].bias[:2], model[6].bias[2:] = 1, -10
    x, y = mg.randn(32, 16), mg.randn(32, 16)
    x.name, y.name = "x", "y"
    return nn.functional.mse_loss(model(x), y), model


def nan_hunt():
    """The loss is finite but its gradient is not: the first point lies right on the centre."""
    points = mg.tensor([[1.0, 2.0], [4.0, 6.0]], name="points")
    centre = mg.tensor([1.0, 2.0], requires_grad=True, name="centre")
    distance = ((points - centre) ** 2).sum(dim=1).sqrt()
    distance.name = "distance"
    return distance.mean(), None


def save(file, build, **options):
    mg.manual_seed(0)
    loss, model = build()
    mg.draw({"loss": loss}, model, **options).save(file)
    print(f"wrote {file}")


if __name__ == "__main__":
    for build in one_neuron, two_paths, mlp, rnn, dead_layer, nan_hunt:
        save(f"{build.__name__}.svg", build)
    save("one_neuron_forward.svg", one_neuron, gradients=False, rankdir="LR")
    save("dead_layer.html", dead_layer)
