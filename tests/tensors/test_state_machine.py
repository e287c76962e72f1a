"""Random programs of ops, views, writes, backward passes and steps, beside a model of each.

The model knows no graph. It keeps flat memory, as PyTorch does, and carries derivatives forward
with the values, so they are right by construction for the values that each op saw.
"""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import minigrad as mg

SHAPES = [(2, 2), (2,), ()]
EDGES = np.cumsum([0, *[int(np.prod(shape)) for shape in SHAPES]])
COUNT = EDGES[-1]

VIEWS = [
    lambda x: x[0, ...],
    lambda x: x[..., 1],
    lambda x: x[::-1],
    lambda x: x[1:],
    lambda x: x.T,
    lambda x: x.reshape(-1),
    lambda x: x[None],
]
INDICES = [..., 0, (..., -1), slice(1, None), [1, 0], [0, 0]]
# The op, and its partial derivative in each input.
BINARY = {
    "add": (lambda a, b: a + b, lambda a, b: (1, 1)),
    "sub": (lambda a, b: a - b, lambda a, b: (1, -1)),
    "mul": (lambda a, b: a * b, lambda a, b: (b, a)),
}


@dataclass
class Family:
    """The tensors that follow one base."""

    tangents: np.ndarray  # per place in memory, the derivative in each entry of the parameters
    tracked: bool
    parameter: bool = False


@dataclass
class Model:
    memory: np.ndarray
    places: np.ndarray
    family: Family
    frozen: Family | None = None  # the base's family, for a view that was taken under no_grad

    @classmethod
    def new(cls, values, tangents=None):
        values = np.array(values, float)
        tracked, size = tangents is not None, (*values.shape, COUNT)
        tangents = np.broadcast_to(tangents if tracked else 0.0, size).reshape(-1, COUNT).copy()
        places = np.arange(values.size).reshape(values.shape)
        return cls(values.flatten(), places, Family(tangents, tracked))

    @property
    def values(self):
        return self.memory[self.places]

    @property
    def tangents(self):
        return self.family.tangents[self.places]

    def cut(self):
        return Model(self.memory, self.places, Family(np.zeros_like(self.family.tangents), False))


def combine(name, a, b, record):
    op, partials = BINARY[name]
    left, right = (np.asarray(s)[..., None] for s in partials(a.values, b.values))
    tracked = record and (a.family.tracked or b.family.tracked)
    return Model.new(
        op(a.values, b.values), left * a.tangents + right * b.tangents if tracked else None
    )


def mode(record):
    return contextlib.nullcontext() if record else mg.no_grad()


def fits(source, target):
    return len(source) <= len(target) and all(
        n in (1, m) for n, m in zip(source[::-1], target[::-1])
    )


picks = st.integers(0, 30)
mostly = st.sampled_from([True, True, True, False])


class Programs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.pairs, self.freed = [], False
        for shape, start, end in zip(SHAPES, EDGES, EDGES[1:]):
            values = np.sin(np.arange(start, end) + 1.0).reshape(shape)
            model = Model.new(values, np.eye(COUNT)[start:end].reshape(*shape, COUNT))
            model.family.parameter = True
            self.pairs.append((mg.tensor(values, requires_grad=True), model))
        self.parameters = list(self.pairs)
        self.optimizer = mg.optim.SGD([x for x, _ in self.parameters], lr=0.125)
        self.grads = np.zeros(COUNT)
        self.pairs.append((mg.tensor([[0.5, -1], [0.25, 2]]), Model.new([[0.5, -1], [0.25, 2]])))

    def pick(self, i):
        return self.pairs[-1 - i % len(self.pairs)]

    @rule(i=picks, j=picks, name=st.sampled_from(list(BINARY)), record=mostly)
    def binary(self, i, j, name, record):
        (x, a), (y, b) = self.pick(i), self.pick(j)
        if fits(x.shape, y.shape) or fits(y.shape, x.shape):
            with mode(record):
                self.pairs.append((BINARY[name][0](x, y), combine(name, a, b, record)))

    @rule(i=picks)
    def tanh(self, i):
        x, a = self.pick(i)
        tangents = (
            (1 - np.tanh(a.values) ** 2)[..., None] * a.tangents if a.family.tracked else None
        )
        self.pairs.append((x.tanh(), Model.new(np.tanh(a.values), tangents)))

    @rule(i=picks, copy=st.sampled_from([lambda x: x.clone(), lambda x: x[None][[0, 0]].mean(0)]))
    def copy(self, i, copy):
        x, a = self.pick(i)
        self.pairs.append((copy(x), Model.new(a.values, a.tangents if a.family.tracked else None)))

    @rule(i=picks, view=st.sampled_from(VIEWS), record=mostly)
    def view(self, i, view, record):
        x, a = self.pick(i)
        try:
            places = np.asarray(view(a.places))
        except IndexError:
            return
        if not places.size:
            return
        model = replace(a, places=places)
        if not record:
            model = replace(model.cut(), frozen=a.frozen or a.family)
        if a.places.ndim > 1 and not np.shares_memory(places, a.places):  # reshape had to copy
            model = Model.new(model.values, model.tangents if model.family.tracked else None)
        with mode(record):
            self.pairs.append((view(x), model))

    @rule(i=picks, data=st.booleans())
    def detach(self, i, data):
        x, a = self.pick(i)
        self.pairs.append((x.data if data else x.detach(), a.cut()))

    def write(self, a, at, b, record, action):
        """Run `action`, which should put `b` at `at` in `a`, or else raise."""
        tracked = record and ((a.frozen or a.family).tracked or b.family.tracked)
        if tracked and (a.family.parameter or a.frozen):
            with pytest.raises(RuntimeError, match="no_grad"):
                action()
            return
        with mode(record):
            action()
        values, tangents = b.values, b.tangents
        a.memory[a.places[at]] = values
        if tracked:
            a.family.tangents[a.places[at]], a.family.tracked = tangents, True

    @rule(i=picks, j=picks, at=st.sampled_from(INDICES), record=mostly)
    def assign(self, i, j, at, record):
        (x, a), (y, b) = self.pick(i), self.pick(j)
        try:
            shape = a.places[at].shape
        except IndexError:
            return
        if fits(y.shape, shape):
            self.write(a, at, b, record, lambda: x.__setitem__(at, y))

    @rule(i=picks, j=picks, name=st.sampled_from(list(BINARY)), record=mostly)
    def in_place(self, i, j, name, record):
        (x, a), (y, b) = self.pick(i), self.pick(j)
        if fits(y.shape, x.shape):
            result = combine(name, a, b, record)
            self.write(a, ..., result, record, lambda: getattr(x, f"{name}_")(y))

    @rule(i=picks)
    def write_through_numpy(self, i):
        x, a = self.pick(i)
        x.detach().numpy()[...] *= -0.5
        a.memory[a.places] *= -0.5

    @rule(i=picks, retain=mostly)
    def backward(self, i, retain):
        x, a = self.pick(i)
        if not a.family.tracked:
            return
        weights = np.cos(a.places + 0.5)
        try:
            x.backward(weights, retain_graph=retain)
        except RuntimeError as error:
            assert self.freed and "retain_graph" in str(error)
            return
        self.freed |= not retain
        self.grads += np.tensordot(weights, a.tangents, weights.ndim)

    @precondition(lambda self: self.grads.any())
    @rule(set_to_none=st.booleans())
    def step(self, set_to_none):
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none)
        for (_, model), grad in zip(self.parameters, np.split(self.grads, EDGES[1:-1])):
            model.memory -= 0.125 * grad
        self.grads[:] = 0

    @invariant()
    def gradients_agree(self):
        grads = [
            np.zeros(x.shape) if x.grad is None else x.grad.tolist() for x, _ in self.parameters
        ]
        np.testing.assert_allclose(np.concatenate(grads, axis=None), self.grads, 1e-9, 1e-9)

    # A rule, not an invariant: reading a tensor brings it up to date, which could hide a fault.
    @rule()
    def values_agree(self):
        for x, model in self.pairs:
            np.testing.assert_allclose(x.tolist(), model.values, 1e-9, 1e-9)
            assert x.requires_grad == model.family.tracked

    def teardown(self):
        for i in range(len(self.pairs)):
            self.backward(i, retain=True)
            self.gradients_agree()
        self.values_agree()


TestPrograms = Programs.TestCase
TestPrograms.settings = settings(max_examples=150, stateful_step_count=30)
