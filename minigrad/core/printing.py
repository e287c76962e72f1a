"""How a tensor prints."""

import numpy as np

from minigrad.core.convert import float32
from minigrad.core.graph import Node
from minigrad.ops.op import Array


def describe(value: Array, node: Node) -> str:
    """A tensor's `repr`, in PyTorch's style."""
    array = np.asarray(value)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)].astype(float))
    if sizes.size and (sizes.max() >= 1e8 or sizes.min() < 1e-4 or sizes.max() / 1e3 > sizes.min()):
        style = "{:.4e}"
    else:
        style = "{:.4f}" if (sizes % 1).any() else "{:.0f}."

    def number(x: float) -> str:
        return style.format(x) if np.isfinite(x) else str(x)

    shown = array[np.isfinite(array)] if array.dtype.kind == "f" else array[None][:0]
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
    if node.name is not None:
        notes.append(f"name={node.name!r}")
    return f"tensor({', '.join(notes)})"
