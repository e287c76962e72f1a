"""`np.matrix` under a transform. NumPy's own run on the plain values says what shapes come out."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.numpy.array import Array, NDArray, asarray
from minigrad.numpy.guards import NoDerivativeError
from minigrad.trees import leaves, refill, tree_map


def is_matrix(x: Any) -> bool:
    """Whether it is a matrix, plain or traced."""
    return type(x) is Matrix or type(x) is np.matrix


def _plain(x: Any) -> Any:
    """An argument for NumPy's own run, which may write to it."""
    if isinstance(x, np.ndarray) and x.dtype.hasobject:
        x = as_matrix(x.A) if type(x) is np.matrix else asarray(x)
    if isinstance(x, NDArray):
        return x.plain()
    return x.copy() if isinstance(x, np.ndarray) else x


def _array(x: Any) -> Any:
    return x.A if is_matrix(x) else x


def call(function: Any, args: Any, kwargs: Any, on_arrays: Any = None) -> Any:
    """Run a function on arrays, and give the results the shapes and types that matrices would."""
    plain_args, plain_kwargs = tree_map(_plain, (args, kwargs))
    expected = function(*plain_args, **plain_kwargs)
    array_args, array_kwargs = tree_map(_array, (args, kwargs))
    result = (on_arrays or function)(*array_args, **array_kwargs)
    if kwargs.get("out") is not None:
        return leaves(kwargs["out"])[0]

    def fitted(x: Any, like: Any) -> Any:
        if not isinstance(x, NDArray):
            return like
        if x.size != np.size(like) or not np.allclose(
            x._read().ravel(), np.ravel(like), equal_nan=True
        ):
            raise NoDerivativeError(
                "minigrad cannot follow this np.matrix: use np.asarray(m) and @"
            )
        x = x if x.shape == np.shape(like) else x.reshape(np.shape(like))
        return Matrix(x.tensor) if type(like) is np.matrix else x

    return refill(result, map(fitted, leaves(result), leaves(expected)))


def _method(name: str) -> Callable[..., Any]:
    def method(x: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    return lambda *args, **kwargs: call(method, args, kwargs)


class Matrix(Array):
    """Stands for an `np.matrix`."""

    __slots__ = ()
    is_like_array = False
    # So `plain * matrix` comes to `__rmul__`, and is not mistaken for `np.multiply`.
    __array_ufunc__ = None  # type: ignore[assignment]

    A = property(lambda m: Array(m.tensor))
    A1 = property(lambda m: m.A.ravel())
    H = property(lambda m: m.T)
    I = property(lambda m: (np.linalg.inv if len(m) == len(m.T) else np.linalg.pinv)(m))  # noqa: E741
    reshape, transpose, flatten = map(_method, ("reshape", "transpose", "flatten"))
    astype, copy = _method("astype"), _method("copy")
    __neg__, __pos__, __abs__ = map(_method, ("__neg__", "__pos__", "__abs__"))
    __copy__ = __deepcopy__ = lambda m, order=None: m.copy()

    def plain_type(self) -> type:
        """The class that this value has without a transform."""
        return np.matrix

    def plain(self) -> Any:
        """A copy of this value as it is without a transform, with no gradient."""
        return super().plain().view(np.matrix)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        return functools.partial(_method(name), self) if hasattr(np.matrix, name) else found

    def __getitem__(self, index: Any) -> Any:
        return call(operator.getitem, (self, index), {})

    def __setitem__(self, index: Any, value: Any) -> None:
        if (part := self[index]).tensor._base() is self.tensor._base():
            part.A[...] = value  # a column stays one, as it does not in an array
        else:
            self.A[index] = value

    def __mul__(self, other: Any) -> Any:
        return np.dot(self, other if np.isscalar(other) else np.atleast_2d(asarray(other)))

    def __rmul__(self, other: Any) -> Any:
        return np.dot(other, self)

    def __imul__(self, other: Any) -> Any:
        self[:] = self * other
        return self

    def __pow__(self, n: int) -> Any:
        return np.linalg.matrix_power(self, n)

    def __ipow__(self, n: int) -> Any:
        self[:] = self**n
        return self

    def tolist(self) -> Any:
        """The entries as a list of rows."""
        return self.A.tolist()


def as_matrix(data: Any, dtype: Any = None) -> Any:
    """`np.asmatrix` of a traced array."""
    array = asarray(data, dtype)
    sizes = array.shape if array.ndim == 2 else np.empty(array.shape).view(np.matrix).shape
    return Matrix(array.reshape(sizes).tensor)
