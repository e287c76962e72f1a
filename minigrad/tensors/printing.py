"""How a tensor prints."""

import math
from typing import Any

import numpy as np

from minigrad.engine.node import Node
from minigrad.ops.dtypes import get_default_dtype
from minigrad.ops.op import Array

__all__ = ["set_printoptions"]

_DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_PROFILES: dict[str, dict[str, Any]] = {
    "default": _DEFAULTS,
    "short": {**_DEFAULTS, "precision": 2, "edgeitems": 2},
    "full": {**_DEFAULTS, "threshold": math.inf},
}
_options: dict[str, Any] = dict(_DEFAULTS)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors print. The profiles are "default", "short" and "full"."""
    given = zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth))
    _options.update({} if profile is None else _PROFILES[profile], sci_mode=sci_mode)
    _options.update({name: value for name, value in given if value is not None})


def describe(value: Array, node: Node) -> str:
    """A tensor's `repr`, in PyTorch's style."""
    shown = array = np.asarray(value)
    precision, threshold, edge, linewidth, scientific = _options.values()
    if array.size > threshold:  # only the entries at each end are printed, and set the style
        ends = [range(-edge, edge) if n > 2 * edge else range(n) for n in array.shape]
        shown = array[np.ix_(*ends)]
    shown = shown[np.isfinite(shown)].astype(float)
    sizes = np.abs(shown[shown != 0])
    if scientific is None and sizes.size:
        scientific = sizes.max() >= 1e8 or sizes.min() < 1e-4 or sizes.max() / 1e3 > sizes.min()
    style = f"{{:.{precision}{'e' if scientific else 'f'}}}"
    if not scientific and not (sizes % 1).any():
        style = "{:.0f}."

    def number(x: float) -> str:
        return style.format(x) if np.isfinite(x) else str(x)

    width = max(len(number(x)) for x in (shown.min(), shown.max())) if shown.size else 0
    layout = {"max_line_width": linewidth, "threshold": threshold, "edgeitems": edge}
    layout["formatter"] = {"float_kind": lambda x: number(float(x)).rjust(width)}
    notes = [np.array2string(array, separator=", ", prefix="tensor(", **layout)]
    if not array.size and array.ndim != 1:
        notes.append(f"size={array.shape}")
    if array.dtype.kind == "f" and array.dtype != get_default_dtype():
        notes.append(f"dtype={array.dtype}")
    if node.requires_grad:
        notes.append(f"grad_fn={node.op}" if node.op else "requires_grad=True")
    if (name := node.notes.get("name")) is not None:
        notes.append(f"name={name!r}")
    return f"tensor({', '.join(notes)})"
