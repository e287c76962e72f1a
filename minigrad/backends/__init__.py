"""The settings of PyTorch's GPU libraries. They can be set, and change nothing on a CPU."""

from types import SimpleNamespace

from minigrad.backends import cudnn as cudnn
from minigrad.cuda import is_available

mps = SimpleNamespace(is_available=is_available, is_built=is_available)
cuda = SimpleNamespace(is_built=is_available, matmul=SimpleNamespace(allow_tf32=False))
