"""Probability distributions. The modules have PyTorch's names, as programs import from them."""

from minigrad.distributions.bernoulli import *
from minigrad.distributions.beta import *
from minigrad.distributions.categorical import *
from minigrad.distributions.distribution import *
from minigrad.distributions.independent import *
from minigrad.distributions.kl import *
from minigrad.distributions.multivariate_normal import *
from minigrad.distributions.normal import *
from minigrad.distributions.uniform import *
from minigrad.exports import export

export(__name__)
