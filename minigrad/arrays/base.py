"""What traced arrays and scalars share: NumPy's attributes, methods and operators."""

import copy
import functools
import math
import numbers
import operator
from contextvars import ContextVar
from typing import Any

import numpy as np

from minigrad.engine.mode import grad_mode
from minigrad.ops.dtypes import DTYPES, to_array
from minigrad.tensors import Tensor, wrap
from minigrad.tensors.methods.exits import Exits
from minigrad.trees import tree_map

inside = ContextVar("inside_a_transform", default=False)
in_transform = inside.get
"""Whether this is inside a function that a transform has called."""

# Code tells numbers from arrays by `hasattr` with these names.
_PROBES = frozenset(["__getitem__", "__index__", "__iter__", "__round__", "dot"])
_NUMERIC = (Exits, float, int, np.ndarray, list, tuple, range, numbers.Number)


def _of_tensor(name: str) -> Any:
    return property(operator.attrgetter(f"tensor.{name}"), lambda x, v: setattr(x.tensor, name, v))


def _binary(ufunc: np.ufunc, reflected: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not (isinstance(other, _NUMERIC) or hasattr(other, "__array__")):
            # An array is compared with None or with text entry by entry.
            is_mask = ufunc in (np.equal, np.not_equal) and self.ndim
            return np.full(self.shape, ufunc is np.not_equal) if is_mask else NotImplemented
        if self.__class__ is float and isinstance(other, (list, tuple, range)):
            return NotImplemented  # Unlike NumPy's numbers, Python's take no list for an array.
        # Here `*` is no ufunc: it multiplies matrices, and an integer repeats a list.
        repeats = type(other) in {list, tuple} and isinstance(self, np.integer)
        if ufunc is np.multiply and (repeats or type(other) is np.matrix):
            return NotImplemented
        return type(self)._operate(self, ufunc, (other, self) if reflected else (self, other))

    return method


def _operators(ufunc: np.ufunc) -> tuple[Any, Any, Any]:
    """The methods for `x + y`, `y + x` and `x += y`. For a scalar, Python makes a new one."""

    def in_place(self: Any, other: Any) -> Any:
        if np.isscalar(self):
            return NotImplemented
        return self.__array_function__(ufunc, (), (self, other), {"out": (self,)})

    return _binary(ufunc), _binary(ufunc, reflected=True), in_place


def _unary(ufunc: np.ufunc) -> Any:
    return lambda x: x._operate(ufunc, (x,))


class _Flat:
    """`x.flat`: the entries of an array in order, to read or to write."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return math.prod(self.array.shape)

    def __getitem__(self, index: Any) -> Any:
        return copy.copy(self.array.reshape(-1)[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        np.put(self.array, np.arange(self.array.size)[index], values)


class _StandsFor(type):
    """Makes `type(x) == np.ndarray`, its name and its dtype answer as without a transform."""

    plain_type: Any = np.ndarray
    # With the plain type's hash, it would take that type's place in Python's own caches.
    __hash__ = type.__hash__
    __name__ = property(lambda cls: cls.plain_type.__name__)
    __module__ = property(lambda cls: cls.plain_type.__module__)
    dtype = property(lambda cls: np.dtype(cls.plain_type))

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.plain_type

    def __repr__(cls) -> str:
        return repr(cls.plain_type)


class NDArray(Exits, metaclass=_StandsFor):
    """A tensor with NumPy's attributes, methods, indexing and types: an `Array` or a `Scalar`.

    Ops take it for its `tensor`. A method that only tensors have is that tensor's. Its `__class__`
    is the one that it stands for, so that `isinstance(x, np.ndarray)` takes the usual branch.
    """

    __slots__ = ("tensor",)
    # These make the operators and ufuncs of pandas and of masked arrays leave the work to ours.
    __pandas_priority__ = __array_priority__ = 5000
    _CUT = """{} would lose the gradient of this value. Under a transform, write
    import minigrad.numpy as np   for np.array([a, b]), np.asarray(x) and filling in np.zeros(n)
    from minigrad import math     for math.exp(x) and the like
    x                             for float(x) and np.float64(x)
    a = np.array(a)               before writing to an array from outside the function
    a @ x                         for a.dot(x) of a plain array, and for np.matrix
    table.to_numpy() @ x          for pandas' table @ x, and .to_numpy() before other pandas methods
    x.detach().item()             to drop the gradient on purpose, as for a log"""
    _hidden: frozenset[str] = frozenset()  # the probes that the plain type lacks
    _wrap = staticmethod(wrap)
    _value, _node, _alias = _of_tensor("_value"), _of_tensor("_node"), _of_tensor("_alias")
    __class__ = property(lambda x: type(x).plain_type)
    # These methods are NumPy's functions of the same name.
    _methods: tuple[str, ...] = (
        "all", "any", "argmax", "argmin", "argpartition", "argsort", "clip", "cumprod", "cumsum",
        "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "put", "ravel", "repeat",
        "round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var",
    )  # fmt: skip

    def __init_subclass__(cls, stands_for: Any = np.ndarray) -> None:
        cls.plain_type, cls._hidden = stands_for, _PROBES.difference(dir(stands_for))

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def plain(self) -> Any:
        """A copy of this value as it is without a transform, with no gradient."""
        return np.array(self._read())

    def clone(self) -> Tensor:
        """A copy as a tensor. A compiled function's argument may have a type that tensors lack."""
        x = self.tensor.clone()
        return x if x.dtype in DTYPES else x.to(to_array(np.zeros(0, x.dtype)).dtype)

    def has_gradient(self) -> bool:
        """As `_is_live`, but inside a transform with no search of the graph."""
        return self.tensor.requires_grad and grad_mode.get() and (in_transform() or self._is_live())

    def __getattr__(self, name: str) -> Any:
        kind = self.__class__
        if name.startswith("__") or name in self._hidden or name == "tensor":
            raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
        if name in self._methods:
            return functools.partial(getattr(np, name), self)
        if hasattr(kind, name):
            self._guard(f"{kind.__name__}.{name}")
            return getattr(self.numpy() if kind is np.ndarray else self.plain(), name)
        return getattr(self.tensor, name)

    def _operate(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
        return Exits.__array_function__(self, ufunc, (), operands, {})

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __divmod__, __rdivmod__ = lambda x, y: (x // y, x % y), lambda x, y: (y // x, y % x)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __lt__, __le__, __eq__ = _binary(np.less), _binary(np.less_equal), _binary(np.equal)
    __gt__, __ge__, __ne__ = _binary(np.greater), _binary(np.greater_equal), _binary(np.not_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    size = property(lambda x: math.prod(x.shape))
    itemsize = property(lambda x: x.dtype.itemsize)
    nbytes = property(lambda x: x.size * x.itemsize)
    T, mT = property(np.transpose), property(np.matrix_transpose)
    real, imag, flat = property(np.real), property(np.imag), property(_Flat)
    conj = conjugate = lambda x: x
    device = "cpu"

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """As `np.reshape`, with the sizes one by one or in a tuple."""
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        """As `np.transpose`, with the axes one by one or in a tuple."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        """A copy with one dimension."""
        return np.ravel(self.copy(), order)

    def copy(self, order: Any = "C") -> Any:
        """A copy that stays in the graph."""
        return self.T.copy().T if order == "F" else type(self)(self.tensor.clone())

    __copy__ = __deepcopy__ = copy

    def __dir__(self) -> list[str]:
        return dir(type(self))  # a debugger gets each of these, so leave out those that raise

    def __bool__(self) -> bool:
        x = self.tensor
        return bool(x if x.numel() == 1 else x._read())

    def __format__(self, spec: str) -> str:
        return format(self.plain(), spec)

    def __str__(self) -> str:
        return str(self.plain())

    def __repr__(self) -> str:
        return f"traced({self.plain()!r})" if self._is_live() else repr(self.plain())

    def __reduce_ex__(self, protocol: Any) -> Any:
        self._guard("a pickle")
        return operator.getitem, ([self.plain()], 0)


def to_numpy(tree: Any) -> Any:
    """`tree` with a plain copy of each tensor and `NDArray` in it."""
    arrays = tree_map(lambda x: NDArray(x) if isinstance(x, Tensor) else x, tree)
    return tree_map(lambda x: x.plain() if isinstance(x, NDArray) else x, arrays)
