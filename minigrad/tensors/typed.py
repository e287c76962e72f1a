"""Types as PyTorch spells them: a class for each, as in `FloatTensor([1, 2])`, and limits."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from minigrad.ops.dtypes import (
    bool_,
    float32,
    float64,
    get_default_dtype,
    int64,
    set_default_dtype,
    to_dtype,
    uint8,
)
from minigrad.tensors.core import Tensor

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "dtype",
    "finfo", "iinfo", "set_default_tensor_type",
]  # fmt: skip


class TensorType(type):
    """A class that stands for all tensors of one type, and makes one from data or from sizes."""

    dtype: np.dtype[Any]

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        return Tensor().to(device, cls.dtype).new(*data)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor) and x.dtype == cls.dtype


FloatTensor = TensorType("FloatTensor", (), {"dtype": float32})
DoubleTensor = TensorType("DoubleTensor", (), {"dtype": float64})
LongTensor = IntTensor = TensorType("LongTensor", (), {"dtype": int64})
ByteTensor = TensorType("ByteTensor", (), {"dtype": uint8})
BoolTensor = TensorType("BoolTensor", (), {"dtype": bool_})

dtype, iinfo = np.dtype, np.iinfo


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, given a class such as `FloatTensor` or its name."""
    set_default_dtype(Tensor().type(t).dtype)


def finfo(type: Any = None) -> SimpleNamespace:
    """The limits of a type of float: `eps`, `min`, `max`, `tiny` and others, as Python numbers."""
    info = np.finfo(get_default_dtype() if type is None else to_dtype(type))
    limits = ("eps", "max", "min", "resolution", "smallest_normal", "tiny")
    return SimpleNamespace(bits=info.bits, **{name: float(getattr(info, name)) for name in limits})
