"""The error for a method that PyTorch's tensors have, and minigrad's do not."""

import os
from inspect import getattr_static
from typing import NoReturn

from minigrad.exports import ADVICE

_HINTS = {"astype": "Write x.to(dtype), or x.double() and so on.", "copy": "Write x.clone()."}


class _Refusal:
    """Stands for a method that stays out. A parameter may still get an attribute of that name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: type) -> NoReturn:
        raise AttributeError(f"minigrad lacks Tensor.{self.name}. {_HINTS.get(self.name, ADVICE)}")


class Lacking:
    """PyTorch's other tensor methods. missing.txt lists them: a `__getattr__` would slow ops."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        found = {name: getattr_static(self, name) for name in super().__dir__()}
        return [name for name, item in found.items() if not isinstance(item, _Refusal)]


with open(os.path.join(os.path.dirname(__file__), "missing.txt"), encoding="utf-8") as _file:
    for _name in [*_file.read().split(), *_HINTS]:
        setattr(Lacking, _name, _Refusal(_name))
