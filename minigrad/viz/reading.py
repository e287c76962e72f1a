"""Read a graph into one box per tensor, and change nothing in it."""

from typing import Any

from minigrad.core.graph import CONSTANT, Gone, Node, ancestors
from minigrad.core.mode import Scope
from minigrad.core.tensors import Tensor
from minigrad.nn.module import Module, Parameter
from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, Frame, Kind, Path
from minigrad.viz.evidence import Evidence, recall
from minigrad.viz.wording import arguments


def _catch_up(box: Box, tensor: Tensor) -> None:
    """Where a leaf's arrays are gone, show those that it has now, and say so."""
    if type(box.value) is Gone:
        box.value, box.value_label = tensor._read(), "value now"
    if type(box.grad) is Gone and tensor.grad is not None:
        box.grad, box.grad_label = tensor.grad._read(), "grad now"


class Reader:
    """Gives the nodes behind an output the names, numbers and marks that the user will see."""

    def __init__(self, output: Tensor, model: Module | None) -> None:
        model = Module() if model is None else model
        tensors = [*model.named_parameters(), *model.named_buffers()]
        self.names = {id(tensor): name for name, tensor in tensors}
        self.modules = {(id(m), type(m)): n for n, m in model.named_modules()}
        self.paths: dict[int, Path] = {id(None): ()}
        self.boxes: dict[Node | int, Box] = {}
        root, value = output._trace(), output._read()
        self.nodes = [node for node in ancestors(root) if node.op]
        self.evidence = Evidence(root, value, self.nodes)
        self.ops = [self._result(node) for node in self.nodes]
        self.output = self.boxes.get(root) or self._leaf(root, value)
        self.output.value = value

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
            tensor = node.owner() if node.owner else None
            weight, known = isinstance(tensor, Parameter), self.names.get(id(tensor))
            kind: Kind = "parameter" if weight or node.requires_grad else "input"
            mask = (user == "dropout" and node is CONSTANT) or value.dtype == bool
            title = str(node.name or known or ("mask" if mask else kind))
            box = self.boxes[key] = Box(kind, title, value, self.evidence.grad(node))
            box.mark, box.owned = self.evidence.holds(value, user), bool(weight or known or mask)
            if tensor is not None and tensor.shape == value.shape:
                _catch_up(box, tensor)
        return self.boxes[key]

    def _result(self, node: Node) -> Box:
        assert node.op
        path, evidence = self._path(node.scope), self.evidence
        indices = [x for x in node.args.get("at", ()) if getattr(x, "shape", ())]
        inputs: list[Box | None] = []
        for parent, x in [*zip(node.inputs, node.values), *[(CONSTANT, x) for x in indices]]:
            if parent.op or (parent is CONSTANT and isinstance(x, int | float)):
                inputs.append(self.boxes.get(parent))
            else:
                inputs.append(self._leaf(parent, x, node.op.name))
        box = Box("result", node.op.name, node.value, evidence.grad(node), path)
        box.name, box.mark = str(node.name or ""), evidence.made(node)
        box.detail = arguments(node, inputs)
        box.inputs = tuple(inputs)
        box.sizes = tuple(evidence.size(node, i) for i in range(len(inputs)))
        self.boxes[node] = box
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
