"""Helpers for training."""

from minigrad.nn.utils import parametrizations as parametrizations
from minigrad.nn.utils import rnn as rnn
from minigrad.nn.utils.clipping import *
from minigrad.nn.utils.weights import *
from minigrad.tensors import missing as _missing

__getattr__ = _missing.missing_from(__name__)
