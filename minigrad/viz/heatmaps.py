"""What the explorer keeps of an array: a histogram of it all, and as many entries as fit."""

import base64
import math
from typing import Any

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.labels import FEW, largest

BINS = 24


def _histogram(x: Array) -> dict[str, Any]:
    """The counts of the finite entries in equal bins."""
    finite = np.asarray(x, float)[np.isfinite(x)]
    if x.size <= FEW or not finite.size:
        return {}
    scaled = finite / (largest(finite) or 1)  # The range of huge numbers would overflow.
    counts = np.histogram(scaled - scaled.min(), BINS)[0].tolist()
    return {"low": finite.min(), "high": finite.max(), "counts": counts}


def _window(x: Array, focus: tuple[int, ...], room: int) -> dict[str, Any]:
    """A block of at most `room` entries with the one at `focus`. Whole matrices are cut last."""
    kept = list(x.shape)
    while math.prod(kept) > room:
        stacked = [i for i, n in enumerate(kept[:-2]) if n > 1]
        longest = stacked[0] if stacked else kept.index(max(kept))
        kept[longest] = (kept[longest] + 1) // 2
    start = [min(i // k * k, n - k) for i, k, n in zip(focus, kept, x.shape)]
    part = np.asarray(x[tuple(slice(i, i + k) for i, k in zip(start, kept))], "<f8")
    entries = base64.b64encode(part.tobytes()).decode()
    return {"shape": x.shape, "start": start, "kept": kept, "entries": entries}


def encode(arrays: Any, free: int) -> list[dict[str, Any]]:
    """Arrays, each with its number, focus and weight, in at most `free` bytes of JSON."""
    # Each gets the same room, times its weight. An entry takes 4/3 of its bytes as text.
    room, free = 2**17, (free - 350 * len(arrays)) * 3 // 4
    while room > 1 and free < sum(min(x.size, room * w) * 8 for _, x, _, w in arrays):
        room = room * 7 // 8
    return [_window(x, focus, room * weight) | _histogram(x) for _, x, focus, weight in arrays]
