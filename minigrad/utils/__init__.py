"""Utilities, under PyTorch's names."""

from minigrad.exports import export
from minigrad.utils import data as data

export(__name__)
export(data.__name__)
