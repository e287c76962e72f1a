"""`gradcheck` on functions of PyTorch and of JAX."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

check = functools.partial(mg.gradcheck, raise_exception=False)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def test_neither_is_imported_unless_it_is_passed():
    code = (
        "import sys, minigrad as mg; mg.gradcheck(mg.exp, mg.ones(2, requires_grad=True)); "
        "mg.gradcheck(abs, 1.0, grad=1.0); assert not {'torch', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_the_recipe_in_the_docs(library):
    pytest.importorskip(library)
    page = (Path(__file__).parents[2] / "docs" / "gradcheck.md").read_text(encoding="utf-8")
    (code,) = re.findall(rf"```py\n(import {library}.*?)```", page, re.DOTALL)
    exec(code, {"__name__": "page"})


def scale_function(torch, factor=1, through=lambda x: x):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, gain, power):
            ctx.save_for_backward(x, gain)
            ctx.power = power
            return gain * x**power

        @staticmethod
        def backward(ctx, g):
            (x, gain), n = map(through, ctx.saved_tensors), ctx.power
            return g * gain * n * x ** (n - 1), factor * (g * x**n).sum(0), None

    return Scale


@pytest.mark.parametrize("factor", [1, 1.001])
@pytest.mark.parametrize("requires_grad", [True, False])
def test_a_torch_function(torch, factor, requires_grad):
    x, gain = (torch.randn(shape, requires_grad=requires_grad) for shape in [(4, 3), (3,)])
    for fn in scale_function(torch, factor).apply, scale_function(torch, factor):
        report = check(fn, (x * 2, gain, 3))
        assert [(i.name, i.failed) for i in report.inputs] == [("x", False), ("gain", factor != 1)]
        assert bool(report) == (factor == 1) and "PyTorch" in str(report)
    assert gain.dtype == torch.float32 and gain.requires_grad == requires_grad


def test_torch_inputs_may_be_written_to_and_gradients_sparse(torch):
    assert mg.gradcheck(torch.relu_, torch.randn(3, requires_grad=True) * 2)
    table = torch.nn.Embedding(4, 2, sparse=True)
    assert mg.gradcheck(table, torch.tensor([1, 1, 3]), params=table)


def test_torch_second_derivatives(torch):
    inputs = torch.randn(4, 3), torch.randn(3), 3
    assert mg.gradcheck(scale_function(torch), inputs, order=2)
    report = check(scale_function(torch, through=torch.detach), inputs, order=2)
    assert (report.verdict, report.order) == ("fail", 2)


@pytest.mark.parametrize("trouble", [None, KeyboardInterrupt])
def test_a_torch_module_is_left_as_found(torch, trouble):
    nn, calls = torch.nn, []

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.3))
            self.cell, self.state = nn.RNNCell(4, 2), {}

        def forward(self, x):
            self.state["h"] = self.cell(self.body(x), self.state.get("h", torch.zeros(6, 2)))
            return self.state["h"]

    def loss():
        calls.append(1)
        value = nn.functional.cross_entropy(model(x), labels)
        if trouble and len(calls) == 9:
            raise trouble
        return value

    def snapshot():
        tensors = [*model.state_dict().values(), x, model.cell.bias_hh.grad, torch.get_rng_state()]
        return [(t.dtype, t.tolist()) for t in tensors], torch.get_default_dtype()

    model, x, labels = Net(), torch.randn(6, 3), torch.arange(6) % 2
    pending, model.state = model(x).sum(), {}
    model.cell.bias_hh.grad = torch.ones(2)
    before, address = snapshot(), model.cell.weight_hh.data_ptr()
    with torch.no_grad():
        if trouble:
            with pytest.raises(trouble):
                mg.gradcheck(loss, params=model)
        else:
            report = mg.gradcheck(loss, params=model.parameters())
            assert report.accuracy < 1e-6 and report.inputs[0].name == "body.0.weight"
        assert not torch.is_grad_enabled()
    assert snapshot() == before and model.state == {} and model.cell.bias_ih.grad is None
    assert model.cell.weight_hh.data_ptr() == address
    pending.backward()
    assert model.cell.bias_ih.grad.dtype == torch.float32


@pytest.mark.parametrize("factor", [1, 1.05])
def test_a_torch_function_that_insists_on_float32(torch, factor):
    layer, scale = torch.nn.Linear(3, 3), scale_function(torch, factor)
    x, gain = torch.randn(4, 3), torch.randn(3, requires_grad=True)
    report = check(lambda: scale.apply(layer(x.float()), gain, 2), params=[layer, gain])
    assert "float32" in str(report) and report.verdict == ("pass" if factor == 1 else "fail")


def test_torch_innocent_causes(torch):
    table, ids = torch.nn.Embedding(4, 3, padding_idx=-1), torch.tensor([0, 3, 1])
    weight = torch.randn(4, 3, requires_grad=True)
    for fn, params in [
        (lambda: (table(ids) + 1) @ table.weight.T, table),
        (lambda: torch.nn.functional.embedding(ids, weight, 1), weight),
    ]:
        assert "padding_idx" in check(fn, params=params).culprit
    A = torch.randn(3, 3)
    assert "one triangle" in str(check(torch.linalg.cholesky, A @ A.T + torch.eye(3)))


def test_torch_refusals(torch):
    model, x = torch.nn.Linear(2, 2), torch.randn(2)
    early = model(x)
    with pytest.raises(ValueError, match="beforehand"):
        check(lambda: early * model(x), params=model)
    with pytest.raises(ValueError, match="These calls work"):
        check(model, np.ones(2))
    with pytest.raises(TypeError, match="real number"):
        check(torch.abs, torch.randn(2, dtype=torch.cfloat, requires_grad=True))


def test_a_gradient_written_by_hand_in_torch(torch):
    x, w = torch.randn(3), torch.randn(3)
    assert mg.gradcheck(lambda x: x.sin() @ w, x, grad=lambda x: x.cos() * w).accuracy < 1e-8
    assert not check(torch.sin, x, vjp=lambda x, g: g * x.sin())


def softplus(jax, factor=1, through=lambda x: x):
    @jax.custom_vjp
    def f(x):
        return jax.numpy.logaddexp(x, 0)

    f.defvjp(lambda x: (f(x), x), lambda x, g: (factor * g * jax.nn.sigmoid(through(x)),))
    return f


@pytest.mark.parametrize("factor", [1, 1.001])
def test_a_jax_custom_vjp(jax, factor):
    jnp, f = jax.numpy, softplus(jax, factor)

    def loss(p, labels, key):
        hidden = f(p["w"]) * jax.random.normal(key, (3,))
        return hidden[labels].sum() + p["b"][0] ** 2

    p = {"w": jnp.array([0.5, -1, 2]), "b": [jnp.array(0.3)]}
    report = check(loss, (p, jnp.array([0, 2, 2]), jax.random.key(0)))
    assert {i.name: i.failed for i in report.inputs} == {"p['b'][0]": False, "p['w']": factor != 1}
    assert bool(report) == bool(check(f, 0.3)) == bool(check(f, np.ones(2))) == (factor == 1)
    assert "JAX" in str(report) and jnp.ones(1).dtype == jnp.float32


def test_a_python_float_that_jax_leaves_unchecked_is_named(jax):
    report = mg.gradcheck(lambda x, gain: gain * x, (jax.numpy.ones(2), 2.0))
    assert report and "not checked: gain" in str(report)


def test_jax_branches_second_derivatives_and_hand_gradients(jax):
    x = jax.numpy.array([0.5, -1.0])
    assert mg.gradcheck(lambda x: x**3 if x[0] > 0 else x, x).accuracy < 1e-8
    assert mg.gradcheck(softplus(jax), x, order=2)
    assert check(softplus(jax, through=jax.lax.stop_gradient), x, order=2).verdict == "fail"
    assert mg.gradcheck(softplus(jax), x, grad=jax.nn.sigmoid).accuracy < 1e-8
    assert mg.gradcheck(lambda x: x * np.random.rand(), x)


@pytest.mark.parametrize("factor", [1, 1.05])
def test_a_jax_function_that_insists_on_float32(jax, factor):
    f, start = softplus(jax, factor), jax.numpy.zeros(2)

    def total(xs):
        return jax.lax.scan(lambda carry, x: (f(carry + x), None), start, xs)[0]

    report = check(total, jax.numpy.array([[0.5, -1.0], [0.2, 0.7]]))
    assert "float32" in str(report) and report.verdict == ("pass" if factor == 1 else "fail")


@pytest.mark.parametrize("x", [2.0, np.array([0.5, 2.0])])
def test_a_jax_function_of_plain_numbers(jax, x):
    assert "JAX" in str(mg.gradcheck(lambda x: jax.numpy.sin(x), x))
    assert not check(lambda x: softplus(jax, 1.01)(x), x)
    # Given plain numbers, this function returns plain numbers.
    assert "0.5 times" in str(check(lambda x: x * jax.lax.stop_gradient(x), x))
    with pytest.raises(ValueError, match="nothing to check"):
        check(lambda x: x * x, x)


@pytest.mark.parametrize(
    ("library", "version", "words"),
    [("jax", "0.7.2", "JAX 0.8 or later"), ("torch", "2.2.2+cpu", "PyTorch 2.3 or later")],
)
def test_an_old_version_is_refused_by_name(library, version, words, monkeypatch):
    module = pytest.importorskip(library)
    x = getattr(module, "numpy", module).ones(2)
    monkeypatch.setattr(module, "__version__", version)
    with pytest.raises(ImportError, match=words):
        mg.gradcheck(lambda x: x * x, x)
