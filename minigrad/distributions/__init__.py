"""Probability distributions. The modules have PyTorch's names, as programs import from them."""

from minigrad.distributions.bernoulli import Bernoulli as Bernoulli
from minigrad.distributions.beta import Beta as Beta
from minigrad.distributions.categorical import Categorical as Categorical
from minigrad.distributions.distribution import Distribution as Distribution
from minigrad.distributions.independent import Independent as Independent
from minigrad.distributions.kl import kl_divergence as kl_divergence
from minigrad.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from minigrad.distributions.normal import Normal as Normal
from minigrad.distributions.uniform import Uniform as Uniform
from minigrad.exports import export

export(__name__)
