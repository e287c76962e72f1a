"""`numpy.linalg`, whose functions also take lists of values with a gradient."""

from numpy.linalg import *  # noqa: F403
