"""Gradients by finite differences."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from minigrad.check.differences import difference, sweep
from minigrad.check.flat_function import Array, FlatFunction, real_array
from minigrad.check.sandbox import TorchSnapshot
from minigrad.check.verdict import RANDOM

Method = Literal["adaptive", "central", "forward"]

# Near the best step for a central difference on numbers around 1.
DEFAULT_STEP = 1e-5


def numerical_grad(
    f: Callable[[Any], Any], x: ArrayLike, method: Method = "adaptive", step: float | None = None
) -> Array:
    """The gradient of `f` at `x` by finite differences, in float64.

    Args:
        f: A function from one NumPy array to a number or an array. Any tensor, module or random
            generator that it changes is put back, as by `gradcheck`.
        x: The point.
        method: `"forward"` is `(f(x + h) - f(x)) / h`, whose error shrinks like `h`. `"central"`
            is `(f(x + h) - f(x - h)) / 2h`, whose error shrinks like `h²`. `"adaptive"` tries
            about 35 steps for each entry, up to a tenth of its size, and takes the best.
        step: The step `h` of the first two methods: 1e-5 unless given.

    Returns:
        An array of shape `f(x).shape + x.shape`: the gradient of a number, or a Jacobian.

    >>> mg.numerical_grad(lambda x: np.sum(x**2), [1.0, 2.0]).round(9)
    array([2., 4.])
    >>> mg.numerical_grad(lambda x: np.sum(x**2), [1.0, 2.0], method="forward", step=0.1)
    array([2.1, 4.1])
    """

    def afresh(x: Array) -> Any:
        snapshot.rewind()
        return f(x)

    step, point = fixed_step(method, step), real_array(x, "x")
    with np.errstate(all="ignore"), TorchSnapshot(f, (f, x)) as snapshot:  # steps may overflow
        flat = FlatFunction(afresh, {"x": point})
        jacobian = np.empty((flat.y.size, point.size))
        for entry in range(point.size):
            line, central = flat.along_entry(entry), method == "central"
            found = difference(line, step, central) if step else sweep(line, True).value
            jacobian[:, entry] = found
        if not flat.is_repeatable():
            raise ValueError(RANDOM)
    return jacobian.reshape(flat.output_shape + point.shape)


def fixed_step(method: str, step: float | None) -> float | None:
    """The step that `method` takes, or None if it finds its own."""
    if method not in ("adaptive", "central", "forward"):
        raise ValueError(f"method must be 'adaptive', 'central' or 'forward', not {method!r}")
    if step is None:
        return None if method == "adaptive" else DEFAULT_STEP
    if method == "adaptive":
        raise ValueError("the adaptive method finds its own steps: to set one, pass method= too")
    if not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number, such as 1e-5, not {step!r}")
    return step
