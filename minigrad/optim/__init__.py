"""Optimisers and learning-rate schedulers, with PyTorch's formulas and defaults."""

from minigrad.exports import export
from minigrad.optim import lr_scheduler as lr_scheduler
from minigrad.optim.algorithms import *
from minigrad.optim.lbfgs import *
from minigrad.optim.optimizer import *

export(__name__)
