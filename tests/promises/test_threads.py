"""Promises: no thread undoes another's write."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as mg
from helpers import source


@pytest.fixture
def together():
    """Run `work(k)` in four threads that take turns as often as they can."""

    def run(work):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield run
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("use", [lambda w: w * 1.0, lambda w: w.T, lambda w: w[:]], ids=source)
def test_backward_passes_add_up(together, use):
    w = mg.zeros(100, 100, requires_grad=True)
    together(lambda k: [use(w).sum().backward() for _ in range(200)])
    assert (w.grad == 800).all()


def add_to_a_row(x, k):
    x[k] += 1


def assign_a_row(x, k):
    x[k] = x[k] + 1


def add_by_a_list_and_read(x, k):
    x[[k]] += 1
    x.sum()


def add_through_numpy_and_read(x, k):
    x.numpy()[k] += 1
    x.sum()


@pytest.mark.parametrize(
    "write",
    [
        add_to_a_row,
        assign_a_row,
        add_by_a_list_and_read,
        add_through_numpy_and_read,
        lambda x, k: x.data[k].add_(1),
        lambda x, k: x.add_(0.25),
        lambda x, k: np.add(x, 0.25, out=x),
        lambda x, k: mg.add(x, 0.25, out=x),
        lambda x, k: np.add.at(x, [k], 1),
    ],
    ids=source,
)
def test_writes_add_up(together, write):
    x = mg.zeros(4, 3000)
    together(lambda k: [write(x, k) for _ in range(200)])
    assert (x == 200).all()


def test_recorded_writes_to_separate_rows(together):
    w, x = mg.ones(50, requires_grad=True), mg.zeros(200, 50)

    def work(k):
        for i in range(k, 200, 4):
            x[i] = w * 1

    together(work)
    x.sum().backward()
    assert (w.grad == 200).all()


def test_batch_norm_counts_every_batch(together):
    layer = mg.nn.BatchNorm1d(3)
    together(lambda k: [layer(mg.ones(2, 3)) for _ in range(50)])
    assert layer.num_batches_tracked == 200


def test_batch_norm_weights_every_batch_equally_with_no_momentum(together):
    layer = mg.nn.BatchNorm1d(3, momentum=None)
    together(lambda k: [layer(mg.ones(2, 3) * (50 * k + i)) for i in range(50)])
    assert layer.running_mean.tolist() == pytest.approx([99.5] * 3)


def test_clipping_and_adding_hooks_lose_nothing(together):
    w, calls = mg.zeros(3000, requires_grad=True), []
    clip = mg.nn.utils.clip_grad_value_
    together(lambda k: [(w.sum().backward(), clip(w, 1e9)) for _ in range(100)])
    together(lambda k: [w.register_hook(calls.append) for _ in range(100)])
    w.sum().backward()
    assert (w.grad == 401).all() and len(calls) == 400
