"""`scipy.special`. Its ufuncs need no stand-in."""

from typing import Any

import numpy as np
import scipy.special

from minigrad.arrays.array import asarray, floats
from minigrad.arrays.dispatch import ask
from minigrad.ops import reduce, special
from minigrad.ops.op import Op, Value
from minigrad.scipy.wrapping import replaces, rest_from
from minigrad.tensors.arguments import to_dims

__all__ = ["log_softmax", "logsumexp", "multigammaln", "polygamma", "softmax"]
__getattr__ = rest_from(scipy.special)


def _along(op: Op, x: Value, axis: Any, **args: Any) -> Value:
    x = floats(x).tensor
    return op(x, dim=to_dims(op.name, axis, x.shape), **args)


@replaces(scipy.special.logsumexp)
def logsumexp(
    a: Value, axis: Any = None, b: Value = None, keepdims: bool = False, return_sign: bool = False
) -> Value:
    """`log(sum(b * exp(a)))`, without overflow."""
    if b is None and not return_sign:
        return _along(reduce.logsumexp, a, axis, keepdim=keepdims)
    a, b = floats(a), 1 if b is None else asarray(b)
    peak = ask(np.max, np.where(b != 0, a, -np.inf), axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    # An entry with the weight 0 may lie far above the peak.
    limit = np.where(b != 0, np.inf, np.log(np.finfo(a.dtype).max) - 1).astype(a.dtype)
    total = np.sum(b * np.exp(np.minimum(a - peak, limit)), axis, keepdims=keepdims)
    out = np.log(abs(total) if return_sign else total) + peak.reshape(total.shape)
    return (out, np.sign(total)) if return_sign else out


@replaces(scipy.special.softmax)
def softmax(x: Value, axis: Any = None) -> Value:
    """Positive entries that sum to 1."""
    return _along(reduce.softmax, x, axis)


@replaces(scipy.special.log_softmax)
def log_softmax(x: Value, axis: Any = None) -> Value:
    """The logarithm of `softmax`, without underflow."""
    return _along(reduce.log_softmax, x, axis)


@replaces(scipy.special.polygamma)
def polygamma(n: Value, x: Value) -> Value:
    """The `n`th derivative of `digamma`."""
    return special.polygamma(n, floats(x).tensor)


@replaces(scipy.special.multigammaln)
def multigammaln(a: Value, d: int) -> Value:
    """The logarithm of the gamma function in `d` dimensions."""
    if (asarray(a) <= (d - 1) / 2).any():
        raise ValueError(f"multigammaln needs a > (d - 1) / 2, which is {(d - 1) / 2}")
    terms = scipy.special.gammaln(floats(a)[..., None] - np.arange(d) / 2)
    return terms.sum(-1) + d * (d - 1) / 4 * np.log(np.pi)
