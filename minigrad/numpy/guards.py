"""Where a plain NumPy array meets a gradient under a transform: what can work, and the errors."""

import dis
import functools
import re
import sys
import traceback
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

import numpy as np

from minigrad.numpy.usage import running
from minigrad.tensors.methods.exits import scipy_advice


class _Call:
    """What has happened so far in a function that a transform called."""

    def __init__(self) -> None:
        self.replaced: list[Any] = []  # plain arrays that `+=` replaced, and that may still be held
        self.refusals: list[Exception] = []


_call: ContextVar[_Call | None] = ContextVar("call", default=None)

_running: weakref.WeakSet[_Call] = weakref.WeakSet()  # in any thread

PLAIN_ARRAYS = (
    "A plain array cannot hold one: write a = np.array(a) inside the function before writing to "
    "it, or a = a + x for a += x. Where that does not help, as in an installed package or another "
    "thread, start from np.zeros_like(x, shape=n), and write np.exp(x) for math.exp(x) and x for "
    "float(x). To drop the gradient on purpose, use .detach() or .detach().item()."
)
_PANDAS = "pandas can do this only with plain floats: take the .values, and go on in NumPy."
_OBJECTS = (
    "Under a transform, an installed package or a method of a plain array may turn values with a "
    "gradient into an array of objects, which some functions do not take. Pass that to np.array "
    "in your own code, or write np.stack([a, b]), np.block([[a, b], [c, d]]), x.copy() and "
    "plain @ x for np.array, np.asarray and plain.dot(x)."
)
# By a pattern in an error's message, a note to add to it.
_NOTES = {
    r"(not|type) '?object|'O'|ufunc|read-only": _OBJECTS,
    r"'(keep)?dim'|'int' object is not callable|transform has no attribute": (
        "An argument that came as an array or a number has NumPy's methods, as it does without a "
        "transform. For PyTorch's, pass a tensor."
    ),
    r"_hasna": _PANDAS,
    r"reindex_like": "Under a transform, write s = s + x for a Series' s += x.",
}


class Refusal(Exception):
    """An error that the function would not meet without a transform, and so must not handle."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # A thread that the function started cannot tell which transform it works for.
        for call in [own] if (own := _call.get()) else list(_running):
            call.refusals.append(self)


class GraphCutError(Refusal, RuntimeError):
    """A value with a gradient was asked to become plain floats."""


class NoDerivativeError(Refusal, TypeError):
    """A value with a gradient went where minigrad cannot follow it."""


def caller() -> dict[str, Any]:
    """The globals of the code that called into minigrad, be it by way of NumPy."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(("minigrad.", "numpy.")):
        frame = frame.f_back
    return frame.f_globals


def is_for_pandas() -> bool:
    """Whether that code is pandas'."""
    return str(caller().get("__name__")).startswith("pandas.")


def graph_cut(what: str) -> GraphCutError:
    """The error for a conversion to plain floats, with the cure that suits its caller."""
    cure = _PANDAS if is_for_pandas() else PLAIN_ARRAYS
    return GraphCutError(scipy_advice() or f"{what} would lose the gradient of this value. {cure}")


def in_transform() -> bool:
    """Whether this is inside a function that a transform has called."""
    return _call.get() is not None


def refuse_objects(for_pandas: bool) -> None:
    """Raise if the caller would go wrong on an array of objects."""
    if advice := scipy_advice():
        raise GraphCutError(advice)
    usage = running.get()
    picks_by_type = "numeric_only" in usage.keywords or usage.names & {"describe", "select_dtypes"}
    if picks_by_type and for_pandas:
        raise GraphCutError(
            "pandas does not count a column with a gradient as numbers. Name the columns "
            "in place of numeric_only, select_dtypes or describe."
        )


def is_own(namespace: dict[str, Any]) -> bool:
    """Whether a module's code is the user's: not Python's, minigrad's or an installed package's."""
    package = str(namespace.get("__name__")).partition(".")[0]
    is_installed = "-packages" in str(namespace.get("__file__"))
    return not (is_installed or package in sys.stdlib_module_names or package == "minigrad")


@functools.lru_cache(256)
def _store_after(code: CodeType, offset: int) -> int | None:
    """If the instruction at `offset` is an operator such as `+=`, where its result is stored."""
    first, *rest = (step for step in dis.get_instructions(code) if step.offset >= offset)
    stores = (step.offset for step in rest if step.opname.startswith("STORE"))
    return next(stores, None) if first.opname == "BINARY_OP" else None


def rebinds(out: Any, frame: FrameType) -> bool:
    """Whether a ufunc's `out` is the plain array of `array += x`, for which a new one will do.

    Python binds the name to the new one. That is the same as a write just if nothing else holds
    the old one, which is so if that very binding frees it. If it does not, `guarded` raises.
    """
    call, array = _call.get(), out and out[0]
    is_whole = type(array) is np.ndarray and array.base is None and array.dtype.kind == "f"
    if call is None or not is_whole or not (store := _store_after(frame.f_code, frame.f_lasti)):
        return False
    watch = weakref.ref(array, lambda _: call.replaced.pop() if frame.f_lasti == store else None)
    call.replaced.append((watch, f"{frame.f_code.co_filename}, line {frame.f_lineno}"))
    return True


def _explain(error: Exception) -> None:
    """Add the cause and the cure to an error of NumPy's or SciPy's."""
    notes = {note for pattern, note in _NOTES.items() if re.search(pattern, str(error))}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    held = [x for frame in frames for x in frame.f_locals.values() if type(x) is np.ndarray]
    if not isinstance(error, Refusal) and any(x.dtype.hasobject for x in held):
        if advice := scipy_advice(frames[::-1]):
            raise GraphCutError(advice) from error
        notes.add(_OBJECTS)
    for note in sorted(notes.difference(getattr(error, "__notes__", ()))):
        error.add_note(note)


def guarded(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function under a transform, and give NumPy's errors their cause and cure."""
    token = _call.set(call := _Call())
    try:
        _running.add(call)
        output = f(*args, **kwargs)
    except Exception as error:
        cuts = [x for x in call.refusals if type(x) is GraphCutError]
        if cuts and error not in cuts:  # NumPy and SciPy hide it behind words of their own
            raise cuts[0].with_traceback(error.__traceback__) from None
        _explain(error)
        raise
    finally:
        _call.reset(token)
        _running.discard(call)
    for refusal in call.refusals:
        # A library may catch a TypeError to try another way, but not to give up on a value.
        catcher = refusal.__traceback__ and refusal.__traceback__.tb_frame
        if type(refusal) is GraphCutError or (catcher and is_own(catcher.f_globals)):
            refusal.add_note("The function caught this, which changed what it computes.")
            raise refusal
    if call.replaced:
        raise NoDerivativeError(
            f"the write at {call.replaced[0][1]} would lose a gradient, as the array is also in "
            f"use elsewhere. {PLAIN_ARRAYS}"
        )
    return output
