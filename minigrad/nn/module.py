"""`Module`, the base of layers and models, and `Parameter`."""

from __future__ import annotations

import dataclasses
import reprlib
import textwrap
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, TypeAlias

from minigrad.engine.node import current_notes
from minigrad.ops.dtypes import float32, float64, to_dtype
from minigrad.tensors.core import Parameter, Tensor, as_tensor
from minigrad.tensors.updates import assign_all, zero_grads

__all__ = ["Module", "Parameter"]

Scope: TypeAlias = "tuple[Scope, int, type] | None"
"""A node's "scope" note: the call that a module was called in, and that module's `id` and class."""


class KeyMismatch(NamedTuple):
    """The names that `load_state_dict` could not pair."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Member(NamedTuple):
    """A module, parameter or buffer, as found in another module."""

    name: str
    item: Any
    loose: bool  # it sits in a plain container, where PyTorch would miss it
    saved: bool = True


def _unpack(name: str, item: Any, path: tuple[int, ...] = ()) -> Iterator[Member]:
    """The modules and parameters in one attribute, at any depth of plain containers."""
    contents: Iterable[tuple[Any, Any]]
    if isinstance(item, Module | Parameter):
        yield Member(name, item, loose=bool(path))
        return
    if isinstance(item, list | tuple | deque | set | frozenset):
        contents = enumerate(item)
    elif isinstance(item, Mapping):
        contents = item.items()
    elif isinstance(item, SimpleNamespace):
        contents = vars(item).items()
    elif dataclasses.is_dataclass(type(item)):
        contents = [(f.name, getattr(item, f.name, None)) for f in dataclasses.fields(item)]
    else:
        return
    for key, part in () if id(item) in path else contents:
        for member in _unpack(f"{name}.{key}", part, (*path, id(item))):
            if isinstance(item, set | frozenset):
                raise TypeError(f"{name} is a set, which has no order to save by: use a list")
            yield member


class Module:
    """A piece of a model. Give it layers and parameters as attributes, and a `forward` method."""

    training = True
    _buffers: Mapping[str, bool] = {}  # whether each is saved
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = current_notes.get()
        try:
            current_notes.set({**outer, "scope": (outer.get("scope"), id(self), type(self))})
            return self.forward(*args, **kwargs)
        finally:
            current_notes.set(outer)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name} is a parameter, and would no longer be trained or saved. Assign an "
                f"nn.Parameter, or write {name}.copy_(...) under no_grad."
            )
        if name in self._buffers and not isinstance(value, Tensor | None):
            raise TypeError(f"the buffer {name} must be a tensor: wrap it in tensor(...)")
        super().__setattr__(name, value)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is saved with the module, if `persistent`, but not trained."""
        self._buffers = {**self._buffers, name: persistent}
        setattr(self, name, tensor.detach() if isinstance(tensor, Parameter) else tensor)

    def add_module(self, name: str, module: Module | Parameter | None) -> None:
        """Set an attribute whose name is a string."""
        if not isinstance(module, Module | Parameter | None):
            raise TypeError(f"{name} must be a module or an nn.Parameter, not {module!r}")
        setattr(self, name, module)

    register_parameter = add_module

    def _own(self) -> list[Member]:
        """Parameters, then buffers, then modules: PyTorch's order."""
        found = [member for item in vars(self).items() for member in _unpack(*item)]
        buffers = [Member(n, vars(self).get(n), False, saved) for n, saved in self._buffers.items()]
        return [
            *[member for member in found if isinstance(member.item, Parameter)],
            *[member for member in buffers if type(member.item) is Tensor],
            *[member for member in found if isinstance(member.item, Module)],
        ]

    def _descend(self, prefix: str, loose: bool, path: tuple[int, ...]) -> Iterator[Member]:
        for member in self._own():
            if id(member.item) not in path:  # a module may refer back to its parent
                member = member._replace(name=prefix + member.name, loose=loose or member.loose)
                yield member
                if isinstance(item := member.item, Module):
                    yield from item._descend(f"{member.name}.", member.loose, (*path, id(item)))

    def _members(self) -> list[Member]:
        """Everything inside, under each of its names. A plain container adds no second name."""
        members = list(self._descend("", False, (id(self),)))
        firm = {id(member.item) for member in members if not member.loose}
        return [member for member in members if not member.loose or id(member.item) not in firm]

    def _named(self, wanted: Callable[[Member], bool]) -> Iterator[tuple[str, Any]]:
        first: dict[int, tuple[str, Any]] = {}
        for member in filter(wanted, self._members()):
            first.setdefault(id(member.item), (member.name, member.item))
        return iter(first.values())

    def named_parameters(self) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, with its dotted name."""
        return self._named(lambda member: isinstance(member.item, Parameter))

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, with its dotted name."""
        return self._named(lambda member: type(member.item) is Tensor)

    def named_modules(self) -> Iterator[tuple[str, Module]]:
        """This module and each one inside it, with its dotted name."""
        yield "", self
        yield from self._named(lambda member: isinstance(member.item, Module))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        own = {member.name for member in self._own()}
        return self._named(lambda member: isinstance(member.item, Module) and member.name in own)

    def parameters(self) -> Iterator[Parameter]:
        """Each parameter once, also those in plain lists and dicts."""
        return (item for _, item in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        """Each buffer once."""
        return (item for _, item in self.named_buffers())

    def modules(self) -> Iterator[Module]:
        """This module and each one inside it."""
        return (item for _, item in self.named_modules())

    def children(self) -> Iterator[Module]:
        """The modules directly inside this one."""
        return (item for _, item in self.named_children())

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on each module inside this one, then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set training mode throughout, as dropout and batch norm heed it."""
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Leave training mode."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients."""
        zero_grads(self.parameters(), set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def _state(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for name, item, _, saved in self._members():
            if saved and isinstance(item, Tensor) and state.setdefault(name, item) is not item:
                raise ValueError(f"two tensors are both named {name!r}: rename one")
        return state

    def state_dict(self) -> dict[str, Tensor]:
        """Parameters and buffers by name. They share the model's entries, as in PyTorch."""
        return {name: tensor.detach() for name, tensor in self._state().items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> KeyMismatch:
        """Copy in all of a state dict, or else raise and change nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError("load_state_dict takes a dict of tensors, such as load(path) returns")
        own = self._state()
        given = {name: as_tensor(value) for name, value in state_dict.items() if name in own}
        covered = {id(own[name]) for name in given}  # one name will do for tied weights
        mismatch = KeyMismatch(
            [name for name, tensor in own.items() if id(tensor) not in covered],
            [name for name in state_dict if name not in own],
        )
        faults = [
            f"{name} has shape {value.shape}, but the model's has {own[name].shape}"
            for name, value in given.items()
            if value.shape != own[name].shape
        ]
        if strict:
            faults += [f"{name} is missing" for name in mismatch.missing_keys]
            faults += [f"{name} is not in the model" for name in mismatch.unexpected_keys]
        if faults:
            raise RuntimeError(
                f"the state dict does not fit this {type(self).__name__}, so nothing was loaded: "
                f"{'; '.join(faults)}. Build the model as it was when saved."
            )
        assign_all([(own[name], value) for name, value in given.items()])
        return mismatch

    def to(self, dtype: Any) -> Self:
        """Convert the float parameters and buffers in place."""
        if (dtype := to_dtype(dtype)).kind != "f":
            raise TypeError(f"a module's parameters are float32 or float64, not {dtype}")
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.dtype.kind == "f" and tensor.dtype != dtype:
                grad = tensor.grad
                tensor.data = tensor.detach().to(dtype)
                tensor.grad = grad
        return self

    def float(self) -> Self:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return self.to(float64)

    def extra_repr(self) -> str:
        """The settings to show when the module is printed."""
        return ""

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        lines = [f"({m.name}): {m.item!r}" for m in self._own() if isinstance(m.item, Module)]
        inside = self.extra_repr()
        if lines:
            inside = "\n" + textwrap.indent("\n".join(filter(None, [inside, *lines])), "  ") + "\n"
        return f"{type(self).__name__}({inside})"


class Configured(Module):
    """A built-in module, which prints the plain settings that it holds."""

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, int | float | str | tuple)
            and name != "training"
            and (name != "inplace" or value)
        )
