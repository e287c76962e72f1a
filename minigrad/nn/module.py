"""`Module`, the base of layers and models."""

from __future__ import annotations

import functools
import reprlib
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Number
from types import MappingProxyType
from typing import Any, NamedTuple, Self, TypeAlias

from minigrad.engine.notes import current_notes
from minigrad.nn.members import Holder, members, own_members
from minigrad.state.objects import Found
from minigrad.switch import Setting
from minigrad.tensors import Parameter, ShapeError, Tensor, as_tensor, float32, float64
from minigrad.tensors.devices import target_dtype
from minigrad.tensors.memory.drift import DRIFTED, has_drifted, is_same_memory
from minigrad.tensors.memory.updates import assign_all, zero_grads
from minigrad.tensors.methods.gradients import HookHandle
from minigrad.utils.overrides import Subclassable, refuse_overrides


class KeyMismatch(NamedTuple):
    """The names that `load_state_dict` could not pair."""

    missing_keys: list[str]
    unexpected_keys: list[str]


Hook: TypeAlias = Callable[..., Any]

_ancestors = Setting[tuple[int, ...]]("ancestors", ())


class Module(Holder, Subclassable):
    """The base class of layers and models.

    Set layers and `nn.Parameter`s as attributes in `__init__`, and compute the output in `forward`.
    Call the module itself, as `model(x)`. `parameters()` finds all that it holds, also in plain
    lists and dicts, for an optimiser to train; `state_dict()` names them, for `save`.

    >>> class Net(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.hidden, self.out = nn.Linear(2, 8), nn.Linear(8, 1)
    ...     def forward(self, x):
    ...         return self.out(self.hidden(x).relu())
    >>> model = Net()
    >>> model(mg.ones(5, 2)).shape
    (5, 1)
    >>> [name for name, _ in model.named_parameters()]
    ['hidden.weight', 'hidden.bias', 'out.weight', 'out.bias']
    """

    training = True
    _not_called = "_call_impl _wrapped_call_impl _named_members named_modules register_parameter"
    _forward_pre_hooks: Mapping[object, Hook] = {}
    _forward_hooks: Mapping[object, Hook] = {}

    def _no_forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the module's output. Define it in your subclass, and call it as `module(x)`."""
        raise NotImplementedError(
            f"{type(self).__name__} has no method forward. Check its spelling and indentation. "
            "To run a list of layers, loop over it or use nn.Sequential."
        )

    forward: Callable[..., Any] = _no_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = current_notes.get()
        try:
            # A scope holds the call that this one was made in, and this module's `id` and class.
            current_notes.set({**outer, "scope": (outer.get("scope"), id(self), type(self))})
            for hook in [*self._forward_pre_hooks.values()]:  # A hook may remove itself.
                if (new := hook(self, args)) is not None:
                    args = new if isinstance(new, tuple) else (new,)
            out = self.forward(*args, **kwargs)
            for hook in [*self._forward_hooks.values()]:
                if (new := hook(self, args, out)) is not None:
                    out = new
            return out
        except Exception as error:
            vars(error).setdefault("_module", self)  # The innermost module comes here first.
            if not outer.get("scope"):
                self._name_in_error(vars(error).pop("_module"), error)
            raise
        finally:
            current_notes.set(outer)

    def _name_in_error(self, module: Module, error: Exception) -> None:
        """Say in which module of this model an error arose. A user's own message is left alone."""
        where = type(module).__name__
        if name := next((name for name, x in self.named_modules() if x is module), ""):
            where = f"layer {name!r} ({where}) of {type(self).__name__}"
        if isinstance(error, ShapeError):
            error.args = (f"in {where}: {error}",)
        else:  # `add_note` would fail on an exception that is a frozen dataclass.
            vars(error).setdefault("__notes__", []).append(f"This was raised in {where}.")

    def _register_hook(self, kind: str, hook: Hook) -> HookHandle:
        hooks, key = vars(self).setdefault(kind, {}), object()
        hooks[key] = functools.partial(hook)  # A module as a hook must not become a child.
        return HookHandle(functools.partial(hooks.pop, key, None))

    def register_forward_pre_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(module, args)` before each call. It may return other arguments."""
        return self._register_hook("_forward_pre_hooks", hook)

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        """Call `hook(module, args, output)` after each call. It may return another output."""
        return self._register_hook("_forward_hooks", hook)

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

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter whose name is a string."""
        self.add_module(name, param)

    def _named(self, kind: type, prefix: str, recurse: bool) -> Iterator[tuple[str, Any]]:
        first: dict[int, tuple[str, Any]] = {}
        for name, (item, _, holder) in members(self):
            wanted = type(item) is Tensor if kind is Tensor else isinstance(item, kind)
            if wanted and (recurse or (holder and holder.item is self)):
                first.setdefault(id(item), (f"{prefix}.{name}" if prefix else name, item))
        return iter(first.values())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, with its dotted name."""
        return self._named(Parameter, prefix, recurse)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, with its dotted name."""
        return self._named(Tensor, prefix, recurse)

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """This module and each one inside it, with its dotted name."""
        yield prefix, self
        yield from self._named(Module, prefix, recurse=True)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        return self._named(Module, "", recurse=False)

    @property
    def _modules(self) -> Mapping[str, Module]:
        """The children by name, repeated ones too. PyTorch programs loop over this."""
        return MappingProxyType({n: x for n, x in own_members(self) if isinstance(x, Module)})

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once, also those in plain lists and dicts."""
        return (item for _, item in self.named_parameters("", recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (item for _, item in self.named_buffers("", recurse))

    def modules(self) -> Iterator[Module]:
        """This module and each one inside it."""
        return (item for _, item in self.named_modules())

    def children(self) -> Iterator[Module]:
        """The modules directly inside this one."""
        return (item for _, item in self.named_children())

    def _visit_children(self, visit: Callable[[Module], object]) -> None:
        """Go one level down, but not back up by way of a child that holds its parent."""
        path = (*_ancestors.get(), id(self))
        for child in self.children():
            if id(child) not in path:
                _ancestors.run(path, visit, child)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on each module inside this one, then on this one."""
        self._visit_children(lambda child: child.apply(fn))
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set training mode throughout. Dropout and batch norm depend on it."""
        if isinstance(mode, Iterable):
            raise TypeError("train(mode) only sets the mode: to fit a model, write a training loop")
        self.training = mode
        self._visit_children(lambda child: child.train(mode))
        return self

    def eval(self) -> Self:
        """Leave training mode."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients."""
        zero_grads(self.parameters(), set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def _state(self, hook: str, extra: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The saved tensors, and the `extra` method of each module that has one, by key."""
        tensors: dict[str, Tensor] = {}
        methods, advice = {}, "Use get_extra_state and set_extra_state, or edit the state dict."
        for name, (item, key, holder) in [("", Found(self)), *members(self)]:
            if isinstance(item, Module):
                refuse_overrides(type(item), Module, hook + " state_dict" * bool(holder), advice)
                if hasattr(type(item), extra):
                    methods[f"{name}._extra_state".removeprefix(".")] = getattr(item, extra)
            elif holder and (isinstance(item, Parameter) or holder.item._buffers.get(key, True)):
                if tensors.get(name, item) is not item:
                    raise ValueError(f"two tensors are both named {name!r}: rename one")
                tensors[name] = item
        return tensors, methods

    def state_dict(self) -> dict[str, Any]:
        """Parameters and buffers by name. They share the model's memory, as in PyTorch.

        A module that defines `get_extra_state()` adds its result under the key "_extra_state",
        and `load_state_dict` passes that to its `set_extra_state(state)`.
        """
        tensors, getters = self._state("_save_to_state_dict", "get_extra_state")
        extras = {name: get() for name, get in getters.items()}
        return {name: tensor._watched() for name, tensor in tensors.items()} | extras

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> KeyMismatch:
        """Copy in all of a state dict. If it does not fit, raise and change nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError("load_state_dict takes a dict of tensors, such as load(path) returns")
        own, setters = self._state("_load_from_state_dict", "set_extra_state")
        given = {key: as_tensor(x, own[key].dtype) for key, x in state_dict.items() if key in own}
        covered = {id(own[key]) for key in given}  # One name is enough for tied weights.
        missing = [key for key in own if id(own[key]) not in covered]
        missing += [key for key in setters if key not in state_dict]
        unexpected = [key for key in state_dict if key not in own and key not in setters]
        shapes = [(key, x.shape, own[key].shape) for key, x in given.items()]
        faults = [f"{key} has shape {a}, but the model's has {b}" for key, a, b in shapes if a != b]
        if strict:
            faults += [f"{key} is missing" for key in missing]
            faults += [f"{key} is not in the model" for key in unexpected]
        if faults:
            raise RuntimeError(
                f"the state dict does not fit this {type(self).__name__}, so nothing was loaded: "
                f"{'; '.join(faults)}. Build the model as it was when saved."
            )
        is_itself = given and all(is_same_memory(state_dict[key], own[key]) for key in given)
        if is_itself or has_drifted(state_dict.values()):
            raise RuntimeError(f"nothing can be restored: {DRIFTED}")
        pairs = [(own[key], x) for key, x in given.items() if not own[key].equal(x)]
        assign_all([(tensor, tensor) for tensor, _ in pairs])  # It raises if one is read-only.
        assign_all(pairs)
        for key in filter(state_dict.__contains__, setters):
            setters[key](state_dict[key])
        return KeyMismatch(missing, unexpected)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert the float parameters and buffers in place. The only device is the CPU."""
        if (dtype := target_dtype(*args, **kwargs)) is None:
            return self
        if dtype.kind != "f":
            raise TypeError(f"a module's parameters are float32 or float64, not {dtype}")
        for module in self.modules():
            refuse_overrides(type(module), Module, "_apply", "Register its tensors as buffers.")
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.dtype.kind == "f" and tensor.dtype != dtype:
                grad = tensor.grad
                tensor.data = tensor.detach().to(dtype)
                tensor.grad = grad
        return self

    def cpu(self) -> Self:
        """This module, which is on the CPU already."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Raises, as minigrad runs on the CPU alone."""
        return self.to("cuda")

    def float(self) -> Self:
        """`to(float32)`."""
        return self.to(float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return self.to(float64)

    def extra_repr(self) -> str:
        """The settings to show when the module is printed."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        inside = self.extra_repr()
        if lines := [f"({name}): {child!r}" for name, child in self._modules.items()]:
            inside = "\n" + textwrap.indent("\n".join(filter(None, [inside, *lines])), "  ") + "\n"
        return f"{self._get_name()}({inside})"


class Configured(Module):
    """A built-in module, which prints the plain settings that it holds."""

    def extra_repr(self) -> str:
        unshown = [("training", self.training), ("inplace", False), ("padding_mode", "zeros")]
        plain = [(key, x) for key, x in vars(self).items() if isinstance(x, Number | str | tuple)]
        return ", ".join(f"{key}={x!r}" for key, x in plain if (key, x) not in unshown)
