"""The array that a transform passes in, as people use it."""

import copy
import functools
import math
import runpy
import types
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from helpers import check_transform
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.numpy.array import Array, NDArray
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
    "line",
    """
    np.array([x[0], x[1]]) @ x[1:]; np.sum(np.array([[x[0], 1.0], [0, x[1]]]) @ DATA)
    np.asarray(x).sum(); np.asarray(x).mean(); np.asarray(x).std(); np.array(x).max()
    np.sum([x[0], x[1] ** 2]); np.mean([x[0], 1.0]); np.std(list(x)); np.var([x, x * x])
    np.prod([x[0], x[2]]); np.max([x[0], x[1]]); np.linalg.norm([x[0], x[1]]); np.dot(list(x), X)
    np.exp(np.array([x[0], x[1]])).std(); np.arctan2(np.array([x[0]]), x[1]).sum()
    (np.sqrt(np.asarray(x))[0] * x).std(); np.cumsum([x[0], x[1]])[-1]; np.full(2, x[0]).sum()
    np.sum(np.array([x, 2 * x]) * DATA)
    np.linalg.inv(np.array([[x[0], 1], [0, x[1]]], like=x))[0, 1]
    sum(x.tolist()); max(x); sorted(-x)[0]; min(x[0], 1.0); abs(x[0] - 1); round(x[2]) * x[0]
    DATA[0][x > 0.5].sum() * x[0]; DATA[0, np.argmax(x)] * x[0]; [1.0, 2.0][x[:2].argmin()] * x[0]
    DATA[0][np.argsort(-x)] @ x; x[int(x[2])] * math.floor(x[2]); divmod(x[2], x[1])[1]
    copy.deepcopy({"x": x})["x"].sum(); x[0] * np.isscalar(x[0]) * (not np.isscalar(x))
    x[0] * hasattr(x[0], "__len__") + x[1] * np.iterable(x[0]) + x[2] * (x[0].dtype == float)
    x[0] * isinstance(x, np.ndarray) + x[1] * isinstance(x[0], float) + isinstance(x, float)
    (x[None] @ x[:, None]).item(); x.item(1) * x[None].item(0, 2); math.prod(x.tolist())
    x.size * x.itemsize * x.T.real[0]; x[0] * len(f"{x[0]:.3f} {x.round()}"); x[0] * (x is None)
    x[0] * len("%.3f" % x[1]); x[0] * isinstance(x[0], np.floating) * isinstance(x[0] > 0, np.bool_)
    x[0] * len([0] * x.argmax() + x.argmax() * [0])
    x[0] * isinstance(x.argmax(), np.integer) + x[1] * isinstance(x.item(0), np.floating)
    """.strip()
    .replace("\n", ";")
    .split(";"),
)
def test_everyday_lines(line):
    f = eval(f"lambda x: {line.strip()}", {**globals(), "copy": copy})
    check(f)
    check(types.FunctionType(f.__code__, {**f.__globals__, **INSTALLED}))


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


INSTALLED = {"__file__": "site-packages/library.py", "np": np, "math": math, "X": X}


def installed(function):
    """The function as it would be in an installed package, where NumPy makes arrays of objects."""
    return types.FunctionType(function.__code__, INSTALLED, closure=function.__closure__)


def test_asarray_follows_writes_and_takes_none():
    @installed
    def follows(x):
        y = np.asarray(x)
        x[:2] *= x[2]
        return y.sum()

    @installed
    def writes(x):
        np.asarray(x)[0] = 1

    check(follows)
    with pytest.raises(ValueError, match="read-only") as caught:
        mg.grad(writes)(X)
    assert "x.copy()" in caught.value.__notes__[0]


def test_an_array_of_objects_can_be_added_to():
    def f(x):
        y = np.array([x[0], x[1]])
        same = y
        y += x[1:] ** 2
        return same @ same

    check(installed(f))


@pytest.mark.parametrize("write", [np.add.at, np.put, lambda y, i, b: np.copyto(y, b)])
def test_an_array_of_objects_can_be_written_to_by_numpys_functions(write):
    def f(x):
        y = np.array([x[0], x[1]])
        write(y, [0, 0], x[2])
        return y @ y

    check(installed(f))


def test_a_plain_array_can_be_added_to_unless_it_is_in_use_elsewhere():
    def total(x):
        rows = [np.zeros(3), np.ones(3)]
        for i in 0, 1, 1:
            rows[i] += x**2
            rows[i] *= x
        return np.sum(rows[0] * rows[1])

    def shared(x):
        a = b = np.zeros(3)
        a += x
        return b.sum()

    def unbound(x):
        a = np.zeros(3)
        np.add(a, x, out=a)
        return a.sum()

    def part(x):
        np.zeros(4)[1:] += x

    def on_one_line(x):
        a = b = np.zeros(3)
        a += x; b = b.sum()  # noqa: E702  # fmt: skip
        return b

    check(installed(total))
    for f in shared, unbound, part, on_one_line:
        with pytest.raises(TypeError, match=r"a = a \+ .*zeros_like"):
            mg.grad(installed(f))(X)


def fills(x):
    out = np.zeros(4)
    out[0] = x[0]


def fills_behind_a_plain_view(x):
    out = np.zeros_like(x)
    plain = np.asarray(out)
    out[0] = x[0]
    return plain.sum()


@pytest.mark.parametrize(
    "f",
    [
        fills,
        fills_behind_a_plain_view,
        lambda x: math.exp(x[0]),
        lambda x: np.asarray(x, float),
        lambda x: np.array([x[0], 1], dtype=float),
        lambda x: np.float64(x[0]),
        lambda x: {x[0]: 1},
    ],
)
def test_where_numpy_leaves_no_way_the_error_has_the_spelling(f):
    with pytest.raises(RuntimeError, match=r"np\.zeros_like\(x, shape=n\).*\.detach\(\)\.item"):
        mg.grad(installed(f))(X)


@pytest.mark.parametrize("f", [np.linalg.inv, np.exp, np.isnan])
def test_an_array_of_objects_that_numpy_refuses_is_explained(f):
    with pytest.raises(TypeError) as caught:
        mg.grad(installed(lambda x: f(np.array([[x[0], 1.0], [0.0, x[1]]]))))(X)
    assert "np.block" in caught.value.__notes__[0]


@pytest.mark.parametrize("f", [lambda x: x.sum(dim=0), lambda x: x.size(0), lambda x: x.view(-1)])
def test_pytorchs_spelling_on_an_array_is_explained(f):
    with pytest.raises((TypeError, AttributeError)) as caught:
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
    assert mg.grad(installed(lambda x: x * float(kept[1][0])))(1.0) == X[0] ** 2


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


@pytest.mark.parametrize(
    "line",
    """
    (s * x).sum(); (x * s).mean(); (s - x[0]).std(); np.std(s / x); np.sum(np.exp(x[0] * s))
    (table * x).sum().std(); (x[:2] @ table).var(); (x - table).mean(axis=1)[0]; (s + x)[10]
    (s * x).values.std(); (s * x)[1:].sum(); (s * x)[s > 1].sum(); (gaps * x[0]).mean()
    (s * x).cumsum().std(); np.clip(s * x, 0, 2).std(); (s * x).copy().abs().var()
    np.sum(table * x, axis=0).std(); (table * x).T.sum()[1]; np.nansum(np.cumsum(gaps * x[0]))
    np.sum(gaps * x[0]); (table * x).cumsum().values[1, 2]; np.where(s * x > 1, s * x, 0).std()
    np.sum(np.power(s, x)); np.sum((table @ x) ** 2); np.dot(table, x)[0]; (x[0] * s - s).iloc[0]
    (s * x).iloc[1:].std(); (s * x).loc[[20, 30]].std(); (s * x)[s[::-1] > 3].sum(); (s * x) @ s
    (s * x)[s * x > 1].std(); (s * x).transpose().std(); np.squeeze(s * x).std(); (s * x).dot(s)
    copy.copy(s * x).std(); (table * x)[2].std(); np.transpose(table * x).sum().iloc[0]
    (s * x).diff().dropna().std(); (s * x).shift(-1).mean(); ((s * x).cummax() / x).sum()
    (gaps * x).cummin().sum(); x[np.argmax(gaps * x)]; x[0] * (10 in s * x); (x @ table.T).std()
    ((table * x) @ table.T).std().sum(); (table @ np.outer(x, x)).sum().sum()
    (np.ones((2, 2)) @ (table * x)).std().sum(); ((s * x) @ np.eye(3)).std()
    (table @ x).std(); table.dot(x).mean(); (s * x).groupby([0, 1, 0]).sum().prod()
    (gaps * x).fillna(2.0).prod(); (s * x).sort_values().iloc[0]; pd.Series(x).iloc[1:].sum()
    np.mean(pd.DataFrame({"a": x}).assign(b=x[0]).merge(table.T, how="cross").b)
    s.to_frame("a").assign(b=s[::-1] * x[0]).b.iloc[0]; s[::-1] @ (s * x); s[s * x > 1].sum() * x[0]
    pd.DataFrame({"a": s[::-1] * x[0], "b": s}).prod(axis=1).sum(); s.iloc[x > 0.5].sum() * x[0]
    pd.isna(gaps * x).sum() * x[0]; pd.isna(gaps.values * x).sum() * x[0]; np.flip(s * x).std()
    (pd.Series(x, s.index) - gaps).count() * x[0]; (pd.Series(x, s.index) * gaps).sum()
    np.clip(s, x[0], x[2]).std(); (s * x).clip(lower=1).pow(2).mean(); (gaps * x).sum(skipna=True)
    (table * x).diff(axis=1).sum(axis="columns").std(); (s * x).shift(1, fill_value=2).std()
    (pd.DataFrame(np.outer(gaps, X)) @ x).std(); x[0] * isinstance(s * x, pd.Series)
    s @ (s * x); (s * x).tolist()[0]; np.asarray(s * x).std(); special.logsumexp(table @ x)
    """.strip()
    .replace("\n", ";")
    .split(";"),
)
def test_pandas(line):
    pd = pytest.importorskip("pandas")
    s = pd.Series([1.0, 2.0, 4.0], index=[30, 10, 20])
    special = pytest.importorskip("minigrad.scipy.special")
    names = {
        **globals(),
        "pd": pd,
        "special": special,
        "s": s,
        "table": pd.DataFrame(DATA),
        "gaps": s.where(s > 1),
    }
    check(eval(f"lambda x: {line.strip()}", names))


def test_a_series_as_the_argument():
    s = pytest.importorskip("pandas").Series({"a": 1.0, "b": 3.0})
    value, gradient = mg.value_and_grad(lambda p: p.var() + p["b"])(s)
    assert (value, gradient.tolist()) == (5, [-2, 3])


def test_pandas_labels_that_differ_are_refused():
    s = pytest.importorskip("pandas").Series([1.0, 2.0, 4.0])
    with pytest.raises(ValueError, match=r"labels.*\.values"):
        mg.grad(lambda x: (x * s - s[::-1]).std())(X)
    with pytest.raises(ValueError, match=r"labels.*\.values"):
        mg.grad(lambda x: (x * s) @ s[::-1])(X)


def test_what_pandas_cannot_do_is_explained():
    table = pytest.importorskip("pandas").DataFrame(DATA)
    with pytest.raises(RuntimeError, match=r"pandas.*\.values"):
        mg.grad(lambda x: (table * x).rolling(2).mean().sum().sum())(X)
    for write in (
        lambda x: (table * x).__setitem__(0, 1.0),
        lambda x: (table * x).iloc.__setitem__(0, 1.0),
        lambda x: (table * x).fillna(0, inplace=True),
        lambda x: (table * x).pop(0),
    ):
        with pytest.raises(TypeError, match=r"in place.*\.values"):
            mg.grad(write)(X)
    with pytest.raises(RuntimeError, match="Name the columns"):
        mg.grad(lambda x: table.assign(a=x[:2]).sum(numeric_only=True).sum())(X)


def test_given_such_arrays_a_transform_computes_by_ops_alone():
    def f(x):
        return np.sum(np.where(x > 0.5, np.sort(x), x[np.argmax(x)]) ** 3)

    kinds = set()

    def observe(op, values, args):
        kinds.add(op.name)
        return unobserved(op, values, args)

    found = observer.run(observe, mg.hessian(f), Array(mg.tensor(X)))
    assert isinstance(found, Array) and not found.tensor.requires_grad
    assert kinds.isdisjoint({"read", "item", "lend"})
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
    f, x = runpy.run_path(str(path))["WORKLOADS"][name](np)
    value, gradient = mg.value_and_grad(f)(x)
    v = np.random.default_rng(0).normal(size=x.shape)
    assert value == pytest.approx(f(x), rel=1e-12)
    assert np.sum(gradient * v) == pytest.approx((f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6, 1e-6)
