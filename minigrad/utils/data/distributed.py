"""What programs import for training in several processes, often without using it."""

from typing import Any


class DistributedSampler:
    """It can be imported, but making one raises: minigrad runs in one process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("minigrad runs in one process: use DataLoader's shuffle=True")
