"""`numpy.random`, whose normal, lognormal, uniform and exponential draws keep a gradient."""

from numpy.random import *  # noqa: F403
