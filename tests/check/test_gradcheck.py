"""`gradcheck` on tensors and models: its calls, its culprit, and what it leaves behind."""

import functools
import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F

EXAMPLES = Path(__file__).parents[2] / "examples"
check = functools.partial(mg.gradcheck, raise_exception=False)


def leaf(*shape):
    return mg.randn(*shape, requires_grad=True)


def tanh_with(rule):
    class MyTanh(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.tanh()

        @staticmethod
        def backward(ctx, g):
            return rule(*ctx.saved_tensors, g)

    return MyTanh.apply


def right_rule(x, g):
    return g * (1 - x.tanh() ** 2)


def network():
    layers = nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.3), nn.Linear(4, 2)
    return nn.Sequential(*layers)


def test_tuples_in_and_out_with_other_arguments_passed_through():
    def fn(a, index, power, b, fixed):
        return a[index] ** power * fixed, (a @ b).tanh(), a.argmax()

    report = mg.gradcheck(fn, (leaf(3, 2), mg.tensor([2, 2, 0]), 3, leaf(2), mg.randn(2)))
    assert [item.name for item in report.inputs] == ["a", "b"]
    assert report.verdict == "pass" and report.culprit is None


def test_odd_inputs():
    x = leaf(3)
    assert mg.gradcheck(mg.mul, (x, x))
    assert mg.gradcheck(mg.mul, (x, x[1]))
    assert mg.gradcheck(lambda x: x, x * 2)
    assert mg.gradcheck(mg.exp, mg.tensor(0.5, requires_grad=True))
    assert mg.gradcheck(lambda parts, scale: mg.cat(parts) * scale, ([x, leaf(0), leaf(2)], 2))
    assert mg.gradcheck(lambda x: mg.autograd.grad(x.sin().sum(), x, create_graph=True), x)
    with mg.no_grad():
        assert mg.gradcheck(mg.exp, x) and not mg.is_grad_enabled()


@pytest.mark.parametrize(
    "given", [lambda m: m, nn.Module.parameters, lambda m: dict(m.named_parameters())]
)
def test_parameters_are_reported_by_name(given):
    model, x = network(), mg.randn(6, 3)
    model[0].bias.requires_grad = False
    report = mg.gradcheck(lambda: model(x), params=given(model))
    names = [item.name for item in report.inputs]
    assert names == ["0.weight", "1.weight", "1.bias", "4.weight", "4.bias"]


def test_a_view_taken_beforehand_is_refused():
    w = mg.tensor([[1.0, 2.0], [3.0, 4.0]], dtype=mg.float32, requires_grad=True)
    tied = w.T[0]
    with pytest.raises(ValueError, match="Compute it inside the function"):
        mg.gradcheck(lambda: 5 * tied[1] + w.sum(), params=[w])
    with mg.no_grad():
        w += 1
    assert tied.tolist() == [2, 4] and tied.dtype == mg.float32


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64])
@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("trouble", [None, RuntimeError, KeyboardInterrupt])
def test_everything_is_left_as_found(dtype, as_list, trouble):
    model, x = network().to(dtype), mg.randn(6, 3).to(dtype)
    model(x).sum().backward()
    model[4].bias.grad = None
    pending, calls = model(x).sum(), itertools.count()
    view, shared = model[0].weight.T, model[0].bias.detach().numpy()

    def snapshot():
        grads = [p.grad for p in model.parameters() if p.grad is not None]
        return [(t.dtype, t.tolist()) for t in [*model.state_dict().values(), *grads, view, x]]

    def loss():
        out = model(x).square().mean()
        if next(calls) == 9 and trouble:
            raise trouble
        return out

    before, params = snapshot(), list(model.parameters()) if as_list else model
    mg.manual_seed(7)
    if trouble:
        with pytest.raises(trouble):
            mg.gradcheck(loss, params=params)
    else:
        assert mg.gradcheck(loss, params=params).accuracy < 1e-6
    draw = mg.rand(3).tolist()
    mg.manual_seed(7)
    assert draw == mg.rand(3).tolist() and snapshot() == before

    shared[0] = 9
    pending.backward()
    assert model[0].bias[0].item() == 9 and model[4].bias.grad.tolist() == [6, 6]


def test_state_that_only_the_function_holds_is_left_as_found():
    class Centre(nn.Module):
        def __init__(self):
            self.register_buffer("mean", mg.zeros(3))

        def forward(self, x):
            out = x - self.mean
            self.mean = x.detach().mean(0)
            return out

    centre, mean, var = Centre(), mg.zeros(3), mg.ones(3)
    assert mg.gradcheck(centre, leaf(4, 3))
    assert mg.gradcheck(lambda x: F.batch_norm(x, mean, var, training=True), leaf(4, 3))
    assert centre.mean.tolist() == mean.tolist() == [0, 0, 0]


def test_randomness_that_cannot_be_repeated_is_named():
    report = check(lambda x: x * np.random.default_rng().normal(size=3), leaf(3))
    assert report.verdict == "inconclusive" and "random" in str(report)


@pytest.mark.parametrize(
    "rule",
    [
        lambda x, g: 1.001 * right_rule(x, g),
        lambda x, g: right_rule(x, g.abs()),
        lambda x, g: right_rule(x, g.clamp(-10, 10)),
        lambda x, g: right_rule(x, g) * np.nan,
        lambda x, g: None,
    ],
)
def test_the_culprit_is_the_wrong_function(rule):
    model, x, tanh = network(), mg.randn(6, 3), tanh_with(rule)
    report = check(lambda: 1e6 * tanh(model(x)).square().sum(), params=model[4])
    assert (report.verdict, report.culprit, report.culprit_calls) == ("fail", "MyTanh", (0,))


def test_a_rule_that_clips_only_a_huge_gradient_is_not_taken_for_a_cut():
    tanh = tanh_with(lambda x, g: right_rule(x, g.clamp(-1e3, 1e3)))
    report = check(lambda x: 100 * tanh(x).sum(), leaf(3))
    assert "not linear" in str(report) and report.culprit is None


def test_only_the_wrong_calls_are_listed():
    tanh = tanh_with(lambda x, g: right_rule(x.clamp(max=1), g))
    x = mg.tensor([0.2, 0.4], requires_grad=True)
    assert check(lambda x: tanh(tanh(tanh(x) + 2)), x).culprit_calls == (1,)


def test_the_culprit_may_be_a_built_in_op(monkeypatch):
    x = leaf(3)
    monkeypatch.setattr(x.sin().grad_fn, "vjps", (lambda g, out, x: g * out,))
    assert check(lambda x: x.exp().sin().sum(), x).culprit == "sin"


def test_the_culprit_may_have_several_results():
    class Both(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x, 3 * x

        @staticmethod
        def backward(ctx, a, b):
            return 2 * a + b

    assert check(lambda x: Both.apply(x.sin())[1].exp(), leaf(2)).culprit == "Both"


def test_the_culprit_of_a_nan_is_the_op_that_has_no_derivative():
    report = check(lambda x: (x * x).sum().sqrt(), mg.zeros(2, requires_grad=True))
    assert (report.verdict, report.culprit) == ("fail", "sqrt")


@pytest.mark.parametrize("cut", [lambda t: t.detach(), lambda t: t.item(), lambda t: t.data])
def test_a_cut_graph_is_named_and_no_op_is_blamed(cut):
    conv, norm = nn.Conv2d(1, 2, 2), nn.LayerNorm(8)

    def fn(x):
        h = norm(F.max_pool2d(conv(x.view(1, 1, 5, 5)).relu(), 2).flatten(1)).expand(12, 8).clone()
        h[0, 1] = x[0]
        h[2] *= F.dropout(x[:8]).float()
        h = h.masked_fill(mg.eye(12, 8) > 0, -mg.inf).softmax(1)
        return F.cross_entropy(2 * h.T, mg.arange(8)) * cut(x.sum())

    report = check(fn, leaf(25))
    assert report.verdict == "fail" and "detach" in report.culprit and not report.culprit_calls
    assert "detach" in check(lambda x: cut(x.sum()), leaf(2)).culprit


def test_padding_is_not_blamed_on_a_cut():
    table, ids, weight = nn.Embedding(4, 3, padding_idx=0), mg.tensor([0, 3, 1]), leaf(4, 3)
    for fn, params in [
        (lambda: (table(ids) + 1) @ table.weight.T, table),
        (lambda: F.embedding(ids, weight, 1), weight),
    ]:
        report = check(fn, params=params)
        assert "padding_idx" in report.culprit and "detach" not in str(report)
    assert (
        "detach" in check(lambda: table(ids[1:]) * table.weight[1].detach(), params=table).culprit
    )


def test_an_op_that_reads_one_triangle_is_not_blamed():
    A = mg.tensor([[2.0, 0.5], [0.5, 1.0]], requires_grad=True)
    report = check(mg.linalg.cholesky, A)
    assert "one triangle" in str(report) and report.culprit is None


def test_rows_bear_the_names_of_arguments():
    def fn(p, *rest):
        return p["w"][0] * rest[0]

    for report, names in [
        (mg.gradcheck(fn, ({"w": [leaf(2)]}, leaf(2))), ["p['w'][0]", "rest[0]"]),
        (mg.gradcheck(tanh_with(right_rule), leaf(2)), ["x"]),
    ]:
        assert [item.name for item in report.inputs] == names


def test_pytorchs_spelling():
    x, slightly_off = leaf(3), tanh_with(lambda x, g: 1.01 * right_rule(x, g))
    assert mg.autograd.gradcheck(mg.tanh, (x,), eps=1e-6, check_undefined_grad=False) is True
    assert mg.autograd.gradcheck(slightly_off, x, raise_exception=False) is False
    assert mg.autograd.gradcheck(slightly_off, x, rtol=0.02)
    assert mg.autograd.gradcheck(slightly_off, x, atol=0.02)
    assert mg.autograd.gradgradcheck(mg.tanh, x) is True
    with pytest.raises(RuntimeError, match="second derivatives"):
        mg.autograd.gradgradcheck(tanh_with(lambda x, g: right_rule(x.detach(), g)), x)
    with pytest.raises(TypeError, match="tol"):
        mg.autograd.gradcheck(mg.tanh, x, tol=1)


def test_kinks_that_meet_are_not_blamed_on_a_cut():
    report = check(lambda w: (w.relu() - 2 * (-w).relu()).sum(), mg.zeros(1, requires_grad=True))
    assert report.verdict == "inconclusive" and report.culprit is None


def test_second_order():
    model, x = network(), mg.randn(6, 3)
    report = mg.gradcheck(lambda: tanh_with(right_rule)(model(x)).sum(), params=model, order=2)
    assert "second derivatives" in str(report)
    assert mg.gradcheck(lambda x: 2 * x, leaf(2), order=2)
    assert "kink" in str(
        mg.gradcheck(lambda x: x.relu() * x, mg.tensor([0.0, 1]).requires_grad_(), order=2)
    )


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda x, g: right_rule(x.detach(), g), "second derivatives"),
        (lambda x, g: right_rule(x, g.detach()), "upstream"),
        (lambda x, g: g.numpy() / np.cosh(x.numpy()) ** 2, "tensor ops"),
        (lambda x, g: np.array(right_rule(x, g).tolist()), "tensor ops"),
    ],
)
def test_a_backward_that_is_right_only_to_first_order(rule, words):
    tanh, x = tanh_with(rule), leaf(3)
    assert mg.gradcheck(tanh, x)
    report = check(lambda x: tanh(x * 2), x, order=2)
    assert (report.verdict, report.culprit) == ("fail", "MyTanh") and words in str(report)


def test_a_large_model_is_sampled_and_the_report_says_so():
    model = nn.Sequential(nn.Linear(500, 200), nn.ReLU(), nn.Linear(200, 5))
    x, y = mg.randn(4, 500), mg.arange(4)
    report = mg.gradcheck(lambda: F.cross_entropy(model(x), y), params=model)
    assert report.evaluations < 3000
    assert "random directions" in str(report) and "sampled entries of 101,205" in str(report)


def test_nothing_to_check_is_an_error():
    x = leaf(2)
    stale = x.sum()
    for call in (
        lambda: check(mg.exp, mg.ones(2)),
        lambda: check(np.exp, np.ones(2)),
        lambda: check(np.exp, [], grad=np.exp),
        lambda: check(x.sum),
        lambda: check(x.sum, params=nn.ReLU()),
        lambda: check(mg.argmax, x),
        lambda: check(lambda x: x[:0], x),
        lambda: check(lambda: stale, params=[x]),
    ):
        with pytest.raises(ValueError, match="nothing to check"):
            call()


@pytest.mark.parametrize(
    "how",
    [
        {"eps": 1e-6},
        {"order": 3},
        {"method": "complex"},
        {"step": 1e-5},
        {"params": [1.0]},
        {"grad": np.exp, "order": 2},
        {"grad": np.exp, "vjp": np.multiply},
    ],
)
def test_unsupported_arguments_raise(how):
    with pytest.raises((TypeError, ValueError)):
        check(mg.exp, leaf(2), **how)


def test_names_are_escaped_in_a_notebook():
    x = mg.Tensor([1.0], requires_grad=True, name="<x>")
    assert "&lt;x&gt;" in mg.gradcheck(mg.exp, x)._repr_html_()


def test_the_example_finds_both_bugs():
    example = runpy.run_path(str(EXAMPLES / "find_the_bug.py"))
    assert example["check_model"](example["Swish"]).culprit == "Swish"
    assert "does not change" in str(example["check_loss"](example["broken_loss"]))
    assert example["check_model"](example["FixedSwish"])
    assert example["check_loss"](example["fixed_loss"])


def test_the_plot_shows_why_the_forward_difference_stalls():
    pytest.importorskip("matplotlib")
    example = runpy.run_path(str(EXAMPLES / "step_size.py"))
    size = abs(example["exact_derivative"]())
    assert example["error"]("forward") > size / 10 and example["error"]("adaptive") < size / 1e6


@pytest.mark.parametrize("compiled", [False, True])
def test_a_training_step_is_refused_and_not_blamed(compiled):
    w = mg.tensor([1.0, 2.0], requires_grad=True)

    def step():
        (loss := (w * w).sum()).backward()
        return loss

    if compiled:
        pytest.importorskip("llvmlite")
    with pytest.raises(ValueError, match="calls backward"):
        mg.gradcheck(mg.compile(step) if compiled else step, params=w)
    assert w.grad is None


def test_a_module_whose_parameters_go_unchecked_says_so():
    layer, x = mg.nn.Linear(2, 1), mg.randn(2, requires_grad=True)
    assert "params=" in str(mg.gradcheck(layer, x))
    assert "params=" not in str(mg.gradcheck(layer, x, params=layer))
