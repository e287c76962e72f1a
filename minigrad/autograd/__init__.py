"""Gradients on demand, ops of your own, and the hunt for a NaN."""

import typing as _typing

from minigrad.autograd import functional as functional
from minigrad.autograd.function import *
from minigrad.autograd.gradients import *
from minigrad.engine.mode import *
from minigrad.tensors.backward.anomaly import *

if _typing.TYPE_CHECKING:  # The top-level package adds these, as they are built on this one.
    from minigrad.check.torch_style import gradcheck as gradcheck
    from minigrad.check.torch_style import gradgradcheck as gradgradcheck
