"""NumPy's random draws, where a parameter has a gradient: a standard draw, scaled and moved.

Each rule takes the same numbers from the random stream as NumPy's own function does.
"""

import functools
from typing import Any

import numpy as np

from minigrad.numpy.array import NDArray, asarray, is_traced
from minigrad.numpy.constants import writable
from minigrad.numpy.proxies import Proxy
from minigrad.ops.op import Value


def _scaled(draw: Any, loc: Value, scale: Value, size: Any) -> Value:
    loc, scale = asarray(loc, float), asarray(scale, float)
    size = np.broadcast_shapes(loc.shape, scale.shape) if size is None else size
    return np.broadcast_to(scale, size) * draw(size) + np.broadcast_to(loc, size)


def _positive(scale: Value) -> Value:
    if np.any(asarray(scale) < 0):
        raise ValueError("the scale of a distribution cannot be negative")
    return scale


def _normal(rng: Any, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
    return _scaled(rng.standard_normal, loc, _positive(scale), size)


def _lognormal(rng: Any, mean: Value = 0.0, sigma: Value = 1.0, size: Any = None) -> Value:
    return np.exp(_normal(rng, mean, sigma, size))


def _uniform(rng: Any, low: Value = 0.0, high: Value = 1.0, size: Any = None) -> Value:
    return _scaled(rng.random, low, asarray(high) - low, size)


def _exponential(rng: Any, scale: Value = 1.0, size: Any = None) -> Value:
    return _scaled(rng.standard_exponential, 0, _positive(scale), size)


def _shuffle(rng: Any, x: Value, axis: int = 0) -> None:
    """NumPy would swap the rows as it does the items of a list, which goes wrong with views."""
    x[...] = np.take(x, rng.permutation(x.shape[axis]), axis)


_RULES: dict[str, Any] = {
    rule.__name__[1:]: rule for rule in (_normal, _lognormal, _uniform, _exponential, _shuffle)
}


def draw(rng: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method of a generator, or a function of `np.random`."""
    given, name = [*args, *kwargs.values()], function.__name__
    if name == "shuffle":
        has_rule = any(isinstance(x, NDArray) for x in given)
    else:
        has_rule = name in _RULES and is_traced(given)
    if has_rule:
        return _RULES[name](rng, *args, **kwargs)
    out = function(*args, **kwargs)
    if type(out) is np.random.Generator:
        return for_generator(out)
    return writable(out, given) if type(out) is np.ndarray else out


@functools.cache
def with_rules(cls: Any) -> Any:
    """A subclass of `Generator` or `RandomState` whose methods have these rules."""

    def method(name: str) -> Any:
        return lambda rng, *args, **kwargs: draw(
            rng, getattr(super(made, rng), name), *args, **kwargs
        )

    names = [*_RULES, "random", "standard_normal"]
    members = {name: method(name) for name in names}
    made: Any = type(cls.__name__, (Proxy, cls), {"__wrapped__": None, **members})
    return made


def for_generator(rng: Any) -> Any:
    """A generator on the same stream, whose methods have these rules."""
    proxy = with_rules(np.random.Generator)(rng.bit_generator)
    proxy.__wrapped__ = rng
    return proxy
