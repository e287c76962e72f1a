"""The orders in which to go through a data set."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from numbers import Integral
from types import GenericAlias
from typing import Any

from minigrad.tensors import Generator, as_tensor, float64, randint, randperm

__all__ = [
    "BatchSampler", "RandomSampler", "Sampler", "SequentialSampler", "SubsetRandomSampler",
    "WeightedRandomSampler",
]  # fmt: skip


class Sampler:
    """Anything whose `__iter__` yields indices is a sampler. This base class is optional."""

    __class_getitem__: Any = classmethod(GenericAlias)


@dataclass(eq=False)
class SequentialSampler(Sampler):
    """All indices, in order."""

    data_source: Sized

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


@dataclass(eq=False)
class RandomSampler(Sampler):
    """`num_samples` random indices. Without `replacement`, none repeats until all have come."""

    data_source: Sized
    replacement: bool = False
    num_samples: int | None = None
    generator: Generator | None = None

    def __len__(self) -> int:
        return len(self.data_source) if self.num_samples is None else self.num_samples

    def __iter__(self) -> Iterator[int]:
        # On 32 bits, `len(self)` would overflow for a huge `num_samples`.
        total, wanted = len(self.data_source), self.__len__()
        if wanted and not total:
            raise ValueError("cannot draw from an empty data set")
        for done in range(0, wanted, total or 1):  # a part at a time, as `wanted` may be huge
            if self.replacement:
                part = randint(total, (min(total, wanted - done),), generator=self.generator)
            else:
                part = randperm(total, generator=self.generator)[: wanted - done]
            yield from part.tolist()


@dataclass(eq=False)
class SubsetRandomSampler(Sampler):
    """The given indices, shuffled."""

    indices: Any
    generator: Generator | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[i] for i in RandomSampler(self.indices, generator=self.generator))


@dataclass(eq=False)
class WeightedRandomSampler(Sampler):
    """`num_samples` indices, with probabilities in proportion to `weights`."""

    weights: Any
    num_samples: int
    replacement: bool = True
    generator: Generator | None = None

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        weights = as_tensor(self.weights, float64)
        if weights.ndim != 1:
            raise ValueError(f"weights needs one number per item, not shape {weights.shape}")
        draws = weights.multinomial(len(self), self.replacement, generator=self.generator)
        yield from draws.tolist()


@dataclass(eq=False)
class BatchSampler(Sampler):
    """What a sampler yields, in lists of `batch_size`."""

    sampler: Iterable[Any]
    batch_size: int
    drop_last: bool

    def __post_init__(self) -> None:
        if not isinstance(self.batch_size, Integral) or self.batch_size < 1:
            raise ValueError(
                "batch_size must be an integer of at least 1. To batch inputs along with their "
                "targets, write DataLoader(TensorDataset(x, y), batch_size=32)."
            )

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[list[Any]]:
        items = iter(self.sampler)
        while batch := list(itertools.islice(items, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch
