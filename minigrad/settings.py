"""PyTorch's settings for speed and hardware. Programs may call them, and no result changes."""

import os
from types import SimpleNamespace
from typing import Any

from minigrad import cuda
from minigrad.backends import mps
from minigrad.tensors.devices import check_device as set_default_device

__all__ = [
    "accelerator", "get_num_threads", "mps", "set_default_device", "set_float32_matmul_precision",
    "set_num_threads", "use_deterministic_algorithms", "xpu",
]  # fmt: skip

xpu = accelerator = SimpleNamespace(
    is_available=cuda.is_available,
    device_count=cuda.device_count,
    current_accelerator=lambda check_available=False: None,
)


def set_num_threads(setting: Any, *, warn_only: bool = False) -> None:
    """Has no effect. NumPy's matrix products take their threads from OMP_NUM_THREADS, at import."""


def get_num_threads() -> int:
    """The threads that NumPy's matrix products may use."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


set_float32_matmul_precision = use_deterministic_algorithms = set_num_threads
