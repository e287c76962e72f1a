"""Data in batches. The modules have PyTorch's names, as programs import from them."""

from minigrad.tensors.missing import missing_from as _missing_from
from minigrad.utils.data.dataloader import *
from minigrad.utils.data.dataset import *
from minigrad.utils.data.sampler import *

__getattr__ = _missing_from(__name__)
