"""The layers, activations and losses of `nn`, as functions."""

from minigrad.nn.functional.activations import *
from minigrad.nn.functional.images import *
from minigrad.nn.functional.layers import *
from minigrad.nn.functional.losses import *
from minigrad.nn.functional.normalization import *
