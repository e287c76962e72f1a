"""Optimisers, with PyTorch's formulas and defaults."""

from minigrad.optim.algorithms import *
from minigrad.optim.optimizer import *
