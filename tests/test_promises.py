"""The promises of docs/promises.md, in that order. Warnings are errors, so none may slip out."""

import asyncio
import collections
import copy
import dataclasses
import gc
import math
import pickle
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F

INF, NAN = math.inf, math.nan


def leaf(data):
    return mg.Tensor(data, requires_grad=True)


def gradient(f, data):
    x = leaf(data)
    f(x).sum().backward()
    return x.grad.tolist()


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


class TestAnyDepth:
    def test_a_million_ops(self, no_collector):
        y = x = leaf(0)
        for _ in range(1_000_000):
            y = y + 1
        y.backward()
        assert x.grad.item() == 1

    def test_doubling_is_not_exponential(self):
        y = x = leaf(1)
        for _ in range(50):
            y = y + y
        y.backward()
        assert x.grad.item() == 2**50

    @pytest.mark.parametrize("step", [lambda y: y[::-1], lambda y: y.add_(1)])
    def test_long_chains_of_views_and_writes(self, step):
        x = leaf([1, 2])
        y = x * 1
        for _ in range(20_000):
            y = step(y)
        y.mul_(3)
        assert mg.autograd.grad(y[0], x, create_graph=True)[0].tolist() == [3, 0]


class Scale(mg.autograd.Function):
    @staticmethod
    def forward(ctx, w, a):
        ctx.a = a.numpy() if isinstance(a, mg.Tensor) else a
        return w * a

    @staticmethod
    def backward(ctx, g):
        return g * ctx.a, None


class TestEdits:
    @pytest.mark.parametrize(
        "use",
        [
            lambda w, a: w * a,
            lambda w, a: a @ w,
            lambda w, a: w * mg.from_numpy(a),
            lambda w, a: w * mg.as_tensor(a),
            lambda w, a: np.einsum("i,i", a, w),
            lambda w, a: F.linear(w, a[None]),
            Scale.apply,
        ],
    )
    def test_of_a_source_array(self, use):
        w, a = leaf([1, 1]), np.array([2.0, 3.0])
        loss = use(w, a).sum()
        a[:] = 100
        loss.backward()
        assert w.grad.tolist() == [2, 3]

    @pytest.mark.parametrize("kind", [list, np.array, mg.tensor])
    @pytest.mark.parametrize(
        "use",
        [
            lambda w, i: w[i],
            lambda w, i: w.gather(0, i),
            lambda w, i: F.embedding(i, w[:, None]),
            lambda w, i: -F.nll_loss(w.expand(2, 3), i, reduction="sum"),
        ],
    )
    def test_of_an_index(self, kind, use):
        w, index = leaf([1, 1, 1]), kind([0, 0])
        loss = use(w, index).sum()
        index[0] = 2
        loss.backward()
        assert w.grad.tolist() == [2, 0, 0]

    @pytest.mark.parametrize("early", [True, False])
    @pytest.mark.parametrize("use", [mg.mul, Scale.apply])
    @pytest.mark.parametrize(
        "route",
        [
            lambda a: a,
            lambda a: a.data,
            lambda a: a.numpy(),
            lambda a: np.asarray(a.view(1, 2).T),
            lambda a: a[0:2].detach(),
            lambda a: nn.Parameter(a).data,
        ],
    )
    def test_of_a_tensor_by_any_route(self, route, use, early):
        w, a = leaf([1, 1]), mg.tensor([2.0, 3.0])
        handle = route(a) if early else None
        loss = use(w, a).sum()
        (handle if early else route(a))[...] = 100
        loss.backward()
        assert (w.grad.tolist(), a.tolist()) == ([2, 3], [100, 100])

    def test_of_a_result_that_the_rule_reads(self):
        x = leaf([0, 0])
        y = x.exp()
        loss = y.sum()
        y.data.fill_(7)
        loss.backward()
        assert x.grad.tolist() == [1, 1]

    def test_by_an_optimiser_between_two_passes(self):
        w = leaf(3)
        optimizer, first, second = optim.SGD([w], lr=1), w * w, w**3
        first.backward()
        optimizer.step()
        optimizer.zero_grad()
        second.backward()
        assert (w.item(), w.grad.item()) == (-3, 27)

    def test_of_the_shape(self):
        w = leaf([1, 2])
        loss = w.sum()
        w.data = mg.zeros(3, 2)
        with pytest.raises(RuntimeError, match="forward pass again"):
            loss.backward()


class TestNoWriteIsLost:
    @pytest.mark.parametrize(
        "write",
        [
            "x[0][1] = 5",
            "x.T[1][0] += 5",
            "x.view(-1)[1].fill_(5)",
            "x.data[0, 1] = 5",
            "x.detach().numpy()[0, 1] = 5",
            "x.split(1, 1)[1][0].add_(5)",
            "next(iter(x))[1:] += 5",
            "x[x.cumsum(1) + mg.tensor([[0, 1], [0, 0]]) > 0] += 5",
            "x.data = x + mg.tensor([[0, 5], [0, 0]])",
            "np.add(x[:1, 1:], 5, out=x[:1, 1:])",
            "nn.init.constant_(x[0, 1], 5)",
        ],
    )
    def test_to_a_tensor(self, write):
        x = mg.zeros(2, 2)
        exec(write, {"x": x, "mg": mg, "np": np, "nn": nn})
        assert x.tolist() == [[0, 5], [0, 0]]

    @pytest.mark.parametrize(
        "write", ["m.bias.data.add_(1)", "m.bias.data += 1", "m.state_dict()['bias'][0] = 1"]
    )
    def test_to_a_parameter(self, write):
        m = nn.Linear(1, 1)
        nn.init.zeros_(m.bias)
        exec(write, {"m": m})
        assert m(mg.zeros(1)).item() == 1

    def test_to_a_gradient(self):
        w = leaf([1, 2])
        w.sum().backward()
        kept = w.grad
        w.grad.data[0].zero_()
        w.sum().backward()
        assert kept.tolist() == w.grad.tolist() == [1, 2]

    def test_an_earlier_view_sees_a_step(self):
        w = leaf([1, 2])
        first, array = w[0], w.detach().numpy()
        w.sum().backward()
        optim.SGD([w], lr=1).step()
        assert (first.item(), array.tolist()) == (0, [0, 1])

    def test_through_a_view_of_an_array_that_is_long_gone(self):
        x = mg.zeros(3)
        part = x.numpy()[1:][::-1]
        x += 1
        part[0] = 5
        assert (x.tolist(), part.tolist()) == ([1, 1, 5], [5, 1])
        part[1] = 7
        del part
        x += 1
        assert x.tolist() == [2, 8, 6]

    @pytest.mark.parametrize(
        ("write", "cure"),
        [
            ("w += 1", "no_grad"),
            ("w[0][...] = 1", "no_grad"),
            ("n[0] = 0.5", "double"),
            ("n[0] = w[0]", "double"),
            ("n /= 2", "float tensor"),
            ("n[:1].expand(3)[0] = 1", "clone"),
            ("n += n[:, None]", r"x = x \+ y"),
        ],
    )
    def test_or_the_error_shows_what_works(self, write, cure):
        w, n = leaf([1, 2]), mg.tensor([3, 4])
        with pytest.raises((RuntimeError, TypeError), match=cure):
            exec(write, {"w": w, "n": n})
        assert (w.tolist(), n.tolist()) == ([1, 2], [3, 4])


class TestGradientsShareNoMemory:
    @pytest.mark.parametrize("create_graph", [False, True])
    def test_with_each_other_or_the_upstream_gradient(self, create_graph):
        a, b, g = leaf([1, 2]), leaf([3, 4]), mg.ones(2)
        (a + b).backward(g, create_graph=create_graph)
        a.grad *= 3
        a.grad.numpy()[0] = 7
        assert (a.grad.tolist(), b.grad.tolist(), g.tolist()) == ([7, 3], [1, 1], [1, 1])

    def test_between_entries(self):
        a = leaf([1, 2])
        first, second = mg.autograd.grad(a.sum(), [a, a])
        first[0] = 5
        assert (first.tolist(), second.tolist()) == ([5, 1], [1, 1])

    def test_with_momentum(self):
        w = leaf(0)
        optimizer = optim.SGD([w], lr=1, momentum=0.5)
        for _ in range(2):
            optimizer.zero_grad(set_to_none=False)
            (w * 1).backward()
            optimizer.step()
        assert w.item() == -2.5


class TestAGraphIsSpentOnce:
    @pytest.mark.parametrize("f", [lambda x: x + 1, lambda x: x[...], lambda x: (x * x).sum()])
    @pytest.mark.parametrize("first", [lambda y, x: y.backward(), mg.autograd.grad])
    def test_twice(self, f, first):
        x = leaf(2)
        y = f(x)
        first(y, x)
        with pytest.raises(RuntimeError, match="retain_graph"):
            y.backward()

    def test_a_shared_part_adds_nothing_before_it_raises(self):
        x, w = leaf(2), leaf(3)
        h = x * x
        (h * 2).backward()
        with pytest.raises(RuntimeError, match="retain_graph"):
            (h * w).backward()
        assert w.grad is None

    def test_unless_retained(self):
        x = leaf(2)
        y = x * x
        y.backward(retain_graph=True)
        y.backward()
        assert x.grad.item() == 8


class TestMemory:
    @pytest.mark.parametrize("create_graph", [False, True])
    def test_a_training_loop_makes_no_cycles(self, no_collector, create_graph):
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.ReLU())
        optimizer, x = optim.Adam(model.parameters()), mg.randn(4, 2)
        counts = []
        for _ in range(80):
            optimizer.zero_grad()
            h = model(x)
            h.retain_grad()
            h[0] = h[1] * 2
            Scale.apply(h[:, 0], np.ones(4)).sum().backward(create_graph=create_graph)
            optimizer.step()
            counts.append(len(gc.get_objects()))
        assert counts[-1] == counts[40]  # by then the bounded caches are full

    @pytest.mark.parametrize(
        "f",
        [
            lambda h: h.mean(),
            lambda h: h[:2].sum(),
            lambda h: h.view(10, -1).T[0].sum(),
            lambda h: h[np.arange(1000)].sum(),
            lambda h: Scale.apply(h, h).sum(),
        ],
    )
    def test_a_kept_loss_holds_no_large_array(self, f):
        loss = f(leaf(np.ones(1000)).tanh())
        loss.backward()
        seen, todo = set(), [loss]
        while todo:
            item = todo.pop()
            if isinstance(item, np.ndarray):
                assert item.size < 1000
                todo.append(item.base)
            elif id(item) not in seen and not callable(item):
                seen.add(id(item))
                todo += gc.get_referents(item)
        assert len(seen) > 10

    def test_a_graph_does_not_keep_its_tensors(self, no_collector):
        x = leaf(1)
        y, gone = x * 2, weakref.ref(x)
        del x
        y.backward()
        assert gone() is None


class TestGradMode:
    def test_per_thread(self):
        inside, done = threading.Event(), threading.Event()

        def rest():
            with mg.no_grad():
                inside.set()
                done.wait(10)
                return (leaf(1) * 2).requires_grad

        with ThreadPoolExecutor() as pool:
            other = pool.submit(rest)
            inside.wait(10)
            ours = (leaf(1) * 2).requires_grad
            done.set()
        assert (ours, other.result()) == (True, False)

    def test_per_task(self):
        async def records():
            await asyncio.sleep(0)
            return (leaf(1) * 2).requires_grad

        async def both():
            return await asyncio.gather(mg.no_grad()(records)(), records())

        assert asyncio.run(both()) == [False, True]

    def test_a_paused_generator_leaves_its_caller_alone(self):
        @mg.no_grad
        def modes():
            yield mg.is_grad_enabled()
            with mg.enable_grad():
                inner = mg.is_grad_enabled()
            yield inner

        assert [(mode, mg.is_grad_enabled()) for mode in modes()] == [(False, True), (True, True)]

    @pytest.mark.parametrize("where", ["forward", "backward"])
    @pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
    def test_after_an_interrupted_pass(self, where, error):
        failing = {where}

        def passed_on(stage, x):
            if stage in failing:
                raise error
            return x

        class Flaky(mg.autograd.Function):
            forward = staticmethod(lambda ctx, x: passed_on("forward", x))
            backward = staticmethod(lambda ctx, g: passed_on("backward", g))

        a, b, settings = leaf(2), leaf(3), np.geterr()
        with pytest.raises(error):
            loss = Flaky.apply(a) * b
            loss.backward()
        assert mg.is_grad_enabled() and np.geterr() == settings
        assert a.grad is None and b.grad is None
        failing.clear()
        (loss if where == "backward" else Flaky.apply(a) * b).backward()
        assert (a.grad.item(), b.grad.item()) == (3, 2)


def overwritten(x):
    y = x.sqrt()
    y[0] = 0
    return y


class TestSelections:
    @pytest.mark.parametrize(
        ("f", "expected"),
        [
            (lambda x: mg.where(x > 0, x.sqrt(), 3 * x), [3, 0.25]),
            (lambda x: np.where(x > 0, np.log(x) ** 2, 0), [0, math.log(4) / 2]),
            (lambda x: (x.sqrt() * x).masked_fill(x < 0, 0), [0, 3]),
            (lambda x: x.sqrt()[1], [0, 0.25]),
            (lambda x: x.sqrt()[x > 0], [0, 0.25]),
            (lambda x: mg.stack([x.sqrt(), x]).T.reshape(-1)[1:], [1, 1.25]),
            (lambda x: x.sqrt().gather(0, mg.tensor([1, 1])), [0, 0.5]),
            (lambda x: (1 / (x + 1)).expand(2, 2).triu(1), [0, -0.04]),
            (lambda x: F.mse_loss(x, mg.tensor([NAN, 1]), reduction="none")[1:], [0, 6]),
            (lambda x: np.logaddexp(np.log(x), 0)[1] + np.hypot(x.sqrt(), 0)[1], [0, 0.45]),
            (overwritten, [0, 0.25]),
        ],
    )
    def test_what_is_left_out_adds_zero(self, f, expected):
        assert gradient(f, [-1, 4]) == pytest.approx(expected)
        assert mg.grad(lambda x: f(x).sum())([-1, 4]) == pytest.approx(expected)

    def test_missing_targets_masked_after_the_subtraction(self):
        y = mg.tensor([1, NAN, 3])
        assert gradient(lambda w: ((w * 2 - y) ** 2)[~y.isnan()], 0) == -16

    def test_second_derivatives(self):
        def f(x):
            return np.where(x > 0, np.sqrt(x), x**3).sum()

        assert mg.hessian(f)([-1, 4]).tolist() == [[-6, 0], [0, -1 / 32]]

    def test_a_zero_gradient_keeps_its_own_derivative(self):
        assert mg.hessian(lambda x: (x.exp() - 1)[0] ** 2)([0, 0])[0, 0] == 2

    @pytest.mark.parametrize(
        "f",
        [
            lambda x: x.sqrt() * 0,
            lambda x: (x.sqrt() * 0)[:1],
            lambda x: mg.where(x < 0, x.sqrt(), x),
            lambda x: (lambda y: y[1] + 0 * y.sum())(x.sqrt()),
        ],
    )
    def test_any_other_nan_still_shows(self, f):
        assert math.isnan(gradient(f, [-1, 4])[0])


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: x**0, 0, 0),
        (lambda x: x ** mg.tensor([0.0, 1, 2]), 0, 1),
        (lambda y: 0**y, 2, 0),
        (mg.prod, [2, 0, 5], [0, 10, 0]),
        (mg.prod, [0, 0, 5], [0, 0, 0]),
        (mg.prod, [1e-200, 1e-200], [1e-200, 1e-200]),
        (lambda x: mg.maximum(x, x), 3, 1),
        (mg.max, [3, 3, 1], [0.5, 0.5, 0]),
        (mg.norm, [0, 0], [0, 0]),
        (mg.norm, [3e-200, 4e-200], [0.6, 0.8]),
        (mg.norm, [3e200, 4e200], [0.6, 0.8]),
        (mg.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (lambda x: x[[1, 1, 1, 0]], [5, 5, 5], [1, 3, 0]),
        (lambda x: mg.einsum("ii->", x), [[1, 2], [3, 4]], np.eye(2)),
        (mg.abs, 0, 0),
    ],
)
def test_edges_are_right(f, x, expected):
    np.testing.assert_allclose(gradient(f, x), expected, rtol=1e-15)


@pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
@pytest.mark.parametrize("row", [[1000, -1000, 0], [0, -INF, 1], [-INF] * 3, [-1000] * 3])
@pytest.mark.parametrize(
    "f",
    [
        mg.sigmoid,
        mg.tanh,
        F.softplus,
        lambda x: x.softmax(1) * mg.arange(3),
        lambda x: x.log_softmax(1)[:, 0],
        lambda x: x.logsumexp(1),
        lambda x: F.cross_entropy(x, mg.tensor([2, 0])),
        lambda x: F.cross_entropy(x, mg.tensor([-100, 0])),
        lambda x: F.cross_entropy(x, mg.tensor([[0.5, 0, 0.5]] * 2)),
        lambda x: F.nll_loss(x.log_softmax(1), mg.tensor([2, 0])),
        lambda x: F.binary_cross_entropy_with_logits(x, mg.tensor([[0.0, 0, 1]] * 2)),
        lambda x: F.binary_cross_entropy(x.sigmoid(), mg.tensor([[0.0, 1, 1]] * 2)),
    ],
)
def test_extremes_are_steady(f, row, dtype):
    x = mg.tensor([row, [1, 2, 3]], dtype, requires_grad=True)
    out = f(x)
    out.sum().backward()
    assert not out.isnan().any() and x.grad.isfinite().all()


class TestTheGraphIsNeverCutByAccident:
    @pytest.mark.parametrize(
        "cut",
        [
            *[math.exp, float, complex, np.asarray, np.array, np.float64, mg.tensor, mg.Tensor],
            *[mg.Tensor.numpy, np.floor, np.fft.fft, copy.deepcopy, pickle.dumps],
            lambda x: mg.tensor([x, x]),
            lambda x: mg.ones(2) * [x, x],
            lambda x: mg.full((2,), x),
            lambda x: mg.linspace(0, x, 3),
            lambda x: np.ones(2).__iadd__(x),
            lambda x: F.leaky_relu(x, x),
        ],
    )
    def test_an_error_names_the_way_out(self, cut):
        with pytest.raises((RuntimeError, TypeError), match=r"\.detach\(\)"):
            cut(leaf(1) * 2)

    @pytest.mark.parametrize("retain", [False, True])
    def test_float_works_once_no_gradient_can_be_lost(self, retain):
        x = leaf(1.5)
        loss = x * x
        assert f"{loss:.3f} {loss}" == "2.250 2.25"
        with mg.no_grad():
            assert float(loss) == 2.25
        loss.backward(retain_graph=retain)
        assert float(loss) == np.asarray(loss) == float(loss + loss) / 2 == 2.25
        with pytest.raises(RuntimeError, match="item"):
            float(loss + x)
        with pytest.raises(RuntimeError, match="item"):
            math.exp(x)


class TestLossesDoNotBroadcast:
    @pytest.mark.parametrize(
        "loss", [nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.BCELoss, nn.BCEWithLogitsLoss]
    )
    def test_a_column_against_a_vector(self, loss):
        with pytest.raises(ValueError, match=r"\(5, 1\).*\(5,\).*reshape"):
            loss()(mg.rand(5, 1), mg.rand(5))

    def test_nor_do_their_weights(self):
        with pytest.raises(ValueError, match=r"\(5, 1\).*\(5,\)"):
            nn.BCEWithLogitsLoss(pos_weight=mg.ones(5, 1))(mg.rand(5), mg.rand(5))

    @pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), nn.NLLLoss(mg.ones(3))])
    @pytest.mark.parametrize(
        ("labels", "message"),
        [
            ([0, -1], "label -1"),
            ([-100, 3], "label 3"),
            ([[0], [1]], r"\(2, 3\).*\(2,\), not \(2, 1\)"),
            ([0.0, 1.0], "long"),
        ],
    )
    def test_labels(self, loss, labels, message):
        with pytest.raises((IndexError, ValueError, TypeError), match=message):
            loss(mg.rand(2, 3), mg.tensor(labels))

    @pytest.mark.parametrize("use", [nn.Embedding(3, 2), lambda i: F.one_hot(i, 3)])
    def test_a_negative_index_does_not_wrap_around(self, use):
        with pytest.raises(IndexError, match="-1"):
            use(mg.tensor([0, -1]))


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

    def test_a_result_is_refused(self):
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


class TestLoopSlips:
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
