"""The table of layers. Its numbers are compared with those of the tensors themselves."""

import contextlib
import io
import json
import random

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F


def column(table, key):
    return [row[key] for row in table.rows]


def norm(tensors):
    return np.linalg.norm(np.concatenate([x.detach().numpy() for x in tensors], axis=None))


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3))


@pytest.mark.parametrize("when", ["before", "retained", "freed"])
def test_each_row_has_its_layers_numbers(when):
    model, x, y = mlp(), mg.randn(32, 4), mg.randint(0, 3, (32,))
    model[0].bias.data[:2], model[0].bias.data[2:] = -100, 1
    model[2].bias.data[:3] = 100
    mg.autograd.backward(nn.CrossEntropyLoss()(model(x), y))
    grads = [[p.grad.clone() for p in layer.parameters()] for layer in model]
    loss = nn.CrossEntropyLoss()(model(x), y)
    if when != "before":
        loss.backward(retain_graph=when == "retained")
    table = mg.summary(loss, model)
    assert column(table, "name") == list("01234")
    assert column(table, "kind") == ["Linear", "ReLU", "Linear", "Tanh", "Linear"]
    assert column(table, "parameters") == [40, 0, 72, 0, 27] and table.totals["parameters"] == 139
    assert column(table, "dead") == [None, 2 / 8, None, None, None]
    assert column(table, "saturated") == [None, None, None, 3 / 8, None]
    for i, (row, grad) in enumerate(zip(table.rows, grads)):
        out = model[: i + 1](x).detach().numpy()
        assert row["shape"] == out.shape
        assert (row["mean"], row["std"]) == pytest.approx((out.mean(), out.std()))
        expected = (norm(grad), norm(grad) / norm(model[i].parameters())) if grad else (None, None)
        assert (row["grad_norm"], row["grad_ratio"]) == pytest.approx(expected)
    assert table.totals["grad_norm"] == pytest.approx(norm(x for grad in grads for x in grad))


def test_rows_are_plain_and_ready_for_pandas():
    model = mlp()
    rows = mg.summary(model(mg.randn(8, 4)).sum(), model=model).rows
    types = {type(x) for row in rows for x in row.values()}
    assert types == {str, tuple, int, float, bool, type(None)}
    assert len({tuple(row) for row in rows}) == 1 and json.dumps(rows)
    assert pytest.importorskip("pandas").DataFrame(rows)["grad_norm"].count() == 3


def test_the_model_first_runs_it_and_changes_nothing():
    class Noisy(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x + random.random() + np.random.rand()

    def run(look):
        mg.manual_seed(0), np.random.seed(0), random.seed(0)
        first = [nn.Flatten(), nn.ReLU(inplace=True), nn.Linear(6, 5).requires_grad_(False)]
        model = nn.Sequential(*first, nn.BatchNorm1d(5), nn.Dropout(), Noisy())
        x = mg.randn(8, 2, 3)
        if look:
            with mg.no_grad():
                table = mg.summary(model, x)
            assert column(table, "shape") == [(8, 6)] * 2 + [(8, 5)] * 4
            assert column(table, "parameters") == [0, 0, 35, 10, 0, 0]
            assert "grad" not in str(table)
        state = [x.tolist() for x in (x, *model.state_dict().values(), model(x))]
        return state, [(p.requires_grad, p.grad) for p in model.parameters()], model[5].calls

    assert run(look=True) == run(look=False)


def test_a_frozen_embedding_and_further_arguments():
    class Scorer(nn.Module):
        def __init__(self):
            self.embed, self.unused = nn.Embedding(10, 4), nn.Linear(2, 2)

        def forward(self, ids, other, *, scale):
            return {"score": self.embed(ids) * other * scale}

    model = Scorer().requires_grad_(False)
    table = mg.summary(model, mg.arange(5), np.ones(4), scale=2)
    assert column(table, "name") == ["embed"] and table.totals["parameters"] == 46
    assert "6 parameters in no row" in str(table)


def test_functional_activations_and_shared_modules_get_a_row_in_each_place():
    class Net(nn.Module):
        def __init__(self):
            self.a, self.b, self.pool = nn.Conv2d(1, 4, 3), nn.Conv2d(4, 6, 1), nn.MaxPool2d(2)

        def forward(self, x):
            return self.pool(F.silu(self.b(self.pool(F.relu(self.a(x))))))

    table = mg.summary(Net(), mg.randn(8, 1, 10, 10))
    assert column(table, "name") == ["a", "relu after a", "pool", "b", "silu after b", "pool (2)"]
    assert column(table, "shape")[-1] == (8, 6, 2, 2)


def test_a_batch_of_one_keeps_its_last_layer():
    table = mg.summary(nn.Sequential(nn.Linear(3, 1), nn.Sigmoid()), mg.randn(1, 3))
    assert column(table, "shape") == [(1, 1), (1, 1)]


def test_a_net_without_modules():
    w, b = mg.randn(4, 8, requires_grad=True, name="W"), mg.zeros(8, requires_grad=True)
    h = (mg.randn(9, 4) @ w + b).tanh()
    table = mg.summary(h.sum() + (w**2).sum())
    assert column(table, "name") == ["W", "tanh after W"] and column(table, "parameters") == [40, 0]
    assert table.rows[1]["std"] == pytest.approx(h.detach().numpy().std())


def test_a_cell_in_a_loop_is_one_row_with_its_output_at_all_steps():
    cell, state, outputs = nn.LSTMCell(3, 5), None, []
    for x in mg.randn(20, 4, 3):
        outputs.append((state := cell(x, state))[0])
    (row,) = mg.summary(state[0].sum(), cell).rows
    assert (row["calls"], row["parameters"]) == (20, 200)
    assert row["std"] == pytest.approx(mg.stack(outputs).detach().numpy().std())


@pytest.mark.parametrize("make", [nn.LSTM, nn.GRU, nn.MultiheadAttention])
def test_a_layer_with_several_outputs_is_described_by_its_first(make):
    layer, x = make(4, 2), mg.randn(4, 4, 4)
    inputs = [x] * (3 if make is nn.MultiheadAttention else 1)
    (row,), out = mg.summary(layer, *inputs).rows, layer(*inputs)[0]
    assert (row["shape"], row["mean"]) == (out.shape, pytest.approx(out.mean().item()))
    assert row["parameters"] == sum(p.numel() for p in layer.parameters())


def test_tied_weights_count_once_in_the_total():
    model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 10, bias=False))
    model[1].weight = model[0].weight
    table = mg.summary(model, mg.arange(10))
    assert column(table, "parameters") == [40, 40] and table.totals["parameters"] == 40


def test_marks_are_those_of_the_picture():
    model = mlp()
    model[0].bias.data -= 100
    loss = (model(mg.randn(32, 4)) - 9).log().sum()
    table = mg.summary(loss, model)
    assert table.marks == mg.draw(loss, model).marks
    assert [(x["layer"], x["fault"]) for x in table.marks] == [
        ("1", "dead"),
        ("log after 4", "non-finite"),
    ]
    assert column(table, "mark") == [None, "dead", None, None, None, "non-finite"]
    for mark in table.marks:
        assert mark["advice"].startswith("try") and f"{mark['message']}; {mark['advice']}" in str(
            table
        )


def test_names_stay_text_in_a_notebook():
    table = mg.summary(nn.Sequential({"<b>\x1b": nn.Tanh()}), mg.randn(4, 2))
    assert "<td>&lt;b&gt;\\x1b</td>" in table._repr_html_() and "\x1b" not in str(table)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-8"])
def test_printing_needs_no_unicode(encoding):
    w, model = mg.tensor(2.0, requires_grad=True), nn.Sequential({"权重": nn.Linear(2, 2)})
    h = mg.ones(2)
    for _ in range(20):
        h = model(h)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as file:
        print(mg.draw(w * w), mg.draw(h.sum(), model), mg.summary(h.sum(), model), flush=True)
    text = file.buffer.getvalue().decode(encoding)
    assert ("∂v2/∂v1 = 2" if encoding == "utf-8" else "dv2/dv1 = 2") in text
    assert ("权重" if encoding == "utf-8" else "\\u6743\\u91cd") in text


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: mg.summary(m), TypeError, r"summary\(model, x\)"),
        (lambda m: mg.summary(m, (1, 4)), TypeError, "not a shape"),
        (lambda m: mg.summary(m, input_size=(1, 4), device="cpu"), TypeError, "not a shape"),
        (lambda m: mg.summary(model=m, input_size=[(1, 4)]), TypeError, "not a shape"),
        (lambda m: mg.summary(m(mg.ones(4)), m, 3), TypeError, r"summary\(loss, model\)"),
        (lambda m: mg.summary(m(mg.ones(4)).detach(), m), ValueError, "No graph"),
        (lambda m: mg.draw(m, mg.ones(4)), TypeError, r"draw\(model\(x\), model\)"),
    ],
)
def test_a_wrong_call_is_told_the_right_one(call, error, words):
    with pytest.raises(error, match=words):
        call(mlp())


def test_data_that_requires_grad_is_no_parameter():
    model, x = mlp(), mg.randn(32, 4, requires_grad=True)
    loss = model(x).sum()
    assert column(mg.summary(loss, model), "parameters") == [40, 0, 72, 0, 27]
    assert "139 parameters" in str(mg.draw(loss, model, depth=0))
    table = mg.summary(model, x * mg.nan)
    assert table.totals["parameters"] == 139 and "x already holds NaN" in str(table)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("batch_first", [False, True])
def test_a_recurrent_layer_shows_its_output_and_not_its_last_state(kind, batch_first):
    model, x = kind(3, 4, num_layers=2, batch_first=batch_first), mg.randn(5, 6, 3)
    (row,), (output, _) = mg.summary(model, x).rows, model(x)
    assert row["shape"] == output.shape and row["mean"] == pytest.approx(output.mean().item())


def test_input_data_as_in_torchinfo():
    model, x = mlp(), mg.randn(8, 4)
    expected = mg.summary(model, x).rows
    assert mg.summary(model, input_data=x).rows == expected
    assert mg.summary(model=model, input_data=[x]).rows == expected
    cell, h = nn.GRUCell(4, 3), mg.randn(8, 3)
    for data in (x, h), {"hx": h, "input": x}:
        (row,) = mg.summary(cell, input_data=data).rows
        assert row["mean"] == pytest.approx(cell(x, h).mean().item())


@pytest.mark.parametrize("keep_batch", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.zero_grad(),
        lambda model: model.zero_grad(set_to_none=False),
        lambda model: nn.utils.clip_grad_norm_(model.parameters(), 1e-3),
        lambda model: model(mg.randn(8, 16)).sum().backward(),
    ],
)
def test_after_a_step_no_figure_mixes_two_passes(change, keep_batch):
    # Each bias is small enough to keep its old numbers, and each weight is not.
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 8)), mg.randn(32, 16)
    loss = model(x if keep_batch else x * 1).square().mean()
    assert not any(column(mg.summary(loss, model), "now"))
    loss.backward()
    mg.optim.SGD(model.parameters(), lr=0.5).step()
    change(model)
    table = mg.summary(loss, model)
    assert not table.marks
    for row, layer in zip(table.rows[::2], model[::2]):
        grad = norm(mg.autograd.grad(model(x).square().mean(), list(layer.parameters())))
        expected = (grad, grad / norm(layer.parameters())) if keep_batch else (None, None)
        assert (row["grad_norm"], row["grad_ratio"]) == pytest.approx(expected) and row["now"]


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("inplace", [True, False])
def test_the_units_of_a_1d_convolution_are_its_channels(training, inplace):
    layers = nn.Conv1d(8, 4, 3), nn.BatchNorm1d(4), nn.ReLU(inplace), nn.Flatten()
    model, x = nn.Sequential(*layers).train(training), mg.randn(8, 8, 9)
    model[1].bias.data = mg.tensor([-9.0, 9, 9, 9])
    loss = model(x).square().sum()
    first, _, relu, last = mg.summary(loss, model).rows
    assert relu["dead"] == 1 / 4 and last["mean"] == pytest.approx(model(x).mean().item())
    weights = list(model[0].parameters())
    assert first["grad_ratio"] == pytest.approx(
        norm(mg.autograd.grad(loss, weights)) / norm(weights)
    )


def test_an_in_place_layer_on_a_slice_has_the_shape_of_the_slice():
    model = nn.ModuleList([nn.Linear(4, 8), nn.ReLU(inplace=True)])
    out = model[1](model[0](mg.randn(9, 4))[:, :3])
    row = mg.summary(out.sum(), model).rows[-1]
    assert (row["shape"], row["mean"]) == ((9, 3), pytest.approx(out.mean().item()))


def test_a_batch_norm_and_a_penalty_that_are_written_out():
    w, gain = mg.randn(4, 8, requires_grad=True, name="W"), mg.ones(8, requires_grad=True)
    h = mg.randn(32, 4) @ w
    out = (gain * (h - h.mean(0)) / h.std(0) + mg.tensor([50.0] * 2 + [0.0] * 6)).tanh()
    table = mg.summary(out.sum() + (w * w).sum())
    assert column(table, "parameters") == [32, 8, 0] and table.rows[-1]["saturated"] == 2 / 8


def test_the_total_has_the_gradient_of_a_parameter_without_a_row():
    model = nn.Linear(4, 2)
    model.log_scale = nn.Parameter(mg.ones(2))
    loss = (model(mg.randn(8, 4)) * model.log_scale.exp()).square().sum()
    totals = mg.summary(loss, model).totals
    assert totals["grad_norm"] == pytest.approx(norm(mg.autograd.grad(loss, [*model.parameters()])))


def test_an_embedding_keeps_its_gradient_norm_where_the_graph_cannot_be_run_again():
    embedding, gru = nn.Embedding(30, 8), nn.GRU(8, 8)
    loss = gru(embedding(mg.randint(0, 30, (4, 9))))[0].square().mean()
    loss.backward()
    row = mg.summary(loss, nn.ModuleList([embedding, gru])).rows[0]
    assert row["grad_norm"] == pytest.approx(embedding.weight.grad.norm().item())
