"""A trial run of a function, which notes all that it computes and changes, and is then undone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compiler.code import Code
from minigrad.compiler.effects import Effects
from minigrad.compiler.errors import Untraceable
from minigrad.compiler.externals import External
from minigrad.compiler.numbers import Number
from minigrad.compiler.reach import Reach
from minigrad.compiler.state import State, has_same_items
from minigrad.compiler.tape import Tape
from minigrad.compiler.watching import Watcher
from minigrad.engine.mode import grad_mode
from minigrad.numpy_api.array import Array
from minigrad.ops.dtypes import DTYPES, get_default_dtype
from minigrad.ops.op import observer
from minigrad.tensors.core import Parameter, Tensor, wrap
from minigrad.tensors.random import generator


class Trace:
    """After `run`, the guards that the run rested on are in `code`, and its ops are on `tape`."""

    def __init__(self, changing: set[Any]) -> None:
        self.code = Code()
        self.state = State(self.code, changing, self._bind)
        self.reach = Reach(self.state, self._adopt)
        self.watcher = Watcher(self.reach)
        self.tape = Tape(lambda: self.watcher.line)
        self.externals: dict[int, External] = {}
        self.numbers: list[tuple[Number, str]] = []  # each with the variable that holds it
        self.arrays: list[tuple[Array, External]] = []  # the stand-ins for NumPy's
        self.copies: list[tuple[Any, Any]] = []  # of the lists and dicts among the arguments

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Effects:
        """Call the function, and leave everything as it was."""
        for getter in grad_mode.get, get_default_dtype:
            self.code.require(f"{self.code.call(getter)} is {self.code.name(getter())}")
        try:
            self.reach.visit(function, "the function")
            args, kwargs = self._bind_items("args", args), self._bind_items("kwargs", kwargs)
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
        with self.watcher:
            result = function(*args, **kwargs)
        if grad_mode.get() is not mode:
            raise Untraceable("it leaves grad mode switched", outside)
        if any(id(g) not in self.reach.seen and g is not generator() for g in self.tape.generators):
            raise Untraceable("it makes a Generator", outside)
        if not all(has_same_items(*pair) for pair in self.copies):
            raise Untraceable("it changes a list or a dict that it was given", outside)
        if self.arrays and ("ndarray", False) in self.reach.used:
            raise Untraceable("it asks whether a value is a NumPy array", "Pass it tensors.")
        if any(external.storage.version for _, external in self.arrays):
            raise Untraceable("it writes to a NumPy array that it was given", "Pass a tensor.")
        return Effects(self, result)

    def _bind(self, source: str, value: Any) -> Any:
        """Add guards on the form of an argument, and return what the trace is to get for it."""
        code, kind = self.code, type(value)
        is_nest = kind in (tuple, list, dict) or (
            isinstance(value, tuple) and hasattr(kind, "_make")
        )
        if not (is_nest or kind in (float, np.float64) or isinstance(value, Tensor | np.ndarray)):
            code.require_same(source, value)
            self.reach.visit(value, "an argument")
            return value
        variable = code.assign(code.guards, source)
        code.require(f"type({variable}) is {code.name(kind)}")
        if kind not in (Tensor, Parameter, np.ndarray):
            self.reach.visit(kind, "an argument")
        if is_nest:
            return self._bind_items(variable, value)
        if isinstance(value, Tensor):
            self._adopt(value, variable)
            if getattr(value, "__dict__", None):
                self.reach.visit(value, "an argument")
            return value
        if isinstance(value, float):
            self.tape.add_input(number := Number(self.tape, value))
            self.numbers.append((number, variable))
            return number
        if kind is not np.ndarray or value.dtype not in DTYPES:
            raise Untraceable(f"it is given a {kind.__name__} of {value.dtype}", "Pass a tensor.")
        external = observer.run(None, External, wrap(value.copy()), variable)
        self.tape.add_input(external.array)
        self.arrays.append((array := Array(external.tensor), external))
        return array

    def _bind_items(self, variable: str, nest: Any) -> Any:
        code, kind = self.code, type(nest)
        if kind is dict:
            code.require(f"[*{variable}] == {code.name(list(nest))}" if nest else f"not {variable}")
            copy: Any = {k: self._bind(f"{variable}[{code.name(k)}]", x) for k, x in nest.items()}
        else:
            code.require(f"len({variable}) == {len(nest)}")
            items = [self._bind(f"{variable}[{i}]", x) for i, x in enumerate(nest)]
            copy = getattr(kind, "_make", kind)(items)
        self.copies.append((copy, dict(copy) if kind is dict else list(copy)))
        return copy

    def _adopt(self, tensor: Tensor, variable: str | None = None) -> External:
        """Make a tensor and its gradient inputs. With no `variable` it is always this very one."""
        code = self.code
        variable = variable or code.name(tensor)
        if known := self.externals.get(id(tensor)):
            code.require(f"{variable} is {known.variable}")
            known.is_grad = False
            return known
        external = self.externals[id(tensor)] = observer.run(None, External, tensor, variable)
        self.tape.add_input(external.array, is_trained=external.node.requires_grad)
        if external.grad is None:
            code.require(f"{variable}._grad is None")
        else:
            grad, state = code.assign(code.guards, f"{variable}._grad"), external.grad_state
            code.require(f"{grad} is not None and {variable}._grad_state is {code.name(state)}")
            is_new = id(external.grad) not in self.externals
            self._adopt(external.grad, grad).is_grad = is_new
        return external
