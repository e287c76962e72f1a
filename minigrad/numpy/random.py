"""`numpy.random`, whose normal, lognormal, uniform and exponential draws keep a gradient.

Each is a standard draw, scaled and shifted, and takes the same numbers from the random stream as
NumPy's own function does.
"""

import functools
from typing import Any

import numpy as np

from minigrad.arrays import NDArray, asarray, is_traced
from minigrad.arrays.namespace import Wrapper, fillable, rest_of


def _scaled(draw: Any, loc: Any, scale: Any, size: Any) -> Any:
    loc, scale = asarray(loc, float), asarray(scale, float)
    if draw.__name__ != "random" and np.any(scale < 0):
        raise ValueError("the scale of a distribution cannot be negative")
    size = np.broadcast_shapes(loc.shape, scale.shape) if size is None else size
    return np.broadcast_to(scale, size) * draw(size) + np.broadcast_to(loc, size)


def _shuffle(rng: Any, x: Any, axis: int = 0) -> None:
    order = rng.permutation(np.shape(x)[axis] if isinstance(x, NDArray) else len(x))
    x[:] = np.take(x, order, axis) if isinstance(x, NDArray) else [x[i] for i in order]


def _normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(rng.standard_normal, loc, scale, size)


def _uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _scaled(rng.random, low, asarray(high) - low, size)


def _exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(rng.standard_exponential, 0, scale, size)


def _lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return np.exp(_normal(rng, mean, sigma, size))


_RULES = {f.__name__[1:]: f for f in (_normal, _uniform, _exponential, _lognormal, _shuffle)}
_FILLABLE = ["random", "standard_normal"]  # these need no rule, but may be written to


def _draw(function: Any, rng: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call one of NumPy's draws, which is a method of `rng`, or else its rule."""
    if is_traced(given := [*args, *kwargs.values()], NDArray) and function.__name__ in _RULES:
        return _RULES[function.__name__](rng, *args, **kwargs)
    return fillable(function(*args, **kwargs), given)


def _with_rules(base: Any) -> Any:
    """A subclass of a generator. For `isinstance`, NumPy's own generators count as of it too."""

    def method(name: str) -> Any:
        return lambda rng, *args, **kw: _draw(getattr(base, name).__get__(rng), rng, *args, **kw)

    meta = type("Meta", (type,), {"__instancecheck__": lambda cls, x: isinstance(x, base)})
    return meta(base.__name__, (base,), {name: method(name) for name in [*_RULES, *_FILLABLE]})


Generator, RandomState = _with_rules(np.random.Generator), _with_rules(np.random.RandomState)


def default_rng(seed: Any = None) -> Any:
    """NumPy's default generator, whose draws keep the gradient of their parameters."""
    return seed if type(seed) is Generator else Generator(np.random.default_rng(seed).bit_generator)


globals().update({n: Wrapper(getattr(np.random, n)) for n in ["rand", "randn", *_FILLABLE]})
globals().update({n: functools.partial(_draw, getattr(np.random, n), np.random) for n in _RULES})
__all__, __getattr__, __dir__ = rest_of(np.random)
