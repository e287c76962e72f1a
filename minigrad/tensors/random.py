"""The sources of random numbers."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from minigrad.engine.forward import TensorBase
from minigrad.ops import memory
from minigrad.ops.op import Array, Value
from minigrad.tensors.devices import CPU, check_device
from minigrad.tensors.memory.storage import LOCK

__all__ = ["Generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`. `rng` is NumPy's."""

    device = CPU

    def __init__(self, device: Any = None) -> None:
        check_device(device)
        self._seed = 0
        self.rng = np.random.default_rng(self._seed)

    def manual_seed(self, seed: int) -> Self:
        """Start again from a seed."""
        self._seed = int(seed) % 2**64
        state = np.random.PCG64(self._seed).state
        sample(lambda rng: setattr(rng.bit_generator, "state", state), rng=self)
        return self

    def seed(self) -> int:
        """Start again from a seed that the operating system picks, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def get_state(self) -> str:
        """Where the stream is, as text that `save` can store."""
        state = sample(lambda rng: np.array(json.dumps(rng.bit_generator.state)), rng=self)
        return str(memory.read.run((state,)))

    def set_state(self, new_state: str) -> Self:
        """Go back to what `get_state` returned."""
        sample(lambda rng: setattr(rng.bit_generator, "state", json.loads(new_state)), rng=self)
        return self

    def initial_seed(self) -> int:
        """The last seed."""
        return self._seed


@functools.cache
def default_generator() -> Generator:
    """The stream of draws that name no other. Made on first use, as `np.random` is slow to load."""
    source = Generator()
    source._seed = int.from_bytes(os.urandom(8))
    source.rng = np.random.default_rng(source._seed)
    return source


def generator() -> np.random.Generator:
    """NumPy's generator behind the default stream."""
    return default_generator().rng


def sample(
    draw: Callable[..., Array], *inputs: Value, rng: Generator | np.random.Generator | None = None
) -> Array:
    """`draw(rng, *inputs)`, with arrays for the tensors. Every draw is made through here.

    `draw` may be called again later, so it must hold plain settings alone, and no tensor.
    """
    source = rng.rng if isinstance(rng, Generator) else rng or generator()
    with LOCK:  # A compiled call that fails a guard rewinds the stream. That must not undo this.
        values = [x._array() if isinstance(x, TensorBase) else x for x in inputs]
        return memory.sample.run((source, *values), {"draw": draw})


def manual_seed(seed: int) -> Generator:
    """Make all later draws repeatable. The numbers are NumPy's, not PyTorch's."""
    return default_generator().manual_seed(seed)


def seed() -> int:
    """Make all later draws differ from run to run, and return the seed."""
    return default_generator().seed()


def initial_seed() -> int:
    """The last seed."""
    return default_generator().initial_seed()


def get_rng_state() -> str:
    """Where the default stream is, for a checkpoint."""
    return default_generator().get_state()


def set_rng_state(new_state: str) -> None:
    """Go back to what `get_rng_state` returned."""
    default_generator().set_state(new_state)
