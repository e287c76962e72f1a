"""Time a training step under minigrad, PyTorch and whichever other peers are installed.

    python examples/benchmark.py [--quick]

All run in float64 on one thread, in turns, and the best round of each counts.
"""

import os

# These must be set before NumPy and JAX start their thread pools.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.update(VECLIB_MAXIMUM_THREADS="1", JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # JAX heeds nothing else
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import argparse
import functools
import gc
import importlib.metadata
import importlib.util
import itertools
import math
import platform
import subprocess
import sys
import time
import tracemalloc

import numpy as np

import minigrad as mg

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
# weights)` for the peers that take a function of arrays; and `by_hand`, the floor.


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
            loss = -np.log(g[picks]).sum() / len(h)
            g[picks] -= 1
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
        for h, (y,) in zip(self.x.tolist(), self.y.tolist()):
            for i in range(0, len(weights), 2):
                h = [v.relu() for v in h] if i else h
                h = [sum((w * v for w, v in zip(ws, h)), b) for ws, b in zip(*weights[i : i + 2])]
            total += (h[0] - y) ** 2
        return total / len(self.x)


class Loop:
    """A workload written as a plain loop over its weights."""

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


def descend(work, loss_and_grads):
    weights = [w.copy() for w in work.weights]

    def step():
        loss, grads = loss_and_grads(weights)
        for w, grad in zip(weights, grads):
            w -= LR * grad
        return loss

    return step


def with_jax(work):
    import jax

    @jax.jit
    def update(weights):
        loss, grads = jax.value_and_grad(functools.partial(work.loss, jax.numpy))(weights)
        return loss, [w - LR * grad for w, grad in zip(weights, grads)]

    weights = list(map(jax.numpy.array, work.weights))

    def step():
        loss, weights[:] = update(weights)
        return loss.block_until_ready()

    return step


def with_autograd(work):
    import autograd.numpy

    return descend(work, autograd.value_and_grad(functools.partial(work.loss, autograd.numpy)))


def with_mygrad(work):
    import mygrad

    def loss_and_grads(weights):
        tensors = [mygrad.tensor(w) for w in weights]
        loss = work.loss(mygrad, tensors)
        loss.backward()
        return loss.data, [tensor.grad for tensor in tensors]

    return descend(work, loss_and_grads)


def with_micrograd(work):
    from micrograd.engine import Value

    if not hasattr(work, "scalar_loss") or getattr(work, "classify", False):
        return None  # it has neither exp nor tanh

    def loss_and_grads(weights):
        values = [
            np.array([Value(v) for v in w.ravel().tolist()]).reshape(w.shape) for w in weights
        ]
        loss = work.scalar_loss(values)
        loss.backward()
        return np.float64(loss.data), [
            np.reshape([v.grad for v in vs.flat], vs.shape) for vs in values
        ]

    return descend(work, loss_and_grads)


PEERS = {
    "jax": with_jax,
    "autograd": with_autograd,
    "mygrad": with_mygrad,
    "micrograd": with_micrograd,
}


def race(workloads, rounds):
    """The best seconds per step of each contender, once all have shown the same losses."""
    for steps in workloads.values():
        losses = {name: [step().item() for _ in range(3)] for name, step in steps.items()}
        for name, found in losses.items():
            np.testing.assert_allclose(found, losses["minigrad"], rtol=1e-9, err_msg=name)
    best = {work: dict.fromkeys(steps, math.inf) for work, steps in workloads.items()}
    for _, (work, steps) in itertools.product(range(rounds), workloads.items()):
        for name, step in steps.items():
            gc.collect(1)  # nobody pays for the cycles that the one before left
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < 0.02 or not count:
                step()
                count += 1
            best[work][name] = min(best[work][name], elapsed / count)
    return best


def table(header, rows):
    for cells in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()


def speeds(workloads, columns, rounds):
    def row(name, best):
        times = [f"{best[c] * 1e6:,.1f}" if c in best else "" for c in columns]
        return [name, *times, f"{best['torch'] / best['minigrad']:.2f}" if "torch" in best else ""]

    rows = itertools.starmap(row, race(workloads, rounds).items())
    table(["µs per step", *columns, "torch / minigrad"], rows)


def seconds(f):
    start = time.perf_counter()
    f()
    return time.perf_counter() - start


def peak_bytes(f):
    tracemalloc.start()
    f()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def chain(count):
    y = mg.tensor(1.0, requires_grad=True)
    for _ in range(count):
        y = y + 1.0
    y.backward()


def read_rows(count):
    x = mg.ones(count, 16, requires_grad=True)
    sum(x[i].sum() for i in range(count)).backward()


def growth(unit, f, counts):
    best = dict.fromkeys(itertools.product(counts, [gc.disable, gc.enable]), math.inf)
    for _, (count, switch) in itertools.product(range(5), best):
        switch()
        best[count, switch] = min(best[count, switch], seconds(functools.partial(f, count)) / count)

    def row(count):
        times = [f"{best[count, switch] * 1e6:.1f}" for switch in (gc.enable, gc.disable)]
        return [f"{count:,}", *times, f"{peak_bytes(lambda: f(count)) / count:,.0f}"]

    table([f"{unit}s", f"µs per {unit}", "with gc off", f"bytes per {unit}"], map(row, counts))


def two_steps(make):
    step = make()
    for _ in range(2):
        _kept = step()


def import_seconds(module):
    return seconds(lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one round, and small graphs")
    quick = parser.parse_args().quick
    rounds = 1 if quick else 25
    sys.setrecursionlimit(20_000)  # for micrograd
    libs = {"minigrad": mg}
    if importlib.util.find_spec("torch"):
        libs["torch"] = importlib.import_module("torch")
    peers = {name: peer for name, peer in PEERS.items() if importlib.util.find_spec(name)}
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ["numpy", *libs, *peers]]
    print(f"Python {platform.python_version()} on {platform.machine()}, {', '.join(versions)}\n")

    def contenders(work):
        steps = {name: work.eager(lib) for name, lib in libs.items()}
        steps |= {name: step for name, peer in peers.items() if (step := peer(work))}
        return {**steps, "by hand": descend(work, work.by_hand)}

    entries = {name: contenders(work) for name, work in WORKLOADS.items()}
    speeds(entries, [*libs, *peers, "by hand"], rounds)
    adam = functools.partial(WORKLOADS["moons"].eager, optimiser="Adam")
    models = {"moons with Adam": adam, "convnet": convnet, "transformer": transformer}
    entries = {name: {k: make(lib) for k, lib in libs.items()} for name, make in models.items()}
    speeds(entries, list(libs), rounds)

    growth("op", chain, [1_000] if quick else [10_000, 100_000, 1_000_000])
    growth("row", read_rows, [100] if quick else [1_000, 10_000, 100_000])
    wide = WORKLOADS["wide"]
    ours = peak_bytes(lambda: two_steps(lambda: wide.eager(mg))) / 1e6
    floor = peak_bytes(lambda: two_steps(lambda: descend(wide, wide.by_hand))) / 1e6
    print(f"Peak memory on wide: {ours:.1f} MB, by hand {floor:.1f} MB ({ours / floor:.2f}x)")
    pairs = [[import_seconds("minigrad"), import_seconds("numpy")] for _ in range(rounds)]
    ours, floor = np.min(pairs, axis=0) * 1e3
    print(f"Start and import: minigrad {ours:.0f} ms, numpy {floor:.0f} ms")


if __name__ == "__main__":
    main()
