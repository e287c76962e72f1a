"""The same line of code under minigrad and under PyTorch: values, types and two derivatives."""

import numpy as np
import pytest

import minigrad as mg

torch = pytest.importorskip("torch")

RNG = np.random.default_rng(0)
ARRAYS = {
    "s": RNG.normal(size=()),
    "v": RNG.normal(size=4),
    "w": RNG.normal(size=4),
    "a": RNG.normal(size=(3, 4)),
    "b": RNG.normal(size=(3, 4)),
    "sq": RNG.normal(size=(4, 4)) + 3 * np.eye(4),
    "c": RNG.normal(size=(2, 3, 4)),
    "e": np.zeros((0, 4)),
    "p": RNG.uniform(0.1, 0.9, (3, 4)),
    "q": RNG.uniform(0.1, 0.9, (3, 4)),
    "ties": np.array([[1.0, 2, 2, 0], [0, 0, -1, 0], [3, 3, 3, 3]]),
    "img": RNG.normal(size=(2, 4, 6, 5)),
    "k": RNG.normal(size=(4, 4, 3, 2)),
    "mask": RNG.random((3, 4)) < 0.5,
    "y": np.array([2, 0, 3]),
    "ys": np.array([[2, 0, 1, 1], [0, 0, 2, 1]]),
}
UNARY = "square abs exp expm1 sin cos tan atan tanh sigmoid relu sign neg clone isnan isfinite"
REDUCTIONS = "sum mean prod var std argmax argmin"
PAIRED = "mse_loss l1_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits"
HOWS = ["reduction='mean'", "reduction='sum'", "reduction='none'"]

LINES = [
    *[f"a {op} {x}" for op in ["+", "-", "*", "/", "<", ">=", "==", "!="] for x in ["v", "s", "2"]],
    *[f"0.5 {op} p" for op in ["+", "-", "*", "/", "**", "<"]],
    *[f"(a.{name}(), lib.{name}(s), e.{name}(), ties.{name}())" for name in UNARY.split()],
    *[f"(p.{name}(), lib.{name}(p))" for name in ["sqrt", "log", "log1p"]],
    *[
        f"(c.{name}(), c.{name}(1), lib.{name}(c, dim=-1, keepdim=True), c.{name}(axis=0))"
        for name in REDUCTIONS.split()
    ],
    *[f"(c.{name}(1), lib.{name}(a, dim=-1), s.{name}(0))" for name in ["softmax", "log_softmax"]],
    *[f"(c.{name}(1), lib.{name}(a, dim=-1), s.{name}(0))" for name in ["logsumexp", "cumsum"]],
    *[f"(ties.{m}(), *ties.{m}(1), *lib.{m}(c, -2, True), a.{m}(b))" for m in ["max", "min"]],
    *[f"F.{name}(p, q, {how})" for name in PAIRED.split() for how in HOWS],
    *[
        f"F.{name}({arguments}, {how})"
        for name in ["cross_entropy", "nll_loss"]
        for how in HOWS
        for arguments in [
            "a, y",
            "v, y[0]",
            "c, ys",
            "a, y, ignore_index=0",
            "a, y, v.detach().abs(), ignore_index=3",
            "a, y.masked_fill(y == 2, -100)",
        ]
    ],
    *[
        f"F.cross_entropy({arguments}, {how})"
        for how in HOWS
        for arguments in [
            "a, p",
            "v, p[0]",
            "c, c.softmax(1), label_smoothing=0.1",
            "a, p, v.detach().abs()",
            "a, y, label_smoothing=0.2",
            "a, y, v.detach().abs(), ignore_index=0, label_smoothing=0.2",
        ]
    ],
    *"""
    (p ** q, a ** 2, a ** 3, p ** -1.5, ties ** 0, ties ** 1, lib.pow(p, 0.5), 2 ** a)
    (-a, +a, abs(a), a % 0.7, y % 2, y // 2, y * a.T, y + 1, mask * a, mask.sum(), y.cumsum(0))
    (mask & ~mask[0], mask | mask[0], mask ^ mask[0], mask.any(), mask.all(1), lib.any(mask, 0))
    (ties.clamp(0, 2), a.clamp(min=0), lib.clamp(a, max=0.1), a.clamp(b, b + 1))
    (lib.maximum(a, v), lib.minimum(a, b), lib.maximum(ties, ties), lib.minimum(ties, ties[0]))
    (lib.where(mask, a, v), lib.where(mask, a, 0.0), lib.where(mask, 2, a), a.where(mask, b))
    (a.masked_fill(mask, 3), c.masked_fill(mask, s), a.masked_fill(mask[0], -lib.inf).softmax(1))
    (c.sum((0, 2)), c.mean([0, -1], True), e.sum(0), e.prod(0), s.sum(0), ties.prod(1))
    (a.var(False), a.var(1, False), a.std(unbiased=False), c.var((0, 1), correction=2))
    (c.norm(), a.norm(dim=1), a.norm(1), a.norm(3, 0, True), v.norm(lib.inf), lib.norm(a, 2, -1))
    (a[1], a[-1, 2], a[:, 1:3], a[::2, None], c[..., 0], s[None], s[...], a[3:], a[y[1]])
    (a[mask], c[:, mask], a[[0, 0, 2]], a[[0, 1, 2], y], v[ys], c[0, :, [1, 2]], c[[1], :, y])
    (a[range(3), y], a[lib.arange(3), y], a[True], a[[]], a[mask[:, 0], 1:], c[1, mask])
    (c.reshape(6, -1), c.view(-1), a.T.reshape((2, 6)), a.t().contiguous().view(12), s.view(1))
    (c.flatten(), c.flatten(1), lib.flatten(c, 0, 1), s.flatten(), a[None, :1].squeeze())
    (a.unsqueeze(-1), a[:1].squeeze(0), a.squeeze(1), c.transpose(0, -1), c.permute(2, 0, 1))
    (v.expand(3, -1), a[:, :1].expand(2, 3, 5), s.expand(2), v.t(), c.mT)
    (lib.cat([a, b, e]), lib.cat((a, b), dim=-1), lib.stack([a, b], 2), lib.stack([s, s]))
    (*a.split(3, 1), *lib.split(v, [1, 3]), *c.chunk(2, 1), *v.chunk(3), *a)
    (a.gather(1, y[:, None]), lib.gather(a, 0, ys), a.tril(), c.triu(1), lib.tril(a, -1))
    (a @ sq, a @ v, v @ sq, v @ w, c @ sq, c @ c.mT, v @ c.mT, c @ v, a.mm(sq), lib.dot(v, w))
    (lib.einsum('ij,kj->ik', a, b), lib.einsum('ii', sq), lib.einsum('ii->i', sq))
    (lib.einsum('...j,j', c, v), lib.einsum('bij, ij, j -> b', c, a, v), lib.einsum('ij->', a))
    (lib.einsum('ij,ij->ij', a, b[:1]), lib.einsum('i,j', [v, w]), lib.einsum('ji', a))
    (lib.linalg.solve(sq, v), lib.linalg.solve(sq, a.T), lib.linalg.solve(sq.expand(3, 4, 4), a))
    (a.long(), (a.float() * y[0]).detach() > 0, y.double(), mask.long(), a.to(lib.float64))
    (F.relu(ties), F.leaky_relu(ties), F.leaky_relu(a, 0.3), F.softplus(a), F.softplus(a, 2, 1))
    (F.gelu(3 * a), F.gelu(3 * a, approximate='tanh'), F.tanh(a), F.softmax(a, dim=1))
    (F.linear(c, b), F.linear(a, sq, v), F.linear(v, a), F.one_hot(ys), F.one_hot(y, 6))
    (F.embedding(ys, a), F.embedding(y[1], a), F.dropout(a, 0.5, False), F.dropout(a, 1.0))
    (F.conv2d(img, k, v), F.conv2d(img[0], k), F.conv2d(img, k, None, (2, 1), (1, 2), (1, 2)))
    (F.conv2d(img, k[:, :2], v, groups=2), F.conv2d(img, k[..., :1], padding='same'))
    (F.max_pool2d(img, 2), F.max_pool2d(img, 3, 2, 1), F.max_pool2d(img[0], (2, 1), 1, 0, 2))
    (F.max_pool2d(ties[None], 2, 1), F.max_pool2d(img.relu(), 2))
    (F.layer_norm(c, (4,), v, w), F.layer_norm(c, [3, 4], eps=0.1))
    (F.batch_norm(a, None, None, v, w, True), F.batch_norm(c, None, None, training=True))
    F.batch_norm(a, w.detach(), p[0].detach(), v)
    (F.smooth_l1_loss(a, b, beta=0.5), F.smooth_l1_loss(a, b, beta=0.0), F.mse_loss(s, s * s))
    F.binary_cross_entropy(p, q.detach(), q[0].detach())
    F.binary_cross_entropy_with_logits(a, q.detach(), p[0].detach(), pos_weight=q[1].detach())
    (a.clone().add_(b, alpha=2).mul_(v).sub_(1).div_(p), a.clone().masked_fill_(mask, 2))
    (a.clone().clamp_(-0.5, 0.5), a.clone().clamp_(max=0))
    (a.clone().copy_(v), a.clone().fill_(s), a.clone().zero_(), F.relu(a.clone(), inplace=True))
    (lib.reshape(a, shape=(4, 3)), lib.permute(c, dims=(1, 0, 2)), a.T.view_as(a.T), a.to(y))
    (mask.masked_fill(mask[0], 0), y.clone().copy_(3 * p[:, 0].detach()), p.norm(300))
    (lib.arange(5), lib.arange(1, 7, 2), lib.full((2,), 3), lib.zeros_like(y), lib.ones_like(a))
    (lib.arange(0, 1, 0.1, dtype=lib.double), lib.linspace(-1, 2, 7, dtype=lib.float64))
    (lib.eye(2, 3, dtype=lib.long), lib.ones(2, 3, dtype=lib.bool), lib.tensor([[True], [False]]))
    """.strip().split("\n    "),
]


def run(lib, line):
    tensors = {k: lib.tensor(x, requires_grad=x.dtype.kind == "f") for k, x in ARRAYS.items()}
    results = eval(line, {"lib": lib, "F": lib.nn.functional, **tensors})
    inputs = [x for x in tensors.values() if x.requires_grad]
    found = []
    for out in results if isinstance(results, tuple) else [results]:
        found.append(out)
        for _order in 1, 2:
            if not out.requires_grad:
                break
            weights = lib.tensor(np.cos(np.arange(out.numel()) + 1.0)).reshape(out.shape)
            total = (out * weights).sum() + sum((x * x * x).sum() for x in inputs)
            grads = lib.autograd.grad(total, inputs, create_graph=True)
            out = lib.cat([grad.flatten() for grad in grads])
            found.append(out)
    return [x.detach().numpy() for x in found]


@pytest.mark.parametrize("line", LINES)
def test_line(line):
    for ours, theirs in zip(run(mg, line), run(torch, line), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "line",
    [
        "x * 2.5",
        "x * n",
        "n / x",
        "x + (n > 0)",
        "x ** n",
        "x * x.double()",
        "x.mean()",
        "lib.pow(2.0, x)",
    ],
)
def test_float32_promotes_as_in_pytorch(line):
    ours, theirs = (
        eval(
            line,
            {"lib": lib, "x": lib.tensor([1.5, 2], dtype=lib.float32), "n": lib.tensor([1, 2])},
        ).numpy()
        for lib in (mg, torch)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "data",
    [
        [1.0, 2.0],
        [[0.5, -1.25], [10.0, 3.0]],
        [1e-6, 1.0],
        [1, 20],
        [True, False],
        2.5,
        [],
        [n / 8 + 1 for n in range(2000)],
    ],
)
def test_tensors_print_as_in_pytorch(data):
    assert repr(mg.tensor(data)) == repr(torch.tensor(data)).replace("  ...", " ...")
