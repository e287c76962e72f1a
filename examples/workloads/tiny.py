"""Tiny models, each as one training step."""

import itertools
import math
from typing import Any

import numpy as np

LR = 0.001


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def stepper(optimizer, loss_fn):
    def step():
        optimizer.zero_grad()
        loss = loss_fn()
        loss.backward()
        optimizer.step()
        return loss

    return step


# Each workload has `eager(lib)`, the one source that minigrad and PyTorch both run; `loss(xp,
# weights)` for the peers that take a function of arrays; and `by_hand`, the floor. A loop also has
# `scanned`, its loss with JAX's `lax.scan`.


class Net:
    """Linear layers with ReLU between them."""

    def __init__(self, rows, sizes, classify=False):
        self.x, self.classify = normal(rows, sizes[0]), classify
        self.y = np.arange(rows) % sizes[-1] if classify else normal(rows, sizes[-1], seed=1)
        self.weights = []
        for n, m in itertools.pairwise(sizes):
            self.weights += [normal(m, n, seed=2) / math.sqrt(n), normal(m) / 10]

    def eager(self, lib, optimiser="SGD"):
        nn = lib.nn
        layers = [layer for w in self.weights[::2] for layer in (nn.ReLU(), nn.Linear(*w.T.shape))]
        model = (nn.Sequential(*layers[1:]) if layers[2:] else layers[1]).double()
        model.load_state_dict(dict(zip(model.state_dict(), map(lib.tensor, self.weights))))
        x, y = lib.tensor(self.x), lib.tensor(self.y)
        loss_fn = nn.CrossEntropyLoss() if self.classify else nn.MSELoss()
        optimizer = getattr(lib.optim, optimiser)(model.parameters(), lr=LR)
        return stepper(optimizer, lambda: loss_fn(model(x), y))

    def loss(self, xp, weights):
        h = self.x
        for i in range(0, len(weights), 2):
            h = xp.matmul(xp.maximum(h, 0) if i else h, weights[i].T) + weights[i + 1]
        if not self.classify:
            return xp.mean((h - self.y) ** 2)
        h = h - xp.max(h, axis=1, keepdims=True)
        return xp.mean(xp.log(xp.sum(xp.exp(h), axis=1)) - h[np.arange(len(self.y)), self.y])

    def by_hand(self, weights):
        inputs, h = [], self.x
        for i in range(0, len(weights), 2):
            inputs.append(np.maximum(h, 0) if i else h)
            h = inputs[-1].dot(weights[i].T) + weights[i + 1]
        if self.classify:
            picks = np.arange(len(h)), self.y
            g = np.exp(h - h.max(1, keepdims=True))
            g /= g.sum(1, keepdims=True)
            loss = -np.log(g[picks]).sum() / len(h)  # pyright: ignore
            g[picks] -= 1  # pyright: ignore
            g /= len(h)
        else:
            g = h - self.y
            loss, g = np.vdot(g, g) / g.size, g * (2 / g.size)
        grads = []
        for i in reversed(range(len(inputs))):
            grads = [g.T.dot(inputs[i]), g.sum(0), *grads]
            if i:
                g = g.dot(weights[2 * i]) * (inputs[i] > 0)
        return loss, grads

    def scalar_loss(self, weights):
        total = 0
        for h, (y,) in zip(self.x.tolist(), self.y.tolist()):  # pyright: ignore
            for i in range(0, len(weights), 2):
                h = [v.relu() for v in h] if i else h
                h = [sum((w * v for w, v in zip(ws, h)), b) for ws, b in zip(*weights[i : i + 2])]
            total += (h[0] - y) ** 2
        return total / len(self.x)


class Loop:
    """A workload written as a plain loop over its weights."""

    weights: tuple
    data: tuple
    run: Any

    def eager(self, lib):
        weights = [lib.tensor(w, requires_grad=True) for w in self.weights]
        data = list(map(lib.tensor, self.data))
        return stepper(lib.optim.SGD(weights, lr=LR), lambda: self.run(lib, *weights, *data))


class Scalars(Loop):
    weights, data = (np.array(0.5),), ()

    def run(self, lib, x):
        y = x
        for _ in range(100):
            y = (y * x + 0.5).relu()
        return y

    def loss(self, xp, weights):
        y = x = weights[0]
        for _ in range(100):
            y = xp.maximum(y * x + 0.5, 0)
        return y

    def scanned(self, jax, weights):
        (x,) = weights
        y, _ = jax.lax.scan(lambda y, _: (jax.numpy.maximum(y * x + 0.5, 0), None), x, length=100)
        return y

    def by_hand(self, weights):
        x = weights[0][()]
        ys, g, grad = [x], 1.0, 0.0
        for _ in range(100):
            ys.append(max(ys[-1] * x + 0.5, 0))
        for y, before in itertools.pairwise(reversed(ys)):
            g = g if y > 0 else 0.0
            grad, g = grad + g * before, g * x
        return ys[-1], [grad + g]

    def scalar_loss(self, weights):
        return self.run(None, weights[0].item())


class Recurrent(Loop):
    weights = (normal(8, 32) / 3, normal(32, 32) / 6, normal(32) / 10)
    data = (normal(50, 16, 8), np.zeros((16, 32)), normal(16, 32))

    def run(self, lib, wx, wh, b, xs, h, y):
        for x in xs:
            h = (x @ wx + h @ wh + b).tanh()
        return lib.nn.functional.mse_loss(h, y)

    def loss(self, xp, weights):
        (wx, wh, b), (xs, h, y) = weights, self.data
        for x in xs:
            h = xp.tanh(xp.matmul(x, wx) + xp.matmul(h, wh) + b)
        return xp.mean((h - y) ** 2)

    def scanned(self, jax, weights):
        (wx, wh, b), (xs, h, y) = weights, self.data
        h, _ = jax.lax.scan(lambda h, x: (jax.numpy.tanh(x @ wx + h @ wh + b), None), h, xs)
        return jax.numpy.mean((h - y) ** 2)

    def by_hand(self, weights):
        (wx, wh, b), (xs, h, y) = weights, self.data
        hs, grads = [h], [np.zeros_like(w) for w in weights]
        for x in xs:
            hs.append(np.tanh(x.dot(wx) + hs[-1].dot(wh) + b))
        g = (hs[-1] - y) * (2 / y.size)
        for t in reversed(range(len(xs))):
            g = g * (1 - hs[t + 1] * hs[t + 1])
            grads[0] += xs[t].T.dot(g)
            grads[1] += hs[t].T.dot(g)
            grads[2] += g.sum(0)
            g = g.dot(wh.T)
        return np.mean((hs[-1] - y) ** 2), grads


class RungeKutta(Loop):
    """100 steps of predator and prey, in scalars."""

    weights, data = tuple(map(np.array, (1.1, 0.4, 0.1, 0.4))), ()

    def advance(self, weights, u, v, loss, h=0.02):
        a, b, c, d = weights

        def derivatives(u, v):
            return a * u - b * u * v, c * u * v - d * v

        k1 = derivatives(u, v)
        k2 = derivatives(u + k1[0] * (h / 2), v + k1[1] * (h / 2))
        k3 = derivatives(u + k2[0] * (h / 2), v + k2[1] * (h / 2))
        k4 = derivatives(u + k3[0] * h, v + k3[1] * h)
        u = u + (k1[0] + k2[0] * 2.0 + k3[0] * 2.0 + k4[0]) * (h / 6)
        v = v + (k1[1] + k2[1] * 2.0 + k3[1] * 2.0 + k4[1]) * (h / 6)
        return u, v, (u - 8.0) * (u - 8.0) * 1e-4 + loss

    def run(self, lib, *weights):
        return self.loss(lib, weights)

    def loss(self, xp, weights):
        state = 10.0, 5.0, 0.0
        for _ in range(100):
            state = self.advance(weights, *state)
        return state[2]

    def scanned(self, jax, weights):
        def body(state, _):
            return self.advance(weights, *state), None

        return jax.lax.scan(body, (10.0, 5.0, 0.0), length=100)[0][2]


WORKLOADS = {
    "neuron": Net(10, [1, 1]),
    "moons": Net(100, [2, 16, 16, 1]),
    "digits": Net(64, [64, 128, 10], classify=True),
    "wide": Net(256, [784, 512, 10], classify=True),
    "scalars": Scalars(),
    "rnn": Recurrent(),
}


def classifier_step(lib, model, x, labels):
    shapes = {name: p.shape for name, p in model.double().state_dict().items()}
    model.load_state_dict({name: lib.tensor(normal(*shape) / 5) for name, shape in shapes.items()})
    x, labels, loss_fn = lib.tensor(x), lib.tensor(labels), lib.nn.CrossEntropyLoss()
    return stepper(lib.optim.Adam(model.parameters(), lr=LR), lambda: loss_fn(model(x), labels))


def convnet(lib):
    nn = lib.nn
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * 4 * 4, 10)),
    )
    return classifier_step(lib, model, normal(32, 1, 16, 16), np.arange(32) % 10)


def transformer(lib, batch=16, length=16, width=32, heads=4, letters=30):
    nn = lib.nn
    future = lib.ones(length, length).tril() == 0

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.letters, self.places = nn.Embedding(letters, width), nn.Embedding(length, width)
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.mix = nn.Linear(width, width)
            self.mlp = nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.GELU(),
                nn.Linear(4 * width, width),
            )
            self.head = nn.Linear(width, letters)

        def forward(self, ids):
            x = self.letters(ids) + self.places(lib.arange(length))
            q, k, v = self.qkv(x).view(batch, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
            scores = (q @ k.transpose(-2, -1) / math.sqrt(width / heads)).masked_fill(
                future, -math.inf
            )
            x = x + self.mix((scores.softmax(-1) @ v).transpose(1, 2).reshape(x.shape))
            return self.head(x + self.mlp(x)).view(-1, letters)

    ids = np.arange(batch * length) * 7 % letters
    return classifier_step(lib, Transformer(), ids.reshape(batch, length), np.roll(ids, -1))


def mlp(lib, sizes, activation, seed=0):
    layers = [x for n, m in itertools.pairwise(sizes) for x in (activation(), lib.nn.Linear(n, m))]
    model = lib.nn.Sequential(*layers[1:]).double()
    shapes = {name: p.shape for name, p in model.state_dict().items()}
    model.load_state_dict({k: lib.tensor(normal(*s, seed=seed) / 5) for k, s in shapes.items()})
    return model


def physics_informed(lib):
    """A net u(x, t) that is fitted to Burgers' equation, by second derivatives in its inputs."""
    net = mlp(lib, [2, 20, 20, 20, 1], lib.nn.Tanh)
    points, edge = lib.tensor(normal(200, 2)), lib.tensor(normal(50, 2) * [1, 0])

    def gradient(y, x):
        return lib.autograd.grad(y.sum(), x, create_graph=True)[0]

    def loss():
        xt = points.clone().requires_grad_()
        u = net(xt)[:, 0]
        first = gradient(u, xt)
        residual = first[:, 1] + u * first[:, 0] - 0.01 * gradient(first[:, 0], xt)[:, 0]
        return (residual**2).mean() + ((net(edge)[:, 0] + edge[:, 0].sin()) ** 2).mean()

    return stepper(lib.optim.Adam(net.parameters(), lr=LR), loss)


def actor_critic(lib, steps=32):
    """One update from a short rollout, with an entropy bonus."""
    actor, critic = (mlp(lib, [4, 64, outputs], lib.nn.Tanh, seed=outputs) for outputs in (2, 1))
    states, rewards = lib.tensor(normal(steps + 1, 4)), lib.tensor(normal(steps))
    actions = lib.tensor(np.arange(steps) % 2)

    def loss():
        values = critic(states)[:, 0]
        advantages = rewards + 0.99 * values[1:].detach() - values[:-1]
        policy = lib.distributions.Categorical(logits=actor(states[:-1]))
        gain = policy.log_prob(actions) * advantages.detach() + 0.01 * policy.entropy()
        return (advantages**2 - gain).mean()

    return stepper(lib.optim.Adam([*actor.parameters(), *critic.parameters()], lr=LR), loss)
