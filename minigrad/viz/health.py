"""Mark the layers that keep a net from learning.

Healthy nets have some dead and some saturated units, and gradients that shrink with depth. The
limits here lie beyond what such nets show, at the start of training and at its end.
"""

import itertools
import math

import numpy as np

from minigrad.engine.memory import Placeholder
from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, Units
from minigrad.viz.labels import known, largest, number
from minigrad.viz.layers import PRODUCTS, activations, parameter
from minigrad.viz.marks import Mark

# What may stand between a layer's product and its activation, besides norms and pools.
BETWEEN = ("add", "index", "reshape", "dropout")
RANGES = {"tanh": (-1, 1), "sigmoid": (0, 1)}

VANISHING, EXPLODING = 1e-5, 1e3
VANISHING_IN_TIME = 1e-10
"""Weights that are used again at later steps still learn from those, so a loop may fade more."""


def _weight(op: Box) -> Box | None:
    """The weight matrix, if this op is a layer."""
    is_product = op.title in PRODUCTS and op.kind == "result"
    return next(filter(None, map(parameter, op.sources[1::-1] if is_product else [])), None)


def _layer_before(op: Box, weights: dict[Box, Box], reach: int = 12) -> Box | None:
    """The layer whose result `op` reads. A hinge loss's ReLU, for one, has none."""
    for x in reversed(op.sources if reach else []):
        if x in weights:
            return x
        is_scaling = x.title == "mul" and any(map(parameter, x.sources))
        is_between = is_scaling or x.title in BETWEEN or x.title.endswith(("_norm", "pool2d"))
        if is_between and (layer := _layer_before(x, weights, reach - 1)):
            return layer
    return None


def _module_name(op: Box) -> str:
    """The name and class of the module, if the op is all that it does: `body.7: ReLU`."""
    cls = op.path[-1].cls if op.path else None
    if not cls or cls.__name__.lower() != op.title:
        return ""
    return ": ".join(filter(None, [op.path[-1].full_name, cls.__name__]))


def _describe(op: Box, weight: Box | None) -> str:
    """`7: ReLU`, or else `relu after fc.weight`."""
    if name := _module_name(op):
        return name
    return f"{op.title} {'with' if op.title in PRODUCTS else 'after'} {weight and weight.title}"


def _by_unit(arrays: list[Array], layer: Box) -> Array:
    """All that a layer's units gave, with a row per example and a column per unit."""
    shape = arrays[0].shape
    is_image = layer.title.startswith("conv") if layer.title in PRODUCTS else len(shape) > 3
    if is_image and len(shape) > 2:  # the channel comes second, or first if there is no batch
        axis = 0 if shape == layer.value.shape[-3:] else 1
        arrays = [np.moveaxis(x, axis, -1) for x in arrays if x.ndim == len(shape)]
    elif layer.title == "matmul" and not parameter(layer.sources[-1]):
        arrays = [x.T for x in arrays]  # W @ x
    width = np.atleast_1d(arrays[0]).shape[-1]
    return np.concatenate([np.reshape(x, (-1, width)) for x in arrays if x.size % width == 0])


def _dead(before: Array) -> int:
    """How many ReLU units give 0 for every example, if that is more than chance explains."""
    examples, units = before.shape
    tops = before.max(0)
    dead = int((tops <= 0).sum())
    if examples < 8:  # too few to tell a dead unit from one that is off for now
        return dead if dead == units >= 8 else 0
    # Deep in a new net, a unit is as likely to be always off as always on.
    many = dead == units or dead >= max(0.75 * units, units / 2 + 1.5 * math.sqrt(units))
    far_off = (tops < -5 * tops.max()).sum() >= max(0.25 * units, 4)
    return dead if many or far_off else 0


def _saturated(out: Array, low: int, high: int) -> int:
    """How many units lie at an end of their range for most examples, if many do."""
    examples, units = out.shape
    flat = np.minimum(out - low, high - out) < 0.005 * (high - low)
    saturated = int((flat.mean(0) > 0.5).sum())
    stuck = examples >= 8 and flat.all(0).sum() >= max(0.25 * units, 2)
    return saturated if stuck or (2 * saturated > units and out.size >= 8) else 0


def _moved(relu: Box, ops: list[Box], weights: dict[Box, Box]) -> Array:
    """A stand-in for a ReLU's lost input: 1 where a unit's parameters got a gradient, else 0."""
    before = relu.sources[0]
    grads = [x.grad for x in before.sources if parameter(x) and known(x.grad)]
    if before.title not in ("linear", "conv2d", "add") or not grads or len(relu.value.shape) < 2:
        return None
    # A unit has a row of the weight and an entry of the bias. The bias tells more, if there is one.
    grad = grads[-1].ravel() if before.title == "add" else grads[-1]
    moved = grad.any(axis=tuple(range(1, grad.ndim)))
    # Perhaps no gradient came this far. If one did and met only zeros, the next layer's bias has a
    # gradient and its weight has none.
    after = list(itertools.takewhile(lambda op: op.title != relu.title, ops[ops.index(relu) + 1 :]))
    weight = next((weights[op] for op in after if op in weights), relu)
    arrived = any(largest(x.grad) for op in after for x in op.sources if x.kind == "parameter")
    is_telling = moved.any() or (arrived and largest(weight.grad) == 0)
    return np.tile(moved * 1.0, (relu.value.shape[0], 1)) if is_telling else None


def _predicts(op: Box) -> bool:
    """Whether an op compares a prediction with targets, and the two agree."""
    results = [x.value for x in op.sources if x.kind == "result" and known(x.value)]
    data = [x.value for x in op.sources if x.kind == "input" and known(x.value)]
    for guess, y in itertools.product(results, data):
        if y.size >= 4 and y.size == guess.size:
            agreement = np.corrcoef(guess.ravel(), y.ravel())[0, 1]
        elif y.size >= 4 and y.shape == guess.shape[:-1] and guess.size:  # class labels
            agreement = np.mean(guess.argmax(-1) == y)
        else:
            continue
        if agreement > 0.85:
            return True
    return False


def _mark_units(ops: list[Box], weights: dict[Box, Box]) -> None:
    # A layer that runs at each step of a loop is judged on all its steps together.
    calls: dict[tuple[object, ...], list[tuple[Box, Box]]] = {}
    for op, name in activations(ops).items():
        if op.sources and name in ("relu", *RANGES) and op.kind == "result":
            if layer := _layer_before(op, weights):
                gate = op.sources[0].settings  # which part of the layer's result it takes
                calls.setdefault((op.title, weights[layer], gate), []).append((op, layer))
            elif _module_name(op):
                calls[op,] = [(op, op)]
    for group in calls.values():
        op, layer = group[-1]
        arrays = [x.value if x.title in RANGES else x.sources[0].value for x, _ in group]
        table = None
        if all(known(x) and x.size for x in [*arrays, op.value]):
            table = _by_unit(arrays, layer)
        elif op.title not in RANGES and type(op.value) is Placeholder:
            table = _moved(op, ops, weights)
        if table is None or not table.size:
            continue
        if op.title not in RANGES:
            count, state, faulty = _dead(table), "dead", table.max(0) <= 0
        else:
            count, state = _saturated(table, *RANGES[op.title]), "saturated"
            low, high = RANGES[op.title]
            faulty = (np.minimum(table - low, high - table) < 0.005 * (high - low)).mean(0) > 0.5
            count *= not any(map(_predicts, ops[-20:]))
        op.units = Units("", faulty, -1, state, faulty)
        if count and not op.mark:
            name = _describe(op, weights.get(layer))
            op.mark = Mark(state, f"{name}, {count:,} of {table.shape[1]:,} units {state}")


def _mark_lstm(op: Box, ops: list[Box]) -> None:
    """An `nn.LSTM` is one op for all its steps. Its results hold the gates of each."""
    name, gates, grad = f"lstm with {op.sources[-1].title}", op.results[2], op.sources[0].grad
    if known(gates) and not any(map(_predicts, ops[-20:])):
        ranges = [RANGES[x] for x in ("sigmoid", "sigmoid", "tanh", "sigmoid")]
        tables = gates.swapaxes(0, 1).reshape(4, -1, gates.shape[-1])
        if count := sum(_saturated(table, *ends) for table, ends in zip(tables, ranges)):
            op.mark = Mark(
                "saturated", f"{name}, {count:,} of {4 * gates.shape[-1]:,} gate units saturated"
            )
    if known(grad) and not op.mark:
        norms = np.trim_zeros(np.hypot.reduce(grad.reshape(len(grad), -1), axis=1, dtype=float))
        ratio = norms[0] / norms[-1] if len(norms) else 1
        op.mark = _fault(name, ratio, VANISHING_IN_TIME, "step")


def _fault(name: str, ratio: float, least: float, last: str) -> Mark | None:
    # A gradient of exactly 0 has another cause: dead units, or weights that start at 0.
    if not (0 < ratio < least or EXPLODING < ratio < math.inf):
        return None
    fault, times = "vanishes" if ratio < 1 else "explodes", number(float(f"{ratio:.2g}"))
    message = f"{name}, gradient {fault}; {times} times its size at the last {last}"
    return Mark("vanishing" if ratio < 1 else "exploding", message)


def _mark_gradients(ops: list[Box], weights: dict[Box, Box]) -> None:
    """Going back from the output, mark the first layer whose gradient is out of all proportion."""
    start: dict[Box, float] = {}  # the gradient's norm at the last layer that a tensor feeds
    seen: set[Box] = set()
    found: set[bool] = set()  # of each fault marked so far, whether it is a vanishing
    # Where backward() has freed the layers' gradients, those of their weights must do.
    is_freed = any(type(op.grad) is Placeholder for op in weights)
    for op in reversed(ops):
        if op in weights and known(grad := (weights[op] if is_freed else op).grad):
            norm = float(np.hypot.reduce(np.ravel(grad), dtype=float))
            ratio = norm / start[op] if start.get(op) else 1
            start.setdefault(op, norm)
            least = VANISHING_IN_TIME if weights[op] in seen else VANISHING
            seen.add(weights[op])
            fault = _fault(_describe(op, weights[op]), ratio, least, "layer")
            if fault and (ratio < 1) not in found and not op.mark:
                op.mark, found = fault, {*found, ratio < 1}
        for x in op.sources if op in start else ():
            start[x] = max(start.get(x, 0), start[op])


def mark(ops: list[Box]) -> None:
    """Mark dead and saturated units, and where the gradient vanishes or explodes."""
    weights = {op: weight for op in ops if (weight := _weight(op))}
    _mark_units(ops, weights)
    _mark_gradients(ops, weights)
    for op in ops:
        if op.title == "lstm" and op.results and op.results[0].shape[1] and not op.mark:
            _mark_lstm(op, ops)
