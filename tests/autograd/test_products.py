"""`functional.vjp` and `jvp`, and a `Function` that calls its backward pass `vjp`."""

import pytest

import minigrad as mg

CALLS = {
    "one input": lambda f, lib, x, y, **options: f(lambda x: x**3 * y, x, y, **options),
    "no vector": lambda f, lib, x, y, **options: f(lambda x: x.exp() * y[0], x[:1], **options),
    "an unused input": lambda f, lib, x, y, **options: f(
        lambda a, b: (a * a, a.cos()), (x, y), (y, x), **options
    ),
    "a constant output": lambda f, lib, x, y, **options: f(
        lambda a, b: (a * b, y.detach()), (x, x), (y, x), **options
    ),
}


@pytest.mark.parametrize("name", ["vjp", "jvp"])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("create_graph", [False, True])
def test_as_in_pytorch(name, call, create_graph):
    def run(lib):
        x, y = (lib.tensor(v, dtype=lib.float64, requires_grad=True) for v in ([1, 2], [0.5, -3]))
        f = getattr(lib.autograd.functional, name)
        parts = CALLS[call](f, lib, x, y, create_graph=create_graph)
        results = [z for part in parts for z in (part if isinstance(part, tuple) else [part])]
        if create_graph:
            results += lib.autograd.grad(sum((z * z).sum() for z in results), x)
        return lib.cat(results).tolist()

    assert run(mg) == pytest.approx(run(pytest.importorskip("torch")), rel=1e-12)


@pytest.mark.parametrize("product", [mg.autograd.functional.vjp, mg.autograd.functional.jvp])
def test_a_vector_must_fit(product):
    for v in None, mg.ones(3):
        with pytest.raises(RuntimeError, match="shape"):
            product(mg.exp, mg.ones(2), v)


def test_vjp_is_another_name_for_a_functions_backward():
    class Double(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        vjp = staticmethod(lambda ctx, g: 2 * g)

    assert mg.grad(Double.apply)(3.0) == 2
