"""Tell a state dict that was edited from one that has only followed its model's training."""

from minigrad.ops.op import Array
from minigrad.tensors.core import Tensor
from minigrad.tensors.storage import Alias


class _Watched(Alias):
    """An alias that keeps its `first` values, until it is written to or viewed in order to be."""

    __slots__ = ("first",)
    first: Array

    def window(self) -> Array:
        self.first = None
        return super().window()

    def replace(self, array: Array) -> None:
        self.first = None
        super().replace(array)

    def read(self, last: Array) -> Array:
        first = self.first
        values, self.first = super().read(last), first
        return values


def watch(tensor: Tensor) -> Tensor:
    """`tensor.detach()`, for `has_drifted` to look at later."""
    entry = tensor.detach()
    alias = entry._share()
    entry._alias = watched = _Watched(alias.storage, alias.path, alias.view, alias.viewed)
    watched.first = tensor._array()
    return entry


def has_drifted(pairs: list[tuple[Tensor, Tensor]]) -> bool:
    """Whether an entry from `watch` shares the memory of the tensor that it is paired with, and
    has changed although nothing was written to any entry on that memory."""
    shared = [
        (entry, alias)
        for tensor, entry in pairs
        if isinstance(alias := entry._alias, _Watched) and alias.storage is tensor._share().storage
    ]
    edited = {alias.storage for _, alias in shared if alias.first is None}
    return any(
        alias.storage not in edited and alias.first.tobytes() != entry._read().tobytes()
        for entry, alias in shared
    )
