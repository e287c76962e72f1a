"""Gradients on demand, ops of your own, and the hunt for a NaN."""

import importlib as _importlib
import typing as _typing

from minigrad.autograd import functional as functional
from minigrad.autograd.function import *
from minigrad.autograd.gradients import *
from minigrad.autograd.modes import *
from minigrad.autograd.spellings import *
from minigrad.engine.mode import *
from minigrad.tensors import missing as _missing
from minigrad.tensors.backward.anomaly import *


def __getattr__(name: str) -> _typing.Any:
    if name in ("gradcheck", "gradgradcheck"):
        return getattr(_importlib.import_module("minigrad.check.torch_style"), name)
    raise _missing.lacks("autograd", name)
