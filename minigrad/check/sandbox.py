"""Run a function on other values of its tensors, and leave no trace of it."""

import gc
import random
from collections.abc import Iterable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Self

import numpy as np

from minigrad.check.subject import Array
from minigrad.core.graph import leaf
from minigrad.core.random import generator
from minigrad.core.tensors import Tensor
from minigrad.nn.module import Module


def reachable(*roots: object) -> list[Any]:
    """The tensors and modules that `roots` hold, or name as variables, at any depth."""
    seen: dict[int, Any] = {}
    todo = list(roots)
    while todo:
        item = todo.pop()
        # Beyond a class, a Python module or a frame lies the whole program.
        if id(item) in seen or issubclass(type(item), type | ModuleType | FrameType):
            continue
        seen[id(item)] = item
        if type(item) is FunctionType:
            todo += [item.__closure__, item.__defaults__, item.__kwdefaults__]
            todo += map(item.__globals__.get, names_in(item.__code__))
        elif not issubclass(type(item), Tensor):
            todo += gc.get_referents(item)
    return [item for item in seen.values() if issubclass(type(item), Tensor | Module)]


def names_in(code: CodeType) -> list[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def contents(tensor: Tensor) -> tuple[Any, ...]:
    return tensor._value, tensor._node, tensor._alias, tensor._grad


def refill(tensor: Tensor, parts: tuple[Any, ...]) -> None:
    tensor._value, tensor._node, tensor._alias, tensor._grad = parts


class Sandbox:
    """Inside it, tensors hold float64 stand-ins that share no memory with their real contents."""

    def __init__(self, found: list[Any]) -> None:
        tensors = {id(item): item for item in found if isinstance(item, Tensor)}
        self.stand_ins, self.views = [], []
        for tensor in tensors.values():
            value, base, alias = tensor._read(), tensor._base(), tensor._alias
            wide = value.astype(float, copy=False) if value.dtype.kind == "f" else value
            self.stand_ins.append((tensor, (wide, tensor._node, None, None)))
            if alias and alias.follows and base is not tensor and id(base) in tensors:
                self.views.append((tensor, base, alias.steps(alias.anchor)))
        self.originals = [(tensor, contents(tensor)) for tensor in tensors.values()]
        self.modules = [(vars(m), vars(m).copy()) for m in found if isinstance(m, Module)]
        self.random_state = generator().bit_generator.state

    def __enter__(self) -> Self:
        # These are put back only at the end, so that a function which uses them shows as random.
        self.other_states = random.getstate(), np.random.get_state(legacy=False)
        return self

    def __exit__(self, *exception: object) -> None:
        self.rewind(self.originals)
        random.setstate(self.other_states[0])
        np.random.set_state(self.other_states[1])

    def rewind(self, tensors: list[tuple[Tensor, tuple[Any, ...]]]) -> None:
        generator().bit_generator.state = self.random_state
        for tensor, parts in tensors:
            refill(tensor, parts)
        for attributes, saved in self.modules:
            attributes.clear()
            attributes.update(saved)

    def load(self, targets: Iterable[Tensor], arrays: Iterable[Array]) -> None:
        """Start afresh, with the same dropout masks and buffers, and `arrays` in the `targets`."""
        self.rewind(self.stand_ins)
        loaded = set()
        for tensor, array in zip(targets, arrays):
            refill(tensor, (array[()], leaf(tensor, True), None, None))
            loaded.add(id(tensor))
        # A view taken beforehand, such as a tied weight `w.T`, must move with its base.
        for view, source, steps in self.views:
            if id(view) not in loaded:
                for op, args in steps:
                    source = source._view(op, **args)
                refill(view, contents(source))  # type: ignore[arg-type]
