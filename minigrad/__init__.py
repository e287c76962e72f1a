"""Reverse-mode autodiff for tiny models: PyTorch's spelling, on NumPy."""

import importlib as _importlib
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from minigrad import autograd as autograd
from minigrad import backends as backends
from minigrad import cuda as cuda
from minigrad import linalg as linalg
from minigrad import nn as nn
from minigrad import optim as optim
from minigrad import utils as utils
from minigrad.autograd.modes import inference_mode as inference_mode
from minigrad.autograd.modes import set_grad_enabled as set_grad_enabled
from minigrad.engine.mode import *
from minigrad.numpy.functions import DIFFERENTIABLE as _NUMPY_FUNCTIONS
from minigrad.ops import dtypes as _dtypes
from minigrad.ops.dtypes import *
from minigrad.settings import *
from minigrad.tensors import missing as _missing
from minigrad.tensors import random as random
from minigrad.tensors import typed as _typed
from minigrad.tensors.core import *
from minigrad.tensors.creation import *
from minigrad.tensors.devices import *
from minigrad.tensors.functions import *
from minigrad.tensors.functions import FROM_METHODS as _FROM_METHODS
from minigrad.tensors.printing import *
from minigrad.tensors.random import *
from minigrad.tensors.typed import *
from minigrad.transforms import *

__version__ = "0.2.0"

# These load on first use, which halves the time that `import minigrad` adds to NumPy's.
_ON_FIRST_USE = {
    "gradcheck": "check",
    "numerical_grad": "check",
    "GradcheckError": "check",
    "load": "serialization",
    "save": "serialization",
    "draw": "viz",
    "compile": "compiler",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _ON_FIRST_USE:
        return getattr(_importlib.import_module(f"minigrad.{_ON_FIRST_USE[name]}"), name)
    if name == "distributions":
        return _importlib.import_module("minigrad.distributions")
    advice = ""
    for function in _NUMPY_FUNCTIONS:
        if function.__name__ == name:
            place = "np.linalg" if "linalg" in function.__module__ else "np"
            advice = f"Use {place}.{name}, which works on tensors and keeps their gradient."
    raise _missing.lacks("torch", name, advice)


def __dir__() -> list[str]:
    return [*globals(), *_ON_FIRST_USE, "distributions"]


globals().update(_FROM_METHODS)
float, double, bool = _dtypes.float32, _dtypes.float64, _dtypes.bool_
# There is one type of integer, so the names of the narrower ones stand for it.
long = int = int32 = short = int16 = int8 = _dtypes.int64
# Programs name these in branches for a GPU. Making a tensor of one raises.
half = float16 = bfloat16 = _typed.dtype("float16")
