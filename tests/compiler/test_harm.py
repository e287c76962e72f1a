"""The traced call is a real call: it leaves what a plain one leaves, and tools see it."""

import cProfile
import functools
import gc
import inspect
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest

import minigrad as mg
from both_ways import Run, compare, versions
from helpers import source
from minigrad import optim
from minigrad.engine.mode import grad_mode
from minigrad.ops.op import observer


def a_step(run, losses):
    def step(rate):
        run.optimizer.param_groups[0]["lr"] = rate
        run.last = loss = run.step(run.x, run.y).item()
        losses.append(loss)

    return step


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
def test_ctrl_c_at_any_time(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def press_again(dropped):  # Python drops a Ctrl-C that lands in a finaliser.
        if dropped.exc_type is KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0.02)

    monkeypatch.setattr(sys, "unraisablehook", press_again)
    previous = signal.signal(signal.SIGALRM, interrupt)
    gc.disable()  # Python drops a Ctrl-C that lands in a collector's callback, as Hypothesis has.
    try:
        for delay in np.linspace(0.0005, 0.03, 40):
            run, losses = Run(optim.Adam), []
            run.step(run.x, run.y)

            compiled = mg.compile(a_step(run, losses), fullgraph=True)
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                deadline = time.monotonic() + 10
                while time.monotonic() < deadline:
                    compiled(0.01)
            (group,) = run.optimizer.param_groups
            assert {type(x) for x in (*losses, group["lr"], getattr(run, "last", 0.0))} == {float}
            assert len(run.model) == 3 and len(group["params"]) == len(run.optimizer.state) == 4
            assert observer.get() is None and sys.getprofile() is None
            grad_mode.set(True)  # Any `with no_grad():` can be left switched by Ctrl-C.
            compiled(0.01)
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, previous)


def test_an_error_leaves_what_the_plain_call_leaves():
    def script(compile):
        run, log = Run(), []

        @compile
        def step(x, rate, scratch):
            log.append((rate, run.step(x, run.y).item()))
            scratch[0] = rate
            if rate:
                raise KeyError(rate)

        step(run.x, 0.0, scratch := np.zeros(2))  # Given an array, the second call is traced.
        with pytest.raises(KeyError) as caught:
            step(run.x, 0.5, scratch)
        yield run.state(), log, scratch, caught.value.args

    compare(script)


class Config(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        self.latest = value


class Box:
    __slots__ = ("value",)


def test_no_stand_in_stays_behind():
    def script(compile):
        config, box, seen, counts, kept = Config(), Box(), set(), {}, None

        @compile
        def f(x, rate, array, given):
            nonlocal kept
            config["rate"], box.value, kept = rate, (x.sum().item(), array), array[1:]
            seen.add(rate)
            counts[x.argmax().item()] = given["copy"] = rate * 2
            return lambda: rate

        for i in range(4):
            array, given = np.arange(3.0), {"number": 0.5}
            getter = f(mg.ones(2), i / 2, array, given)
            array += 1
            yield config, config.latest, box.value, kept, [*seen], [*counts], given, getter()
            yield box.value[1] is array

    compare(script, native=False)


def test_no_stand_in_stays_in_a_result():
    def script(compile):
        f = compile(lambda x: (frozenset([x]), lambda y=x: y, functools.partial(max, x)))
        numbers, getter, partial = f(0.5)
        yield [*numbers], getter(), partial.args
        yield [window.stop for window in map(compile(lambda i: slice(i + 2)), range(4))]

    compare(script, native=False)


def test_an_optimisers_settings_are_plain_all_the_while():
    run, seen = Run(), set()
    step, group = mg.compile(run.step, fullgraph=True), run.optimizer.param_groups[0]

    def debugger(frame, event, argument):
        seen.add(type(group["lr"]))

    previous = sys.gettrace()
    sys.settrace(debugger)
    try:
        for i in range(6):
            group["lr"] = 0.1 / (i + 1)
            step(run.x, run.y)
    finally:
        sys.settrace(previous)
    assert seen == {float} and versions(step) <= 2


def test_a_logger_gets_plain_numbers():
    class Trainer(Run):
        def log(self, loss):
            self.lines.append(json.dumps(loss))

        def train(self, i):
            loss = self.step(self.x, self.y).item()
            if i % 5 == 4:
                self.log(round(loss, 6))

    def script(compile):
        trainer = Trainer()
        trainer.lines, train = [], compile(trainer.train)
        for i in range(20):
            yield train(i), trainer.lines

    (train,), _ = compare(script, native=False)
    assert versions(train) > 0


def test_a_debugger_sees_the_traced_call():
    def f(x):
        y = x + 1
        return y * 2

    def debugger(frame, event, argument):
        lines.extend([frame.f_lineno] if frame.f_code is f.__code__ and event == "line" else [])
        return debugger

    previous, lines, compiled = sys.gettrace(), [], mg.compile(f, fullgraph=True)
    sys.settrace(debugger)
    try:
        compiled(mg.ones(1))
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(previous)
    assert lines == [f.__code__.co_firstlineno + n for n in (1, 2)] and versions(compiled) == 1


def test_a_profiler_goes_on():
    def afterwards():
        pass

    f = mg.compile(lambda x: x + 1, fullgraph=True)
    with cProfile.Profile() as profile:
        f(mg.ones(1))
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]
    assert versions(f) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_fork_beside_a_compiled_step():
    run, stop = Run(), threading.Event()
    step = mg.compile(run.step, fullgraph=True)

    def train():
        while not stop.is_set():
            step(run.x, run.y)

    (thread := threading.Thread(target=train)).start()
    try:
        for _ in range(10):
            if not (child := os.fork()):
                signal.alarm(20)
                os._exit(step(run.x, run.y).item() < 0)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        thread.join()


@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
def test_compiling_beside_another_threads_first_call():
    run, meeting = Run(), threading.Barrier(2, timeout=20)
    step = mg.compile(run.step, fullgraph=True)
    (thread := threading.Thread(target=mg.compile(lambda: [meeting.wait() for _ in "ab"]))).start()

    def train():
        for _ in range(4):
            step(run.x, run.y)
        return versions(step)

    meeting.wait()
    try:
        if hasattr(os, "fork"):
            if not (child := os.fork()):
                try:
                    os._exit(train() == 0)
                finally:
                    os._exit(1)
            assert os.waitpid(child, 0)[1] == 0
        train()
    finally:
        meeting.wait()
        thread.join()
    assert train() > 0


def test_a_dropped_function_frees_its_code_and_its_model():
    run = Run()
    step = mg.compile(lambda: run.step(run.x * 1.25, run.y).sinh().item(), fullgraph=True)
    for _ in range(3):
        step()
    code = [weakref.ref(x) for x in step._versions[0].program.engines.values()]
    weight = weakref.ref(run.model[0].weight)
    run = step = None
    gc.collect()
    assert weight() is None and any(x() is None for x in code)


def test_tracing_keeps_no_arrays():
    def simulate(x):
        path = mg.zeros(300, *x.shape)
        for t in range(300):
            x = (x[:, None] * x).mean(1).tanh()
            path[t] = x
        return path

    x, f = mg.rand(300), mg.compile(simulate, fullgraph=True)
    tracemalloc.start()
    f(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # The products alone come to 216 MB, and as many copies of `path` again.
    assert f(x * 2).allclose(simulate(x * 2))


def test_a_fresh_process_imports_what_it_needs_in_the_trace():
    script = """
import numpy as np, minigrad as mg
f = mg.compile(lambda x: np.where(x > 0, x, 0) + np.median(x), fullgraph=True)
assert f(np.array([-1.0, 3.0])).tolist() == [1, 4] and "Version 1" in f.explain()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_signature_is_the_functions():
    def step(x, rate: float = 0.1):
        """One step."""

    compiled = mg.compile(step)
    assert inspect.signature(compiled) == inspect.signature(step)
    assert (compiled.__name__, compiled.__doc__) == ("step", "One step.")


def write_through_a_row(a, k):
    b = a.copy()
    b[k][0] = 5
    return b


def assign_to_integers(a):
    counts = (a[:2] > 0).astype(int)
    counts[0] = a[2]
    return counts


NAN = np.array([1.0, 2.0, np.nan, 4.0])
FINITE = np.arange(4.0)


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (write_through_a_row, [(np.ones((3, 2)), k) for k in (0, 1, 2, 1, 0, 2)]),
        (
            mg.grad(lambda a, k: np.sum(write_through_a_row(a, k) ** 2)),
            [(np.ones((3, 2)), k) for k in (0, 1, 2, 1, 0, 2)],
        ),
        (lambda y: np.interp([0.5, 1, 3], FINITE, y), [(FINITE,), (FINITE,), (NAN,), (NAN,)]),
        (lambda y: np.convolve(y, [1.0, 0.0]), [(FINITE,), (FINITE,), (NAN,), (NAN,)]),
        (assign_to_integers, [(FINITE,), (FINITE,), (NAN,), (NAN,)]),
        (lambda n: mg.ones(1) * (n == 2.0**53), [(1,), (2,), (2**53,), (2**53 + 1,), (2**53,)]),
        (lambda n: (~n, pow(n, 2, 5)), [(n,) for n in range(4)]),
        (lambda n: np.sign(n), [(1,), (2**64,), (5,)]),
        (lambda n: mg.ones(1) * (n * n > 0), [(2 ** (10 * i + 2),) for i in range(8)]),
        (lambda n: mg.ones(1) * (n // 2 + 7 % n), [(2 * i - 3,) for i in range(6)]),
        (lambda n: mg.FloatTensor(n).zero_() + (1 << n), [(1,), (2,), (3,), (2,)]),
        (lambda t: np.where(np.arange(2) > 0, t, np.ones(2, "f4")), [(0.5,), (1.5,)]),
        (lambda t: mg.tensor([np.exp(t), 1]) + mg.full((2,), t), [(0.5,), (1.5,)]),
        (lambda v: (v * 300).astype("uint8"), [(np.ones(2) / 2,), (np.ones(2) / 3,)]),
        (lambda v: np.where(v > 0, np.full(2, 200, "u1"), 0) * 2, [(np.ones(2),)] * 2),
        (lambda n: mg.ones(1) * (n * n) + n, [(np.int32(n),) for n in (1, 2, 3, 4)]),
        (lambda v: v + 200, [(np.array([n, 100], "u1"),) for n in (1, 99, 255)]),
        (lambda a, b: mg.ones(1) * (a is b), list(itertools.product([NAN, FINITE], repeat=2))),
        (lambda v: (v.tobytes(), v.flags.c_contiguous, repr(v)), [(FINITE,), (FINITE[::-1],)]),
    ],
    ids=source,
)
def test_numbers_and_arrays_behave_as_the_real_ones(f, calls):
    def script(compile):
        g = compile(f)
        for args in calls * 2:
            try:
                yield g(*args)
            except ValueError:
                yield "raised"

    compare(script, native=False)


def test_a_reshaped_argument_is_a_view_only_if_numpy_makes_one():
    def script(compile):
        flatten = compile(lambda a: a.reshape(4))
        for a in [np.eye(2).T, np.eye(2).T, np.eye(2)]:
            yield np.shares_memory(flatten(a), a)

    compare(script, native=False)


def assign_a_row(x, y):
    b = y * 1
    b[0] = x[0]
    return b.sum()


def add_in_place(x, y):
    b = y.copy()
    b += x
    return b.sum()


@pytest.mark.parametrize("f", [assign_a_row, add_in_place, lambda x, y: y.dot(x).sum()], ids=source)
def test_a_plain_array_takes_no_gradient(f):
    gradient = mg.compile(mg.grad(f), fullgraph=True)
    for _ in range(3):
        with pytest.raises((RuntimeError, TypeError), match="gradient"):
            gradient(np.ones((2, 2)), np.ones((2, 2)))


def test_an_argument_whose_graph_is_freed_in_some_calls():
    def script(compile):
        w, double = mg.ones(2, requires_grad=True), compile(lambda t: t * 2)
        for is_freed in True, True, False:
            h = w.exp()
            h.sum().backward(retain_graph=not is_freed)
            y = double(h + 1)
            yield is_freed or y.sum().backward(), w.grad

    compare(script, native=False)


def test_the_type_of_a_number_is_the_real_one():
    def is_a_float(x):
        kind = type(x)
        return kind is float

    _, (warning,) = compare(lambda compile: map(compile(is_a_float), [0.5, 1.5]), native=False)
    assert "isinstance" in warning


def test_an_argument_with_a_graph_changes_shape_in_place():
    w, f = mg.ones(2, requires_grad=True), mg.compile(lambda h: h.unsqueeze_(0).shape)
    assert f(w * 2) == (1, 2)


def test_detect_anomaly_sees_each_op():
    f = mg.compile(lambda x: x.log() * 0, fullgraph=True)
    f(mg.ones(1))
    with pytest.raises(FloatingPointError, match="log"), mg.autograd.detect_anomaly():
        f(-mg.ones(1))
