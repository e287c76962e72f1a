"""Python state is never stale: a guard notices the change, and the next call computes afresh."""

import argparse
import collections
import contextlib
import dataclasses
import enum
import functools
import importlib
import math
import operator
import os
import sys
import textwrap
import types

import numpy as np
import pytest

import minigrad as mg
from both_ways import compare, versions
from helpers import source
from minigrad import nn

K = 0
look_up = getattr


class Plain:
    a = 7


def fresh(**members):
    """An instance of a class of its own."""
    return type("Fresh", (), members)()


@dataclasses.dataclass
class Config:
    a: float = 0


@dataclasses.dataclass(slots=True)
class Slotted:
    a: float = 0


Pair = collections.namedtuple("Pair", "a")


def set_a(k, i):
    k.a = i


def set_first(k, i):
    k[0] = i


def set_global(k, i):
    global K
    K = i


def late(change):
    return lambda k, i: change(k, i) if i > 2 else None


def a_closure():
    k = 0

    def put(value):
        nonlocal k
        k = value

    return lambda: k, put


def behind_a_decorated_call():
    get, put = a_closure()

    class Scaled:
        @mg.no_grad()
        def __call__(self):
            return get()

    return Scaled(), put


def a_match(k):
    match k:
        case Config(value):
            return value


def the_global():
    return K


def a_view():
    whole = np.zeros(4)
    return whole, whole[::2]


def a_shared_tensor():
    tensor = mg.zeros(2)
    return tensor.numpy(), tensor


def a_model_with_a_list():
    model = nn.Module()
    model.layers = []
    return model


def add_a_layer(model, i):
    model.layers.append(nn.Linear(1, 1))


def rotate(k, i):
    key = next(iter(k))
    k[key] = k.pop(key)


def moved(k, i):
    if i == 3:
        del k.b
        k.a = 1


# Each row: what makes an object `k`, a factor that is read from it, and a change before call `i`.
READS = [
    (list, lambda: K, lambda k, i: set_global(k, i // 2)),
    (list, lambda: K, lambda k, i: set_global(k, [1, 1.0, True, 2, 2.5, 0][i])),
    (list, lambda: math.exp(K), lambda k, i: set_global(k, i / 3)),
    (list, lambda: K, lambda k, i: set_global(k, mg.tensor([i, 2.0]))),
    (list, lambda: K, lambda k, i: set_global(k, np.array([i, 2.0]))),
    (list, lambda: K(), lambda k, i: set_global(k, lambda: i)),
    (list, lambda: the_global(), set_global),
    (lambda: lambda a=1: a, lambda k: k(), lambda k, i: setattr(k, "__defaults__", (i,))),
    (lambda: lambda: 1, lambda k: k(), late(lambda k, i: setattr(k, "__code__", TWO.__code__))),
    (lambda: lambda: 1, lambda k: k.a, set_a),
    (a_closure, lambda k: k[0](), lambda k, i: k[1](i / 2)),
    (behind_a_decorated_call, lambda k: k[0](), lambda k, i: k[1](i)),
    (lambda: [0, [0]], lambda k: k[1][0], lambda k, i: set_first(k[1], i)),
    (list, lambda k: len(k), lambda k, i: k.append(0)),
    (lambda: list(range(100)), lambda k: sum(k), set_first),
    (dict, lambda k: k.get(3, -1), lambda k, i: k.update({i: 5})),
    (lambda: {1: 1, 2: 2}, lambda k: next(iter(k)), rotate),
    (set, lambda k: 3 in k, lambda k, i: k.add(i)),
    (lambda: collections.deque([0], 2), lambda k: k[0], lambda k, i: k.append(i)),
    (lambda: collections.defaultdict(int), lambda k: k[0], set_first),
    (lambda: np.zeros(2), lambda k: k, set_first),
    (a_view, lambda k: np.exp(k[1]).sum(), lambda k, i: set_first(k[0], i)),
    (a_shared_tensor, lambda k: k[1], lambda k, i: set_first(k[0], i)),
    (lambda: mg.zeros(2), lambda k: k.tolist()[0], set_first),
    (lambda: mg.zeros(2), lambda k: len(k), lambda k, i: setattr(k, "data", mg.zeros(i))),
    (lambda: [0], lambda k: k[0].a, lambda k, i: set_first(k, Pair(i))),
    (lambda: functools.partial(sum, [0]), lambda k: k(), lambda k, i: set_first(k.args[0], i)),
    (lambda: [0].count, lambda k: k(3), lambda k, i: set_first(k.__self__, i)),
    (types.SimpleNamespace, lambda k: k.a, set_a),
    (lambda: argparse.Namespace(out=open), lambda k: k.a, set_a),
    (lambda: types.ModuleType("config"), lambda k: k.a, set_a),
    (Slotted, lambda k: k.a, set_a),
    (Plain, lambda k: k.a, late(set_a)),
    (Plain, lambda k: hasattr(k, "b"), late(lambda k, i: setattr(k, "b", i))),
    (Plain, lambda k: k.a, lambda k, i: setattr(k, "__dict__", {"a": i})),
    (Plain, lambda k: k.a, lambda k, i: setattr(k, "__class__", type(fresh(a=i)))),
    (Plain, lambda k: k.a, lambda k, i: moved(k, i) if i else setattr(k, "b", 0)),
    (fresh, lambda k: k.a, lambda k, i: set_a(type(k), i)),
    (fresh, lambda k: k.m(), lambda k, i: setattr(type(k), "m", lambda self: i)),
    (lambda: fresh(b=property(lambda self: self.a)), lambda k: k.b, set_a),
    (lambda: fresh(__getitem__=lambda self, j: self.a), lambda k: k[0], set_a),
    (lambda: nn.Parameter(mg.ones(1)), lambda k: getattr(k, "a", 1), late(set_a)),
    (lambda: mg.ones(1), lambda k: k.name == "3", lambda k, i: setattr(k, "name", str(i))),
    # A library or a builtin reads these.
    (argparse.Namespace, lambda k: "4" in str(k), set_a),
    (types.SimpleNamespace, lambda k: "4" in repr(k), set_a),
    (argparse.Namespace, lambda k: k == type(k)(**{"a": 4}), set_a),
    (types.SimpleNamespace, lambda k: k == types.SimpleNamespace(**{"a": 4}), set_a),
    (Config, lambda k: k == Config(4), set_a),
    (Config, lambda k: "4" in str(k), set_a),
    (Config, lambda k: dataclasses.asdict(k)["a"], set_a),
    (Config, lambda k: a_match(k), set_a),
    (Plain, lambda k: look_up(k, "ab"[0]), set_a),
    (Plain, lambda k: operator.attrgetter("a")(k), set_a),
    (Plain, lambda k: vars(k)["a"], set_a),
    (Plain, lambda k: k.__getstate__()["a"], set_a),
    (lambda: (Plain(), "{0.a}".format), lambda k: int(k[1](k[0])), lambda k, i: set_a(k[0], i)),
    (Plain, lambda k: int("{0.a}".format(k)), set_a),  # noqa: UP030, UP032
    (lambda: enum.Enum("Kind", "ONE").ONE, lambda k: k.a, set_a),
    (lambda: enum.IntEnum("Kind", "ONE"), lambda k: k(1).a, lambda k, i: set_a(k.ONE, i)),
    (lambda: type("Meta", (type,), {})("C", (), {}), lambda k: k.a, lambda k, i: set_a(type(k), i)),
    (lambda: nn.Sequential(nn.ReLU()), lambda k, x: k(x), lambda k, i: k.append(nn.Tanh())),
    (nn.LeakyReLU, lambda k, x: k(-x), lambda k, i: setattr(k, "negative_slope", i / 10)),
    (nn.ReLU, lambda k, x: k(x), late(lambda k, i: setattr(k, "forward", mg.tanh))),
    (a_model_with_a_list, lambda k: len([*k.parameters()]), add_a_layer),
]
TWO = lambda: 2  # noqa: E731


@pytest.mark.parametrize(("make", "read", "change"), READS, ids=source)
def test_a_guard_notices(make, read, change):
    count = read.__code__.co_argcount

    def script(compile):
        k = make()
        f = compile(lambda x: x * read(*(k, x)[:count]))
        for i in range(6):
            change(k, i)
            for _ in range(2):  # The second call is native, so a third could be stale.
                yield f(mg.tensor([1.0, i]))

    (f,), _ = compare(script)
    assert versions(f) > 1


def test_the_seed_is_never_stale():
    def script(compile):
        f = compile(lambda x: x * mg.initial_seed())
        for i in range(6):
            mg.manual_seed(i)
            yield f(mg.ones(1))

    assert "initial_seed" in compare(script, native=False)[1][0]


def test_a_builtin_that_gets_hidden(monkeypatch):
    f = mg.compile(lambda x: x * abs(-2), fullgraph=True)
    assert f(mg.ones(())).item() == f(mg.ones(())).item() == 2
    monkeypatch.setitem(globals(), "abs", lambda value: value)
    assert f(mg.ones(())).item() == -2


@pytest.mark.parametrize(
    ("folder", "name"), [("src", "project"), ("site-packages", "project"), ("src", "wave")]
)
def test_a_module_counts_wherever_it_lives(folder, name, tmp_path, monkeypatch):
    (package := tmp_path / folder / name).mkdir(parents=True)
    (package / "config.py").write_text("K = 1")
    body = """
        SHIFT = 0
        def f(x):
            from .config import K
            return x * K + SHIFT
    """
    (package / "__init__.py").write_text(textwrap.dedent(body))
    monkeypatch.syspath_prepend(package.parent)
    for key in name, f"{name}.config":
        monkeypatch.setitem(sys.modules, key, None)  # So they are put back afterwards.
        del sys.modules[key]
    module = importlib.import_module(name)
    f = mg.compile(module.f, fullgraph=True)
    found = [f(mg.ones(())).item() for _ in range(3)]
    module.config.K = 2
    found += [f(mg.ones(())).item() for _ in range(3)]
    module.SHIFT = 10
    assert [*found, f(mg.ones(())).item()] == [1, 1, 1, 2, 2, 2, 12]
    assert versions(f) == 3


def keep_a_state(k, x):
    k.h = (k.h * 0.5 + x) if hasattr(k, "h") else x * 1
    return k.h


def keep_the_last_loss(k, x):
    k.last = x.sum().item()


def set_a_flag(k, x):
    k.on = True


def record_a_figure(k, x):
    k.table["loss"] = x.sum().item()


def log_by_key(k, x):
    k.logs["loss"].append((x.sum().item(), x * 2))


def add_to_totals(k, x):
    k.calls += 1
    for entry in x:
        k.total += entry.item()


def print_if_told(k, x):
    if k.a == 0:
        print(x)
    return x + 1


def set_up_once(k, x):
    if k.cache is None:
        k.cache = [mg.ones(2)]
    return x + k.cache[0]


def write_to_a_view(k, x):
    k.view[0] += x
    return k.view[mg.randint(9, (2,))]


@pytest.mark.parametrize(
    "f",
    [
        *[keep_a_state, keep_the_last_loss, set_a_flag, record_a_figure, log_by_key],
        *[print_if_told, set_up_once, write_to_a_view, add_to_totals],
        lambda k, x: (x * 2).chunk(2),
        lambda k, x: (x > 1).type(mg.float),
        lambda k, x: x * k.batch["x"][0],
    ],
    ids=source,
)
def test_it_stays_native(f):
    def script(compile):
        k, g = Plain(), compile(f)
        k.table, k.logs, k.cache, k.view = {}, {"loss": []}, None, mg.rand(9, 3)[:, 1:]
        k.calls, k.total = 0, 0
        for i in range(10):
            k.on, k.count, k.batch = False, i, {"x": [mg.rand(2)]}
            yield g(k, mg.tensor([1.0, i])), vars(k)

    (g,), _ = compare(script)
    assert 0 < versions(g) <= 2


def test_a_running_total_is_exact_whatever_it_was_in_the_trace():
    total = 1e20

    @mg.compile(fullgraph=True)
    def add(x):
        nonlocal total
        total += x.item()

    add(mg.ones(()))
    total = 0.0
    for _ in range(3):
        add(mg.tensor(2.0**-80))
    assert total == 3 * 2.0**-80 and versions(add) == 1


def after_a_branch_that_prints(k, x):
    if k.is_verbose:
        print(k.a)
    return x * k.a


def after_an_error_in_a_print(k, x):
    with contextlib.suppress(ZeroDivisionError):
        print(1 / k.a)
    return x * 2


def after_another_print(k, x):
    print(k.a)
    return x * k.a


@pytest.mark.parametrize(
    ("f", "names"),
    [
        (after_a_branch_that_prints, {}),
        (after_an_error_in_a_print, {}),
        (after_another_print, {"print": lambda value: None}),
    ],
)
def test_a_read_near_a_print_is_never_stale(f, names, capsys):
    def script(compile):
        k, g = Plain(), compile(types.FunctionType(f.__code__, globals() | names))
        k.is_verbose = False
        for k.a in 0, 0, 0, 0, 2, 2, 4:
            yield g(k, mg.ones(1)), capsys.readouterr().out

    compare(script, native=False)


def test_a_sum_that_left_a_float_as_it_was():
    def script(compile):
        total = math.inf

        @compile
        def add():
            nonlocal total
            total += 0.5

        for i in range(4):
            total = 0.0 if i == 2 else total
            yield add(), total

    compare(script, native=False)


def test_an_argument_that_is_also_reached_by_name():
    def script(compile):
        state = {"h": mg.ones(2)}

        @compile
        def f(given, x):
            state["h"] = x * 2
            return given["h"] + 1, given

        for i, given in enumerate([{"h": mg.ones(2)}] * 3 + [state] * 3):
            h, same = f(given, mg.ones(2) * i)
            yield h, same is given

    compare(script, native=False)


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.parametrize("start", [[], [1.5]])
def test_a_log_that_is_read_through_an_argument(is_given, start):
    def script(compile):
        losses = []

        def by_name(x, _, history):
            losses.append(x.sum().item())
            return x * sum(history)

        def by_argument(x, log, history):
            log.append(x.sum().item())
            return x * sum(history)

        f = compile(by_argument if is_given else by_name)
        for i in range(8):
            losses[:] = start
            yield f(mg.ones(2) * i, losses if is_given else None, losses if i > 3 else [*start])
            yield losses

    compare(script, native=False)


def test_a_dict_of_numbers_that_is_set_by_name_and_read_as_an_argument():
    def script(compile):
        figures = {"loss": 0.5}

        @compile
        def f(x, given):
            figures["loss"] = x.sum().item()
            return x * given["loss"]

        for i in range(8):
            yield f(mg.ones(2) * i, figures if i > 3 else {"loss": 0.5}), figures

    compare(script, native=False)


def test_a_list_that_is_given_twice():
    def changing(compile):
        @compile
        def f(a, b):
            a[0] *= 2
            return b[0]

        for i in range(4):
            yield f(both := [i + 0.5], both), both

    def reading(compile):
        f = compile(lambda a, b: mg.tensor(a) - 2 * mg.tensor(b))
        for i in range(8):
            yield f(first := [i + 0.5], first if i < 4 else [0.25])

    compare(changing, native=False)
    compare(reading)


def test_a_cached_property_and_an_unused_cached_method_stay_native():
    class Scaler:
        rate = 1.0

        @functools.cached_property
        def factor(self):
            return 2 * self.rate

        @functools.cache  # noqa: B019
        def unused(self):
            return self.rate

    def script(compile):
        scaler = Scaler()
        f = compile(lambda x: x * scaler.factor)
        for i in range(12):
            if i % 4 == 3:
                scaler.rate += 1
                del scaler.factor
            yield f(mg.ones(2) * i)

    (f,), _ = compare(script)
    assert versions(f)


@pytest.mark.parametrize("pack", [lambda x: x, lambda x: (x, 1)], ids=source)
def test_storing_an_argument_that_is_stored_already(pack):
    def script(compile):
        k, first = Plain(), mg.ones(2)
        k.last = pack(first)

        @compile
        def f(x):
            k.last = pack(x)

        for x in first, first, first * 2, first, first * 3:
            yield f(x), k.last

    compare(script)


def test_scipys_functions_on_plain_arrays_stay_native():
    pytest.importorskip("scipy")
    from minigrad.scipy import special, stats

    def script(compile):
        data = np.arange(3.0)
        f = compile(lambda v: special.logsumexp(v) + stats.norm.logpdf(data, v) + special.expit(v))
        g = compile(mg.grad(lambda v: v.sum() * special.logsumexp(data)))
        return ((f(data * i), g(data * i)) for i in range(4))

    assert all(map(versions, compare(script)[0]))


def test_a_number_that_changes_now_and_then_stays_native():
    k = Plain()
    f = mg.compile(lambda x: x * k.a, fullgraph=True)
    for k.a in range(12):
        assert {f(mg.ones(())).item() for _ in range(120)} == {k.a}


def test_a_guard_inside_a_library(monkeypatch):
    f = mg.compile(lambda x: x * int(os.getenv("FACTOR", "0")), fullgraph=True)
    for factor in 1, 2, 3:
        monkeypatch.setenv("FACTOR", str(factor))
        assert [f(mg.ones(())).item() for _ in range(4)] == [factor] * 4
