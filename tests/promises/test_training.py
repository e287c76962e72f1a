"""Promises: parameters, divergence and mistakes in the loop."""

import collections
import dataclasses
import types

import numpy as np
import pytest

import minigrad as mg
from helpers import INF, NAN, leaf, source
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.trees import leaves


@dataclasses.dataclass(slots=True)
class Box:
    layer: nn.Module


class TestParameters:
    @pytest.mark.parametrize(
        ("hold", "name"),
        [
            (lambda layer: [layer], "held.0"),
            (lambda layer: {"a": (None, [layer])}, "held.a.1.0"),
            (lambda layer: collections.deque([layer, layer]), "held.0"),
            (Box, "held.layer"),
            (lambda layer: types.SimpleNamespace(layer=layer), "held.layer"),
        ],
        ids=source,
    )
    def test_in_plain_containers(self, hold, name):
        model, layer = nn.Module(), nn.Linear(1, 1)
        model.held = hold(layer)
        assert list(dict(model.named_parameters())) == [f"{name}.weight", f"{name}.bias"]
        assert f"{name}.bias" in model.state_dict()
        assert model.eval().float() is model
        assert not layer.training and layer.weight.dtype == mg.float32

    def test_a_second_name_in_a_list_is_not_saved_twice(self):
        model = nn.Module()
        model.layers = [nn.Linear(1, 1, bias=False)]
        model.net = nn.Sequential(*model.layers)
        model.layers[0].parent = model
        assert list(model.state_dict()) == ["net.0.weight"]

    def test_a_set_is_refused(self):
        model = nn.Module()
        model.layers = {nn.Linear(1, 1)}
        with pytest.raises(TypeError, match="use a list"):
            model.parameters()

    def test_listed_twice_is_updated_once(self):
        w = leaf(0)
        (w * 4).backward()
        assert nn.utils.clip_grad_norm_([w, w], 100).item() == 4
        optim.SGD([w, w], lr=1).step()
        assert w.item() == -4
        with pytest.raises(ValueError, match="two groups"):
            optim.SGD([{"params": [w]}, {"params": w}])

    def test_two_on_the_same_entries_both_count(self):
        a = nn.Parameter(mg.zeros(2))
        b = nn.Parameter(a.data)
        (a + 2 * b).sum().backward()
        optim.SGD([a, b], lr=1).step()
        assert a.tolist() == b.tolist() == [-3, -3]

    def test_a_non_leaf_is_refused(self):
        with pytest.raises(ValueError, match="requires_grad_"):
            optim.SGD([leaf(1) * 0.1])


class TestDivergence:
    @pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
    def test_stops_while_the_weights_are_finite(self, dtype):
        model, x = nn.Linear(1, 1, dtype=dtype), mg.tensor([[1990.0], [2010.0]], dtype)
        optimizer = optim.SGD(model.parameters(), lr=0.01)
        with pytest.raises(FloatingPointError, match=r"lower learning rate.*scale the inputs"):
            for _ in range(1000):
                optimizer.zero_grad()
                F.mse_loss(model(x), x).backward()
                optimizer.step()
        assert all(p.isfinite().all() for p in model.parameters())

    @pytest.mark.parametrize("kind", [optim.Adam, optim.AdamW, optim.RMSprop])
    @pytest.mark.parametrize("bad", [NAN, INF, 1e200])
    def test_changes_nothing(self, kind, bad):
        a, b = leaf(1), leaf(2)
        optimizer = kind([a, b])
        (a + b * bad).backward()
        with pytest.raises(FloatingPointError):
            optimizer.step()
        assert (a.item(), b.item(), optimizer.state) == (1, 2, {})

    def test_a_weight_that_masks_with_infinity_is_no_divergence(self):
        w = leaf([0, 0, -INF])
        w.softmax(0)[0].backward()
        optim.SGD([w], lr=4).step()
        assert w.tolist() == [-1, 1, -INF]


class TestLoopMistakes:
    @pytest.mark.parametrize("set_to_none", [True, False])
    def test_a_step_without_a_backward_pass(self, set_to_none):
        w = leaf(1)
        optimizer = optim.SGD([w])
        with pytest.raises(RuntimeError, match=r"backward\(\)"):
            optimizer.step()
        (w * w).backward()
        optimizer.zero_grad(set_to_none)
        with pytest.raises(RuntimeError, match=r"backward\(\)"):
            optimizer.step()

    @pytest.mark.parametrize("clip", [INF, 0.1])
    def test_a_forgotten_zero_grad_warns_once(self, clip):
        w = leaf(1)
        optimizer = optim.SGD([w])
        with pytest.warns(UserWarning, match="zero_grad") as caught:
            for _ in range(5):
                (w * w).backward()
                nn.utils.clip_grad_norm_(w, clip)
                optimizer.step()
        assert [warning.filename for warning in caught] == [__file__]


def test_a_resumed_run_matches_an_uninterrupted_one(tmp_path):
    x = mg.randn(20, 3)

    def train(seed, epochs, checkpoint=None):
        mg.manual_seed(seed)
        model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3))
        optimizer = optim.AdamW(model.parameters(), 0.1)
        parts = [model, optimizer, optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)]
        if checkpoint:
            *states, random_state = mg.load(checkpoint)
            for part, state in zip(parts, states):
                part.load_state_dict(state)
            mg.set_rng_state(random_state)
        for _ in range(epochs):
            for batch in mg.utils.data.DataLoader(x, 8, shuffle=True):
                optimizer.zero_grad()
                F.mse_loss(model(batch), batch).backward()
                optimizer.step()
            parts[2].step()
        path = tmp_path / f"{seed}-{epochs}"
        mg.save([*[part.state_dict() for part in parts], mg.get_rng_state()], path)
        return path

    resumed, uninterrupted = (
        leaves(mg.load(path)) for path in (train(2, 2, train(1, 2)), train(1, 4))
    )
    assert [np.array(x).tolist() for x in resumed] == [np.array(x).tolist() for x in uninterrupted]


@pytest.mark.parametrize("kind", [optim.Adam, optim.RMSprop])
def test_a_gradient_whose_square_alone_overflows_is_no_divergence(kind):
    w = mg.zeros((), dtype=mg.float32, requires_grad=True)
    (w * 1e20).backward()
    kind([w], lr=1).step()
    assert w.item() == pytest.approx(-1 if kind is optim.Adam else -10)
