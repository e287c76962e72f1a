"""Every NumPy function that minigrad takes, beside NumPy: values, types, views and derivatives."""

import functools
import inspect
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import minigrad as mg
from minigrad.arrays import RULES, Array, NDArray, dispatch, from_tensor
from minigrad.ops.op import UFUNCS
from minigrad.tensors.methods import exits
from minigrad.trees import leaves
from numpy_side import numpy_cases
from numpy_side.numpy_cases import functions, linalg

dispatch.rule_for(scipy.special.j0)  # loads SciPy's rules
DIFFERENTIABLE = [*RULES, *UFUNCS]


def ufunc_cases(f):
    if f.__name__ in ("gammainc", "gammaincc", "jv", "iv", "ive", "kv"):  # none in the order
        cases = [lambda p: f(0.7, p), lambda p: f(2, p)]
    elif f.nin == 1:
        cases = [lambda a: f(a), lambda p: f(1 + p)]
    else:
        cases = [lambda x, z: f(x, z), lambda p: f(p, 2), lambda p: f(0.7, p)]
        cases = cases[: 0 if f.nin > 2 else 3 if "dd" in str(f.types) else 2]
    for case in cases:
        case.__name__ = f.__name__
    return cases


FLOAT64_CASES = functions.FLOAT64_CASES + linalg.FLOAT64_CASES
CASES = functions.CASES + linalg.CASES + FLOAT64_CASES
for ufunc in dict.fromkeys(DIFFERENTIABLE):
    CASES += ufunc_cases(ufunc) if isinstance(ufunc, np.ufunc) and not ufunc.signature else []
TYPES = [np.float64, np.float32, int, bool]
each_case = pytest.mark.parametrize(
    "case", CASES, ids=lambda f: f"{f.__name__}-{'.'.join(f.__code__.co_names[:3])}"
)


def run(case, arrays, settings):
    given = {**arrays, **settings}
    with warnings.catch_warnings(action="ignore"):
        return case(*[given[name] for name in inspect.signature(case).parameters])


@functools.cache
def drawn(seed, *dtypes):
    return numpy_cases.arguments(np.random.default_rng(seed), dtypes)


def examples(case, dtypes, count):
    """Arguments that NumPy itself accepts, with only the arrays that the case uses."""
    found = 0
    for seed in range(20 * count):
        arrays, settings = drawn(seed, *dtypes)
        arrays = {
            name: x for name, x in arrays.items() if name in inspect.signature(case).parameters
        }
        try:
            run(case, copies(arrays), settings)
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            continue
        yield arrays, settings
        if (found := found + 1) == count:
            return


def copies(arrays):
    return {name: x.copy() for name, x in arrays.items()}


def traced(x, requires_grad=True):
    tensor = mg.tensor(x, requires_grad=requires_grad and x.dtype.kind == "f").clone()
    return Array(tensor) if isinstance(x, np.ndarray) else from_tensor(tensor)


def value(x):
    return x.detach().numpy().copy() if isinstance(x, NDArray | mg.Tensor) else np.array(x)


def assert_same(found, expected, rough, types=True):
    for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
        if theirs is None:
            assert ours is None
            continue
        ours, theirs = value(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape
        # NumPy answers some functions in 8, 16 or 32 bits, where minigrad has no such type.
        assert not types or ours.dtype.kind == theirs.dtype.kind
        assert not types or ours.dtype == theirs.dtype or theirs.dtype not in TYPES
        tolerance = 2e-3 if theirs.dtype == np.float16 else 1e-4 if rough else 1e-10
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, rtol=tolerance, atol=tolerance / 10)


def compare(case, arrays, settings, convert, types=True):
    theirs, ours = copies(arrays), {name: convert(name, x) for name, x in copies(arrays).items()}
    expected, found = run(case, theirs, settings), run(case, ours, settings)
    rough = any(x.dtype != np.float64 for x in arrays.values())
    assert_same((found, ours), (expected, theirs), rough, types)
    # A result is a view just where NumPy's is: see what a write to the arguments does to it.
    for name, x in theirs.items():
        if isinstance(x, np.ndarray):
            x[...] = ours[name][...] = 1
    assert_same(found, expected, rough, types)
    return found


@each_case
def test_values_types_and_views_are_numpys(case):
    for arrays, settings in examples(case, [np.float64], 3):
        found = compare(case, arrays, settings, lambda name, x: traced(x))
        assert not any(isinstance(x, mg.Tensor) for x in leaves(found))
        expected = leaves(run(case, copies(arrays), settings))
        assert list(map(np.isscalar, leaves(found))) == list(map(np.isscalar, expected))
        found = compare(case, arrays, settings, lambda name, x: traced(x).tensor)
        assert not any(isinstance(x, NDArray) for x in leaves(found))
    for arrays, settings in examples(case, TYPES, 0 if case in FLOAT64_CASES else 8):
        try:
            compare(case, arrays, settings, lambda name, x: traced(x))
        except ZeroDivisionError:  # for integers, where NumPy answers 0
            assert re.search("floor_divide|remainder|divmod|fmod|reciprocal", case.__name__)


@each_case
def test_so_they_are_on_arrays_with_no_gradient_inside_a_transform(case):
    def f(step):
        for arrays, settings in examples(case, [np.float64], 1):
            compare(case, arrays, settings, lambda name, x: traced(x, False))
        return step

    assert mg.grad(f)(0.0) == 1


@each_case
def test_first_and_second_derivatives_match_finite_differences(case):
    rng = np.random.default_rng(0)
    for arrays, settings in examples(case, [np.float64], 2):

        def f(step, arrays=arrays, settings=settings):
            moved = {name: x + step * directions[name] for name, x in arrays.items()}  # noqa: B023
            parts = leaves((run(case, moved, settings), moved))
            floats = [x for x in parts if getattr(x, "dtype", None) == np.float64]
            # Weights tell the entries apart, and the sine gives each a second derivative.
            weights = [np.cos(np.arange(np.size(x))).reshape(np.shape(x)) for x in floats]
            return sum(
                np.sum(w * np.sin(np.where(np.isfinite(x), x, 0))) for w, x in zip(weights, floats)
            )

        directions = {name: rng.normal(size=x.shape) for name, x in arrays.items()}
        h, derivative = 1e-7, mg.grad(f)
        with np.errstate(all="ignore"):
            assert derivative(0.0) == pytest.approx((f(h) - f(-h)) / (2 * h), rel=1e-5, abs=1e-6)
            second = (derivative(h) - derivative(-h)) / (2 * h)
        assert mg.grad(derivative)(0.0) == pytest.approx(second, rel=1e-5, abs=1e-6)


def test_every_function_has_a_case_and_every_case_runs(monkeypatch):
    called, depth = set(), []

    def outermost(operand, function, *args):
        if not depth:  # what a rule calls in its turn is not compared with NumPy
            is_method = isinstance(getattr(function, "__self__", None), np.ufunc)
            called.add(getattr(np.ufunc, function.__name__) if is_method else function)
        depth.append(function)
        try:
            return dispatch.run_numpy(operand, function, *args)
        finally:
            depth.pop()

    monkeypatch.setattr(exits, "_dispatch", outermost)
    for case in CASES:
        arrays, settings = [*examples(case, [np.float64], 1), *examples(case, TYPES, 1)][0]
        run(case, {name: traced(x) for name, x in arrays.items()}, settings)
    assert {function.__name__ for function in set(DIFFERENTIABLE) - called} == set()


def test_every_function_that_the_docs_list_has_a_rule():
    page = (Path(__file__).parents[2] / "docs" / "numpy.md").read_text(encoding="utf-8")
    table = page.partition("| Group | Names in `np` |")[2].partition("\n\n")[0]
    known = {name for name in re.findall(r"`(\w+)`", table) if hasattr(np, name)}
    assert len(known) > 100
    assert {name for name in known if not dispatch.rule_for(getattr(np, name))} == set()


@pytest.mark.parametrize(
    "f",
    [np.linalg.eigvals, np.fft.fft, lambda x: np.pad(x, 1, "median"), lambda x: np.ravel(x, "K")],
)
def test_the_rest_raise_unless_no_gradient_would_be_lost(f):
    data = np.array([[0.31, 0.72], [0.58, 0.44]])
    x = mg.tensor(data, requires_grad=True)
    with pytest.raises(TypeError, match=r"cannot differentiate numpy\.\w+.*detach"):
        f(x)
    np.testing.assert_array_equal(f(x.detach()), f(data))


def test_polyfit_keeps_the_low_powers_of_years():
    years, y = np.arange(2000.0, 2006), np.array([0.3, 0.7, 1.9, 1.1, 2.6, 0.2])

    def fit(y):
        return np.polyfit(years, y, 3)

    np.testing.assert_allclose(mg.vjp(fit, y)[0], fit(y), rtol=1e-4)
    np.testing.assert_allclose(mg.jacobian(fit)(y), fit(np.eye(6)), rtol=1e-4)


def test_nanstd_of_no_entries_is_nan():
    value, _ = mg.vjp(lambda x: np.nanstd(x[x > 9]), np.ones(3))
    assert np.isnan(value)


def test_multi_dot_of_two_arrays_is_dot_and_not_a_batch_of_products():
    a = np.arange(8.0).reshape(2, 2, 2)
    value, _ = mg.vjp(lambda x: np.linalg.multi_dot([x, x]), a)
    np.testing.assert_array_equal(value, np.dot(a, a), strict=True)
