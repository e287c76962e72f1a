"""Random programs, with random changes between their calls, compiled beside eager.

A program is a list of statements. A statement or an expression is a tuple of a function and of the
expressions that it takes, after the program's variables `v`.
"""

import contextlib

import numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
import minigrad.numpy as np
from both_ways import compare
from helpers import parameters


class Variables:
    def __init__(self, **values):
        for name, value in values.items():
            setattr(self, name, value)


def evaluate(tree, v):
    return tree[0](v, *[evaluate(part, v) for part in tree[1:]])


def trees(functions, inner):
    def with_operands(f):
        return st.tuples(st.just(f), *[inner] * (len(parameters(f)) - 1))

    return st.sampled_from(functions).flatmap(with_operands)


def programs(terms, forms, statements):
    expressions = st.recursive(trees(terms, None), lambda inner: trees(forms, inner), max_leaves=4)
    return st.lists(trees(statements, expressions), min_size=1, max_size=6)


def put(target, index, value):
    target[index] = value


def add_to(target, index, value):
    target[index] += value


def scale(target, index, value):
    target[index] *= value


TERMS = [lambda v: v.a, lambda v: v.b, lambda v: v.x]
TENSOR_FORMS = [
    lambda v, p: p + v.rate,
    lambda v, p: p * v.s.k + v.s.array,
    lambda v, p: p.T,
    lambda v, p: p.relu(),
    lambda v, p: p[v.rows],
    lambda v, p: p[:, v.rows],
    lambda v, p: p.softmax(0),
    lambda v, p: p.cumsum(1),
    lambda v, p: p * mg.rand(3),
    lambda v, p: p.detach(),
    lambda v, p: p.float().double(),
    lambda v, p: p.reshape(-1)[::-1].reshape(3, 3),
    lambda v, p, q: (p - q).tanh(),
    lambda v, p, q: p @ q,
    lambda v, p, q: p + q.sum(0),
    lambda v, p, q: p * q[0, 1],
    lambda v, p, q: p + q[v.k],
    lambda v, p, q: mg.where(p > 0.1, q, v.rate),
    lambda v, p, q: mg.cat([p[1:], q[:1]]),
    lambda v, p, q: p if q.sum() > 0.01 else -p,
    lambda v, p, q: p + q.mean().item(),
]
TENSOR_STATEMENTS = [
    lambda v, p: setattr(v, "a", p * 1),
    lambda v, p: setattr(v, "b", p * 1),
    lambda v, p: put(v.a, v.rows, p),
    lambda v, p: put(v.b[v.k], 0, p[1, 2]),
    lambda v, p: add_to(v.b, 0, p[1]),
    lambda v, p: scale(v.a.T, slice(1, None), p[:2].tanh()),
    lambda v, p: v.s.buffer.copy_(p.detach().tanh()),
    lambda v, p: put(v.s.buffer, v.k, p.detach()[0].tanh()),
    lambda v: add_to(v.s.buffer, v.rows, 0.25),
    lambda v: scale(v.s.w.data, 0, 0.5),
    lambda v: v.x.mul_(0.5),
    lambda v: setattr(v.s.w, "grad", None),
    lambda v, p: setattr(v.s.w, "data", p.detach().double().tanh()),
    lambda v, p: v.log.append(p.tanh().mean().item()),
]
TENSOR_CHANGES = [
    lambda s: None,
    lambda s: setattr(s, "k", s.k + 1),
    lambda s: setattr(s, "rate", s.rate / 2),
    lambda s: add_to(s.array, 0, 1),
    lambda s: setattr(s, "x", mg.randn(3, 3)),
    lambda s: setattr(s, "x", mg.randn(5, 3)[1:4]),
    lambda s: setattr(s, "x", s.x.T),
    lambda s: setattr(s, "x", s.x.float()),
    lambda s: setattr(s, "x", s.buffer),
    lambda s: setattr(s, "rows", mg.randint(-3, 3, (3,))),
    lambda s: setattr(s, "rows", mg.tensor([0, 1, 3])),
    lambda s: setattr(s, "buffer", mg.randn(3, 3)),
    lambda s: setattr(s, "buffer", mg.randn(4, 3)[1:].T),
    lambda s: setattr(s, "held", s.buffer[0]),
    lambda s: setattr(s, "held", s.w.detach().numpy()),
    lambda s: setattr(s.w, "grad", None),
    lambda s: put(s.w.data, 1, 0.5),
    lambda s: s.w.requires_grad_(not s.w.requires_grad),
    lambda s: s.buffer.zero_(),
]


@settings(max_examples=50)
@given(
    programs([*TERMS, lambda v: v.s.w, lambda v: v.s.buffer], TENSOR_FORMS, TENSOR_STATEMENTS),
    st.lists(st.sampled_from(TENSOR_CHANGES), max_size=6),
)
def test_programs_on_tensors(statements, changes):
    def script(compile):
        w, buffer = mg.randn(3, 3, requires_grad=True), mg.randn(3, 3)
        s = Variables(w=w, buffer=buffer, k=1, array=numpy.array([0.5, -1, 2]))
        s.x, s.rows, s.rate, s.held = mg.randn(3, 3), mg.tensor([2, 0, 2]), 0.5, 0
        inside = Variables(w=w)

        @compile
        def f(x, rows, rate, k):
            v = Variables(x=x, rows=rows, rate=rate, k=k, s=inside, log=[])
            v.a, v.b = w * x, x.double().sin()
            for statement in statements:
                evaluate(statement, v)
            loss = (v.a * v.b).tanh().sum()
            if loss.requires_grad:
                loss.backward()
                w.data -= rate * w.grad.tanh() / 8
            return loss, v.b.detach() + 0, v.log

        for i, change in enumerate([lambda s: None] * 3 + changes + [lambda s: None] * 2):
            change(s)
            inside.buffer, inside.k, inside.array, result = s.buffer, s.k, s.array, "raised"
            with contextlib.suppress(IndexError):
                result = f(s.x, s.rows, s.rate, i % 2)
            yield result, w, w.grad, s.buffer, s.x, s.held, mg.rand(1)

    _, warnings = compare(script, native=False)
    assert all("share" in text or "changing" in text for text in warnings)


ARRAY_FORMS = [
    lambda v, p: p * v.rate + v.k,
    lambda v, p: p.T,
    lambda v, p: p[::-1],
    lambda v, p: p[v.rows],
    lambda v, p: p.reshape(-1)[::-1].reshape(3, 3),
    lambda v, p: p.copy(),
    lambda v, p: np.roll(p, 1, 0),
    lambda v, p: np.cumsum(p, 1),
    lambda v, p: np.where(p > 0.1, p, 0),
    lambda v, p: p.astype(np.float32).astype(float),
    lambda v, p, q: np.tanh(p - q),
    lambda v, p, q: p @ q,
    lambda v, p, q: p + q[v.k],
    lambda v, p, q: p * q[v.k, 1],
    lambda v, p, q: p * q[v.k][2],
    lambda v, p, q: np.stack([p[0], q[1], p[:, v.k]]),
    lambda v, p, q: p if q.sum() > 0.01 else -p,
    lambda v, p, q: p + v.entry * q.max(0),
]
ARRAY_STATEMENTS = [
    lambda v, p: setattr(v, "a", p * 1),
    lambda v, p: setattr(v, "b", p.copy()),
    lambda v: setattr(v, "b", v.a.T),
    lambda v: setattr(v, "entry", v.a[1, v.k]),
    lambda v: put(v.b[v.k], 0, 5),
    lambda v, p: put(v.a, (1, v.k), p[2, 0]),
    lambda v, p: put(v.a, (1, 0), p[2, 0] * 2),
    lambda v, p: put(v.a, v.k, p[0]),
    lambda v, p: put(v.a, v.rows, p * 1),
    lambda v, p: put(v.b[1:], (0, slice(2)), p[0, 1:]),
    lambda v, p: add_to(v.b[:, v.k], ..., p[1]),
    lambda v, p: scale(v.a.T, slice(1, None), np.tanh(p[:2])),
    lambda v, p: np.add.at(v.b, v.rows, p * 1),
    lambda v, p: np.multiply(p, 0.5, out=v.b),
]


@settings(max_examples=40)
@given(programs(TERMS, ARRAY_FORMS, ARRAY_STATEMENTS), st.booleans(), st.sampled_from("lih"))
def test_programs_on_arrays(statements, is_differentiated, integers):
    def f(x, rows, rate, k):
        v = Variables(x=x, rows=rows, rate=rate, k=k, a=x.copy(), b=np.sin(x), entry=x[0, 0])
        for statement in statements:
            evaluate(statement, v)
        return np.sum(np.tanh(v.a * v.b)) + v.entry, v.b + 0

    def script(compile):
        g = compile(mg.value_and_grad(f, has_aux=True) if is_differentiated else f)
        rng = numpy.random.default_rng(0)
        for i in range(7):
            x, rows = rng.normal(size=(3, 3)), rng.integers(-3, 3, 3).astype(integers)
            yield g(x.T if i == 5 else x, rows, i / 4, i % 3), x

    _, warnings = compare(script, native=False)
    assert all("changing" in text for text in warnings)
