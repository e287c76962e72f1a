"""The settings of PyTorch's GPU libraries. They can be set, and change nothing on a CPU."""

from types import SimpleNamespace

from minigrad.stand_ins.settings import is_available
from minigrad.stand_ins.settings import mps as mps

# The import is relative, since this package is loaded as `minigrad.backends`.
from . import cudnn as cudnn

cuda = SimpleNamespace(is_built=is_available, matmul=SimpleNamespace(allow_tf32=False))
