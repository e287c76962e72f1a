"""`scipy.signal`: the recursive filter with which ARMA and GARCH models are written."""

import numpy as np
import scipy.signal

from minigrad.arrays.array import asarray
from minigrad.scipy.wrapping import replaces, rest_from
from minigrad.tensors import Value

__all__ = ["lfilter"]
__getattr__ = rest_from(scipy.signal)


@replaces(scipy.signal.lfilter)
def lfilter(b: Value, a: Value, x: Value, axis: int = -1, zi: Value = None) -> Value:
    """The `y` for which `convolve(a, y) == convolve(b, x)`. With `zi`, also the final state."""
    b, a = (np.atleast_1d(asarray(v, float)) for v in (b, a))
    x, n = np.moveaxis(asarray(x, float), axis, -1), max(len(a), len(b))
    b, a = (np.pad(v, (0, n - len(v))) / a[0] for v in (b, a))
    spare = np.zeros((*x.shape[:-1], 1))
    state = spare.repeat(n - 1, -1) + (0 if zi is None else np.moveaxis(asarray(zi), axis, -1))
    outputs = []
    for t in range(x.shape[-1]):
        state = np.concatenate([state, spare], -1) + b * x[..., t, None]
        outputs.append(state[..., :1])
        state = (state - a * outputs[-1])[..., 1:]
    y = np.moveaxis(np.concatenate(outputs, -1), -1, axis)
    return y if zi is None else (y, np.moveaxis(state, -1, axis))
