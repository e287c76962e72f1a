"""Python's `math`, whose smooth functions keep the gradient under a transform."""

from math import *  # noqa: F403
