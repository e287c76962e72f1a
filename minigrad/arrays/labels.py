"""An operator on a pandas Series gives a Series. Keep pandas' meanings for it, or raise."""

import functools
import sys
from typing import Any

import numpy as np

from minigrad.arrays.array import Array
from minigrad.arrays.base import NDArray, to_numpy

_VALUES = "take .to_numpy() of each Series and DataFrame, and go on in NumPy"


class Labelled(NDArray):
    """Stands for a Series of floats. Its `values` have no labels."""

    __slots__ = ("by", "index")
    # On a Series with no NaN, these are NumPy's functions.
    _methods = ("abs", "cumprod", "cumsum", "max", "mean", "median", "min", "prod", "round", "sum")
    std, var = functools.partialmethod(np.std, ddof=1), functools.partialmethod(np.var, ddof=1)
    values = property(lambda x: Array(x.tensor))
    axes = property(lambda x: [x.index])
    loc = property(lambda x: Labelled(x.tensor, x.index, "loc"))
    iloc = property(lambda x: Labelled(x.tensor, x.index, "iloc"))

    def __init__(self, tensor: Any, index: Any, by: str = "") -> None:
        Labelled.plain_type = sys.modules["pandas"].Series  # minigrad never imports pandas
        self.tensor, self.index, self.by = tensor, index, by

    def plain(self) -> Any:
        """A real Series, with no gradient."""
        return self.__class__(super().plain(), self.index)

    def __getitem__(self, key: Any) -> Any:
        """Let pandas pick the entries' positions, then take them from there."""
        places: Any = self.__class__(np.arange(len(self)), self.index)
        found = (getattr(places, self.by) if self.by else places)[to_numpy(key)]
        out = self.values[np.asarray(found)]
        return Labelled(out.tensor, found.index) if out.ndim else out

    __len__, __iter__ = lambda x: len(x.index), lambda x: iter(x.values)
    __contains__, tolist = lambda x, label: label in x.index, lambda x: [*x]  # type: ignore[misc]
    __copy__ = __deepcopy__ = copy = lambda x, order=None: +x
    dot = NDArray.__matmul__

    def __round__(self, ndigits: int | None = None) -> Any:
        return np.round(self, ndigits or 0)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        """The values with no labels."""
        return self.values.astype(dtype or self.dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        is_label = not hasattr(self.__class__, name) and name in self
        return self[name] if is_label else super().__getattr__(name)


def axes_of(x: Any) -> Any:
    """The labels of a Series, a DataFrame or a `Labelled`, and None for anything else."""
    return x.axes if hasattr(type(x), "axes") else None


def with_labels(function: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """The result of a function on pandas operands, computed by position, as pandas would give it.

    Where pandas would do more, such as skip a NaN or line up labels, this is not implemented.
    """
    given, is_ufunc = [*args, *kwargs.values()], isinstance(function, np.ufunc)
    first, found = given[0], list(filter(None, map(axes_of, given)))
    may_skip = type(first) is Labelled and not (is_ufunc or function.__name__.startswith("nan"))
    if may_skip and np.isnan(first.values).any():
        raise NotImplementedError(f"pandas may skip a NaN here: drop those rows, or {_VALUES}")
    if is_ufunc:
        axes = None if function is np.matmul else found[0]
    else:  # Functions such as `flip` give back the kind that they get, and `clip` that of a limit.
        is_like = type(result) is Array and (axes_of(first) or function is np.clip)
        axes = axes_of(function(*to_numpy(args), **to_numpy(kwargs))) if is_like else None
    if not (is_ufunc or axes):
        return result
    if type(result) is tuple or not all(len(x) == 1 and x[0].equals(found[0][0]) for x in found):
        raise NotImplementedError(f"it got a DataFrame, or labels that differ: {_VALUES}")
    labelled = Labelled(result.tensor, axes[0]) if axes else result
    return labelled.plain() if axes and not result.has_gradient() else labelled
