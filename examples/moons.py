"""Tell two interleaved half-moons apart with a small multilayer perceptron."""

import math

import minigrad as mg
from minigrad import nn, optim
from minigrad.utils.data import DataLoader, TensorDataset


def moons(count):
    labels, angle = mg.arange(count) % 2, mg.rand(count) * math.pi
    upper = mg.stack([angle.cos(), angle.sin()], dim=1)
    lower = mg.tensor([1.0, 0.5]) - upper
    return mg.where(labels[:, None] == 0, upper, lower) + 0.1 * mg.randn(count, 2), labels


mg.manual_seed(0)
batches = DataLoader(TensorDataset(*moons(400)), batch_size=50, shuffle=True)
model = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 2))
loss_fn, optimizer = nn.CrossEntropyLoss(), optim.Adam(model.parameters(), lr=0.01)

for _ in range(60):
    for x, y in batches:
        optimizer.zero_grad()
        loss_fn(model(x), y).backward()
        optimizer.step()

with mg.no_grad():
    x, y = moons(1000)
    accuracy = (model(x).argmax(1) == y).double().mean().item()
    for height in mg.linspace(1.25, -0.75, 12):
        row = mg.stack([mg.linspace(-1.5, 2.5, 56), height.expand(56)], dim=1)
        print("".join(".#"[label] for label in model(row).argmax(1)))
print(f"Right on {accuracy:.1%} of 1,000 new points")
