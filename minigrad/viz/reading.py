"""Read a graph into one box per tensor, mark its faults, and change nothing in it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from minigrad.arrays import NDArray
from minigrad.engine.memory import Placeholder
from minigrad.engine.node import CONSTANT, Node, ancestors
from minigrad.nn.module import Module
from minigrad.ops.op import Array, Results, observer, quietly
from minigrad.tensors.core import Parameter, Tensor
from minigrad.viz import anomalies, gradients, health, scalars
from minigrad.viz.diagram import PLAIN, Box, Frame, Kind, Path
from minigrad.viz.labels import known
from minigrad.viz.replay import owner, recall, replay

USAGE = "expected a tensor, or a flat tuple or dict of them, as in draw(model(x), model)"
COMPILED = "No graph: a function under mg.compile records none. Compute the loss outside it."
FREED = "backward() freed large tensors. For every number, look before it or use retain_graph=True."
NOW = "now: worked out again with the weights as they are at present, and without dropout."


class Reading:
    """The `ops` behind some tensors, oldest first, their `outputs`, and `notes` on their numbers.

    With `now`, the numbers are those that the same batch gives with the present weights.
    """

    def __init__(self, tensors: dict[Any, Tensor], model: Module, grads: bool, now: bool) -> None:
        self.names = {id(x): n for n, x in [*model.named_parameters(), *model.named_buffers()]}
        self.modules = {(id(m), type(m)): n for n, m in model.named_modules()}
        self.paths: dict[int, Path] = {id(None): ()}
        self.boxes: dict[Node | int, Box] = {}
        self.ops, self.notes, self.backward = list[Box](), list[str](), Frame("backward pass")
        nodes = [x for x in ancestors(*[x._current_node() for x in tensors.values()]) if x.op]
        self.has_run = any("gradients" in x.notes for x in nodes)
        self.copies = replay(nodes, now) if now or self.has_run else {}
        # Transforms copy what goes in and out, which tells a reader of a derivative nothing.
        is_derivative, self.skipped = any(x.notes.get("backward") for x in nodes), dict[Box, Box]()
        for node in (self.copies.get(x, x) for x in nodes):
            box = self.boxes[node] = self._op(node)
            if is_derivative and box.title == "clone" and box.sources and not box.name:
                self.skipped[box] = box.sources[0]
            else:
                self.ops.append(box)
        self.outputs = [self._output(key, x, len(tensors) > 1) for key, x in tensors.items()]
        if not all(node.inputs for node in nodes):
            self.notes.append(COMPILED)
        elif grads:  # They are those of the first output that can serve as a loss.
            ranks = {key: (not x.requires_grad, x.numel() != 1) for key, x in tensors.items()}
            root = tensors[key := min(ranks, key=ranks.__getitem__)]._node
            was_freed = any(node.released for node in ancestors(root))
            self.notes += gradients.add(self.copies.get(root, root), was_freed, self.boxes)
            if len(tensors) > 1 and any(box.grad is not None for box in self.outputs):
                self.notes += [f"Gradients are those of {'output ' * isinstance(key, int)}{key}."]

    def _output(self, key: str | int, tensor: Tensor, one_of_several: bool) -> Box:
        box = self._box(self.copies.get(tensor._node, tensor._node), tensor._array())
        box.value, box.is_output = tensor._array(), True
        box.name, note = (key, "output") if isinstance(key, str) else (box.name, f"output {key}")
        box.note = note if one_of_several else ""
        return box

    def _path(self, scope: Any) -> Path:
        """The frames for a "scope" note, which is the outer scope, a module's id and its class."""
        if id(scope) not in self.paths:  # Equal tuples may be two calls.
            path, name = self._path(scope[0]), self.modules.get(scope[1:], "")
            short = name.removeprefix(f"{path[-1].full_name}.") if path else name
            self.paths[id(scope)] = (*path, Frame(short, scope[2], name))
        return self.paths[id(scope)]

    def _box(self, node: Node, value: Array, user: str = "") -> Box:
        """The box for a node. A leaf gets its own when the op called `user` first reads it."""
        value = recall(value)
        key = id(value) if node is CONSTANT else node
        if key not in self.boxes:
            weight, name = isinstance(owner(node), Parameter), self.names.get(id(owner(node)))
            kind: Kind = "parameter" if weight or node.requires_grad else "input"
            mask = (user == "dropout" and node is CONSTANT) or value.dtype == bool
            title = str(node.notes.get("name") or name or ("mask" if mask else kind))
            self.boxes[key] = Box(kind, title, value, owned=bool(weight or name or mask))
        box = self.skipped.get(self.boxes[key], self.boxes[key])
        if type(box.value) is Placeholder and known(value):  # A view may keep only its shape.
            box.value = value
        box.last_use = len(self.ops) + 1 if user else box.last_use
        return box

    def _op(self, node: Node) -> Box:
        assert node.op
        box = Box("result", node.op.name, node.value, op=node.op, order=len(self.ops) + 1)
        for parent, x in zip(node.inputs, node.values):
            is_number = parent is CONSTANT and isinstance(x, int | float)
            box.inputs.append(x if is_number else self._box(parent, x, box.title))
        if type(node.value) is Results:
            box.value, box.results = None, node.value
        box.path, box.name = self._path(node.notes.get("scope")), str(node.notes.get("name") or "")
        box.settings = node.op.describe(**node.args)
        if node.notes.get("backward"):
            box.kind, box.path = "backward", (*box.path, self.backward)
        else:
            self.backward = Frame(self.backward.name)  # The next pass gets a frame of its own.
        return box


def _fill_in(box: Box, now: Box) -> None:
    """Where a box's numbers are lost, show those of the present weights, and say so."""
    if type(box.value) is Placeholder and known(now.value):
        box.value, box.labels = now.value, ("value now", box.labels[1])
    if type(box.grad) is Placeholder and known(now.grad):
        box.grad, box.labels = now.grad, (box.labels[0], "grad now")
    later = {i: x._replace(label="grad now") for i, x in now.contributions.items()}
    box.contributions, box.results = later | box.contributions, now.results


def _read(tensors: dict[Any, Tensor], model: Module, grads: bool, report: Any) -> Reading:
    reading = Reading(tensors, model, grads, now=False)
    ops, boxes = reading.ops, reading.boxes.values()
    scalars.add_terms(ops)
    scalars.add_symbols(ops)
    anomalies.mark(ops, reading.outputs)
    # Even before backward(), a weight's values are lost if only a view of it was read.
    lost = [x for x in boxes if Placeholder in (type(x.value), type(x.grad))]
    is_lost = any(reading.has_run or x.kind == "parameter" for x in lost)
    if is_lost or any(op.title == "dropout" for op in ops):
        with suppress(ValueError, RuntimeError):  # The weights may have left an op's domain.
            again = Reading(tensors, model, grads and is_lost and reading.has_run, now=True)
            for op, now in zip(ops, again.ops):
                for box, later in zip([op, *op.sources], [now, *now.sources]):
                    box.now = None if box.kind == "input" else later
    if is_lost:
        for box in boxes:
            _fill_in(box, box.now or box)
        reading.notes += [FREED] * reading.has_run + [NOW] * any(x.labels != PLAIN for x in lost)
    health.mark(ops)
    if report is not None:
        reading.notes.append(anomalies.blame(ops, report))
    return reading


def read(output: Any, model: Any, grads: bool, report: Any = None) -> Reading:
    """Read and mark the graph behind a tensor, or behind a tuple or a dict of them."""
    found: dict[Any, Any] = {0: output}
    if isinstance(output, Mapping):
        found = {str(key): x for key, x in output.items()}
    elif isinstance(output, tuple | list):
        found = dict(zip(getattr(output, "_fields", range(len(output))), output))
    found = {key: x.tensor if isinstance(x, NDArray) else x for key, x in found.items()}
    for x in found.values() or [output]:
        if not isinstance(x, Tensor):
            raise TypeError(f"{USAGE}, not {type(x).__name__}")
        x._read()  # An observer, such as the compiler's, must know that Python looks at it.
    if not isinstance(model, Module | None):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    model = Module() if model is None else model
    return quietly(lambda: observer.run(None, _read, found, model, grads, report))
