"""The base of modules that only hold the settings of a function in `nn.functional`."""

import inspect
from collections.abc import Callable
from typing import Any

from minigrad.nn.module import Configured
from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor

_NOT_SETTINGS = ("self", "input", "target", "training", "dtype", "old_flags")


class Stateless(Configured):
    """`class ELU(Stateless, function=F.elu)` takes the arguments that follow the input of `F.elu`.

    It keeps each as an attribute, and passes on their present values at every call.
    """

    _function: Callable[..., Tensor]
    _signature: inspect.Signature
    _settings: tuple[str, ...]

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        if function is not None:
            taken = inspect.signature(function).parameters.values()
            cls._signature = inspect.Signature([p for p in taken if p.name not in _NOT_SETTINGS])
            cls._function, cls._settings = staticmethod(function), tuple(cls._signature.parameters)
        # `help` shows this. A user's subclass keeps the signature of its own `__init__`.
        cls.__signature__ = function and cls._signature  # type: ignore[attr-defined]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            given = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(f"{name}=" for name in self._settings) or "no settings"
            raise TypeError(f"{type(self).__name__}: {error}. It takes {names}.") from None
        given.apply_defaults()
        vars(self).update(given.arguments)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings}

    def forward(self, input: Value) -> Tensor:
        return self._function(input, **self._arguments())
