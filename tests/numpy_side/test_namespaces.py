"""`minigrad.numpy` and `minigrad.math`: building and filling arrays, and draws with a gradient."""

import math as python_math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from scipy import interpolate, sparse

import minigrad as mg
import minigrad.numpy as np
from helpers import check_transform
from minigrad import math
from minigrad.math import sqrt
from minigrad.numpy import zeros

X = np.array([0.3, 0.7, 1.9])
GRID = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])
PROGRAMS = [
    lambda x: np.full_like(X, x[0]) @ np.pad(X[:1], 1, constant_values=x[1]),
    lambda x: np.interp(X, [0, 1], [0, 1], right=x[0]).sum() * np.trapezoid(X, dx=x[1]),
    lambda x: np.random.default_rng(0).standard_normal(3).__imul__(x).sum(),
    lambda x: np.array(x, type(x[0]), order="C").sum() * np.issubdtype(type(x[0]), np.floating),
    lambda x: np.piecewise(X, [X < 1], [lambda t: x[0] * t, lambda t: x[1] ** t]).sum(),
    lambda x: np.apply_along_axis(lambda row: row @ x, 1, GRID).prod(),
    lambda x: np.linalg.inv(np.array([[x[0], 1.0], [0, x[1]]], dtype=float)).sum(),
    lambda x: np.linalg.eigvalsh([[x[0], 1], [1, x[1]]])[0] + np.exp([x[0], 1.0]).sum(),
    lambda x: np.interp(0.4, [0, 1], fp=[x[0], x[1]]) + np.isnan([x[0], 1.0]).sum(),
    lambda x: np.cov(np.concatenate(([x[0]], [1.0, x[2]]))) + np.linalg.norm(np.r_[1, -x], 3),
    lambda x: (
        math.exp(x[0]) * sqrt(x[1])
        + math.log(x[2], x[1])
        + math.atan2(x[0], -1) * math.pow(2, x[1])
    ),
    lambda x: (
        math.hypot(*x)
        + math.dist(x, X[::-1])
        + math.fsum(x**2)
        + math.erf(x[0])
        + math.lgamma(x[2])
    ),
    lambda x: (
        x[0] * math.isnan(x[1])
        + x[1] * math.isclose(x[0], x[0])
        + math.radians(x[2]) * math.gamma(4)
    ),
    lambda x: np.random.RandomState(0).normal(x[0], x[1]),
    lambda x: np.random.Generator(np.random.PCG64(0)).uniform(x[0]),
    lambda x: np.array([x[0], x[1]]) @ x[1:] + np.sum(np.array([[x[0], 1.0], [0, x[1]]]) @ GRID),
    lambda x: np.asarray(x).std() + np.array(x).max() + np.sum(np.array([x, 2 * x]) * GRID),
    lambda x: np.mean([x[0], 1.0]) + np.std(list(x)) + np.var([x, x * x]) + np.dot(list(x), X),
    lambda x: np.full(2, x[0]).sum() + np.add.reduce([x[0], x[1]]) + np.atleast_1d([x[0]])[0],
    lambda x: np.c_[x, np.ones(3), X].std() + np.r_[0:3, x[0], [x[1], 2]].std(),
    lambda x: np.c_[x[None, None], GRID[None, :1]][0, 0, 1:5].std() + np.c_[x[0], 1][0, 0],
    lambda x: np.zeros((x.argmax(), 2)).size * x[0] + np.reshape(x, (x.argmax() + 1, 1)).sum(),
    lambda x: (
        math.fsum(v for v in (1e16, x[0], -1e16))
        + math.ldexp(x[1], 2) * isinstance(math.sin(x[0]), float)
    ),
]
program = PROGRAMS.append


@program
def fills_in(x):
    a = np.zeros(4)
    a[0] = x[0]
    a[1:] = x * a[0]
    return a.std()


@program
def rows(x):
    a = zeros((2, 3))
    row = a[1]
    row += x
    a[:, 0] *= x[2]
    return (a * row).sum()


@program
def transposed(x):
    a = np.eye(3) * 1000
    a.T[0] = x
    return np.linalg.slogdet(a)[1]


@program
def aliased(x):
    a = b = np.ones(3)
    a += x
    return b @ b


@program
def add_at(x):
    a = np.empty_like(X)
    a[:] = x
    np.add.at(a, [0, 0], x[1])
    return a.prod()


@program
def diagonal(x):
    a = np.zeros((3, 3))
    np.fill_diagonal(a, x)
    return np.linalg.det(a)


@program
def out_argument(x):
    a = np.zeros(3)
    np.multiply(x, x, out=a)
    return a.sum()


@program
def from_a_ufunc(x):
    a = np.sin(X)
    a[1:-1] += x[0] * np.diff(a, 2)
    return a @ a


@program
def grids(x):
    a, b = np.meshgrid(X, X)
    a[0] = x
    return (a * b).sum()


@program
def from_outside(x):
    a = np.array(GRID)
    a[1, 1] = x[0] ** 2
    return a.std()


@program
def integers(x):
    a = np.array([1, 2])
    a[0] = x[2]
    return a @ x[1:]


@program
def before_and_after(x):
    a = np.zeros(3)
    a[0] = 2
    b = a * 3
    a[0] = x[0]
    return a @ b


@program
def from_a_draw(x):
    np.random.seed(0)
    a = np.random.randn(3)
    a[0] = x[1]
    return a @ a


@program
def same_memory(x):
    a = np.asarray(x, dtype=float)
    a[0] *= a[1]
    return x.sum()


@program
def fortran_order(x):
    a = np.zeros((2, 3), order="F")
    a[0] = x
    return (a.T.ravel() ** 2) @ np.arange(6)


@program
def spawned(x):
    a = np.random.default_rng(0).spawn(1)[0].normal(size=3)
    a[0] = x[1]
    return a @ a


@program
def views_of_constants(x):
    a = np.ones(2)
    b, c = a.conj(), np.meshgrid(a, X, copy=False)[0]
    a[0] = x[0]
    return (b + c).sum()


@program
def copied(x):
    a = np.array(x)
    a[0] = 0
    return x @ a


@program
def new_shape(x):
    a = x * 2
    a.shape = 3, 1
    return (a * x).std()


@program
def seeded_draws(x):
    np.random.seed(1)
    return np.random.normal(x, x[0], (2, 3)).std() + np.random.uniform(x[0], 4)


@program
def generator_draws(x):
    rng = np.random.default_rng(1)
    return rng.lognormal(x[0], x).std() * rng.exponential(x[1], 2).sum()


@program
def shuffled(x):
    a = np.outer(x, X)
    np.random.default_rng(2).shuffle(a)
    return a[0] @ a[2] + a[1, 0]


@program
def shuffled_constant(x):
    np.random.seed(2)
    a = np.eye(3)
    np.random.shuffle(a)
    a[0, 0] += x[0]
    return (a @ x) @ X


@program
def no_dimensions(x):
    a = np.array(x[0])
    a += x[1]
    return a * np.isscalar(a) + a


@program
def from_arange(x):
    a = np.arange(3.0)
    a[1] = x[0]
    return a @ a


@pytest.mark.parametrize("f", PROGRAMS)
def test_code_with_its_imports_changed(f):
    check_transform(f, X)


@pytest.mark.parametrize(
    "f",
    [
        lambda c: np.exp(1j * c).real.sum(),
        lambda c: abs(np.fft.fft(c)).sum(),
        lambda c: c.astype(complex).imag.size,
        lambda c: len(repr(c)),
        lambda c: (c * 100).astype(np.uint8).sum(),
        lambda c: np.zeros_like(c, np.int8).itemsize,
        lambda c: c.strides[0],
        lambda c: c.flags.c_contiguous,
        lambda c: c.view(np.int64)[0] % 7,
        lambda c: np.where(c > 1, "a", "bb")[0].count("b"),
        lambda c: c[0].is_integer(),
        lambda c: (c[0] > 0) is np.True_,
        lambda c: c.argmax() << 1,
        lambda c: {c[0]: 1}[0.5],
        lambda c: np.roots(c).size,
        lambda c: np.poly1d(c)(2.0),
        lambda c: (np.ma.masked_less(X, 1) * c[1:]).sum(),
        lambda c: np.array([c[0], None]).size,
        lambda c: {np.sum: 2}[np.sum],
        lambda c: isinstance(np.exp, np.ufunc),
        lambda c: np.add.reduce(c),
        lambda c: pickle.loads(pickle.dumps(np.sum))(pickle.loads(pickle.dumps(c))),
        lambda c: c.reshape(2, 2).copy(order="F").ravel("K")[1],
        lambda c: c.astype(float, order="C", casting="safe")[0],
        lambda c: sparse.diags([c], [0]).dot(c).sum(),
        lambda c: np.asarray(X) is X,
        lambda c: len(repr(X.copy()) + repr(X)),
        lambda c: interpolate.interp1d(c, c)(1.5),
    ],
)
def test_an_array_with_no_gradient_does_what_numpys_does(f):
    def g(x):
        c = np.zeros(4)
        c[:] = 0.5, 1, 2, 3.5
        return x * f(c)

    assert mg.value_and_grad(g)(2.0) == (g(2.0), g(1.0))


def test_outside_a_transform_they_are_numpy_and_math():
    assert type(np.zeros(2)) is type(np.array([1.0])) is type(np.r_[1.0, 2]) is numpy.ndarray
    assert type(np.asarray(mg.ones(2))) is numpy.ndarray and type(math.exp(1)) is float
    assert (np.float64, np.fft, np.pi, math.comb) == (
        numpy.float64,
        numpy.fft,
        math.pi,
        python_math.comb,
    )
    assert np.linalg.LinAlgError is numpy.linalg.LinAlgError and np.__version__ == numpy.__version__
    assert isinstance(numpy.random.RandomState(0), np.random.RandomState)
    assert np.random.default_rng(3).normal(1, 2) == numpy.random.default_rng(3).normal(1, 2)
    for module, original in (np, numpy), (np.linalg, numpy.linalg), (np.random, numpy.random):
        assert all(hasattr(module, name) and name in dir(module) for name in original.__all__)


@pytest.mark.parametrize("x", [np.exp, np.linalg.inv, math.exp, np.random.default_rng(0)])
def test_their_functions_and_generators_can_be_pickled(x):
    assert isinstance(pickle.loads(pickle.dumps(x)), x.__class__)


def test_math_raises_what_it_would():
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        mg.grad(math.sqrt)(-1.0)
    with pytest.raises(OverflowError):
        mg.grad(math.exp)(1e3)
    with pytest.raises(ZeroDivisionError):
        mg.grad(lambda x: math.sin(x) / 0)(1.0)
    assert mg.hessian(lambda x: math.exp(x**2))(1.0) == pytest.approx(6 * math.e)


def test_a_transform_changes_no_variable_and_no_other_thread():
    before, seen = dict(globals()), []

    def f(x):
        (thread := threading.Thread(target=lambda: seen.append(np.zeros(1)))).start()
        thread.join()
        assert all(globals()[name] is value for name, value in before.items())
        return np.array([x, 1.0]).prod()

    assert mg.grad(f)(2.0) == 1 and type(seen[0]) is numpy.ndarray


def test_a_worker_thread_can_build_an_array_of_traced_values():
    def f(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: np.array([x, x]).prod() + np.sum([x, 1.0])).result()

    assert mg.grad(f)(2.0) == 5


def test_an_array_from_outside_cannot_be_filled_in():
    buffer = np.zeros(3)

    def f(x):
        np.asarray(buffer)[0] = x[0]

    with pytest.raises(RuntimeError, match=r"a = np\.array\(a\)"):
        mg.grad(f)(X)
    assert not buffer.any()


def test_they_compile():
    pytest.importorskip("llvmlite")

    def f(x):
        y = np.zeros(3)
        y[:] = [v**2 for v in x]
        return np.sum(y * np.array([x[1], 1, 2])) * math.cos(x[0])

    compiled = mg.compile(mg.grad(f), fullgraph=True)
    for x in X, 2 * X, 3 * X:
        numpy.testing.assert_allclose(compiled(x), mg.grad(f)(x))


def test_numpys_side_loads_on_first_use():
    code = """
import sys, numpy, minigrad as mg
assert "minigrad.arrays" not in sys.modules and "minigrad.transforms" not in sys.modules
assert type(numpy.sin(mg.ones(2))) is mg.Tensor
assert mg.grad(lambda x: numpy.where(x > 0, x, 0))(1.0) == 1 and "numpy.ma" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
