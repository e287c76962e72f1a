"""The base of modules that only hold the settings of a function in `nn.functional`."""

import inspect
from collections.abc import Callable
from typing import Any

from minigrad.nn.module import Configured
from minigrad.tensors import Tensor, Value

_NOT_SETTINGS = ("self", "input", "target", "training", "dtype", "legacy")


class Stateless(Configured):
    """`class ELU(Stateless, function=F.elu)` takes the arguments that follow the input of `F.elu`.

    It keeps each as an attribute, and passes on their present values at every call. A stub file
    beside each such class declares the same signature to editors, and a test compares the two.
    """

    _function: Callable[..., Tensor]
    _signature: inspect.Signature
    _settings: tuple[str, ...]

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        super().__init_subclass__()
        if function is not None:
            taken = inspect.signature(function).parameters.values()
            cls._signature = inspect.Signature([p for p in taken if p.name not in _NOT_SETTINGS])
            cls._function, cls._settings = staticmethod(function), tuple(cls._signature.parameters)
        # `help` shows this. A user's subclass keeps the signature of its own `__init__`.
        cls.__signature__ = function and cls._signature  # type: ignore[attr-defined]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            given = self._signature.bind(*args, **kwargs)
            tensors = [k for k, x in given.arguments.items() if isinstance(x, Tensor) and x.ndim]
            if not all("weight" in name for name in tensors):
                raise TypeError("got a tensor as a setting")
        except TypeError as error:
            name, settings = type(self).__name__, ", ".join(f"{x}=" for x in self._settings)
            raise TypeError(
                f"{name}: {error}. It takes {settings or 'no settings'}. Build the module first, "
                f"and then call it on tensors: {name}()(...)."
            ) from None
        given.apply_defaults()
        vars(self).update(given.arguments)

    def forward(self, input: Value) -> Tensor:
        return self._function(input, **{name: getattr(self, name) for name in self._settings})
