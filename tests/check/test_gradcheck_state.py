"""A check leaves no trace, wherever the function keeps its state."""

import copy
import dataclasses
import types
from collections import deque

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn

NORM = HIDDEN = None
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
    "class": (lambda: type("C", (), {"h": None}), lambda s: s.h, lambda s, h: setattr(s, "h", h)),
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
    fn, state = (cell, cell.state) if in_module else (lambda x, s=state: step(s, x), state)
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


def test_a_layer_and_its_class_are_put_back():
    class Relu:
        mask, calls = None, 0

        def forward(self, x):
            self.mask, Relu.calls = x > 0, Relu.calls + 1
            return x * self.mask

    layer = Relu()
    assert mg.gradcheck(layer.forward, np.array([1.0, -1.0]), backward=lambda g: g * layer.mask)
    assert layer.mask is None and Relu.calls == 0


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


def test_variables_and_generators_are_put_back():
    average, rng = 0.0, np.random.default_rng(0)

    def fn(x):
        global HIDDEN
        nonlocal average
        HIDDEN, average = x * average, average + x.sum().item()
        rng.random()
        return HIDDEN + x

    assert mg.gradcheck(fn, mg.randn(3, requires_grad=True))
    assert HIDDEN is None and average == 0 and rng.random() == np.random.default_rng(0).random()
