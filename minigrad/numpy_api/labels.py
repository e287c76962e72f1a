"""What an operator gives for a pandas Series or DataFrame, so that pandas' meanings still hold."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.numpy_api.array import Array

_REDUCTIONS = {"sum", "prod", "mean", "median", "max", "min", "var", "std"}
_METHODS = {*_REDUCTIONS, "abs", "clip", "round", "cumsum", "cumprod"}


class Labelled(Array):
    """An array with the `axes` of a Series or a DataFrame. Its `values` have none."""

    __slots__ = ("axes",)
    axes: list[Any]
    values = iloc = property(lambda x: Array(x.tensor))
    T = property(lambda x: with_axes(x.values.T, x.axes[::-1]))

    def to_numpy(self) -> Array:
        """The entries without their labels."""
        return Array(self.tensor)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(self._method, name)
        raise AttributeError(f"under a transform, what came from pandas has no {name}: use .values")

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = {"amax": "max", "amin": "min"}.get(function.__name__, function.__name__)
        if name not in _METHODS - {"median"} or args[0] is not self:
            return super().__array_function__(function, types, args, kwargs)
        # NumPy calls pandas' method, with defaults of its own.
        defaults: dict[str, Any] = {"ddof": 0} if name in ("var", "std") else {}
        if name in _REDUCTIONS and len(args) == 1:
            defaults["axis"] = None
        return self._method(name, *args[1:], **{**defaults, **kwargs})

    def _method(self, name: str, *args: Any, **options: Any) -> Any:
        if name in ("abs", "clip", "round"):
            return with_axes(getattr(np, name)(self.values, *args, **options), self.axes)
        # pandas goes down the columns, skips NaN and divides by N - 1.
        axis = args[0] if args else options.pop("axis", 0)
        if name in ("var", "std"):
            options.setdefault("ddof", 1)
        if name not in _REDUCTIONS:
            out = getattr(np, f"nan{name}")(self.values, axis or 0, *args[1:], **options)
            return with_axes(np.where(np.isnan(self.values), np.nan, out), self.axes)
        out = getattr(np, f"nan{name}")(self.values, axis, *args[1:], **options)
        return with_axes(out, [self.axes[1 - axis]]) if out.ndim else out

    def copy(self, order: Any = "C") -> Any:
        """A copy with the same labels."""
        return with_axes(self.values.copy(), self.axes)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """The entries in another type, with the same labels."""
        return with_axes(self.values.astype(dtype, copy=copy), self.axes)

    def __getitem__(self, index: Any) -> Any:
        labels = self.axes[0]
        if self.ndim == 1 and isinstance(index, int | np.integer | str):
            return self.values[labels.get_loc(index)]
        if type(index) is slice or getattr(index, "dtype", None) == np.bool_:
            rows = index if type(index) is slice else np.asarray(index)
            return with_axes(self.values[rows], [labels[rows], *self.axes[1:]])
        raise TypeError("under a transform, index what came from pandas through its .values")

    def __iter__(self) -> Any:
        return iter(self.values if self.ndim == 1 else self.axes[1])


def with_axes(array: Any, axes: list[Any]) -> Labelled:
    """An array with the labels of a Series or a DataFrame."""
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
        return with_axes(result, kept) if len(axes) == 2 and result.ndim == 1 else result
    if not all(a.equals(b) for other in found for a, b in zip(axes[::-1], other[::-1])):
        raise ValueError(
            "the labels of these pandas objects differ, and a transform does not line them up. "
            "Call .align first, or take .values to go by position."
        )
    return with_axes(result, axes) if result.ndim == len(axes) else result
