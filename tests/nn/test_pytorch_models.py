"""Layers, optimisers and training loops under minigrad and PyTorch, from the same weights."""

import math

import numpy as np
import pytest

import minigrad as mg

torch = pytest.importorskip("torch")


def assert_same(ours, theirs):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-13, strict=True)


def twins(build):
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


CHANCES = 1 / (1 + np.exp(normal(5, 3)))
LAYERS = {
    "Linear(3, 2)": [normal(4, 5, 3)],
    "Linear(3, 2, bias=False)": [normal(3)],
    "Embedding(5, 3)": [labels(5, 4, 2)],
    "Embedding(5, 3, padding_idx=-3)": [labels(5, 20)],
    "Conv2d(2, 3, 3, padding=1)": [normal(2, 2, 5, 6)],
    "Conv2d(4, 2, (2, 3), 2, 'valid', 2, 2, False)": [normal(2, 4, 7, 8)],
    "MaxPool2d(2)": [normal(2, 2, 5, 6)],
    "MaxPool2d(3, 2, 1)": [normal(2, 2, 5, 6)],
    "Flatten()": [normal(2, 3, 4)],
    "LayerNorm(4)": [normal(2, 3, 4)],
    "LayerNorm([3, 4], 0.1, bias=False)": [normal(2, 3, 4)],
    "LayerNorm(4, elementwise_affine=False)": [normal(3, 4)],
    "BatchNorm1d(3)": [normal(5, 3)],
    "BatchNorm1d(3, momentum=None)": [normal(5, 3, 2)],
    "BatchNorm1d(3, affine=False, track_running_stats=False)": [normal(5, 3)],
    "Dropout(0.0)": [normal(3)],
    **{f"{name}()": [normal(4)] for name in ["Identity", "ReLU", "LeakyReLU"]},
    **{f"{name}()": [normal(4)] for name in ["GELU", "Tanh", "Sigmoid"]},
    "Softplus(2)": [10 * normal(9)],
    "Softmax(dim=0)": [normal(3, 4)],
    "LogSoftmax(-1)": [normal(3, 4)],
    "MSELoss()": [normal(5, 3), CHANCES],
    "L1Loss(reduction='sum')": [normal(5, 3), CHANCES],
    "SmoothL1Loss(beta=0.5)": [normal(5, 3), CHANCES],
    "BCELoss(reduction='none')": [CHANCES, CHANCES[::-1].copy()],
    "BCEWithLogitsLoss(pos_weight=lib.tensor([1.0, 2, 3]))": [normal(5, 3), CHANCES],
    "NLLLoss(ignore_index=1)": [normal(5, 3), labels(3, 5)],
    "CrossEntropyLoss()": [normal(5, 3), labels(3, 5)],
    "CrossEntropyLoss(lib.tensor([1.0, 2, 3]), label_smoothing=0.1)": [normal(5, 3), labels(3, 5)],
}


@pytest.mark.parametrize("spec", LAYERS)
def test_layer(spec):
    found = {}
    for lib, layer in twins(lambda lib: eval(f"lib.nn.{spec}", {"lib": lib})).items():
        inputs = [lib.tensor(x, requires_grad=x.dtype.kind == "f") for x in LAYERS[spec]]
        outs = [layer.train(training)(*inputs) for training in (True, True, False)]
        for out in outs:
            (out * lib.tensor(np.cos(3 * normal(*out.shape)))).sum().backward()
        grads = [x.grad for x in [*inputs, *layer.parameters()] if x.requires_grad]
        found[lib] = [*outs, *grads, *layer.state_dict().values()]
    for ours, theirs in zip(*found.values(), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    "line",
    [
        "nn.Linear(400, 100).weight",
        "nn.Linear(4, 40_000).bias",
        "nn.Conv2d(40, 200, (2, 5), groups=2).weight",
        "nn.Embedding(400, 100).weight",
        "nn.init.uniform_(w, -1, 3)",
        "nn.init.normal_(w, 1, 2)",
        "nn.init.xavier_uniform_(w, nn.init.calculate_gain('tanh'))",
        "w.data.uniform_(-1, 3)",
        "w.data.normal_(1, 2)",
        "nn.init.xavier_normal_(w)",
        "nn.init.kaiming_uniform_(w, a=2)",
        "nn.init.kaiming_normal_(w, mode='fan_out', nonlinearity='relu')",
        "nn.Dropout(0.3)(w + 1)",
    ],
)
def test_random_values_have_pytorchs_distribution(line):
    torch.manual_seed(0)
    ours, theirs = (
        eval(line, {"nn": lib.nn, "w": lib.zeros(200, 50, 4)}).detach().numpy()
        for lib in (mg, torch)
    )
    shares = [0.02, 0.2, 0.5, 0.8, 0.98]
    np.testing.assert_allclose(
        np.quantile(ours, shares), np.quantile(theirs, shares), atol=0.08 * theirs.std()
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
            (slope,) = lib.autograd.grad(u, x, lib.ones_like(u), create_graph=True)
            (bend,) = lib.autograd.grad(slope.sum(), x, create_graph=True)
            return bend + u * x

    return Curvature()


def assert_trains_alike(build, x, optimiser, clip=None):
    found = {}
    for lib, model in twins(build).items():
        optimizer = eval(f"lib.optim.{optimiser}", {"lib": lib, "ps": list(model.parameters())})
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
        (transformer, labels(4, 6, 5)),
        (curvature, normal(9, 4)),
    ],
)
def test_twenty_steps(build, x):
    assert_trains_alike(build, x, "Adam(ps, lr=0.01)")


@pytest.mark.parametrize(
    "optimiser",
    [
        "SGD(ps)",
        "SGD(ps, 0.1, momentum=0.9, dampening=0.2, weight_decay=0.01)",
        "SGD(ps, 0.1, momentum=0.9, nesterov=True)",
        "SGD([{'params': ps[:2], 'lr': 0.3}, {'params': ps[2:], 'momentum': 0.5}], 0.1)",
        "Adam(ps)",
        "Adam(ps, 0.02, (0.8, 0.9), 1e-3, 0.1)",
        "AdamW(ps)",
        "AdamW(ps, 0.02, weight_decay=0.3)",
        "RMSprop(ps)",
        "RMSprop(ps, 0.003, 0.9, 1e-3, 0.1, 0.5, True)",
    ],
)
def test_optimiser(optimiser):
    assert_trains_alike(mlp, normal(12, 3), optimiser)


@pytest.mark.parametrize("order", [2, 1, math.inf])
def test_clipping(order):
    assert_trains_alike(mlp, normal(12, 3), "SGD(ps, 0.5)", clip=order)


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
