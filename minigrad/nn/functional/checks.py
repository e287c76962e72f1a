"""Checks on what a layer or a loss is given."""

from minigrad.ops import memory
from minigrad.tensors import Tensor, Value, as_tensor, int64


def as_input(x: Value) -> Tensor:
    """A layer's or a loss's input as a tensor. It names the usual mistakes in the layer before."""
    if isinstance(x, Tensor):
        return x
    if x is None:
        raise TypeError("expected a tensor, but got None. Does a forward method lack its return?")
    if isinstance(x, tuple) and x and isinstance(x[0], Tensor) and x[0].ndim:
        raise TypeError(
            "expected a tensor, but got a tuple. Recurrent and attention layers return two "
            "results: in a forward method of your own, write output, _ = self.lstm(x)."
        )
    return as_tensor(x)


def floats(name: str, input: Value) -> Tensor:
    """`input` as a tensor, once it is known to hold floats."""
    if (x := as_input(input)).dtype.kind != "f":
        raise TypeError(f"{name} takes floats, not {x.dtype}: call .double() first")
    return x


def check_probability(p: float) -> float:
    """`p`, once it is known to be a probability."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout's p is a probability from 0 to 1, not {p}")
    return p


def check_labels(name: str, what: str, labels: Tensor, count: int) -> None:
    """Raise unless all labels are integers from 0 to `count` - 1. NumPy would wrap -1 around."""
    if labels.dtype != int64:
        raise TypeError(f"{name}: each {what} is an integer, not {labels.dtype}. Call .long().")
    if not memory.in_range(labels, count=count):
        wrong = labels[(labels < 0) | (labels >= count)][0].item()
        raise IndexError(f"{name}: {what} {wrong} is out of range. Count from 0 to {count - 1}.")
