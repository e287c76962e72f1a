"""Find a net's layers among the ops of its graph."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minigrad.viz.diagram import ADVICE, Box, Frame, Mark
from minigrad.viz.labels import is_scalar, known, largest

PRODUCTS = ("linear", "matmul", "einsum", "conv2d", "conv_transpose2d")
ACTIVATIONS = ("relu", "tanh", "sigmoid", "gelu", "gelu_tanh", "leaky_relu")
VIEWS = ("transpose", "permute", "reshape", "index")


def parameter(x: Box) -> Box | None:
    """The parameter that `x` is, or is a view of."""
    while x.title in VIEWS and len(x.sources) == 1:
        x = x.sources[0]
    return x if x.kind == "parameter" else None


def parameters(ops: list[Box]) -> list[Box]:
    """The parameters that some ops use, each once."""
    return list(dict.fromkeys(filter(None, (parameter(x) for op in ops for x in op.sources))))


def activations(ops: list[Box]) -> dict[Box, str]:
    """The ops that are activation functions, each with its name, however it is spelled."""
    found = {}
    for op in ops:
        if op.title in ACTIVATIONS:
            found[op] = op.title
        elif op.title == "mul" and [x.sources for x in op.sources[1:]] == [op.sources[:1]]:
            if found.get(op.sources[1]) == "sigmoid":
                found[op] = "silu"
                del found[op.sources[1]]
        elif op.title in ("maximum", "clamp") and not (known(op.value) and np.any(op.value < 0)):
            others = [getattr(x, "value", x) for x in op.inputs if x is not op.sources[0]]
            if list(map(largest, others)) == [0]:
                found[op] = "relu"
    return found


def describe(op: Box, weight: Box | None) -> str:
    """`body.7: ReLU`, or else `relu after fc.weight`."""
    if op.module:
        return str(replace(op.module, name=op.module.full_name))
    word = "with" if op.title in (*PRODUCTS, "lstm") else "after"
    return f"{op.title} {word} {weight.title}" if weight else op.title


def outputs(ops: list[Box]) -> list[Box]:
    """The results that leave a run of ops. Any that the run itself computes with come last."""
    found = [op for op in ops if op.is_output or op.last_use > ops[-1].order]
    used = {x for op in ops if op.title != "index" for x in op.sources}
    return sorted(found, key=used.__contains__) or ops[-1:]


@dataclass(eq=False)
class Layer:
    """A module, or a step of a net that is written without modules, with the ops of each call."""

    name: str
    kind: str
    calls: dict[Hashable, list[Box]] = field(default_factory=dict)

    @property
    def ops(self) -> list[Box]:
        return [op for call in self.calls.values() for op in call]

    def marks(self) -> list[Mark]:
        """The marks on its ops and on the leaves that they read."""
        boxes = [x for op in self.ops for x in (*op.sources, op) if x.is_leaf or x is op]
        return list(dict.fromkeys(x.mark for x in boxes if x.mark))


def _whole_modules(ops: list[Box]) -> set[Frame]:
    """The module calls that count as one layer each.

    Those call no other module, or are built in and have weights of their own, as attention does.
    The model itself is taken apart unless it is built in.
    """
    paths = {op: [frame for frame in op.path if frame.cls] for op in ops}
    containers = {frame for path in paths.values() for frame in path[:-1]}
    whole = set()
    for op, path in paths.items():
        for frame in path[-1:]:
            is_built_in = frame.cls.__module__.startswith("minigrad.")
            if (is_built_in and parameters([op])) or (
                frame not in containers and (is_built_in or frame.name)
            ):
                whole.add(frame)
    return whole


def find(ops: list[Box]) -> list[Layer]:
    """The layers in the order in which they first ran. One that runs in a loop is listed once."""
    whole, calls, call_of = _whole_modules(ops), dict[Any, list[Box]](), dict[Box, Any]()
    names = activations(ops)
    for op in ops:
        call: Frame | Box | None = next((frame for frame in op.path if frame in whole), None)
        data = [x for x in op.sources if not parameter(x)]
        is_weighted = 0 < len(data) < len(op.sources)
        if not call and is_weighted and op.title in ("add", "mul"):  # It is a bias or a scale.
            call = (
                data[0] in call_of and not isinstance(call_of[data[0]], Frame) and call_of[data[0]]
            )
        is_marked = any(x.mark for x in (*op.sources, op) if x.is_leaf or x is op)
        if is_marked or is_weighted or op in names:
            call = call or op
        if call and (op.kind == "result" or is_marked):
            calls.setdefault(call_of.setdefault(op, call), []).append(op)
    layers: dict[Hashable, Layer] = {}
    latest, weights = "", list[Box]()
    for call, inside in calls.items():
        own = parameters(inside)
        if isinstance(call, Frame):
            kind = getattr(call.cls, "__name__", "")
            name = call.full_name or kind
        else:
            kind = names.get(call, call.title)
            name = own[0].title if own else f"{kind} after {latest}" if latest else kind
        latest, weights = (name, own) if own else (latest, weights)
        # A module without weights may serve in many places. The weights before it tell them apart.
        key = name, kind, *weights, not own and getattr(inside[-1].value, "shape", None)
        layers.setdefault(key, Layer(name, kind)).calls[call] = inside
    # A loss is no layer.
    found = [
        x for x in layers.values() if parameters(x.ops) or x.marks() or not is_scalar(x.ops[-1])
    ]
    seen: dict[str, int] = {}
    for layer in found:
        count = seen[layer.name] = seen.get(layer.name, 0) + 1
        layer.name += f" ({count})" * (count > 1)
    return found


def marks(layers: list[Layer]) -> list[dict[str, str]]:
    """Each mark as plain data."""
    return [
        {"layer": layer.name, "fault": fault, "message": message, "advice": ADVICE[fault]}
        for layer in layers
        for fault, message, _ in layer.marks()
    ]
