"""`summary`, and the table that it returns."""

import html
import io
import math
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from minigrad.engine.mode import grad_mode
from minigrad.nn.module import Module
from minigrad.ops.op import quietly
from minigrad.state.objects import items, reachable
from minigrad.state.snapshot import Snapshot
from minigrad.tensors.core import Tensor, as_tensor
from minigrad.viz import labels, layers
from minigrad.viz.reading import Reading, read

HEADINGS = {
    "name": "layer",
    "kind": "kind",
    "shape": "output",
    "parameters": "params",
    "mean": "mean",
    "std": "std",
    "dead": "dead",
    "saturated": "saturated",
    "grad_norm": "grad norm",
    "grad_ratio": "grad/weight",
    "mark": "mark",
}
USAGE = "call summary(loss, model), or summary(model, x) with a batch such as x = randn(32, 784)"


@dataclass(eq=False, repr=False)
class Summary:
    """A net's layers as a table. Print it, or end a Jupyter cell with it.

    `rows` has a dict for each layer, `totals` one for the net, and `marks` one for each mark.
    """

    rows: list[dict[str, Any]]
    totals: dict[str, Any]
    marks: list[dict[str, str]]
    _notes: list[str]

    def _cells(self) -> list[list[str]]:
        """The headings, the rows and the totals, without the columns that are empty."""
        rows = [*self.rows, {"name": "total"} | self.totals]
        keys = [key for key in HEADINGS if any(row.get(key) is not None for row in rows)]
        return [[HEADINGS[key] for key in keys], *[[_cell(row, k) for k in keys] for row in rows]]

    def _footer(self) -> list[str]:
        marks = [f"!! {mark['message']}; {mark['advice']}" for mark in self.marks]
        return list(map(labels.visible, marks + self._notes))

    def __repr__(self) -> str:
        headings, *rows = self._cells()
        words = "layer", "kind", "output", "mark"
        columns = [Column(x, justify="left" if x in words else "right") for x in headings]
        table = Table(*columns, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*[Text(labels.printable(cell)) for cell in row])
        Console(
            file=(file := io.StringIO()), width=10_000, color_system=None, force_jupyter=False
        ).print(table)
        lines = [*map(str.rstrip, file.getvalue().splitlines()), *self._footer()]
        return labels.printable("\n".join(lines))

    def _repr_html_(self) -> str:
        # MathJax would take the dollar signs in a name for a formula.
        parts = ['<div class="tex2jax_ignore mathjax_ignore"><table>']
        for i, row in enumerate(self._cells()):
            tag, is_marked = (
                "td" if i else "th",
                0 < i <= len(self.rows) and self.rows[i - 1]["mark"],
            )
            parts += ['<tr style="color: #d6323c">' if is_marked else "<tr>"]
            parts += [*[f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row], "</tr>"]
        parts += ["</table>", *[f"<p>{html.escape(line)}</p>" for line in self._footer()], "</div>"]
        return "".join(parts)


def _cell(row: dict[str, Any], key: str) -> str:
    if (x := row.get(key)) is None:
        return ""
    if isinstance(x, float):
        return f"{x:.0%}" if key in ("dead", "saturated") else labels.number(x, 3)
    calls = f" x{row['calls']:,}" if key == "kind" and row["calls"] > 1 else ""
    return f"{x:,}" if isinstance(x, int) else labels.visible(f"{x}{calls}")


def _weights(leaves: list[Any]) -> dict[str, Any]:
    """The number of entries in some parameters, and the size of their gradient."""
    trained = [x for x in leaves if x.grad is not None]
    grad, size = labels.norm(*[x.grad for x in trained]), labels.norm(*[x.value for x in trained])
    return {
        "parameters": sum(math.prod(x.value.shape) for x in leaves),
        "grad_norm": grad,
        "grad_ratio": grad / size if grad is not None and size else None,
    }


def _row(layer: layers.Layer) -> dict[str, Any]:
    results = [layers.outputs(call)[0].value for call in layer.calls.values()]
    row = dict.fromkeys(HEADINGS) | _weights(layers.parameters(layer.ops))
    row |= {"name": layer.name, "kind": layer.kind, "shape": results[-1].shape}
    row["mean"], row["std"] = labels.moments(*results)
    for state in "dead", "saturated":
        flags = [x.units.faulty for x in layer.ops if x.units and x.units.state == state]
        row[state] = float(np.concatenate(flags).mean()) if flags else None
    faults = dict.fromkeys(mark.fault for mark in layer.marks())
    return row | {"mark": ", ".join(faults) or None, "calls": len(results)}


def _run(model: Module, inputs: tuple[Any, ...], options: dict[str, Any]) -> Reading:
    """Read a forward pass in which every layer is recorded, even a frozen one or a first Flatten."""

    def recorded(x: Any) -> Any:
        is_float = isinstance(x, Tensor | np.ndarray) and x.dtype.kind == "f"
        if not is_float:
            return x
        leaf = as_tensor(x).detach().requires_grad_()
        leaf.name = "input"
        return leaf.clone()

    with Snapshot(model, (inputs, options)):
        result = model.requires_grad_()(*map(recorded, inputs), **options)
        found = [x.item for x in reachable([result], items) if isinstance(x.item, Tensor)]
        if not found:
            raise TypeError(
                f"summary needs a model that returns tensors, not {type(result).__name__}"
            )
        return read(found, model, gradients=False)


@overload
def summary(loss: Tensor, /, model: Module | None = None) -> Summary: ...
@overload
def summary(model: Module, /, *inputs: Any, **options: Any) -> Summary: ...
def summary(first: Any, /, *inputs: Any, **options: Any) -> Summary:
    """A table of a net's layers, with their outputs, their gradients and any faults.

    `summary(loss, model)` reads the graph behind a loss; call it before `backward()` to get every
    number. `model` gives the layers their names, and may be left out. `summary(model, x)` runs
    `model(x)`, with any further arguments, and leaves the gradients out. Neither changes anything.

    Each of the result's `rows` is a dict of plain values, with None for what does not apply:

    - `name`, `kind`, `shape` (of the output), `parameters` (their number) and `calls`;
    - `mean` and `std` of the output, over all the layer's calls;
    - `dead` or `saturated`: the fraction of the units that are;
    - `grad_norm`: the Euclidean norm of the gradient of the layer's parameters;
    - `grad_ratio`: `grad_norm / norm(parameters)`. Times the learning rate, it is the relative
      change that one step of SGD makes;
    - `mark`: the layer's fault. The result's `marks` describe each one, and say what to try.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
    >>> x, labels = mg.randn(32, 4), mg.randint(0, 3, (32,))
    >>> table = mg.summary(F.cross_entropy(model(x), labels), model)
    >>> print(table)
    layer  kind    output    params  mean  std  dead  grad norm  grad/weight
    0      Linear  (32, 16)      80  ...
    1      ReLU    (32, 16)       0  ...
    2      Linear  (32, 3)       51  ...
    total                       131  ...
    >>> [row["shape"] for row in mg.summary(model, x[:5]).rows]
    [(5, 16), (5, 16), (5, 3)]
    """
    if isinstance(first, Module):
        model, arguments = first, [*inputs, *options.values()]
        if all(isinstance(x, tuple) and all(type(n) is int for n in x) for x in arguments[:1]):
            raise TypeError(f"summary needs data to run the model on: {USAGE}")
        reading = grad_mode.run(True, _run, model, inputs, options)
    else:
        model = inputs[0] if inputs else options.pop("model", None)
        if inputs[1:] or options or isinstance(model, Tensor):
            raise TypeError(USAGE)
        reading = read(first, model, gradients=True)
        if not any(op.inputs for op in reading.ops):
            raise ValueError(f"summary found no layers. {' '.join(reading.notes)}")
    totals = quietly(
        _weights, layers.parameters([op for layer in reading.layers for op in layer.ops])
    )
    notes, all_weights = list(reading.notes), list(model.parameters() if model is not None else [])
    if frozen := sum(x.numel() for x in all_weights if not x.requires_grad):
        notes.append(f"Frozen parameters: {frozen:,}.")
    if (unseen := sum(x.numel() for x in all_weights) - totals["parameters"]) > 0:
        notes.append(f"Parameters in no row, because they are unused or frozen: {unseen:,}.")
        totals["parameters"] += unseen
    return Summary(
        [quietly(_row, x) for x in reading.layers], totals, layers.marks(reading.layers), notes
    )
