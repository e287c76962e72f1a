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
from minigrad.compiler.state import State, has_same_items
from minigrad.compiler.tape import Tape
from minigrad.compiler.watching import watching
from minigrad.engine.mode import grad_mode
from minigrad.numpy_api.array import from_tensor
from minigrad.ops.dtypes import DTYPES, get_default_dtype
from minigrad.ops.op import observer
from minigrad.tensors.core import Parameter, Tensor, wrap
from minigrad.tensors.random import generator


class Trace:
    """The guards that the run rests on are in `code`, its ops on `tape`, and its results in `effects`."""

    def __init__(self, changing: set[Any]) -> None:
        self.code = Code()
        self.state = State(self.code, self._adopt, self._bind, changing)
        self.tape = Tape(lambda: self.state.line)
        self.externals: dict[int, External] = {}
        self.numbers: list[tuple[Number, str]] = []  # each with the variable that holds it
        self.arrays: list[tuple[Any, External]] = []  # the stand-ins for NumPy arrays
        self.copies: list[tuple[Any, Any]] = []  # of the lists and dicts among the arguments

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Effects:
        """Call the function, and leave everything as it was."""
        for getter in grad_mode.get, get_default_dtype:
            self.code.require(f"{self.code.name(getter)}() is {self.code.name(getter())}")
        try:
            self.state.visit(function, "the function")
            return observer.run(
                self.tape,
                self._call,
                function,
                self._bind("args", args),
                self._bind("kwargs", kwargs),
            )
        except Untraceable as reason:
            reason.line = reason.line or self.state.line
            raise
        finally:
            self.state.restore()
            for external in self.externals.values():
                external.restore()
            for rng, state in self.tape.generators.items():
                rng.bit_generator.state = state

    def _call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Effects:
        mode = grad_mode.get()
        with watching(self.state):
            result = function(*args, **kwargs)
        outside = "Do that outside the function."
        if grad_mode.get() is not mode:
            raise Untraceable("it leaves grad mode switched", outside)
        if any(
            rng is not generator() and id(rng) not in self.state.seen
            for rng in self.tape.generators
        ):
            raise Untraceable("it makes a Generator", outside)
        if not all(has_same_items(*pair) for pair in self.copies):
            raise Untraceable("it changes a list or a dict that it was given", outside)
        if self.arrays and any(
            (name, False) in self.state.used for name in ("ndarray", "isscalar")
        ):
            raise Untraceable("it asks whether a value is a NumPy array", "Pass it tensors.")
        return Effects(self.code, self.state, self.externals, self.arrays, result)

    def _bind(self, source: str, value: Any) -> Any:
        """Add guards on the form of an argument, and return what the trace is to get for it."""
        code, kind = self.code, type(value)
        if not (
            isinstance(value, Tensor | np.ndarray | tuple)
            or kind in (float, np.float64, list, dict)
        ):
            code.require_same(source, value)
            self.state.visit(value, "an argument")
            return value
        variable = source if source.isidentifier() else code.assign(code.guards, source)
        if source not in ("args", "kwargs"):
            code.require(f"type({variable}) is {code.name(kind)}")
        if isinstance(value, Tensor):
            self._adopt(value, variable)
            if kind not in (Tensor, Parameter) or getattr(value, "__dict__", None):
                self.state.visit(value, "an argument")  # for its own attributes and methods
            return value
        if isinstance(value, float):
            self.tape.add_input(number := Number(self.tape, value))
            self.numbers.append((number, variable))
            return number
        if isinstance(value, np.ndarray):
            if kind is not np.ndarray or value.dtype not in DTYPES:
                raise Untraceable(
                    f"it is given a {kind.__name__} of {value.dtype}", "Pass a tensor."
                )
            external = observer.run(None, External, wrap(value.copy()), variable)
            self.tape.add_input(external.array)
            self.arrays.append((stand_in := from_tensor(external.tensor), external))
            return stand_in
        if isinstance(value, dict):
            code.require(
                f"[*{variable}] == {code.name(list(value))}" if value else f"not {variable}"
            )
            copy = {k: self._bind(f"{variable}[{code.name(k)}]", x) for k, x in value.items()}
        else:
            code.require(f"len({variable}) == {len(value)}")
            items = [self._bind(f"{variable}[{i}]", x) for i, x in enumerate(value)]
            copy = getattr(kind, "_make", kind)(items)
        self.copies.append((copy, dict(copy) if kind is dict else list(copy)))
        return copy

    def _adopt(self, tensor: Tensor, variable: str | None = None) -> External:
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
            code.require(f"{variable}._grad_state is {code.name(external.grad_state)}")
            grad = code.assign(code.guards, f"{variable}._grad")
            code.require(f"{grad} is not None")
            is_new = id(external.grad) not in self.externals
            self._adopt(external.grad, grad).is_grad = is_new
        return external
