"""The one source of random numbers."""

from __future__ import annotations

import functools

import numpy as np


@functools.cache
def generator() -> np.random.Generator:
    """The generator behind every draw. Made on first use, as `np.random` is slow to import."""
    return np.random.default_rng()


def manual_seed(seed: int) -> None:
    """Make all later draws repeatable. The numbers are NumPy's, not PyTorch's."""
    generator().bit_generator.state = np.random.PCG64(int(seed) % 2**64).state
