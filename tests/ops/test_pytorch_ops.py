"""The same expression under minigrad and under PyTorch: values, types and two derivatives."""

import operator
from functools import partial

import numpy as np
import pytest

import minigrad as mg
from helpers import call_with, source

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
PAIRED = "mse_loss l1_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits"
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]

# Each parameter names one of ARRAYS, as a tensor, or the library `lib`, or its `nn.functional`.
CASES = [
    # Elementwise
    lambda p, q: p**q,
    lambda a: a**2,
    lambda a: a**3,
    lambda p: p**-1.5,
    lambda ties: ties**0,
    lambda ties: ties**1,
    lambda lib, p: lib.pow(p, 0.5),
    lambda a: 2**a,
    lambda a: -a,
    lambda a: +a,
    lambda a: abs(a),
    lambda a: a % 0.7,
    lambda y: y % 2,
    lambda y: y // 2,
    lambda y, a: y * a.T,
    lambda y: y + 1,
    lambda mask, a: mask * a,
    lambda mask: mask.sum(),
    lambda y: y.cumsum(0),
    lambda mask: mask & ~mask[0],
    lambda mask: mask | mask[0],
    lambda mask: mask ^ mask[0],
    lambda mask: mask.any(),
    lambda mask: mask.all(1),
    lambda lib, mask: lib.any(mask, 0),
    lambda ties: ties.clamp(0, 2),
    lambda a: a.clamp(min=0),
    lambda lib, a: lib.clamp(a, max=0.1),
    lambda a, b: a.clamp(b, b + 1),
    lambda lib, a, v: lib.maximum(a, v),
    lambda lib, a, b: lib.minimum(a, b),
    lambda lib, ties: lib.maximum(ties, ties),
    lambda lib, ties: lib.minimum(ties, ties[0]),
    lambda lib, mask, a, v: lib.where(mask, a, v),
    lambda lib, mask, a: lib.where(mask, a, 0.0),
    lambda lib, mask, a: lib.where(mask, 2, a),
    lambda a, mask, b: a.where(mask, b),
    lambda a, mask: a.masked_fill(mask, 3),
    lambda c, mask, s: c.masked_fill(mask, s),
    lambda lib, a, mask: a.masked_fill(mask[0], -lib.inf).softmax(1),
    # Reductions
    lambda c: c.sum((0, 2)),
    lambda c: c.mean([0, -1], True),
    lambda e: e.sum(0),
    lambda e: e.prod(0),
    lambda s: s.sum(0),
    lambda ties: ties.prod(1),
    lambda a: a.var(False),
    lambda a: a.var(1, False),
    lambda a: a.std(unbiased=False),
    lambda c: c.var((0, 1), correction=2),
    lambda c: c.norm(),
    lambda a: a.norm(dim=1),
    lambda a: a.norm(1),
    lambda a: a.norm(3, 0, True),
    lambda lib, v: v.norm(lib.inf),
    lambda lib, a: lib.norm(a, 2, -1),
    # Indexing
    lambda a: a[1],
    lambda a: a[-1, 2],
    lambda a: a[:, 1:3],
    lambda a: a[::2, None],
    lambda c: c[..., 0],
    lambda s: s[None],
    lambda s: s[...],
    lambda a: a[3:],
    lambda a, y: a[y[1]],
    lambda a, mask: a[mask],
    lambda c, mask: c[:, mask],
    lambda a: a[[0, 0, 2]],
    lambda a, y: a[[0, 1, 2], y],
    lambda v, ys: v[ys],
    lambda c: c[0, :, [1, 2]],
    lambda c, y: c[[1], :, y],
    lambda a, y: a[range(3), y],
    lambda lib, a, y: a[lib.arange(3), y],
    lambda a: a[True],
    lambda a: a[[]],
    lambda a, mask: a[mask[:, 0], 1:],
    lambda c, mask: c[1, mask],
    # Shapes
    lambda c: c.reshape(6, -1),
    lambda c: c.view(-1),
    lambda a: a.T.reshape((2, 6)),
    lambda a: a.t().contiguous().view(12),
    lambda s: s.view(1),
    lambda c: c.flatten(),
    lambda c: c.flatten(1),
    lambda lib, c: lib.flatten(c, 0, 1),
    lambda s: s.flatten(),
    lambda a: a[None, :1].squeeze(),
    lambda a: a.unsqueeze(-1),
    lambda a: a[:1].squeeze(0),
    lambda a: a.squeeze(1),
    lambda c: c.transpose(0, -1),
    lambda c: c.permute(2, 0, 1),
    lambda v: v.expand(3, -1),
    lambda a: a[:, :1].expand(2, 3, 5),
    lambda s: s.expand(2),
    lambda v: v.t(),
    lambda c: c.mT,
    lambda lib, a, b, e: lib.cat([a, b, e]),
    lambda lib, a, b: lib.cat((a, b), dim=-1),
    lambda lib, a, b: lib.stack([a, b], 2),
    lambda lib, s: lib.stack([s, s]),
    lambda a: a.split(3, 1),
    lambda lib, v: lib.split(v, [1, 3]),
    lambda c: c.chunk(2, 1),
    lambda v: v.chunk(3),
    lambda a: tuple(a),
    lambda a, y: a.gather(1, y[:, None]),
    lambda lib, a, ys: lib.gather(a, 0, ys),
    lambda a: a.tril(),
    lambda c: c.triu(1),
    lambda lib, a: lib.tril(a, -1),
    # Products and linear systems
    lambda a, sq: a @ sq,
    lambda a, v: a @ v,
    lambda v, sq: v @ sq,
    lambda v, w: v @ w,
    lambda c, sq: c @ sq,
    lambda c: c @ c.mT,
    lambda v, c: v @ c.mT,
    lambda c, v: c @ v,
    lambda a, sq: a.mm(sq),
    lambda lib, v, w: lib.dot(v, w),
    lambda lib, a, b: lib.einsum("ij,kj->ik", a, b),
    lambda lib, sq: lib.einsum("ii", sq),
    lambda lib, sq: lib.einsum("ii->i", sq),
    lambda lib, c, v: lib.einsum("...j,j", c, v),
    lambda lib, c, a, v: lib.einsum("bij, ij, j -> b", c, a, v),
    lambda lib, a: lib.einsum("ij->", a),
    lambda lib, a, b: lib.einsum("ij,ij->ij", a, b[:1]),
    lambda lib, v, w: lib.einsum("i,j", [v, w]),
    lambda lib, a: lib.einsum("ji", a),
    lambda lib, sq, v: lib.linalg.solve(sq, v),
    lambda lib, sq, a: lib.linalg.solve(sq, a.T),
    lambda lib, sq, a: lib.linalg.solve(sq.expand(3, 4, 4), a),
    lambda a: a.long(),
    lambda a, y: (a.float() * y[0]).detach() > 0,
    lambda y: y.double(),
    lambda mask: mask.long(),
    lambda lib, a: a.to(lib.float64),
    # Activations, layers and losses
    lambda F, ties: F.relu(ties),
    lambda F, ties: F.leaky_relu(ties),
    lambda F, a: F.leaky_relu(a, 0.3),
    lambda F, a: F.softplus(a),
    lambda F, a: F.softplus(a, 2, 1),
    lambda F, a: F.gelu(3 * a),
    lambda F, a: F.gelu(3 * a, approximate="tanh"),
    lambda F, a: F.tanh(a),
    lambda F, a: F.softmax(a, dim=1),
    lambda F, c, b: F.linear(c, b),
    lambda F, a, sq, v: F.linear(a, sq, v),
    lambda F, v, a: F.linear(v, a),
    lambda F, ys: F.one_hot(ys),
    lambda F, y: F.one_hot(y, 6),
    lambda F, ys, a: F.embedding(ys, a),
    lambda F, y, a: F.embedding(y[1], a),
    lambda F, a: F.dropout(a, 0.5, False),
    lambda F, a: F.dropout(a, 1.0),
    lambda F, img, k, v: F.conv2d(img, k, v),
    lambda F, img, k: F.conv2d(img[0], k),
    lambda F, img, k: F.conv2d(img, k, None, (2, 1), (1, 2), (1, 2)),
    lambda F, img, k, v: F.conv2d(img, k[:, :2], v, groups=2),
    lambda F, img, k: F.conv2d(img, k[..., :1], padding="same"),
    lambda F, img: F.max_pool2d(img, 2),
    lambda F, img: F.max_pool2d(img, 3, 2, 1),
    lambda F, img: F.max_pool2d(img[0], (2, 1), 1, 0, 2),
    lambda F, ties: F.max_pool2d(ties[None], 2, 1),
    lambda F, img: F.max_pool2d(img.relu(), 2),
    lambda F, c, v, w: F.layer_norm(c, (4,), v, w),
    lambda F, c: F.layer_norm(c, [3, 4], eps=0.1),
    lambda F, a, v, w: F.batch_norm(a, None, None, v, w, True),
    lambda F, c: F.batch_norm(c, None, None, training=True),
    lambda F, a, w, p, v: F.batch_norm(a, w.detach(), p[0].detach(), v),
    lambda F, a, b: F.smooth_l1_loss(a, b, beta=0.5),
    lambda F, a, b: F.smooth_l1_loss(a, b, beta=0.0),
    lambda F, s: F.mse_loss(s, s * s),
    lambda F, p, q: F.binary_cross_entropy(p, q.detach(), q[0].detach()),
    lambda F, a, q, p: F.binary_cross_entropy_with_logits(
        a, q.detach(), p[0].detach(), pos_weight=q[1].detach()
    ),
    # In-place methods
    lambda a, b, v, p: a.clone().add_(b, alpha=2).mul_(v).sub_(1).div_(p),
    lambda a, mask: a.clone().masked_fill_(mask, 2),
    lambda a: a.clone().clamp_(-0.5, 0.5),
    lambda a: a.clone().clamp_(max=0),
    lambda a, v: a.clone().copy_(v),
    lambda a, s: a.clone().fill_(s),
    lambda a: a.clone().zero_(),
    lambda F, a: F.relu(a.clone(), inplace=True),
    # Keywords and conversions
    lambda lib, a: lib.reshape(a, shape=(4, 3)),
    lambda lib, c: lib.permute(c, dims=(1, 0, 2)),
    lambda a: a.T.view_as(a.T),
    lambda a, y: a.to(y),
    lambda mask: mask.masked_fill(mask[0], 0),
    lambda y, p: y.clone().copy_(3 * p[:, 0].detach()),
    lambda p: p.norm(300),
    # Creation
    lambda lib: lib.arange(5),
    lambda lib: lib.arange(1, 7, 2),
    lambda lib: lib.full((2,), 3),
    lambda lib, y: lib.zeros_like(y),
    lambda lib, a: lib.ones_like(a),
    lambda lib: lib.arange(0, 1, 0.1, dtype=lib.double),
    lambda lib: lib.linspace(-1, 2, 7, dtype=lib.float64),
    lambda lib: lib.eye(2, 3, dtype=lib.long),
    lambda lib: lib.ones(2, 3, dtype=lib.bool),
    lambda lib: lib.tensor([[True], [False]]),
]


def run(lib, case, loss):
    tensors = {k: lib.tensor(x, requires_grad=x.dtype.kind == "f") for k, x in ARRAYS.items()}
    F = lib.nn.functional
    results = call_with(case, {"lib": lib, "F": F, "f": loss and loss(F), **tensors})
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


def check(case, loss=None):
    """Compare `case` in both libraries. Its parameter `f`, if it has one, is `loss(F)`."""
    for ours, theirs in zip(run(mg, case, loss), run(torch, case, loss), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("case", CASES, ids=source)
def test_expression(case):
    check(case)


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.lt, operator.ge, operator.eq, operator.ne])
def test_operator(op):
    check(lambda a, v, s: (op(a, v), op(a, s), op(a, 2)))


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.pow, operator.lt])
def test_operator_with_a_number_on_the_left(op):
    check(lambda p: op(0.5, p))


@pytest.mark.parametrize("name", UNARY.split())
def test_unary(name):
    method = operator.methodcaller(name)
    check(lambda lib, a, s, e, ties: (method(a), getattr(lib, name)(s), method(e), method(ties)))


@pytest.mark.parametrize("name", ["sqrt", "log", "log1p"])
def test_unary_of_positive_numbers(name):
    check(lambda lib, p: (getattr(p, name)(), getattr(lib, name)(p)))


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "std", "argmax", "argmin"])
def test_reduction(name):
    def case(lib, c):
        method, function = getattr(c, name), getattr(lib, name)
        return method(), method(1), function(c, dim=-1, keepdim=True), method(axis=0)

    check(case)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "cumsum"])
def test_along_one_dimension(name):
    def case(lib, c, a, s):
        return getattr(c, name)(1), getattr(lib, name)(a, dim=-1), getattr(s, name)(0)

    check(case)


@pytest.mark.parametrize("name", ["max", "min"])
def test_max_and_min(name):
    def case(lib, ties, c, a, b):
        method, function = getattr(ties, name), getattr(lib, name)
        return method(), *method(1), *function(c, -2, True), getattr(a, name)(b)

    check(case)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
class TestLosses:
    @pytest.mark.parametrize("name", PAIRED.split())
    def test_of_two_tensors_of_one_shape(self, name, reduction):
        check(lambda F, p, q: getattr(F, name)(p, q, reduction=reduction))

    @pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
    @pytest.mark.parametrize(
        "case",
        [
            lambda f, a, y: f(a, y),
            lambda f, v, y: f(v, y[0]),
            lambda f, c, ys: f(c, ys),
            lambda f, a, y: f(a, y, ignore_index=0),
            lambda f, a, y, v: f(a, y, v.detach().abs(), ignore_index=3),
            lambda f, a, y: f(a, y.masked_fill(y == 2, -100)),
        ],
        ids=source,
    )
    def test_of_class_labels(self, case, name, reduction):
        check(case, lambda F: partial(getattr(F, name), reduction=reduction))

    @pytest.mark.parametrize(
        "case",
        [
            lambda f, a, p: f(a, p),
            lambda f, v, p: f(v, p[0]),
            lambda f, c: f(c, c.softmax(1), label_smoothing=0.1),
            lambda f, a, p, v: f(a, p, v.detach().abs()),
            lambda f, a, y: f(a, y, label_smoothing=0.2),
            lambda f, a, y, v: f(a, y, v.detach().abs(), ignore_index=0, label_smoothing=0.2),
        ],
        ids=source,
    )
    def test_of_soft_labels(self, case, reduction):
        check(case, lambda F: partial(F.cross_entropy, reduction=reduction))


@pytest.mark.parametrize(
    "case",
    [
        lambda x: x * 2.5,
        lambda x, n: x * n,
        lambda n, x: n / x,
        lambda x, n: x + (n > 0),
        lambda x, n: x**n,
        lambda x: x * x.double(),
        lambda x: x.mean(),
        lambda lib, x: lib.pow(2.0, x),
    ],
    ids=source,
)
def test_float32_promotes_as_in_pytorch(case):
    def result(lib):
        x, n = lib.tensor([1.5, 2], dtype=lib.float32), lib.tensor([1, 2])
        return call_with(case, {"lib": lib, "x": x, "n": n}).numpy()

    np.testing.assert_allclose(result(mg), result(torch), rtol=1e-6, strict=True)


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
