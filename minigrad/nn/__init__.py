"""Layers, activations and losses, to build models from."""

from minigrad.exports import export
from minigrad.nn import functional as functional
from minigrad.nn import init as init
from minigrad.nn import modules as modules
from minigrad.nn import parallel as parallel
from minigrad.nn import parameter as parameter
from minigrad.nn import utils as utils
from minigrad.nn.module import Module as Module
from minigrad.nn.modules.activation import *
from minigrad.nn.modules.container import *
from minigrad.nn.modules.conv import *
from minigrad.nn.modules.linear import *
from minigrad.nn.modules.loss import *
from minigrad.nn.modules.normalization import *
from minigrad.nn.modules.pooling import *
from minigrad.nn.modules.rnn import *
from minigrad.nn.modules.transformer import *
from minigrad.nn.parallel import DataParallel as DataParallel
from minigrad.tensors.core import Parameter as Parameter

export(__name__)
for _part in functional, init, parallel, utils.parametrizations, utils.rnn:
    export(_part.__name__)
