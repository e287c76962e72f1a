"""Check a function of JAX arrays. It is imported only once a caller has passed one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.check.arguments import floats_in, is_float
from minigrad.check.compare import Settings, random_weights
from minigrad.check.flat_function import Array
from minigrad.check.hand_written import HandWritten
from minigrad.check.report import USAGE, Report, nothing_to_check
from minigrad.check.sandbox import Sandbox
from minigrad.check.verdict import check_arrays

jax: Any = import_module("jax")  # by name, as type checks must work without it
jnp = jax.numpy


def check_jax(fn: Any, args: Any, sandbox: Sandbox, settings: Settings, *by_hand: Any) -> Report:
    """Check JAX's gradient of `fn`, or the one in `by_hand`: `grad`, `vjp` or `backward`."""
    with jax.enable_x64(not settings.float32):
        if any(form is not None for form in by_hand):
            return HandWritten(fn, args, None, sandbox, jnp.array, *by_hand).check(settings)
        with sandbox.open():
            return check_own(fn, args, sandbox, settings)


def check_own(fn: Any, args: dict[str, Any], sandbox: Sandbox, settings: Settings) -> Report:
    """Check `fn` by every float array in `args`, or by the Python floats if there is no array."""
    paths, structure = jax.tree_util.tree_flatten_with_path(list(args.values()))
    leaves = {list(args)[path[0].idx] + jax.tree_util.keystr(path[1:]): x for path, x in paths}
    floats = floats_in(leaves)
    names = [name for name in floats if type(leaves[name]) is not float] or floats
    if not names:
        raise nothing_to_check(f"no argument holds floats.{USAGE}")

    def function(*xs: Any) -> Any:
        sandbox.load()
        types = [jnp.result_type(leaves[n]) if settings.float32 else float for n in names]
        new = {name: x.astype(dtype) for name, x, dtype in zip(names, xs, types)}
        results = jax.tree.leaves(fn(*structure.unflatten((leaves | new).values())))
        if not (ys := list(filter(is_float, map(jnp.asarray, results)))):
            raise nothing_to_check("the function returns no real floats")
        return ys[0] if len(ys) == 1 else jnp.concatenate([y.ravel() for y in ys])

    def gradient(*xs_and_upstream: Any) -> Any:
        y, vjp = jax.vjp(function, *xs_and_upstream[:-1])
        return jnp.concatenate([g.ravel() for g in vjp(xs_and_upstream[-1].astype(y.dtype))])

    point = {name: np.asarray(leaves[name], float) for name in names}
    report = check_pure(function, point, settings)
    if report and settings.order == 2:
        shape = function(*map(jnp.asarray, point.values())).shape
        point["upstream gradient"] = random_weights(np.random.default_rng(0), shape)
        second = check_pure(gradient, point, settings)
        report = replace(second, order=2, evaluations=report.evaluations + second.evaluations)
    return replace(report, source="JAX", unchecked=tuple(n for n in floats if n not in names))


def jitted(function: Callable[..., Any], *xs: Any) -> Any:
    """`function`, under `jit` if that gives the same result at `xs`.

    Thousands of runs need `jit`. But it refuses a branch on a value, and it would hide randomness.
    """
    first, again, fast = function(*xs), function(*xs), jax.jit(function)
    with suppress(TypeError, ValueError, IndexError):
        if np.array_equal(first, again) and np.allclose(first, fast(*xs), atol=1e-6):
            return fast
    return function


def check_pure(function: Callable[..., Any], point: dict[str, Array], settings: Settings) -> Report:
    forward = jitted(function, *map(jnp.asarray, point.values()))

    def backward(xs: list[Array], upstreams: list[Array]) -> list[list[Array]]:
        y, vjp = jax.vjp(function, *map(jnp.asarray, xs))
        return [[np.asarray(x) for x in vjp(jnp.asarray(g, y.dtype))] for g in upstreams]

    return check_arrays(lambda *xs: forward(*map(jnp.asarray, xs)), backward, point, settings)
