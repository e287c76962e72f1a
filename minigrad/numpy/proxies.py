"""Objects that pass for a function, a module or a class in all ways but `is`."""

import builtins
from collections.abc import Callable
from typing import Any


class Proxy:
    """It stands for `__wrapped__`, and leaves the work to `how`."""

    __wrapped__: Any
    how: Callable[..., Any]


def original(x: Any) -> Any:
    """What a proxy stands for. Anything else stands for itself."""
    found = x.__wrapped__ if issubclass(type(x), Proxy) else None
    return x if found is None else found


class Function(Proxy):
    """It equals the original, so that a table of functions still finds it."""

    def __init__(self, function: Any, how: Callable[..., Any]) -> None:
        self.__wrapped__, self.how = function, how

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.how(*args, **kwargs)

    __getitem__ = __call__  # which is how `np.r_` is called

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return bool(original(other) == self.__wrapped__)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> Any:
        return original, (self.__wrapped__,)


class Module(Proxy):
    """Each attribute is `how(value, name)` of the original's."""

    def __init__(self, module: Any, how: Callable[[Any, str], Any]) -> None:
        object.__setattr__(self, "parts", (module, how))

    def __getattribute__(self, name: str) -> Any:
        module, how = object.__getattribute__(self, "parts")
        return module if name == "__wrapped__" else how(getattr(module, name), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)


class Class(Proxy, type):
    """The type of a proxy for a class."""

    def __new__(cls, name: str, bases: Any, members: dict[str, Any]) -> Any:
        if "__wrapped__" not in members:  # a subclass that the user defines
            return type(name, tuple(map(original, bases)), members)
        return type.__new__(cls, name, bases, members)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.how(*args, **kwargs)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, cls.__wrapped__)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__wrapped__)

    def __getitem__(cls, item: Any) -> Any:
        return cls.__wrapped__[item]

    __eq__, __hash__ = Function.__eq__, Function.__hash__


def hides_builtin(name: Any, value: Any) -> bool:
    """Whether a variable is there only to put a proxy in front of a builtin."""
    return type(value) in (Class, Function) and vars(builtins).get(name) is value.__wrapped__
