"""Solve u'' + u' + 4u = 0 with u(0) = 1 and u'(0) = 0: train a net until the equation holds."""

import math

import minigrad as mg
from minigrad import nn, optim

mg.manual_seed(0)
net = nn.Sequential(nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 1))
optimizer = optim.Adam(net.parameters(), lr=0.01)


def u(t):
    return 1 + t.tanh() ** 2 * net(t - 2)  # meets both starting conditions, whatever the net does


def derivative(y, t):
    return mg.autograd.grad(y.sum(), t, create_graph=True)[0]


t = mg.linspace(0, 4, 50).unsqueeze(1).requires_grad_()
for _ in range(1500):
    position = u(t)
    speed = derivative(position, t)
    loss = (derivative(speed, t) + speed + 4 * position).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    optimizer.param_groups[0]["lr"] *= 0.999

with mg.no_grad():
    t, rate = mg.linspace(0, 4, 9).unsqueeze(1), math.sqrt(15) / 2
    found, exact = u(t), (-t / 2).exp() * ((rate * t).cos() + (rate * t).sin() / (2 * rate))
print("  t      net    exact")
for row in mg.cat([t, found, exact], dim=1):
    print("{:.1f} {:8.4f} {:8.4f}".format(*row))
