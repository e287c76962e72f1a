"""How a tensor prints."""

import numpy as np

from minigrad.engine.node import Node
from minigrad.ops.dtypes import float32
from minigrad.ops.op import Array


def describe(value: Array, node: Node) -> str:
    """A tensor's `repr`, in PyTorch's style."""
    shown = array = np.asarray(value)
    if array.size > 1000:  # NumPy prints three entries from each end; only those set the style
        shown = array[np.ix_(*[[0, 1, 2, -3, -2, -1] if n > 6 else range(n) for n in array.shape])]
    shown = shown[np.isfinite(shown)].astype(float)
    sizes = np.abs(shown[shown != 0])
    if sizes.size and (sizes.max() >= 1e8 or sizes.min() < 1e-4 or sizes.max() / 1e3 > sizes.min()):
        style = "{:.4e}"
    else:
        style = "{:.4f}" if (sizes % 1).any() else "{:.0f}."

    def number(x: float) -> str:
        return style.format(x) if np.isfinite(x) else str(x)

    width = max(len(number(x)) for x in (shown.min(), shown.max())) if shown.size else 0
    notes = [
        np.array2string(
            array,
            separator=", ",
            prefix="tensor(",
            max_line_width=80,
            formatter={"float_kind": lambda x: number(float(x)).rjust(width)},
        )
    ]
    if not array.size and array.ndim != 1:
        notes.append(f"size={array.shape}")
    if array.dtype == float32:
        notes.append("dtype=float32")
    if node.requires_grad:
        notes.append(f"grad_fn={node.op}" if node.op else "requires_grad=True")
    if (name := node.notes.get("name")) is not None:
        notes.append(f"name={name!r}")
    return f"tensor({', '.join(notes)})"
