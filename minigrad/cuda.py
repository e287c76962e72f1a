"""What PyTorch programs ask about GPUs. minigrad has none, so the answer is no."""

from minigrad.tensors.missing import lacks


def is_available() -> bool:
    """False."""
    return False


def device_count() -> int:
    """0."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed every GPU, of which there are none."""


def empty_cache() -> None:
    """Free the unused memory of every GPU, of which there are none."""


is_bf16_supported = is_built = is_initialized = is_available
manual_seed_all = manual_seed


def __getattr__(name: str) -> None:
    advice = "It runs on the CPU alone: put this line under `if cuda.is_available():`."
    raise lacks("cuda", name, advice)
