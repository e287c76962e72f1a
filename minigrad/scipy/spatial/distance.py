"""`scipy.spatial.distance`: distances between the rows of matrices."""

import numpy as np
import scipy.spatial.distance

from minigrad.arrays.array import asarray
from minigrad.scipy.wrapping import replaces, rest_from
from minigrad.tensors import Value

__all__ = ["cdist", "euclidean", "pdist", "squareform"]
__getattr__ = rest_from(scipy.spatial.distance)

_ORDERS = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}


def _lengths(offsets: Value, metric: str, p: float) -> Value:
    if metric == "sqeuclidean":
        return np.sum(offsets**2, -1)
    if metric not in (*_ORDERS, "minkowski"):
        known = ", ".join([*_ORDERS, "sqeuclidean", "minkowski"])
        raise ValueError(f"minigrad cannot differentiate the metric {metric!r}, only {known}")
    return np.linalg.norm(offsets, _ORDERS.get(metric, p), -1)


def _rows(x: Value) -> Value:
    if (x := asarray(x, float)).ndim != 2:
        raise ValueError(f"distances need a matrix with a row for each point, not shape {x.shape}")
    return x


@replaces(scipy.spatial.distance.euclidean)
def euclidean(u: Value, v: Value) -> Value:
    """The distance between two vectors."""
    return cdist(asarray(u)[None], asarray(v)[None])[0, 0]


@replaces(scipy.spatial.distance.cdist)
def cdist(XA: Value, XB: Value, metric: str = "euclidean", *, p: float = 2) -> Value:
    """The distance from each row of `XA` to each row of `XB`.

    Here and in `pdist`, `metric` is euclidean, sqeuclidean, cityblock, chebyshev or minkowski.
    """
    a, b = _rows(XA), _rows(XB)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"the points have {a.shape[1]} and {b.shape[1]} coordinates")
    return _lengths(a[:, None] - b, metric, p)


@replaces(scipy.spatial.distance.pdist)
def pdist(X: Value, metric: str = "euclidean", *, p: float = 2) -> Value:
    """The distance between each pair of rows, as a vector."""
    x = _rows(X)
    first, second = np.triu_indices(len(x), 1)
    return _lengths(x[first] - x[second], metric, p)


@replaces(scipy.spatial.distance.squareform)
def squareform(X: Value, force: str = "no", checks: bool = True) -> Value:
    """A vector of distances as a symmetric matrix, or such a matrix as a vector."""
    x = asarray(X)
    if x.ndim == 1:  # SciPy arranges the entries' positions, with 0 on the diagonal
        return np.pad(x, (1, 0))[scipy.spatial.distance.squareform(np.arange(len(x)) + 1, force)]
    scipy.spatial.distance.squareform(x.detach().numpy(), force, checks)  # for its checks
    return x[np.triu_indices(len(x), 1)]
