"""`summary`, and the table that it returns."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.nn.module import Module
from minigrad.ops.op import quietly
from minigrad.state import objects, snapshot
from minigrad.tensors import Tensor, as_tensor, enable_grad, tensor
from minigrad.viz import labels, layers
from minigrad.viz.diagram import PLAIN, Box
from minigrad.viz.reading import Reading, read

NUMBERS = ("parameters", "mean", "std", "dead", "saturated", "grad_norm", "grad_ratio")
COLUMNS = ("name", "kind", "shape", *NUMBERS, "now", "mark")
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

    def _columns(self) -> list[list[str]]:
        """The columns that are not empty, each with its heading and its total."""
        rows = [*self.rows, {"name": "total"} | self.totals]
        columns = [[key, *[_cell(row, key) for row in rows]] for key in COLUMNS]
        return [column for column in columns if any(column[1:])]

    def __repr__(self) -> str:
        columns = [list(map(labels.printable, column)) for column in self._columns()]
        formats = [f"{'>' if x[0] in NUMBERS else '<'}{max(map(len, x))}" for x in columns]
        lines = ["  ".join(map(format, row, formats)).rstrip() for row in zip(*columns)]
        return labels.printable("\n".join(lines + self._notes))

    def _repr_html_(self) -> str:
        # The classes keep MathJax from taking the dollar signs in a name for a formula.
        text = '<div class="tex2jax_ignore mathjax_ignore"><table>'
        for i, row in enumerate(zip(*self._columns())):
            tag = "td" if i else "th"
            text += "<tr>" + "".join(f"<{tag}>{html.escape(x)}</{tag}>" for x in row) + "</tr>"
        return f"{text}</table>{''.join(f'<p>{html.escape(x)}</p>' for x in self._notes)}</div>"


def _cell(row: dict[str, Any], key: str) -> str:
    x = row.get(key)
    if x is None or key == "now":
        return "yes" if x else ""
    if isinstance(x, float):
        return f"{x:.0%}" if key in ("dead", "saturated") else labels.number(x, 3)
    calls = f" ×{row['calls']:,}" if key == "kind" and row["calls"] > 1 else ""
    return f"{x:,}" if isinstance(x, int) else labels.visible(f"{x}{calls}")


def _one_pass(boxes: list[Box], label: str) -> list[Box]:
    """The boxes or, if one has this label, all as they are now. No figure may mix two passes."""
    return [x.now or x for x in boxes] if any(label in x.labels for x in boxes) else boxes


def _weights(leaves: list[Box]) -> dict[str, Any]:
    """The number of entries of some parameters, and the size of their gradient."""
    trained = [x for x in leaves if x.grad is not None]
    grad = labels.norm(*[x.grad for x in _one_pass(trained, "grad now")])
    size = labels.norm(*[x.value for x in _one_pass(trained, "value now")])
    ratio = grad / size if grad is not None and size else None
    return {"parameters": sum(map(labels.size, leaves)), "grad_norm": grad, "grad_ratio": ratio}


def _row(layer: layers.Layer) -> dict[str, Any]:
    outputs, leaves = [layers.outputs(x)[0] for x in layer.calls], layers.parameters(layer.ops)
    results = [x.value for x in _one_pass(outputs, "value now")]
    row = {"name": layer.name, "kind": layer.kind, "shape": getattr(results[-1], "shape", None)}
    row |= dict.fromkeys(NUMBERS) | _weights(leaves)
    row["mean"], row["std"] = labels.moments(*results)
    for state in "dead", "saturated":
        flags = [x.units.faulty for x in layer.calls[-1] if x.units and x.units.state == state]
        row[state] = float(np.concatenate(flags).mean()) if flags else None
    row["now"] = any(x.labels != PLAIN for x in outputs + leaves)
    faults = dict.fromkeys(mark["fault"] for mark in layers.marks([layer]))
    return row | {"mark": ", ".join(faults) or None, "calls": len(results)}


def _recorded(x: Any) -> Any:
    """An input that requires grad, so that the graph has even a first layer without weights."""
    is_float = isinstance(x, Tensor | np.ndarray) and x.dtype.kind == "f"
    return tensor(as_tensor(x).detach(), requires_grad=True, name="x").clone() if is_float else x


def _run(model: Module, inputs: tuple[Any, ...], options: dict[str, Any]) -> Reading:
    # In torchinfo, `input_data` is one argument of the model, or a sequence or a dict of them.
    if isinstance(data := options.pop("input_data", ()), dict):
        options |= data
    else:
        inputs += tuple(data) if isinstance(data, tuple | list) else (data,)
    first = next(iter([*inputs, *options.values()]), ())
    if "input_size" in options or (isinstance(first, tuple) and all(type(n) is int for n in first)):
        raise TypeError(f"summary needs data to run the model on, not a shape: {USAGE}")
    # The snapshot also freezes again what was frozen.
    with snapshot.Snapshot(model, (inputs, options)), enable_grad():
        result = model.requires_grad_()(*map(_recorded, inputs), **options)
        found = [x.item for x in objects.reachable([result], objects.items)]
        return read([x for x in found if isinstance(x, Tensor)] or result, model, grads=False)


def _table(reading: Reading, model: Module | None) -> Summary:
    if not any(op.inputs for op in reading.ops):
        reason = " ".join(reading.notes) or "The output has no graph, as after argmax or detach."
        raise ValueError(f"summary found no layers. {reason}")
    found = layers.find(reading.ops, reading.outputs)
    leaves = layers.parameters([op for layer in found for op in layer.ops])
    # A parameter that only an op such as `exp` reads has no row, but its gradient counts.
    others = [x for x in layers.parameters(reading.ops) if x.owned and x not in leaves]
    totals, marks = _weights(leaves + others), layers.marks(found)
    notes = [labels.visible(f"!! {x['message']}; {x['advice']}") for x in marks] + reading.notes
    size = 0 if model is None else sum(x.numel() for x in model.parameters())
    if (rest := size - sum(map(labels.size, leaves))) > 0:
        notes.append(f"{labels.counted(rest, 'parameter')} in no row, perhaps unused or frozen.")
        totals["parameters"] = size
    return Summary(list(map(_row, found)), totals, marks, notes)


def summary(loss_or_model: Any = None, /, *inputs: Any, **options: Any) -> Summary:
    """A table of a net's layers, with their outputs, their gradients and any faults.

    `summary(loss, model)` reads the graph behind a loss; call it before `backward()` to get every
    number. `model` gives the layers their names, and may be left out. `summary(model, x)` runs
    `model(x)`, with any further arguments, and leaves the gradients out. So does
    torchinfo's `summary(model, input_data=x)`. Neither form changes anything.

    Each of the result's `rows` is a dict of plain values, with None for what does not apply:

    - `name`, `kind`, `shape` (of the output), `parameters` (their number) and `calls`;
    - `mean` and `std` of the output, over all the layer's calls;
    - `dead` or `saturated`: the fraction of the units that are;
    - `grad_norm`: the Euclidean norm of the gradient of the layer's parameters;
    - `grad_ratio`: `grad_norm / norm(parameters)`. Times the learning rate, it is the relative
      change that one step of SGD makes;
    - `now`: whether it rests on the present weights, because `backward()` freed the old numbers;
    - `mark`: the layer's fault. The result's `marks` describe each one, and say what to try.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
    >>> x, labels = mg.randn(32, 4), mg.randint(0, 3, (32,))
    >>> table = mg.summary(F.cross_entropy(model(x), labels), model)
    >>> print(table)
    name   kind    shape     parameters  mean  std  dead  grad_norm  grad_ratio
    0      Linear  (32, 16)          80  ...
    1      ReLU    (32, 16)           0  ...
    2      Linear  (32, 3)           51  ...
    total                           131  ...
    >>> [row["shape"] for row in mg.summary(model, x[:5]).rows]
    [(5, 16), (5, 16), (5, 3)]
    """
    if loss_or_model is None:
        loss_or_model = options.pop("model", None)
    if isinstance(loss_or_model, Module):
        return quietly(_table, _run(loss_or_model, inputs, options), loss_or_model)
    if len(inputs) + len(options) > 1 or options.keys() - {"model"}:
        raise TypeError(USAGE)
    model = inputs[0] if inputs else options.get("model")
    return quietly(_table, read(loss_or_model, model, grads=True), model)
