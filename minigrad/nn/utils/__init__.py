"""Helpers for training."""

from minigrad.exports import export
from minigrad.nn.utils import parametrizations as parametrizations
from minigrad.nn.utils import rnn as rnn
from minigrad.nn.utils.clip_grad import *
from minigrad.nn.utils.weights import *

export(__name__, hints={"weight_norm": "It is a function here: import it from minigrad.nn.utils."})
