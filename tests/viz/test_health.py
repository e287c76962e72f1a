"""Faulty nets are marked at the layer at fault, and healthy ones are not marked at all."""

import math
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.viz.dot import PURPLE


def marks(loss, model=None, **options):
    text = str(mg.draw(loss, model, **options))
    return [mark.split(";")[0] for mark in re.findall(r"!! (.*?)(?=  !!|$)", text, re.MULTILINE)]


def stack(depth, activation, gain=None, width=16):
    """PyTorch's initial weights, or with `gain` normal ones that scale a signal by about that."""
    layers = [nn.Linear(width, width) for _ in range(depth)]
    for layer in layers if gain else ():
        layer.weight.data = mg.randn(width, width) * gain / math.sqrt(width)
        layer.bias.data = mg.zeros(width)
    return nn.Sequential(*[x for layer in layers for x in (layer, activation())])


def loss_of(model, batch=32, width=16):
    return F.mse_loss(model(mg.randn(batch, width)), mg.randn(batch, width))


@pytest.mark.parametrize("options", [{}, {"fold": False}, {"depth": 0}, {"max_nodes": 10}])
@pytest.mark.parametrize("dead", [14, 16])
def test_a_dead_layer_is_never_hidden(dead, options):
    model = stack(8, nn.ReLU, gain=2**0.5)
    model[6].bias.data = mg.tensor([-50.0] * dead + [5.0] * (16 - dead))
    loss, mark = loss_of(model), f"7: ReLU, {dead} of 16 units dead"
    assert marks(loss, model, **options)[0] == mark
    assert mark in mg.draw(loss, model, **options).source


def test_nor_is_it_after_backward():
    model, x, y = stack(8, nn.ReLU), mg.randn(32, 16), mg.randn(32, 16)
    model[6].bias.data -= 50
    loss = F.mse_loss(model(x), y)
    before = marks(loss, model)
    loss.backward()
    assert marks(loss, model) == before and before[0] == "7: ReLU, 16 of 16 units dead"


def test_the_fold_shows_the_faulty_layer():
    model = stack(8, nn.ReLU)
    model[6].bias.data -= 50
    text = str(mg.draw(loss_of(model), model))
    assert "showing layer 4" in text and "6.weight" in text and "value all 0" in text


def test_a_minority_of_units_far_from_firing_is_marked():
    model = stack(1, nn.ReLU, width=64)
    model[0].bias.data = mg.tensor([-100.0] * 24 + [0.0] * 40)
    assert marks(loss_of(model, width=64), model) == ["1: ReLU, 24 of 64 units dead"]


def test_a_convolutions_units_are_its_channels():
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 36, 1))
    x = mg.randn(4, 1, 8, 8)
    assert not marks(model(x).sum(), model)
    model[0].bias.data -= 50
    assert marks(model(x).sum(), model) == ["1: ReLU, 8 of 8 units dead"]
    assert marks(model[:2](x[0]).sum(), model) == ["1: ReLU, 8 of 8 units dead"]


def test_an_activation_module_is_checked_whatever_feeds_it():
    model = nn.Sequential(nn.Embedding(10, 8), nn.ReLU(inplace=True))
    model[0].weight.data -= 50
    assert marks(model(mg.arange(10)).sum(), model) == ["1: ReLU, 8 of 8 units dead"]


def test_layers_written_by_hand_are_named_by_their_weights():
    w = mg.tensor(-np.ones((5, 3)), requires_grad=True, name="W1")
    for z in mg.rand(20, 3) @ w.T + 0.0, w @ mg.rand(3, 20):
        assert marks(z.relu().sum()) == ["relu after W1, 5 of 5 units dead"]


@pytest.mark.parametrize("activation", [nn.Tanh, nn.Sigmoid])
def test_saturated_units(activation):
    model = nn.Sequential({"body": stack(4, activation)})
    model.body[2].weight.data *= 1000
    (mark,) = [x for x in marks(loss_of(model), model) if "units" in x]
    assert re.fullmatch(rf"body\.3: {activation.__name__}, 1[56] of 16 units saturated", mark)


@pytest.mark.parametrize(("gain", "fault", "layer"), [(0.04, "vanishes", 6), (4, "explodes", 4)])
def test_the_layer_where_the_gradient_vanishes_or_explodes(gain, fault, layer):
    # Each layer scales the gradient by `gain`: 0.04 ** 4 < 1e-5 and 4 ** 5 > 1e3.
    model = stack(8, nn.Identity)
    for linear in model[::2]:
        linear.weight.data = mg.eye(16) * gain
    x = mg.randn(8, 16)
    for scale in 1e-12, 1, 1e12:
        found = [mark for mark in marks(model(x).sum() * scale, model) if "gradient" in mark]
        assert found == [f"{layer}: Linear, gradient {fault}"]


def test_a_deep_sigmoid_net_and_a_long_loop_vanish():
    model = stack(12, nn.Sigmoid)
    faults = {mark["fault"] for mark in mg.draw(loss_of(model), model).marks}
    assert faults == {"vanishing", "collapsed"}
    model, h = stack(1, nn.Tanh), mg.zeros(16)
    for x in mg.randn(100, 16):
        h = model(h + x)
    assert marks(h.sum(), model) == ["0: Linear, gradient vanishes"]


def test_a_fold_plots_the_gradient():
    def bars(factor):
        y = mg.tensor([1.0, 2.0], requires_grad=True)
        for _ in range(16):
            y = y * factor
        picture = mg.draw(y.sum())
        drawn = re.findall(rf'<polygon fill="{PURPLE}".* points="(.*?)"', picture._repr_svg_())
        corners = np.array([re.split("[ ,]", points) for points in drawn], float)[:, 1::2]
        assert np.ptp(corners.max(1)) < 1  # they stand on one line
        heights = np.ptp(corners, axis=1).round().tolist()
        return heights, re.search(r"\]  (\S+)  (.*)", str(picture)).groups()

    heights, (text, words) = bars(0.1)
    assert len(set(heights)) == 16 and heights == sorted(heights) and text == "".join(sorted(text))
    assert words == "grad 1e-15 at step 1, 1 at step 16"
    assert bars(10)[0] == heights[::-1]
    assert len(set(bars(1)[0])) == 1


@pytest.mark.parametrize("batch", [1, 4, 64])
@pytest.mark.parametrize(
    ("depth", "activation", "gain"),
    [
        (2, nn.ReLU, None),
        (4, nn.ReLU, None),
        (20, nn.ReLU, 2**0.5),
        (8, nn.Tanh, None),
        (20, nn.Tanh, 5 / 3),
        (3, nn.Sigmoid, None),
    ],
)
def test_a_new_net_has_no_marks(depth, activation, gain, batch):
    for _ in range(5):
        model = stack(depth, activation, gain, width=32)
        assert not marks(loss_of(model, batch, width=32), model)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh, nn.Sigmoid])
def test_nor_has_one_that_has_learned(activation):
    x = mg.randn(64, 2)
    y = (x[:, :1] * x[:, 1:] > 0).double()
    model = nn.Sequential(nn.Linear(2, 16), activation(), nn.Linear(16, 1), nn.Sigmoid())
    optimizer = mg.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(400):
        optimizer.zero_grad()
        F.binary_cross_entropy(model(x), y).backward()
        optimizer.step()
    model[2].weight.data, model[2].bias.data = 5 * model[2].weight.data, 5 * model[2].bias.data
    assert np.quantile((model(x) - y).abs().tolist(), 0.9) < 0.005  # So its output is saturated.
    assert not marks(F.binary_cross_entropy(model(x), y), model)
    assert "saturated" in marks(F.binary_cross_entropy(model(x), 1 - y), model)[-1]


def test_a_hinge_loss_that_is_met_is_no_dead_layer():
    w, x = mg.tensor([[100.0]], requires_grad=True), mg.rand(32, 1) + 1
    assert not marks((1 - mg.ones(32, 1) * (x @ w)).relu().mean())


def test_a_head_that_starts_at_zero_is_no_fault():
    model = nn.Sequential(stack(2, nn.Tanh), nn.Linear(16, 16))
    model[1].weight.data *= 0
    assert not marks(loss_of(model), model)


@pytest.mark.parametrize("layer", [nn.Conv1d, nn.ConvTranspose2d])
def test_other_convolutions(layer):
    model, x = nn.Sequential(layer(2, 8, 3), nn.GroupNorm(2, 8), nn.ReLU()), mg.randn(4, 2, 5, 5)
    model[1].bias.data -= 50
    loss = model(x[..., 0] if layer is nn.Conv1d else x).sum()
    assert marks(loss, model) == ["2: ReLU, 8 of 8 units dead"]


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_layers(layer):
    model = layer(3, 16)
    assert not marks(model(mg.randn(20, 8, 3))[0][-1].sum(), model)
    assert not marks(model(mg.randn(150, 2, 3))[0].sum(), model)
    (mark,) = marks(model(mg.randn(150, 2, 3))[0][-1].sum(), model)
    name = "LSTM" if layer is nn.LSTM else "linear with weight_hh_l0"
    assert mark == f"{name}, gradient vanishes"
    assert "units saturated" in str(marks(model(1000 * mg.randn(20, 8, 3))[0].sum(), model))


def test_a_new_transformer_has_no_marks_and_all_its_numbers():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64), 4)
    text = str(mg.draw(F.mse_loss(model(mg.randn(6, 4, 32)), mg.randn(6, 4, 32)), model))
    assert "× 4 layers" in text and not re.search("!!|not kept|freed", text)


def trained_once(model, keep_batch):
    """The loss at the end of a training loop, and the batch if the program still holds it."""
    x = mg.randn(32, 16)
    loss = F.mse_loss(model(x), mg.randn(32, 16))
    loss.backward()
    mg.optim.SGD(model.parameters(), lr=1e-3).step()
    return loss, x if keep_batch else None


@pytest.mark.parametrize("keep_batch", [True, False])
@pytest.mark.parametrize("dead", [14, 16])
def test_a_dead_layer_shows_after_a_training_step(dead, keep_batch):
    model = stack(8, nn.ReLU, gain=2**0.5)
    model[6].bias.data = mg.tensor([-50.0] * dead + [5.0] * (16 - dead))
    for layer in model[8::2]:
        layer.bias.data = mg.full((16,), 5.0)
    loss, _batch = trained_once(model, keep_batch)
    if keep_batch or dead < 16:
        assert marks(loss, model) == [f"7: ReLU, {dead} of 16 units dead"]
    else:  # With no gradient at all, the biases cannot tell which ReLU is to blame.
        assert marks(loss, model) == ["8: Linear, no gradient"]
    assert "at layer 8" in str(mg.draw(loss, model))  # the plot of the gradient


@pytest.mark.parametrize("keep_batch", [True, False])
def test_gradients_are_judged_after_a_training_step(keep_batch):
    faulty, healthy, zero = stack(12, nn.Sigmoid), stack(4, nn.ReLU, 2**0.5), stack(2, nn.ReLU)[:3]
    zero[2].weight.data = mg.zeros(16, 16)  # no gradient reaches the ReLU, which is not its fault
    loss, _batch = trained_once(faulty, keep_batch)
    assert "gradient vanishes" in marks(loss, faulty)[0]
    loss, _batch = trained_once(healthy, keep_batch)
    assert not marks(loss, healthy)
    loss = loss_of(zero)
    loss.backward()
    assert not marks(loss, zero)


def test_what_was_freed_is_worked_out_with_the_present_weights_and_says_so():
    model = nn.Sequential(nn.Dropout(0.5), *stack(1, nn.Tanh, gain=50))
    x = mg.randn(32, 16, requires_grad=True)
    loss = model(x).sum()
    loss.backward()
    mg.optim.SGD(model.parameters(), lr=0.1).step()
    text, now = str(mg.draw(loss, model)), model[1](x)
    assert f"value now {now.min():.4g} to {now.max():.4g}" in text and "without dropout" in text
    assert "2: Tanh, 16 of 16 units saturated" in text
    assert f"value now {now.min():.4g}" in str(mg.draw(loss, model, depth=1))


@pytest.mark.parametrize("relu", [lambda z: np.maximum(0, z), lambda z: z.clamp(min=0)])
def test_a_relu_by_another_name(relu):
    z = mg.randn(32, 4) @ mg.randn(4, 16, requires_grad=True, name="w")
    (mark,) = marks(relu(z + -50).sum())
    assert mark.endswith("after w, 16 of 16 units dead")
    assert not marks(relu(z).sum()) and not marks((z + -50).clamp(max=0).sum())


def faults(model, x=None):
    x = mg.rand(64, 64) if x is None else x
    loss = F.cross_entropy(model(x), mg.randint(0, 10, (len(x),)))
    return [mark["fault"] for mark in mg.draw(loss, model).marks]


def classifier(depth, activation, gain=None):
    return nn.Sequential(*stack(depth, activation, gain, width=64), nn.Linear(64, 10))


@pytest.mark.parametrize(("depth", "activation"), [(10, nn.Tanh), (15, nn.Tanh), (10, nn.ReLU)])
def test_outputs_that_no_longer_differ_between_examples(depth, activation):
    assert faults(classifier(depth, activation)) == ["collapsed"]
    assert not faults(classifier(depth, activation, gain=2**0.5))  # That is the advice.


@pytest.mark.parametrize(
    ("activation", "weight", "fault"),
    [
        (nn.Tanh, 0, "no gradient"),
        (nn.ReLU, 0, "no gradient"),
        (nn.Sigmoid, 0, "collapsed"),
        (nn.Tanh, 1 / 64, "symmetric"),
    ],
)
def test_hidden_weights_that_are_all_the_same(activation, weight, fault):
    model = classifier(3, activation)
    for layer in model[:-1:2]:
        nn.init.constant_(layer.weight, weight), nn.init.zeros_(layer.bias)
    assert faults(model) == [fault]


def test_outputs_that_blow_up():
    assert faults(classifier(3, nn.ReLU, gain=10)) == ["exploding"]


def test_the_scale_of_the_data_is_no_collapse():
    model = classifier(2, nn.Tanh, gain=1)
    for x in 1e-4 * mg.randn(64, 64), mg.ones(64, 64), 1000 * mg.randn(64, 64):
        assert "collapsed" not in faults(model, x)


def test_a_saturated_sigmoid_inside_silu_is_no_fault():
    model = nn.Sequential(nn.Linear(64, 10), nn.SiLU())
    model[0].bias.data += 20
    assert not faults(model)


def test_marks_agree_with_training():
    pytest.importorskip("sklearn")
    from viz.grid import agreement

    marked = agreement("held out", every=2)
    assert np.mean(marked["at chance"]) >= 0.9 and np.mean(marked["learned"]) <= 0.05


@pytest.mark.parametrize("gain, faults", [(None, ["collapsed"]), (2**0.5, [])])
def test_the_noise_of_dropout_does_not_hide_a_collapse(gain, faults):
    layers = [x for layer in stack(10, nn.ReLU, gain, 64) for x in (layer, nn.Dropout(0.1))]
    model, x, y = nn.Sequential(*layers), mg.rand(32, 64), mg.randn(32, 64)
    loss = F.mse_loss(model(x), y)
    tables = [mg.summary(loss, model), mg.summary(model, x)]
    loss.backward()
    for table in *tables, mg.summary(loss, model):
        assert [mark["fault"] for mark in table.marks] == faults
        assert all(mark["message"].endswith("without dropout") for mark in table.marks)


def test_equal_weights_in_every_layer_are_symmetric_and_not_vanishing():
    model = stack(2, nn.ReLU)[:-1]
    for layer in model[::2]:
        nn.init.constant_(layer.weight, 0.01)
        nn.init.zeros_(layer.bias)
    loss = F.cross_entropy(model(mg.rand(32, 16)), mg.randint(0, 16, (32,)))
    assert marks(loss, model) == ["0: Linear, its units are all alike"]
