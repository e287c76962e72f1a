"""Two copies of one training run, eager and compiled, and the check that they stay alike."""

import warnings

import numpy as np

import minigrad as mg
from minigrad import nn, optim
from minigrad.trees import leaves


class Run:
    """A model, its optimiser and its data, the same each time."""

    def __init__(self, optimiser=optim.SGD, layers=(), dtype=mg.float64, **settings):
        mg.manual_seed(0)
        middle = [make() for make in layers]
        self.model = nn.Sequential(nn.Linear(3, 4), *middle, nn.Tanh(), nn.Linear(4, 2)).to(dtype)
        self.optimizer = optimiser(self.model.parameters(), **{"lr": 0.05, **settings})
        self.x, self.y = mg.randn(8, 3, dtype=dtype), mg.randint(2, (8,))

    def step(self, x, y):
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(x), y)
        loss.backward()
        self.optimizer.step()
        return loss

    def state(self):
        grads = [p.grad for p in self.model.parameters()]
        tensors = [*self.model.parameters(), *self.model.buffers()]
        return tensors, grads, list(self.optimizer.state.values()), mg.rand(1)


def snapshot(tree):
    """All in a tree as it is now: each item's type, whether it requires grad, and its values."""
    return [
        (type(x), x.requires_grad, np.array(x.tolist(), x.dtype))
        if isinstance(x, mg.Tensor)
        else (type(x), None, np.array(x))
        for x in leaves(tree)
    ]


def assert_alike(found, expected):
    assert [x[:2] for x in found] == [x[:2] for x in expected]
    for (_, _, a), (_, _, b) in zip(found, expected):
        if b.dtype.kind == "f":
            tolerance = 1e-9 if b.dtype == np.float64 else 1e-4
            np.testing.assert_allclose(a, b, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(a, b, strict=True)


def compare(script, native=True):
    """Run `script(compile)`, a generator of observations, with and without the compiler.

    It returns the compiled functions, and the warnings that came from them.
    """
    functions = []

    def compiling(f):
        functions.append(mg.compile(f, fullgraph=native))
        return functions[-1]

    mg.manual_seed(0)
    expected = [snapshot(x) for x in script(lambda f: f)]
    mg.manual_seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = [snapshot(x) for x in script(compiling)]
    assert len(found) == len(expected) > 0
    for a, b in zip(found, expected):
        assert_alike(a, b)
    assert not (native and caught)
    return functions, [str(warning.message) for warning in caught]


def versions(function):
    return function.explain().count("Version ")
