"""Types as PyTorch spells them: a class for each, as in `FloatTensor([1, 2])`, and limits."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from minigrad.ops import dtypes
from minigrad.tensors.core import Tensor

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "dtype",
    "finfo", "iinfo", "promote_types", "set_default_tensor_type",
]  # fmt: skip


class TensorType(type):
    """A class that stands for all tensors of one type, and makes one from data or from sizes."""

    dtype: np.dtype[Any]

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        return Tensor().to(device, cls.dtype).new(*data)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, Tensor) and x.dtype == cls.dtype


def _class_for(name: str, kind: np.dtype[Any]) -> TensorType:
    summary = f"A tensor of {kind}, from data or from sizes. It also works in `isinstance`."
    return TensorType(name, (), {"dtype": kind, "__doc__": summary})


FloatTensor = _class_for("FloatTensor", dtypes.float32)
DoubleTensor = _class_for("DoubleTensor", dtypes.float64)
LongTensor = IntTensor = _class_for("LongTensor", dtypes.int64)
ByteTensor = _class_for("ByteTensor", dtypes.uint8)
BoolTensor = _class_for("BoolTensor", dtypes.bool_)

dtype, iinfo = np.dtype, np.iinfo


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, given a class such as `FloatTensor` or its name."""
    dtypes.set_default_dtype(Tensor().type(t).dtype)


def promote_types(type1: Any, type2: Any) -> np.dtype[Any]:
    """The type of a sum of tensors of these two types. A float's type wins over an integer's."""
    return (Tensor().to(type1) + Tensor().to(type2)).dtype


def finfo(type: Any = None) -> SimpleNamespace:
    """The limits of a type of float: `eps`, `min`, `max`, `tiny` and others, as Python numbers."""
    info = np.finfo(dtypes.get_default_dtype() if type is None else dtypes.to_dtype(type))
    limits = ("eps", "max", "min", "resolution", "smallest_normal", "tiny")
    return SimpleNamespace(bits=info.bits, **{name: float(getattr(info, name)) for name in limits})
