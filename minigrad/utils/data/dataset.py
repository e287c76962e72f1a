"""Data sets, and ways to split and join them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from types import GenericAlias
from typing import Any

from minigrad.tensors import Generator, ShapeError, Tensor, as_tensor, randperm

__all__ = ["Dataset", "Subset", "TensorDataset", "random_split"]


class Dataset:
    """Anything with `__len__` and `__getitem__` is a data set. This base class is optional."""

    __class_getitem__: Any = classmethod(GenericAlias)


class TensorDataset(Dataset):
    """Tensors whose rows belong together: item `i` is row `i` of each."""

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(map(as_tensor, tensors))
        if len(set(map(len, self.tensors))) != 1:
            shapes = [tensor.shape for tensor in self.tensors]
            raise ShapeError(f"TensorDataset of shapes {shapes}: all need the same number of rows")

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)


class Subset(Dataset):
    """The items of a data set at the given indices."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Deal a data set out at random, into parts of the given sizes or of the given fractions."""
    if not isinstance(lengths, Iterable):
        raise TypeError("random_split takes the size of each part, as in [0.8, 0.2]")
    total, sizes = len(dataset), [int(n) for n in lengths]
    if math.isclose(sum(lengths), 1):
        sizes = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(sizes)):
            sizes[i % len(sizes)] += 1
    if sum(sizes) != total or min(sizes) < 0:
        raise ValueError(f"the lengths {lengths} must be at least 0, and add up to {total} or to 1")
    order = iter(randperm(total, generator=generator).tolist())
    return [Subset(dataset, list(itertools.islice(order, size))) for size in sizes]
