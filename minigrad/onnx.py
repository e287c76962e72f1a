"""Programs import PyTorch's exporter without using it. Using it says that minigrad lacks it."""

from minigrad.tensors.missing import missing_from

__getattr__ = missing_from(__name__)
