"""The four types of entry, and how data gets into them."""

from typing import Any

import numpy as np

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


def to_array(data: Any, dtype: Any = None) -> Any:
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
