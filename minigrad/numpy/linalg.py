"""`numpy.linalg`, whose functions also take lists of values with a gradient."""

import numpy as _np

from minigrad.arrays import namespace as _namespace

globals().update(_namespace.wrappers(_np.linalg))
__all__, __getattr__, __dir__ = _namespace.rest_of(_np.linalg)
