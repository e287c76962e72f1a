"""The layers. The files have PyTorch's names, as programs import from them."""

from minigrad.exports import export
from minigrad.nn.module import Module as Module
from minigrad.nn.modules import module as module

export(__name__, "Import layers from minigrad.nn itself.")
