"""`scipy.spatial`."""

import scipy.spatial

from minigrad.scipy.spatial import distance
from minigrad.scipy.wrapping import rest_from

__all__ = ["distance"]
__getattr__ = rest_from(scipy.spatial)
