"""Check a function of JAX arrays. It is imported only once a caller has passed one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.check.compare import Settings, random_weights
from minigrad.check.flat_function import Array
from minigrad.check.report import USAGE, Report
from minigrad.check.verdict import check_arrays

jax: Any = import_module("jax")  # by name, as type checks must work without it
jnp = jax.numpy


def precision(wide: bool) -> AbstractContextManager[Any]:
    """A context in which JAX has float64, if `wide`."""
    return jax.enable_x64(True) if wide else nullcontext()


def is_float(x: Any) -> bool:
    return hasattr(x, "dtype") and jnp.issubdtype(x.dtype, jnp.floating)


def check_jax(
    fn: Callable[..., Any], args: dict[str, Any], order: int, wide: bool, settings: Settings
) -> Report:
    """Check `fn` by every float array in `args`, or by the Python floats if there is no array."""
    paths, structure = jax.tree_util.tree_flatten_with_path(list(args.values()))
    leaves = {list(args)[path[0].idx] + jax.tree_util.keystr(path[1:]): x for path, x in paths}
    names = [name for name, x in leaves.items() if is_float(x) and x.size]
    numbers = [name for name, x in leaves.items() if type(x) is float]
    names, numbers = (names, numbers) if names else (numbers, [])
    if not names:
        raise ValueError(f"nothing to check: no argument holds floats.{USAGE}")

    def function(*xs: Any) -> Any:
        new = {n: x if wide else x.astype(jnp.result_type(leaves[n])) for n, x in zip(names, xs)}
        results = jax.tree.leaves(fn(*structure.unflatten((leaves | new).values())))
        floats = [y for y in map(jnp.asarray, results) if is_float(y)]
        if not floats:
            raise ValueError("nothing to check: the function returns no real floats")
        return floats[0] if len(floats) == 1 else jnp.concatenate([y.ravel() for y in floats])

    def gradient(*xs_and_upstream: Any) -> Any:
        y, vjp = jax.vjp(function, *xs_and_upstream[:-1])
        return jnp.concatenate([g.ravel() for g in vjp(xs_and_upstream[-1].astype(y.dtype))])

    point = {name: np.asarray(leaves[name], float) for name in names}
    report = check_pure(function, point, settings)
    if report and order == 2:
        shape = function(*map(jnp.asarray, point.values())).shape
        point["upstream gradient"] = random_weights(np.random.default_rng(0), shape)
        second = check_pure(gradient, point, settings)
        report = replace(second, order=2, evaluations=report.evaluations + second.evaluations)
    if numbers:
        return report.add(f"Not checked: {', '.join(numbers)}. To check a float, make it an array.")
    return report


def jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, under `jit` if that gives the same results.

    Thousands of runs need `jit`. But it refuses a branch on a value, and it would hide randomness.
    """
    chosen = None

    def run(*args: Any) -> Any:
        nonlocal chosen
        if chosen is None:
            chosen, compiled = function, jax.jit(function)
            results = [jax.tree.leaves(function(*args)) for _ in range(2)]
            with suppress(TypeError, ValueError, IndexError):
                runs = zip(*results, jax.tree.leaves(compiled(*args)), strict=True)
                agree = (np.array_equal(a, b) and np.allclose(a, c, atol=1e-6) for a, b, c in runs)
                if all(agree):
                    chosen = compiled
        return chosen(*args)

    return run


def check_pure(function: Callable[..., Any], point: dict[str, Array], settings: Settings) -> Report:
    forward = jitted(function)

    def backward(xs: list[Array], upstreams: list[Array]) -> list[list[Array]]:
        y, vjp = jax.vjp(function, *map(jnp.asarray, xs))
        return [[np.asarray(x) for x in vjp(jnp.asarray(g, y.dtype))] for g in upstreams]

    report = check_arrays(lambda *xs: forward(*map(jnp.asarray, xs)), backward, point, settings)
    return replace(report, source="JAX")
