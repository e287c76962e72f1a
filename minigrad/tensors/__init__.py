"""`Tensor`: its methods, its creation, its views and writes, and the guards on them.

Layers, optimisers and tools import what they are written with from here. The files inside this
folder import from each other directly.
"""

from minigrad.engine.forward import apply as apply
from minigrad.engine.mode import *
from minigrad.ops.dtypes import *
from minigrad.ops.op import ShapeError as ShapeError
from minigrad.ops.op import Value as Value
from minigrad.tensors.arguments import to_shape as to_shape
from minigrad.tensors.backward.anomaly import NonFiniteError as NonFiniteError
from minigrad.tensors.core import *
from minigrad.tensors.core import Parameter as Parameter
from minigrad.tensors.core import wrap as wrap
from minigrad.tensors.creation import *
from minigrad.tensors.functions import *
from minigrad.tensors.random import *
from minigrad.tensors.random import sample as sample
