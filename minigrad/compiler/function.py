"""`compile`: find the version of a function whose guards hold, make one, or run it eagerly."""

import collections
import copy
import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

from minigrad.arrays import in_transform
from minigrad.compiler.emitting.jit import check_llvmlite
from minigrad.compiler.errors import SHARING, FirstUse, Miss, Stage, Untraceable, line_of, quote
from minigrad.compiler.linking import Version, review
from minigrad.compiler.tracing.reach import Reach
from minigrad.compiler.tracing.trace import Arguments, Trace
from minigrad.compiler.tracing.watching import Watch, is_watching
from minigrad.nn.module import Module
from minigrad.ops.op import observer
from minigrad.state.frames import warn
from minigrad.tensors.memory.storage import LOCK

MOST_VERSIONS = 32
# For each kind of guard: how many versions one such guard may cause, and what to do after that.
_LIMITS = {
    Stage.ARGUMENTS: (32, "Pass tensors, also for words, in few shapes. Or compile each case."),
    Stage.STATE: (8, "Pass it as an argument, or keep it in a tensor. If it is unused, move it."),
    Stage.DATA: (8, "Write it with tensor ops: `where`, a mask, a product."),
}


class Compiled:
    """A function that does what another does, faster. `explain()` tells how."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        # The name counts only if the function has none of its own.
        self.__wrapped__, self.__qualname__ = function, type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._fullgraph, self._arguments = fullgraph, Arguments(function)
        self._versions: list[Version] = []  # The one last used comes first.
        self._changing: set[Any] = set()  # The slots that have been seen to get new values.
        self._causes: collections.Counter[Miss] = collections.Counter()  # Of the versions so far.
        self._ran: set[Any] | None = None  # The code that earlier calls have run, if that is known.
        self._was_harmless = False  # Whether the last watched call ran only what can be traced.
        self._failures = self._first_uses = self._wait = 0
        self._warning = ""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Another trace, `detect_anomaly` or a transform must see each op.
        if observer.get() or in_transform() or is_watching.get():
            return self.__wrapped__(*args, **kwargs)
        miss = None
        with LOCK:
            for version in self._versions:
                result = version.run(args, kwargs)
                if type(result) is not Miss:
                    version.uses += 1
                    if version is not self._versions[0]:
                        self._versions.sort(key=lambda other: other is not version)
                    return result
                version.misses += result.stage is Stage.DATA
                if miss is None or result.stage > miss.stage:
                    miss = result
        if self._wait > 0:
            self._wait -= 1
            return self.__wrapped__(*args, **kwargs)
        return self._learn(args, kwargs, miss)

    def _learn(self, args: Any, kwargs: Any, miss: Miss | None) -> Any:
        """Make a call that no version fits, and try to get a new version out of it."""
        with LOCK:  # A fork waits for it, and so cannot come in the midst of an import.
            reason = _attempt(check_llvmlite) or (miss and _attempt(self._check_limits, miss))
            if not reason:
                # Stand-ins must not get to a logger or the like. If any is in reach, they are used
                # only after a plain call has shown that the function does not go there.
                reach = self._reach(args, kwargs, None)
                if self._ran and (self._was_harmless or not reach.obstacle):
                    reach = self._reach(args, kwargs, self._ran)
                # An array's stand-in can hold a gradient. A plain call first raises, as it should.
                may_differ = self._arguments.has_array and len([*args, *kwargs, *reach.tensors]) > 1
                if not reach.obstacle and (self._was_harmless or not may_differ):
                    return self._trace(Trace(reach, self._arguments, args, kwargs), miss)
        if not reason:
            return self._watch(args, kwargs)
        self._give_up(reason)
        return self.__wrapped__(*args, **kwargs)

    def _reach(self, args: Any, kwargs: Any, ran: set[Any] | None) -> Reach:
        name = "self" if isinstance(self.__wrapped__, types.MethodType) else self.__qualname__
        constants = self._arguments.constants(self._arguments.named(args, kwargs))
        roots = [(Miss(Stage.STATE, name), self.__wrapped__), *constants]
        return Reach(roots, ran, self._changing.copy())

    def _watch(self, args: Any, kwargs: Any) -> Any:
        """A plain call, which shows the functions that matter."""
        result = (watch := Watch()).call(self.__wrapped__, args, kwargs)
        self._ran = (ran := watch.ran()) and ran | (self._ran or set())
        obstacle = self._reach(args, kwargs, self._ran).obstacle
        self._was_harmless = not obstacle
        if obstacle and not watch.is_postponed:
            self._ran = None
            self._give_up(obstacle)
        return result

    def _trace(self, trace: Trace, miss: Miss | None) -> Any:
        """The traced call. Whatever keeps it from becoming a version, its result stands."""
        try:
            result = trace.call(self.__wrapped__)
            outcome = _attempt(self._review, trace, result)
            result = trace.close(result)
            if type(outcome) is tuple:
                outcome = _attempt(Version, trace, *outcome)
        except BaseException as error:  # Ctrl-C may also have come in the midst of `close`.
            trace.close(error)
            raise
        finally:
            self._was_harmless = False
            trace.tape.close()
        if isinstance(outcome, Version):
            self._newest, self._versions = outcome, [outcome, *self._versions[: MOST_VERSIONS - 1]]
            self._causes[miss or Miss(Stage.ARGUMENTS, "")] += 1
            self._first_uses = 0
        elif outcome:
            self._first_uses += 1
            if not isinstance(outcome, FirstUse) or self._first_uses > 3:
                self._give_up(outcome)
        return result

    def _review(self, trace: Trace, result: Any) -> Any:
        """What `review` gives, or None if the next call is sure to tell more."""
        ran, skipped = trace.watch.ran(), trace.reach.skipped
        self._ran = ran and ran | (self._ran or set())
        self._changing |= {x.identity for x in trace.reach.slots.values() if x.has_changed()}
        has_strayed = skipped if ran is None else skipped & ran
        is_early = trace.watch.is_postponed or trace.count_states() > trace.state_count
        return None if has_strayed or is_early else review(trace, result)

    def _check_limits(self, miss: Miss) -> None:
        self._changing |= {x.identity for x in self._versions[0].slots if x.has_changed()}
        if miss.stage is not Stage.DATA and self._newest.uses >= 100:  # That one has paid off.
            self._causes.clear()
        most, fix = _LIMITS[miss.stage]
        if self._causes[miss] >= most or self._causes.total() >= MOST_VERSIONS:
            self._versions = [x for x in self._versions if x.misses < 4 * x.uses + 4]
            if miss == SHARING:
                raise Untraceable("its inputs share memory", "Use .clone() or .copy() on one.")
            if miss.stage is not Stage.STATE and miss.line:  # Python has looked at a number there.
                fix += " To index or slice, use a 1-D tensor. For float() or math, do that outside."
            what = f"`{miss.name}` keeps" if miss.name else "its path or its sizes keep"
            raise Untraceable(f"{what} changing from call to call", fix, miss.line)

    def _give_up(self, reason: Untraceable) -> None:
        code = getattr(inspect.unwrap(self.__wrapped__), "__code__", None)
        line = reason.line or (code and line_of(code))
        start = f"{self.__qualname__} cannot be compiled: {reason.cause}."
        text = "\n".join([start, *([quote(line)] if line else []), reason.fix])
        if self._fullgraph:
            raise RuntimeError(text) from None
        # It may yet compile, say under no_grad, but ever fewer calls are spent on finding out.
        self._wait, self._failures = 4**self._failures - 1, self._failures + 1
        if not self._warning:
            self._warning = f"{text} Until then, such calls run eagerly."
            warn(self._warning)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        if getattr(sys.modules.get(self.__module__), self.__qualname__, None) is self:
            return self.__qualname__
        return Compiled, (self.__wrapped__, self._fullgraph)  # Native code cannot be copied.

    def explain(self) -> str:
        """What has been compiled so far: each version's kernels, guards and calls into Python."""
        parts = [f"Version {i}: {version}" for i, version in enumerate(self._versions, 1)]
        return "\n\n".join(filter(None, [*parts, self._warning])) or "Nothing is compiled yet."


def _attempt(function: Callable[..., Any], *args: Any) -> Any:
    """What a part of the compiler returns, or else the reason that it raises."""
    try:
        return function(*args)
    except Untraceable as reason:
        return reason.with_traceback(None)
    except Exception as error:
        fix = "That is a fault in minigrad: please report it."
        return Untraceable(f"the compiler raised {error!r}", fix)


def compile(f: Any = None, fullgraph: bool = False) -> Any:
    """Turn a function into native code that gives the same results, effects and errors.

    A tiny model's step is nearly all Python overhead. The first calls run as usual, while their ops
    are recorded and compiled. Later calls check that nothing the function rests on has changed, and
    run the compiled code. Compile the whole training step: forward pass, backward pass and update.

    Args:
        f: A function, a transform such as `grad(f)`, or a model for inference. Tensors, NumPy
            arrays and numbers among its arguments may take new values at each call.
        fullgraph: What cannot be compiled, such as a `print`, runs eagerly, with one warning that
            names the line and the fix. If this is true, that is a `RuntimeError` instead.

    >>> w = mg.zeros(1, requires_grad=True)
    >>> optimizer = optim.SGD([w], lr=0.1)
    >>> @mg.compile
    ... def step(target):
    ...     optimizer.zero_grad()
    ...     loss = ((w - target) ** 2).sum()
    ...     loss.backward()
    ...     optimizer.step()
    ...     return loss.item()
    >>> losses = [step(3.0) for _ in range(100)]
    >>> losses[0], round(w.item(), 6)
    (9.0, 3.0)
    >>> print(step.explain())
    Version 1: ... kernels:
    ...
    """
    if f is None:
        return functools.partial(compile, fullgraph=fullgraph)
    if not callable(f):
        raise TypeError(f"compile takes a function or a model, not {type(f).__name__}")
    if not isinstance(f, Module):
        return Compiled(f, fullgraph)
    # It has the model's very own attributes, so it trains, saves and nests as the model does.
    cls, call = type(f), Compiled(type(f).__call__, fullgraph)
    call.__qualname__ = cls.__name__
    members = {"__call__": call, "explain": call.explain, "__module__": cls.__module__}
    members["__copy__"] = lambda model: compile(copy.copy(_sharing(cls, model)), fullgraph)
    members["__reduce_ex__"] = lambda model, _: (compile, (_sharing(cls, model), fullgraph))
    return _sharing(type(cls.__name__, (cls,), members), f)


def _sharing(cls: type[Module], model: Module) -> Module:
    other = cls.__new__(cls)
    object.__setattr__(other, "__dict__", vars(model))
    return other
