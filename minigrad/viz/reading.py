"""Read a graph into one box per tensor, and change nothing in it."""

from typing import Any, TypeAlias

from minigrad.engine.memory import Placeholder
from minigrad.engine.node import CONSTANT, Node, ancestors
from minigrad.nn.module import Module, Scope
from minigrad.ops.op import Array, Results
from minigrad.tensors.core import Parameter, Tensor
from minigrad.viz import anomalies, health, scalars
from minigrad.viz.diagram import Box, Frame, Kind, Path
from minigrad.viz.gradients import Gradients
from minigrad.viz.labels import known
from minigrad.viz.replay import recall, replay

Outputs: TypeAlias = dict[str | int, Tensor]
"""The tensors to draw, by name or else by position."""


class Reader:
    """Gives the nodes behind some outputs the names, numbers and marks that the user will see."""

    def __init__(self, outputs: Outputs, model: Module, gradients: bool) -> None:
        tensors = [*model.named_parameters(), *model.named_buffers()]
        self.names = {id(tensor): name for name, tensor in tensors}
        self.modules = {(id(m), type(m)): n for n, m in model.named_modules()}
        self.paths: dict[int, Path] = {id(None): ()}
        self.boxes: dict[Node | int, Box] = {}
        self.gradients, self.backward = Gradients(), Frame("backward pass")
        nodes = [
            node for node in ancestors(*[x._current_node() for x in outputs.values()]) if node.op
        ]
        self.copies = replay(nodes) if any("gradients" in node.notes for node in nodes) else {}
        self.caption = self._find_gradients(outputs) if gradients else []
        ops = {self._result(self.copies.get(node, node)): node.op for node in nodes if node.op}
        self.ops = list(ops)
        self.outputs = [self._output(key, x, len(outputs) > 1) for key, x in outputs.items()]
        scalars.add_terms(self.ops)
        scalars.add_symbols(self.ops)
        anomalies.mark(ops, self.outputs)
        health.mark(self.ops)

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
            name = self.modules.get(call[1:], "").removeprefix(f"{outer}.")
            path = self.paths[id(call)] = (*path, Frame(name, call[2]))
        return path

    def _leaf(self, node: Node, value: Array, user: str = "") -> Box:
        value = recall(value)
        key = id(value) if node is CONSTANT else node
        if key not in self.boxes:
            tensor = (owner := node.notes.get("owner")) and owner()
            weight, name = isinstance(tensor, Parameter), self.names.get(id(tensor))
            kind: Kind = "parameter" if weight or node.requires_grad else "input"
            mask = (user == "dropout" and node is CONSTANT) or value.dtype == bool
            is_index = value.dtype.kind == "i" and user in (
                "index",
                "assign",
                "gather",
                "max",
                "min",
            )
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

    def _result(self, node: Node) -> Box:
        assert node.op
        inputs: list[Box | float] = []
        for parent, x in zip(node.inputs, node.values):
            if parent.op or (parent is CONSTANT and isinstance(x, int | float)):
                inputs.append(self.boxes.get(parent, x))
            else:
                inputs.append(self._leaf(parent, x, node.op.name))
        for source, x in zip(inputs, node.values):  # a view's node may keep only its shape
            if isinstance(source, Box) and type(source.value) is Placeholder and known(x):
                source.value = x
        box = self.boxes[node] = Box(
            "result", node.op.name, node.value, self.gradients.grads.get(node)
        )
        if type(node.value) is Results:
            box.value, box.results = None, node.value
        box.path, box.name = self._path(node.notes.get("scope")), str(node.notes.get("name") or "")
        if node.notes.get("backward"):
            box.kind, box.path = "backward", (*box.path, self.backward)
        else:
            self.backward = Frame(self.backward.name)  # the next pass gets a frame of its own
        box.settings, box.inputs = node.op.describe(**node.args), tuple(inputs)
        box.shares = tuple(self.gradients.shares.get((node, i)) for i in range(len(inputs)))
        return box

    def blame(self, report: Any) -> list[str]:
        """Mark the culprit of a failed gradcheck report, and return a caption on it."""
        culprit = report.culprit if report.verdict == "fail" else None
        if not culprit:
            return [f"gradcheck: {report.verdict}, and no op is blamed."]
        calls, wrong = [box for box in self.ops if box.title == culprit], set(report.culprit_calls)
        guilty = [box for k, box in enumerate(calls) if k in wrong or not wrong]
        for box in guilty:
            box.mark = "; ".join(filter(None, [box.mark, "wrong gradient"]))
        where = "It is marked." if guilty else "It is no op of this graph, so none is marked."
        return [f"gradcheck blames {culprit}. {where}"]
