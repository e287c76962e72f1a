"""Reverse-mode autodiff for tiny models: PyTorch's spelling, on NumPy.

Start with `tensor`, `nn` and `optim` to train a model; `gradcheck` to verify a gradient; `draw`
and `summary` to see a graph; `grad` for NumPy code; and `compile` to make a step fast.
"""

import functools as _functools
import importlib as _importlib
import typing as _typing

import numpy as _numpy

from minigrad import autograd as autograd
from minigrad import exports as _exports
from minigrad import linalg as linalg
from minigrad import nn as nn
from minigrad import optim as optim
from minigrad import stand_ins as _stand_ins
from minigrad import utils as utils
from minigrad.engine.mode import *
from minigrad.ops import dtypes as _dtypes
from minigrad.ops.dtypes import *
from minigrad.stand_ins.settings import *
from minigrad.tensors import random as random
from minigrad.tensors import typed as _typed
from minigrad.tensors.core import *
from minigrad.tensors.creation import *
from minigrad.tensors.devices import *
from minigrad.tensors.functions import *
from minigrad.tensors.method_functions import *
from minigrad.tensors.methods import exits as _exits
from minigrad.tensors.printing import *
from minigrad.tensors.random import *
from minigrad.tensors.typed import *

if _typing.TYPE_CHECKING:  # These load on first use, which keeps `import minigrad` quick.
    from minigrad import distributions as distributions
    from minigrad import math as math
    from minigrad import numpy as numpy
    from minigrad.check import *
    from minigrad.compiler import *
    from minigrad.serialization import *
    from minigrad.stand_ins import backends as backends
    from minigrad.stand_ins import cuda as cuda
    from minigrad.transforms import *
    from minigrad.viz import *

__version__ = "0.3.0"
__path__.extend(_stand_ins.__path__)  # noqa: F405

e, inf, nan, pi = _numpy.e, _numpy.inf, _numpy.nan, _numpy.pi
float, double, bool = _dtypes.float32, _dtypes.float64, _dtypes.bool_
# There is one type of integer, so the names of the narrower ones stand for it.
long = int = int32 = short = int16 = int8 = _dtypes.int64
# Programs name these in branches for a GPU. Making a tensor of one raises.
half = float16 = bfloat16 = _typed.dtype("float16")

_MODULES = "backends cuda distributed distributions math multiprocessing numpy onnx"
_TRANSFORMS = "elementwise_grad grad hessian hvp jacobian jvp value_and_grad vjp"
_LAZY = {
    **{name: f"minigrad.{name}" for name in _MODULES.split()},
    **dict.fromkeys(["gradcheck", "numerical_grad", "GradcheckError"], "minigrad.check"),
    **dict.fromkeys(["load", "save"], "minigrad.serialization"),
    **dict.fromkeys(["draw", "summary"], "minigrad.viz"),
    **dict.fromkeys(_TRANSFORMS.split(), "minigrad.transforms"),
    "compile": "minigrad.compiler",
}
_IN_NUMPY = "See in docs/numpy.md whether np.{} takes tensors, as most of NumPy's functions do. "
_HINTS = {name: _IN_NUMPY.format(name) + _exports.ADVICE for name in _numpy.__all__}
_HINTS |= dict.fromkeys(["array", "asarray", "ndarray"], "Write mg.tensor(data) to make a tensor.")
_HINTS |= dict.fromkeys(vars(utils.data)["__all__"], "Import it from minigrad.utils.data.")
_HINTS |= dict.fromkeys(["F", "functional"], "Write import minigrad.nn.functional as F.")
_HINTS |= dict.fromkeys(["optimizer", "optimizers", "optimiser"], "Write mg.optim.")
_exports.export(__name__, lazy=_LAZY, hints=_HINTS)
# NumPy's side is built on `Tensor`, and loads when a NumPy function first meets one.
_load = _functools.cache(_importlib.import_module)
_exits.set_numpy_dispatch(lambda *call: _load("minigrad.arrays").run_numpy(*call))
_CHECKS = dict.fromkeys(["gradcheck", "gradgradcheck"], "minigrad.check.torch_style")
_exports.export("minigrad.autograd", lazy=_CHECKS)
