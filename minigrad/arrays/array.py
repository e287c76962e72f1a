"""The arrays and scalars that a transform passes in, and how other values become one."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad.arrays.base import NDArray, in_transform, to_numpy
from minigrad.ops import select, shape
from minigrad.ops.dtypes import DTYPES, to_array
from minigrad.ops.op import Op, Traced, TracedNumber, observer, quietly
from minigrad.tensors import Tensor, Value, apply, as_tensor, float32, float64, int64, wrap

PLAIN_NUMBERS = {int, float, np.float64}
_CAN_RAISE: dict[np.ufunc, Any] = {
    np.divide: operator.truediv, np.floor_divide: operator.floordiv, np.remainder: operator.mod,
    np.power: operator.pow,
}  # fmt: skip


class Array(NDArray):
    """Stands for an `ndarray`."""

    __round__ = property()  # An ndarray has none.
    _row: Any = None  # of a view a[i], the index i
    _last_copy: Any = None  # after a[i] = a[j], until the next row is taken: (i, j)

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def viewed(self, op: Op, **args: Any) -> Any:
        """The result of a view op, which shares the entries."""
        return Array(self.tensor._view(op, **args))

    def _is_data(self) -> bool:
        """Whether its entries can be NumPy's own numbers, which are quicker to compute with."""
        return in_transform() and not (self.tensor._current_node().requires_grad or observer.get())

    def __getitem__(self, index: Any) -> Any:
        parts = [index] if type(index) is int else _to_index(index)
        if len(parts) == self.ndim and all(map(_is_integer, parts)):
            if self._is_data() and not is_traced(parts):
                return self.tensor._share().window()[tuple(parts)]
            return from_tensor(self.tensor._take(select.take, parts))
        if not any(map(_is_array, parts)):
            at = [int(part) if _is_integer(part) else part for part in parts]
            view = self.viewed(select.index, at=tuple(at if ... in at else [*at, ...]))
            view._row, self._last_copy = index if type(index) is int else None, None
            return view
        return from_tensor(self.tensor._take(select.take, parts))

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(value) is Array and type(index) is int and value._row not in (None, index):
            self._check_swap(index, value)
        if type(value) not in PLAIN_NUMBERS or self.dtype.kind != "f":
            value = asarray(value)
            if self.dtype == int64 and value.dtype.kind == "f" and not np.isfinite(value).all():
                raise ValueError("cannot convert float NaN or infinity to integer")
            value = value.tensor.to(self.dtype)
        self.tensor[_for_writing(index)] = value
        self._check_exports()

    def _check_swap(self, index: int, row: Any) -> None:
        """NumPy's `shuffle` takes this array for a list, and would lose rows in swapping views."""
        if row.tensor._base() is self.tensor._base():
            if self._last_copy == (row._row, index):
                fix = "write a = a[rng.permutation(len(a))] to shuffle, and a[[i, j]] = a[[j, i]]"
                raise self._refusal(TypeError(f"this swap of two views would lose a row: {fix}"))
            self._last_copy = index, row._row

    def add_at(self, index: Any, amounts: NDArray) -> None:
        """Add in place, once for each time that the index names an entry."""
        if not any(map(_is_array, parts := _for_writing(index))):
            self[index] += amounts
            return
        fitted: Any = np.broadcast_to(amounts, self[index].shape).reshape(self[parts].shape)
        self.tensor._add_at(parts, fitted.tensor)
        self._check_exports()

    def become(self, result: NDArray) -> None:
        """Take the values of a result, as the `out` of a NumPy function does."""
        fitted: Any = result if result.shape == self.shape else np.broadcast_to(result, self.shape)
        self.tensor._become(fitted.tensor)
        self._check_exports()

    def _check_exports(self) -> None:
        if (alias := self._alias) and alias.storage.exports and alias.storage.is_exported():
            self._guard("a plain array on this memory, taken before it had a gradient,")

    def astype(self, dtype: Any, *args: Any, copy: bool = True, **options: Any) -> Any:
        """The entries in another type. Only floats stay in the graph."""
        if np.dtype(dtype).kind in "iu" and np.dtype(dtype) not in (int, int64):
            return self.plain().astype(dtype)  # int64 would not wrap around as these do
        if args or options or not (np.dtype(dtype) in (*DTYPES, int) or self.has_gradient()):
            return self.__getattr__("astype")(dtype, *args, copy=copy, **options)
        return np.array(self, dtype, copy=copy or None, like=self)

    def item(self, *index: Any) -> Any:
        """One entry as a Python number, or as a `Float` if it has a gradient."""
        if not self.has_gradient():
            return self._read().item(*index) if index else self._item()
        return Float(self.reshape(-1)[positions(self.shape).item(*index)].tensor.double())

    def tolist(self) -> Any:
        """The entries as nested lists. Those that have a gradient keep it."""
        if not self.has_gradient():
            return self.tensor.tolist()
        return [row.tolist() for row in self] if self.ndim else self.item()

    def _set_shape(self, sizes: Any) -> None:
        self.tensor = self.reshape(sizes).tensor

    shape = property(operator.attrgetter("tensor._value.shape"), _set_shape)

    def fill(self, value: Any) -> None:
        """Set every entry to `value`."""
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        """Sort in place."""
        self[...] = np.sort(self, *args, **kwargs)


class Scalar(NDArray, stands_for=np.number):
    """Stands for a NumPy scalar. It never changes, so its views are those of a copy."""

    __slots__ = ()
    __iter__ = None  # or else Python would iterate with `__getitem__`

    def __getattribute__(self, name: str) -> Any:
        """Make `hasattr(x, "__iter__")` false. Python's syntax looks in the class, and still works.

        This slows each `x.name`, so the way from an operator to its op avoids those.
        """
        if name in type(self)._hidden:
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    def plain(self) -> Any:
        """This number as it is without a transform, with no gradient."""
        return super().plain()[()]

    def viewed(self, op: Op, **args: Any) -> Any:
        """The result of a view op."""
        return Array(self.tensor.clone()).viewed(op, **args)

    def __getitem__(self, index: Any) -> Any:
        return Array(self.tensor.clone())[index]

    def astype(self, *args: Any, **options: Any) -> Any:
        """The number in another type."""
        return Array(self.tensor).astype(*args, **options)[()]

    def item(self) -> Any:
        """A Python number, or a `Float` if it has a gradient."""
        return Float(self.tensor.double()) if self.has_gradient() else self._item()

    tolist = item

    def __hash__(self) -> int:
        self._guard("a key of a dict or a cache")
        return hash(self._item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._item()) if ndigits is None else np.round(self, ndigits)

    # These are constant between whole numbers, so a plain result loses no gradient.
    __floor__, __ceil__ = lambda x: math.floor(x._item()), lambda x: math.ceil(x._item())
    __trunc__, is_integer = NDArray.__int__, lambda x: float(x._item()).is_integer()


class Float(Scalar, stands_for=float):
    """Stands for a Python float, which takes the type of any array that it meets."""

    __slots__ = ()
    plain = Scalar._item

    def _operate(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
        """Among Python's numbers, give their results and their errors, whatever `np.errstate`."""
        if not {float, int, bool}.issuperset([x.__class__ for x in operands]):
            return super()._operate(ufunc, operands)
        result = quietly(super()._operate, ufunc, operands).tensor
        is_odd = ufunc in _CAN_RAISE and not result.isfinite()
        if is_odd and isinstance(plain := _CAN_RAISE[ufunc](*to_numpy(operands)), complex):
            Float(result)._guard("a complex power")
            return plain
        return Float(result) if result.dtype is float64 else result._item()


@functools.cache
def scalar_class(kind: Any) -> Any:
    """A class for each of NumPy's, so that `type(x) == np.float64` tells them apart."""
    return type("Scalar", (Scalar,), {"__slots__": ()}, stands_for=kind)


def _is_integer(part: Any) -> bool:
    return type(part) is int or type(part) is scalar_class(np.int64)


def _is_array(part: Any) -> bool:
    return isinstance(part, Traced | np.ndarray) and not _is_integer(part)


def _to_index(index: Any) -> list[Any]:
    """An index as a list of integers, slices, arrays, None and `...`."""

    def plain(part: Any) -> Any:
        if _is_integer(part) or part is None or part is ...:
            return part
        if type(part) is slice:
            bounds = (part.start, part.stop, part.step)
            return slice(*[n if n is None else operator.index(n) for n in bounds])
        if isinstance(part, np.integer) or part.__class__ is int:  # also a compiler's stand-in
            return int(part)
        array = asarray(part) if is_traced(part) else np.asarray(part)
        if array.dtype.kind not in "iub" and array.size:
            raise IndexError(f"an index holds integers or booleans, not {array.dtype}")
        return array if array.dtype.kind in "iub" else array.astype(int64)

    return list(map(plain, index if isinstance(index, tuple) else (index,)))


def _for_writing(index: Any) -> tuple[Any, ...]:
    """A tensor applies integers first, where NumPy broadcasts them with any index arrays."""
    has_arrays = any(map(_is_array, parts := _to_index(index)))
    return tuple(np.reshape(x, 1) if has_arrays and _is_integer(x) else x for x in parts)


def positions(sizes: tuple[int, ...]) -> Any:
    """The numbers from 0 upward, in a shape."""
    return np.arange(math.prod(sizes)).reshape(sizes)


def from_tensor(tensor: Tensor) -> NDArray:
    """A tensor with NumPy's meanings: a scalar if it has no dimensions. `.tensor` leads back."""
    value = tensor._value
    return Array(tensor) if value.ndim else scalar_class(value.dtype.type)(tensor)


def is_traced(x: Any, kind: type = Traced) -> bool:
    """Whether `x` is a tensor or an `NDArray` (or of another `kind`), or holds one in lists."""
    if not isinstance(x, list | tuple):
        return isinstance(x, kind)
    if PLAIN_NUMBERS.issuperset(map(type, x)):
        return False
    return any(isinstance(part, TracedNumber) or is_traced(part, kind) for part in x)


def asarray(x: Any, dtype: Any = None) -> Any:
    """`x` as an `Array` or a `Scalar`, with the type that `np.asarray` would give it."""
    if isinstance(x, NDArray | Tensor):
        x = x if isinstance(x, Array | Scalar) else Array(x if isinstance(x, Tensor) else x.tensor)
    elif isinstance(x, float):
        x = from_tensor(as_tensor(x, float64))
    elif isinstance(x, TracedNumber) and isinstance(x, int | np.int64) and -(2**63) < x < 2**63:
        x = from_tensor(as_tensor(x, int64))  # It stays an input of the compiler's trace.
    elif is_traced(x):
        x = Array(apply(shape.stack, *in_common_type(x), dim=0))
    else:
        if (array := np.asanyarray(x)).dtype.hasobject:  # as from a DataFrame of mixed types
            array = np.array(array.tolist())
        if array.dtype.kind not in "fiub":
            raise NotImplementedError(f"minigrad computes with real numbers, not {array.dtype}")
        x = from_tensor(wrap(to_array(array)))
    if dtype is None or x.dtype == dtype:
        return x
    return (Array if type(x) is Array else from_tensor)(x.tensor.to(_supported(np.dtype(dtype), x)))


def _supported(dtype: np.dtype[Any], x: NDArray) -> np.dtype[Any]:
    """Which of minigrad's four types stands for one of NumPy's. Only NumPy can tell for most."""
    if dtype in (*DTYPES, int):  # Python's int is int32 on some platforms
        return int64 if dtype.kind == "i" else np.dtype(dtype.type)
    if dtype.kind == "f" and x.has_gradient():
        return float32 if dtype.itemsize < 4 else float64
    raise NotImplementedError(f"minigrad has no type {dtype}: use float64, float32, int64 or bool")


def floats(a: Value, dtype: Any = None) -> Value:
    """`a` in the type in which NumPy takes its mean, or its inverse."""
    a = asarray(a, dtype)
    return a if a.dtype.kind == "f" else asarray(a, float)


def in_common_type(arrays: Sequence[Any]) -> list[Value]:
    """Each as a tensor, in the type that NumPy gives them when it joins them."""
    tensors = [asarray(x).tensor for x in arrays]
    dtypes = {x.dtype for x in tensors}
    return tensors if len(dtypes) < 2 else [x.to(np.result_type(*dtypes)) for x in tensors]
