"""Find the user's own line, for the wording of a message. No result may depend on it."""

import os
import sys
import sysconfig
import traceback
import warnings
from types import FrameType


def user_frame() -> FrameType:
    """The innermost running frame outside minigrad, Python's library and installed packages."""
    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    libraries = ours, "<frozen", *map(sysconfig.get_path, ["stdlib", "purelib", "platlib"])
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    # The user's program may be an installed package itself.
    for others in libraries, ours:
        for frame in frames:
            if not frame.f_code.co_filename.startswith(others):
                return frame
    return frames[-1]


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    warnings.warn(message, category, stacklevel=frames.index(user_frame()) + 1)
