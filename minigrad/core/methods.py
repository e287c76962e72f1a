"""What the families of `Tensor` methods share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from minigrad.core.graph import Node
from minigrad.core.storage import Alias
from minigrad.ops.op import Args, Array, Op, Traced, Value

TensorT = TypeVar("TensorT")


class Methods(Traced, Generic[TensorT]):
    """The part of `Tensor` that its methods build on. `TensorT` is `Tensor`, which imports this."""

    __slots__ = ("_alias", "_node", "_value")
    _value: Array  # never written to; out of date while there is an alias, so use `_read()`
    _node: Node
    _alias: Alias | None

    if TYPE_CHECKING:

        @staticmethod
        def _wrap(value: Array, node: Node = ...) -> TensorT: ...
        @staticmethod
        def _apply(op: Op, inputs: Sequence[Value], args: Args = ...) -> TensorT: ...
        def _apply1(self, op: Op) -> TensorT: ...
        def _apply2(self, op: Op, y: Value) -> TensorT: ...
        def _view(self, op: Op, **args: Any) -> TensorT: ...
        def __getitem__(self, index: Any) -> TensorT: ...

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._value.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._value.ndim  # type: ignore[no-any-return]

    @property
    def dtype(self) -> Any:
        """`float64`, `float32`, `int64` or `bool`."""
        return self._value.dtype
