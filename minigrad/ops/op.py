"""What an op is: a name, a NumPy forward pass and one derivative rule per input."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array, or a NumPy scalar where it has no dimensions."""

Value: TypeAlias = Any
"""An array, a Python number or a tensor: ops and rules run on all three."""

Args: TypeAlias = dict[str, Any]
"""An op's other arguments, by name. Nodes share them, so they never change."""

NO_ARGS: Args = {}

Kind: TypeAlias = Literal["elementwise", "move", "select", "user", "other"]


class ShapeError(RuntimeError, ValueError):
    """Shapes that do not fit. PyTorch raises the first base class for this, NumPy the second."""


class Traced:
    """A value that records the ops run on it. This is all that ops know of `Tensor`."""

    __slots__ = ()

    @staticmethod
    def _apply(op: Op, inputs: Sequence[Value], args: Args) -> Any:
        raise NotImplementedError

    def _read(self) -> Array:
        raise NotImplementedError


class Op:
    """A primitive. Call it with its inputs by position and its other arguments by keyword.

    Each rule is `rule(g, out, *inputs, **args)`: given the gradient `g` of the output, it
    returns that of one input, still broadcast. An op with any number of inputs has one `joint`
    rule instead, which returns a function from an input's position to its gradient. An op with
    no rule is not differentiable and is not recorded.

    `kind` says how entries travel, so that those which a selection leaves out can be followed:
    "elementwise" keeps them in place, "move" rearranges or adds them, "select" drops some.
    "user" marks a user's code, which may have side effects and so must run only once.
    A `reusable` op's rules read shapes alone, so a backward pass need not spend it.
    `needs` says which shapes fit, for the error message.
    """

    __slots__ = ("differentiable", "forward", "joint", "kind", "name", "needs", "reusable", "rules")

    def __init__(
        self,
        name: str,
        forward: Callable[..., Array],
        *rules: Callable[..., Value],
        joint: Callable[..., Callable[[int], Value]] | None = None,
        kind: Kind = "other",
        reusable: bool = False,
        needs: str = "",
    ) -> None:
        self.name, self.forward, self.rules, self.joint = name, forward, rules, joint
        self.kind, self.reusable, self.needs = kind, reusable, needs
        self.differentiable = bool(rules or joint)

    def __call__(self, *inputs: Value, **args: Any) -> Value:
        for x in inputs:
            if isinstance(x, Traced):
                return x._apply(self, inputs, args)
        return self.forward(*inputs, **args)

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def named(self, name: str) -> Op:
        """The same op under the name that the user wrote, for pictures and messages."""
        twin = copy.copy(self)
        twin.name = name
        return twin

    def explain(self, error: Exception, inputs: list[Array]) -> Exception:
        """Restate an error that NumPy raised in `forward` in terms of this op and its shapes."""
        shapes = [np.shape(x) for x in inputs]
        listed = " and ".join(map(str, shapes if len(shapes) < 5 else dict.fromkeys(shapes)))
        where = f"{self.name} of shape{'s' * (len(shapes) > 1)} {listed}"
        if isinstance(error, IndexError):
            return IndexError(f"{where}: {error}")
        if isinstance(error, ShapeError | np.linalg.LinAlgError):
            return ShapeError(f"{where}: {error}")
        if "could not be broadcast" in str(error) and not self.needs:
            return ShapeError(
                f"{where}: counted from the right, sizes must be equal or 1. "
                "Line them up with unsqueeze or reshape."
            )
        return ShapeError(f"{where}: {self.needs or error}")


def elementwise(name: str, forward: Callable[..., Array], *rules: Callable[..., Value]) -> Op:
    """An op whose output entries each depend on the input entries at the same place alone."""
    return Op(name, forward, *rules, kind="elementwise")
