"""Optimisers and learning-rate schedulers, with PyTorch's formulas and defaults."""

from minigrad.optim import lr_scheduler as lr_scheduler
from minigrad.optim.algorithms import *
from minigrad.optim.lbfgs import *
from minigrad.optim.optimizer import *
from minigrad.tensors.missing import missing_from as _missing_from

__getattr__ = _missing_from(__name__)
