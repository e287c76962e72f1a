"""The array that a transform passes in, as people use it."""

# ruff: noqa: E721, UP031

import collections.abc
import contextlib
import copy
import functools
import math
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
import minigrad.numpy
from helpers import check_transform
from minigrad import nn
from minigrad.arrays import Array, NDArray
from minigrad.nn import functional as F
from minigrad.ops.op import observer, unobserved

X = np.array([0.3, 0.7, 1.9])
DATA = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])


check = functools.partial(check_transform, x=X)


def test_numpys_meanings():
    def cube(x):
        y = x
        y *= x
        y *= x
        return y

    def swapped(x):
        x[0], x[1] = x[1], x[0]
        return x[0] + 10 * x[1]

    assert mg.value_and_grad(cube)(2.0) == (8, 12)
    assert mg.value_and_grad(cube)(np.array(2.0)) == (16, 32)  # a 0-d array is no scalar
    assert mg.value_and_grad(lambda x: x.std())([1, 2, 4])[0] == pytest.approx(1.247, abs=1e-3)
    assert mg.value_and_grad(lambda A: A.max(1)[0])([[1, 5], [7, 2]])[0] == 5
    assert mg.grad(swapped)([1, 2]).tolist() == [10, 1]


def test_a_tensor_keeps_pytorchs_meanings():
    value, _ = mg.value_and_grad(lambda x: x.std())(mg.tensor([1.0, 2.0, 4.0]))
    assert value.item() == pytest.approx(1.528, abs=1e-3)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: sum(x.tolist()),
        lambda x: max(x),
        lambda x: sorted(-x)[0],
        lambda x: min(x[0], 1.0),
        lambda x: abs(x[0] - 1),
        lambda x: round(x[2]) * x[0],
        lambda x: DATA[0][x > 0.5].sum() * x[0],
        lambda x: DATA[0, np.argmax(x)] * x[0],
        lambda x: [1.0, 2.0][x[:2].argmin()] * x[0],
        lambda x: DATA[0][np.argsort(-x)] @ x,
        lambda x: x[int(x[2])] * math.floor(x[2]),
        lambda x: divmod(x[2], x[1])[1],
        lambda x: copy.deepcopy({"x": x})["x"].sum(),
        lambda x: x[0] * np.isscalar(x[0]) * (not np.isscalar(x)),
        lambda x: (
            x[0] * hasattr(x[0], "__len__")
            + x[1] * np.iterable(x[0])
            + x[2] * (x[0].dtype == float)
        ),
        lambda x: (
            x[0] * isinstance(x, np.ndarray) + x[1] * isinstance(x[0], float) + isinstance(x, float)
        ),
        lambda x: (x[None] @ x[:, None]).item(),
        lambda x: x.item(1) * x[None].item(0, 2),
        lambda x: math.prod(x.tolist()),
        lambda x: x.size * x.itemsize * x.T.real[0],
        lambda x: x[0] * len(f"{x[0]:.3f} {x.round()}"),
        lambda x: x[0] * (x is None),
        lambda x: x[0] * len("%.3f" % x[1]),
        lambda x: x[0] * isinstance(x[0], np.floating) * isinstance(x[0] > 0, np.bool_),
        lambda x: x[0] * len([0] * x.argmax() + x.argmax() * [0]),
        lambda x: (
            x[0] * isinstance(x.argmax(), np.integer) + x[1] * isinstance(x.item(0), np.floating)
        ),
        lambda x: np.linalg.inv(np.array([[x[0], 1], [0, x[1]]], like=x))[0, 1],
        lambda x: np.stack([x[0], 1.0]) @ x[1:],
        lambda x: (
            x[0] * (type(x) == np.ndarray)
            + x[1] * (type(x[0]) in (float, np.float64))
            + (type(x) == list)
        ),
        lambda x: x[0] * (type(x.item(0)) == float),
        lambda x: x[0] * {1: 2.0}[x[2] // 1] * float(np.round(x[2])),
        lambda x: ((x > 0.5).astype(np.uint8) - 1) @ x,
        lambda x: (x.argmax() << 1) * x[0] + (1 << x.argmax()) * x[1],
        lambda x: x[np.not_equal(X, None) & (x != None)][0] + np.size(x == "auto"),  # noqa: E711
        lambda x: x[0] * len(x.flat) + x[1][None][0] + x[2][()],
    ],
)
def test_everyday_lines(f):
    check(f)


def what_it_is(x):
    """The answers to the questions by which code tells numbers from arrays."""
    names = ["__iter__", "__len__", "__getitem__", "__contains__", "__round__", "dot"]
    types = [float, np.float64, np.float32, np.int64, np.bool_, np.ndarray]
    return [
        {name: hasattr(x, name) for name in names},
        [type(x) == kind for kind in types],
        [isinstance(x, kind) for kind in (*types, collections.abc.Iterable)],
        (type(x).__name__, type(x).__module__, str(type(x)), np.iterable(x)),
        hasattr(x, "__index__"),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: x[0],
        lambda x: x.sum(),
        lambda x: x.item(0) / 2,
        lambda x: x.astype(np.float32)[0],
        lambda x: x.argmax(),
        lambda x: x[0] > 0,
    ],
)
def test_questions_about_a_value_have_their_usual_answers(make):
    def f(x):
        assert what_it_is(make(x)) == what_it_is(make(X))
        return x.sum()

    mg.grad(f)(X)


def test_a_python_float_stays_one():
    narrow = np.float32([0.1, 0.2])
    for f in lambda x: ((x / 3 + 1) * narrow).sum(), lambda x: ((x > 0) + (x > -1) - (x < 0)) * x:
        assert mg.value_and_grad(f)(0.7)[0] == f(0.7)
    assert mg.value_and_grad(lambda x: (x * narrow).sum())(np.float64(0.7))[0].dtype == np.float64


def test_a_scalar_never_changes():
    def f(x):
        first = x[0]
        first.reshape(1)[0] = x[0] = 5.0
        with pytest.raises(TypeError, match="item assignment"):
            first[...] = 1
        return first

    check(f)


def fills(x):
    out = np.zeros(4)
    out[0] = x[0]


def fills_behind_a_plain_view(x):
    out = np.zeros_like(x)
    plain = np.asarray(out)
    out[0] = x[0]
    return plain.sum()


def adds_to_a_plain_array(x):
    out = np.zeros(3)
    out += x


LOSSES = [
    (fills, "import minigrad.numpy as np"),
    (fills_behind_a_plain_view, "before it had a gradient"),
    (adds_to_a_plain_array, r"a = a \+ x"),
    (lambda x: np.array([x[0], 1]), "import minigrad.numpy as np"),
    (lambda x: np.array([x[0], 1], object), "import minigrad.numpy as np"),
    (lambda x: np.sum([x[0], x[1]]), "import minigrad.numpy as np"),
    (np.asarray, "import minigrad.numpy as np"),
    (lambda x: math.exp(x[0]), "from minigrad import math"),
    (lambda x: float(x[0]), r"x +for float\(x\)"),
    (lambda x: np.float64(x[0]), r"np\.float64"),
    (lambda x: {x[0]: 1}, "a key of a dict"),
    (DATA.dot, "a @ x"),
    (np.asmatrix, r"np\.matrix"),
    (lambda x: x * DATA.T.view(np.matrix), "got a matrix"),
    (lambda x: DATA.view(np.matrix) * x[:, None], r"np\.matrix"),
    (lambda x: np.ma.masked_less(X, 1) * x, "MaskedArray|would lose"),
    (np.fft.fft, r"numpy\.fft\.fft"),
    (lambda x: x * 1j, "complex"),
    (lambda x: (-x.item(0)) ** 0.5, "complex"),
    (lambda x: nn.Linear(3, 1)(x).item(), r"\.detach\(\)\.item\(\)"),
    (lambda x: mg.exp(x).tolist(), r"\.detach\(\)\.tolist\(\)"),
    (lambda x: mg.exp(x).numpy(), r"\.detach\(\)"),
]


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize(("f", "fix"), LOSSES)
def test_a_lost_gradient_raises_with_the_fix_even_if_the_function_catches_it(f, fix):
    def catches(x):
        with contextlib.suppress(Exception):
            f(x)
        return x.sum()

    def in_a_thread(x):
        (thread := threading.Thread(target=catches, args=(x,))).start()
        thread.join()
        return x.sum()

    for function in f, catches, in_a_thread:
        with pytest.raises((RuntimeError, TypeError), match=fix):
            mg.grad(function)(X)


def test_of_several_lost_gradients_the_first_is_the_one_reported():
    def goes_on(x):  # SciPy's root finders do so too, in C.
        with contextlib.suppress(RuntimeError):
            float(x[0])
        return np.asarray(x)

    with pytest.raises(RuntimeError, match=r"^float\(\) would lose"):
        mg.grad(goes_on)(X)


def test_a_result_in_an_array_of_objects_is_refused():
    def f(x):
        out = np.zeros(1, object)
        out[0] = x[0]
        return out

    with pytest.raises(RuntimeError, match=r"minigrad\.numpy"):
        mg.jacobian(f)(X)


def test_a_debugger_may_look_at_every_attribute():
    def f(x):
        for value in x, x[0], x.item(0):
            for name in dir(value):
                with contextlib.suppress(AttributeError, ValueError):
                    repr(getattr(value, name))
        return x.sum()

    assert mg.grad(f)(X).tolist() == [1, 1, 1]


def test_an_error_in_an_unrelated_thread_is_that_threads_own():
    def unrelated():
        with contextlib.suppress(RuntimeError):
            float(mg.ones((), requires_grad=True))

    def f(x):
        (thread := threading.Thread(target=unrelated)).start()
        thread.join()
        return x * x

    assert mg.grad(f)(3.0) == 6


def test_item_works_where_it_loses_no_gradient_of_the_transform():
    w, log = mg.tensor(3.0, requires_grad=True), []

    def f(x):
        y = x * w.item()
        with mg.no_grad():
            log.append(y.item())
        log.extend([y.detach().item(), f"{y:.1f}", bool(y), (y > 0).item()])
        return y

    assert mg.grad(f)(mg.tensor(2.0)) == 3
    assert log == [6, 6, "6.0", True, True]
    with pytest.raises(RuntimeError, match="transform"):
        mg.grad(lambda x: (x * w).item())(mg.tensor(2.0))


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_a_shuffle_that_would_lose_rows_is_refused():
    def f(x):
        np.random.RandomState(0).shuffle(a := np.outer(x, X))
        return a[0, 0]

    def copies_rows(x):
        a = np.outer(x, X)
        a[0] = a[1]
        a[0, 0] *= 2
        a[1] = a[0]
        return a.std()

    with pytest.raises(TypeError, match="permutation"):
        mg.grad(f)(X)
    check(copies_rows)


@pytest.mark.parametrize(
    "step",
    [
        lambda x: np.exp(1000 * x),
        lambda x: x * 1e308 * 10,
        lambda x: np.prod(x * 1e200),
        lambda x: x.__ipow__(5000),
        lambda x: np.log(x - 1),
        lambda x: x[0] / 0,
        lambda x: x.item(2) * 1e308 * 0,  # Python's floats ignore errstate
        lambda x: np.sinc(0 * x),  # the rule divides by 0, and NumPy does not
        lambda x: np.apply_along_axis(lambda row: np.exp(1000 * row), 0, x),
        np.exp,
    ],
)
def test_errstate_takes_the_branch_that_it_takes_without_a_transform(step):
    def f(x):
        try:
            with np.errstate(all="raise"):
                step(x.copy())
        except FloatingPointError:
            return x[0]
        return x[1]

    check(f)


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "f",
    [
        lambda y: np.interp([-1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, np.nan], np.arange(4), y),
        lambda y: np.interp([0.5, 1.5, np.nan], np.arange(3), y[[1, 1, 1]]),
        np.gradient,
        lambda y: np.gradient(y, 2.0 * np.arange(len(y))),
        lambda y: np.gradient(y, np.arange(len(y)) ** 2),
        lambda y: np.convolve(np.arange(1.0, 7), y),
        lambda y: np.convolve(y, np.arange(1.0, 7), "same"),
        lambda y: np.correlate(y, [1.0, 2], "full"),
    ],
)
def test_beside_a_nan_or_an_infinity(f, gap):
    for place in range(4):
        y = np.where(np.arange(4) == place, gap, [1.0, 3, 2, 5])
        np.testing.assert_allclose(mg.vjp(f, y)[0], f(y))


def test_a_knot_beside_a_nan_has_its_gradient():
    gradient = mg.grad(lambda y: np.interp(1.0, [0, 1, 2], y))([1, 2, np.nan])
    assert gradient.tolist() == [0, 1, 0]


def test_nan_does_not_go_into_an_array_of_integers():
    def f(x):
        np.zeros_like(x, int)[0] = x[0]

    for run in f, mg.grad(f):
        with pytest.raises(ValueError, match="NaN"):
            run(X * np.nan)


@pytest.mark.parametrize("f", [lambda x: x.sum(dim=0), lambda x: x.size(0), lambda x: x.view(-1)])
def test_pytorchs_spelling_on_an_array_is_explained(f):
    with pytest.raises((TypeError, RuntimeError)) as caught:
        mg.hessian(f)(X)
    (note,) = caught.value.__notes__
    assert "pass a tensor" in note


def test_values_that_the_function_keeps_are_constants_afterwards():
    kept = [X]

    def f(x):
        kept.append(x * kept[-1])
        return kept[-1].sum()

    for power in 1, 2:
        np.testing.assert_allclose(mg.grad(f)(X), X**power, strict=True)
    np.testing.assert_allclose(np.array(kept), [X, X**2, X**3], strict=True)
    assert type(mg.grad(np.sum)(kept[1])) is np.ndarray
    assert mg.grad(lambda x: x * float(kept[1][0]))(1.0) == X[0] ** 2


class Double(mg.autograd.Function):
    forward = staticmethod(lambda ctx, x: 2 * x)
    backward = staticmethod(lambda ctx, g: 2 * g)


@pytest.mark.parametrize(
    "to_tensor",
    [
        mg.exp,
        mg.as_tensor,
        F.softplus,
        nn.Tanh(),
        Double.apply,
        lambda x: nn.Linear(3, 3).requires_grad_(False)(x),
        lambda x: mg.stack([x, x]),
        lambda x: mg.tensor(2.0) * x,
        lambda x: x * mg.tensor(2.0),
        lambda x: np.maximum(x, mg.tensor(0.5)),
        lambda x: mg.zeros(3).add_(x),
        lambda x: F.mse_loss(x, X / 2, reduction="none"),
    ],
)
def test_it_goes_wherever_a_tensor_does_and_gives_a_tensor(to_tensor):
    def f(x):
        mg.manual_seed(0)
        y = to_tensor(x)
        assert type(y) is mg.Tensor
        return y.std() if isinstance(x, NDArray) else y.std().item()

    check(f)


def test_a_method_that_only_tensors_have_gives_a_tensor():
    value, _ = mg.value_and_grad(lambda x: x.exp().std())(X)
    assert value == pytest.approx(np.exp(X).std(ddof=1))


def test_given_such_arrays_a_transform_computes_by_ops_alone():
    def f(x):
        return np.sum(np.where(x > 0.5, np.sort(x), x[np.argmax(x)]) ** 3)

    kinds = set()

    def observe(op, values, args):
        kinds.add(op.name)
        return unobserved(op, values, args)

    found = observer.run(observe, mg.hessian(f), Array(mg.tensor(X)))
    assert isinstance(found, Array) and not found.tensor.requires_grad
    assert kinds.isdisjoint({"read", "item", "export"})
    np.testing.assert_allclose(found, np.diag([0, 6 * X[1], 12 * X[2]]))


def test_writes_through_numpy_reach_the_tensor_and_never_the_graph():
    x = mg.zeros(4)
    np.split(x, 2)[0][0] = 5
    np.flip(x)[0] = 7
    assert x.tolist() == [5, 0, 0, 7]
    w, mask = mg.ones(2, requires_grad=True), mg.tensor([True, False])
    y = mg.where(mask, w, 0.0).sum()
    np.logical_not(mask, out=mask)
    y.backward()
    assert (w.grad.tolist(), mask.tolist()) == ([1, 0], [False, True])
    np.argsort(w)[0] = 9  # an answer is an array of its own
    with pytest.raises(ValueError, match="read-only"):
        np.nanargmax(mg.eye(2), 0, mg.zeros(2).long())


@pytest.mark.parametrize("name", ["Kalman filter", "RK4 fit", "pair potential", "grid simulation"])
def test_the_benchmarks_workloads(name):
    path = Path(__file__).parents[2] / "examples" / "workloads" / "science.py"
    f, x = runpy.run_path(str(path))["WORKLOADS"][name](minigrad.numpy)
    value, gradient = mg.value_and_grad(f)(x)
    v = np.random.default_rng(0).normal(size=x.shape)
    assert value == pytest.approx(f(x), rel=1e-12)
    assert np.sum(gradient * v) == pytest.approx((f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6, 1e-6)


def test_a_python_float_equals_no_list():
    assert mg.grad(lambda x: x * (2 if x in ([], [1.0], (1.0,)) else 3))(1.0) == 3
