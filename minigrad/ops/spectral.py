"""Eigenvalues, singular values and the pseudoinverse.

The vectors of a repeated value are arbitrary, so they have no derivative. The two ops leave that
out of their VJPs. Call them through `eigh` and `svd`, which make the gradient of such a vector NaN.
"""

import numpy as np

from minigrad.ops import reduce
from minigrad.ops.factor import nan_where, peak, rounding, symmetric, without_complement
from minigrad.ops.op import Array, Op, Results, Value, elementwise
from minigrad.ops.select import where

# It is elementwise, so a vector that a selection leaves out still adds exactly 0.
arbitrary = elementwise(
    "arbitrary_vectors", lambda x, mask: x, lambda g, out, x, mask: nan_where(mask, g)
)


def gaps(values: Value) -> Value:
    """The difference of each pair of values."""
    return values[..., None, :] - values[..., :, None]


def negligible(x: Value, values: Value) -> Value:
    """Where the rows of `x` are no more than the rounding in `values`."""
    return abs(x) <= rounding(values) * peak(values, 1)[..., None]


def _any(mask: Value) -> Value:
    return reduce.any(mask, dim=(mask.ndim - 2,), keepdim=True)


def repeated(values: Value) -> Value:
    """Which values equal another to within rounding, as a row."""
    return _any(negligible(gaps(values), values) & ~np.eye(values.shape[-1], dtype=bool))


def _over(x: Value, divisor: Value, values: Value) -> Value:
    return x / where(negligible(divisor, values), np.inf, divisor)


def _turn(basis: Value, g: Value) -> Value:
    """The part of a gradient that rotates a basis within itself."""
    product = basis.mT @ g
    return (product - product.mT) / 2


def _unless_kinked(g: Value, values: Value) -> Value:
    """Equal values trade places under a small change, so they must have equal gradients.

    That holds for a function of the values alone. A second derivative uses the vectors too.
    """
    differ = abs(gaps(g)) > np.finfo(g.dtype).eps ** 0.5 * peak(g, 1)[..., None]
    return nan_where(_any(differ & (gaps(values) == 0)), g[..., None, :])


def _eigh_vjp(g: Value, out: Value, a: Value) -> Value:
    (gw, gv), (w, v) = g, out
    if gv is None:
        return symmetric((v * _unless_kinked(gw, w)) @ v.mT)
    turned = v @ _over(_turn(v, gv), gaps(w), w)
    return symmetric((turned if gw is None else turned + v * gw[..., None, :]) @ v.mT)


def _svd_vjp(g: Value, out: Value, a: Value, full_matrices: bool) -> Value:
    s = out[1]
    row, k = s[..., None, :], s.shape[-1]
    gu, u = without_complement(g[0], out[0], k)
    gv, v = without_complement(None if g[2] is None else g[2].mT, out[2].mT, k)

    def through(g: Value, own: Value, other: Value) -> Value:
        turn, outside = _turn(own, g), _over(g - own @ (own.mT @ g), row, s)
        return (own @ (_over(turn, gaps(s), s) + _over(turn, row + row.mT, s)) + outside) @ other.mT

    if gu is None and gv is None:
        gs = _unless_kinked(g[1], s)
        return (u * nan_where((row == 0) & (gs != 0), gs)) @ v.mT  # at 0 it is like `abs`
    total = 0 if g[1] is None else (u * g[1][..., None, :]) @ v.mT
    total = total if gu is None else total + through(gu, u, v)
    return total if gv is None else total + through(gv, v, u).mT


eigh_op = Op("eigh", lambda a: Results(np.linalg.eigh(symmetric(a))), _eigh_vjp)
svd_op = Op("svd", lambda a, full_matrices: Results(np.linalg.svd(a, full_matrices)), _svd_vjp)


def eigh(a: Value) -> tuple[Value, Value]:
    """The eigenvalues of the symmetric part of `a`, in ascending order, and their vectors."""
    w, v = eigh_op(a)
    return w, _marked(v, repeated(w))


def svd(a: Value, full_matrices: bool) -> tuple[Value, Value, Value]:
    """`U`, the singular values in descending order, and the transpose of `V`."""
    u, s, vh = svd_op(a, full_matrices=full_matrices)
    tied, zero = repeated(s), negligible(s[..., None, :], s)
    # On the longer side, the vector of a zero may be any that is orthogonal to the others.
    u = _marked(u, tied | zero if a.shape[-2] > a.shape[-1] else tied)
    return u, s, _marked(vh.mT, tied | zero if a.shape[-1] > a.shape[-2] else tied).mT


def svdvals(a: Value) -> Value:
    """The singular values alone."""
    return svd_op(a, full_matrices=False)[1]


def _marked(vectors: Value, mask: Value) -> Value:
    if not mask.any():
        return vectors
    columns = np.arange(vectors.shape[-1])
    padded = mask[..., np.minimum(columns, mask.shape[-1] - 1)] & (columns < mask.shape[-1])
    return arbitrary(vectors, padded)


def _pinv(a: Array, kept: Array) -> Array:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return vh.mT @ (u.mT / np.where(kept, s, np.inf)[..., None])


def _pinv_vjp(g: Value, out: Value, a: Value, kept: Value) -> Value:
    if a.shape[-2] < a.shape[-1]:  # the order of the products below suits a tall matrix
        return _pinv_vjp(g.mT, out.mT, a.mT, kept).mT
    left, right = g.mT @ (out @ out.mT), out.mT @ (out @ g.mT)
    return left - a @ (out @ left) + right - right @ (out @ a) - out.mT @ (g @ out.mT)


pinv = Op("pinv", _pinv, _pinv_vjp)
"""Inverts the singular values that are `kept`. Its VJP holds if all the others are 0."""
