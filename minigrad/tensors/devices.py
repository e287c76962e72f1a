"""The CPU as the only device, so that programs which name one run as they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine.forward import TensorBase
from minigrad.ops.dtypes import get_default_dtype, to_dtype

__all__ = ["device"]


@dataclass(unsafe_hash=True)
class device:
    """A device such as `device("cpu")`. Others can be named, but putting a tensor there raises."""

    type: str
    index: int | None

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else str(type)
        self.type, _, number = text.partition(":")
        self.index = int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}{'' if self.index is None else f', index={self.index}'})"


CPU = device("cpu")


def check_device(wanted: Any) -> None:
    """Raise unless `wanted` is the CPU or None."""
    if wanted is not None and device(wanted).type != "cpu":
        raise RuntimeError(
            f"minigrad runs on the CPU alone, so there is no device {str(device(wanted))!r}. "
            'Use "cpu". For a GPU, move to PyTorch: the same code and weights work there.'
        )


def factory_dtype(device: Any = None, dtype: Any = None) -> np.dtype[Any]:
    """The type for a new tensor or layer, once its `device=` and `dtype=` have been checked."""
    check_device(device)
    return get_default_dtype() if dtype is None else to_dtype(dtype)


def target_dtype(
    *targets: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False
) -> np.dtype[Any] | None:
    """The type that the arguments of a `to` method ask for, or None if they name only the CPU."""
    check_device(device)
    for target in targets:
        if isinstance(target, str | type(CPU)) or type(target) is int:
            check_device(target)
        elif target is not None and type(target) is not bool:  # a bool is `non_blocking`
            dtype = target._value.dtype if isinstance(target, TensorBase) else target
    return None if dtype is None else to_dtype(dtype)
