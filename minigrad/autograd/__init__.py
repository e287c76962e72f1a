"""Gradients on demand, ops of your own, and the hunt for a NaN."""

from minigrad.autograd.function import *
from minigrad.autograd.gradients import *
from minigrad.tensors.anomaly import *
