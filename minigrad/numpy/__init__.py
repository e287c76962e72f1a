"""NumPy, with arrays that can be built and filled in under a transform.

Write `import minigrad.numpy as np`. Outside a transform each function gives what NumPy's does, and
any name without a rule is NumPy's own.

>>> import minigrad.numpy as np
>>> def f(x):
...     y = np.zeros(2)
...     y[0] = x**2
...     return np.sum(y + np.array([x, 1.0]))
>>> print(mg.grad(f)(3.0))
7.0
"""

import numpy as _np

from minigrad.arrays import namespace as _namespace
from minigrad.numpy import linalg as linalg
from minigrad.numpy import random as random

globals().update(_namespace.wrappers(_np))
r_, c_ = _namespace.Joiner(_np.r_), _namespace.Joiner(_np.c_)
__all__, __getattr__, __dir__ = _namespace.rest_of(_np)
