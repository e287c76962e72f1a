"""What an op is: a name, a NumPy forward pass and one vector-Jacobian product per input."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from contextvars import Context, ContextVar, Token, copy_context
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from minigrad.ops.dtypes import DTYPES, bool_, float32, float64, get_default_dtype, int64, uint8
from minigrad.switch import Setting

Array: TypeAlias = Any
"""A NumPy array, or a NumPy scalar where it has no dimensions."""

Value: TypeAlias = Any
"""An array, a Python number or a tensor: ops and their VJPs run on all three."""

Args: TypeAlias = dict[str, Any]
"""An op's plain settings, by name. They never change, and only the op looks into them."""

NO_ARGS: Args = {}

Vjp: TypeAlias = Callable[..., Value]
"""A vector-Jacobian product, as `Op` describes it."""

ByInput: TypeAlias = Callable[[int], Value]
"""What a joint VJP returns: given the position of an input, its gradient."""

Shape: TypeAlias = tuple[int, ...]

Kind: TypeAlias = Literal["elementwise", "move", "sum", "select", "user", "random", "write", "exit"]
"""What an op does with its entries, where the rest of the package needs to know.

- elementwise: each entry of the result depends on the inputs' entries at that place alone
- move: rearranges entries
- sum: adds entries up
- select: leaves some entries out
- user: runs a user's code, which may have side effects
- random: advances its first input, which is a generator
- write: overwrites its first input, and returns it
- exit: hands values to Python, which may then act on them
"""

Observer: TypeAlias = Callable[["Op", Sequence[Array], Args], Array]
observer: Setting[Observer | None] = Setting("observer", None)
"""While it is set, every array computation is handed to it, and it returns the result."""


class Listener(Protocol):
    """What the compiler must learn of a training step, beyond its ops."""

    def on_zero_grad(self, tensors: Iterable[Any]) -> None: ...
    def on_backward(self, nodes: Iterable[Any]) -> None: ...
    def on_step(self, group: dict[str, Any]) -> dict[str, Any]: ...


listener: Setting[Listener | None] = Setting("listener", None)

R = TypeVar("R")

# NumPy keeps its error state in a context variable, and a context is far cheaper than `errstate`.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")
((ERROR_STATE, _IGNORE_ALL),) = _QUIET.items()
_CALLERS_STATE: ContextVar[Any] = ContextVar("callers_state")


def silence() -> tuple[Token[Any], ...]:
    """Turn NumPy's floating-point warnings off, until the returned tokens are reset."""
    return _CALLERS_STATE.set(ERROR_STATE.get()), ERROR_STATE.set(_IGNORE_ALL)


def quietly(function: Callable[..., R], *args: Any) -> R:
    """Call a function with NumPy's floating-point warnings off."""
    context = copy_context()
    context.run(silence)
    return context.run(function, *args)


def as_caller(function: Callable[..., R], *args: Any) -> R:
    """After `silence`, call a user's function with the user's own `np.errstate`."""
    context = copy_context()
    context.run(ERROR_STATE.set, _CALLERS_STATE.get(ERROR_STATE.get()))
    return context.run(function, *args)


def unobserved(op: Op, values: Sequence[Array], args: Args) -> Array:
    """Run an op as if no observer were set. An observer calls this to get the result."""
    return _QUIET.copy().run(op.run, values, args)


class ShapeError(RuntimeError, ValueError):
    """Shapes that do not fit. PyTorch raises the first base class for this, NumPy the second."""


class SingularError(np.linalg.LinAlgError, RuntimeError):
    """A matrix that cannot be factored. It is both NumPy's error for that and PyTorch's."""


class Traced:
    """A value that records the ops run on it. This is all that ops know of `Tensor`."""

    __slots__ = ()
    _apply: Callable[..., Any]  # It runs an op on its inputs, and records it.


class TracedNumber:
    """What the compiler passes in place of a Python number that differs from call to call."""

    __slots__ = ()


class Results(tuple[Value, ...]):
    """The several results of one op, or their gradients, with None for a result that has none."""

    shape = None

    def __add__(self, other: Any) -> Results:
        return Results(b if a is None else a if b is None else a + b for a, b in zip(self, other))


class Op:
    """A primitive. Call it with every array by position, and its plain settings by keyword.

    Each VJP is `vjp(g, out, *inputs, **args)`: given the gradient `g` of the result, it returns
    that of one input, still broadcast. An op with any number of inputs, or whose VJPs share work,
    has one `joint_vjp` instead, which returns a function from an input's position to its gradient.
    An op with no VJP is not recorded. One with several results returns `Results`.

    A `reusable` op's VJPs read shapes alone, so they still work once the graph has been freed.
    Unless `promotes` is off, a result that integers went into gets the type that PyTorch gives it.
    If it `picks`, each entry of its result is one of an input's, as in any move or selection.
    `needs` says which shapes fit, for errors, and `describe(**args)` words the settings, for
    pictures.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Array],
        *vjps: Vjp,
        joint_vjp: Callable[..., ByInput] | None = None,
        kind: Kind | None = None,
        reusable: bool = False,
        promotes: bool = True,
        picks: bool = False,
        needs: str = "",
        describe: Callable[..., str] = lambda **args: "",
    ) -> None:
        self.name, self.forward, self.vjps, self.joint_vjp = name, forward, vjps, joint_vjp
        self.kind, self.reusable, self.promotes = kind, reusable, promotes
        self.picks = picks or kind in ("move", "select")
        self.needs, self.describe = needs, describe
        self.differentiable = bool(vjps or joint_vjp)

    def __call__(self, *inputs: Value, **args: Any) -> Value:
        for x in inputs:
            if isinstance(x, Traced):
                if np.ndarray in map(type, args.values()):
                    raise TypeError(f"{self.name} got an array by keyword: make it an input")
                return x._apply(self, *inputs, **args)
        return self.forward(*inputs, **args)

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def named(self, name: str) -> Op:
        """The same op under the name that the user wrote, for pictures and messages."""
        renamed = copy.copy(self)
        renamed.name = name
        return renamed

    def run(self, values: Sequence[Array], args: Args = NO_ARGS) -> Array:
        """Compute the result. All that is ever done to a tensor's array passes through here."""
        if observe := observer.get():
            return observe(self, values, args)
        try:
            quiet = _QUIET.copy().run
            out = quiet(self.forward, *values, **args) if args else quiet(self.forward, *values)
        except (ValueError, IndexError) as error:
            raise self._explain(error, values) from None
        if not values or getattr(out, "dtype", None) is getattr(values[0], "dtype", None):
            return out
        return self._promote(out, values, args) if self.promotes and hasattr(out, "dtype") else out

    def _promote(self, out: Array, values: Sequence[Array], args: Args) -> Array:
        """The result in PyTorch's type, where that is not NumPy's."""
        if out.dtype not in DTYPES:  # NumPy gave float16 or int8 for booleans, or int32 indices.
            values = [x * np.int64(1) if np.result_type(x) == bool_ else x for x in values]
            out = _QUIET.copy().run(self.forward, *values, **args)
            out = out.astype(int64) if out.dtype.kind == "i" else out
        if out.dtype == int64 and self.kind == "elementwise":  # `1 - mask` keeps the mark of uint8
            marks = [x.dtype.metadata for x in values if getattr(x, "dtype", bool_) != bool_]
            return out.astype(uint8) if marks and all(marks) else out
        if out.dtype == float64:  # NumPy's choice for int64 with float32, and for int64 / int64
            dtypes = [x.dtype for x in values if hasattr(x, "dtype")]
            if float64 not in dtypes and float32 in (*dtypes, get_default_dtype()):
                return _QUIET.copy().run(out.astype, float32)
        return out

    def _explain(self, error: Exception, inputs: Sequence[Array]) -> Exception:
        """Restate an error that NumPy raised in `forward` in terms of this op and its shapes."""
        shapes = [getattr(x, "shape", ()) for x in inputs]
        listed = " and ".join(map(str, shapes if len(shapes) < 5 else dict.fromkeys(shapes)))
        where = f"{self.name} of shape{'s' * (len(shapes) > 1)} {listed}"
        if isinstance(error, IndexError):
            return IndexError(f"{where}: {error}")
        if isinstance(error, np.linalg.LinAlgError):
            return SingularError(f"{where}: {error}")
        if isinstance(error, ShapeError):
            return ShapeError(f"{where}: {error}")
        if "could not be broadcast" in str(error) and not self.needs:
            return ShapeError(
                f"{where}: counted from the right, sizes must be equal or 1. "
                "Line them up with unsqueeze or reshape."
            )
        return ShapeError(f"{where}: {self.needs or error}")


def elementwise(name: str, forward: Callable[..., Array], *vjps: Vjp) -> Op:
    """An op whose output entries each depend on the input entries at the same place alone."""
    op = Op(name, forward, *vjps, kind="elementwise", picks=forward in (np.maximum, np.minimum))
    if isinstance(forward, np.ufunc):
        UFUNCS.setdefault(forward, op)
    return op


def commutative(name: str, forward: Callable[..., Array], vjp: Vjp) -> Op:
    """An elementwise op of two inputs that may trade places, so that one VJP serves for both."""
    return elementwise(name, forward, vjp, lambda g, out, x, y, **args: vjp(g, out, y, x, **args))


def unchanged(g: Value, *known: Value, **args: Any) -> Value:
    """The VJP where the derivative is 1."""
    return g


UFUNCS: dict[np.ufunc, Op] = {}
"""The first op that was made of each ufunc. NumPy's own call on a tensor runs that op."""


def _result_vjp(g: Value, out: Value, results: Results, position: int) -> Results:
    return Results(g if i == position else None for i in range(len(results)))


result = Op("result", lambda x, position: x[position], _result_vjp, describe="[{position}]".format)
"""Takes one of an op's several results, so that each has a node of its own."""
