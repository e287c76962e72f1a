"""One real call of a function, with a note of all that it computes, rests on and changes."""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from minigrad.compiler.emitting.kernels import TYPES
from minigrad.compiler.errors import OUTSIDE, Miss, Stage
from minigrad.compiler.tracing.externals import ArrayArgument, External
from minigrad.compiler.tracing.names import mentions
from minigrad.compiler.tracing.reach import Named, Reach, holds_only_tensors
from minigrad.compiler.tracing.settling import settle
from minigrad.compiler.tracing.state import Code, Contents, Slot, identities
from minigrad.compiler.tracing.tape import NUMBERS, Number, Ref, Tape
from minigrad.compiler.tracing.watching import Watch
from minigrad.engine.node import Node, leaf
from minigrad.nn import Module
from minigrad.ops.op import listener, observer
from minigrad.optim import Optimizer, lr_scheduler
from minigrad.state.objects import items
from minigrad.tensors import Tensor
from minigrad.trees import leaves


class Arguments:
    """Tells which arguments are inputs of a program, and which must stay the same object.

    It lasts from trace to trace, to learn which integers and which dataclasses vary.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.names, self.has_array = function, [], False
        with contextlib.suppress(TypeError, ValueError):  # Some builtins have no signature.
            parameters = inspect.signature(function).parameters.values()
            self.names = [x.name for x in parameters if x.kind < x.VAR_POSITIONAL]
        # By name, the first value or `id`, and None once it has varied.
        self.first: dict[str, int | None] = {}

    def named(self, args: Any, kwargs: dict[str, Any]) -> list[Named]:
        """Each argument, with its name."""
        names = self.names + [f"args[{i}]" for i in range(len(self.names), len(args))]
        return [(Miss(Stage.ARGUMENTS, k), x) for k, x in (*zip(names, args), *kwargs.items())]

    def is_input(self, miss: Miss, value: Any) -> bool:
        """Whether only the form of a value is guarded."""
        kind = type(value)
        if (kind in NUMBERS and issubclass(kind, int | np.integer)) or _is_record(value):
            # A dataclass may be a batch or a trainer, and it is a batch that gets replaced.
            mark = int(value) if kind in NUMBERS else id(value)
            if self.first.setdefault(miss.name, mark) != mark:
                self.first[miss.name] = None
            return self.first[miss.name] is None and abs(mark) < 2**63  # An int64 must hold it.
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            return len(value) <= 1024  # A longer one is no batch.
        is_array = kind is np.ndarray and value.dtype in TYPES
        self.has_array |= is_array
        return is_array or kind in NUMBERS or holds_only_tensors(value)

    def is_log(self, miss: Miss, value: Any) -> bool:
        """Whether it is a list that the function does nothing with but append to."""
        found = mentions(code) if (code := getattr(self.function, "__code__", None)) else []
        uses = {x.use for x in found if x.name == miss.name and x.scope in ("local", "cell")}
        return type(value) is list and uses == {"append"}

    def constants(self, named: list[Named]) -> Iterator[Named]:
        """The parts of some arguments that are no inputs. They count as state."""
        for miss, value in [x for x in named if not self.is_log(*x)]:
            if not self.is_input(miss, value):
                yield Miss(Stage.STATE, miss.name), value
            elif parts := _parts_of(miss, value):
                yield Miss(Stage.STATE, miss.name), type(value)
                yield from self.constants([part for _, part in parts])


class Trace:
    """The function gets the user's own objects, but for the numbers and arrays among its arguments.

    Those are stand-ins, as is what `.item()` returns, and `close` takes them out of wherever the
    function has kept them. The guards on the form of the arguments are in `code` from the start.
    """

    def __init__(self, reach: Reach, arguments: Arguments, args: Any, kwargs: Any) -> None:
        self.reach, self.arguments, self.watch = reach, arguments, Watch(bool(reach.print_line))
        self.code, self.tape, self.start = Code(), Tape(), leaf(False)
        self.externals: dict[int, External] = {}  # By the `id` of the user's tensor or array.
        self.inputs: list[External] = []  # Those that a compiled call has a variable for.
        self.numbers: list[tuple[Ref, str, Miss]] = []  # Each with its variable.
        # The lists and dicts among the inputs, each as the call gets it and as the user has it.
        self.nests: list[tuple[Contents, Any]] = []
        self.originals: dict[int, tuple[Any, Any]] = {}  # By `id`, stand-ins and their real values.
        self.logs: list[tuple[str, list[Any], int, Miss]] = []  # Each with its source and length.
        self.dropped: set[int] = set()  # The tensors whose old gradients nothing has looked at.
        self.has_used_gradients, self.state_count = False, self.count_states()

        code, named = self.code, arguments.named(args, kwargs)
        keys = f"[*kwargs] == {code.name(list(kwargs))}" if kwargs else "not kwargs"
        code.require(f"len(args) == {len(args)} and {keys}", Miss(Stage.ARGUMENTS, "args"))
        for tensor, miss in reach.tensors:
            self.bind_tensor(code.name(tensor), miss, tensor)
        sources = [f"args[{i}]" for i in range(len(args))] + [f"kwargs[{k!r}]" for k in kwargs]
        given = [self._bind(source, *pair) for source, pair in zip(sources, named)]
        self.args, self.kwargs = given[: len(args)], dict(zip(kwargs, given[len(args) :]))
        for slot in reach.slots.values():
            if reach.is_variable(slot):
                self._bind(slot.source(code), slot.miss, slot.value)
            elif "append" in slot.uses:
                self.logs.append((slot.source(code), slot.value, len(slot.value), slot.miss))
        # A copy of a list or a dict would not show what the call does to it under another name.
        self.owners = {id(slot.owner): slot.owner for slot in reach.slots.values()}
        changing = {*self.owners, *[id(log) for _, log, _, _ in self.logs]}
        if any(id(own) in changing for _, own in self.nests):
            self.args, self.kwargs = args, kwargs
            self.tape.refuse("it reads a list or a dict, and changes that by another name", OUTSIDE)

    def count_states(self) -> int:
        """How many parameters the optimisers have a state for."""
        return sum(len(getattr(optimizer, "state", ())) for optimizer in self.reach.optimizers)

    def call(self, function: Callable[..., Any]) -> Any:
        """Call the function, once."""
        call = self.watch.call, function, self.args, self.kwargs
        return observer.run(self.tape, listener.run, self, *call)

    def close(self, result: Any) -> Any:
        """Leave no stand-in behind, and return the real result. It bears being called twice."""
        self.tape.is_open, results, found = False, [result], self.reach.found
        changed = [(before.item, own) for before, own in self.nests if before.has_changed()]
        copies = [given for given, _ in changed]
        settle([results, self.logs, *copies, *found.values()], found, self.originals)
        for given, own in changed:  # What the function did to a copy, it has done to the original.
            if given is not own:
                own.clear()
                own.extend(given) if isinstance(own, list) else own.update(given)
        return results[0]

    # The inputs

    def _bind(self, source: str, miss: Miss, value: Any) -> Any:
        """Add the guards on an argument, and return what the traced call is to get for it."""
        # The function may also reach a list or an array by name, and must then see only one.
        is_copied = not isinstance(value, (Tensor, tuple, *NUMBERS))
        is_shared = is_copied and id(value) in self.reach.found
        if self.arguments.is_log(miss, value) and not is_shared:
            self.logs.append((source, value, len(value), miss))
            return value
        if is_shared or not self.arguments.is_input(miss, value):
            self.code.require_same(source, value, miss)
            return value
        return self.bind_input(source, miss, value)

    def bind_input(self, source: str, miss: Miss, value: Any) -> Any:
        """The same for a value of which only the form counts."""
        variable = self.code.assign(self.code.guards[miss.stage], source)
        self.code.require(f"type({variable}) is {self.code.name(type(value))}", miss)
        if isinstance(value, Tensor | np.ndarray):
            return self.bind_tensor(variable, miss, value)
        if type(value) not in NUMBERS:
            return self._bind_nest(variable, miss, value)
        ref = self.tape.add(number := Number(self.tape, value), is_trained=False)
        ref.value = value
        self.numbers.append((ref, variable, miss))
        return number

    def _bind_nest(self, variable: str, miss: Miss, nest: Any) -> Any:
        """The function gets the nest itself, or a copy if there are stand-ins to put in it."""
        code, is_record = self.code, not isinstance(nest, tuple | list | dict)
        if isinstance(nest, list | dict) and not code.distinct_variable(nest, variable, miss):
            return next(before.item for before, own in self.nests if own is nest)
        own, source = (vars(nest), f"{variable}.__dict__") if is_record else (nest, variable)
        Contents(own, list if isinstance(own, dict) else len, miss).guard(code, source)
        parts = {k: self._bind(f"{source}[{code.name(k)}]", *x) for k, x in _parts_of(miss, nest)}
        if all(own[key] is part for key, part in parts.items()):
            given = nest
        elif is_record:
            vars(given := copy.copy(nest)).update(parts)
        else:
            make = getattr(nest, "_make", type(nest))
            given = make(parts if type(nest) is dict else parts.values())
        before = Contents(vars(given) if is_record else given, identities, miss)
        self.nests.append((before, own))
        self.originals[id(given)], code.variables[id(given)] = (given, nest), variable
        return given

    def bind_tensor(self, source: str, miss: Miss, value: Any) -> Any:
        """Make a tensor or an array an input, and return what the traced call is to get for it."""
        x = self._external(value)
        if variable := self.code.distinct_variable(x.given, source, miss):
            x.variable, x.miss, self.originals[id(x.given)] = variable, miss, (x.given, value)
            self.inputs.append(x)
        return x.given

    def _external(self, value: Any) -> External:
        if id(value) not in self.externals:
            kind = External if isinstance(value, Tensor) else ArrayArgument
            external = self.externals[id(value)] = kind(value, self.tape)
            if external.grad is not None:  # Only the end of the call tells whether that matters.
                self._external(external.grad)
        return self.externals[id(value)]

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
        given = dict(group)
        for key, value in group.items():
            slot = self.reach.slots.get((id(group), key))
            is_changing = slot and slot.identity in self.reach.changing
            if slot and is_changing and not slot.has_changed() and self.is_setting(slot):
                given[key] = self._bind(slot.source(self.code), slot.miss, value)
        return given

    def is_setting(self, slot: Slot) -> bool:
        """Whether a slot holds numbers that only an optimiser's own `step` reads."""
        reach = self.reach
        if not any(slot.owner is group for x in reach.optimizers for group in x.param_groups):
            return False
        is_exposed = (
            reach.is_named("param_groups", "state_dict")
            or Optimizer.__repr__.__code__ in (self.watch.ran() or ())
            or sum(x.value is slot.owner for x in reach.slots.values()) > 1
            or any(isinstance(x, lr_scheduler.LRScheduler) for x in reach.found.values())
        )
        is_unread = not is_exposed or reach.uses["string", slot.key] == {"write"}
        return is_unread and all(type(x) in NUMBERS for x in leaves(slot.value))


def _is_record(value: Any) -> bool:
    """Whether it is a dataclass that holds tensors or arrays."""
    is_dataclass = dataclasses.is_dataclass(type(value)) and not isinstance(value, Module)
    fields = getattr(value, "__dict__", {}) if is_dataclass else {}
    return any(type(x) in (Tensor, np.ndarray) for x in fields.values())


def _parts_of(miss: Miss, nest: Any) -> list[tuple[Any, Named]]:
    """The parts of an input, each after its key."""
    if _is_record(nest):
        return [(key, (miss.attribute(key), x)) for key, x in vars(nest).items()]
    return [(key, (miss.item(key), x)) for key, x in items(nest)]
