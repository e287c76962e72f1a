"""What PyTorch programs ask about other machines. minigrad runs on one, so the answer is no."""

from minigrad.exports import export
from minigrad.stand_ins.settings import is_available

is_initialized = is_available
export(__name__, "It runs in one process: put this line under `if distributed.is_available():`.")
