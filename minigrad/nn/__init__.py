"""Layers, activations and losses, to build models from."""

from minigrad.nn import functional as functional
from minigrad.nn import init as init
from minigrad.nn import parameter as parameter
from minigrad.nn import utils as utils
from minigrad.nn.activations import *
from minigrad.nn.attention import *
from minigrad.nn.containers import *
from minigrad.nn.images import *
from minigrad.nn.layers import *
from minigrad.nn.losses import *
from minigrad.nn.module import *
from minigrad.nn.normalization import *
from minigrad.nn.parallel import *
from minigrad.nn.recurrent import *
from minigrad.tensors import missing as _missing

__getattr__ = _missing.missing_from(__name__)
