"""Data in batches."""

from collections.abc import Iterator, Mapping
from typing import Any

from minigrad.ops.op import ShapeError
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.creation import arange, randperm
from minigrad.tensors.functions import stack


class Dataset:
    """Anything with `__len__` and `__getitem__` is a data set. This base class is optional."""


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


def _collate(items: list[Any]) -> Any:
    first = items[0]
    if isinstance(first, Mapping):
        return {key: _collate([item[key] for item in items]) for key in first}
    if isinstance(first, tuple | list):
        return [_collate(list(column)) for column in zip(*items, strict=True)]
    return items if isinstance(first, str) else stack(items)


class DataLoader:
    """Goes through a data set in batches, in a new order each time if `shuffle`."""

    def __init__(
        self, dataset: Any, batch_size: int = 1, shuffle: bool = False, *, drop_last: bool = False
    ) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self.dataset, self.batch_size = dataset, batch_size
        self.shuffle, self.drop_last = shuffle, drop_last

    def __len__(self) -> int:
        full, rest = divmod(len(self.dataset), self.batch_size)
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        data, size = self.dataset, self.batch_size
        order = (randperm if self.shuffle else arange)(len(data))
        for start in range(0, len(self) * size, size):
            rows = order[start : start + size]
            if type(data) is TensorDataset:
                yield list(data[rows])
            else:
                yield _collate([data[row] for row in rows.tolist()])
