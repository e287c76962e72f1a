"""Check a gradient written by hand for a NumPy function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.check.judge import Settings
from minigrad.check.report import Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.subject import Array, real_array
from minigrad.check.verdict import check_arrays


class WrongShape(Exception):
    """A gradient cannot be right, as it does not have the shape of its input."""


def check_plain(f: Callable[..., Any], x: Any, grad: Any, vjp: Any, settings: Settings) -> Report:
    """Check `grad(x)` or `vjp(x, g)`. A tuple `x` is several arguments, with a gradient each."""
    several = isinstance(x, tuple)
    given = {f"input {i}": item for i, item in enumerate(x)} if several else {"x": x}
    inputs = {name: real_array(item, name) for name, item in given.items()}
    if not inputs or not all(array.size for array in inputs.values()):
        raise ValueError("nothing to check: give the point, as in gradcheck(f, x, grad=df)")

    def listed(result: Any) -> list[Array]:
        parts = result if several and isinstance(result, tuple | list) else [result]
        if len(parts) != len(inputs):
            raise WrongShape(f"{len(parts)} gradient(s) came back for {len(inputs)} input(s).")
        return [real_array(part, "the gradient") for part in parts]

    def backward(xs: list[Array], upstreams: list[Array]) -> list[list[Array]]:
        if vjp is None:
            slopes = listed(grad(*xs))
            rows = [[chain(g, slope, x) for slope, x in zip(slopes, xs)] for g in upstreams]
        else:  # copies in and out, as it may write to its arguments or reuse its result
            rows = [listed(vjp(*map(np.copy, xs), g)) for g in upstreams]
        for name, x, result in zip(inputs, xs, rows[0]):
            if result.shape != x.shape and (result.size, x.size) != (1, 1):
                raise WrongShape(f"{name} has shape {x.shape}, but its gradient {result.shape}.")
        return rows

    try:
        with Sandbox([]):
            return check_arrays(f, backward, inputs, settings)
    except WrongShape as error:
        return Report("fail", notes=(str(error),))


def chain(g: Array, slope: Array, x: Array) -> Array:
    """Apply a gradient, a Jacobian or an elementwise derivative to the upstream gradient `g`."""
    if slope.shape == g.shape + x.shape:
        return np.tensordot(g, slope, g.ndim)
    if g.size == 1 or g.shape == slope.shape == x.shape:
        return np.asarray(slope * (g.item() if g.size == 1 else g))
    raise WrongShape(f"grad= must return the Jacobian, {g.shape + x.shape}, not {slope.shape}.")
