"""A user's own op."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from minigrad.autograd.recorder import Recorder
from minigrad.engine.forward import apply, lift
from minigrad.engine.mode import is_grad_enabled, no_grad
from minigrad.engine.node import CONSTANT, Node, record
from minigrad.ops import memory
from minigrad.ops.op import Op, Results, ShapeError, Traced, Value, as_caller, observer
from minigrad.state.objects import Parts, closure, parts, reachable
from minigrad.tensors.backward.anomaly import Detector
from minigrad.tensors.core import Tensor, as_tensor, wrap
from minigrad.trees import leaves, tree_map

__all__ = ["Function"]


class Context:
    """What `forward` leaves for `backward`: saved tensors, and any attribute that it sets."""

    saved_tensors: tuple[Any, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors, to be found in `saved_tensors`."""
        self.saved_tensors = tensors


class Function:
    """An op of your own: subclass it with static methods `forward` and `backward`.

    `backward(ctx, *grads)` gets one gradient per output, and returns one per argument of
    `forward(ctx, *args)`, or None for it. Both may compute in NumPy. As in PyTorch, there may be
    several outputs, and a `setup_context`.

    >>> class Cube(mg.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         (x,) = ctx.saved_tensors
    ...         return 3 * x**2 * g
    >>> print(mg.grad(Cube.apply)(2.0), mg.hessian(Cube.apply)(2.0))
    12.0 12.0

    For second derivatives, `backward` must use tensor ops on what `forward` saved in `ctx`: inputs,
    outputs, or values that tensor ops made from them. Otherwise a second derivative raises.
    """

    _op: ClassVar[UserOp]
    setup_context: ClassVar[Callable[..., None] | None] = None

    def __init_subclass__(cls) -> None:
        cls._op = UserOp(cls)

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the result. Nothing in here is recorded."""
        raise NotImplementedError("a Function needs a static method forward(ctx, ...)")

    @staticmethod
    def backward(*args: Any, **kwargs: Any) -> Any:
        """Turn the gradients of the outputs into those of the arguments."""
        raise NotImplementedError("a Function needs a static method backward(ctx, grad)")

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"a Function is not called: write {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record it as one node."""
        return cls._op.call(tuple(as_tensor(x) if isinstance(x, Traced) else x for x in args))[0]


class SavedOutput:
    """Which of the float outputs was saved. The tensor itself would hold the node that holds it."""

    def __init__(self, position: int) -> None:
        self.position = position


class Saved(NamedTuple):
    """What a call of `forward` left for `backward`."""

    attributes: dict[str, Any]  # those of its context
    snapshot: dict[str, Any]  # and what they held then
    computed: dict[int, Node | None]  # by `id`, the node of each saved array that it computed
    is_complete: bool  # whether those account for all that depends on the inputs
    made: list[Callable[[], Any]]  # all that it computed, which it may have kept somewhere else


def _snapshot(x: Any) -> Any:
    if isinstance(x, Tensor):
        return wrap(x._array(), x._node)
    return x.copy() if isinstance(x, np.ndarray) else x


def _unchanged(now: Any, then: Any) -> bool:
    if isinstance(now, Tensor) and isinstance(then, Tensor):
        return now._array() is then._array() and now._node is then._node
    if isinstance(now, np.ndarray) and isinstance(then, np.ndarray):
        return np.array_equal(now, then)
    return now is then


def _is_float(x: Any) -> bool:
    has_entries = isinstance(x, Tensor | np.ndarray | np.generic)
    return x.dtype.kind == "f" if has_entries else isinstance(x, float)


def _as_output(x: Any) -> Any:
    return as_tensor(x) if isinstance(x, np.ndarray | np.generic | float) else x


def _parts(item: Any) -> Parts:
    """All that an object holds, short of a tensor's insides and a function's globals."""
    if isinstance(item, FunctionType):
        return [*closure(item), ("defaults", item.__defaults__)]
    return () if isinstance(item, Tensor | type) else parts(item)


def _save(ctx: Context, args: tuple[Any, ...], outputs: list[Tensor], recorder: Recorder) -> Saved:
    given = set(map(id, leaves(args)))  # an input that is also returned is saved as the input
    own = {id(x): SavedOutput(i) for i, x in enumerate(outputs) if id(x) not in given}
    snapshot = tree_map(lambda x: own.get(id(x)) or _snapshot(x), vars(ctx))
    kept = leaves(vars(ctx))
    # What is inside an object is out of reach of `tree_map`, so it cannot be given its node.
    hidden = [x for found in reachable(kept, _parts) for _, x in _parts(found.item)]
    others = [x for x in kept + hidden if _is_float(x) and id(x) not in {*given, *own}]
    computed, lost = recorder.nodes_of(others), recorder.nodes_of(hidden)
    is_complete = all(computed.values()) and not (others and recorder.escapes) and not lost
    return Saved(vars(ctx), snapshot, computed, is_complete, recorder.computed())


def _restore(saved: Saved, outputs: list[Tensor], is_recorded: bool) -> Context:
    """A context with what `forward` left: the very objects, unless they have changed since."""
    context, computed = Context(), saved.computed if is_recorded else {}

    def restored(x: Any) -> Any:
        if type(x) is SavedOutput:
            return _snapshot(outputs[x.position])
        if isinstance(x, Tensor) and (node := computed.get(id(x._value))):
            return wrap(x._value, node)
        return _snapshot(x)

    for name, original in saved.attributes.items():
        now, then = leaves(original), tree_map(restored, saved.snapshot[name])
        is_same = len(now) >= len(leaves(then)) and all(map(_unchanged, now, leaves(then)))
        setattr(context, name, original if is_same else then)
    return context


def _refuse(*known: Value, name: str) -> NoReturn:
    raise RuntimeError(
        f"{name} has no second derivative: its backward uses a value that was computed in NumPy, "
        "from .item() or in place, or kept inside an object or outside ctx. Save the inputs, and "
        "compute that value again in backward, with tensor ops."
    )


_TO_PYTHON = {memory.export, memory.item}
_not_differentiable = Op("backward", lambda grad, *xs, name: grad, joint_vjp=_refuse)


class UserOp(Op):
    """A `Function` as the graph sees it. Its results are the outputs that hold floats.

    Its settings are what was `saved`; the `call`, with `Tensor` in place of each tensor; and for
    each output, whether it `is_float`.
    """

    def __init__(self, function: type[Function]) -> None:
        super().__init__(function.__name__, self._forward, joint_vjp=self._vjp, kind="user")
        self.function = function

    def __call__(self, *inputs: Value, **args: Any) -> Value:
        tensors = map(as_tensor, inputs)
        return self.call(tuple(next(tensors) if x is Tensor else x for x in args["call"]))[1]

    def _forward(self, *inputs: Value, **args: Any) -> Value:
        out = self(*inputs, **args)
        return Results(x._array() for x in out) if type(out) is Results else out._array()

    def call(self, args: tuple[Any, ...]) -> tuple[Any, Value]:
        """What `apply` returns, and the op's own result: one tensor, or `Results`."""
        tensors = [x for x in args if isinstance(x, Tensor)]
        values, parents = tuple(x._array() for x in tensors), tuple(x._node for x in tensors)
        call = tuple(Tensor if isinstance(x, Tensor) else tree_map(self._plain, x) for x in args)
        ctx = Context()
        ctx.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        recorder = Recorder(tensors) if any(ctx.needs_input_grad) and is_grad_enabled() else None
        with no_grad(), recorder or contextlib.nullcontext():
            if self.function.setup_context is None:
                returned = self.function.forward(ctx, *args)
            else:
                returned = self.function.forward(*args)
                self.function.setup_context(ctx, args, returned)

        several = isinstance(returned, tuple)
        outputs = list(map(_as_output, returned if several else [returned]))
        if not several and not isinstance(outputs[0], Tensor):
            raise TypeError(f"{self.name}.forward must return a tensor or a tuple of them")
        is_float = tuple(map(_is_float, outputs))
        floats = [x for x in outputs if _is_float(x)]
        if not floats:
            return (tuple(outputs) if several else outputs[0]), None

        value = Results(x._array() for x in floats) if several else floats[0]._array()
        if isinstance(detector := observer.get(), Detector):
            detector.check(self, value, values)
        node = CONSTANT
        if recorder:
            with recorder:  # to read a saved view may take an op
                saved = _save(ctx, args, floats, recorder)
            settings = {"saved": saved, "call": call, "is_float": is_float}
            node = record(self, parents, values, settings, value)
        out = lift(wrap, value, node)
        if not several:
            return out, out
        recorded = iter(out)
        return tuple(next(recorded) if _is_float(x) else x for x in outputs), out

    def _plain(self, x: Any) -> Any:
        if isinstance(x, Tensor) and x._is_live():
            raise TypeError(
                f"a tensor inside a list or dict would get no gradient from {self.name}. "
                "Pass each tensor as an argument of its own."
            )
        return _snapshot(x)

    def _vjp(
        self, g: Value, out: Value, *inputs: Value, saved: Saved, call: Any, is_float: Any
    ) -> Callable[[int], Value]:
        outputs, gs = (list(x) if type(x) is Results else [x] for x in (out, g))
        on_tensors = isinstance(outputs[0], Tensor)
        is_recorded = on_tensors and is_grad_enabled()

        def own(x: Value) -> Tensor:  # `backward` may write to what it is given
            return _snapshot(x) if isinstance(x, Tensor) else wrap(x)

        gs = [np.zeros(y.shape, y.dtype)[()] if x is None else x for x, y in zip(gs, outputs)]
        upstream = list(map(own, gs))
        context, remaining = _restore(saved, list(map(own, outputs)), is_recorded), iter(upstream)
        recorder = None
        if is_recorded:
            given = [x for x in leaves([vars(context), upstream]) if isinstance(x, Tensor)]
            recorder = Recorder(given, [x for find in saved.made if (x := find()) is not None])
        backward = getattr(self.function, "vjp", self.function.backward)  # PyTorch takes either.
        arguments = [next(remaining) if has_gradient else None for has_gradient in is_float]
        with recorder or no_grad():
            grads = as_caller(backward, context, *arguments)
        grads = list(grads) if isinstance(grads, tuple | list) else [grads]
        # As in PyTorch, spare Nones may stand for optional arguments that were left out.
        if len(grads) < len(call) or any(x is not None for x in grads[len(call) :]):
            raise RuntimeError(
                f"{self.name}.backward returned {len(grads)} gradient(s) for {len(call)} "
                "argument(s). Return one for each, with None where there is none."
            )
        positions = [k for k, x in enumerate(call) if x is Tensor]

        def contribution(i: int) -> Value:
            grad, x = grads[positions[i]], inputs[i]
            if grad is None:
                grad = wrap(np.zeros(x.shape, x.dtype))
            elif is_recorded and not isinstance(grad, Tensor):
                raise TypeError(
                    f"{self.name}.backward returned a plain array, which has no derivative. "
                    "For create_graph=True, write backward with tensor ops."
                )
            grad = as_tensor(grad, x.dtype)
            if grad.shape != x.shape:
                raise ShapeError(
                    f"{self.name}.backward returned shape {grad.shape} for argument "
                    f"{positions[i]}, which has shape {x.shape}. Return that shape, summing over "
                    "any dimension that was broadcast."
                )
            if recorder and (not saved.is_complete or recorder.escapes & _TO_PYTHON):
                return apply(_not_differentiable, grad, *inputs, *upstream, name=self.name)
            return _snapshot(grad) if on_tensors else grad._array()

        return contribution
