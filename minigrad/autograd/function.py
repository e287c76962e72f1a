"""A user's own op."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from minigrad.core import mode
from minigrad.core.anomaly import check_forward
from minigrad.core.graph import Node
from minigrad.core.tensors import Tensor, as_tensor, wrap
from minigrad.core.trees import leaves, tree_map
from minigrad.ops.op import Op, ShapeError, Value


class Context:
    """What `forward` leaves for `backward`: saved tensors, and any attribute that it sets."""

    saved_tensors: tuple[Any, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors, to be found in `saved_tensors`."""
        self.saved_tensors = tensors


class Function:
    """Subclass it with static methods `forward(ctx, *args)` and `backward(ctx, *grads)`.

    `backward` gets one gradient per output, and returns one per argument, or None for it.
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
    def backward(ctx: Any, *grads: Any) -> Any:
        """Turn the gradients of the outputs into those of the arguments."""
        raise NotImplementedError("a Function needs a static method backward(ctx, grad)")

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"a Function is not called: write {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record it as one node."""
        return cls._op.run(args)[0]


class Output(NamedTuple):
    """A float output of a call. A node has one value, so several outputs lie in it end to end."""

    start: int | None  # None for a lone output
    shape: tuple[int, ...]
    dtype: Any

    def take(self, packed: Tensor) -> Tensor:
        if self.start is None:
            return packed
        part = packed[self.start : self.start + math.prod(self.shape)]
        return part.reshape(self.shape).to(self.dtype).clone()


class Saved:
    """A saved output. The tensor itself would hold the node that holds it."""

    def __init__(self, output: Output) -> None:
        self.output = output


def _snapshot(x: Any) -> Any:
    if isinstance(x, Tensor):
        return wrap(x._read(), x._node)
    return x.copy() if isinstance(x, np.ndarray) else x


def _unchanged(now: Any, then: Any) -> bool:
    if isinstance(now, Tensor) and isinstance(then, Tensor):
        return now._read() is then._read() and now._node is then._node
    if isinstance(now, np.ndarray) and isinstance(then, np.ndarray):
        return np.array_equal(now, then)
    return now is then


def _restore(original: Any, snapshot: Any, out: Tensor) -> Any:
    """What `forward` left in an attribute: the very object, unless that has changed since."""
    now, then = leaves(original), leaves(snapshot)
    if len(now) >= len(then) and all(map(_unchanged, now, then)):
        return original
    return tree_map(lambda x: x.output.take(out) if type(x) is Saved else _snapshot(x), snapshot)


class UserOp(Op):
    """A `Function` as the graph sees it.

    Its node's arguments are `ctx`, the context's attributes and a snapshot of them; the `call`,
    with `Tensor` in place of each tensor; and the `outputs`, with None for any that is no float.
    """

    __slots__ = ("function",)

    def __init__(self, function: type[Function]) -> None:
        super().__init__(function.__name__, self._forward, joint=self._rule, kind="user")
        self.function = function

    def __call__(self, *inputs: Value, **args: Any) -> Value:
        tensors = map(as_tensor, inputs)
        return self.run(tuple(next(tensors) if x is Tensor else x for x in args["call"]))[1]

    def _forward(self, *inputs: Value, **args: Any) -> Value:
        return self(*inputs, **args)._read()

    def run(self, args: tuple[Any, ...]) -> tuple[Any, Tensor | None]:
        """What `apply` returns, and the tensor that stands for it in the graph."""
        tensors = [x for x in args if isinstance(x, Tensor)]
        values, nodes = tuple(x._read() for x in tensors), tuple(x._node for x in tensors)
        call = tuple(Tensor if isinstance(x, Tensor) else tree_map(self._plain, x) for x in args)
        ctx = Context()
        ctx.needs_input_grad = tuple(isinstance(x, Tensor) and x.requires_grad for x in args)
        with mode.no_grad():
            if self.function.setup_context is None:
                result = self.function.forward(ctx, *args)
            else:
                result = self.function.forward(*args)
                self.function.setup_context(ctx, args, result)

        several = isinstance(result, tuple)
        raw = result if several else (result,)
        results = [
            as_tensor(x) if isinstance(x, np.ndarray | np.generic | float) else x for x in raw
        ]
        outputs: list[Output | None] = []
        arrays, start = [], 0
        for x in results:
            if isinstance(x, Tensor) and x.dtype.kind == "f":
                outputs.append(Output(start if several else None, x.shape, x.dtype))
                arrays.append(x._read())
                start += x.numel()
            elif several or isinstance(x, Tensor):
                outputs.append(None)
            else:
                raise TypeError(f"{self.name}.forward must return a tensor or a tuple of them")
        if not arrays:
            return (tuple(results) if several else results[0]), None

        packed = wrap(np.concatenate(arrays, axis=None) if several else arrays[0])
        if any(ctx.needs_input_grad) and mode.is_recording():
            own = {id(x): Saved(o) for x, o in zip(results, outputs) if o}
            for x in tensors:  # an input that is also returned is saved as the input
                own.pop(id(x), None)
            saved = tree_map(lambda x: own.get(id(x)) or _snapshot(x), vars(ctx))
            data = {"ctx": (vars(ctx), saved), "call": call, "outputs": outputs}
            packed._node = Node(self, nodes, values, data, packed._value, mode.get_scope())
        if mode.is_detecting():
            check_forward(self, packed._value, values, packed._node)
        results = [o.take(packed) if o else x for x, o in zip(results, outputs)]
        return (tuple(results) if several else results[0]), packed

    def _plain(self, x: Any) -> Any:
        if isinstance(x, Tensor) and x._is_live():
            raise TypeError(
                f"a tensor inside a list or dict would get no gradient from {self.name}. "
                "Pass each tensor as an argument of its own."
            )
        return _snapshot(x)

    def _rule(
        self, g: Value, out: Value, *inputs: Value, ctx: Any, call: Any, outputs: Any
    ) -> Callable[[int], Value]:
        recorded = isinstance(g, Tensor)
        g, out = (_snapshot(x) if recorded else wrap(x) for x in (g, out))
        context = Context()
        for name, original in ctx[0].items():
            setattr(context, name, _restore(original, ctx[1][name], out))
        grads = self.function.backward(context, *[o and o.take(g) for o in outputs])
        grads = list(grads) if isinstance(grads, tuple | list) else [grads]
        # As in PyTorch, spare Nones may stand for optional arguments that were left out.
        if len(grads) < len(call) or any(x is not None for x in grads[len(call) :]):
            raise RuntimeError(
                f"{self.name}.backward returned {len(grads)} gradient(s) for {len(call)} "
                "argument(s). Return one for each, with None where there is none."
            )
        positions = [k for k, x in enumerate(call) if x is Tensor]

        def gradient(i: int) -> Value:
            grad, x = grads[positions[i]], inputs[i]
            if grad is None:
                grad = wrap(np.zeros(x.shape, x.dtype))
            elif recorded and not isinstance(grad, Tensor):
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
            return _snapshot(grad) if recorded else grad._read()

        return gradient
