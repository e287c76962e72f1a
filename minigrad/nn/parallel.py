"""What is left of PyTorch's wrappers for several GPUs."""

from typing import Any

from minigrad.nn.module import Module
from minigrad.tensors.missing import missing_from

__all__ = ["DataParallel"]
__getattr__ = missing_from(__name__)


class DataParallel(Module):
    """Holds a module as `module`, and runs it. PyTorch's does no more where there is no GPU."""

    def __init__(self, module: Module, device_ids: Any = None) -> None:
        self.module = module

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
