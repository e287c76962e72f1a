"""What the explorer keeps of an array: a histogram of it all, and as many entries as fit."""

import base64
import math
from typing import Any

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.labels import FEW, largest, number

BINS = 24


def histogram(x: Array) -> dict[str, Any]:
    """The counts of the finite entries in equal bins, and their mean and spread."""
    finite = np.asarray(x, float)[np.isfinite(x)]
    if x.size <= FEW or not finite.size:
        return {}
    scale = largest(finite) or 1  # squares of huge or tiny gradients would leave the range
    finite, low, high = finite / scale, finite.min(), finite.max()
    places = (finite - finite.min()) / (np.ptp(finite) or 1) * BINS
    counts = np.bincount(np.minimum(places.astype(int), BINS - 1), minlength=BINS)
    spread = f"mean {number(finite.mean() * scale)}, std {number(finite.std() * scale)}"
    return {"low": low, "high": high, "counts": counts.tolist(), "spread": spread}


def corner(x: Array, room: int) -> dict[str, Any]:
    """The first entries along each dimension, at most `room` in all. Whole matrices go last."""
    kept = list(x.shape)
    while math.prod(kept) > room:
        stacked = [i for i, n in enumerate(kept[:-2]) if n > 1]
        longest = stacked[0] if stacked else kept.index(max(kept))
        kept[longest] = (kept[longest] + 1) // 2
    part = np.asarray(x[tuple(map(slice, kept))])
    narrow = part.astype("<f4")
    exact = narrow if np.array_equal(narrow, part, equal_nan=True) else part.astype("<f8")
    entries = base64.b64encode(exact.tobytes()).decode()
    return {"shape": x.shape, "kept": kept, "bytes": exact.itemsize, "entries": entries}
