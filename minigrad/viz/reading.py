"""Read a graph into one box per tensor, and change nothing in it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from minigrad.arrays import NDArray
from minigrad.engine.memory import Placeholder
from minigrad.engine.node import CONSTANT, Node, ancestors
from minigrad.nn.module import Module, Scope
from minigrad.ops.op import Array, Op, Results, observer, quietly
from minigrad.tensors.core import Parameter, Tensor
from minigrad.viz import anomalies, health, layers, scalars
from minigrad.viz.diagram import Box, Frame, Kind, Path
from minigrad.viz.gradients import GraphGradients
from minigrad.viz.labels import known
from minigrad.viz.replay import owner, recall, replay

Outputs: TypeAlias = dict[str | int, Tensor]
"""The tensors to draw, by name or else by position."""

INDEXING = ("index", "assign", "gather", "max", "min")
COMPILED = (
    "No graph: a function under mg.compile records none. To draw the net, compute its loss "
    "outside that function."
)
FREED = (
    "backward() freed large tensors. To see all numbers as they were and have every layer checked, "
    "look before it, or call backward(retain_graph=True)."
)
NOW = "value now, grad now: with the weights as they are at present, and without dropout."


class Reader:
    """Gives the nodes behind some outputs the names and numbers that the user will see.

    With `now`, the numbers are those that the same batch gives with the present weights.
    """

    def __init__(self, outputs: Outputs, model: Module, gradients: bool, now: bool = False) -> None:
        tensors = [*model.named_parameters(), *model.named_buffers()]
        self.names = {id(tensor): name for name, tensor in tensors}
        self.modules = {(id(m), type(m)): n for n, m in model.named_modules()}
        self.paths: dict[int, Path] = {id(None): ()}
        self.boxes: dict[Node | int, Box] = {}
        self.gradients, self.backward = GraphGradients(), Frame("backward pass")
        roots = [x._current_node() for x in outputs.values()]
        nodes = [node for node in ancestors(*roots) if node.op]
        self.copies = replay(nodes, now) if any("gradients" in x.notes for x in nodes) else {}
        self.caption = self._find_gradients(outputs) if gradients else []
        if not all(node.inputs for node in nodes):
            self.caption = [COMPILED]
        # Transforms copy what goes in and out, which tells a reader of a derivative nothing.
        is_derivative = any(node.notes.get("backward") for node in nodes)
        self.ops: dict[Box, Op] = {}
        for node in (self.copies.get(node, node) for node in nodes):
            assert node.op
            box = self.boxes[node] = self._result(node, node.op)
            if is_derivative and box.title == "clone" and box.sources and not box.name:
                self.boxes[node] = box.sources[0]
            else:
                self.ops[box] = node.op
                box.order = len(self.ops)
                for source in box.sources:
                    source.last_use = box.order
        self.outputs = [self._output(key, x, len(outputs) > 1) for key, x in outputs.items()]

    def fill_in(self, present: "Reader") -> None:
        """Where an op's numbers are lost, show those of the `present` weights, and say so."""
        for box, copy in zip(self.ops, present.ops):
            if type(box.value) is Placeholder and known(copy.value):
                box.value, box.value_label = copy.value, "value now"
            if type(box.grad) is Placeholder and known(copy.grad):
                box.grad, box.grad_label = copy.grad, "grad now"
            pairs = zip(box.contributions, copy.contributions)
            box.contributions = tuple(a or (b and b._replace(label="grad now")) for a, b in pairs)
            box.results = copy.results

    def _find_gradients(self, outputs: Outputs) -> list[str]:
        """Find those of the first output that can serve as a loss, and return a caption on them."""
        key, loss = min(outputs.items(), key=lambda x: (not x[1].requires_grad, x[1].numel() != 1))
        root, was_freed = loss._node, any(node.released for node in ancestors(loss._node))
        caption = self.gradients.find(self.copies.get(root, root), loss._array(), was_freed)
        if len(outputs) > 1 and self.gradients.grads:
            caption += [f"Gradients are those of {'output ' * isinstance(key, int)}{key}."]
        return caption

    def _output(self, key: str | int, tensor: Tensor, one_of_several: bool) -> Box:
        node, value = tensor._node, tensor._array()
        box = self.boxes.get(self.copies.get(node, node)) or self._leaf(node, value)
        box.value, box.is_output = value, True
        box.name, note = (key, "output") if isinstance(key, str) else (box.name, f"output {key}")
        box.note = note if one_of_several else ""
        return box

    def _path(self, scope: Scope) -> Path:
        calls = []
        while scope and id(scope) not in self.paths:  # equal tuples may be two calls
            calls.append(scope)
            scope = scope[0]
        path = self.paths[id(scope)]
        for call in reversed(calls):
            outer = self.modules.get(call[0][1:], "") if call[0] else ""
            name = self.modules.get(call[1:], "")
            path = self.paths[id(call)] = (
                *path,
                Frame(name.removeprefix(f"{outer}."), call[2], name),
            )
        return path

    def _leaf(self, node: Node, value: Array, user: str = "") -> Box:
        value = recall(value)
        key = id(value) if node is CONSTANT else node
        if key not in self.boxes:
            tensor = owner(node)
            weight, name = isinstance(tensor, Parameter), self.names.get(id(tensor))
            kind: Kind = "parameter" if weight or node.requires_grad else "input"
            mask = (user == "dropout" and node is CONSTANT) or value.dtype == bool
            is_index = value.dtype.kind == "i" and user in INDEXING
            role = "mask" if mask else "indices" if is_index else kind
            title = str(node.notes.get("name") or name or role)
            box = self.boxes[key] = Box(kind, title, value, self.gradients.grads.get(node))
            box.owned = bool(weight or name or mask)
            # Where its arrays are gone, show those that it has now, and say so.
            if tensor is not None and tensor.shape == value.shape:
                if type(value) is Placeholder:
                    box.value, box.value_label = tensor._array(), "value now"
                if type(box.grad) is Placeholder and tensor.grad is not None:
                    box.grad, box.grad_label = tensor.grad._array(), "grad now"
        return self.boxes[key]

    def _result(self, node: Node, op: Op) -> Box:
        inputs: list[Box | float] = []
        for parent, x in zip(node.inputs, node.values):
            if parent.op or (parent is CONSTANT and isinstance(x, int | float)):
                inputs.append(self.boxes.get(parent, x))
            else:
                inputs.append(self._leaf(parent, x, op.name))
        for source, x in zip(inputs, node.values):  # a view's node may keep only its shape
            if isinstance(source, Box) and type(source.value) is Placeholder and known(x):
                source.value = x
        box = Box("result", op.name, node.value, self.gradients.grads.get(node))
        if type(node.value) is Results:
            box.value, box.results = None, node.value
        box.path, box.name = self._path(node.notes.get("scope")), str(node.notes.get("name") or "")
        if node.notes.get("backward"):
            box.kind, box.path = "backward", (*box.path, self.backward)
        else:
            self.backward = Frame(self.backward.name)  # the next pass gets a frame of its own
        box.settings, box.inputs = op.describe(**node.args), tuple(inputs)
        box.contributions = tuple(
            self.gradients.contributions.get((node, i)) for i in range(len(inputs))
        )
        return box


class Reading(NamedTuple):
    """A graph's ops, oldest first, its outputs and its layers, with notes on their numbers."""

    ops: list[Box]
    outputs: list[Box]
    layers: list[layers.Layer]
    notes: list[str]


def _outputs(output: object) -> Outputs:
    found: dict[str | int, Any] = {0: output}
    if isinstance(output, Mapping):
        found = {str(key): x for key, x in output.items()}
    elif isinstance(output, tuple | list):
        found = dict(zip(getattr(output, "_fields", range(len(output))), output))
    found = {key: x.tensor if isinstance(x, NDArray) else x for key, x in found.items()}
    for x in found.values() or [output]:
        if not isinstance(x, Tensor):
            raise TypeError(
                "expected a tensor, such as the loss, or a flat tuple or dict of one or more, "
                f"not {type(x).__name__}"
            )
        x._read()  # an observer, such as the compiler's, must know that Python looks at it
    return found


def _read(outputs: Outputs, model: Module, gradients: bool, report: Any) -> Reading:
    reader = Reader(outputs, model, gradients)
    ops, notes = list(reader.ops), reader.caption
    scalars.add_terms(ops)
    scalars.add_symbols(ops)
    anomalies.mark(reader.ops, reader.outputs)
    boxes = [x for op in ops for x in (*op.sources, op)]
    if reader.copies and any(Placeholder in (type(x.value), type(x.grad)) for x in boxes):
        with suppress(ValueError, RuntimeError):  # the weights may have left an op's domain
            reader.fill_in(Reader(outputs, model, gradients, now=True))
        notes.append(FREED)
    if any((op.value_label, op.grad_label) != ("value", "grad") for op in ops):
        notes.append(NOW)
    health.mark(ops)
    if report is not None:
        notes.append(anomalies.blame(ops, report))
    found = layers.find([x for x in reader.outputs if x.is_leaf] + ops)
    return Reading(ops, reader.outputs, found, notes)


def read(output: object, model: Module | None, gradients: bool, report: Any = None) -> Reading:
    """Read and mark the graph behind a tensor, or behind a tuple or a dict of them."""
    if not isinstance(model, Module | None):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    model = Module() if model is None else model
    return observer.run(None, quietly, _read, _outputs(output), model, gradients, report)
