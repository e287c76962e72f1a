"""With pandas operands, a function under a transform gives pandas' result, or raises."""

import copy

import numpy as np
import pytest

import minigrad as mg
from helpers import check_transform

pd = pytest.importorskip("pandas")

X = np.array([0.3, 0.7, 1.9])
s = pd.Series([1.0, 2.0, 4.0], index=[30, 10, 20])
gaps = s.where(s > 1)
table = pd.DataFrame([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75], [1.0, 0.0, 3.0]], s.index)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum((s - table.to_numpy() @ x) ** 2),
        lambda x: (s - table.to_numpy() @ x).std(),
        lambda x: (s * x).sum(),
        lambda x: (x * s).mean(),
        lambda x: (s - x[0]).std(),
        lambda x: np.std(s / x),
        lambda x: np.sum(np.exp(x[0] * s)),
        lambda x: (s + x)[10],
        lambda x: (s * x).values.std(),
        lambda x: (s * x)[1:].sum(),
        lambda x: (s * x)[s > 1].sum(),
        lambda x: (s * x).to_numpy().var(),
        lambda x: (s * x).cumsum().std(),
        lambda x: np.clip(s * x, 0, 2).std(),
        lambda x: (s * x).copy().abs().var(),
        lambda x: np.where(s * x > 1, s * x, 0).std(),
        lambda x: np.sum(np.power(s, x)),
        lambda x: np.dot(table, x)[0],
        lambda x: (x[0] * s - s).iloc[0],
        lambda x: (s * x).iloc[1:].std(),
        lambda x: (s * x).loc[[20, 30]].std(),
        lambda x: (s * x)[s[::-1] > 3].sum(),
        lambda x: (s * x) @ s,
        lambda x: (s * x)[s * x > 1].std(),
        lambda x: (s * x).transpose().std(),
        lambda x: np.squeeze(s * x).std(),
        lambda x: (s * x).dot(s),
        lambda x: copy.copy(s * x).std(),
        lambda x: x[0] * (10 in s * x),
        lambda x: ((s * x) @ np.eye(3)).std(),
        lambda x: sum(s * x),
        lambda x: s[::-1][s * x > 1].iloc[0] * x[0],
        lambda x: s.iloc[x > 0.5].sum() * x[0],
        lambda x: np.flip(s * x).std(),
        lambda x: np.clip(s, x[0], x[2]).std(),
        lambda x: np.clip(x, s / 5, s).std() + np.clip(x, a_min=s / 5, a_max=None).std(),
        lambda x: x[0] * isinstance(s * x, pd.Series),
        lambda x: x[0] * (type(s * x) == pd.Series),  # noqa: E721
        lambda x: (s * x).to_numpy(int) @ x + (s * x).to_numpy(copy=True)[0],
        lambda x: round(s * x, 1).sum() * x[0],
        lambda x: (s * x).tolist()[0],
        lambda x: np.nansum(gaps * x),
        lambda x: np.dot((s * x)[1:], (s * x)[:-1]),
        lambda x: (s * x).__iadd__(x).std(),
        lambda x: (x * x).__iadd__(s).std(),
        lambda x: np.zeros_like(x).__iadd__(s).__isub__(x[0] * s).__imul__(x)[10],
    ],
)
@pytest.mark.filterwarnings("ignore:Boolean Series key")
def test_a_series_keeps_pandas_meanings(f):
    check_transform(f, X)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (table * x).sum().std(),
        lambda x: (x @ table).var(),
        lambda x: (table @ x).std(),
        lambda x: table.dot(x).mean(),
        lambda x: (gaps * x[0]).mean(),
        lambda x: np.sum(gaps * x),
        lambda x: np.cumsum(gaps * x).iloc[1],
        lambda x: (s * x).diff().iloc[1],
        lambda x: (s * x).rolling(2).mean().iloc[1],
        lambda x: (x * s - s[::-1]).std(),
        lambda x: (x * s) @ s[::-1],
        lambda x: table.assign(a=s * x).a.sum(),
        lambda x: np.clip(table, x[0], x[2]).std().sum(),
    ],
)
def test_what_minigrad_cannot_follow_raises_with_the_fix(f):
    assert np.isfinite(f(X))
    with pytest.raises((TypeError, RuntimeError), match=r"\.to_numpy\(\)"):
        mg.grad(f)(X)


def test_a_series_as_the_argument():
    value, gradient = mg.value_and_grad(lambda p: p.var() + p["b"])(pd.Series({"a": 1.0, "b": 3.0}))
    assert (value, gradient.tolist()) == (5, [-2, 3])
    assert mg.grad(lambda p: p.a * p.b)(pd.Series({"a": 1.0, "b": 3.0})).tolist() == [3, 1]


@pytest.mark.parametrize("x", [table, table.to_numpy().view(np.matrix)])
def test_a_table_or_a_matrix_as_the_argument_is_refused(x):
    with pytest.raises(TypeError, match=r"np\.asarray"):
        mg.grad(lambda m: (m * m).sum())(x)
