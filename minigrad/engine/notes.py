"""What the rest of the package may note on a node. The engine never reads it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypedDict


class Notes(TypedDict, total=False):
    """Nodes may share their notes, so these are replaced and never changed in place."""

    name: str | None  # what pictures and reports call the tensor
    owner: Callable[[], Any] | None  # a weak reference to the tensor whose `.grad` this node fills
    hooks: tuple[Callable[[Any], Any], ...]  # from `register_hook`
    before_freezing: Any  # the leaf to go back to, if the tensor requires grad again
    scope: Any  # the modules that were running
    line: str | None  # the user's line, under `detect_anomaly`
    backward: bool  # whether a recorded backward pass made the node
    gradients: dict[int, Any]  # by each node's order, the small gradients of the last pass
    bypass: tuple[Any, ...]  # copies of the node that lead round a sigmoid
    cut: bool  # whether no backward pass can get from here to a leaf
    warned_of_softmax: bool  # whether a loss has said that it got probabilities for logits
    from_arrays: bool  # whether only arrays under a transform lie behind it


current_notes: ContextVar[Notes] = ContextVar("current_notes", default=Notes())  # noqa: B039
"""The notes that a new node starts with, such as the module that is running."""
