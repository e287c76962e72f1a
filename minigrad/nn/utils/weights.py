"""Other forms of a model's weights: as one vector, and as a magnitude and a direction."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

from minigrad.nn.module import Module
from minigrad.tensors import Parameter, ShapeError, Tensor, cat

__all__ = ["parameters_to_vector", "vector_to_parameters", "weight_norm"]

M = TypeVar("M", bound=Module)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined into one differentiable vector.

    >>> nn.utils.parameters_to_vector(nn.Linear(2, 3).parameters()).shape
    (9,)
    """
    return cat([p.reshape(-1) for p in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Give each parameter its part of a vector. As in PyTorch, they then share its memory.

    >>> layer = nn.Linear(2, 1)
    >>> nn.utils.vector_to_parameters(mg.tensor([1.0, 2.0, 3.0]), layer.parameters())
    >>> layer.weight.tolist(), layer.bias.tolist()
    ([[1.0, 2.0]], [3.0])
    """
    vec._guard_transforms("vector_to_parameters", "Use backward() and each parameter's .grad.")
    tensors = list(parameters)
    sizes = [p.numel() for p in tensors]
    if vec.shape != (sum(sizes),):
        raise ShapeError(f"expected a vector of shape ({sum(sizes)},), but got {vec.shape}")
    for p, part in zip(tensors, vec.detach().split(sizes)):
        p.data = part.view_as(p)


def _norms(v: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. For None and -1, PyTorch takes that of the whole."""
    if dim is None or dim == -1:
        return v.norm()
    others = [d for d in range(v.ndim) if d != dim % v.ndim]
    return v.norm(2, others, keepdim=True) if others else v.abs()


def split_weight(module: Module, name: str, dim: int | None) -> tuple[Parameter, Parameter]:
    """Take a weight out of its module, and return its magnitude and its direction."""
    if not isinstance(vars(module).get(name), Parameter):
        raise ValueError(f"this {type(module).__name__} has no parameter {name!r} to normalise")
    v = vars(module).pop(name).detach()
    return Parameter(_norms(v, dim)), Parameter(v)


def join_weight(dim: int | None, g: Tensor, v: Tensor) -> Tensor:
    """The weight with magnitude `g` and the direction of `v`."""
    return v * (g / _norms(v, dim))


def _recompute(name: str, dim: int | None, module: Module, args: Any = ()) -> None:
    g, v = getattr(module, f"{name}_g"), getattr(module, f"{name}_v")
    setattr(module, name, join_weight(dim, g, v))


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Train a weight as `g * v / norm(v)`, so that its magnitude and direction are learned apart.

    The parameter `name` is replaced by `weight_g` and `weight_v`, from which it is computed before
    each call. There is one norm for each slice along `dim`, or one in all if `dim` is None.

    >>> layer = nn.utils.weight_norm(nn.Linear(3, 2))
    >>> layer.weight_g.shape, layer.weight_v.shape
    ((2, 1), (2, 3))
    """
    vars(module).update(zip([f"{name}_g", f"{name}_v"], split_weight(module, name, dim)))
    _recompute(name, dim, module)
    module.register_forward_pre_hook(functools.partial(_recompute, name, dim))
    return module
