"""What PyTorch programs ask about other machines. minigrad runs on one, so the answer is no."""

from minigrad.exports import export
from minigrad.stand_ins.settings import is_available

_FIX = "It runs in one process: put this line under `if distributed.is_available():`."


def init_process_group(*args: object, **kwargs: object) -> None:
    """Programs import it for a branch that they do not take. Calling it raises."""
    raise NotImplementedError(f"minigrad has no process groups. {_FIX}")


is_initialized, destroy_process_group = is_available, init_process_group
export(__name__, _FIX)
