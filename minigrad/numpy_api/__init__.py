"""NumPy's side: its own functions and ufuncs, run on tensors."""

from minigrad.numpy_api.functions import dispatch
from minigrad.tensors.exits import Exits

Exits._dispatch = staticmethod(dispatch)
