"""What stays native, with no new version on each call, and does what the eager run does."""

import copy
import dataclasses
import gc
import os
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad as mg
from both_ways import Run, assert_alike, compare, snapshot, versions
from minigrad import nn, optim
from minigrad.nn import functional as F

CALLS = 12


def stays_native(script, most=4):
    (function,), _ = compare(script)
    assert 0 < versions(function) <= most, function.explain()
    return function


@pytest.mark.parametrize("dtype", [mg.float64, mg.float32])
@pytest.mark.parametrize(
    ("optimiser", "settings"),
    [
        (optim.SGD, {}),
        (optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        (optim.Adam, {}),
        (optim.AdamW, {}),
        (optim.RMSprop, {"centered": True, "momentum": 0.5, "lr": 0.01}),
    ],
)
def test_a_step(optimiser, settings, dtype):
    def script(compile):
        run = Run(optimiser, dtype=dtype, **settings)
        step = compile(run.step)
        for _ in range(CALLS):
            yield step(run.x, run.y), run.state()

    assert "0 calls back into Python" in stays_native(script, most=2).explain()


def a_new_rate(run, i):
    run.optimizer.param_groups[0]["lr"] = 0.1 * np.cos(i / 9)


def new_betas(run, i):
    run.optimizer.param_groups[0]["betas"] = (0.9 - i / 100, 0.99)


def train_and_eval(run, i):
    run.model.train(i % 3 > 0)


def a_short_batch(run, i):
    run.x, run.y = mg.randn(8 - 3 * (i % 4 == 3), 3), mg.randint(2, (8 - 3 * (i % 4 == 3),))


def weights_loaded(run, i):
    run.model.load_state_dict({k: v + i for k, v in run.model.state_dict().items()})


def weights_edited(run, i):
    run.model[0].weight.data[0] = i


def weights_edited_through_numpy(run, i):
    run.held = getattr(run, "held", run.model[0].weight.detach().numpy())
    run.held[0] += 1


def weights_replaced(run, i):
    run.model[0].weight.data = mg.randn(3, 4).T.contiguous()


def weights_transposed(run, i):
    run.model[0].weight.data = mg.randn(3, 4).T


def weights_frozen(run, i):
    run.model[0].requires_grad_(i % 4 < 2)


def strided_arguments(run, i):
    run.x, run.y = mg.randn(3, 16).T[i % 2 :: 2], mg.randint(2, (20,))[i : i + 8]


@pytest.mark.parametrize(
    "change",
    [
        *[a_new_rate, new_betas, train_and_eval, a_short_batch, weights_loaded, weights_edited],
        *[weights_edited_through_numpy, weights_replaced, weights_frozen, strided_arguments],
        weights_transposed,
    ],
)
def test_a_change_between_calls(change):
    def script(compile):
        run = Run(optim.Adam, [lambda: nn.BatchNorm1d(4), nn.Dropout], eps=1e-3)
        step = compile(run.step)
        for i in range(CALLS):
            change(run, i)
            yield step(run.x, run.y), run.state()

    stays_native(script)


def clipping(run, i):
    run.optimizer.zero_grad()
    F.cross_entropy(run.model(run.x), run.y).backward()
    norm = nn.utils.clip_grad_norm_(run.model.parameters(), i / 20)
    run.optimizer.step()
    return norm


def a_rate_as_an_argument(run, i):
    for group in run.optimizer.param_groups:
        group["lr"] = 0.1 / (1 + i) ** 0.5
    return run.step(run.x, run.y).item()


def batches_drawn_inside(run, i):
    rows = mg.randint(0, 8, (4,))
    return run.step(run.x[rows], run.y[rows]), rows


def manual_updates(run, i):
    run.model.zero_grad()
    loss = run.model(run.x).square().mean()
    loss.backward()
    first, second, third, fourth = run.model.parameters()
    first.data -= 0.01 * i * first.grad
    second.data.add_(second.grad.data, alpha=-0.1)
    third.data = third.data - 0.1 * third.grad
    with mg.no_grad():
        fourth[1:] -= fourth.grad[1:]
    return {"loss": loss.item(), "right": (run.model(run.x).argmax(1) == run.y).sum().item() / 8}


def accumulated_gradients(run, i):
    (run.model(run.x * i).square().mean() / 4).backward()


def zeroed_in_place(run, i):
    run.model(run.x).square().mean().backward()
    run.optimizer.step()
    run.optimizer.zero_grad(set_to_none=False)


def derivatives_inside_the_loss(run, i):
    run.optimizer.zero_grad()
    x = run.x.clone().requires_grad_()
    (first,) = mg.autograd.grad(run.model(x).sum(), x, create_graph=True)
    (second,) = mg.autograd.grad(first[:, 0].sum(), x, create_graph=True)
    loss = (second[:, 0] + first[:, 1] - i).square().mean()
    loss.backward()
    run.optimizer.step()
    return loss.detach()


def evaluation(run, i):
    run.model.eval()
    with mg.no_grad():
        probabilities = run.model(run.x * i).softmax(1)
    run.model.train()
    return probabilities, probabilities.max(1)


def what_a_selection_leaves_out(run, i):
    run.optimizer.zero_grad()
    out = run.model(run.x)
    mg.where(out > 0, out.sqrt(), out * out).sum().backward()
    run.optimizer.step()


def rows_written_in_a_loop(run, i):
    run.optimizer.zero_grad()
    out, rows = run.model(run.x), mg.zeros(8, 2)
    for t in range(1, 8):
        rows[t] = rows[t - 1] * 0.5 + out[t]
        rows[t][0] += i
    rows.square().mean().backward()
    run.optimizer.step()
    return rows


def a_tensor_kept_between_calls(run, i):
    run.x = (run.x * 0.5 + run.step(run.x, run.y)).detach()


def activations_kept_with_their_gradients(run, i):
    run.optimizer.zero_grad()
    run.out = run.model(run.x * i)
    run.out.retain_grad()
    run.flat = run.out.view(-1)
    run.flat.square().sum().backward()
    run.optimizer.step()
    return run.out, run.out.grad, run.flat


class Cube(mg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0].square()


def a_function_of_tensor_ops(run, i):
    run.optimizer.zero_grad()
    out = Cube.apply(run.model(run.x))
    out.register_hook(lambda g: g * 0.5)
    out.mean().backward()
    run.optimizer.step()


@pytest.mark.parametrize(
    "f",
    [
        *[clipping, a_rate_as_an_argument, batches_drawn_inside, manual_updates, evaluation],
        *[accumulated_gradients, zeroed_in_place, derivatives_inside_the_loss],
        *[what_a_selection_leaves_out, rows_written_in_a_loop, a_tensor_kept_between_calls],
        *[a_function_of_tensor_ops, activations_kept_with_their_gradients],
    ],
)
def test_a_kind_of_step(f):
    def script(compile):
        run = Run()
        step = compile(f)
        for i in range(CALLS):
            yield step(run, float(i)), run.state(), run.x

    stays_native(script)


@dataclasses.dataclass(frozen=True)
class Batch:
    x: mg.Tensor
    y: mg.Tensor


def test_a_step_every_few_batches_with_a_state_carried_over():
    def script(compile):
        run, h = Run(), mg.zeros(2)

        @compile
        def step(batch, h, i):
            h = run.model(batch.x).mean(0) + h.detach()
            (h * batch.y.sum()).sum().backward()
            if i % 3 == 2:
                run.optimizer.step()
                run.optimizer.zero_grad()
            return h

        for i in range(30):
            yield (h := step(Batch(run.x * i, run.y), h, i)), run.state()

    stays_native(script, most=5)


def test_results_that_share_memory_still_do():
    f = mg.compile(lambda x: (y := x * 2, y[1:], y.T), fullgraph=True)
    for _ in range(2):
        whole, rows, transposed = f(mg.ones(2, 2))
        rows[0, 0] = 7
        assert whole.tolist() == transposed.T.tolist() == [[2, 2], [7, 2]]


def test_copies_are_compiled_and_have_weights_of_their_own():
    run = Run()
    run.model, run.compiled = mg.compile(run.model, fullgraph=True), mg.compile(run.step)
    run.compiled(run.x, run.y)
    other, before = copy.deepcopy(run), snapshot(run.state()[0])
    other.compiled(run.x, run.y)
    assert_alike(snapshot(run.state()[0]), before)
    with mg.no_grad():
        assert not other.model(run.x).allclose(run.model(run.x))
        assert pickle.loads(pickle.dumps(run.model))(run.x).allclose(run.model(run.x))


def test_embeddings():
    def script(compile):
        table = nn.Embedding(5, 3, padding_idx=0)
        optimizer = optim.SGD(table.parameters(), lr=0.1)

        @compile
        def step(ids):
            optimizer.zero_grad()
            F.cross_entropy(table(ids).flatten(0, 1), ids.flatten() % 3, ignore_index=1).backward()
            optimizer.step()

        for _ in range(CALLS):
            yield step(mg.randint(5, (4, 6))), table.weight

    stays_native(script, most=2)


def test_repeated_arguments():
    def script(compile):
        @compile
        def f(a, b):
            a += 1
            return a * b

        x, y = mg.ones(2), mg.ones(2)
        for pair in [(x, y), (x, x), (y, x), (y, y)] * 3:
            yield f(*pair), x, y

    stays_native(script, most=2)


def test_a_derivative_in_an_argument_that_is_given_twice():
    f = mg.compile(lambda a, b: mg.autograd.grad(a * b, a)[0], fullgraph=True)
    a, b = mg.tensor(3.0, requires_grad=True), mg.tensor(5.0, requires_grad=True)
    assert [f(*pair).item() for pair in [(a, b), (a, a), (b, a), (b, b)]] == [5, 6, 3, 10]


def test_an_argument_that_is_a_weight():
    def script(compile):
        w = mg.ones(2)

        @compile
        def f(x):
            w.add_(1)
            return x * 2

        for x in [mg.ones(2), w] * 3:
            yield f(x), w

    stays_native(script, most=2)


def test_value_and_grad_on_arrays_and_numbers():
    def script(compile):
        t = np.linspace(0, 1, 5)

        def f(p, rate, y):
            return np.sum((p["a"][0] * np.exp(-rate * t) + p["a"][1] - y) ** 2) + p["b"].std()

        both, gradient = compile(mg.value_and_grad(f)), compile(mg.grad(lambda x: np.sin(x) * x))
        listed = compile(mg.value_and_grad(lambda x: np.prod(x)))
        for i in range(CALLS):
            yield both({"a": np.array([1.0, i]), "b": t[::-1] * i + t * t}, i / 3, y=t + i)
            yield gradient(i / 2), listed([1.0, i / 2])

    assert list(map(versions, compare(script)[0])) == [1, 1, 1]


def test_a_model_for_inference():
    def script(compile):
        run = Run(layers=[nn.Dropout])
        model = compile(run.model)
        assert isinstance(model, nn.Sequential)
        for i in range(CALLS):
            model.train(i % 2 == 0)
            run.step(run.x, run.y)
            with mg.no_grad():
                yield model(run.x), model(np.ones((2, 3)) * i), model.state_dict()

    stays_native(script)


def test_a_branch_on_data_has_a_version_for_each_side():
    def script(compile):
        f = compile(lambda x: mg.rand(1) + x if x.sum() + mg.rand(()) > 0 else x.exp())
        for i in range(CALLS):
            yield f(mg.ones(2) * (-1) ** i * (i + 1))

    assert "guards on data" in stays_native(script, most=2).explain()


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda x, y: (x, y + 2), IndexError),
        (lambda x, y: (x, y - 2), IndexError),
        (lambda x, y: (x * np.nan, y), FloatingPointError),
        (lambda x, y: (x[:, :2], y), ValueError),
    ],
)
def test_errors_are_the_eager_ones(spoil, error):
    def script(compile):
        run = Run(optim.Adam, [nn.Dropout])
        step = compile(run.step)
        for _ in range(3):
            for _ in range(3):
                step(run.x, run.y)
            with pytest.raises(error) as caught:
                step(*spoil(run.x, run.y))
            yield str(caught.value), run.state()

    stays_native(script)


@pytest.mark.parametrize("row", [4, -5, 2**40, -(2**62)])
def test_an_index_out_of_bounds_raises(row):
    x, f = mg.arange(8.0).view(4, 2), mg.compile(lambda x, rows: x[rows] * 2, fullgraph=True)
    assert f(x, mg.tensor([3, -4])).tolist() == [[12, 14], [0, 2]]
    with pytest.raises(IndexError):
        f(x, mg.tensor([0, row]))


def test_pythons_own_errors_on_numbers():
    f = mg.compile(lambda x, a: x * (1 / a), fullgraph=True)
    assert f(mg.ones(1), 2.0).item() == 0.5
    with pytest.raises(ZeroDivisionError):
        f(mg.ones(1), 0.0)


def test_a_result_is_its_callers():
    f = mg.compile(lambda x: (x + 1, x + 1, np.asarray(2.0) + np.zeros(1)), fullgraph=True)
    results = [f(np.array([float(i)])) for i in range(3)]
    for part in results[0]:
        part += 10
    assert np.ravel(results).tolist() == [11, 11, 12, 2, 2, 2, 3, 3, 2]


def test_a_returned_loss_has_been_through_backward():
    run = Run()
    loss = mg.compile(run.step, fullgraph=True)(run.x, run.y)
    assert float(loss) == loss.item() and "cross_entropy" in repr(loss)
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()


def test_threads_share_a_function():
    total, start = mg.zeros(50), threading.Barrier(4)

    @mg.compile(fullgraph=True)
    def add(x):
        total.add_(1)
        return (x * x).sum()

    def work(n):
        start.wait()
        return {add(mg.full((50,), float(n))).item() for _ in range(200)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {50}, {200}, {450}]
    assert total.tolist() == [800] * 50


def test_calls_leave_nothing_behind(no_collector):
    run = Run(optim.Adam, [nn.Dropout])
    step, counts = mg.compile(run.step, fullgraph=True), []
    for _ in range(50):
        step(run.x, run.y)
        counts.append(len(gc.get_objects()))
    assert counts[-1] == counts[10]


def test_a_method_and_a_function_inside_another():
    double = mg.compile(lambda x: x * 2)

    class Scaler:
        factor = 3

        @mg.compile(fullgraph=True)
        def scale(self, x):
            return double(x) * self.factor

    a, b = Scaler(), Scaler()
    b.factor = 5
    assert [s.scale(mg.ones(())).item() for s in (a, b, a, b)] == [6, 10, 6, 10]


def test_the_default_type_and_grad_mode_are_guarded():
    f = mg.compile(lambda: mg.ones(1) * (2 if mg.is_grad_enabled() else 3), fullgraph=True)
    found = [f(), mg.no_grad(f)()]
    mg.set_default_dtype(mg.float32)
    try:
        found.append(f())
    finally:
        mg.set_default_dtype(mg.float64)
    expected = [mg.tensor([2.0]), mg.tensor([3.0]), mg.tensor([2.0], mg.float32)]
    assert_alike(snapshot(found), snapshot(expected))


@pytest.mark.parametrize("length", [0, 100_000])
def test_a_log_of_losses(length):
    def script(compile):
        run, losses = Run(), [0.0] * length

        @compile
        def step():
            losses.append(run.step(run.x, run.y).item())

        for i in range(CALLS):
            yield step(), len(losses), losses[-2:]
            losses = [] if i == 8 else losses

    stays_native(script, most=1)


def test_a_total_of_losses_that_are_tensors():
    def script(compile):
        run, total = Run(), 0

        @compile
        def step():
            nonlocal total
            total += run.step(run.x, run.y) / 4

        step()
        seen = total.detach()
        for _ in range(CALLS):
            yield step(), total, seen

    stays_native(script, most=1)


def test_a_log_that_is_passed_in():
    def script(compile):
        run, logs = Run(), ([], [0.0] * 2000)
        step = compile(lambda x, losses: losses.append(run.step(x, run.y).item()))
        for i in range(CALLS):
            yield step(run.x, logs[i % 2]), logs[0], logs[1][1999:]

    stays_native(script, most=1)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_arguments_of_small_integers(dtype):
    def script(compile):
        run, rng = Run(), np.random.default_rng(0)

        @compile
        def step(pixels, labels, rows):
            x = mg.tensor(pixels / 255) + mg.from_numpy(pixels).double() / 255 + run.x[rows + 1]
            return run.step(x, mg.tensor(labels)), pixels.astype(np.float32).mean()

        for _ in range(CALLS):
            forms = (256, (8, 3)), (2, 8), (7, 8)
            yield step(*[rng.integers(0, *form).astype(dtype) for form in forms]), run.state()

    stays_native(script, most=1)


def test_training_and_validation_in_one_function():
    def script(compile):
        run = Run(optim.Adam, [lambda: nn.BatchNorm1d(4), nn.Dropout], eps=1e-3)
        x, y = run.x[:6], run.y[:6]

        @compile
        def epoch():
            run.model.train()
            loss = run.step(x, y)
            run.model.eval()
            with mg.no_grad():
                return loss.item(), F.cross_entropy(run.model(run.x[6:]), run.y[6:]).item()

        for _ in range(CALLS):
            yield epoch(), run.state(), run.model.training

    stays_native(script, most=1)


def test_many_heads_under_adam():
    def script(compile):
        trunk, heads = nn.Linear(3, 2), nn.ModuleList([nn.Linear(2, 1) for _ in range(10)])
        optimizer = optim.Adam([*trunk.parameters(), *heads.parameters()])

        @compile
        def step(x, k):
            optimizer.zero_grad()
            heads[k](trunk(x)).square().mean().backward()
            optimizer.step()

        for k in mg.randint(10, (60,)).tolist():
            yield step(mg.randn(4, 3), k), [(p, p.grad) for p in heads.parameters()]

    stays_native(script, most=10)


def test_a_list_that_the_step_never_reads():
    class Agent(nn.Module):
        def __init__(self):
            super().__init__()
            self.net, self.rollout, self.random = nn.Linear(2, 1), [], np.random.default_rng(0)

        def collect(self):
            self.rollout.append((mg.ones(2), self.random.normal()))

        def forward(self, x):
            return self.net(x)

    def script(compile):
        agent = Agent()

        @compile
        def step(x):
            agent.zero_grad()
            agent(x).sum().backward()

        for _ in range(CALLS):
            agent.rollout = []
            agent.collect()
            yield step(mg.randn(2)), agent.net.weight.grad

    stays_native(script, most=1)


def test_a_schedule_outside_the_step():
    def script(compile):
        run = Run(optim.Adam)
        schedule = optim.lr_scheduler.OneCycleLR(run.optimizer, 0.1, total_steps=CALLS + 1)
        step = compile(run.step)
        for _ in range(CALLS):
            yield step(run.x, run.y), run.state()
            schedule.step()

    stays_native(script, most=2)


def test_a_recurrence_that_fills_in_an_array_takes_no_copies():
    def total(p):
        v = np.zeros_like(p, shape=100)
        for t in range(1, 100):
            v[t] = p[0] + p[1] * v[t - 1]
        return v.sum()

    def script(compile):
        gradient = compile(mg.grad(total))
        return (gradient(np.array([0.1 * i, 0.9])) for i in range(3))

    counts = re.findall(r"(\d+) x \w+ over \(100,\)", stays_native(script, most=1).explain())
    assert 0 < sum(map(int, counts)) < 10


def test_a_view_of_an_argument_stays_one():
    def script(compile):
        f, data = compile(lambda x: (x.mul_(2).T[1], x.detach())), mg.randn(8, 2)
        for i in range(4):
            column, same = f(data[i : i + 3] if i % 3 else data[i : i + 3].clone())
            column += 1
            yield column, same, data

    stays_native(script, most=1)


def test_a_large_array_that_is_read_whole():
    def script(compile):
        data = np.random.default_rng(0).normal(size=(2000, 100))
        gradient = compile(mg.grad(lambda w: np.mean((data @ w) ** 2)))
        return (gradient(np.full(100, 0.1 * i)) for i in range(3))

    stays_native(script, most=1)


@pytest.mark.parametrize("kind", [int, np.int64])
@pytest.mark.parametrize("transform", [lambda f: f, mg.grad], ids=["plain", "grad"])
def test_a_changing_integer_beside_an_array(transform, kind):
    def script(compile):
        f = compile(transform(lambda a, k: np.sum(k * a + a / (k + 1))))
        for i in range(CALLS):
            yield f(np.array([0.5, 2.0]), kind(i))

    stays_native(script, most=2)


@pytest.mark.parametrize("config_of", [dict, SimpleNamespace])
def test_a_path_in_a_config(config_of, tmp_path):
    config = config_of(k=2.0, out=tmp_path / "k")
    read = (lambda: config["k"]) if config_of is dict else (lambda: config.k)
    scale = mg.compile(lambda x: x * read(), fullgraph=True)
    assert [scale(mg.ones(1)).item() for _ in range(4)] == [2] * 4


def test_an_open_file_in_a_config(tmp_path):
    with open(tmp_path / "log", "w") as file:
        config = SimpleNamespace(k=2.0, out=file)
        scale = mg.compile(lambda x: x * config.k, fullgraph=True)
        log = mg.compile(lambda: config.out.write("a"))
        assert [scale(mg.ones(1)).item() for _ in range(4)] == [2] * 4
        with pytest.warns(UserWarning, match="`config.out`"):
            assert [log() for _ in range(4)] == [1] * 4
    assert (tmp_path / "log").read_text() == "aaaa"


@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
@pytest.mark.parametrize("read", [lambda path: int(path.read_text()), os.path.getsize])
def test_a_path_that_is_read_is_never_stale(read, tmp_path):
    config = {"path": tmp_path / "k"}
    scale = mg.compile(lambda x: x * read(config["path"]))
    for k in 1, 1, 1, 2, 3:
        config["path"].write_text(str(k).ljust(k))
        assert scale(mg.ones(1)).item() == k
