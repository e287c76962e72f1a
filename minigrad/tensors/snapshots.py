"""Tell a state dict that was edited from one that has only followed its model's training."""

from collections.abc import Iterable
from typing import Any

from minigrad.ops.op import Array
from minigrad.tensors.core import Tensor
from minigrad.tensors.storage import Alias

DRIFTED = (
    "this state dict shares a model's memory, and has changed along with it. To keep the weights "
    "as they were, write best = copy.deepcopy(model.state_dict())."
)


class _Watched(Alias):
    """An alias that keeps its `first` values, until it is written to or viewed in order to be."""

    __slots__ = ("first",)
    first: list[Array]  # those values or nothing; its twins share the list

    def twin(self) -> Alias:
        return _watching(self, self.first)

    def window(self) -> Array:
        self.first.clear()
        return super().window()

    def replace(self, array: Array) -> None:
        self.first.clear()
        super().replace(array)

    def read(self, last: Array) -> Array:
        first = self.first.copy()
        values, self.first[:] = super().read(last), first
        return values


def _watching(alias: Alias, first: list[Array]) -> _Watched:
    watched = _Watched(alias.storage, alias.path, Alias.window(alias), alias.viewed)
    watched.first = first
    return watched


def watch(tensor: Tensor) -> Tensor:
    """`tensor.detach()`, for `has_drifted` to look at later."""
    entry = tensor.detach()
    entry._alias = _watching(entry._share(), [tensor._array()])
    return entry


def has_drifted(entries: Iterable[Any]) -> bool:
    """Whether an entry from `watch` has changed, although none on its memory was written to."""
    watched = [(x, alias) for x in entries if type(alias := getattr(x, "_alias", None)) is _Watched]
    edited = {alias.storage for _, alias in watched if not alias.first}
    return any(
        alias.storage not in edited and alias.first[0].tobytes() != entry._read().tobytes()
        for entry, alias in watched
    )
