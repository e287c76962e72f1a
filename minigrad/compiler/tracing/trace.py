"""One real call of a function, with a note of all that it computes, rests on and changes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.compiler.errors import Miss, Stage
from minigrad.compiler.tracing.arguments import Arguments, fields_of, on_same_memory
from minigrad.compiler.tracing.code import Code, is_same
from minigrad.compiler.tracing.externals import External
from minigrad.compiler.tracing.numbers import NUMBERS, Number
from minigrad.compiler.tracing.reach import Reach
from minigrad.compiler.tracing.settling import settle
from minigrad.compiler.tracing.state import Contents, Slot, identities
from minigrad.compiler.tracing.tape import Ref, Tape
from minigrad.compiler.tracing.watching import Watch
from minigrad.engine.mode import grad_mode
from minigrad.engine.node import Node, leaf
from minigrad.ops.dtypes import get_default_dtype
from minigrad.ops.op import listener, observer
from minigrad.optim.lr_scheduler import LRScheduler
from minigrad.optim.optimizer import Optimizer
from minigrad.tensors.core import Tensor
from minigrad.trees import leaves

MODES = {"grad mode": grad_mode.get, "the default dtype": get_default_dtype}


class Trace:
    """The function gets the user's own objects, but for the numbers and arrays among its arguments.

    Those are stand-ins, as is what `.item()` returns, and `close` takes them out of wherever the
    function has kept them. The guards on the form of the arguments are in `code` from the start.
    """

    def __init__(self, reach: Reach, arguments: Arguments, args: Any, kwargs: Any) -> None:
        self.reach, self.arguments, self.watch = reach, arguments, Watch(bool(reach.print_line))
        self.code, self.tape, self.start = Code(), Tape(), leaf(False)
        self.externals: dict[int, External] = {}
        # Each way to a tensor: an expression, or the tensor whose gradient it is, or neither.
        self.ways: list[tuple[External, str | External | None]] = []
        self.numbers: list[tuple[Ref, str, Miss]] = []  # Each with its variable.
        self.arrays: dict[int, External] = {}  # By the `id` of each NumPy array.
        self.nests: list[tuple[Contents, str]] = []  # The lists and dicts among the inputs.
        self.originals: dict[int, tuple[Any, Any]] = {}  # By `id`, stand-ins and their real values.
        self.variables: dict[int, str] = {}  # Of each input, by the `id` of what the call gets.
        self.logs: list[tuple[str, list[Any], int, Miss]] = []  # Each with its source and length.
        self.settings: dict[Slot, Any] = {}  # What an optimiser has got for each changing setting.
        self.dropped: set[int] = set()  # The tensors whose old gradients nothing has looked at.
        self.has_used_gradients = False
        self.result: Any = None

        code, named = self.code, arguments.named(args, kwargs)
        self.modes = {name: get() for name, get in MODES.items()}
        for name, get in MODES.items():
            code.require_same(code.call(get), self.modes[name], Miss(Stage.ARGUMENTS, name))
        keys = f"[*kwargs] == {code.name(list(kwargs))}" if kwargs else "not kwargs"
        code.require(f"len(args) == {len(args)} and {keys}", Miss(Stage.ARGUMENTS, "args"))
        for tensor, miss in reach.tensors:
            self._adopt(tensor, miss._replace(stage=Stage.STATE))
        sources = [f"args[{i}]" for i in range(len(args))] + [f"kwargs[{k!r}]" for k in kwargs]
        given = [self._bind(source, *pair) for source, pair in zip(sources, named)]
        self.args, self.kwargs = given[: len(args)], dict(zip(kwargs, given[len(args) :]))
        for slot in filter(reach.is_variable, reach.slots.values()):
            self._bind(slot.source(code), slot.miss._replace(stage=Stage.STATE), slot.value)
        for slot in [slot for slot in reach.slots.values() if "append" in slot.uses]:
            self.logs.append((slot.source(code), slot.value, len(slot.value), slot.miss))
        self.state_count = self.count_states()

    def count_states(self) -> int:
        """How many parameters the optimisers have a state for."""
        return sum(len(getattr(optimizer, "state", ())) for optimizer in self.reach.optimizers)

    def call(self, function: Callable[..., Any]) -> None:
        """Call the function, once."""
        call = self.watch.call, function, self.args, self.kwargs
        self.result = observer.run(self.tape, listener.run, self, *call)

    def close(self) -> Any:
        """Leave no stand-in behind, and return the real result. It bears being called twice."""
        self.tape.is_open, result = False, [self.result]
        changed = [before.item for before, _ in self.nests if before.has_changed()]
        settle(
            [result, self.logs, *self.reach.found.values(), *changed],
            self.reach.found,
            self.originals,
        )
        for given, nest in list(self.originals.values()):
            if any(x is given or x is getattr(given, "__dict__", None) for x in changed):
                _copy_back(nest, given)
        return result[0]

    # The inputs

    def _bind(self, source: str, miss: Miss, value: Any) -> Any:
        """Add the guards on an argument, and return what the traced call is to get for it."""
        # The function may also reach a list or an array by name, and must then see only one.
        is_shared = id(value) in self.reach.found and type(value) not in (*NUMBERS, tuple)
        if self.arguments.is_log(miss, value) and not is_shared:
            self.logs.append((source, value, len(value), miss))
            return value
        if self.arguments.is_input(miss, value) and (isinstance(value, Tensor) or not is_shared):
            return self._bind_input(source, miss, value)
        self.code.require_same(source, value, miss)
        return value

    def _bind_input(self, source: str, miss: Miss, value: Any) -> Any:
        code, kind = self.code, type(value)
        variable = code.assign(code.guards[miss.stage], source)
        code.require(f"type({variable}) is {code.name(kind)}", miss)
        if kind in NUMBERS:
            ref = self.tape.add(number := Number(self.tape, value), is_trained=False)
            ref.value = value
            self.numbers.append((ref, variable, miss))
            return number
        if kind is np.ndarray:
            if id(value) not in self.arrays:
                array = on_same_memory(value)
                external = self.arrays[id(value)] = External(array.tensor, miss, self.tape)
                external.variable = self.variables[id(array)] = variable
                self.originals[id(array)] = array, value
            code.require(f"{variable} is {self.arrays[id(value)].variable}", miss)
            return next(array for array, original in self.originals.values() if original is value)
        if isinstance(value, Tensor):
            self._adopt(value, miss, variable)
            return value
        return self._bind_nest(variable, miss, value)

    def _bind_nest(self, variable: str, miss: Miss, nest: Any) -> Any:
        """The function gets the nest itself, or a copy if there are stand-ins to put in it."""
        code, fields = self.code, fields_of(miss, nest) or []
        keys, is_record = [key for key, _, _ in fields], not isinstance(nest, tuple | list | dict)
        items = f"{variable}.__dict__" if is_record else variable
        is_sequence = isinstance(nest, tuple | list)
        has_keys = f"[*{items}] == {code.name(keys)}"
        code.require(f"len({items}) == {len(keys)}" if is_sequence else has_keys, miss)
        parts = [self._bind(f"{items}[{code.name(key)}]", *rest) for key, *rest in fields]
        if all(part is x for part, (_, _, x) in zip(parts, fields)):
            given = nest
        elif is_record:
            vars(given := copy.copy(nest)).update(zip(keys, parts))
        else:
            given = getattr(nest, "_make", type(nest))(parts if is_sequence else zip(keys, parts))
        before = Contents(vars(given) if is_record else given, identities, miss)
        self.nests.append((before, variable))
        self.originals |= {} if given is nest else {id(given): (given, nest)}
        self.variables[id(given)] = variable
        return given

    def _adopt(self, tensor: Tensor, miss: Miss, way: str | External | None = None) -> None:
        """Make a tensor and its gradient inputs. With no `way` it is always this very one."""
        if is_new := id(tensor) not in self.externals:
            self.externals[id(tensor)] = External(tensor, miss, self.tape)
        self.ways.append((external := self.externals[id(tensor)], way))
        if is_new and external.grad is not None:
            self._adopt(external.grad, miss._replace(name=f"{miss.name}.grad"), external)

    # What the library tells its listener

    def on_zero_grad(self, tensors: Iterable[Tensor]) -> None:
        """If nothing has looked at the gradients so far, they need no guards."""
        if not (self.has_used_gradients or self.watch.has_run(Tensor.grad.fget.__code__)):  # type: ignore[attr-defined]
            self.dropped.update(map(id, tensors))

    def on_backward(self, nodes: Iterable[Node]) -> None:
        """A graph or a hook from outside differs from call to call."""
        self.has_used_gradients = True
        for node in nodes:
            if node.order > self.start.order and node.op:
                fix = "Compute that tensor inside the function, or .detach() it."
                self.tape.refuse("it goes back through the graph of a tensor from outside", fix)
            elif node.order > self.start.order and node.notes.get("hooks"):
                fix = "Remove the hook, and change .grad inside the function."
                self.tape.refuse("it uses a tensor that has a hook from outside", fix)

    def on_step(self, group: dict[str, Any]) -> dict[str, Any]:
        """A copy of an optimiser's settings, with stand-ins for those that have changed before."""
        group, slots = dict(given := group), self.reach.slots
        for key, value in given.items():
            slot = slots.get((id(given), key))
            if slot and slot.identity in self.reach.changing and is_same(value, slot.value):
                if self.is_setting(slot) and slot not in self.settings:
                    source, miss = slot.source(self.code), slot.miss._replace(stage=Stage.STATE)
                    self.settings[slot] = self._bind_setting(source, miss, value)
                group[key] = self.settings.get(slot, value)
        return group

    def _bind_setting(self, source: str, miss: Miss, value: Any) -> Any:
        if type(value) is not tuple:
            return self._bind_input(source, miss, value)
        self.code.require(f"len({source}) == {len(value)}", miss)
        return tuple(self._bind_setting(f"{source}[{i}]", miss, x) for i, x in enumerate(value))

    def is_setting(self, slot: Slot) -> bool:
        """Whether a slot holds numbers that only an optimiser's own `step` reads."""
        reach, groups = self.reach, [g for x in self.reach.optimizers for g in x.param_groups]
        if not any(slot.owner is group for group in groups):
            return False
        is_exposed = (
            reach.is_named("param_groups")
            or reach.is_named("state_dict")
            or Optimizer.__repr__.__code__ in (self.watch.ran() or ())
            or sum(x.value is slot.owner for x in reach.slots.values()) > 1
            or any(isinstance(x, LRScheduler) for x in reach.found.values())
        )
        is_unread = not is_exposed or reach.uses["string", slot.key] == {"write"}
        return is_unread and all(type(x) in NUMBERS for x in leaves(slot.value))


def _copy_back(nest: Any, given: Any) -> None:
    """Make the changes in a list, a dict or a dataclass that the function made in its copy."""
    if isinstance(nest, list):
        nest[:] = given
    else:
        ours, theirs = (x if isinstance(x, dict) else vars(x) for x in (nest, given))
        ours.update(theirs)
        for key in ours.keys() - theirs.keys():
            del ours[key]
