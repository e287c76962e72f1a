"""Fetching items and joining them into batches."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import GenericAlias
from typing import Any

import numpy as np

from minigrad.tensors import Generator, float64, stack, tensor
from minigrad.trees import tree_map
from minigrad.utils.data.dataset import Subset, TensorDataset
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler
from minigrad.utils.overrides import Subclassable

__all__ = ["DataLoader", "default_collate"]

_ARRAYS = {np.ndarray, np.float64, np.float32, np.int64}  # NumPy joins these far more quickly.


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack items along a new first dimension. Dicts, lists and tuples are joined part by part."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        joined = {key: default_collate([item[key] for item in batch]) for key in first}
        with contextlib.suppress(TypeError):  # not every class of mapping is made from a dict
            return type(first)(joined)  # type: ignore[call-arg]
        return joined
    if isinstance(first, Sequence):
        if len(sizes := set(map(len, batch))) > 1:
            raise ValueError(f"a batch has items of lengths {sizes}: pad them in a collate_fn")
        return getattr(first, "_make", list)(map(default_collate, zip(*batch)))
    if all(isinstance(item, int | float) for item in batch):
        return tensor(batch, float64 if isinstance(first, float) else None)
    try:
        return tensor(np.array(batch)) if set(map(type, batch)) <= _ARRAYS else stack(batch)
    except (ValueError, TypeError) as error:
        error.add_note(
            "__getitem__ must return items of one shape: pad others in a collate_fn. "
            "For inputs and targets, use TensorDataset(x, y) and not the tuple (x, y)."
        )
        raise


class DataLoader(Subclassable):
    """Goes through a data set in batches.

    It loads in the calling thread, so PyTorch's settings for workers and pinning change nothing.

    Args:
        dataset: Anything with `__len__` and `__getitem__`, such as a `TensorDataset`. If it has
            `__getitems__`, that is called with each batch's list of indices.
        batch_size: The number of items in a batch, or None for single items.
        shuffle: Whether to go in a new random order each time.
        sampler, batch_sampler: The indices, or the lists of indices, in an order of your own.
        collate_fn: Joins a list of items into a batch. The default stacks them.
        drop_last: Whether to leave out a last batch that is not full.
        generator: The source of the random order.

    >>> from minigrad.utils.data import DataLoader, TensorDataset
    >>> loader = DataLoader(TensorDataset(mg.ones(10, 3), mg.arange(10)), batch_size=4)
    >>> [(x.shape, y.shape) for x, y in loader]
    [((4, 3), (4,)), ((4, 3), (4,)), ((2, 3), (2,))]
    """

    __class_getitem__: Any = classmethod(GenericAlias)
    _not_called = "_auto_collation _get_iterator _index_sampler"

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        *,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if sum([bool(shuffle), sampler is not None, batch_sampler is not None]) > 1:
            raise ValueError("shuffle, sampler and batch_sampler each set the order: use one")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("batch_sampler makes the batches: drop batch_size and drop_last")
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        self.batch_size = batch_size if batch_sampler is None else None
        if self.batch_size is not None:
            batch_sampler = BatchSampler(sampler, self.batch_size, drop_last)
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.drop_last, self.num_workers, self.generator = drop_last, num_workers, generator
        self.collate_fn = collate_fn or (_convert if batch_sampler is None else default_collate)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("batch_size", "shuffle", "sampler", "drop_last") and "collate_fn" in vars(self):
            raise ValueError(f"a DataLoader's {name} is fixed once it is built: make a new one")
        super().__setattr__(name, value)

    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order())

    def __iter__(self) -> Iterator[Any]:
        return (self._fetch(rows) for rows in self._order())

    def _fetch(self, rows: Any) -> Any:
        data = self.dataset
        if self.batch_sampler is None:
            return self.collate_fn(data[rows])
        while _is_plain_subset(data):
            data, rows = data.dataset, [data.indices[row] for row in rows]
        if fetch_all := getattr(data, "__getitems__", None):
            return self.collate_fn(fetch_all(rows))
        if type(data) is TensorDataset and self.collate_fn is default_collate:
            return list(data[tensor(rows)])  # far quicker than a row at a time
        return self.collate_fn([data[row] for row in rows])


def _is_plain_subset(data: Any) -> bool:
    own_way = hasattr(type(data), "__getitems__")
    return isinstance(data, Subset) and type(data).__getitem__ is Subset.__getitem__ and not own_way


def _convert(item: Any) -> Any:
    """Without batches, arrays still become tensors."""
    return tree_map(lambda x: tensor(x) if isinstance(x, np.ndarray) else x, item)
