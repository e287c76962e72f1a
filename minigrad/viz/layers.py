"""Find a net's layers among the ops of its graph."""

from collections import Counter
from typing import Any, NamedTuple

from minigrad.viz.diagram import ADVICE, Box, Frame, Mark
from minigrad.viz.labels import known, largest, size

PRODUCTS = ("linear", "matmul", "einsum", "conv2d", "conv_transpose2d")
ACTIVATIONS = ("relu", "tanh", "sigmoid", "gelu", "gelu_tanh", "leaky_relu")
VIEWS = ("transpose", "permute", "reshape", "index")


def parameter(x: Box) -> Box | None:
    """The parameter that `x` is, or is a view of."""
    while x.title in VIEWS and len(x.sources) == 1:
        x = x.sources[0]
    return x if x.kind == "parameter" else None


def parameters(ops: list[Box]) -> list[Box]:
    """The parameters that some ops use, each once.

    A plain tensor that requires grad may be data. It counts only where it meets another tensor,
    outside any module, in an op that has no `nn.Parameter`.
    """
    found: list[Box] = []
    for op in ops:
        leaves = list(filter(None, map(parameter, op.sources)))
        is_loose = len(op.sources) > 1 and not any(frame.cls for frame in op.path)
        found += [x for x in leaves if x.owned] or (leaves if is_loose else [])
    return list(dict.fromkeys(found))


def activations(ops: list[Box]) -> dict[Box, str]:
    """The ops that are activation functions, each with its name, however it is spelled."""
    found = {op: op.title for op in ops if op.title in ACTIVATIONS}
    for op in (op for op in ops if op.title in ("mul", "maximum", "clamp") and op.sources):
        x, last = op.sources[0], op.sources[-1]
        bounds = [largest(getattr(y, "value", y)) for y in op.inputs if y is not x]
        if op.title == "mul" and found.get(last) == "sigmoid" and last.sources == [x]:
            found[op], found[last] = "silu", ""  # The sigmoid in it is no layer of its own.
        elif op.title != "mul" and bounds == [0]:
            found[op] = "" if known(op.value) and (op.value < 0).any() else "relu"
    return {op: name for op, name in found.items() if name}


def is_module(op: Box) -> bool:
    """Whether an op is all that its module does, as in a `ReLU`."""
    return any(x.cls and x.cls.__name__.lower() == op.title for x in op.path[-1:])


def describe(op: Box, weight: Box | None) -> str:
    """`body.7: ReLU`, or else `relu after fc.weight`."""
    if is_module(op):
        return str(Frame(op.path[-1].full_name, op.path[-1].cls))
    word = "with" if op.title in (*PRODUCTS, "lstm") else "after"
    return f"{op.title} {word} {weight.title}" if weight else op.title


def outputs(ops: list[Box]) -> list[Box]:
    """The results that leave a run of ops. Any that the run itself computes with come last."""
    # An in-place op on a view ends by writing all of its result back to the view's base.
    is_write = len(ops) > 1 and ops[-1].title == "assign"
    if is_write and (is_module(ops[-2]) or size(ops[-2]) == size(ops[-1])):
        return ops[-2:-1]
    found = [op for op in ops if op.is_output or op.last_use > ops[-1].order]
    used = {x for op in ops if op.title != "index" for x in op.sources}
    # With batch_first, a recurrent layer transposes its output after it has stacked its states.
    found.sort(key=lambda op: (op.sources[0] if op.title == "transpose" else op).order)
    return sorted(found, key=used.__contains__) or ops[-1:]


class Layer(NamedTuple):
    """A module, or a step of a net that is written without modules, with the ops of each call."""

    name: str
    kind: str
    calls: list[list[Box]]

    @property
    def ops(self) -> list[Box]:
        return [op for call in self.calls for op in call]


def _marks(ops: list[Box]) -> list[Mark]:
    """The marks on some ops, and on the leaves that they read."""
    boxes = [x for op in ops for x in (*op.sources, op) if x.is_leaf or x is op]
    return list(dict.fromkeys(x.mark for x in boxes if x.mark))


def _calls(ops: list[Box], names: dict[Box, str]) -> dict[Frame | Box, list[Box]]:
    """The ops of each call of a layer, by the module's frame or else by the call's first op.

    A module is one layer if it calls no other, or if it is built in and has weights of its own, as
    attention does. A model of the user's that calls no other module is taken apart.
    """
    containers = {frame for op in ops for frame in op.path[:-1] if op.kind == "result"}
    whole, calls, call_of = set(), dict[Frame | Box, list[Box]](), dict[Box, Any]()
    for op in (op for op in ops if op.path and op.path[-1].cls):
        is_built_in = (frame := op.path[-1]).cls.__module__.startswith("minigrad.")
        is_innermost = frame not in containers and (is_built_in or frame.name)
        if is_innermost or (is_built_in and parameters([op])):
            whole.add(frame)
    for op in ops:
        is_weighted = 0 < len(parameters([op])) < len(set(op.sources)) and op.kind == "result"
        call: Frame | Box | None = next((frame for frame in op.path if frame in whole), None)
        if not call and is_weighted and op.title in ("add", "mul"):  # It is a bias or a scale.
            call = next((x for x in map(call_of.get, op.sources) if isinstance(x, Box)), None)
        if call or is_weighted or op in names or _marks([op]):
            calls.setdefault(call_of.setdefault(op, call or op), []).append(op)
    return calls


def find(ops: list[Box], results: list[Box]) -> list[Layer]:
    """The layers in the order in which they first ran. One that runs in a loop is listed once."""
    layers, seen, names = dict[Any, Layer](), Counter[str](), activations(ops)
    latest, weights = "the input", list[Box]()
    for call, inside in _calls([x for x in results if x.is_leaf] + ops, names).items():
        own = parameters(inside)
        if isinstance(call, Frame):
            kind = getattr(call.cls, "__name__", "")
            name = call.full_name or kind
        else:
            kind = names.get(call, call.title)
            name = own[0].title if own else f"{kind} after {latest}"
        latest, weights = (name, own) if own else (latest, weights)
        # A module without weights may serve in many places. The weights before it tell them apart.
        shape = getattr(inside[-1].value, "shape", ())
        key = name, *weights, not own and shape
        if key not in layers and (own or shape or _marks(inside)):
            seen[name] += 1
            layers[key] = Layer(name + f" ({seen[name]})" * (seen[name] > 1), kind, [])
        if key in layers:  # A module that gives one number, such as a loss, is no layer.
            layers[key].calls.append(inside)
    return list(layers.values())


def marks(layers: list[Layer]) -> list[dict[str, str]]:
    """Each mark as plain data."""
    return [
        {"layer": layer.name, "fault": x.fault, "message": x.message, "advice": ADVICE[x.fault]}
        for layer in layers
        for x in _marks(layer.ops)
    ]
