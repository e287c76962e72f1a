"""Every NumPy function that minigrad takes, beside NumPy: values, types, views and slopes."""

import functools
import importlib
import pkgutil
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import minigrad as mg
from minigrad.numpy import dispatch
from minigrad.numpy.array import Array, NDArray, from_tensor, nearest_dtype
from minigrad.numpy.functions import DIFFERENTIABLE
from minigrad.trees import leaves
from numpy_side import numpy_cases

dispatch.rule_for(scipy.special.j0)  # loads SciPy's rules
MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.iter_modules(numpy_cases.__path__, f"{numpy_cases.__name__}.")
]
UFUNCS = {f.__name__: f for f in DIFFERENTIABLE if isinstance(f, np.ufunc) and not f.signature}
NAMES = {"np": np, "ufuncs": UFUNCS}
LINES = [line.strip() for module in MODULES for line in re.split("[;\n]", module.LINES)]
for module in MODULES:
    NAMES.update(getattr(module, "NAMES", {}))
for name, ufunc in UFUNCS.items():
    forms = {1: ["a", "1 + p"], 2: ["x, z", "0.7, p", "p, 2"]}.get(ufunc.nin, [])
    if name in ("gammainc", "gammaincc", "jv", "iv", "ive", "kv"):  # no derivative in the order
        forms = ["0.7, p", "2, p"]
    LINES += [
        f"ufuncs[{name!r}]({form})"
        for form in forms
        if "0.7" not in form or "dd" in str(ufunc.types)
    ]
LINES = list(filter(None, LINES))
TYPES = [np.float64, np.float32, int, bool]


def run(line, arrays, settings):
    with warnings.catch_warnings(action="ignore"):
        return eval(line.removeprefix("float64:").strip(), {**NAMES, **arrays, **settings})


@functools.cache
def drawn(seed, *dtypes):
    return numpy_cases.arguments(np.random.default_rng(seed), dtypes)


def examples(line, dtypes, count):
    """Arguments that NumPy itself accepts, with only the arrays that the line uses."""
    found = 0
    for seed in range(20 * count):
        arrays, settings = drawn(seed, *dtypes)
        arrays = {name: x for name, x in arrays.items() if re.search(rf"(?<!\.)\b{name}\b", line)}
        try:
            run(line, copies(arrays), settings)
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            continue
        yield arrays, settings
        if (found := found + 1) == count:
            return


def copies(arrays):
    return {name: x.copy() for name, x in arrays.items()}


def traced(x):
    tensor = mg.tensor(x, requires_grad=x.dtype.kind == "f").clone()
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
        # NumPy answers some functions of booleans in 8 or 16 bits, and minigrad has no such types.
        assert not types or nearest_dtype(ours.dtype) == nearest_dtype(theirs.dtype)
        tolerance = 2e-3 if theirs.dtype == np.float16 else 1e-4 if rough else 1e-10
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, rtol=tolerance, atol=tolerance / 10)


def compare(line, arrays, settings, convert, types=True):
    theirs, ours = copies(arrays), {name: convert(name, x) for name, x in copies(arrays).items()}
    expected, found = run(line, theirs, settings), run(line, ours, settings)
    rough = any(x.dtype != np.float64 for x in arrays.values())
    assert_same((found, ours), (expected, theirs), rough, types)
    # A result is a view just where NumPy's is: see what a write to the arguments does to it.
    for name, x in theirs.items():
        if isinstance(x, np.ndarray):
            x[...] = ours[name][...] = 1
    assert_same(found, expected, rough, types)
    return found


@pytest.mark.parametrize("line", LINES)
def test_values_types_and_views_are_numpys(line):
    for arrays, settings in examples(line, [np.float64], 3):
        found = compare(line, arrays, settings, lambda name, x: traced(x))
        assert not any(isinstance(x, mg.Tensor) for x in leaves(found))
        found = compare(line, arrays, settings, lambda name, x: traced(x).tensor)
        assert not any(isinstance(x, NDArray) for x in leaves(found))
    for arrays, settings in examples(line, TYPES, 0 if line.startswith("float64:") else 8):
        try:
            compare(line, arrays, settings, lambda name, x: traced(x))
        except ZeroDivisionError:  # for integers, where NumPy answers 0
            assert re.search("floor_divide|remainder|divmod|fmod|reciprocal", line)


@pytest.mark.parametrize("line", LINES)
def test_first_and_second_derivatives_match_finite_differences(line):
    rng = np.random.default_rng(0)
    for arrays, settings in examples(line, [np.float64], 2):

        def f(step, arrays=arrays, settings=settings):
            moved = {name: x + step * directions[name] for name, x in arrays.items()}  # noqa: B023
            parts = leaves((run(line, moved, settings), moved))
            floats = [x for x in parts if getattr(x, "dtype", None) == np.float64]
            # Weights tell the entries apart, and the sine gives each a second derivative.
            weights = [np.cos(np.arange(np.size(x))).reshape(np.shape(x)) for x in floats]
            return sum(
                np.sum(w * np.sin(np.where(np.isfinite(x), x, 0))) for w, x in zip(weights, floats)
            )

        directions = {name: rng.normal(size=x.shape) for name, x in arrays.items()}
        h, slope = 1e-7, mg.grad(f)
        with np.errstate(all="ignore"):
            assert slope(0.0) == pytest.approx((f(h) - f(-h)) / (2 * h), rel=1e-5, abs=1e-6)
            bend = (slope(h) - slope(-h)) / (2 * h)
        assert mg.grad(slope)(0.0) == pytest.approx(bend, rel=1e-5, abs=1e-6)


def test_every_function_has_a_line_and_every_line_runs(monkeypatch):
    called, rule_for = set(), dispatch.rule_for
    for line in LINES:
        found = [*examples(line, [np.float64], 1), *examples(line, TYPES, 1)]
        assert found, line
        arrays, settings = found[0]
        depth, inner = [], dispatch.dispatch

        def outermost(function, *args, depth=depth, inner=inner):
            if not depth:  # what a rule calls in its turn is not compared with NumPy
                owner = getattr(function, "__self__", None)
                is_method = isinstance(owner, np.ufunc)
                called.add(getattr(np.ufunc, function.__name__) if is_method else function)
            depth.append(rule_for(function))
            try:
                return inner(function, *args)
            finally:
                depth.pop()

        monkeypatch.setattr(NDArray, "_dispatch", staticmethod(outermost))
        run(line, {name: traced(x) for name, x in arrays.items()}, settings)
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
def test_the_rest_raise_unless_no_gradient_is_at_stake(f):
    data = np.array([[0.31, 0.72], [0.58, 0.44]])
    x = mg.tensor(data, requires_grad=True)
    with pytest.raises(TypeError, match=r"cannot differentiate numpy\.\w+.*detach"):
        f(x)
    np.testing.assert_array_equal(f(x.detach()), f(data))
