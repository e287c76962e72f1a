"""Do the marks agree with training? Two grids of nets on scikit-learn's digits.

    python tests/viz/grid.py          compares the marks of each new net with its stored outcome
    python tests/viz/grid.py train    trains all the nets again, and stores the outcomes

The limits in `viz/health.py` were chosen on the grid "tuning". The grid "held out" only tests them.
"""

import functools
import itertools
import json
import random
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F

OUTCOMES = Path(__file__).with_name("grid.json")
STEPS, BATCH, CHANCE, LEARNED = 300, 64, 0.2, 0.5

# Depth, width, activation, initialisation, norm, input scaling and learning rate.
AXES = {
    "tuning": [
        [1, 2, 3, 5, 7, 10, 15, 20],
        [64],
        ["ReLU", "Tanh", "Sigmoid", "GELU"],
        ["default", "default", "xavier", "kaiming", "0.01", "1", "zero", "constant"],
        ["none", "none", "BatchNorm1d", "LayerNorm"],
        ["unit"],
        [0.1],
    ],
    "held out": [
        [2, 4, 6, 8, 12, 16],
        [32, 64, 96],
        ["ReLU", "Tanh", "Sigmoid", "LeakyReLU", "SiLU", "ELU"],
        ["default", "default", "xavier", "kaiming", "orthogonal", "0.03", "0.5", "zero"],
        ["none", "none", "BatchNorm1d", "LayerNorm"],
        ["unit", "standard"],
        [0.05, 0.1],
    ],
}


def nets(grid, count=400):
    """A fixed sample of a grid. What an axis lists twice is drawn more often."""
    points = list(itertools.product(*AXES[grid]))
    random.Random(0).shuffle(points)
    return list(dict.fromkeys(points))[:count]


@functools.cache
def digits(scaling):
    x, y = load_digits(return_X_y=True)
    x = x / 16 if scaling == "unit" else (x - x.mean(0)) / (x.std(0) + 1e-8)
    return x.astype(np.float32), y


def initialise(layer, scheme, rng):
    """NumPy draws the weights, so the outcomes do not depend on minigrad's generator."""
    shape = rows, columns = layer.weight.shape
    weight, bias = rng.normal(size=shape), np.zeros(rows)
    if scheme == "default":
        weight, bias = (rng.uniform(-1, 1, size) / columns**0.5 for size in (shape, rows))
    elif scheme == "orthogonal":
        u, _, v = np.linalg.svd(weight, full_matrices=False)
        weight = u @ v
    elif scheme == "constant":
        weight = np.full(shape, 1 / columns)
    else:
        scales = {"xavier": (2 / (rows + columns)) ** 0.5, "kaiming": (2 / columns) ** 0.5}
        weight *= 0 if scheme == "zero" else scales.get(scheme) or float(scheme)
    layer.load_state_dict({"weight": weight, "bias": bias})


def build(depth, width, activation, scheme, norm, *_):
    """`depth` hidden layers that follow the scheme, and a head with the default weights."""
    rng, layers = np.random.default_rng([depth, width]), []
    for inputs in [64] + [width] * (depth - 1):
        initialise(linear := nn.Linear(inputs, width), scheme, rng)
        norms = [] if norm == "none" else [getattr(nn, norm)(width)]
        layers += [linear, *norms, getattr(nn, activation)()]
    initialise(head := nn.Linear(width, 10), "default", rng)
    return nn.Sequential(*layers, head).float()


def losses(model, scaling):
    (x, y), rng = digits(scaling), np.random.default_rng(0)
    while True:
        rows = rng.choice(len(x), BATCH, replace=False)
        yield F.cross_entropy(model(mg.tensor(x[rows])), mg.tensor(y[rows]))


def train(model, scaling, rate):
    """The accuracy on all the digits after training, or 0 if training diverges."""
    optimizer, (x, y) = mg.optim.SGD(model.parameters(), lr=rate), digits(scaling)
    for loss in itertools.islice(losses(model, scaling), STEPS):
        optimizer.zero_grad()
        loss.backward()
        try:
            optimizer.step()
        except RuntimeError as error:
            assert "diverged" in str(error)
            return 0.0
    with mg.no_grad():
        return round(float(np.mean(model(mg.tensor(x)).numpy().argmax(1) == y)), 2)


def is_marked(net):
    model = build(*net)
    return bool(mg.summary(next(losses(model, net[-2])), model).marks)


def agreement(grid, every=1):
    """For each outcome, whether each of its nets was marked before its first step."""
    found = {"at chance": [], "in between": [], "learned": []}
    accuracies = json.loads(OUTCOMES.read_text())[grid]
    for net, accuracy in list(zip(nets(grid), accuracies, strict=True))[::every]:
        found[list(found)[(accuracy >= CHANCE) + (accuracy >= LEARNED)]].append(is_marked(net))
    return found


if __name__ == "__main__":
    if sys.argv[1:] == ["train"]:
        outcomes = {grid: [train(build(*net), *net[-2:]) for net in nets(grid)] for grid in AXES}
        OUTCOMES.write_text(json.dumps(outcomes) + "\n")
    for grid in AXES:
        for outcome, marked in agreement(grid).items():
            print(f"{grid}, {outcome}: {sum(marked)} of {len(marked)} marked")
