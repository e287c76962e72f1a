from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from minigrad.nn.module import Module

__all__ = ["compile"]

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R = TypeVar("_R")
_M = TypeVar("_M", bound=Module)

class _CompiledFunction(Generic[_P, _R]):
    __wrapped__: Callable[_P, _R]
    __name__: str
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: _CompiledFunction[Concatenate[Any, _Q], _R],
        instance: object,
        owner: type | None = None,
    ) -> _CompiledFunction[_Q, _R]: ...
    def explain(self) -> str: ...

@overload
def compile(f: _M, fullgraph: bool = False) -> _M: ...  # type: ignore[overload-overlap]
@overload
def compile(f: Callable[_P, _R], fullgraph: bool = False) -> _CompiledFunction[_P, _R]: ...
@overload
def compile(
    *, fullgraph: bool = False
) -> Callable[[Callable[_P, _R]], _CompiledFunction[_P, _R]]: ...
