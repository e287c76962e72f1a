"""Linear layers, embeddings, and layers that reshape."""

import math
from collections.abc import Sequence
from typing import Any, Self

from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.functional.checks import as_input
from minigrad.nn.module import Configured
from minigrad.tensors import Parameter, Tensor, Value, zeros

__all__ = ["Embedding", "Flatten", "Linear", "Unflatten"]


def new_parameter(shape: int | Sequence[int], wanted: bool = True, **factory: Any) -> Any:
    """A parameter of zeros, for `reset_parameters` to fill. None if it is not `wanted`.

    Every layer passes its other keywords here as `factory`: they are `device` and `dtype`.
    """
    if unknown := factory.keys() - {"device", "dtype"}:
        raise TypeError(f"minigrad lacks the argument {unknown.pop()!r} of this layer")
    if any(isinstance(n, float | tuple) for n in (shape if isinstance(shape, tuple) else [shape])):
        raise TypeError(f"a layer's sizes are integers, such as n // 2 or x.shape[1], not {shape}")
    values = zeros(shape, **factory)
    return Parameter(values) if wanted else None


class Weighted(Configured):
    """A layer with a weight and perhaps a bias, which start as in PyTorch."""

    weight: Parameter
    bias: Any

    def reset_parameters(self) -> None:
        """Draw them anew, uniformly within 1 / sqrt(inputs per output)."""
        bound = 1 / math.sqrt(math.prod(self.weight.shape[1:]) or math.inf)
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """A fully connected layer: `x @ weight.T + bias`.

    It maps shape (..., in_features) to (..., out_features). `weight` has shape (out_features,
    in_features). It and `bias` start uniformly within `1 / sqrt(in_features)` of 0.

    Args:
        in_features: The last size of the input.
        out_features: The last size of the output.
        bias: Whether to add a learned bias.
        device, dtype: Where the parameters live, which is the CPU, and their type of float.

    >>> layer = nn.Linear(3, 2)
    >>> layer(mg.ones(10, 3)).shape, layer.weight.shape
    ((10, 2), (2, 3))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight = new_parameter((out_features, in_features), device=device, dtype=dtype)
        self.bias = new_parameter(out_features, bias, device=device, dtype=dtype)
        self.reset_parameters()

    def forward(self, input: Value) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Embedding(Configured):
    """A table with a learned vector for each index, such as each word of a vocabulary.

    It computes `weight[input]`, from integers of any shape (...) to shape (..., embedding_dim).

    Args:
        num_embeddings: The number of rows. Indices go from 0 to one less than this.
        embedding_dim: The length of each vector.
        padding_idx: An index whose row starts at 0 and gets no gradient.
        factory: `device` and `dtype`, as for `Linear`.

    >>> nn.Embedding(100, 8)(mg.tensor([[4, 17, 4]])).shape
    (1, 3, 8)
    """

    _not_called = "_fill_padding_idx_with_zero"

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        **factory: Any,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else range(num_embeddings)[padding_idx]
        self.weight = new_parameter((num_embeddings, embedding_dim), **factory)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the table anew from the standard normal distribution. The padding row is 0."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, embeddings: Value, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """An embedding that shares the entries of a given table."""
        rows, columns = embeddings.shape
        layer = cls(rows, columns, padding_idx)
        layer.weight = Parameter(embeddings, requires_grad=not freeze)
        return layer

    def forward(self, input: Value) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)


class Flatten(Configured):
    """Merges all dimensions but the batch, as between a convolution and a `Linear` layer.

    Args:
        start_dim, end_dim: The first and the last dimension to merge.

    >>> nn.Flatten()(mg.ones(10, 3, 4, 4)).shape
    (10, 48)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Value) -> Tensor:
        return as_input(input).flatten(self.start_dim, self.end_dim)


class Unflatten(Configured):
    """Splits one dimension into several, which undoes `Flatten`.

    Args:
        dim: The dimension to split.
        unflattened_size: The new sizes. One of them may be -1.

    >>> nn.Unflatten(1, (3, 4, 4))(mg.ones(10, 48)).shape
    (10, 3, 4, 4)
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, input: Value) -> Tensor:
        return as_input(input).unflatten(self.dim, self.unflattened_size)
