"""SciPy's ufuncs. Most are ops, which answer them once loaded; these are other names for ops."""

import functools

import scipy.special

from minigrad.numpy.dispatch import RULES
from minigrad.ops import arithmetic, special

RULES.update({scipy.special.expm1: arithmetic.expm1, scipy.special.log1p: arithmetic.log1p})
_BESSEL = {"j{}": special.jv, "i{}": special.iv, "k{}": special.kv, "i{}e": special.ive}
for name, op in _BESSEL.items():
    for order in (0, 1):
        RULES[getattr(scipy.special, name.format(order))] = functools.partial(op, order)
