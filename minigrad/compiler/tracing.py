"""A trial run of a function, which notes all that it computes and changes, and is then undone."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.code import Code
from minigrad.compiler.effects import Effects
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.externals import External
from minigrad.compiler.numbers import NUMBERS, Number
from minigrad.compiler.reach import Reach
from minigrad.compiler.state import State, has_same_items
from minigrad.compiler.tape import Tape
from minigrad.compiler.watching import Watcher
from minigrad.engine.mode import grad_mode
from minigrad.nn.module import Module
from minigrad.arrays import Array, NDArray
from minigrad.ops.dtypes import DTYPES, get_default_dtype
from minigrad.ops.op import observer
from minigrad.tensors.core import Parameter, Tensor, wrap
from minigrad.tensors.random import generator

# The stand-ins for NumPy's arrays are new objects, which never warn.
_UNLIKE_OURS = ("errstate", "is")


class Trace:
    """After `run`, the guards that the run rested on are in `code`, and its ops are on `tape`."""

    def __init__(self, changing: set[Any], integers: dict[str, int | None]) -> None:
        """`integers` has those among earlier calls' arguments, with None for any that varied.

        For a dataclass it has the `id` of the first one that was passed.
        """
        self.code, self.integers = Code(), integers
        self.state = State(self.code, changing, self._bind_variable)
        self.reach = Reach(self.state, self._adopt)
        self.watcher = Watcher(self.reach)
        self.tape = Tape(lambda: self.watcher.line)
        self.externals: dict[int, External] = {}
        self.numbers: list[tuple[Number, str]] = []  # each with the variable that holds it
        self.arrays: list[tuple[Array, External]] = []  # the stand-ins for NumPy's
        self.copies: list[tuple[Any, Any]] = []  # of the lists and dicts among the arguments
        self.nests: list[tuple[Any, Any, str]] = []  # each with the trace's twin and its variable

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Effects:
        """Call the function, and leave everything as it was."""
        for getter in grad_mode.get, get_default_dtype:
            self.code.require(f"{self.code.call(getter)} is {self.code.name(getter())}")
        try:
            return observer.run(self.tape, self._call, function, args, kwargs)
        except Untraceable as reason:
            reason.line = reason.line or self.watcher.line
            raise
        finally:
            self.state.restore()
            for external in self.externals.values():
                external.restore()
            for rng, state in self.tape.generators.items():
                rng.bit_generator.state = state

    def _call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Effects:
        mode, outside = grad_mode.get(), "Do that outside the function."
        self.reach.visit(function, "the function")
        args, kwargs = self._bind_items("args", args), self._bind_items("kwargs", kwargs)
        with self.watcher:
            result = function(*args, **kwargs)
        if self.watcher.raised_at or self.tape.unfinished:
            raise Untraceable("it catches an error", outside, self.watcher.raised_at)
        if grad_mode.get() is not mode:
            raise Untraceable("it leaves grad mode switched", outside)
        if any(id(g) not in self.reach.seen and g is not generator() for g in self.tape.generators):
            raise Untraceable("it makes a Generator", outside)
        if not all(has_same_items(*pair) for pair in self.copies):
            raise Untraceable("it changes a list or a dict that it was given", outside)
        if self.arrays and (names := [n for n in _UNLIKE_OURS if (n, False) in self.reach.used]):
            raise Untraceable(f"it uses `{names[0]}` on NumPy arrays", outside)
        if self.arrays and "raise" in np.geterr().values():
            raise Untraceable("NumPy is set to raise at floating-point errors", "Pass it tensors.")
        named = {slot.name for slot in self.state.slots.values()}
        if self.numbers and "type" in named and not named.isdisjoint(["int", "float"]):
            raise Untraceable("it may ask for the `type` of a number", "Use isinstance.")
        if any(external.storage.version for _, external in self.arrays):
            raise Untraceable("it writes to a NumPy array that it was given", "Pass a tensor.")
        effects = Effects(self, result)
        for owner in [slot.owner for slot in effects.stores]:
            for nest, _, variable in self.nests:
                if nest is owner:  # the trace read a twin, in which that change did not show
                    raise Untraceable("it changes a list or a dict that it was given", outside)
                if type(nest) is type(owner):
                    self.code.require(f"{variable} is not {self.code.name(owner)}")
        return effects

    def _bind(self, source: str, value: Any) -> Any:
        """Add guards on an argument, and return what the trace is to get for it."""
        kind = type(value)
        if kind in (int, np.int64) and self.integers.setdefault(source, value) != value:
            self.integers[source] = None
        is_number = kind in NUMBERS and self.integers.get(source) is None
        # A dataclass may be a batch or a trainer, and it is a batch that gets replaced.
        if _is_record(value) and self.integers.setdefault(source, id(value)) != id(value):
            return self._bind_variable(source, value)
        if is_number or _is_nest(value) or issubclass(kind, Tensor | NDArray | np.ndarray):
            return self._bind_variable(source, value)
        self.code.require_same(source, value)
        self.reach.visit(value, "an argument")
        return value

    def _bind_variable(self, source: str, value: Any) -> Any:
        """The same, where only the form of the value is guarded."""
        code, kind = self.code, type(value)
        variable = code.assign(code.guards, source)
        code.require(f"type({variable}) is {code.name(kind)}")
        if kind in NUMBERS:
            self.tape.add_input(number := Number(self.tape, value))
            self.numbers.append((number, variable))
            return number
        if issubclass(kind, NDArray):
            raise Untraceable("it is called under a transform", "Compile the outermost function.")
        if isinstance(value, np.ndarray):
            if kind is not np.ndarray or value.dtype not in DTYPES:
                cause = f"it is given an array of {value.dtype}, of class {kind.__name__}"
                raise Untraceable(cause, "Pass mg.tensor(array).")
            external = External(wrap(value.copy()), variable, self.tape)
            self.tape.bytes_copied += 0 if value.flags.c_contiguous else value.nbytes
            self.arrays.append((array := Array(external.tensor), external))
            return array
        if isinstance(value, Tensor):
            self._adopt(value, variable)
            if kind not in (Tensor, Parameter) or getattr(value, "__dict__", None):
                self.reach.visit(value, "an argument")
            return value
        self.reach.visit(kind, "an argument")
        if not dataclasses.is_dataclass(value):
            return self._bind_items(variable, value)
        fields = self._bind_items(code.assign(code.guards, f"{variable}.__dict__"), vars(value))
        object.__setattr__(twin := object.__new__(kind), "__dict__", fields)
        self.nests.append((value, twin, variable))
        return twin

    def _bind_items(self, variable: str, nest: Any) -> Any:
        code, kind = self.code, type(nest)
        if kind is dict:
            code.require(f"[*{variable}] == {code.name(list(nest))}" if nest else f"not {variable}")
            bound: Any = {k: self._bind(f"{variable}[{code.name(k)}]", x) for k, x in nest.items()}
        else:
            code.require(f"len({variable}) == {len(nest)}")
            items = [self._bind(f"{variable}[{i}]", x) for i, x in enumerate(nest)]
            bound = getattr(kind, "_make", kind)(items)
        self.copies.append((bound, dict(bound) if kind is dict else list(bound)))
        self.nests.append((nest, bound, variable))
        return bound

    def _adopt(self, tensor: Tensor, variable: str | None = None) -> External:
        """Make a tensor and its gradient inputs. With no `variable` it is always this very one."""
        code = self.code
        is_fixed, variable = not variable, variable or code.name(tensor)
        if known := self.externals.get(id(tensor)):
            code.require(f"{variable} is {known.variable}")
            known.is_grad = False
            return known
        external = self.externals[id(tensor)] = External(tensor, variable, self.tape, is_fixed)
        if external.grad is None:
            code.require(f"{variable}._grad is None")
        else:
            grad, state = code.assign(code.guards, f"{variable}._grad"), external.grad_state
            code.require(f"{grad} is not None and {variable}._grad_state is {code.name(state)}")
            is_new = id(external.grad) not in self.externals
            self._adopt(external.grad, grad).is_grad = is_new
        return external


def _is_record(value: Any) -> bool:
    """Whether it is a dataclass that holds tensors or arrays."""
    fields = getattr(value, "__dict__", None) if dataclasses.is_dataclass(value) else None
    if isinstance(value, Module) or type(fields) is not dict:
        return False
    return any(type(x) in (Tensor, np.ndarray) for x in fields.values())


def _is_nest(value: Any) -> bool:
    """Whether an argument counts by what it holds, as a batch does, and not by its identity."""
    return type(value) in (tuple, list, dict) or (
        isinstance(value, tuple) and hasattr(value, "_make")
    )
