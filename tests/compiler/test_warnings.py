"""What runs eagerly gives the eager results and one warning. Doing as that says makes it native."""

import argparse
import importlib.metadata
import inspect
import itertools
import json
import math
import random
import re
import sys
import time

import numpy as np
import pytest

import minigrad as mg
from both_ways import Run, compare, versions

# Each case is a script. With `fixed`, it does what the warning says. The line that the warning
# must quote ends in the comment "here".


def printing(compile, fixed):
    @compile
    def f(x):
        if not fixed:
            print(x.sum().item(), end="")  # here
        return x.sum().item()

    return f


def a_draw_of_numpys(compile, fixed):
    np.random.seed(0)

    def f(x):
        return x + np.random.rand()  # here

    return compile((lambda x: x + mg.rand(())) if fixed else f)


def a_draw_of_pythons(compile, fixed):
    def f(x):
        return x + random.gauss(0, 1)  # here

    random.seed(0)
    return compile((lambda x: x + mg.randn(())) if fixed else f)


def a_generator_of_numpys(compile, fixed):
    rng = np.random.default_rng(0)

    def f(x):
        return x + rng.normal()  # here

    g = compile((lambda x, noise: x + noise) if fixed else f)
    return (lambda x: g(x, rng.normal())) if fixed else g


def a_clock(compile, fixed):
    def f(x):
        return x * (time.time() > 0)  # here

    g = compile((lambda x, now: x * (now > 0)) if fixed else f)
    return (lambda x: g(x, time.time())) if fixed else g


def an_iterator(compile, fixed):
    counter = itertools.count()

    def f(x):
        return x + next(counter)  # here

    g = compile((lambda x, n: x + n) if fixed else f)
    return (lambda x: g(x, next(counter))) if fixed else g


def a_counter_inside(compile, fixed):
    count = mg.zeros(()) if fixed else 0

    def f(x):
        nonlocal count
        count += 1  # here
        return x * count

    return compile(f)


def a_number_from_outside(compile, fixed):
    beta = 0.0

    def f(x):
        return x * beta  # here

    g = compile((lambda x, beta: x * beta) if fixed else f)

    def call(x):
        nonlocal beta
        beta += 0.1
        return g(x, beta) if fixed else g(x)

    return call


def a_log_that_is_read(compile, fixed):
    losses = []

    def f(x):
        losses.append(x.sum().item())  # here
        return None if fixed else losses[-1]

    g = compile((lambda x: x.sum().item()) if fixed else f)
    return (lambda x: losses.append(g(x))) if fixed else g


def a_float_of_a_loss(compile, fixed):
    w = mg.ones(2, requires_grad=True)

    def f(x):
        (loss := (w * x).sum()).backward()
        return loss.item() if fixed else float(loss)  # here

    return compile(f)


def math_on_a_loss(compile, fixed):
    w = mg.ones(2, requires_grad=True)

    def f(x):
        (loss := (w * x).mean()).backward()
        return np.exp(loss.item()) if fixed else math.exp(loss.item())  # here

    return compile(f)


def a_retained_graph(compile, fixed):
    w = mg.ones(2, requires_grad=True)

    def f(x):
        loss = (w * x).sum()  # here
        loss.backward(retain_graph=True)
        return x * 2, loss.detach() if fixed else loss

    return compile(f)


def a_graph_from_outside(compile, fixed):
    w = mg.ones(2, requires_grad=True)

    @compile
    def f(h):
        ((h.detach() if fixed else h) * w).sum().backward()  # here

    return lambda x: (f(x * w), w.grad)


def a_hook_from_outside(compile, fixed):
    w = mg.ones(2, requires_grad=True)
    if not fixed:
        w.register_hook(lambda g: g * 2)

    @compile
    def f(x):
        (x * w).sum().backward()  # here
        w.grad *= 2 if fixed else 1

    return lambda x: (f(x), w.grad)


def a_view_of_an_argument(compile, fixed):
    @compile
    def f(a):  # here
        return a[1:].copy() if fixed else a[1:]

    return lambda x: f(x.numpy())


def a_transpose_in_place(compile, fixed):
    w = mg.arange(4.0).view(2, 2).clone()

    def f(x):
        w.copy_(w.t().clone()) if fixed else w.t_()  # here
        return w @ x

    return compile(f)


def shared_memory(compile, fixed):
    a = mg.zeros(2)
    b = a[:1].clone() if fixed else a[:1]

    def f(x):
        a.add_(x)  # here
        return b * 2

    return compile(f)


def a_write_to_an_array(compile, fixed):
    @compile
    def f(a):
        a = a.copy() if fixed else a
        a[0] += 1  # here
        return a * 2

    return lambda x: (f(a := x.numpy().copy()), a)


def a_plain_array_of_a_tensor(compile, fixed):
    def f(x):
        return x * 2 if fixed else x.numpy() * 2  # here

    return compile(f)


def an_array_indexed_by_an_argument(compile, fixed):
    data = mg.arange(9.0) if fixed else np.arange(9.0)

    @compile
    def f(rows):
        return data[rows] * 2  # here

    return lambda x: f(x.long().numpy() % 9)


def a_caught_error(compile, fixed):
    def f(x):
        try:
            return x[(2 + x[1:]).long()]  # here
        except IndexError:
            return x + 0

    return compile((lambda x: x[(x[1:] % 2).long()]) if fixed else f)


def a_size_from_data(compile, fixed):
    def f(x):
        numbers = mg.arange(99)
        return (numbers * (numbers < x[1]) if fixed else numbers[numbers < x[1]]).sum()  # here

    return compile(f)


def a_large_array(compile, fixed):
    data = mg.zeros(10**6) if fixed else np.zeros(10**6)

    def f(x):
        return x + data[:2]  # here

    return compile(f)


def an_exact_type(compile, fixed):
    def f(x, n):
        return x * (type(n) is int)  # here

    g = compile((lambda x, n: x * isinstance(n, int)) if fixed else f)
    return lambda x: g(x, int(x[1]))


def a_library(compile, fixed):
    def f(x):
        return json.dumps({"loss": x.sum().item()})  # here

    g = compile((lambda x: x.sum().item()) if fixed else f)
    return (lambda x: json.dumps({"loss": g(x)})) if fixed else g


def scikit_learn(compile, fixed):
    metrics = pytest.importorskip("sklearn.metrics")

    def f(x):
        return metrics.accuracy_score([0, 1], (x > 2).tolist())  # here

    g = compile((lambda x: x > 2) if fixed else f)
    return (lambda x: metrics.accuracy_score([0, 1], g(x).tolist())) if fixed else g


def a_scheduler(compile, fixed):
    run = Run()
    scheduler = mg.optim.lr_scheduler.ExponentialLR(run.optimizer, 0.9)

    def f(x):
        run.step(run.x, run.y)
        scheduler.step()  # here

    g = compile(run.step if fixed else f)
    return (lambda x: (g(run.x, run.y), scheduler.step())) if fixed else g


def a_draw_by_reflection(compile, fixed):
    def f(x):
        return x + getattr(np, "random").rand()  # noqa: B009  # here

    np.random.seed(0)
    return compile((lambda x: x + mg.rand(())) if fixed else f)


def lbfgs(compile, fixed):
    w = mg.ones(2, requires_grad=True)
    optimizer = mg.optim.LBFGS([w], max_iter=2)

    def closure():
        optimizer.zero_grad()
        (loss := (w**4).sum()).backward()
        return loss

    def f(x):  # here
        return optimizer.step(closure)

    g = compile(closure if fixed else f)
    return (lambda x: optimizer.step(g)) if fixed else g


def math_on_an_argument(compile, fixed):
    def f(x, t):
        return x * math.exp(-t)  # here

    g = compile((lambda x, decay: x * decay) if fixed else f)
    return lambda x: g(x, math.exp(-x[1].item()) if fixed else x[1].item())


def a_changing_index(compile, fixed):
    data = mg.arange(20.0)

    def f(x, i):
        return x * data[i]  # here

    g = compile((lambda x, i: x * data[i[None]]) if fixed else f)
    return lambda x: g(x, x[1].long())


def a_counter_named_like_a_method(compile, fixed):
    config, elsewhere = argparse.Namespace(scale=2.0), argparse.Namespace()

    @compile
    def f(x):
        return config.scale * x.sum()  # here

    def call(x):
        (elsewhere if fixed else config).sum = x.sum().item()
        return f(x)

    return call


def a_data_loader(compile, fixed):
    loader = mg.utils.data.DataLoader(mg.arange(4.0), 2, shuffle=True)

    def f(x):
        return [x * batch for batch in loader]  # here

    g = compile(mg.mul if fixed else f)
    return (lambda x: [g(x, batch) for batch in loader]) if fixed else g


def an_estimator(compile, fixed):
    scaler = pytest.importorskip("sklearn.preprocessing").StandardScaler().fit(np.eye(2))

    def f(a):
        return scaler.transform(a) * 2  # here

    g = compile((lambda a: a * 2) if fixed else f)
    return lambda x: g(scaler.transform(x[None].numpy()) if fixed else x[None].numpy())


CASES = [
    (lbfgs, "Compile the closure"),
    (math_on_an_argument, "math, do that outside"),
    (a_changing_index, "use a 1-D tensor"),
    (a_counter_named_like_a_method, "`config.sum`.*unused, move it"),
    (a_data_loader, "DataLoader outside"),
    (an_estimator, "uses `scaler`, which.*outside"),
    (a_scheduler, "`scheduler`.*outside"),
    (a_draw_by_reflection, "`np.random`.*mg.rand"),
    (printing, "`print`.*print outside"),
    (a_draw_of_numpys, "`np.random.ran.*mg.rand"),
    (a_draw_of_pythons, "`random.gauss`.*mg.rand"),
    (a_generator_of_numpys, "`rng`.*pass in"),
    (a_clock, "`time.time`.*pass in"),
    (an_iterator, "`counter`.*pass in"),
    (a_counter_inside, "`count`.*keep it in a tensor"),
    (a_number_from_outside, "`beta` keeps changing.*as an argument"),
    (a_log_that_is_read, "`losses`.*outside"),
    (a_float_of_a_loss, r"loss.item\(\) with no float"),
    (math_on_a_loss, "NumPy's functions for math's"),
    (a_retained_graph, r"`result\[1\]`.*\.detach\(\)"),
    (a_graph_from_outside, r"from outside.*\.detach\(\)"),
    (a_hook_from_outside, "hook.*change .grad"),
    (a_view_of_an_argument, r"`result`.*\.copy\(\)"),
    (a_transpose_in_place, r"`w`.*\.clone\(\)"),
    (shared_memory, r"`a`.*\.clone\(\)"),
    (a_write_to_an_array, r"`a`.*\.copy\(\)"),
    (a_plain_array_of_a_tensor, "Stay with tensor"),
    (an_array_indexed_by_an_argument, "keep .* in a tensor"),
    (a_caught_error, "catches"),
    (a_size_from_data, "keep changing.*mask"),
    (a_large_array, "`data`.*in a tensor"),
    (an_exact_type, "isinstance"),
    (a_library, "`json.dumps`.*outside"),
    (scikit_learn, "`metrics.accuracy_score`.*outside"),
]


@pytest.mark.parametrize(("case", "words"), CASES, ids=[case.__name__ for case, _ in CASES])
def test_the_warning_is_true(case, words):
    def script(compile, fixed=False):
        f = case(compile, fixed)
        return (f(mg.tensor([1.0, i])) for i in range(14))

    _, (warning,) = compare(script, native=False)
    (line,) = [line.strip() for line in inspect.getsourcelines(case)[0] if "# here" in line]
    assert re.search(words, warning, re.DOTALL), warning
    assert f'"{__file__}"' in warning and line in warning
    with pytest.raises(RuntimeError, match="cannot be compiled"):
        compare(script)
    (f,), _ = compare(lambda compile: script(compile, fixed=True))
    assert 0 < versions(f) <= 2


def test_nothing_happens_twice(capsys):
    run = Run()

    @mg.compile
    def step():
        print(f"{run.step(run.x, run.y).item():.6f}")

    with pytest.warns(UserWarning, match="print") as caught:
        for _ in range(8):
            step()
    printed, run = capsys.readouterr().out.split(), Run()
    assert printed == [f"{run.step(run.x, run.y).item():.6f}" for _ in range(8)]
    assert [warning.filename for warning in caught] == [__file__]


def test_a_result_is_differentiated_later():
    def script(compile):
        run = Run()
        model = compile(run.model)
        for _ in range(3):
            model(run.x).sum().backward()
            yield run.state()

    assert len(compare(script, native=False)[1]) == 1


def test_a_function_written_in_numpy():
    class Sine(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.x = x.numpy()
            return np.sin(ctx.x)

        @staticmethod
        def backward(ctx, g):
            return g * np.cos(ctx.x)

    def script(compile):
        w = mg.ones(2, requires_grad=True)
        step = compile(lambda x: Sine.apply(w * x).sum().backward())
        for i in range(4):
            yield step(mg.ones(2) * i), w.grad

    compare(script, native=False)


def test_recompiling_is_bounded():
    def script(compile):
        f = compile(lambda x: x.sum())
        return (f(mg.ones(n)) for n in range(1, 50))

    (f,), (warning,) = compare(script, native=False)
    assert "`x` keeps changing" in warning and versions(f) == 32


def test_without_llvmlite(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.warns(UserWarning, match="(?s)llvmlite is not installed.*extra"):
        assert mg.compile(lambda x: x + 1)(mg.ones(())).item() == 2
    with pytest.raises(RuntimeError, match="llvmlite"):
        mg.compile(lambda x: x + 1, fullgraph=True)(mg.ones(()))


def test_with_too_old_an_llvmlite(monkeypatch):
    monkeypatch.setattr(importlib.import_module("llvmlite"), "__version__", "0.43.0")
    with pytest.warns(UserWarning, match="llvmlite 0.43.0 is too old"):
        assert mg.compile(lambda x: x + 1)(mg.ones(())).item() == 2
