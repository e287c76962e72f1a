"""Python state is never stale: a guard notices, or the function runs eagerly and says why."""

import argparse
import collections
import dataclasses
import functools
import itertools
import math
import random
import sys
import time
import types

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from both_ways import Run, compare, versions

MODULES = {
    "argparse": argparse, "collections": collections, "dataclasses": dataclasses, "math": math,
    "functools": functools, "itertools": itertools, "random": random, "time": time,
    "types": types, "np": np, "mg": mg, "nn": nn,
}  # fmt: skip
TABLE = {math.cos: 2}
CLASS = "class C:\n {}\nc = C()"
CELL = """def make():
 k = 0
 def put(v):
  nonlocal k
  k = v
 return lambda: k, put
get, put = make()"""


def program(setup, body, change="", seen="None", calls=6):
    """A script whose `f(x)` has this body, with a change before each call, which is call `i`."""

    def script(compile):
        random.seed(0)
        np.random.seed(0)
        names = {"__name__": "script", **MODULES}
        exec(f"{setup}\ndef f(x):\n {body}", names)
        f = compile(names["f"])
        for i in range(calls):
            names["i"] = i
            exec(change, names)
            yield f(mg.tensor([1.0, i])), eval(seen, names)

    return script


@pytest.mark.parametrize(
    ("setup", "value", "change"),
    [
        ("", "k", "k = i // 2"),
        ("", "k", "k = i / 3"),
        ("", "k", "k = [1, 1.0, True, 2, 2.5, 0][i]"),
        ("", "math.exp(k)", "k = i / 3"),
        ("", "k", "k = mg.tensor([i, 2.0])"),
        ("", "k", "k = np.array([i, 2.0])"),
        ("def g(): return h()\ndef h(): return k", "g()", "k = i"),
        ("", "g()", "g = lambda i=i: i"),
        ("def g(a=1): return a", "g()", "g.__defaults__ = (i,)"),
        ("def g(): return 1", "g()", "g.__code__ = eval(f'lambda: {i}').__code__"),
        ("def g(): return g.k", "g()", "g.k = i"),
        (CELL, "get()", "put(i)"),
        (CELL, "get()", "put(i / 2)"),
        ("k = [0, [0]]", "k[1][0]", "k[1][0] = i"),
        ("k = []", "len(k)", "k.append(0)"),
        ("k = list(range(100))", "sum(k)", "k[50] = i"),
        ("k = {}", "k.get(3, -1)", "k[i] = 5"),
        ("k = {1: 1, 2: 2}", "next(iter(k))", "j = next(iter(k)); k[j] = k.pop(j)"),
        ("k = set()", "(3 in k)", "k.add(i)"),
        ("k = collections.deque([0], 2)", "k[0]", "k.append(i)"),
        ("k = collections.defaultdict(int, a=0)", "k['a']", "k['a'] = i"),
        ("k = np.zeros(2)", "k", "k[0] = i"),
        ("k = np.zeros(4); v = k[::2]", "np.exp(v).sum()", "k[2] = i"),
        ("t = mg.zeros(2); k = t.numpy()", "t", "k[0] = i"),
        ("t = mg.zeros(2)", "t.tolist()[0]", "t[0] = i"),
        ("t = mg.zeros(2)", "len(t)", "t.data = mg.zeros(i)"),
        ("k = types.SimpleNamespace(a=0)", "k.a", "k.a = i"),
        ("k = argparse.Namespace(a=0, out=open)", "k.a", "k.a = i"),
        ("k = types.ModuleType('config')", "k.a", "k.a = i"),
        ("P = collections.namedtuple('P', 'a')", "k.a", "k = P(i)"),
        ("c = dataclasses.make_dataclass('D', ['a'], slots=True)(0)", "c.a", "c.a = i"),
        (CLASS.format("a = 0"), "c.a", "C.a = i"),
        (CLASS.format("a = 7"), "c.a", "if i > 2: c.a = i"),
        (CLASS.format("a = 7"), "getattr(c, 'ab'[0])", "c.a = i"),
        (CLASS.format("a = 7"), "hasattr(c, 'b')", "if i > 2: c.b = i"),
        (CLASS.format("a = property(lambda s: s.b + k)"), "c.a", "c.b, k = i // 2, i // 3"),
        (CLASS.format("__getitem__ = lambda s, j: s.b"), "c[0]", "c.b = i"),
        (CLASS.format("a = 0"), "c.m()", "C.m = lambda s, i=i: i"),
        ("k = [0]; g = functools.partial(sum, k)", "g()", "k[0] = i"),
        (CLASS.format("a = 7"), "c.a", "c.__dict__ = {'a': i}"),
        (CLASS.format("a = 7") + "; c.b = 0", "c.a", "if i == 3: del c.b; c.a = 1"),
        (CLASS.format("a = 7") + "; c.b = 0", "c.a", "c.__class__ = type('D', (), {'a': i})"),
        ("w = nn.Parameter(mg.ones(1))", "getattr(w, 'a', 1)", "if i > 2: w.a = i"),
        (
            CLASS.format("a = 0") + "\ndef g():\n match c:\n  case C(a=v): return v",
            "g()",
            "c.a = i",
        ),
        ("", "float(k * k > 0)", "k = 2 ** (10 * i + 2)"),
        ("", "(k // 2 + 7 % k)", "k = 2 * i - 3"),
        ("k = [0]; g = k.count", "g(3)", "k[0] = i"),
        ("", "abs(-2)", "if i > 2: abs = lambda v: v"),
        ("m = nn.Sequential(nn.ReLU())", "m(x - 2)", "m[0] = [nn.Tanh(), nn.ReLU()][i % 2]"),
        ("m = nn.Sequential(nn.ReLU())", "m(x)", "m.append(nn.Tanh())"),
        ("m = nn.LeakyReLU()", "m(-x)", "m.negative_slope = i / 10"),
        ("m = nn.ReLU()", "m(x)", "if i > 2: m.forward = mg.tanh"),
        ("m = nn.Module(); m.ps = []", "len([*m.parameters()])", "m.ps.append(nn.Linear(1, 1))"),
    ],
)
def test_a_guard_notices(setup, value, change):
    compare(program(setup, f"return x * {value}", change))


@pytest.mark.parametrize(
    ("setup", "body", "change", "seen"),
    [
        ("k = 0", "global k\n k += 1\n return x * k", "", "k"),
        (CLASS.format("pass") + "; c.k = 0", "c.k += 1", "", "c.k"),
        ("c = {'a': 2, 'step': 0}", "return x * c['a']", "c['step'] += 1", "None"),
        ("", "return x * math.cos(k) * math.isfinite(x[1].item())", "k = i / 3", "None"),
        (
            "from math import exp",
            "return mg.tensor([exp(k), 1]) + mg.full((2,), k)",
            "k = i / 3",
            "0",
        ),
        ("", "return nn.functional.dropout(x, k)", "k = 0.1 + i / 20", "None"),
        ("", "return x.float() * k * k", "k = np.float32(i)", "None"),
        ("", "return x * k['x'][0]", "k = {'x': [mg.rand(2), 0.5]}", "None"),
        ("k = mg.rand(9, 3)[:, 1:]", "k[0] += x\n return k[mg.randint(9, (2,))]", "", "k"),
        ("", "return (x * 2).chunk(2)", "", "None"),
        ("k = 0.0", "global k\n k += x.sum().item()", "", "k"),
        (CLASS.format("a = 0"), "c.h = c.h * 0.5 + x", "c.h = vars(c).get('h', mg.ones(2))", "c.h"),
        (CLASS.format("on = None"), "c.on = True", "c.on = False", "c.on"),
        ("m = nn.ReLU(); m.log = [0.5]", "return m(x)", "m.log.append(1.0)", "None"),
        ("loud = False", "if loud:\n  print(x)\n return x + 1", "", "None"),
        ("k = None", "global k\n if k is None:\n  k = [mg.ones(2)]\n return x + k[0]", "", "k"),
    ],
)
def test_it_stays_native(setup, body, change, seen):
    (f,), _ = compare(program(setup, body, change, seen, calls=10))
    assert 0 < versions(f) <= 2


@pytest.mark.parametrize(
    ("setup", "body", "seen", "cause"),
    [
        ("", "return x + np.random.rand()", "np.random.rand()", "numpy.random"),
        ("from numpy.random import rand", "return x + rand()", "None", "rand"),
        ("g = np.random.default_rng(0)", "return x + g.random()", "g.random()", "Generator"),
        ("", "return x + random.random()", "random.random()", "random"),
        ("from random import gauss", "return x + gauss(0, 1)", "None", "random"),
        ("", "import random as r\n return x + r.random()", "None", "random"),
        ("", "return x * (time.time() > 0)", "None", "time"),
        ("from time import perf_counter as t", "return x * (t() > 0)", "None", "perf_counter"),
        ("k = itertools.count()", "return x + next(k)", "None", "count"),
        ("k = iter(range(99))", "for j in k:\n  return x + j", "None", "range_iterator"),
        ("k = (j for j in range(99))", "return x + next(k)", "None", "generator"),
        (CLASS.format("k = 0"), "C.k += 1", "C.k", "`C.k`"),
        ("log = []", "log.append((1, x.sum().item()))", "log", "`log`"),
        ("log = {}", "log[len(log)] = x * 2", "log", "`log`"),
        ("k = np.zeros(2)", "k[0] += 1\n return x + k", "k", "`k`"),
        ("k = 0", "global k\n try:\n  print(end='')\n finally:\n  k += 1", "k", "print"),
        (
            "k = []\ndef note():\n k.append(1)",
            "try:\n  return x + random.random()\n finally:\n  note()",
            "k",
            "random",
        ),
        ("k = [0]", "try:\n  x = x + 1\n  k[0] += 1\n  id(x)\n except:\n  pass", "k", "caught"),
        ("w = mg.ones(2, requires_grad=True)", "return w * x", "None", "differentiated later"),
        ("w = mg.ones(2, requires_grad=True) * 2", "return (w * x).detach()", "None", "graph"),
        ("", "return x[0]", "None", "view"),
        ("", "return x.numpy() * 2", "None", "NumPy array"),
        ("", "return float(x.sum() + mg.rand(()))", "None", "plain Python"),
        ("a = mg.zeros(2); b = a[:1]", "a.add_(x)\n return b * 2", "a", "shares memory"),
        ("t = mg.zeros(2); k = t.numpy()", "t.add_(x)\n return x * k", "t", "shares memory"),
        ("", "return x * mg.rand(2, generator=mg.Generator())", "None", "Generator"),
        (
            "",
            "try:\n  return x[(2 - x[1:]).long()]\n except IndexError:\n  return x + 0",
            "0",
            "catches",
        ),
        ("k = np.zeros(3)", "return k[1:]", "None", "view"),
        ("k = np.zeros(10**6)", "return x + k[:2]", "None", "large"),
    ],
)
def test_it_runs_eagerly_and_says_why(setup, body, seen, cause):
    script = program(setup, body, seen=seen, calls=10)
    _, (warning,) = compare(script, native=False)
    assert cause in warning and "eagerly" in warning
    with pytest.raises(RuntimeError, match="cannot be compiled"):
        compare(script)


def test_the_warning_has_the_users_line_and_nothing_happens_twice(capsys):
    run = Run()

    @mg.compile
    def step():
        loss = run.step(run.x, run.y).item()
        print(f"{loss:.6f}")

    with pytest.warns(UserWarning, match=r'(?s)print.*test_state.py", line.*print\(f') as caught:
        for _ in range(8):
            step()
    printed, run = capsys.readouterr().out.split(), Run()
    assert printed == [f"{run.step(run.x, run.y).item():.6f}" for _ in range(8)]
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("f", "arguments", "cause"),
    [
        (lambda v: (v * 300).astype("uint8"), [np.ones(2), np.ones(2) / 2], "uint8"),
        (lambda v: np.where(v > 0, np.full(2, 200, "u1"), 0) * 2, [np.ones(2)], "uint8"),
        (lambda n: mg.ones(1) * (type(n) is int), [1, 2, 3], "type"),
        (lambda t: mg.ones(1) * TABLE.get(math.cos, t), [0.5], None),
        (lambda n: mg.FloatTensor(n).zero_() + (1 << n), [1, 2, 3], None),
        (lambda t: np.where(np.arange(2) > 0, t, np.ones(2, "f4")), [0.5, 1.5], None),
    ],
)
def test_a_stand_in_does_not_show(f, arguments, cause):
    _, warned = compare(lambda compile: map(compile(f), arguments), native=not cause)
    assert not cause or cause in warned[0]


def test_an_argument_that_is_also_reached_by_name():
    def script(compile):
        state = {"h": mg.ones(2)}

        @compile
        def f(given, x):
            state["h"] = x * 2
            return given["h"] + 1, given

        for i, given in enumerate([{"h": mg.ones(2)}] * 3 + [state] * 2):
            h, same = f(given, mg.ones(2) * i)
            yield h, same is given

    compare(script, native=False)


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


@pytest.mark.parametrize(
    ("body", "change", "cause", "most"),
    [
        ("return x * len(k)", "k = 'a' * i", "`k` keeps changing", 32),
        ("return mg.arange(99)[mg.arange(99) < x[1]]", "", "keep changing", 9),
        ("return mg.ones(int(x[1]))", "", "keep changing", 9),
    ],
)
def test_recompiling_is_bounded(body, change, cause, most):
    (f,), (warning,) = compare(program("", body, change, calls=50), native=False)
    assert cause in warning and versions(f) <= most


def test_without_llvmlite(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.warns(UserWarning, match="llvmlite.*\n.*\n.*\n.*extra"):
        assert mg.compile(lambda x: x + 1)(mg.ones(())).item() == 2
    with pytest.raises(RuntimeError, match="llvmlite"):
        mg.compile(lambda x: x + 1, fullgraph=True)(mg.ones(()))


def test_detect_anomaly_sees_each_op():
    f = mg.compile(lambda x: x.log() * 0, fullgraph=True)
    f(mg.ones(1))
    with pytest.raises(FloatingPointError, match="log"), mg.autograd.detect_anomaly():
        f(-mg.ones(1))


def test_a_debugger_or_a_coverage_tool_gets_its_trace_function_back():
    def tool(frame, event, argument):
        return None

    previous = sys.gettrace()
    sys.settrace(tool)
    try:
        mg.compile(lambda x: x + 1, fullgraph=True)(mg.ones(1))
        assert sys.gettrace() is tool
    finally:
        sys.settrace(previous)
