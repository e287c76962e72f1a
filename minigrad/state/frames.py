"""Find the user's own line, for the wording of a message. No result may depend on it."""

import functools
import os
import sys
import sysconfig
import traceback
import warnings
from types import FrameType

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


@functools.cache
def is_users(filename: str) -> bool:
    """Whether a file lies outside minigrad, Python's library and the installed packages."""
    libraries = map(sysconfig.get_path, ["stdlib", "purelib", "platlib"])
    return not filename.startswith((_OURS, "<frozen", *libraries))


def user_frame() -> FrameType:
    """The user's innermost running frame. If all is installed, the first that is not ours."""
    caller = None
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if is_users(frame.f_code.co_filename):
            return frame
        caller = caller or (None if frame.f_code.co_filename.startswith(_OURS) else frame)
    return caller or frame


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    warnings.warn(message, category, stacklevel=frames.index(user_frame()) + 1)
