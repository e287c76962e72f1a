"""PyTorch's newer spelling of weight normalisation."""

from typing import Any

from minigrad.nn.module import Module
from minigrad.nn.modules.container import ModuleDict
from minigrad.nn.utils.weights import M, join_weight, split_weight


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Train a weight as `g * v / norm(v)`, computed whenever it is read.

    This is `nn.utils.weight_norm`, except that `g` and `v` are saved as `original0` and
    `original1` under `parametrizations.weight`.

    >>> layer = nn.utils.parametrizations.weight_norm(nn.Linear(3, 2, bias=False))
    >>> list(layer.state_dict())
    ['parametrizations.weight.original0', 'parametrizations.weight.original1']
    """
    pair: Any = Module()
    pair.original0, pair.original1 = split_weight(module, name, dim)
    vars(module).setdefault("parametrizations", ModuleDict())[name] = pair
    weight = property(lambda self: join_weight(dim, *self.parametrizations[name].parameters()))
    module.__class__ = type(f"Parametrized{type(module).__name__}", (type(module),), {name: weight})
    return module
