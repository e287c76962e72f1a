"""What an operator gives for a pandas Series or DataFrame, so that pandas' meanings still hold."""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from minigrad.numpy.array import Array, NDArray, asarray, is_traced, positions
from minigrad.numpy.guards import NoDerivativeError, caller, is_own, refuse_objects
from minigrad.trees import tree_map

_REDUCTIONS = {"sum", "prod", "mean", "median", "max", "min", "var", "std", "argmax", "argmin"}
_RUNNING = {"cumsum": np.add, "cumprod": np.multiply, "cummax": np.maximum, "cummin": np.minimum}
_ELEMENTWISE = {"abs", "clip", "round"}
_WRITES = (
    "under a transform, what came from pandas cannot be changed in place. Write s = s.fillna(0) "
    "for inplace=True and s = s.where(mask, value) for an assignment, or go on with its .values."
)


class Labelled(Array):
    """An array with the `axes` of a Series or a DataFrame. Its `values` have none."""

    __slots__ = ("axes",)
    is_like_array = False
    values = property(lambda x: Array(x.tensor))
    index = property(lambda x: x.axes[0])
    T = property(lambda x: x.transpose())
    loc = property(lambda x: _Indexer(x, "loc"))
    iloc = property(lambda x: _Indexer(x, "iloc"))

    def __init__(self, array: Any, axes: list[Any]) -> None:
        self.tensor, self.axes = array.tensor, axes

    def plain_type(self) -> type:
        """The class that this value has without a transform."""
        pandas = sys.modules["pandas"]
        return pandas.Series if self.ndim == 1 else pandas.DataFrame  # type: ignore[no-any-return]

    def plain(self) -> Any:
        """A copy of this value as it is without a transform, with no gradient."""
        return self._like(super().plain())

    def _like(self, entries: Any) -> Any:
        """A real Series or DataFrame with these labels."""
        return self.plain_type()(entries, *self.axes)

    def _table(self) -> Any:
        """A real one with these entries, as objects if they have a gradient."""
        if not self._is_live():
            return self.plain()
        refuse_objects(for_pandas=True)
        return self._like(self._entries(for_pandas=True))

    def _by_pandas(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Let pandas run a method on the objects, and gather the result again."""
        if kwargs.get("inplace"):
            raise NoDerivativeError(_WRITES)
        out = getattr(self._table(), name)(*args, **kwargs)
        is_table = axes_of(out) and is_traced(out) and not isinstance(out, NDArray)
        if (
            is_table
            and is_own(caller())
            and all(isinstance(x, Real | NDArray) for x in np.ravel(out))
        ):
            return Labelled(asarray(out), out.axes)
        return out

    def _moved(self, move: Callable[[Any], Any]) -> Any:
        """Let pandas rearrange the entries' positions, then take them from there."""
        found = move(self._like(positions(self.shape)))
        gaps = np.isnan(np.asarray(found))
        out = self.values.ravel()[np.where(gaps, 0, found).astype(int)]
        out = np.where(gaps, np.nan, out) if gaps.any() else out
        return Labelled(out, found.axes) if out.ndim else out

    def __getitem__(self, index: Any) -> Any:
        return self._moved(operator.itemgetter(_plain(index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        raise NoDerivativeError(_WRITES)

    def __iter__(self) -> Any:
        return iter(self.values if self.ndim == 1 else self.axes[1])

    def __contains__(self, label: Any) -> bool:
        return label in self.axes[-1]

    def __getattr__(self, name: str) -> Any:
        if name in ("at", "iat", "insert", "pop", "update"):
            raise NoDerivativeError(_WRITES)
        if name in _REDUCTIONS or name in _RUNNING or name in _ELEMENTWISE:
            return functools.partial(self._along, name)
        if name.startswith("__") or name in ("axes", "tensor"):
            raise AttributeError(name)
        # pandas takes this for one of its own, and so asks for its private attributes too.
        found = getattr(self.plain_type(), name, None)
        if isinstance(found, FunctionType):
            return functools.partial(self._by_pandas, name)
        if isinstance(found, str):
            return found
        return self[name] if self.ndim == 2 and name in self else getattr(self._table(), name)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # For these functions NumPy calls pandas' method, with defaults of its own.
        name = {"amax": "max", "amin": "min"}.get(function.__name__, function.__name__)
        if args and args[0] is self:
            if name in ("repeat", "squeeze", "transpose"):
                return self._moved(lambda table: function(table, *args[1:], **kwargs))
            if name in _REDUCTIONS - {"median"} and len(args) == 1:
                kwargs = {"axis": None, **kwargs}
            if name in ("var", "std"):
                kwargs = {"ddof": 0, **kwargs}
            if name in {*_REDUCTIONS, *_RUNNING, *_ELEMENTWISE} - {"median"}:
                return getattr(self, name)(*args[1:], **kwargs)
        return super().__array_function__(function, types, args, kwargs)

    def _along(self, name: str, /, *args: Any, **options: Any) -> Any:
        """pandas goes down the columns, skips NaN and divides by N - 1."""
        if name in _ELEMENTWISE:
            if options.keys() & {"lower", "upper", "axis", "inplace"} or any(map(axes_of, args)):
                return self._by_pandas(name, *args, **options)
            return Labelled(getattr(np, name)(self.values, *args, **options), self.axes)
        options = {key: x for key, x in options.items() if (key, x) != ("skipna", True)}
        if len(args) > 1 or options.keys() - {"axis", "ddof"}:
            return self._by_pandas(name, *args, **options)
        axis = options.pop("axis", args[0] if args else 0)
        axis = {"index": 0, "columns": 1}.get(axis, axis)
        if name in _RUNNING:
            neutral = {"cumsum": 0, "cumprod": 1, "cummax": -np.inf, "cummin": np.inf}[name]
            gaps = np.isnan(self.values)
            out = _RUNNING[name].accumulate(np.where(gaps, neutral, self), axis or 0, **options)
            return Labelled(np.where(gaps, np.nan, out), self.axes)
        if name in ("var", "std"):
            options.setdefault("ddof", 1)
        out = getattr(np, f"nan{name}")(self.values, axis, **options)
        return Labelled(out, [self.axes[1 - axis]]) if out.ndim else out

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        """The entries without their labels."""
        return Array(self.tensor).astype(self.dtype if dtype is None else dtype, copy=copy)

    def copy(self, order: Any = "C", *, deep: bool = True) -> Any:
        """A copy with the same labels."""
        return Labelled(self.values.copy(), self.axes)

    __copy__ = __deepcopy__ = copy

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """The entries in another type, with the same labels."""
        return Labelled(self.values.astype(dtype, copy=copy), self.axes)

    def transpose(self, *axes: Any) -> Any:
        """Rows for columns."""
        return Labelled(self.values.T, self.axes[::-1])

    def shift(self, periods: int = 1, **options: Any) -> Any:
        """The rows moved down, with NaN where none arrives."""
        if options.keys() - {"axis"}:
            return self._by_pandas("shift", periods, **options)
        return self._moved(lambda table: table.shift(periods, **options))

    def diff(self, periods: int = 1, **options: Any) -> Any:
        """Each row less an earlier one."""
        return self - self.shift(periods, **options)

    def dropna(self, **options: Any) -> Any:
        """The rows that have no NaN."""
        if options:
            return self._by_pandas("dropna", **options)
        return self[~np.isnan(self.values).reshape(len(self), -1).any(1)]

    def dot(self, other: Any) -> Any:
        """The matrix product."""
        return self @ other


class _Indexer:
    """`x.loc` or `x.iloc`, to read."""

    def __init__(self, array: Labelled, name: str) -> None:
        self.array, self.name = array, name

    def __getitem__(self, index: Any) -> Any:
        return self.array._moved(lambda table: getattr(table, self.name)[_plain(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        raise NoDerivativeError(_WRITES)


def _plain(x: Any) -> Any:
    """An index or an argument as pandas takes it."""
    return x.plain() if isinstance(x, NDArray) else x


def deferring(dot: Callable[..., Any]) -> Callable[..., Any]:
    """`DataFrame.dot`, which is also its `@`, made to leave the work to ours as its `*` does."""

    @functools.wraps(dot)
    def method(table: Any, other: Any) -> Any:
        if not isinstance(other, NDArray) or other.is_constant():
            return dot(table, other)
        # pandas will skip the rows with gaps, and so they must not spoil the gradient.
        out, gaps = other.__rmatmul__(table.fillna(0)), table.isna().any(axis=1).to_numpy()
        return Labelled(np.where(gaps, np.nan, out.values.T).T, out.axes) if gaps.any() else out

    return method


def axes_of(x: Any) -> Any:
    """The labels of a Series, a DataFrame or a `Labelled`, and None for anything else."""
    return x.axes if hasattr(type(x), "axes") else None


def keep_labels(ufunc: np.ufunc, operands: Sequence[Any], result: Any) -> Any:
    """A ufunc's result with its operands' labels, which pandas would line up if they differed."""
    if not (found := list(filter(None, map(axes_of, operands)))):
        return result
    axes = max(found, key=len)
    pairs = [pair for other in found for pair in zip(axes[::-1], other[::-1])]
    if ufunc is np.matmul:
        pairs = [(found[0][-1], found[1][0])] if len(found) == 2 else []
        numbered = sys.modules["pandas"].RangeIndex
        left, right = (axes_of(x) or list(map(numbered, np.shape(x))) for x in operands)
        axes = left[:-1] + right[1:] if len(axes) == 2 else []  # a Series alone gives an array
    if not all(a.equals(b) for a, b in pairs):
        raise ValueError(
            "the labels of these pandas objects differ, and a transform does not line them up. "
            "Call .align first, or take .values to go by position."
        )
    is_labelled = isinstance(result, Array) and result.ndim == len(axes)
    return Labelled(result, axes) if is_labelled else result


def label_as_pandas_would(function: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """Some of NumPy's functions, such as `clip` and `flip`, give back the kind that they get."""
    if type(result) is not Array or not args or result.ndim != len(axes_of(args[0]) or ()):
        return result
    plain_args, plain_kwargs = tree_map(_plain, (args, kwargs))
    axes = axes_of(function(*plain_args, **plain_kwargs))
    return Labelled(result, axes) if axes else result
