"""PyTorch's settings for speed and hardware. Programs may call them, and no result changes."""

import os
from types import SimpleNamespace
from typing import Any

from minigrad.tensors.devices import check_device as set_default_device

__all__ = [
    "accelerator", "get_num_threads", "mps", "set_default_device", "set_float32_matmul_precision",
    "set_num_threads", "use_deterministic_algorithms", "xpu",
]  # fmt: skip


def is_available() -> bool:
    """False, as minigrad runs on one CPU."""
    return False


def device_count() -> int:
    """0, as minigrad uses no GPU."""
    return 0


def set_num_threads(setting: Any, *, warn_only: bool = False) -> None:
    """Has no effect. NumPy's matrix products take their threads from OMP_NUM_THREADS, at import."""


def get_num_threads() -> int:
    """The threads that NumPy's matrix products may use: OMP_NUM_THREADS, or else one per core."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


set_float32_matmul_precision = use_deterministic_algorithms = set_num_threads
mps = xpu = accelerator = SimpleNamespace(
    is_available=is_available,
    is_built=is_available,
    device_count=device_count,
    current_accelerator=lambda check_available=False: None,
)
