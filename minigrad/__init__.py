"""Reverse-mode autodiff for tiny models: PyTorch's spelling, on NumPy."""

import importlib as _importlib
import typing as _typing
from math import inf as inf
from math import nan as nan
from math import pi as pi

from minigrad import autograd as autograd
from minigrad import linalg as linalg
from minigrad import nn as nn
from minigrad import optim as optim
from minigrad import utils as utils
from minigrad.engine.mode import *
from minigrad.numpy_api.functions import DIFFERENTIABLE as _NUMPY_FUNCTIONS
from minigrad.ops import dtypes as _dtypes
from minigrad.tensors.core import *
from minigrad.tensors.creation import *
from minigrad.tensors.functions import *
from minigrad.tensors.functions import FROM_METHODS as _FROM_METHODS
from minigrad.tensors.random import *
from minigrad.transforms import *

# These load on first use, which halves the time that `import minigrad` adds to NumPy's.
_ON_FIRST_USE = {
    "gradcheck": "check",
    "numerical_grad": "check",
    "GradcheckError": "check",
    "load": "serialization",
    "save": "serialization",
    "draw": "viz",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _ON_FIRST_USE:
        return getattr(_importlib.import_module(f"minigrad.{_ON_FIRST_USE[name]}"), name)
    hint = f" {_dtypes.NO_DEVICES}" if name in ("device", "cuda") else ""
    if name in [function.__name__ for function in _NUMPY_FUNCTIONS]:
        hint = f" Use np.{name}, which works on tensors and keeps their gradient."
    raise AttributeError(f"module 'minigrad' has no attribute {name!r}.{hint}")


def __dir__() -> list[str]:
    return [*globals(), *_ON_FIRST_USE]


globals().update(_FROM_METHODS)
float = float32 = _dtypes.float32
double = float64 = _dtypes.float64
long = int64 = _dtypes.int64
bool = _dtypes.bool_
