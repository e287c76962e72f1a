"""What the snapshot puts back, and what it leaves alone."""

import collections
import dataclasses
import logging
import random
import types

import numpy as np

import minigrad as mg
from minigrad import nn
from minigrad.state.snapshot import Snapshot


@dataclasses.dataclass(slots=True)
class Slots:
    value: object


def test_all_that_an_owned_object_holds_is_restored():
    def make():
        return types.SimpleNamespace(
            array=np.zeros(2),
            nested={"list": [1.0], "set": {1}, "deque": collections.deque([1], 2)},
            counts=collections.Counter(a=2),
            slots=Slots(1),
            gone=1,
        )

    item = make()
    with Snapshot((), item):
        item.array += 1
        item.nested["list"].append(2)
        item.nested["set"].add(2)
        item.nested.pop("deque").append(2)
        item.counts["a"] += 1
        item.slots.value = item.new = 2
        del item.gone
    assert repr(item) == repr(make())


def test_a_function_leads_to_tensors_modules_and_generators_and_nothing_else():
    config = types.ModuleType("config")
    config.norm, w = nn.BatchNorm1d(2), mg.ones(2, requires_grad=True)
    shared, log, array = w.detach().numpy(), [], np.zeros(2)
    generators = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)

    def draws():
        return [x.random() for x in (*generators, np.random, random)], mg.rand(1).item()

    def step():
        (config.norm(mg.randn(3, 2)) * w).sum().backward()
        shared[0] = array[0] = 5
        log.append(draws())

    with Snapshot(step) as snapshot:
        for _ in range(12):
            snapshot.rewind()
            step()
    assert config.norm.running_mean.tolist() == [0, 0] and config.norm.bias.grad is None
    assert w.grad is None and w.tolist() == shared.tolist() == [1, 1]
    step()
    assert log == [log[0]] * 13 and array[0] == 5


def test_a_module_is_found_behind_methods_and_in_another_file():
    helpers = types.ModuleType("helpers")
    helpers.norm = nn.BatchNorm1d(2)
    helpers.run = eval("lambda x: norm(x)", vars(helpers))  # Its globals are that module's.

    class Base:
        def _inner(self, x):
            return helpers.run(x)

    class Trainer(Base):
        def loss(self, x):
            return self._inner(x)

    trainer = Trainer()
    with Snapshot(lambda x: trainer.loss(x)):
        trainer.loss(mg.randn(3, 2))
    assert helpers.norm.running_mean.tolist() == [0, 0]


def test_what_a_model_has_logged_is_kept(caplog):
    model = nn.ReLU()
    model.log = logging.getLogger("model")
    with Snapshot(model):
        model.log.warning("called")
    assert caplog.messages == ["called"]
