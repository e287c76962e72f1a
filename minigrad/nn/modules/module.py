"""`Module`, where PyTorch programs also import it from."""

from minigrad.nn.module import Module as Module
