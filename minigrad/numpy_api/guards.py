"""Where a plain NumPy array meets a gradient under a transform: what can work, and the errors."""

import re
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any

_replaced: ContextVar[list[Any] | None] = ContextVar("replaced", default=None)
"""Under a transform, the plain arrays that `+=` replaced and that something may still hold."""

# By a pattern in an error's message, a note to add to it.
_NOTES = {
    r"(not|type) '?object|'O'|ufunc|read-only": (
        "Under a transform, np.array([a, b]) and np.asarray(x) give an array of objects, which "
        "some functions do not take, and which is read-only in the second case. np.stack([a, b]), "
        "np.block([[a, b], [c, d]]) and x.copy() have no such limits, nor has any array after "
        "`import minigrad.numpy as np`."
    ),
    r"'(keep)?dim'|'int' object is not callable|transform has no attribute": (
        "An argument that came as an array or a number has NumPy's methods, as it does without a "
        "transform. For PyTorch's, pass a tensor."
    ),
}


class GraphCutError(RuntimeError):
    """A value with a gradient was asked to become plain floats."""


def in_transform() -> bool:
    """Whether this is inside a function that a transform has called."""
    return _replaced.get() is not None


def expect_rebinding(array: Any, frame: FrameType) -> None:
    """Note that `array += x` is about to give a new array, as a plain one can hold no gradient.

    Python binds the name to the new one. That is the same as a write just if nothing else holds
    the old one, which is so if it is freed by the end of the statement.
    """
    replaced, line, instruction = _replaced.get(), frame.f_lineno, frame.f_lasti

    assert replaced is not None

    def freed(_: Any) -> None:
        if frame.f_lineno == line and frame.f_lasti > instruction:
            replaced.pop()

    replaced.append((weakref.ref(array, freed), f"{frame.f_code.co_filename}, line {line}"))


def guarded(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function under a transform, and give NumPy's errors their cause and cure."""
    replaced: list[Any] = []
    token = _replaced.set(replaced)
    try:
        output = f(*args, **kwargs)
    except Exception as error:
        if isinstance(error.__cause__, GraphCutError):  # NumPy hides it behind words of its own
            raise error.__cause__.with_traceback(error.__traceback__) from None
        for pattern, note in _NOTES.items():
            if re.search(pattern, str(error)) and note not in getattr(error, "__notes__", ()):
                error.add_note(note)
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
