"""Measure each unit of each layer on the batch, and mark the layers with dead or saturated ones.

Healthy nets have some of both. The limits here lie beyond what such nets show, new or trained.
"""

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, Mark, Units
from minigrad.viz.labels import known, size
from minigrad.viz.layers import PRODUCTS, activations, describe, is_module, parameter

# These may stand between a layer's product and its activation, and so may norms and pools.
BETWEEN = ("add", "index", "reshape", "dropout")


def _layer_before(op: Box, weights: dict[Box, Box], reach: int = 12) -> Box | None:
    """The product whose result `op` reads. The ReLU in a hinge loss, for one, has none."""
    for x in reversed(op.sources if reach else []):
        # A norm that is written out subtracts, divides and multiplies by smaller tensors.
        is_scaling = x.title in ("sub", "div", "mul") and len(set(map(size, x.sources))) == 2
        is_between = is_scaling or x.title in BETWEEN or x.title.endswith(("_norm", "pool2d"))
        if layer := x if x in weights else is_between and _layer_before(x, weights, reach - 1):
            return layer
    return None


def by_unit(arrays: list[Array], layer: Box) -> tuple[Array, int]:
    """A table with a row per example and a column per unit, and the axis that the units were on.

    The table is empty if the numbers are not known.
    """
    if not all(known(x) and x.size and x.ndim for x in arrays):
        return np.empty((0, 0)), 0
    shape, axis = arrays[0].shape, -1
    is_image = layer.title.startswith("conv") if layer.title in PRODUCTS else len(shape) > 3
    if is_image and len(shape) > 2:  # A single image has its channels first.
        axis = int(shape != getattr(layer.value, "shape", ())[-3:])
    elif layer.title == "matmul" and not parameter(layer.sources[-1]):
        axis = -min(2, len(shape))  # It is W @ x.
    alike = [x for x in arrays if x.ndim == len(shape) and x.shape[axis] == shape[axis]]
    tables = [x.swapaxes(axis, -1).reshape(-1, shape[axis]) for x in alike]
    return np.concatenate(tables, dtype=float), axis


def _dead(inputs: Array) -> tuple[Units, bool]:
    """The units of a ReLU, given its inputs, and whether more are dead than chance explains."""
    (examples, width), tops = inputs.shape, inputs.max(0)
    units = Units("how often it is active", (inputs > 0).mean(0), "dead", tops <= 0)
    # Deep in a new net, a unit is as likely to be always off as always on.
    limit = min(width, max(0.75 * width, width / 2 + 1.5 * width**0.5))
    far_off = (tops < -5 * tops.max()).sum() >= max(0.25 * width, 4)
    if examples < 8:  # That is too few to tell a dead unit from one that is off for now.
        limit, far_off = max(width, 8), False
    # Inputs that are all 0 come from weights of 0, which have a mark of their own.
    return units, inputs.any() and (units.faulty.sum() >= limit or far_off)


def _saturated(outputs: Array, limit: float) -> tuple[Units, bool]:
    """The units of a sigmoid, given its outputs, and whether too many lie on its flat ends."""
    levels = (abs(outputs - 0.5) > 0.495).mean(0)
    stuck = len(outputs) >= 8 and (levels == 1).sum() >= max(len(levels) / 2, 2)
    units = Units("how often it is saturated", levels, "saturated", levels > 0.5)
    return units, limit < 1 and (stuck or (levels.mean() > limit and outputs.size >= 8))


def _numbers(name: str, op: Box) -> Array:
    """What an op's units are judged by: a ReLU's input, and else an output, scaled as a sigmoid."""
    if name == "lstm" and known(gates := op.results[2]):  # The third of its four gates is a tanh.
        gates = np.stack([gates[:, 0], gates[:, 1], (gates[:, 2] + 1) / 2, gates[:, 3]], axis=2)
        return gates.reshape(-1, 4 * gates.shape[-1])
    x = op.sources[0].value if name == "relu" else op.value
    bias: Array = next((y.grad for y in op.sources[0].sources[-1:] if parameter(y)), None)
    if name == "relu" and not known(x) and np.ndim(bias) == 1 and bias.any():
        # backward() has freed the input, but a dead unit's bias still got a gradient of 0.
        return np.tile(bias != 0, (x.shape[0], 1))
    return (x + 1) / 2 if name == "tanh" and known(x) else x


def mark(ops: list[Box], weights: dict[Box, Box], limit: float) -> None:
    """Give the layers their `units`. Past `limit`, the fraction of saturated outputs is a fault."""
    # A layer that runs at each step of a loop is judged on all its steps together.
    groups: dict[object, tuple[str, Box, list[Box]]] = {}
    for op, name in ({op: op.title for op in weights} | activations(ops)).items():
        layer = op if op in weights else _layer_before(op, weights)
        # Of three dimensions, only the layer before can tell which has the units.
        is_clear = layer or (is_module(op) and len(op.value.shape) != 3)
        if op.kind == "result" and op.sources and is_clear:
            gate = op.sources[0].settings * (op not in weights)  # It may read a slice of the layer.
            key = (name, weights[layer], gate) if layer else op
            groups.setdefault(key, (name, layer or op, []))[2].append(op)
    for name, layer, calls in groups.values():
        table, axis = by_unit([_numbers(name, op) for op in calls], layer)
        if not table.size:
            continue
        units, is_faulty = Units("its standard deviation across the batch", table.std(0)), False
        if name in ("relu", "tanh", "sigmoid", "lstm"):
            units, is_faulty = _dead(table) if name == "relu" else _saturated(table, limit)
        for op in calls:  # Only the numbers of the batch itself are fit to show.
            op.units = units if name != "relu" or known(op.sources[0].value) else None
        if is_faulty and not op.mark:
            index = [0] * len(op.value.shape if op.value is not None else [0])
            first = index[axis] = int(units.faulty.argmax())
            count = f"{units.faulty.sum():,} of {len(units.faulty):,} units {units.state}"
            message = f"{describe(op, weights.get(layer))}, {count}; the first is unit {first}"
            op.mark = Mark(units.state, message, tuple(index))
