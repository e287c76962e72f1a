"""The array that a transform passes in: a tensor that answers as NumPy's arrays and scalars do."""

from __future__ import annotations

import functools
import math
import numbers
import operator
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from minigrad.engine.forward import apply
from minigrad.engine.mode import grad_mode
from minigrad.numpy.guards import (
    NoDerivativeError,
    graph_cut,
    in_transform,
    is_for_pandas,
    is_own,
    rebinds,
    refuse_objects,
)
from minigrad.ops import algebra, arithmetic, memory, select, shape
from minigrad.ops.dtypes import DTYPES, bool_, float32, float64, int64, to_array
from minigrad.ops.op import Op, Traced, TracedNumber, Value
from minigrad.tensors.core import Tensor, as_tensor, wrap
from minigrad.tensors.memory.views import Views
from minigrad.tensors.methods.exits import is_formatting

_NUMERIC = (numbers.Number, list, tuple, range)
PLAIN_NUMBERS = {int, float, np.float64}
_CAN_RAISE: dict[np.ufunc, Any] = {
    np.divide: operator.truediv, np.floor_divide: operator.floordiv, np.remainder: operator.mod,
    np.power: operator.pow,
}  # fmt: skip
# The methods of an array that are NumPy's functions of the same name.
_METHODS = {
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "clip",
    "cumprod", "cumsum", "diagonal", "dot", "max", "mean", "min", "nonzero", "prod",
    "put", "ravel", "repeat", "round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take",
    "trace", "var",
}  # fmt: skip
# On an array of objects, each of these ufuncs calls the method of that name on every entry.
_ENTRY_METHODS = {
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cbrt", "cos", "cosh",
    "deg2rad", "degrees", "exp", "exp2", "expm1", "fabs", "fmod", "hypot", "log", "log10", "log1p",
    "log2", "rad2deg", "radians", "rint", "sin", "sinh", "sqrt", "tan", "tanh",
}  # fmt: skip


def _of_tensor(name: str) -> Any:
    return property(operator.attrgetter(f"tensor.{name}"), lambda x, v: setattr(x.tensor, name, v))


def kind_of(x: Any) -> type:
    """The class of an operand. A number in a compiled function counts as the one it stands for."""
    return type(x) if isinstance(x, NDArray) else x.__class__


def in_float64(op: Op, operands: Sequence[Any]) -> NDArray | None:
    """Run an op if one operand is traced and float64, so that there is no type to work out."""
    inputs, is_wide = [], False
    for x in operands:
        kind = kind_of(x)
        if kind is Array or kind is Scalar or kind is Float:
            x = x.tensor
            is_wide = is_wide or (x.dtype is float64 and kind is not Float)
        elif isinstance(x, Array) and x.is_like_array:
            is_wide = is_wide or (x.dtype is float64 and not x.is_constant())
            x = x.tensor
        elif kind not in (float, int, np.float64) and (kind is not np.ndarray or x.dtype.hasobject):
            return None
        inputs.append(x)
    is_wide = is_wide or all(kind_of(x) in (Float, float, int, np.float64) for x in operands)
    return from_tensor(apply(op, *inputs)) if is_wide else None


def _as_python(function: Callable[..., Any], operands: Sequence[Any]) -> None:
    """Raise what Python's floats raise where NumPy's give an infinity or a NaN."""
    found = function(*[x.tensor.item() if type(x) is Float else x for x in operands])
    nearest_dtype(type(found))  # a root of a negative number is complex


def _binary(ufunc: np.ufunc, op: Op | None = None, reflected: bool = False) -> Any:
    def method(self: NDArray, other: Any) -> Any:
        operands, kind = (other, self) if reflected else (self, other), kind_of(other)
        if op and kind is float and other != other and not self.ndim and is_for_pandas():
            return other  # a gap in a column of objects stays one
        result: Any = op and in_float64(op, operands)
        if result is None:
            if not (hasattr(kind, "__array__") or isinstance(other, _NUMERIC)):
                return NotImplemented
            # For these `*` is no ufunc: it repeats a list, and multiplies matrices.
            repeats = kind in (list, tuple) and _is_integer(self) and ufunc is np.multiply
            if repeats or kind is np.matrix or (ufunc is np.multiply and hasattr(kind, "A1")):
                return NotImplemented
            result = self._dispatch(ufunc, operands, {})
        if type(self) is Float and kind in (Float, float, int):
            if ufunc in _CAN_RAISE and not np.isfinite(result):
                _as_python(_CAN_RAISE[ufunc], operands)
            return Float(result.tensor) if result.tensor.dtype is float64 else result.tensor.item()
        return result

    return method


def _operators(ufunc: np.ufunc, op: Op | None = None) -> tuple[Any, Any, Any]:
    """The methods for `x + y`, `y + x` and `x += y`."""

    def in_place(self: NDArray, other: Any) -> Any:
        if isinstance(self, Scalar):
            return NotImplemented  # so Python makes a new one
        return self._dispatch(ufunc, (self, other), {"out": (self,)})

    return _binary(ufunc, op), _binary(ufunc, op, reflected=True), in_place


def _unary(ufunc: np.ufunc) -> Any:
    return lambda x: Float(ufunc(x).tensor) if type(x) is Float else ufunc(x)


class NDArray(Views):
    """A tensor with NumPy's attributes, methods, indexing and types: an `Array` or a `Scalar`.

    Ops take it for its `tensor`. A method that only tensors have is that tensor's.
    """

    __slots__ = ("tensor",)
    # It is above a DataFrame's, so that its operators leave the work to ours.
    __pandas_priority__: Any = 5000
    # The package provides these. The first runs a NumPy function.
    _dispatch: ClassVar[Callable[..., Any]]
    _as_matrix: ClassVar[Callable[..., Any]]
    _wrap = staticmethod(wrap)
    _value, _node, _alias = _of_tensor("_value"), _of_tensor("_node"), _of_tensor("_alias")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """A user's `isinstance` answers as without a transform. minigrad's own sees the truth."""
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if asker.startswith("minigrad.") and not asker.endswith(".proxies"):
            return type(self)
        if asker.startswith("pandas.") and self.is_like_array and self.ndim:
            # Floats it must convert before its compiled code gets them. A mask it takes as it is.
            return type(self) if self.dtype.kind == "f" else np.ndarray
        if asker == "abc" and self.ndim > 1 and "shuffle" in sys._getframe(2).f_code.co_names:
            # NumPy asks whether this is a sequence, and would then swap views and so lose rows.
            raise NoDerivativeError("write a = a[rng.permutation(len(a))] for this shuffle")
        return self.plain_type()

    def plain_type(self) -> type:
        """The class that this value has without a transform."""
        if not isinstance(self, Scalar):
            return np.ndarray
        return float if type(self) is Float else self.tensor.dtype.type

    def plain(self) -> Any:
        """A copy of this value as it is without a transform, with no gradient."""
        return np.array(self._read())[()]

    def is_constant(self) -> bool:
        """Whether NumPy itself may compute with it. See `Constant`."""
        return False

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS or (name in _ENTRY_METHODS and isinstance(self, Scalar)):
            return functools.partial(getattr(np, name), self)
        if name.startswith("__") or name == "tensor" or hasattr(np.ndarray, name):
            raise AttributeError(f"an array under a transform has no attribute {name!r}")
        return getattr(self.tensor, name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        if kwargs and self._is_live() and rebinds(kwargs.get("out"), sys._getframe(1)):
            copy = Array(asarray(args[0]).tensor)
            args, kwargs = (copy, *args[1:]), {"out": (copy,)}
        return self._dispatch(function, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._dispatch(function, args, kwargs)

    __add__, __radd__, __iadd__ = _operators(np.add, arithmetic.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract, arithmetic.sub)
    __mul__, __rmul__, __imul__ = _operators(np.multiply, arithmetic.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide, arithmetic.div)
    __pow__, __rpow__, __ipow__ = _operators(np.power, arithmetic.pow)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul, algebra.matmul)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __divmod__, __rdivmod__ = lambda x, y: (x // y, x % y), lambda x, y: (y // x, y % x)
    __lt__, __le__, __eq__ = _binary(np.less), _binary(np.less_equal), _binary(np.equal)
    __gt__, __ge__, __ne__ = _binary(np.greater), _binary(np.greater_equal), _binary(np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    size = property(lambda x: math.prod(x.shape))
    itemsize = property(lambda x: x.dtype.itemsize)
    nbytes = property(lambda x: x.size * x.itemsize)
    T = property(lambda x: x.transpose())
    mT = property(lambda x: np.swapaxes(x, -1, -2))
    real = property(lambda x: x)
    conj = conjugate = lambda x: x
    imag = property(np.zeros_like)
    flat = property(lambda x: _Flat(x))
    device = "cpu"
    is_like_array = True  # as a matrix and what came from pandas are not

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """As `np.reshape`, with the sizes one by one or in a tuple."""
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        """As `np.transpose`, with the axes one by one or in a tuple."""
        if axes or not self.ndim:
            return np.transpose(self, axes[0] if len(axes) == 1 else axes)
        return self.viewed(shape.transpose, dims=tuple(range(self.ndim))[::-1])

    def flatten(self, order: Any = "C") -> Any:
        """A copy with one dimension."""
        return np.ravel(self.copy(), order)

    def copy(self, order: Any = "C") -> Any:
        """A copy that stays in the graph."""
        return (type(self) if isinstance(self, Scalar) else Array)(self.tensor.clone())

    __copy__ = __deepcopy__ = copy

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """The entries in the nearest of minigrad's types. Only floats stay in the graph."""
        wraps = np.dtype(dtype).kind == "u" or np.dtype(dtype) in (np.int8, np.int16)
        if wraps and in_transform() and is_own(sys._getframe(1).f_globals):
            return self._read().astype(dtype)  # int64 would not wrap around as these do
        tensor = self.tensor.to(nearest_dtype(dtype), copy=copy)
        return self if tensor is self.tensor else (Scalar if np.isscalar(self) else Array)(tensor)

    def __getitem__(self, index: Any) -> Any:
        parts = [index] if type(index) is int else _to_index(index)
        if len(parts) == self.ndim and all(map(_is_integer, parts)):
            return Scalar(self.tensor._take(select.take, parts))
        if not any(map(_is_array, parts)):
            at = [int(part) if type(part) is Scalar else part for part in parts]
            return self.viewed(select.index, at=tuple(at if ... in at else [*at, ...]))
        return from_tensor(self.tensor._take(select.take, parts))

    def viewed(self, op: Op, **args: Any) -> NDArray:
        """The result of a view op. It shares the entries, unless they are a scalar's."""
        return Array((self.copy() if isinstance(self, Scalar) else self).tensor._view(op, **args))

    def _is_live(self) -> bool:
        """Whether a gradient may be at stake. In a transform that takes no search of the graph."""
        if in_transform():
            return self.tensor.requires_grad and grad_mode.get()
        return self.tensor._is_live()

    def _guard(self, what: str) -> None:
        if self.tensor._is_live():
            raise graph_cut(what)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """With a gradient at stake, an array of `Scalar` objects, which keeps the graph."""
        if dtype is not None and np.dtype(dtype).kind in "fc":
            self._guard("an array of plain floats")
        if not self.tensor._is_live():
            return np.array(self._read() if copy else self.tensor.numpy(), dtype, copy=copy)
        refuse_objects(for_pandas := is_for_pandas())
        entries = self._entries(for_pandas)
        if copy or isinstance(self, Scalar):
            return entries
        _lent[self.tensor, id(entries)] = entries
        return np.broadcast_to(entries, self.shape)  # read-only: a write would not reach us

    def _entries(self, for_pandas: bool = False) -> Any:
        found = [self] if isinstance(self, Scalar) else _Flat(self)
        entries = np.fromiter(found, object, self.size).reshape(self.shape).copy()
        if for_pandas:  # which knows a gap only as a plain NaN
            entries[np.isnan(self._read())] = math.nan
        return entries

    def item(self, *index: Any) -> Any:
        """One entry as a Python number, or with a gradient at stake as a stand-in for one."""
        if not self._is_live():
            return self._read().item(*index) if index else self.tensor.item()
        return Float(self.reshape(-1)[positions(self.shape).item(*index)].tensor.double())

    def tolist(self) -> Any:
        """The entries as nested lists. Those that have a gradient keep it."""
        if not self._is_live():
            return self.tensor.tolist()
        return [row.tolist() for row in Array(self.tensor)] if self.ndim else self.item()

    def __float__(self) -> float:
        if not is_formatting():
            self._guard("a plain float")
        return float(self.tensor.item())

    def __int__(self) -> int:
        return int(self.tensor.item())

    def __index__(self) -> int:
        if self.ndim or self.tensor.dtype != int64:
            raise TypeError(f"an index is one integer, not {self.dtype} of shape {self.shape}")
        return int(self)

    def __bool__(self) -> bool:
        return bool(self.tensor.item() if self.size == 1 else self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read(), spec)

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        return f"traced({self._read()!r})"

    def __reduce__(self) -> Any:
        self._guard("a pickle")
        return self._read().__reduce__()


_lent: weakref.WeakValueDictionary[tuple[Tensor, int], Any] = weakref.WeakValueDictionary()
"""The object arrays that `np.asarray` made of a tensor, in which later writes to it must show."""


class Array(NDArray):
    """Stands for an `ndarray`."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __setitem__(self, index: Any, value: Any) -> None:
        parts = _to_index(index)
        if any(map(_is_array, parts)):
            # A tensor applies integers first. NumPy broadcasts them with the other index arrays.
            parts = [np.reshape(part, 1) if _is_integer(part) else part for part in parts]
        if type(value) is not float or self.dtype.kind != "f":
            value = asarray(value).tensor.to(self.dtype)
        self.tensor[tuple(parts)] = value
        self._update_lent()

    def add_at(self, index: Any, amounts: NDArray) -> None:
        """Add in place, once for each time that the index names an entry."""
        parts = [np.reshape(x, 1) if _is_integer(x) else x for x in _to_index(index)]
        if not any(map(_is_array, parts)):
            self[index] += amounts
            return
        shape = self[tuple(parts)].shape
        fitted: Any = np.broadcast_to(amounts, self[index].shape).reshape(shape)
        self.tensor._add_at(tuple(parts), fitted.tensor)
        self._update_lent()

    def become(self, result: NDArray) -> None:
        """Take the values of a result, as the `out` of a NumPy function does."""
        fitted = result if result.shape == self.shape else np.broadcast_to(result, self.shape)
        self.tensor._become(asarray(fitted).tensor)
        self._update_lent()

    def _update_lent(self) -> None:
        if (alias := self._alias) and alias.storage.loans and alias.storage.is_lent():
            self._guard("np.asarray of this array, taken before it had a gradient,")
        for (tensor, _), entries in list(_lent.items()) if _lent else ():
            if tensor._base() is self.tensor._base():
                entries[...] = Array(tensor)._entries()

    def view(self, *how: Any, **options: Any) -> Any:
        """The same entries, as an array or a matrix."""
        if how == (np.matrix,):
            return self._as_matrix(self)
        if how in ((), (np.ndarray,)) and not options:
            return Array(self.tensor)[...]
        return self.__getattr__("view")(*how, **options)

    def _set_shape(self, sizes: Any) -> None:
        self.tensor = self.reshape(sizes).tensor

    shape = property(operator.attrgetter("tensor._value.shape"), _set_shape)

    def resize(self, *sizes: Any, refcheck: bool = True) -> None:
        """Take another shape, by dropping entries at the end or adding zeros."""
        sizes = np.broadcast_shapes(sizes[0] if len(sizes) == 1 else sizes)
        padded: Any = np.pad(asarray(self).ravel(), (0, max(math.prod(sizes) - self.size, 0)))
        self.tensor = padded[: math.prod(sizes)].reshape(sizes).tensor

    def fill(self, value: Any) -> None:
        """Set every entry to `value`."""
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        """Sort in place."""
        self[...] = np.sort(self, *args, **kwargs)


class _Flat:
    """`x.flat`: the entries of an array in order, to read or to write."""

    def __init__(self, array: Any) -> None:
        self.array: Any = Array(array.tensor)

    def __iter__(self) -> Iterator[Any]:
        return map(self.array.__getitem__, np.ndindex(self.array.shape))

    def __getitem__(self, index: Any) -> Any:
        return self.array.flatten()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        np.put(self.array, np.arange(self.array.size)[index], values)


class _ScalarType:
    """The `dtype` of a scalar with a gradient. Its `type` converts and stays in the graph.

    That is how `np.mean` and `np.std` finish on a list of such scalars.
    """

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.type = dtype, lambda x: asarray(x, dtype)[()]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.dtype == other)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return str(self.dtype)


@numbers.Real.register
class Scalar(NDArray):
    """Stands for a NumPy scalar, and so never changes."""

    __slots__ = ()
    __iter__ = None

    @property
    def dtype(self) -> Any:
        """The type of the number."""
        return _ScalarType(self.tensor.dtype) if self._is_live() else self.tensor.dtype

    def __hash__(self) -> int:
        self._guard("a key of a dict or a cache")
        return hash(self.tensor.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.tensor.item()) if digits is None else np.round(self, digits)

    def is_integer(self) -> bool:
        """Whether the number is whole."""
        return bool(np.floor(self) == self) and bool(np.isfinite(self))

    def __floor__(self) -> int:
        return math.floor(self.tensor.item())  # type: ignore[no-any-return]

    def __ceil__(self) -> int:
        return math.ceil(self.tensor.item())  # type: ignore[no-any-return]

    __trunc__ = NDArray.__int__


class Float(Scalar):
    """Stands for a Python float, which takes the type of any array that it meets."""

    __slots__ = ()


def _is_integer(part: Any) -> bool:
    return type(part) is int or (type(part) is Scalar and part.tensor.dtype == int64)


def _is_array(part: Any) -> bool:
    return isinstance(part, Traced | np.ndarray) and not _is_integer(part)


def _to_index(index: Any) -> list[Any]:
    """An index as a list of integers, slices, arrays, None and `...`."""

    def plain(part: Any) -> Any:
        if type(part) is int or part is None or part is ...:
            return part
        if type(part) is slice:
            bounds = (part.start, part.stop, part.step)
            return slice(*[n if n is None else operator.index(n) for n in bounds])
        if isinstance(part, np.integer):
            return int(part)
        array = asarray(part) if is_traced(part) else np.asarray(part)
        if array.dtype.kind not in "iub" and array.size:
            raise IndexError(f"an index holds integers or booleans, not {array.dtype}")
        return array if array.dtype.kind in "iub" else array.astype(int64)

    return list(map(plain, index if isinstance(index, tuple) else (index,)))


def _report_if_foreign(dtype: np.dtype[Any]) -> None:
    """Refuse a complex type. Tell a compiler of any other that minigrad lacks, unless a transform
    replaces it in eager code too.
    """
    if dtype.kind == "c":
        raise NoDerivativeError(
            f"minigrad computes with real numbers, not {dtype}: keep the two parts in two arrays"
        )
    if dtype not in DTYPES and not in_transform():
        memory.substitute_type.run((), {"dtype": dtype})


def nearest_dtype(dtype: Any) -> np.dtype[Any]:
    """Which of minigrad's four types stands for one of NumPy's."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "fiubc":
        raise TypeError(f"minigrad computes with real numbers, not {dtype}")
    _report_if_foreign(dtype)
    if dtype.kind == "f":
        return float32 if dtype.itemsize <= 4 else float64
    return bool_ if dtype.kind == "b" else int64


def positions(sizes: tuple[int, ...]) -> Any:
    """The numbers from 0 upward, in a shape."""
    return np.arange(math.prod(sizes)).reshape(sizes)


def from_tensor(tensor: Tensor) -> NDArray:
    """A tensor with NumPy's meanings: a scalar if it has no dimensions. `.tensor` leads back."""
    return Array(tensor) if tensor.ndim else Scalar(tensor)


def is_traced(x: Any) -> bool:
    """Whether `x` is a tensor or an `NDArray`, or holds one in lists or an array of objects."""
    if type(x) in PLAIN_NUMBERS:
        return False
    if isinstance(x, Traced):
        return not (isinstance(x, NDArray) and x.is_constant())
    if type(x) is np.ndarray or hasattr(type(x), "axes"):  # or a Series or a DataFrame
        array = np.asarray(x)
        return array.dtype.hasobject and any(isinstance(entry, Traced) for entry in array.flat)
    if not isinstance(x, list | tuple) or PLAIN_NUMBERS.issuperset(map(type, x)):
        return False
    return any(isinstance(part, TracedNumber) or is_traced(part) for part in x)


def asarray(x: Any, dtype: Any = None) -> Any:
    """`x` as an `NDArray`, with the type that `np.asarray` would give it."""
    if isinstance(x, NDArray):
        x = Array(x.tensor) if x.is_constant() else x
    elif isinstance(x, Traced):
        x = Array(x)  # type: ignore[arg-type]
    elif isinstance(x, float):
        x = Scalar(as_tensor(x, float64))
    elif isinstance(x, list | tuple) and is_traced(x):
        x = Array(apply(shape.stack, *in_common_type(x), dim=0))
    elif not (array := np.asanyarray(x)).dtype.hasobject:
        _report_if_foreign(array.dtype)
        x = from_tensor(wrap(to_array(array)))
    elif is_traced(array):
        flat = apply(shape.stack, *in_common_type(array.ravel().tolist()), dim=0)
        x = Array(flat if array.ndim == 1 else apply(shape.reshape, flat, shape=array.shape))
    else:
        x = from_tensor(wrap(to_array(np.array(array.tolist()))))
    return x if dtype is None else x.astype(dtype, copy=False)


def floats(a: Value, dtype: Any = None) -> Value:
    """`a` in the type in which NumPy takes its mean, or its inverse."""
    a = asarray(a, dtype)
    return a if a.tensor.dtype.kind == "f" else a.astype(float)


def in_common_type(arrays: Sequence[Any]) -> list[Value]:
    """Each as a tensor, in the type that NumPy gives them when it joins them."""
    tensors = [asarray(x).tensor for x in arrays]
    dtypes = {x.dtype for x in tensors}
    return tensors if len(dtypes) < 2 else [x.to(np.result_type(*dtypes)) for x in tensors]
