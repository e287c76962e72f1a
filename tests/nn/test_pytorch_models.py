"""Layers, optimisers and training loops under minigrad and PyTorch, from the same weights."""

import math

import numpy as np
import pytest

import minigrad as mg

torch = pytest.importorskip("torch")


def assert_same(ours, theirs):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-13, strict=True)


def in_both(build):
    """One model in each library, with PyTorch's starting weights."""
    torch.manual_seed(0)
    ours, theirs = build(mg), build(torch).double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    return {mg: ours, torch: theirs}


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


def labels(count, *shape):
    return np.random.default_rng(2).integers(count, size=shape)


@pytest.mark.parametrize(
    "line",
    [
        lambda nn, w: nn.Linear(400, 100).weight,
        lambda nn, w: nn.Linear(4, 40_000).bias,
        lambda nn, w: nn.Conv2d(40, 200, (2, 5), groups=2).weight,
        lambda nn, w: nn.Embedding(400, 100).weight,
        lambda nn, w: nn.init.uniform_(w, -1, 3),
        lambda nn, w: nn.init.normal_(w, 1, 2),
        lambda nn, w: nn.init.xavier_uniform_(w, nn.init.calculate_gain("tanh")),
        lambda nn, w: w.data.uniform_(-1, 3),
        lambda nn, w: w.data.normal_(1, 2),
        lambda nn, w: nn.init.xavier_normal_(w),
        lambda nn, w: nn.init.kaiming_uniform_(w, a=2),
        lambda nn, w: nn.init.kaiming_normal_(w, mode="fan_out", nonlinearity="relu"),
        lambda nn, w: nn.init.trunc_normal_(w, 1, 2, 0, 4),
        lambda nn, w: nn.init.orthogonal_(w[:100], 2),
        lambda nn, w: nn.Dropout(0.3)(w + 1),
        lambda nn, w: nn.Dropout2d(0.3)(w[..., None] + 1).sum(2),
        lambda nn, w: nn.ConvTranspose2d(40, 200, (2, 5), groups=2).weight,
        lambda nn, w: nn.Conv1d(40, 200, 5).weight,
        lambda nn, w: nn.LSTM(4, 100, 2).weight_ih_l1,
        lambda nn, w: nn.GRUCell(400, 50).weight_ih,
        lambda nn, w: nn.MultiheadAttention(120, 2).in_proj_weight,
        lambda nn, w: nn.MultiheadAttention(120, 2, kdim=400).k_proj_weight,
        lambda nn, w: nn.MultiheadAttention(200, 2).out_proj.weight,
        lambda nn, w: nn.MultiheadAttention(4, 2).out_proj.bias,
        lambda nn, w: (
            nn.Transformer(100, 2, 1, 1, 400, batch_first=True).decoder.layers[0].linear1.weight
        ),
    ],
)
def test_random_values_have_pytorchs_distribution(line):
    torch.manual_seed(0)
    ours, theirs = (line(lib.nn, lib.zeros(200, 50, 4)).detach().numpy() for lib in (mg, torch))
    levels = [0.02, 0.2, 0.5, 0.8, 0.98]
    np.testing.assert_allclose(
        np.quantile(ours, levels), np.quantile(theirs, levels), atol=0.08 * theirs.std()
    )


def mlp(lib):
    nn = lib.nn
    return nn.Sequential(
        nn.Linear(3, 8, bias=False),
        nn.BatchNorm1d(8),
        nn.Tanh(),
        nn.Linear(8, 8),
        nn.ReLU(),
        nn.Linear(8, 4),
    )


def convnet(lib):
    nn = lib.nn
    return nn.Sequential(
        nn.Conv2d(1, 3, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(3, 4, 2),
        nn.LeakyReLU(),
        nn.Flatten(),
        nn.Linear(16, 4),
    )


def recurrent(lib):
    class Recurrent(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.gates = lib.nn.Linear(3 + 4, 8)
            self.start = lib.nn.Parameter(lib.zeros(4))

        def forward(self, x):
            h = self.start.expand(len(x), -1)
            states = lib.zeros(x.size(1), len(x), 4, dtype=x.dtype)
            for t in range(x.size(1)):
                keep, new = self.gates(lib.cat([x[:, t], h], 1)).chunk(2, -1)
                h = keep.sigmoid() * h + (1 - keep.sigmoid()) * new.tanh()
                states[t] = h
            return states.mean(0)

    return Recurrent()


def transformer(lib):
    nn = lib.nn

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(4, 8), nn.Embedding(5, 8)
            self.norms = nn.ModuleList([nn.LayerNorm(8) for _ in range(2)])
            self.qkv, self.mix = nn.Linear(8, 24, bias=False), nn.Linear(8, 8)
            self.mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
            self.head = nn.Linear(8, 4, bias=False)
            self.head.weight = self.tokens.weight
            self.register_buffer("past", lib.tril(lib.ones(5, 5)))

        def forward(self, ids):
            batch, length = ids.shape
            x = self.tokens(ids) + self.places(lib.arange(length))
            parts = self.qkv(self.norms[0](x)).split(8, dim=2)
            q, k, v = (part.view(batch, length, 2, 4).transpose(1, 2) for part in parts)
            scores = (q @ k.transpose(-2, -1) / math.sqrt(4)).masked_fill(self.past == 0, -math.inf)
            heard = (scores.softmax(-1) @ v).transpose(1, 2).contiguous().view(batch, length, 8)
            x = x + self.mix(heard)
            return self.head(x + self.mlp(self.norms[1](x)))[:, -1]

    return Transformer()


def curvature(lib):
    class Curvature(lib.nn.Module):
        """Returns its net's own second derivative, beside the net."""

        def __init__(self):
            super().__init__()
            nn = lib.nn
            self.net = nn.Sequential(
                nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 1)
            )

        def forward(self, x):
            x = x.clone().requires_grad_()
            u = self.net(x)
            (du,) = lib.autograd.grad(u, x, lib.ones_like(u), create_graph=True)
            (ddu,) = lib.autograd.grad(du.sum(), x, create_graph=True)
            return ddu + u * x

    return Curvature()


def sequence_model(lib):
    nn = lib.nn

    class SequenceModel(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.gru = nn.LSTM(3, 2, 2, bidirectional=True), nn.GRU(4, 4)
            self.mix = nn.ParameterList([lib.randn(4, 4), nn.Parameter(lib.ones(4))])
            self.parts = nn.ModuleDict({"norm": nn.RMSNorm(4), "act": nn.SiLU()})
            self.scales = nn.ParameterDict({"b": nn.Parameter(lib.ones(1)), "a": lib.ones(4)})

        def forward(self, x):
            packed = nn.utils.rnn.pack_padded_sequence(x, [3, 7, 1, 7, 2, 5], True, False)
            out, (_, c) = self.lstm(packed)
            assert isinstance(out, nn.utils.rnn.PackedSequence)
            h = self.gru(out)[1][0] @ self.mix[0] * self.mix[1] + c.sum((0, 2))[:, None]
            for part, scale in zip(self.parts.values(), self.scales.values()):
                h = part(h) * scale
            return h

    return SequenceModel()


def assert_trains_alike(build, x, optimiser, clip=None):
    found = {}
    for lib, model in in_both(build).items():
        optimizer = optimiser(lib.optim, list(model.parameters()))
        found[lib] = []
        for step in range(20):
            optimizer.zero_grad(set_to_none=step % 2 == 0)
            loss = lib.nn.CrossEntropyLoss()(model(lib.tensor(x)), lib.tensor(labels(4, len(x))))
            loss.backward()
            if clip:
                found[lib].append(lib.nn.utils.clip_grad_norm_(model.parameters(), 0.2, clip))
            optimizer.step()
            optimizer.param_groups[0]["lr"] *= 0.95
            found[lib].append(loss)
        found[lib] += model.state_dict().values()
    for ours, theirs in zip(*found.values(), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("build", "x"),
    [
        (mlp, normal(12, 3)),
        (convnet, normal(6, 1, 6, 6)),
        (recurrent, normal(6, 7, 3)),
        (sequence_model, normal(6, 7, 3)),
        (transformer, labels(4, 6, 5)),
        (curvature, normal(9, 4)),
    ],
)
def test_twenty_steps(build, x):
    assert_trains_alike(build, x, lambda o, ps: o.Adam(ps, lr=0.01))


@pytest.mark.parametrize(
    "optimiser",
    [
        lambda o, ps: o.SGD(ps),
        lambda o, ps: o.SGD(ps, 0.1, momentum=0.9, dampening=0.2, weight_decay=0.01),
        lambda o, ps: o.SGD(ps, 0.1, momentum=0.9, nesterov=True),
        lambda o, ps: o.SGD(
            [{"params": ps[:2], "lr": 0.3}, {"params": ps[2:], "momentum": 0.5}], 0.1
        ),
        lambda o, ps: o.Adam(ps),
        lambda o, ps: o.Adam(ps, 0.02, (0.8, 0.9), 1e-3, 0.1),
        lambda o, ps: o.AdamW(ps),
        lambda o, ps: o.AdamW(ps, 0.02, weight_decay=0.3),
        lambda o, ps: o.RMSprop(ps),
        lambda o, ps: o.RMSprop(ps, 0.003, 0.9, 1e-3, 0.1, 0.5, True),
    ],
)
def test_optimiser(optimiser):
    assert_trains_alike(mlp, normal(12, 3), optimiser)


@pytest.mark.parametrize("order", [2, 1, math.inf])
def test_clipping(order):
    assert_trains_alike(mlp, normal(12, 3), lambda o, ps: o.SGD(ps, 0.5), clip=order)


@pytest.mark.parametrize(("build", "x"), [(mlp, normal(5, 3)), (transformer, labels(4, 2, 5))])
def test_weights_cross_over_in_both_directions(build, x, tmp_path):
    import safetensors.torch

    path = tmp_path / "weights.safetensors"
    ours, theirs = build(mg), build(torch).double()
    ours(mg.tensor(x))  # moves batch norm's buffers
    mg.save(ours.state_dict(), path)
    theirs.load_state_dict(safetensors.torch.load_file(path))
    assert_same(ours.eval()(mg.tensor(x)), theirs.eval()(torch.tensor(x)))

    theirs = build(torch)  # in float32, and saved with one name for tied weights
    safetensors.torch.save_model(theirs, str(path))
    ours.load_state_dict(mg.load(path))
    assert_same(ours(mg.tensor(x)), theirs.double().eval()(torch.tensor(x)))


def test_a_type_that_numpy_lacks_is_named(tmp_path):
    import safetensors.torch

    safetensors.torch.save_file({"w": torch.ones(2, dtype=torch.bfloat16)}, tmp_path / "w")
    with pytest.raises(ValueError, match=r"BF16.*float32"):
        mg.load(tmp_path / "w")
