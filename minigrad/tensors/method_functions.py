"""`exp(x)` for `x.exp()`, and so on. The stub file beside this one declares them for editors."""

import inspect

from minigrad.tensors.core import Tensor
from minigrad.tensors.functions import as_function

_FAMILIES = ("Elementwise", "Reductions", "Shapes", "Indexing", "Products")
_METHODS_ONLY = {"dim", "ndimension", "nelement", "size", "repeat", "unfold", "where"}
_METHODS_ONLY |= {"expand", "expand_as", "reshape_as", "view", "view_as"}
_FUNCTIONS = {
    name: as_function(method)
    for family in Tensor.__mro__
    for name, method in (vars(family).items() if family.__name__ in _FAMILIES else ())
    if inspect.isfunction(method) and name.strip("_") == name and name not in _METHODS_ONLY
}
__all__ = list(_FUNCTIONS)
globals().update(_FUNCTIONS)
