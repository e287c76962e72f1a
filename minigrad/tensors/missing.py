"""The error for a name that PyTorch may have, and minigrad does not."""

from collections.abc import Callable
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
