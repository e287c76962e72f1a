"""The four types of entry, and how data gets into them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

__all__ = ["float32", "float64", "get_default_dtype", "int64", "set_default_dtype", "uint8"]

float32, float64 = np.dtype("float32"), np.dtype("float64")
int64, bool_ = np.dtype("int64"), np.dtype("bool")
DTYPES = (float64, float32, int64, bool_)
uint8 = np.dtype("int64", metadata={"stands_for": "uint8"})
"""int64 with a mark, as PyTorch reads an index of this type as a mask, and here it must raise."""

_default = float64


def get_default_dtype() -> np.dtype[Any]:
    """The type of new float tensors and layers: float64, until `set_default_dtype`."""
    return _default


def set_default_dtype(d: Any) -> None:
    """Make float32 or float64 the type of new float tensors and layers, in all threads.

    It is also the type of Python's floats, and of `n / 2` for integers. An array keeps its own.
    """
    global _default
    if to_dtype(d).kind != "f":
        raise TypeError(f"the default dtype is float32 or float64, not {to_dtype(d)}")
    _default = to_dtype(d)


def to_dtype(dtype: Any) -> np.dtype[Any]:
    """One of the four supported types."""
    if dtype is int:  # To NumPy it is int32 on a 32-bit machine.
        return int64
    if isinstance(dtype, type | np.dtype) and np.dtype(dtype) in DTYPES:
        return np.dtype(dtype)
    raise TypeError(
        f"{dtype!r} is not a supported dtype: use minigrad's float64, float32, int64 or bool"
    )


def _is_wide(data: Any) -> bool:
    """Whether any of `data` calls for float64. Python's own floats call for the default type."""
    if isinstance(data, Sequence) and data:
        return any(map(_is_wide, data))
    if data.__class__ is float or isinstance(data, Sequence):
        return _default is float64
    narrow = getattr(data, "dtype", float64) in (float32, int64, bool_)
    return not narrow and not (isinstance(data, int) and abs(data) < 2**63)


def to_array(data: Any, dtype: Any = None) -> Any:
    """A private copy of `data`, in a supported type."""
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):  # `np.ma` is slow to load.
        raise TypeError("a tensor has no mask: pass data.filled(value) or data.compressed()")
    try:
        array = np.array(data, order="C")
    except ValueError as error:
        error.add_note("The rows of a tensor must all have one length: pad them, or keep a list.")
        raise
    kind = array.dtype.kind
    if kind not in "fiub":
        raise TypeError(f"a tensor holds real numbers, not {array.dtype}: convert the data first")
    if dtype is not None:
        dtype = to_dtype(dtype)
    elif kind == "f":
        dtype = float64 if array.itemsize > 4 and _is_wide(data) else float32
    elif kind == "u" and array.size and array.max() > np.iinfo(int64).max:
        raise OverflowError("the data does not fit in int64: pass dtype=float64")
    else:
        dtype = bool_ if kind == "b" else int64
    if array.dtype is not dtype:  # an unpickled type is equal, but types are compared by `is`
        array = array.astype(dtype)
    return array if array.ndim else array[()]


def to_operand(x: Any) -> Any:
    """An op's input that is no tensor. A number stays one, so it takes the tensor's type."""
    if type(x) is float or type(x) is int:
        return x
    if isinstance(x, np.floating | np.integer):
        return x.item()
    return x if isinstance(x, int | float) else to_array(x)
