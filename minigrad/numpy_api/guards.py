"""Where a plain NumPy array meets a gradient under a transform: what can work, and the errors."""

import dis
import functools
import re
import traceback
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

import numpy as np

from minigrad.tensors.exits import refuse_scipy

_replaced: ContextVar[list[Any] | None] = ContextVar("replaced", default=None)
"""Under a transform, the plain arrays that `+=` replaced and that something may still hold."""

_OBJECTS = (
    "Under a transform, np.array([a, b]), np.asarray(x) and plain.dot(x) give an array of objects, "
    "which some functions do not take, and which np.asarray makes read-only. Write "
    "np.stack([a, b]), np.block([[a, b], [c, d]]), x.copy() and plain @ x, and a = a + b for "
    "a += b. Or change the import to `import minigrad.numpy as np`."
)
# By a pattern in an error's message, a note to add to it.
_NOTES = {
    r"(not|type) '?object|'O'|ufunc|read-only": _OBJECTS,
    r"'(keep)?dim'|'int' object is not callable|transform has no attribute": (
        "An argument that came as an array or a number has NumPy's methods, as it does without a "
        "transform. For PyTorch's, pass a tensor."
    ),
    r"reindex_like": "Under a transform, write s = s + x for a Series' s += x.",
}


class GraphCutError(RuntimeError):
    """A value with a gradient was asked to become plain floats."""


def in_transform() -> bool:
    """Whether this is inside a function that a transform has called."""
    return _replaced.get() is not None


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
    replaced, array = _replaced.get(), out and out[0]
    is_own = type(array) is np.ndarray and array.base is None and array.dtype.kind == "f"
    if replaced is None or not is_own or not (store := _store_after(frame.f_code, frame.f_lasti)):
        return False
    watch = weakref.ref(array, lambda _: replaced.pop() if frame.f_lasti == store else None)
    replaced.append((watch, f"{frame.f_code.co_filename}, line {frame.f_lineno}"))
    return True


def _explain(error: Exception) -> None:
    """Add the cause and the cure to an error of NumPy's or SciPy's."""
    notes = {note for pattern, note in _NOTES.items() if re.search(pattern, str(error))}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    held = [x for frame in frames for x in frame.f_locals.values() if type(x) is np.ndarray]
    if not isinstance(error, RuntimeError) and any(x.dtype.hasobject for x in held):
        refuse_scipy(frames[::-1])
        notes.add(_OBJECTS)
    for note in sorted(notes.difference(getattr(error, "__notes__", ()))):
        error.add_note(note)


def guarded(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function under a transform, and give NumPy's errors their cause and cure."""
    replaced: list[Any] = []
    token = _replaced.set(replaced)
    try:
        output = f(*args, **kwargs)
    except Exception as error:
        if isinstance(error.__cause__, GraphCutError):  # NumPy hides it behind words of its own
            raise error.__cause__.with_traceback(error.__traceback__) from None
        _explain(error)
        raise
    finally:
        _replaced.reset(token)
    if replaced:
        raise TypeError(
            f"minigrad cannot differentiate the write to a plain array at {replaced[0][1]}, as "
            "that array is in use elsewhere. Write a = a + x for a += x, start from "
            "np.zeros_like(x), or `import minigrad.numpy as np`."
        )
    return output
