"""Functions that make a new tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from minigrad.ops.dtypes import to_array, to_operand
from minigrad.ops.op import Array, TracedNumber, Value
from minigrad.tensors.arguments import to_shape
from minigrad.tensors.core import Tensor, as_tensor, wrap
from minigrad.tensors.devices import check_device, factory_dtype
from minigrad.tensors.methods.conversions import copied
from minigrad.tensors.random import Generator, sample

__all__ = [
    "arange", "empty", "empty_like", "eye", "from_numpy", "full", "full_like",
    "linspace", "logspace", "normal", "ones", "ones_like", "rand", "rand_like",
    "randint", "randint_like", "randn", "randn_like", "randperm", "tensor", "zeros", "zeros_like",
]  # fmt: skip


class TensorOptions(TypedDict, total=False):
    """What every function here takes by keyword."""

    dtype: Any
    device: Any
    pin_memory: bool
    requires_grad: bool
    name: str | None


class RandomOptions(TensorOptions, total=False):
    """Random numbers may also come from a stream of their own."""

    generator: Generator | None


def tensor(
    data: Any,
    dtype: Any = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: str | None = None,
) -> Tensor:
    """A tensor with a copy of `data`: a number, nested lists or an array.

    Args:
        dtype: By default, float64 for Python's floats, int64 for integers and bool for booleans.
            A NumPy array of floats keeps its type.
        requires_grad: Record the ops run on it, so that `backward()` fills its `.grad`.
        name: What pictures and reports call it.

    `zeros`, `rand` and the other functions that make a tensor take these options too.

    >>> mg.tensor([[1.0, 2.0]], requires_grad=True)
    tensor([[1., 2.]], requires_grad=True)
    """
    check_device(device)
    return wrap(None)._start(copied(data, dtype), requires_grad, name)


def from_numpy(ndarray: np.ndarray[Any, Any]) -> Tensor:
    """A tensor with a copy of an array."""
    return tensor(ndarray)


def full(size: Sequence[int], fill_value: float, **options: Unpack[TensorOptions]) -> Tensor:
    """A tensor with one value throughout."""
    if isinstance(fill_value, TracedNumber):
        return tensor(tensor(fill_value, options.get("dtype")).expand(size), **options)
    value = to_array(fill_value, options.get("dtype"))
    return tensor(np.broadcast_to(value, to_shape((size,))), **options)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[TensorOptions]) -> Tensor:
    """A tensor of zeros, which `empty` gives too. The `options` are those of `tensor`."""
    return full(to_shape(sizes, size), 0.0, **options)


def ones(*sizes: Any, size: Any = None, **options: Unpack[TensorOptions]) -> Tensor:
    """A tensor of ones."""
    return full(to_shape(sizes, size), 1.0, **options)


def _computed(array: Array, options: TensorOptions) -> Tensor:
    """A tensor of numbers that NumPy worked out, with floats in the default type."""
    if array.dtype.kind == "f" and options.get("dtype") is None:
        array = array.astype(factory_dtype())
    return tensor(array, **options)


def eye(n: int, m: int | None = None, **options: Unpack[TensorOptions]) -> Tensor:
    """A matrix with ones on its diagonal."""
    return _computed(np.eye(n, m), options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[TensorOptions]
) -> Tensor:
    """Numbers from `start` up to but not including `end`. A lone argument is the end."""
    bounds = (0, start, step) if end is None else (start, end, step)
    return _computed(np.arange(*map(to_operand, bounds)), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[TensorOptions]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`."""
    return _computed(np.linspace(float(start), float(end), steps), options)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, **options: Unpack[TensorOptions]
) -> Tensor:
    """`base` to the powers `linspace(start, end, steps)`."""
    return _computed(np.logspace(float(start), float(end), steps, base=base), options)


def _float_type(options: TensorOptions) -> Any:
    dtype = factory_dtype(dtype=options.get("dtype"))
    if dtype.kind != "f":
        raise TypeError(f"these random numbers are floats, not {dtype}: for integers use randint")
    return dtype


def _random(draw: Callable[[np.random.Generator], Array], options: RandomOptions) -> Tensor:
    if unknown := options.keys() - RandomOptions.__optional_keys__:
        raise TypeError(f"the argument {unknown.pop()!r} is not supported")
    check_device(options.get("device"))
    dtype = options.get("dtype")
    array = sample(lambda rng: to_array(draw(rng), dtype), rng=options.get("generator"))
    return wrap(None)._start(array, options.get("requires_grad", False), options.get("name"))


def rand(*sizes: Any, size: Any = None, **options: Unpack[RandomOptions]) -> Tensor:
    """Uniform random numbers in [0, 1)."""
    shape, dtype = to_shape(sizes, size), _float_type(options)
    return _random(lambda rng: rng.random(shape, dtype), options)


def randn(*sizes: Any, size: Any = None, **options: Unpack[RandomOptions]) -> Tensor:
    """Standard normal random numbers."""
    shape, dtype = to_shape(sizes, size), _float_type(options)
    return _random(lambda rng: rng.standard_normal(shape, dtype), options)


def randint(
    low: Any = 0, high: Any = None, size: Any = None, **options: Unpack[RandomOptions]
) -> Tensor:
    """Random integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        high, size = None, high
    if not isinstance(size, tuple | list):
        raise TypeError("randint needs a size as a tuple, as in randint(0, 10, (3,))")
    bounds = (0, low) if high is None else (low, high)
    (first, end), shape = map(operator.index, bounds), to_shape((size,))
    return _random(lambda rng: rng.integers(first, end, shape), options)


def randperm(n: int, **options: Unpack[RandomOptions]) -> Tensor:
    """The integers below `n`, shuffled."""
    count = operator.index(n)
    return _random(lambda rng: rng.permutation(count), options)


def normal(
    mean: Value = 0.0, std: Value = 1.0, size: Any = None, **options: Unpack[RandomOptions]
) -> Tensor:
    """Normal random numbers, of a given size or of that of `mean` and `std`. No gradient passes."""
    mean, std = (x.detach() if isinstance(x, Tensor) else x for x in (mean, std))
    if (as_tensor(std) < 0).any():
        raise ValueError("normal: std cannot be negative. Take exp or abs of it first.")
    like = as_tensor(mean * 1.0 + std)
    wanted, options = options.get("requires_grad", False), _like(like, options)
    options["requires_grad"] = False
    noise = randn(like.shape if size is None else size, **options)
    return noise.mul_(std).add_(mean).requires_grad_(wanted)


def _like(input: Tensor, options: Any) -> Any:
    return options if options.get("dtype") is not None else {**options, "dtype": input.dtype}


def zeros_like(input: Tensor, **options: Unpack[TensorOptions]) -> Tensor:
    """Zeros in the shape and type of `input`."""
    return zeros(input.shape, **_like(input, options))


def ones_like(input: Tensor, **options: Unpack[TensorOptions]) -> Tensor:
    """Ones in the shape and type of `input`."""
    return ones(input.shape, **_like(input, options))


def full_like(input: Tensor, fill_value: float, **options: Unpack[TensorOptions]) -> Tensor:
    """One value in the shape and type of `input`."""
    return full(input.shape, fill_value, **_like(input, options))


def rand_like(input: Tensor, **options: Unpack[RandomOptions]) -> Tensor:
    """Uniform random numbers in the shape and type of `input`."""
    return rand(input.shape, **_like(input, options))


def randn_like(input: Tensor, **options: Unpack[RandomOptions]) -> Tensor:
    """Standard normal random numbers in the shape and type of `input`."""
    return randn(input.shape, **_like(input, options))


def randint_like(input: Tensor, low: int = 0, high: int | None = None, **options: Any) -> Tensor:
    """Random integers in the shape and type of `input`. A lone bound is `high`."""
    return randint(low, high, input.shape, **_like(input, options))


empty, empty_like = zeros, zeros_like  # unset memory would make results differ from run to run
