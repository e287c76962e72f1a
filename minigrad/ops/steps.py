"""Pieces of the optimisers' updates. On tiny arrays an op costs more than its arithmetic does."""

import numpy as np

from minigrad.ops.op import elementwise

average = elementwise("average", lambda old, x, decay: x * (1 - decay) + old * decay)
"""The next value of a running average of `x`."""

average_square = elementwise(
    "average_square", lambda old, x, decay: x * (1 - decay) * x + old * decay
)
"""The next value of a running average of `x * x`."""

add_normalized = elementwise(
    "add_normalized", lambda p, g, square, eps, alpha: g / (np.sqrt(square) + eps) * alpha + p
)
"""A step of `alpha` times `g` over a root mean square."""
