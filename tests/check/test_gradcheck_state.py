"""A check restores modules, tensors, arguments and generators, and nothing else."""

import copy
import dataclasses
import functools
import itertools
import random
import types
from collections import deque

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn

NORM = None
SETTINGS = types.ModuleType("settings")


@dataclasses.dataclass(slots=True)
class Slots:
    h: object = None


class Plain:
    h = None


HOMES = {
    "dict": (dict, lambda s: s.get("h"), lambda s, h: s.update(h=h)),
    "nested": (lambda: {"a": [None]}, lambda s: s["a"][0], lambda s, h: s["a"].insert(0, h)),
    "deque": (lambda: deque([None], 2), lambda s: s[-1], deque.append),
    "object": (Plain, lambda s: s.h, lambda s, h: setattr(s, "h", h)),
    "slots": (Slots, lambda s: s.h, lambda s, h: setattr(s, "h", h)),
    "array": (lambda: np.zeros(3), np.copy, lambda s, h: np.copyto(s, h.tolist())),
}


@pytest.mark.parametrize("in_module", [True, False])
@pytest.mark.parametrize("home", HOMES)
def test_a_hidden_state_is_put_back(home, in_module):
    make, get, put = HOMES[home]

    def step(state, x):
        h = (x if get(state) is None else x + get(state)).tanh()
        put(state, h.detach())
        return h

    class Cell(nn.Module):
        def forward(self, x):
            self.calls["forward"] += 1
            return step(self.state, x)

    cell, x = Cell(), mg.randn(3, requires_grad=True)
    cell.state, cell.calls, state = make(), {"forward": 0}, make()
    fn, state = (cell, cell.state) if in_module else (functools.partial(step, state), state)
    for _ in range(2):  # before the first call, and after it
        before = copy.deepcopy((get(state), cell.calls))
        assert mg.gradcheck(fn, x)
        assert repr((get(state), cell.calls)) == repr(before)
        fn(x)


class UsesGlobal(nn.Module):
    def forward(self, x):
        return NORM(x)


class UsesClass(nn.Module):
    @property
    def layer(self):
        return type(self).norm

    def forward(self, x):
        return self.layer(x)


@pytest.mark.parametrize("fn", [UsesGlobal(), UsesClass(), lambda x: SETTINGS.norm(x)])
def test_a_batch_norm_that_is_held_elsewhere_is_put_back(fn, monkeypatch):
    norm = nn.BatchNorm1d(3)
    monkeypatch.setitem(globals(), "NORM", norm)
    for holder in UsesClass, SETTINGS:
        monkeypatch.setattr(holder, "norm", norm, raising=False)
    assert mg.gradcheck(fn, mg.randn(4, 3, requires_grad=True))
    assert norm.running_mean.tolist() == [0, 0, 0] and norm.running_var.tolist() == [1, 1, 1]


def test_the_object_whose_method_is_checked_is_put_back():
    class Relu:
        mask = None

        def forward(self, x):
            self.mask = x > 0
            return x * self.mask

    layer = Relu()
    assert mg.gradcheck(layer.forward, np.array([1.0, -1.0]), backward=lambda g: g * layer.mask)
    assert layer.mask is None


def test_settings_and_minigrads_generators():
    source = mg.Generator().manual_seed(1)

    def fn(x):
        out = mg.zeros(3)
        out[:] = x * mg.rand(3, generator=source)
        return out

    mg.set_default_dtype(mg.float32)
    try:
        assert mg.gradcheck(fn, mg.randn(3, requires_grad=True)).accuracy < 1e-8
        assert mg.get_default_dtype() == mg.float32
    finally:
        mg.set_default_dtype(mg.float64)
    assert mg.rand(1, generator=source) == mg.rand(1, generator=source.manual_seed(1))


@pytest.mark.parametrize("how", [{}, {"grad": lambda x: 2 * x}])
def test_the_users_own_counter_and_log_are_left_to_run(how):
    seconds, log, calls = 0.0, [np.zeros(1)], itertools.count()

    def fn(x):
        nonlocal seconds
        seconds += 1.0
        log.append((next(calls), x * 1))
        return (x * x).sum()

    assert mg.gradcheck(fn, np.ones(3) if how else mg.ones(3, requires_grad=True), **how)
    assert seconds == len(log) - 1 == next(calls) > 6


@pytest.mark.parametrize("factor", [1, 1.01])
@pytest.mark.parametrize("is_argument", [False, True])
def test_a_function_may_set_the_users_arrays_from_its_argument(factor, is_argument):
    W = np.array([0.5, -2.0])

    def loss(w):
        W[:] = w
        return np.sum(W**3)

    point = W if is_argument else W.copy()
    report = mg.gradcheck(loss, point, grad=lambda _: factor * 3 * W**2, raise_exception=False)
    assert report.verdict == ("pass" if factor == 1 else "fail") and W.tolist() == [0.5, -2]


SOURCES = {
    "np.random": lambda: np.random,
    "random": lambda: random,
    "Generator": np.random.default_rng,
    "RandomState": np.random.RandomState,
    "Random": random.Random,
}


@pytest.mark.parametrize("factor", [1, 0.5])
@pytest.mark.parametrize("source", SOURCES)
def test_dropout_written_in_numpy(source, factor):
    def forward(x, rng):
        mask = np.array([rng.random() < 0.5 for _ in x]) / 0.5
        return x * mask, mask

    x, rng = np.linspace(1, 2, 40), SOURCES[source]()
    check = functools.partial(mg.gradcheck, raise_exception=False)
    for report in (
        check(forward, (x, rng), backward=lambda g, mask: factor * g * mask),
        check(lambda x: forward(x, rng)[0], x, grad=lambda x: factor * forward(x, rng)[1]),
    ):
        assert report.verdict == ("pass" if factor == 1 else "fail")
