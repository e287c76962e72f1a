"""What is left of PyTorch's wrappers for several GPUs."""

from typing import Any

from minigrad.nn.module import Module


class DataParallel(Module):
    """Holds a module as `module`, and runs it. PyTorch's does no more where there is no GPU.

    >>> list(nn.DataParallel(nn.Linear(2, 1)).state_dict())
    ['module.weight', 'module.bias']
    """

    def __init__(self, module: Module, device_ids: Any = None) -> None:
        self.module = module

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)


class DistributedDataParallel(Module):
    """It can be imported, but making one raises: minigrad runs in one process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("minigrad runs in one process: use the module without a wrapper")
