"""The user's own code under a transform: it fills in arrays, and calls `math` and `float`."""

import contextlib
import functools
import importlib
import linecache
import math
import sys
import threading
import types
from math import sqrt

import numpy as np
import pytest
from numpy import zeros

import minigrad as mg
from helpers import check_transform as check
from minigrad.numpy import scope

X = np.array([0.3, 0.7, 1.9])
GRID = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def function(body, **more):
    """A function of `x` in a module of its own. The last statement is its result."""
    *statements, result = body.strip().split("; ")
    names = {"np": np, "math": math, "X": X, "GRID": GRID, "sqrt": sqrt, "zeros": zeros, **more}
    exec("\n    ".join(["def f(x):", *statements, f"return {result}"]), names)
    return names["f"]


def lines(text, separator="\n"):
    return [line.strip() for line in text.strip().replace("\n", separator).split(separator)]


@pytest.mark.parametrize(
    "body",
    lines("""
    a = np.zeros(4); a[0] = x[0]; a[1:] = x * a[0]; a.std()
    a = zeros((2, 3)); row = a[1]; row += x; a[:, 0] *= x[2]; (a * row).sum()
    a = np.eye(3) * 1000; a.T[0] = x; np.linalg.slogdet(a)[1]
    a = b = np.ones(3); a += x; b @ b
    a = np.empty_like(X); a[:] = x; np.add.at(a, [0, 0], x[1]); a.prod()
    a = np.zeros((3, 3)); np.fill_diagonal(a, x); np.linalg.det(a)
    a = np.zeros(3); np.multiply(x, x, out=a); a.sum()
    a = np.sin(X); a[1:-1] += x[0] * np.diff(a, 2); a @ a
    a, b = np.meshgrid(X, X); a[0] = x; (a * b).sum()
    a = np.linspace(0, 1, 3).copy().astype(float).reshape(3, 1); a[1] = x[1]; a.var()
    a = GRID.copy(); a[0] = x; a.std() + GRID.sum()
    a = GRID[1:].T.copy(); a[0] = x[2]; a.std()
    a = np.array(GRID); a[1, 1] = x[0] ** 2; a.std()
    a = np.array([1, 2]); a[0] = x[2]; a @ x[1:]
    a = np.zeros(3); a[0] = 2; b = a * 3; a[0] = x[0]; a @ b
    np.random.seed(0); a = np.random.randn(3); a[0] = x[1]; a @ a
    a = np.asarray(x, dtype=float); a[0] *= a[1]; x.sum()
    a = np.zeros((2, 3), order="F"); a[0] = x; (a.T.ravel() ** 2) @ np.arange(6)
    a = np.random.default_rng(0).spawn(1)[0].normal(size=3); a[0] = x[1]; a @ a
    a, b = X.astype(float), X[[2, 0, 1]]; a += x; b *= x; a.dot(b) + GRID[[1, 1]].dot(x).sum()
    a = np.zeros_like(X); a[0] = GRID.dot(x)[0]; a.sum() * (2 - hasattr(x[0], "__iter__"))
    ((x > 0.5).astype(np.uint8) - 1) @ x
    a = 2 * X; a += x; a.dot(a) + (GRID * np.matrix(GRID).T * GRID).sum() * X.dot(x)
    a = np.ones(2); b, c = a.conj(), np.meshgrid(a, X, copy=False)[0]; a[0] = x[0]; (b + c).sum()
    a = np.array(x); a[0] = 0; x @ a
    a = x * 2; a.shape = 3, 1; (a * x).std()
    a = x * 2; a.resize(2, 2); (a @ a).sum()
    np.linalg.inv(np.array([[x[0], 1.0], [0, x[1]]], dtype=float)).sum()
    np.linalg.eigvalsh([[x[0], 1], [1, x[1]]])[0] + np.exp([x[0], 1.0]).sum()
    np.interp(0.4, [0, 1], fp=[x[0], x[1]]) + np.isnan([x[0], 1.0]).sum()
    np.cov(np.concatenate(([x[0]], [1.0, x[2]]))) + np.linalg.norm(np.r_[1, -x], 3)
    np.logaddexp(0, GRID.dot(x)).sum() + GRID.T[1:].dot([x[0], 1]).std()
    a = np.array([x[0], x[1]], dtype=object); np.ravel(a)[0] = 2.0; a.sum() * (a.dtype == object)
    float(x[0]) * float(x[1] ** 2) + sum(map(float, x)) + float(np.array(x[2]))
    math.exp(x[0]) * sqrt(x[1]) + math.log(x[2], x[1]) + math.atan2(x[0], -1) * math.pow(2, x[1])
    math.hypot(*x) + math.dist(x, X[::-1]) + math.fsum(x**2) + math.erf(x[0]) + math.lgamma(x[2])
    x[0] * math.isnan(x[1]) + x[1] * math.isclose(x[0], x[0]) + math.radians(x[2]) * math.gamma(4)
    x[0] * (type(x) == np.ndarray) + x[1] * (type(x[0]) is np.float64) + x[2] * (type(x) is list)
    x[0] * (type(float(x[0])) == float) + x[1] * isinstance(math.sin(x[0]), float)
    math.fsum(v for v in (1e16, x[0], -1e16)) + np.float64(x[1]) * float(x[2]).is_integer()
    try: return float(x[0]) / 0; except ZeroDivisionError: pass; math.ldexp(x[1], 2)
    try: return float(x[2]) ** 5000; except OverflowError: pass; x[0]
    np.random.RandomState(0).normal(x[0], x[1])
    np.random.Generator(np.random.PCG64(0)).uniform(x[0])
    np.random.seed(1); np.random.normal(x, x[0], (2, 3)).std() + np.random.uniform(x[0], 4)
    rng = np.random.default_rng(1); rng.lognormal(x[0], x).std() * rng.exponential(x[1], 2).sum()
    a = np.outer(x, X); np.random.default_rng(2).shuffle(a); a[0] @ a[2] + a[1, 0]
    np.random.seed(2); a = np.eye(3); np.random.shuffle(a); a[0, 0] += x[0]; (a @ x) @ X
    """),
)
def test_code_as_it_is_written(body):
    check(function(body), X)


@pytest.mark.parametrize(
    "body",
    lines("""
    w = np.matrix(x); (w * np.outer(X, X) * w.T)[0, 0] + (GRID * w.T).sum(0)[0, 0]
    m = np.matrix([[x[0], 1], [2, x[1]]]); (m.I * m**2)[1][0, 1] + np.multiply(m, m).A1[0]
    m = np.asmatrix(GRID); (m * np.diag(x) * m.T).trace()[0, 0] + (x * m.T * x[0] + 1).max()
    m = np.matrix(np.zeros((2, 2))); m[:, 0] = x[:2, None]; m += 1; m *= m; sum(-m)[0, 1]
    m = np.bmat([[np.diag(x), np.ones((3, 1))]]); np.exp(m.mean(1) * m[0]).flatten()[0, 4]
    m = np.matrix(x); np.asarray(np.concatenate([m, m * 2]).T)[1].std() * m.tolist()[0][2]
    a = x * 1; np.asmatrix(a)[0, 1] = x[0] ** 2; a.sum() * (2 * np.matrix(a)).shape[0]
    """),
)
def test_matrices(body):
    check(function(body), X)


def test_a_matrix_as_the_argument():
    value, gradient = mg.value_and_grad(lambda m: (m * m).sum())(np.matrix([[1.0, 2], [3, 4]]))
    assert (value, gradient.tolist()) == (54, [[7, 11], [9, 13]])


@pytest.mark.parametrize(
    "line",
    lines(
        """
    np.exp(1j * c).real.sum(); abs(np.fft.fft(c)).sum(); c.astype(complex).imag.size; len(repr(c))
    (c * 100).astype(np.uint8).sum(); np.zeros_like(c, np.int8).itemsize; c.strides[0]
    c.flags.c_contiguous; c.view(np.int64)[0] % 7; np.where(c > 1, "a", "bb")[0].count("b")
    c[0].is_integer(); (c[0] > 0) is np.True_; c.argmax() << 1; {c[0]: 1}[0.5]; np.roots(c).size
    np.poly1d(c)(2.0); (np.ma.masked_less(X, 1) * c[1:]).sum(); np.array([c[0], None]).size
    (s * c).rolling(2).sum().sum(); (s * c + s[::-1]).sum(); s.iloc[np.argmax(c)]; s[c > 1].sum()
    s.to_frame().assign(c=c).groupby("c").sum().size; s.isin(c).sum(); s.apply(np.log).sum()
    s.astype(float).dtype == float; np.finfo(float).bits; isinstance(1.0, int | float)
    issubclass(np.float64, float); {float: 1}[type(1.0)]; type("A", (float,), {"a": 2})(3).a
    isinstance(float, type); float("1e2"); {np.sum: 2}[np.sum]; isinstance(np.exp, np.ufunc)
    np.add.reduce(c); pickle.loads(pickle.dumps(np.sum))(pickle.loads(pickle.dumps(c)))
    c.reshape(2, 2).copy(order="F").ravel("K")[1]; c.astype(float, order="C", casting="safe")[0]
    s.copy().__iadd__(c).sum()
    optimize.minimize(lambda y: y @ y, c, jac=lambda y: 2 * y + c * 0, method="SLSQP").nit
    sparse.diags([c], [0]).dot(c).sum(); np.asarray(X) is X; len(repr(X.copy()) + repr(X))
    """,
        ";",
    ),
)
def test_numpy_itself_computes_with_what_has_no_gradient(line):
    more = {
        "s": pytest.importorskip("pandas").Series([1.0, 2, 4, 3]),
        "sparse": pytest.importorskip("scipy.sparse"),
        "optimize": pytest.importorskip("scipy.optimize"),
        "pickle": importlib.import_module("pickle"),
    }
    f = function(f"c = np.zeros(4); c[:] = 0.5, 1, 2, 3.5; x * ({line})", **more)
    assert mg.value_and_grad(f)(2.0) == (f(2.0), f(1.0))


def test_math_raises_what_it_would():
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        mg.grad(lambda x: math.sqrt(x))(-1.0)
    with pytest.raises(OverflowError):
        mg.grad(lambda x: math.exp(x))(1e3)
    assert mg.hessian(lambda x: math.exp(float(x) ** 2))(1.0) == pytest.approx(6 * math.e)


def test_a_name_beside_is_keeps_its_identity():
    def f(x, reduce, kind):
        return (x.sum() if reduce is np.sum else 0) + (x[0] if kind is float else 0)

    assert mg.grad(lambda x: f(x, np.sum, float))(X).tolist() == [2, 1, 1]
    assert mg.grad(f)(X, np.sum, float).tolist() == [2, 1, 1]
    assert mg.grad(lambda x, ways=[np.sum]: f(x, ways[0], 0))(X).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "body",
    lines("""
    xp = ways["np"]; x.sum() * (xp is np)
    mine = X; X.dot(x) * sum(other is not mine for other in ways["arrays"])
    link = np.exp; x[0] * (ways["link"] is link)
    kind = float; float(x[0]) * (type(1.5) is kind)
    """),
)
def test_so_does_whatever_may_come_to_an_is(body):
    check(function(body, ways={"np": np, "arrays": [X, GRID], "link": np.exp}), X)


def test_a_shuffle_that_would_lose_rows_is_refused():
    f = function("a = np.outer(x, X); rngs[0].shuffle(a); a[0, 0]", rngs=[np.random.RandomState(0)])
    with pytest.raises(TypeError, match="permutation"):
        mg.grad(f)(X)


def test_no_substitute_is_left_behind():
    state = types.SimpleNamespace(u=X)
    f = function(
        "state.v, state.link = state.u, np.tanh; state.u.dot(matrix(x).A1), X",
        state=state,
        matrix=np.matrix,
    )
    before = dict(f.__globals__)
    assert mg.grad(f, has_aux=True)(X)[1] is X
    assert state.v is state.u is X and state.link is np.tanh
    assert {key: id(x) for key, x in f.__globals__.items()} == {k: id(x) for k, x in before.items()}


def test_ctrl_c_leaves_none_behind():
    f = function("a = np.zeros(1); a[0] = float(x); a.sum()")
    before, count = dict(f.__globals__), 0

    def interrupt(frame, event, argument):
        nonlocal left
        if not frame.f_code.co_filename.endswith("scope.py"):
            return None
        # Python takes no signal between a `with` block's last line and its `__exit__`.
        if event == "line" and "with " not in linecache.getline(scope.__file__, frame.f_lineno):
            left -= 1
            if not left:
                raise KeyboardInterrupt
        return interrupt

    while True:
        left = count = count + 1
        sys.settrace(interrupt)
        try:
            mg.grad(f)(1.0)
            break
        except KeyboardInterrupt:
            assert f.__globals__.keys() == before.keys() and f.__globals__["np"] is np
        finally:
            sys.settrace(None)
    assert count > 50


def test_an_array_that_was_kept_counts_as_a_plain_one():
    kept = []
    mg.grad(function("kept.append(np.ones(3)); kept[0][0] = 2; x", kept=kept))(1.0)
    assert type(mg.grad(np.dot)(X, kept[0])) is type(kept[0] * 2) is np.ndarray


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "fills_in.py").write_text(
        "import numpy as xp\n"
        "START = xp.ones(3)\n"
        "def squares(x):\n"
        "    out = xp.zeros(len(x))\n"
        "    out[:] = [float(v) ** 2 for v in x]\n"
        "    return out.sum()\n"
        "class Model:\n"
        "    def __init__(self):\n"
        "        self.start = xp.zeros(3)\n"
        "    def __call__(self, x):\n"
        "        u = self.start.copy()\n"
        "        u[:] = x\n"
        "        return squares(u)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("fills_in")
    del sys.modules["fills_in"]


def test_code_in_other_modules_is_found_and_left_as_it_was(module):
    def imports(x):
        from fills_in import squares

        return squares(x)

    model, table, before = module.Model(), {"f": [module.squares]}, dict(vars(module))
    start = model.start
    for f in (
        *(module.squares, model, model.__call__, functools.partial(module.squares), imports),
        *(lambda x: module.squares(x), lambda x: module.Model()(x), lambda x: table["f"][0](x)),
        lambda x, g=model: g(x),
    ):
        np.testing.assert_allclose(mg.hessian(f)(X), 2 * np.eye(3))
    np.testing.assert_allclose(mg.grad(lambda x, g: g(x))(X, module.squares), 2 * X)
    with pytest.raises(IndexError):
        mg.grad(lambda x: model(x) + x[3])(X)
    assert list(vars(module)) == list(before) and model.start is start
    assert all(vars(module)[name] is value for name, value in before.items())


def test_it_compiles(module):
    pytest.importorskip("llvmlite")
    model, before = module.Model(), dict(vars(module))

    def f(x):
        return module.squares(x) + model(x) * math.cos(x[0]) + GRID.dot(x).sum()

    compiled = mg.compile(mg.grad(f), fullgraph=True)
    for x in X, 2 * X, 3 * X:
        np.testing.assert_allclose(compiled(x), mg.grad(f)(x))
    assert compiled._traces == 1
    assert all(vars(module)[name] is before[name] for name in vars(module))


def test_a_transform_that_ends_does_not_disturb_another_thread():
    started, ended, found = threading.Event(), threading.Event(), []

    def slow(x):
        started.set()
        ended.wait(10)
        out = np.zeros(3)
        out[:] = x
        return out @ out

    thread = threading.Thread(target=lambda: found.append(mg.grad(slow)(X)))
    thread.start()
    started.wait(10)
    plain = np.zeros(3)
    mg.grad(lambda x: np.sum(x))(X)
    ended.set()
    thread.join()
    assert found[0].tolist() == (2 * X).tolist() and type(plain) is np.ndarray
    assert np is sys.modules["numpy"]


def test_an_outer_array_cannot_be_filled_in():
    buffer = np.zeros(3)

    def f(x):
        buffer[0] = x[0]

    with pytest.raises(RuntimeError, match=r"np\.array\(a\) inside the function"):
        mg.grad(f)(X)
    assert not buffer.any()


@pytest.mark.parametrize("step", ["X[0] = x[0]", "np.fft.fft(x)", "np.asarray(x, complex)"])
def test_a_function_cannot_swallow_a_refusal(step):
    f = function(f"try: {step}; except Exception: return 1e10; x.sum()")
    with pytest.raises((RuntimeError, TypeError)) as caught:
        mg.grad(f)(X)
    assert "caught this" in caught.value.__notes__[0]


def test_nor_can_a_thread_that_it_starts():
    def f(x):
        def work():
            with contextlib.suppress(Exception):
                X[0] = x[0]

        (thread := threading.Thread(target=work)).start()
        thread.join()
        return x.sum()

    with pytest.raises(RuntimeError, match="plain array"):
        mg.grad(f)(X)


def test_tensors_keep_their_guards():
    with pytest.raises(RuntimeError, match=r"\.item\(\)"):
        mg.grad(lambda x: x * math.exp(x))(mg.tensor(1.0))
    w = mg.tensor(1.0, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"\.item\(\)"):
        mg.grad(lambda x: x * float(w))(1.0)
