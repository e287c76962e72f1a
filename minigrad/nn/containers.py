"""Modules that hold a row of other modules."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from minigrad.nn.module import Module

__all__ = ["ModuleList", "Sequential"]


class _Row(Module):
    """The modules are attributes, named "0", "1" and so on unless they came with names."""

    _names: tuple[str, ...] = ()

    def add_module(self, name: str, module: Any) -> None:
        if not isinstance(module, Module):
            raise TypeError(
                f"{type(self).__name__} holds modules, not {module!r}. "
                "Write nn.ReLU() for nn.ReLU, and Sequential(*layers) for a list."
            )
        setattr(self, name, module)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Module) and name not in self._names:
            self._names = (*self._names, name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._names = tuple(other for other in self._names if other != name)
        super().__delattr__(name)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        index = len(self)
        while str(index) in self._names:  # a slice keeps the names that its modules had
            index += 1
        self.add_module(str(index), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__dict__.__getitem__, self._names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._part({name: vars(self)[name] for name in self._names[index]})
        return vars(self)[self._names[operator.index(index)]]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._names[index], module)

    def _part(self, modules: dict[str, Module]) -> Module:
        raise NotImplementedError


class ModuleList(_Row):
    """A list of modules. A plain list works too, but PyTorch needs this one."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())

    def _part(self, modules: dict[str, Module]) -> Module:
        return ModuleList(modules.values())


class Sequential(_Row):
    """Runs modules one after the other. A dict gives them names."""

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
