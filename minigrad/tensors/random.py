"""The one source of random numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from minigrad.ops import random
from minigrad.ops.op import Array
from minigrad.tensors.base import Base

__all__ = ["manual_seed"]


@functools.cache
def generator() -> np.random.Generator:
    """The generator behind every draw. Made on first use, as `np.random` is slow to import."""
    return np.random.default_rng()


def sample(
    draw: Callable[..., Array], *tensors: Base, rng: np.random.Generator | None = None
) -> Array:
    """`draw(rng, *arrays)`, given the tensors' arrays. Every draw is made through here.

    `draw` may be called again later, so it must hold plain settings alone, and no tensor.
    """
    return random.sample.run((rng or generator(), *[x._array() for x in tensors]), {"draw": draw})


def manual_seed(seed: int) -> None:
    """Make all later draws repeatable. The numbers are NumPy's, not PyTorch's."""
    state = np.random.PCG64(int(seed) % 2**64).state
    sample(lambda rng: setattr(rng.bit_generator, "state", state))
