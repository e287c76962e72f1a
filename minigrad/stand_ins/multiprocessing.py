"""PyTorch's module of this name is Python's own, with ways to share tensors that minigrad lacks."""

from multiprocessing import *  # noqa: F403
