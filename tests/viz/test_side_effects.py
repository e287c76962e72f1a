"""Drawing runs the backward of a user's Function. Whatever that does is undone."""

import random

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn


class Checkpoint(mg.autograd.Function):
    """Runs a function again in the backward pass, and calls backward() on that."""

    @staticmethod
    def forward(ctx, function, x):
        ctx.function = function
        ctx.save_for_backward(x)
        return function(x)

    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with mg.enable_grad():
            ctx.function(x).backward(grad)
        return None, x.grad


def train(look):
    """Two steps with a batch norm, dropout and a weight's product inside a checkpoint."""
    mg.manual_seed(0), np.random.seed(0), random.seed(0)
    inner = nn.Sequential(nn.Linear(4, 100), nn.BatchNorm1d(100), nn.Dropout(), nn.Linear(100, 4))
    outer, scale, log = nn.Linear(4, 4), nn.Parameter(mg.ones(4)), []
    model = nn.ModuleList([inner, outer])
    for _ in range(2):  # the second adds to gradients that are already there
        gain = scale.exp()

        def block(x, gain=gain):
            log.append(x.sum().item() + np.random.rand() + random.random())
            return inner(x) * gain

        loss = Checkpoint.apply(block, outer(mg.randn(8, 4))).square().sum()
        if look:
            assert "raised" not in str(mg.draw(loss))
        loss.backward()
    tensors = [*[p.grad for p in model.parameters()], scale.grad, *model.state_dict().values()]
    assert len(log) == 4 + 2 * look  # The user's own log keeps what the extra calls added.
    return [x.tolist() for x in tensors], mg.rand(1).item(), np.random.rand(), random.random()


def test_a_backward_inside_a_backward_leaves_no_trace():
    assert train(look=True) == train(look=False)


@pytest.mark.parametrize("fails", [False, True])
def test_nor_do_writes(fails):
    w, shared = mg.tensor([1.0, 2.0], requires_grad=True), mg.zeros(2, 2)
    column, array = shared[:, 0], shared.numpy()

    class Meddle(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.factors = [2.0]
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            factor = ctx.factors.pop()
            column.add_(1)
            w.data -= 1
            w.grad = grad
            if fails:
                raise KeyError("oops")
            return grad * factor

    loss = Meddle.apply(w).sum()
    first = str(mg.draw(loss))
    assert ("oops" if fails else "grad  2, 2") in first and str(mg.draw(loss)) == first
    assert w.tolist() == [1, 2] and w.grad is None and not shared.any() and not array.any()


def test_hooks_are_not_run_but_what_they_did_is_shown():
    w, seen = mg.tensor(1.0, requires_grad=True, name="w"), []
    y = w * 3
    y.register_hook(lambda grad: seen.append(grad) or grad * 10)
    loss = y.sin() * 0 + y
    assert "without running hooks" in str(mg.draw(loss)) and not seen
    loss.backward()
    assert "grad  30" in str(mg.draw(loss)) and len(seen) == 1


def test_a_page_saved_later_shows_the_numbers_as_drawn(tmp_path):
    model = nn.Linear(20, 20)
    loss = model(mg.randn(4, 20)).sum()
    early, late = mg.draw(loss, model), mg.draw(loss, model)
    early.save(tmp_path / "early.html")
    loss.backward()
    mg.optim.SGD(model.parameters(), lr=1).step()
    model.weight.data[0] = 5
    late.save(tmp_path / "late.html")
    assert (tmp_path / "early.html").read_bytes() == (tmp_path / "late.html").read_bytes()


def test_drawing_under_anomaly_detection_raises_nothing():
    loss = mg.zeros(1, requires_grad=True).sqrt()
    with mg.autograd.detect_anomaly():
        assert "made an infinity in the backward pass" in str(mg.draw(loss))
