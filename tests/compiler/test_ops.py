"""Every op and its VJPs, compiled on some values and then run on others."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
import op_cases
from both_ways import assert_alike, snapshot
from minigrad.nn import functional as F
from minigrad.trees import leaves

FAMILIES = [module.name for module in pkgutil.iter_modules(op_cases.__path__, "op_cases.")]
TABLE = [row for name in FAMILIES for row in importlib.import_module(name).TABLE]
CASES = {op: case for group, case in TABLE for op in group}


@pytest.mark.parametrize("op", CASES, ids=lambda op: op.name)
@settings(max_examples=4)
@given(data=st.data())
def test_op(op, data):
    d = op_cases.Draw(data)
    inputs, args = CASES[op](d)
    dtype = d.pick(np.float64, np.float32)

    def f(*xs):
        xs = [x.clone().requires_grad_(x.dtype.kind == "f") for x in xs]
        outs = leaves(op(*xs, **args))
        if live := [y for y in outs if y.requires_grad]:
            sum(y.sin().sum() for y in live).backward()
        return [y.detach().clone() for y in outs], [x.grad for x in xs]

    compiled = mg.compile(f, fullgraph=True)
    for scale in 1, 0.99, 1.01:
        xs = [mg.tensor(x * scale, dtype) if x.dtype.kind == "f" else mg.tensor(x) for x in inputs]
        assert_alike(snapshot(compiled(*xs)), snapshot(f(*xs)))


SPECIAL = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan, 1e-310]


@pytest.mark.parametrize(
    "f",
    [
        *[mg.maximum, mg.minimum, mg.pow, mg.div, mg.eq, mg.ne, mg.lt, mg.ge],
        lambda a, b: (a.sign(), a.relu(), a.abs(), a.sqrt(), a.isfinite(), a.isnan(), a.bool()),
        lambda a, b: (a.isinf(), b.float().isinf(), b.float().isnan(), b.float().isfinite()),
        lambda a, b: ((a + b).max(), (a * b).min(1), (a + b).softmax(1), (a * b).logsumexp(0)),
        lambda a, b: (a % b, a // b, a.clamp(b), mg.where(a > b, a, 1), ((a > 0) + (b > 0)).sum()),
    ],
)
def test_zeros_infinities_and_nan(f):
    compiled, a, b = mg.compile(f, fullgraph=True), mg.tensor(SPECIAL)[:, None], mg.tensor(SPECIAL)
    compiled(mg.rand(8, 1), mg.rand(8))
    assert_alike(snapshot(compiled(a, b)), snapshot(f(a, b)))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("f", [np.exp, np.tanh])
def test_exp_and_tanh_to_the_last_places(f, dtype):
    sizes = np.concatenate([np.geomspace(1e-320, 1e30, 5000), np.linspace(0, 760, 50000)])
    x = np.concatenate([sizes, -sizes, SPECIAL]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = f(x.astype(np.longdouble)).astype(dtype)
    found, info = mg.compile(lambda x: f(x), fullgraph=True)(x), np.finfo(dtype)
    np.testing.assert_allclose(found, expected, 3 * info.eps, info.smallest_subnormal, strict=True)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(x)].all()


def test_a_long_sum_in_float32():
    mean = mg.compile(lambda x: x.mean(0), fullgraph=True)
    assert mean(mg.full((10**6, 2), 0.1, dtype=mg.float32)).tolist() == pytest.approx([0.1] * 2)


@pytest.mark.parametrize("layer", [F.linear, lambda x, w: F.conv1d(x[..., None], w[..., None])])
def test_a_float32_weight_that_many_rows_share(layer):
    def gradient(w, x):
        return mg.autograd.grad(layer(x, w).sum(), w)[0]

    w, x = mg.ones(2, 2).float().requires_grad_(), mg.full((10**5, 2), 0.1, dtype=mg.float32)
    np.testing.assert_allclose(mg.compile(gradient, fullgraph=True)(w, x), 1e4, rtol=5e-5)


def test_a_wrong_kernel_is_caught(monkeypatch):
    from minigrad.compiler.emitting import jit, kernels

    monkeypatch.setattr(jit, "_engines", {})
    monkeypatch.setitem(kernels.INSTRUCTIONS, ("add", mg.float64), "fsub {t} {0}, {1}")
    with pytest.warns(UserWarning, match="does not give what NumPy gave"):
        assert mg.compile(lambda x: x + 2)(mg.ones(())).item() == 3
