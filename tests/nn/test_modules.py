"""Modules as containers, and data in batches."""

import copy
import inspect
import pickle
import runpy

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


def test_a_child_may_hold_its_parent():
    class Frozen(nn.Module):
        def train(self, mode=True):
            return super().train(False)

    model, seen = nn.Sequential(nn.Sequential(nn.ReLU()), Frozen()), []
    model[0][0].owner = model[1].owner = model
    model.apply(seen.append)
    assert seen == [model[0][0], model[0], model[1], model]
    assert [module.training for module in model.eval().modules()] == [False] * 4
    assert [module.training for module in model.train().modules()] == [True, True, True, False]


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
    assert mg.equal(model.eval()(x), x) and not mg.equal(model.train()(x), x)


def test_dicts_of_modules():
    a, b = nn.ReLU(), nn.Linear(1, 1)
    parts = nn.ModuleDict([("a", a)])
    parts["b"] = b
    assert list(parts.items()) == [("a", a), ("b", b)] and "b" in parts and "train" not in parts
    assert parts.pop("a") is a and list(parts.state_dict()) == ["b.weight", "b.bias"]
    assert len({parts, nn.ModuleDict({"b": b})}) == 2
    with pytest.raises(KeyError, match="another name"):
        parts["train"] = a


def test_what_a_module_lists():
    model, act = nn.Module(), nn.ReLU()
    model.add_module("net", nn.Sequential(nn.BatchNorm1d(1, affine=False), act, act))
    model.register_parameter("w", nn.Parameter(mg.ones(1)))
    assert [name for name, _ in model.named_modules(prefix="m")] == [
        "m",
        "m.net",
        "m.net.0",
        "m.net.1",
    ]
    assert list(model.modules()) == [model, model.net, model.net[0], act]
    assert list(dict(model.named_children())) == ["net"]
    assert list(model.net._modules) == ["0", "1", "2"]
    assert list(dict(model.named_parameters("m", recurse=False))) == ["m.w"]
    assert len(list(model.named_buffers())) == 3 and not list(model.buffers(recurse=False))
    assert not model.requires_grad_(False).w.requires_grad


def test_the_cpu_is_the_only_device():
    layer = nn.Linear(1, 1, device="cpu")
    assert layer.to(mg.device("cpu")).cpu() is layer and layer.weight.dtype == mg.float64
    assert layer.to("cpu", mg.float32, non_blocking=True).weight.dtype == mg.float32
    for move in layer.cuda, lambda: layer.to("cuda:0"), lambda: nn.LSTM(1, 1, device="cuda"):
        with pytest.raises(RuntimeError, match="CPU"):
            move()


def test_hooks_run_once_and_in_order_until_removed():
    layer, seen = nn.ReLU(), []
    handles = [
        layer.register_forward_pre_hook(lambda module, args: args[0] + 1),
        layer.register_forward_hook(lambda module, args, out: out * 10),
        layer.register_forward_hook(
            lambda m, args, out: seen.append((m, *map(float, (*args, out))))
        ),
    ]
    assert layer(mg.tensor(1.0)) == 20 and seen == [(layer, 2, 20)]
    clone = copy.deepcopy(layer)
    for handle in handles * 2:
        handle.remove()
    assert [m(mg.tensor(1.0)).item() for m in (layer, clone, nn.ReLU())] == [1, 20, 1]


def test_a_negative_padding_idx_becomes_the_index_that_the_data_holds():
    assert nn.Embedding(5, 2, padding_idx=-1).padding_idx == 4


@pytest.mark.parametrize(("side", "place"), [("src", 0), ("tgt", 1)])
def test_a_transformers_causal_flags_each_go_to_their_own_side(side, place):
    model, x = nn.Transformer(4, 2, 1, 1, 4, dropout=0), mg.randn(3, 2, 4)
    expected = model(x, x, **{f"{side}_mask": model.generate_square_subsequent_mask(3)})
    assert not model(x, x).allclose(expected)
    assert model(x, x, **{f"{side}_is_causal": True}).allclose(expected)
    assert model(x, x, *[None] * 6, place == 0, place == 1).allclose(expected)


def test_extra_repr_is_printed():
    layer = nn.Conv1d(1, 2, 3, bias=False)
    assert layer.extra_repr() in repr(layer) and "kernel_size=(3,), stride=(1,)" in repr(layer)


@pytest.mark.parametrize("make", [nn.Linear, nn.GRU, nn.Embedding, nn.BatchNorm1d, nn.LayerNorm])
def test_reset_parameters_starts_again(make):
    layer = pickle.loads(pickle.dumps(make(2, 3)))
    start = {name: x.tolist() for name, x in layer.state_dict().items()}
    for x in layer.state_dict().values():
        x.fill_(7)
    mg.manual_seed(0)
    layer.reset_parameters()
    assert {name: x.tolist() for name, x in layer.state_dict().items()} == start


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (2, 2, 2)])
def test_orthogonal_starting_values(shape):
    w = nn.init.orthogonal_(nn.Parameter(mg.zeros(shape)), 2).detach().flatten(1)
    assert np.allclose(np.linalg.svd(w.numpy(), compute_uv=False), 2)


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


def test_a_module_uses_the_present_value_of_a_setting():
    layer, loss, x = nn.LeakyReLU(0.5), nn.L1Loss(size_average=False), mg.tensor([-4.0, -8])
    assert (loss.reduction, loss(layer(x), 0 * x).item()) == ("sum", 6)
    layer.negative_slope, loss.reduction = 0.25, "none"
    assert loss(layer(x), 0 * x).tolist() == [1, 2]


def test_a_compiled_module_uses_it_too():
    pytest.importorskip("llvmlite")
    layer, x = nn.LeakyReLU(), mg.tensor(-4.0)
    compiled = mg.compile(lambda x: layer(x))
    for factor in 0.5, 0.25:
        layer.negative_slope = factor
        assert [compiled(x).item() for _ in range(4)] == [-4 * factor] * 4


def test_help_shows_the_settings_of_a_module_and_of_its_subclass():
    class Doubled(nn.ELU):
        def __init__(self, half):
            super().__init__(alpha=2 * half)

    assert list(inspect.signature(nn.ELU).parameters) == ["alpha", "inplace"]
    assert list(inspect.signature(Doubled).parameters) == ["half"]
    assert Doubled(1.5)(-np.inf).item() == -3


@pytest.mark.parametrize(
    "module",
    [nn.modules.activation, nn.modules.loss, nn.modules.pooling],
    ids=lambda module: module.__name__,
)
def test_a_stub_declares_the_real_signatures(module):
    declared = runpy.run_path(f"{module.__file__}i")
    assert declared["__all__"] == module.__all__
    for name in module.__all__:
        ours, theirs = (
            [
                (p.name, p.kind, p.default)
                for p in list(inspect.signature(f).parameters.values())
                if p.name not in ("self", "size_average", "reduce")
            ]
            for f in (getattr(module, name), declared[name].__init__)
        )
        assert ours == theirs, name
