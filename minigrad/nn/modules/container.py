"""Modules that hold a list or a dict of other modules, or of parameters."""

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from minigrad.nn.module import Module
from minigrad.tensors import Parameter, Tensor

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Container(Module):
    """What it holds are attributes, so they are found and saved like any others."""

    _names: tuple[str, ...] = ()
    _holds: type = Module

    def add_module(self, name: str, module: Any) -> None:
        if self._holds is Parameter and type(module) is Tensor:
            module = Parameter(module)
        if not isinstance(module, self._holds):
            raise TypeError(
                f"{type(self).__name__} holds {self._holds.__name__.lower()}s, not {module!r}. "
                "Write nn.ReLU() for nn.ReLU, and Sequential(*layers) for a list."
            )
        if hasattr(type(self), name):
            raise KeyError(f"{name!r} is an attribute of {type(self).__name__}: use another name")
        setattr(self, name, module)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, self._holds) and name not in self._names:
            self._names = (*self._names, name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._names = tuple(other for other in self._names if other != name)
        super().__delattr__(name)

    def __len__(self) -> int:
        return len(self._names)


class _List(_Container):
    """The entries are named "0", "1" and so on, unless they came with names."""

    def append(self, module: Any) -> Self:
        """Add an entry at the end."""
        index = len(self)
        while str(index) in self._names:  # a slice keeps the names that its modules had
            index += 1
        self.add_module(str(index), module)
        return self

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add several entries at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def __iter__(self) -> Iterator[Any]:
        return map(self.__dict__.__getitem__, self._names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._part({name: vars(self)[name] for name in self._names[index]})
        return vars(self)[self._names[operator.index(index)]]

    def __setitem__(self, index: int, module: Any) -> None:
        self.add_module(self._names[index], module)

    def _part(self, modules: dict[str, Module]) -> Module:
        return type(self)().extend(modules.values())


class ModuleList(_List):
    """A list of modules, for a `forward` of your own to loop over.

    A plain list works too, but PyTorch needs this one.

    >>> layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(3)])
    >>> x = mg.ones(2, 4)
    >>> for layer in layers:
    ...     x = x + layer(x).relu()
    >>> len(list(layers.parameters()))
    6
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())


class ParameterList(_List):
    """A list of parameters. A plain tensor that is added becomes one.

    >>> list(nn.ParameterList([mg.zeros(2), mg.ones(3)]).state_dict())
    ['0', '1']
    """

    _holds = Parameter

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(values or ())


class _Dict(_Container, MutableMapping[str, Any]):
    __eq__, __hash__ = object.__eq__, object.__hash__  # as a module, not by its contents
    __setitem__, __delitem__ = _Container.add_module, _Container.__delattr__

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return vars(self)[name]


class ModuleDict(_Dict):
    """A dict of modules, made from a dict or from pairs of a name and a module.

    A plain dict works too, but PyTorch needs this one.

    >>> heads = nn.ModuleDict({"policy": nn.Linear(4, 2), "value": nn.Linear(4, 1)})
    >>> heads["value"](mg.ones(5, 4)).shape
    (5, 1)
    """

    def __init__(self, modules: Any = None) -> None:
        self.update(modules or ())


class ParameterDict(_Dict):
    """A dict of parameters. As in PyTorch, it takes those of a plain dict in sorted order.

    >>> list(nn.ParameterDict({"slope": mg.ones(1), "offset": mg.zeros(1)}))
    ['offset', 'slope']
    """

    _holds = Parameter

    def __init__(self, parameters: Any = None) -> None:
        self.update(sorted(parameters.items()) if type(parameters) is dict else parameters or ())


class Sequential(_List):
    """Runs modules one after the other, each on the output of the one before.

    Args:
        modules: The modules, which are named "0", "1" and so on; or one dict, which names them.

    >>> model = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 3))
    >>> model(mg.ones(5, 2)).shape
    (5, 3)
    >>> model[-1]
    Linear(in_features=8, out_features=3, bias=True)
    """

    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input

    def _part(self, modules: dict[str, Module]) -> Module:
        return Sequential(modules)
