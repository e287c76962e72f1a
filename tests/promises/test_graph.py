"""Promises: any depth, one pass through a graph, and flat memory."""

import gc
import weakref

import numpy as np
import pytest

import minigrad as mg
from helpers import Scale, leaf, source
from minigrad import nn, optim
from minigrad.ops import select


class TestAnyDepth:
    def test_a_million_ops(self, no_collector):
        y = x = leaf(0)
        for _ in range(1_000_000):
            y = y + 1
        y.backward()
        assert x.grad.item() == 1

    def test_doubling_is_not_exponential(self):
        y = x = leaf(1)
        for _ in range(50):
            y = y + y
        y.backward()
        assert x.grad.item() == 2**50

    @pytest.mark.parametrize("step", [lambda y: y[::-1], lambda y: y.add_(1)], ids=source)
    def test_long_chains_of_views_and_writes(self, step):
        x = leaf([1, 2])
        y = x * 1
        for _ in range(20_000):
            y = step(y)
        y.mul_(3)
        assert mg.autograd.grad(y[0], x, create_graph=True)[0].tolist() == [3, 0]


class TestAGraphIsFreedOnce:
    @pytest.mark.parametrize(
        "f", [lambda x: x + 1, lambda x: x[...], lambda x: (x * x).sum()], ids=source
    )
    @pytest.mark.parametrize("first", [lambda y, x: y.backward(), mg.autograd.grad], ids=source)
    def test_twice(self, f, first):
        x = leaf(2)
        y = f(x)
        first(y, x)
        with pytest.raises(RuntimeError, match="retain_graph"):
            y.backward()

    def test_a_shared_part_adds_nothing_before_it_raises(self):
        x, w = leaf(2), leaf(3)
        h = x * x
        (h * 2).backward()
        with pytest.raises(RuntimeError, match="retain_graph"):
            (h * w).backward()
        assert w.grad is None

    def test_unless_retained(self):
        x = leaf(2)
        y = x * x
        y.backward(retain_graph=True)
        y.backward()
        assert x.grad.item() == 8


class TestMemory:
    @pytest.mark.parametrize("create_graph", [False, True])
    def test_a_training_loop_makes_no_cycles(self, no_collector, create_graph):
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.ReLU())
        optimizer, x = optim.Adam(model.parameters()), mg.randn(4, 2)
        counts = []
        for _ in range(80):
            optimizer.zero_grad()
            h = model(x)
            h.retain_grad()
            h[0] = h[1] * 2
            Scale.apply(h[:, 0], np.ones(4)).sum().backward(create_graph=create_graph)
            optimizer.step()
            counts.append(len(gc.get_objects()))
        assert counts[-1] == counts[40]  # by then the bounded caches are full

    @pytest.mark.parametrize(
        "f",
        [
            lambda h: h.mean(),
            lambda h: h[:2].sum(),
            lambda h: h.view(10, -1).T[0].sum(),
            lambda h: h[np.arange(1000)].sum(),
            lambda h: Scale.apply(h, h).sum(),
        ],
        ids=source,
    )
    def test_a_kept_loss_holds_no_large_array(self, f):
        loss = f(leaf(np.ones(1000)).tanh())
        loss.backward()
        seen, todo = set(), [loss]
        while todo:
            item = todo.pop()
            if isinstance(item, np.ndarray):
                assert item.size < 1000
                todo.append(item.base)
            elif id(item) not in seen and not callable(item):
                seen.add(id(item))
                todo += gc.get_referents(item)
        assert len(seen) > 10

    def test_a_graph_does_not_keep_its_tensors(self, no_collector):
        x = leaf(1)
        y, gone = x * 2, weakref.ref(x)
        del x
        y.backward()
        assert gone() is None


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("hooked", [False, True])
def test_backward_through_row_writes_makes_no_full_array_per_row(create_graph, hooked, monkeypatch):
    def full_arrays(n):
        w, rows, made = mg.ones(70, requires_grad=True), mg.zeros(n, 70), []
        for i in range(n):
            rows[i] = w * (rows[i - 1] + 1)
        if hooked:
            w.register_hook(lambda g: None)
        with monkeypatch.context() as patch:
            forward = select.scatter.forward
            patch.setattr(
                select.scatter, "forward", lambda *a, **k: made.append(1) or forward(*a, **k)
            )
            (grad,) = mg.autograd.grad(rows[-1].sum(), w, create_graph=create_graph)
        assert (grad == n * (n + 1) / 2).all()  # the last row is w + w**2 + ... + w**n
        if create_graph:
            assert (mg.autograd.grad(grad.sum(), w)[0] == (n**3 - n) / 3).all()
        return len(made)

    assert full_arrays(20) == full_arrays(5)


def test_a_running_total_is_searched_once():
    w, total = leaf(1), mg.zeros(())
    for step in range(1, 4):
        loss = w * w
        loss.backward()
        total += loss
        assert float(total / step) == 1
        assert "cut" in total._node.notes
