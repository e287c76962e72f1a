"""PyTorch calls some methods of a subclass that minigrad does not. Defining one raises."""

from typing import Any


def refuse_overrides(cls: type, base: type, names: str, advice: str) -> None:
    """Raise if `cls` has its own version of one of the methods in `names`."""
    for name in names.split():
        if getattr(cls, name, None) is not getattr(base, name, None):
            raise NotImplementedError(
                f"{cls.__name__} defines {name}, which only PyTorch would call. {advice}"
            )


class Subclassable:
    """A class that lists such methods in `_not_called`. They are refused as a subclass is made."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        advice = "Override the public method that uses it, or rename it if only your code calls it."
        for base in cls.__mro__:
            refuse_overrides(cls, base, vars(base).get("_not_called", ""), advice)
