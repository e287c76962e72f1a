"""Turn what users pass (data, types, sizes, dimensions, indices) into one plain form each."""

import operator
from typing import Any

import numpy as np

from minigrad.core.mode import quiet
from minigrad.ops.op import Array, Op, Traced
from minigrad.ops.select import Index

float32, float64 = np.dtype("float32"), np.dtype("float64")
int64, bool_ = np.dtype("int64"), np.dtype("bool")
DTYPES = (float64, float32, int64, bool_)
NO_DEVICES = "There are no devices, so drop any line that names one."


def to_dtype(dtype: Any) -> np.dtype[Any]:
    """One of the four supported types."""
    if isinstance(dtype, type | np.dtype) and np.dtype(dtype) in DTYPES:
        return np.dtype(dtype)
    raise TypeError(
        f"{dtype!r} is not a supported dtype: use minigrad's float64, float32, int64 or bool. "
        f"{NO_DEVICES}"
    )


def to_array(data: Any, dtype: Any = None) -> Array:
    """A private copy of `data`, in a supported type."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("a tensor has no mask: pass data.filled(value) or data.compressed()")
    array = np.array(data, order="C")
    kind = array.dtype.kind
    if kind not in "fiub":
        raise TypeError(f"a tensor holds real numbers, not {array.dtype}: convert the data first")
    if dtype is not None:
        dtype = to_dtype(dtype)
    elif kind == "f":
        dtype = float32 if array.itemsize <= 4 else float64
    elif kind == "u" and array.size and array.max() > np.iinfo(int64).max:
        raise OverflowError("the data does not fit in int64: pass dtype=float64")
    else:
        dtype = bool_ if kind == "b" else int64
    if array.dtype is not dtype:  # an unpickled type is equal, but the quick paths compare by `is`
        array = array.astype(dtype)
    return array if array.ndim else array[()]


def to_operand(x: Any) -> Array:
    """An op's input that is no tensor. A number stays one, so it takes the tensor's type."""
    if isinstance(x, np.floating | np.integer):
        return x.item()
    return x if isinstance(x, int | float) else to_array(x)


def narrow(op: Op, out: Array, values: list[Array], args: dict[str, Any]) -> Array:
    """An op's result in PyTorch's type, where integers or booleans went into it."""
    if out.dtype not in DTYPES:  # on booleans NumPy picks float16 or int8
        values = [np.asarray(x, int64) if np.result_type(x) == bool_ else x for x in values]
        return quiet().run(op.forward, *values, **args)
    narrower = False
    for x in values:
        if type(x) not in (int, float, bool):
            if x.dtype == float64:
                return out
            narrower = narrower or x.dtype == float32
    if narrower and out.dtype == float64:  # NumPy widens float32 to meet int64
        return quiet().run(out.astype, float32)
    return out


def to_mask(name: str, mask: Any) -> Any:
    """`mask`, once it is known to hold booleans."""
    dtype = (mask._read() if isinstance(mask, Traced) else np.asarray(mask)).dtype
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


def to_dims(name: str, dim: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The dimensions to reduce, or None for all."""
    if dim is None:
        return None
    if type(dim) is int and -len(shape) <= dim < len(shape):
        return (dim % len(shape),)
    dims = tuple(to_dim(name, d, shape) for d in to_shape((dim,)))
    return dims if dims and shape else None


def _index_part(part: Any) -> Any:
    if type(part) is int or part is None or part is Ellipsis:
        return part
    if type(part) is slice:
        bounds = (part.start, part.stop, part.step)
        return slice(*[n if n is None else operator.index(n) for n in bounds])
    array = part._read() if isinstance(part, Traced) else np.array(part)
    if array.dtype.kind not in "iub":
        if array.size:
            raise IndexError(f"an index holds integers or booleans, not {array.dtype}: use .long()")
        array = array.astype(int64)
    return np.asarray(array) if array.ndim or array.dtype == bool_ else int(array)


def to_index(index: Any) -> tuple[Index, Index]:
    """An index that later edits cannot change, in two steps, of which the first is often empty.

    PyTorch applies integers before index arrays, so `x[0, :, [1, 2]]` is `x[0][:, [1, 2]]`.
    A closing `...` makes NumPy return a view even of a single entry.
    """
    parts = tuple(map(_index_part, index if isinstance(index, tuple) else (index,)))
    kinds = set(map(type, parts))
    if np.ndarray not in kinds:
        return (), parts if type(...) in kinds else (*parts, ...)
    if int not in kinds or kinds == {int, np.ndarray}:
        return (), parts
    first: list[Any] = []
    for part in parts:
        if type(part) is int or part is Ellipsis:
            first.append(part)
        elif part is not None:
            is_mask = type(part) is np.ndarray and part.dtype == bool_
            first += [slice(None)] * (part.ndim if is_mask else 1)
    return tuple(first), tuple(part for part in parts if type(part) is not int)
