"""Modules as containers, and data in batches."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.utils.data import DataLoader, TensorDataset


def test_printing():
    inner = nn.Sequential({"drop": nn.Dropout(0.1), "squash": nn.Tanh()})
    assert repr(nn.Sequential(nn.Linear(2, 3), inner)) == (
        "Sequential(\n"
        "  (0): Linear(in_features=2, out_features=3, bias=True)\n"
        "  (1): Sequential(\n"
        "    (drop): Dropout(p=0.1)\n"
        "    (squash): Tanh()\n"
        "  )\n"
        ")"
    )


@pytest.mark.parametrize("layer", [nn.ReLU(), nn.LeakyReLU(), nn.GELU(), nn.Softplus()], ids=repr)
@pytest.mark.parametrize("number", [50, 50.0, np.float32(50)], ids=repr)
def test_a_rectifier_passes_a_large_plain_number_through(layer, number):
    assert layer(number).item() == 50


def test_rows_of_modules():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Linear(1, 1)
    model = nn.Sequential(a, b).append(c)
    assert (len(model), model[-1], list(model[1:])) == (3, c, [b, c])
    assert list(model[1:].state_dict()) == ["2.weight", "2.bias"]
    model[0] = b
    assert (list(model), list(model.children())) == ([b, b, c], [b, c])
    assert list(nn.ModuleList([a, c])[1:].state_dict()) == ["0.weight", "0.bias"]


def test_apply_goes_from_the_inside_out():
    model, seen = nn.Sequential(nn.Sequential(nn.ReLU()), nn.Tanh()), []
    model.apply(seen.append)
    assert seen == [model[0][0], model[0], model[1], model]


def test_buffers_are_saved_and_converted_but_not_trained():
    model = nn.Module()
    model.register_buffer("kept", mg.ones(1))
    model.register_buffer("scratch", mg.ones(1), persistent=False)
    model.kept = model.kept + 1
    assert {name: x.item() for name, x in model.float().state_dict().items()} == {"kept": 2}
    assert [x.dtype for x in model.buffers()] == [mg.float32] * 2 and not list(model.parameters())


def test_a_parameter_cannot_be_lost_by_assigning_a_plain_tensor():
    layer = nn.Linear(1, 1)
    with pytest.raises(TypeError, match=r"weight.*nn\.Parameter"):
        layer.weight = layer.weight - 0.1
    with mg.no_grad():
        layer.weight -= 0.1
    layer.bias = None
    assert list(layer.state_dict()) == ["weight"]


def test_dropout_rests_in_eval_mode_and_its_gradient_follows_its_mask():
    x, model = mg.ones(100, requires_grad=True), nn.Sequential(nn.Dropout(0.75))
    y = model(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 4} and mg.equal(x.grad, y)
    assert mg.equal(model.eval()(x), x)


def test_batches_keep_rows_together_and_shuffle_anew():
    x = mg.arange(10)
    loader = DataLoader(TensorDataset(x, -x), batch_size=4, shuffle=True)
    first, second = ([(a.tolist(), (-b).tolist()) for a, b in loader] for _ in range(2))
    assert len(loader) == 3 and [len(a) for a, _ in first] == [4, 4, 2]
    assert all(a == b for a, b in first) and first != second
    assert sorted(n for a, _ in first for n in a) == list(range(10))


def test_batches_of_any_sequence():
    (batch,) = DataLoader([(mg.ones(2) * i, {"n": i}) for i in range(3)], 2, drop_last=True)
    assert (batch[0].tolist(), batch[1]["n"].tolist()) == ([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="same number of rows"):
        TensorDataset(mg.ones(2), mg.ones(3))
