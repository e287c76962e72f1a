"""Turn what users pass (masks, sizes, dimensions, indices) into one plain form each."""

import functools
import math
import operator
from typing import Any, TypeVar, cast

import numpy as np

from minigrad.engine.forward import TensorBase
from minigrad.ops.dtypes import bool_, int64
from minigrad.ops.select import Index
from minigrad.switch import F

C = TypeVar("C", bound=type)


class Size(tuple[int, ...]):
    """A tensor's shape. `Tensor(size)` takes it for sizes, where a plain tuple is data."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of entries."""
        return math.prod(self)


def renamed(method: F, name: str, doc: str) -> F:
    """Give a method that wraps another the name and the text that `help` and errors show."""
    method.__name__, method.__qualname__, method.__doc__ = name, name, doc
    return method


def dim_options(method: F) -> F:
    """Let a method take NumPy's `axis` and `keepdims`, as in PyTorch."""

    @functools.wraps(method)
    def wrapper(*args: Any, **options: Any) -> Any:
        if "axis" in options and "dim" not in options:
            options["dim"] = options.pop("axis")
        if "keepdims" in options:
            options["keepdim"] = options.pop("keepdims")
        return method(*args, **options)

    return cast(F, wrapper)


def with_dim_options(family: C) -> C:
    """Apply `dim_options` to each public method of a class."""
    for name, method in vars(family).items():
        if not name.startswith("_"):
            setattr(family, name, dim_options(method))
    return family


def are_sizes(arguments: tuple[Any, ...]) -> bool:
    """Whether the arguments of `FloatTensor` and its like are sizes, rather than data."""
    return len(arguments) != 1 or arguments[0].__class__ in (int, np.int64, np.int32, Size)


def to_mask(name: str, mask: Any) -> Any:
    """`mask`, once it is known to hold booleans."""
    dtype = (mask._value if isinstance(mask, TensorBase) else np.asarray(mask)).dtype
    if dtype != bool_:
        raise TypeError(f"{name} needs a boolean mask, not {dtype}: compare it, as in mask != 0")
    return mask


def to_shape(sizes: tuple[Any, ...], keyword: Any = None) -> tuple[int, ...]:
    """Sizes given one by one, as one sequence, or by keyword."""
    if keyword is not None:
        sizes = (*sizes, keyword)
    if len(sizes) == 1 and isinstance(sizes[0], tuple | list):
        sizes = tuple(sizes[0])
    return tuple(map(operator.index, sizes))


def to_dim(name: str, dim: int, shape: tuple[int, ...], extra: int = 0) -> int:
    """A non-negative dimension of `shape`, or of a shape with `extra` more."""
    ndim = max(len(shape) + extra, 1)
    if not -ndim <= operator.index(dim) < ndim:
        raise IndexError(
            f"{name}: dim {dim} is out of range for shape {shape}. Use {-ndim} to {ndim - 1}."
        )
    return operator.index(dim) % ndim


def to_dims(name: str, dim: Any, shape: Any, if_empty: Any = None) -> tuple[int, ...] | None:
    """The dimensions to reduce, or None for all.

    In PyTorch an empty `dim` mostly means all, but for `any` and `all` it means none.
    """
    if dim is None:
        return None
    if type(dim) is int and -len(shape) <= dim < len(shape):
        return (dim % len(shape),)
    dims = tuple(to_dim(name, d, shape) for d in to_shape((dim,)))
    return dims if dims and shape else if_empty


def _index_part(part: Any) -> Any:
    if type(part) is int or part is None or part is Ellipsis:
        return part
    if type(part) is slice:
        bounds = (part.start, part.stop, part.step)
        return slice(*[n if n is None else operator.index(n) for n in bounds])
    array: Any = part if isinstance(part, TensorBase) else np.array(part)
    if array.dtype.metadata:
        raise IndexError("an index of uint8 could be a mask or positions: use .bool() or .long()")
    if array.dtype.kind not in "iub":
        if 0 not in array.shape:
            raise IndexError(f"an index holds integers or booleans, not {array.dtype}: use .long()")
        array = np.zeros(array.shape, int64)
    return array if array.ndim or array.dtype == bool_ else int(array)


def to_index(index: Any) -> tuple[Index, Index]:
    """An index of plain parts, arrays and tensors, in two steps, of which the first is often empty.

    PyTorch applies integers before index arrays, so `x[0, :, [1, 2]]` is `x[0][:, [1, 2]]`.
    A closing `...` makes NumPy return a view even of a single entry.
    """
    parts = tuple(map(_index_part, index if isinstance(index, tuple) else (index,)))
    kinds = {np.ndarray if isinstance(part, TensorBase) else type(part) for part in parts}
    if np.ndarray not in kinds:
        return (), parts if type(...) in kinds else (*parts, ...)
    if int not in kinds or kinds == {int, np.ndarray}:
        return (), parts
    first: list[Any] = []
    for part in parts:
        if type(part) is int or part is Ellipsis:
            first.append(part)
        elif part is not None:
            is_mask = type(part) is not slice and part.dtype == bool_
            first += [slice(None)] * (part.ndim if is_mask else 1)
    return tuple(first), tuple(part for part in parts if type(part) is not int)
