"""Data in batches. The modules have PyTorch's names, as programs import from them."""

from minigrad.utils.data import distributed as distributed
from minigrad.utils.data.dataloader import *
from minigrad.utils.data.dataset import *
from minigrad.utils.data.sampler import *
