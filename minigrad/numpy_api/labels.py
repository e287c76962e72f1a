"""What an operator gives for a pandas Series or DataFrame, so that pandas' meanings still hold."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.numpy_api.array import Array

_REDUCTIONS = {"sum", "prod", "mean", "median", "max", "min", "var", "std"}


class Labelled(Array):
    """An array with the `axes` of a Series or a DataFrame. Its `values` have none."""

    __slots__ = ("axes",)
    axes: list[Any]
    values = iloc = property(lambda x: Array(x.tensor))

    def to_numpy(self) -> Array:
        """The entries without their labels."""
        return Array(self.tensor)

    def __getattr__(self, name: str) -> Any:
        if name in _REDUCTIONS:  # pandas skips NaN, goes down the columns and divides by N - 1
            options = {"ddof": 1} if name in ("var", "std") else {}
            return functools.partial(self._reduce, getattr(np, f"nan{name}"), **options)
        return super().__getattr__(name)

    def _reduce(self, function: Any, axis: Any = 0, **options: Any) -> Any:
        out = function(self.values, axis, **options)
        return _with_axes(out, [self.axes[1 - axis]]) if out.ndim else out

    def __getitem__(self, index: Any) -> Any:
        labels = self.axes[0]
        if self.ndim == 1 and isinstance(index, int | np.integer):
            return self.values[labels.get_loc(index)]
        if type(index) is slice or getattr(index, "dtype", None) == np.bool_:
            rows = index if type(index) is slice else np.asarray(index)
            return _with_axes(self.values[rows], [labels[rows], *self.axes[1:]])
        raise TypeError("under a transform, index what came from pandas through its .values")

    def __iter__(self) -> Any:
        return iter(self.values if self.ndim == 1 else self.axes[1])


def _with_axes(array: Any, axes: list[Any]) -> Labelled:
    out = Labelled(array.tensor)
    out.axes = axes
    return out


def keep_labels(ufunc: np.ufunc, operands: Sequence[Any], result: Any) -> Any:
    """A ufunc's result with its operands' labels, which pandas would line up if they differed."""
    found = [x.axes for x in operands if hasattr(type(x), "axes")]
    if not found or not isinstance(result, Array):
        return result
    axes = max(found, key=len)
    if ufunc is np.matmul:
        kept = axes[:1] if len(np.shape(operands[0])) == 2 else axes[1:]
        return _with_axes(result, kept) if len(axes) == 2 and result.ndim == 1 else result
    if not all(a.equals(b) for other in found for a, b in zip(axes[::-1], other[::-1])):
        raise ValueError(
            "the labels of these pandas objects differ, and a transform does not line them up. "
            "Call .align first, or take .values to go by position."
        )
    return _with_axes(result, axes) if result.ndim == len(axes) else result
