"""Optimisers and learning-rate schedulers, with PyTorch's formulas and defaults."""

from minigrad.exports import export
from minigrad.optim import lr_scheduler as lr_scheduler
from minigrad.optim.algorithms import *
from minigrad.optim.lbfgs import LBFGS as LBFGS
from minigrad.optim.optimizer import Optimizer as Optimizer

export(__name__)
export(lr_scheduler.__name__)
