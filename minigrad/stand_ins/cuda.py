"""What PyTorch programs ask about GPUs. minigrad has none, so the answer is no."""

from minigrad.exports import export
from minigrad.stand_ins.settings import device_count as device_count
from minigrad.stand_ins.settings import is_available as is_available


def manual_seed(seed: int) -> None:
    """Seed every GPU, of which there are none."""


def empty_cache() -> None:
    """Free the unused memory of every GPU, of which there are none."""


is_bf16_supported = is_built = is_initialized = is_available
manual_seed_all = manual_seed
export(__name__, "It runs on the CPU alone: put this line under `if cuda.is_available():`.")
