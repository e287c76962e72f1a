"""`autograd.grad`, `autograd.Function` and `autograd.detect_anomaly`."""

import math
import types

import numpy as np
import pytest

import minigrad as mg
from helpers import leaf, source
from minigrad.autograd import Function, detect_anomaly, grad


def function(forward, backward):
    return type(
        "Mine", (Function,), {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    )


def test_derivatives_of_any_order():
    x = leaf(0.5)
    y = x.sin()
    for order in range(1, 7):
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(math.sin(0.5 + order * math.pi / 2))
    assert x.grad is None


def test_several_outputs_and_an_inner_input():
    x = leaf(3)
    h = x * x
    assert [g.item() for g in grad([h * x, h, h], [x, h], [None, None, 10])] == [93, 14]


def test_the_graph_behind_the_inputs_is_not_freed():
    x = leaf(3)
    h = x * x
    grad(h * 2, h)
    h.backward()
    assert x.grad.item() == 6


@pytest.mark.parametrize("f", [mg.relu, mg.nn.LeakyReLU(), mg.abs])
def test_a_piecewise_linear_function_has_a_second_derivative_of_zero(f):
    x = leaf([-1, 2])
    (derivative,) = grad(f(x).sum(), x, create_graph=True, only_inputs=True)
    assert grad(derivative.sum(), x)[0].tolist() == [0, 0]


def test_an_unused_input():
    x, unused = leaf(1), leaf([1, 2])
    with pytest.raises(RuntimeError, match=r"input 1.*allow_unused"):
        grad(x * 2, [x, unused])
    assert grad(x * 2, unused, allow_unused=True) == (None,)
    assert grad(x * 2, unused, materialize_grads=True)[0].tolist() == [0, 0]


def test_retain_grad_follows_a_write():
    x = leaf([1, 2])
    h = x * 2
    h.retain_grad()
    h *= 3
    (h * h).sum().backward()
    assert h.grad.tolist() == [12, 24]


class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return 3 * g * x * x


class Exponentials(Function):
    """Two outputs that it saves, an integer one, and an argument that is no tensor."""

    @staticmethod
    def forward(x, rate):
        return (rate * x).exp(), x.argmax(), (-x.sum()).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.rate, ctx.down = inputs[1], output[2]
        ctx.save_for_backward(output[0])

    @staticmethod
    def backward(ctx, g_up, _, g_down):
        assert ctx.needs_input_grad == (True, False)
        return g_up * ctx.rate * ctx.saved_tensors[0] - g_down * ctx.down, None


class TestFunction:
    def test_to_third_order(self):
        third = mg.grad(mg.grad(mg.grad(Cube.apply)))
        assert (mg.grad(Cube.apply)(2), third(2)) == (12, 6)
        assert repr(Cube.apply(leaf(1))) == "tensor(1., grad_fn=<Cube>)"

    def test_several_outputs(self):
        def f(x):
            up, best, down = Exponentials.apply(x, 2)
            assert best.dtype == mg.int64
            return up.sum() + down

        assert mg.hessian(f)([0, 0]).tolist() == [[5, 1], [1, 5]]

    def test_written_in_numpy(self):
        def forward(ctx, x):
            ctx.x = x.numpy()
            return np.sin(ctx.x)

        sine = function(forward, lambda ctx, g: g.numpy() * np.cos(ctx.x)).apply
        x = np.arange(5.0)
        np.testing.assert_allclose(mg.jacobian(lambda w: sine(w * x))(1), x * np.cos(x))
        with pytest.raises(TypeError, match=r"Mine\.backward.*tensor ops"):
            grad(sine(w := leaf(1)), w, create_graph=True)

    def test_a_backward_that_writes_to_what_it_is_given(self):
        def forward(ctx, x):
            ctx.two = mg.tensor(2.0)
            return x * 2

        double = function(forward, lambda ctx, g: g.mul_(ctx.two.add_(1) - 1))
        x = leaf(1)
        y = double.apply(x) + x
        for _ in range(2):
            y.backward(retain_graph=True)
        assert x.grad.item() == 6

    @pytest.mark.parametrize(
        ("backward", "message"),
        [
            (lambda ctx, g: g, r"Mine\.backward returned 1 gradient.* for 2"),
            (lambda ctx, g: (g, g, g), r"Mine\.backward returned 3 gradient.* for 2"),
            (lambda ctx, g: (g, g), r"Mine\.backward returned shape \(2,\) for argument 1.*\(\)"),
            (
                lambda ctx, g: (g.sum(), g.sum()),
                r"Mine\.backward returned shape \(\) for argument 0",
            ),
        ],
        ids=source,
    )
    def test_wrong_gradients_are_named(self, backward, message):
        y = function(lambda ctx, a, b: a + b, backward).apply(leaf([1, 2]), leaf(3))
        with pytest.raises(RuntimeError, match=message):
            y.sum().backward()

    def test_backward_runs_once_and_its_side_effects_show(self):
        def forward(ctx, x, log, seen):
            ctx.log, ctx.seen = log, seen
            return x

        def backward(ctx, g):
            ctx.log.append("ran")
            ctx.seen += g
            return g, None, None

        x, log, seen = leaf([-1, 4]), [], mg.zeros(2)
        function(forward, backward).apply(mg.where(x > 0, x.sqrt(), x), log, seen).sum().backward()
        assert (log, seen.tolist(), x.grad.tolist()) == (["ran"], [1, 1], [1, 0.25])

    def test_a_tensor_hidden_in_a_list_is_refused(self):
        with pytest.raises(TypeError, match="argument of its own"):
            function(lambda ctx, xs: xs[0], None).apply([leaf(1)])


Overflow = function(lambda ctx, x: np.array(np.inf), lambda ctx, g: g)


class TestDetectAnomaly:
    @pytest.mark.parametrize(
        ("f", "message"),
        [
            (lambda x: (x - 1).log().exp(), r"(?s)log made NaN in the forward.*\(x - 1\)\.log"),
            (lambda x: (1 / x).tanh(), r"(?s)div made an infinity in the forward.*1 / x"),
            (lambda x: Overflow.apply(x), r"(?s)Mine made an infinity in the forward.*Overflow"),
            (lambda x: (x * 2).sqrt() + 1, r"(?s)sqrt made an infinity in the backward.*x \* 2"),
        ],
        ids=source,
    )
    def test_names_the_first_op_and_its_line(self, f, message):
        with pytest.raises(FloatingPointError, match=message) as caught, detect_anomaly():
            f(leaf(0)).backward()
        assert __file__ in str(caught.value)
        f(leaf(0)).backward()  # it is off again

    def test_a_masked_entry_does_not_hide_an_overflow_in_another(self):
        with pytest.raises(FloatingPointError, match="exp made an infinity"), detect_anomaly():
            leaf([-math.inf, 1000]).exp()

    def test_a_mask_of_minus_infinity_is_no_anomaly(self):
        x = leaf([1, 1, 5])
        with detect_anomaly():
            x.masked_fill(x > 2, -math.inf).softmax(0)[0].backward()
        assert x.grad.tolist() == [0.25, -0.25, 0]


def swish_saving(compute, use=lambda ctx: ctx.s):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.s = compute(x)
        return x * x.sigmoid()

    def backward(ctx, g):
        (x,), s = ctx.saved_tensors, use(ctx)
        return g * (s + x * s * (1 - s))

    return function(forward, backward).apply


def in_place_sigmoid(x):
    s = mg.zeros_like(x)
    s[...] = x.sigmoid()
    return s


@pytest.mark.parametrize("view", [lambda x: x, lambda x: (x * mg.ones(2, 3))[1, 2]], ids=source)
class TestAFunctionThatSavesWhatItComputed:
    @pytest.mark.parametrize(
        "swish",
        [
            swish_saving(mg.sigmoid),
            swish_saving(lambda x: 1 / (1 + (-x.detach()).exp())),
            swish_saving(
                lambda x: {"e": [x.reshape(1).exp()]}, lambda ctx: 1 - 1 / (1 + ctx.s["e"][0][0])
            ),
        ],
        ids=source,
    )
    def test_has_the_right_higher_derivatives(self, swish, view):
        x, s = leaf(1), 1 / (1 + math.exp(-1))
        y, derivative = swish(view(x)), s * (1 - s)
        third = derivative * (3 * (1 - 2 * s) + 1 - 6 * derivative)
        for expected in s + derivative, derivative * (3 - 2 * s), third:
            (y,) = grad(y, x, create_graph=True)
            assert y.item() == pytest.approx(expected)

    @pytest.mark.parametrize(
        "compute",
        [
            lambda x: x.sigmoid().item(),
            lambda x: 1 / (1 + np.exp(-x.numpy())),
            lambda x: mg.tensor(x.tolist()).sigmoid(),
            in_place_sigmoid,
        ],
        ids=source,
    )
    def test_raises_for_a_second_derivative_if_what_it_saved_has_no_graph(self, compute, view):
        x = leaf(1)
        (derivative,) = grad(swish_saving(compute)(view(x)), x, create_graph=True)
        assert derivative.item() == pytest.approx(0.9276705)
        with pytest.raises(RuntimeError, match="Mine has no second derivative"):
            grad(derivative, x)


def test_a_saved_mask_or_setting_allows_a_second_derivative():
    def forward(ctx, x, power):
        ctx.save_for_backward(x, (x > 0).double())
        ctx.power, ctx.half = power, 0.5
        return x.relu() ** power

    def backward(ctx, g):
        x, mask = ctx.saved_tensors
        return g * mask * ctx.power * x ** (ctx.power - 2 * ctx.half), None

    assert mg.hessian(lambda x: function(forward, backward).apply(x, 3.0))(2.0) == 12


def test_a_backward_has_its_callers_context():
    seen = []
    mine = function(lambda ctx, x: x, lambda ctx, g: seen.append(np.get_printoptions()) or g)
    with np.printoptions(precision=3):
        mine.apply(leaf(1)).backward()
    assert [options["precision"] for options in seen] == [3]


def cube(backward, save=lambda x: x):
    """`x**3`, whose backward is given what `save` returned, and the gradient."""

    class Custom(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.kept = save(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return backward(ctx.kept, g)

    return Custom.apply


@pytest.mark.parametrize(
    "f",
    [
        cube(lambda x, g: g * 3 * x.item() ** 2),
        cube(lambda x, g: mg.from_numpy(g.detach().numpy() * 3 * x.detach().numpy() ** 2)),
        cube(
            lambda kept, g: g * kept.derivative,
            lambda x: types.SimpleNamespace(derivative=3 * x * x),
        ),
        cube(
            lambda kept, g: kept(g),
            lambda x: (lambda derivative: lambda g: g * derivative)(3 * x * x),
        ),
    ],
    ids=source,
)
def test_a_derivative_that_has_lost_its_graph_gives_no_second_derivative(f):
    x = leaf(2.0)
    (derivative,) = grad(f(x) + x * x, x, create_graph=True)
    assert derivative.item() == 16
    with pytest.raises(RuntimeError, match="no second derivative"):
        derivative.backward()


@pytest.mark.parametrize("data", [2.0, [2.0]])
def test_a_derivative_kept_outside_the_context_or_in_a_list_gives_no_second_derivative(data):
    outside = []
    for f in (
        cube(lambda _, g: g * outside[-1], lambda x: outside.append(3 * x * x)),
        cube(lambda _, g: g * outside[-1].item(), lambda x: outside.append(3 * x * x)),
        cube(lambda kept, g: g * mg.tensor(kept.tolist()), lambda x: 3 * x * x),
        cube(lambda kept, g: g * kept.d, lambda x: types.SimpleNamespace(d=3 * x.item() ** 2)),
        cube(lambda kept, g: g * kept.d, lambda x: types.SimpleNamespace(d=3 * x.numpy() ** 2)),
    ):
        x = leaf(data)
        (derivative,) = grad(f(x) + x * x, x, create_graph=True)
        assert derivative.item() == 16
        with pytest.raises(RuntimeError, match="no second derivative"):
            derivative.backward()


def test_a_backward_may_print_test_and_write():
    def backward(kept, g):
        assert repr(g) and not kept.x.isnan().any()
        derivative = 3 * kept.x**2
        derivative[kept.x < 0] = 0
        return g * derivative

    f = cube(backward, lambda x: types.SimpleNamespace(x=x))
    assert mg.hessian(lambda x: f(x).sum())(np.array([2.0])).tolist() == [[12]]


def test_a_backward_and_a_hook_have_their_callers_errstate():
    seen, x = [], leaf(1.0)
    x.register_hook(lambda g: seen.append(np.geterr()["divide"]))
    y = cube(lambda x, g: seen.append(np.geterr()["divide"]))(x)
    with np.errstate(divide="raise"):
        y.backward()
    assert seen == ["raise", "raise"]
