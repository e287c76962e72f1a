"""Utilities, under PyTorch's names."""

from minigrad.tensors.missing import missing_from as _missing_from
from minigrad.utils import data as data

__getattr__ = _missing_from(__name__)
