"""Gradients by finite differences."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from minigrad.check.flat_function import Array, FlatFunction, real_array
from minigrad.check.rewinding import rewinding
from minigrad.check.slopes import difference, sweep

Method = Literal["adaptive", "central", "forward"]

# Near the best step for a central difference on numbers around 1.
DEFAULT_STEP = 1e-5


def numerical_grad(
    f: Callable[[Any], Any], x: ArrayLike, method: Method = "adaptive", step: float | None = None
) -> Array:
    """The gradient of `f` at `x` from values of `f` alone, in float64.

    `f` takes and returns plain arrays; the result has the shape `f(x).shape + x.shape`.
    `"forward"` is `(f(x + step) - f(x)) / step` and `"central"` its two-sided form, with a step
    of 1e-5 unless one is given. `"adaptive"` finds the best steps for each entry. Any state that
    `f` changes is put back, as by `gradcheck`.
    """
    step = fixed_step(method, step)
    x = real_array(x, "x")
    with np.errstate(all="ignore"), rewinding(f) as afresh:  # steps may leave the domain
        flat = FlatFunction(afresh, {"x": x})
        jacobian = np.empty((flat.y.size, x.size))
        for entry in range(x.size):
            line = flat.along_entry(entry)
            if step is None:
                jacobian[:, entry] = next(sweep(line, np.ones(flat.y.shape, dtype=bool))).value
            else:
                jacobian[:, entry] = difference(line, step, method == "central")
        if not flat.is_repeatable():
            raise ValueError(
                "f gave two results for the same x, so its differences mean nothing. "
                "Draw any random numbers outside f, or seed them inside it."
            )
    return jacobian.reshape(flat.output_shape + x.shape)


def fixed_step(method: str, step: float | None) -> float | None:
    """The step that `method` takes, or None if it finds its own."""
    if method not in ("adaptive", "central", "forward"):
        raise ValueError(f"method must be 'adaptive', 'central' or 'forward', not {method!r}")
    if step is None:
        return None if method == "adaptive" else DEFAULT_STEP
    if method == "adaptive":
        raise ValueError("the adaptive method finds its own steps: to set one, pass method= too")
    if not 0 < step < math.inf:
        raise ValueError(f"step must be a positive number, such as 1e-5, not {step!r}")
    return step
