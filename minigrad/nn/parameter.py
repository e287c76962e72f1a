"""`Parameter`, where PyTorch programs also import it from."""

from minigrad.tensors.core import Parameter as Parameter
