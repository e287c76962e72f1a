"""The error for a name that PyTorch may have, and minigrad does not."""

import os
from collections.abc import Callable
from inspect import getattr_static
from typing import NoReturn


def lacks(owner: str, name: str, advice: str = "") -> AttributeError:
    """The error for `owner.name`."""
    advice = advice or (
        "Compose it from the names in docs/reference.md, write it as an autograd.Function, or "
        "move to PyTorch: the same code and weights work there."
    )
    return AttributeError(f"minigrad lacks {owner}.{name}. {advice}")


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`: write `__getattr__ = missing_from(__name__)`."""

    def __getattr__(name: str) -> NoReturn:
        raise lacks(module.removeprefix("minigrad."), name)

    return __getattr__


class _Refusal:
    """Stands for a method that stays out. A parameter may still get an attribute of that name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: type) -> NoReturn:
        raise lacks("Tensor", self.name)


class Lacking:
    """PyTorch's other tensor methods. missing.txt lists them: a `__getattr__` would slow ops."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        found = {name: getattr_static(self, name) for name in super().__dir__()}
        return [name for name, item in found.items() if not isinstance(item, _Refusal)]


with open(os.path.join(os.path.dirname(__file__), "missing.txt"), encoding="utf-8") as _file:
    for _name in _file.read().split():
        setattr(Lacking, _name, _Refusal(_name))
