"""Measure each unit of each layer on the batch, and mark the layers with dead or saturated ones.

Healthy nets have some of both. The limits here lie beyond what such nets show, new or trained.
"""

import math
from collections.abc import Hashable

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz.diagram import Box, Mark, Units
from minigrad.viz.labels import known
from minigrad.viz.layers import PRODUCTS, activations, describe, parameter

# These may stand between a layer's product and its activation, and so may norms and pools.
BETWEEN = ("add", "index", "reshape", "dropout")


def _layer_before(op: Box, weights: dict[Box, Box], reach: int = 12) -> Box | None:
    """The product whose result `op` reads. The ReLU in a hinge loss, for one, has none."""
    for x in reversed(op.sources if reach else []):
        is_scaling = x.title == "mul" and any(map(parameter, x.sources))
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
    if len(shape) > 2 and (
        layer.title.startswith("conv")
        or (len(layer.value.shape) > 3 and layer.title not in PRODUCTS)
    ):
        axis = int(shape != layer.value.shape[-3:])  # A single image has its channels first.
    elif layer.title == "matmul" and not parameter(layer.sources[-1]):
        axis = -min(2, len(shape))  # It is W @ x.
    alike = [x for x in arrays if x.ndim == len(shape) and x.shape[axis] == shape[axis]]
    tables = [np.moveaxis(x, axis, -1).reshape(-1, shape[axis]) for x in alike]
    return np.concatenate(tables, dtype=float), axis


def _dead(inputs: Array, axis: int) -> tuple[Units, bool]:
    """The units of a ReLU, given its inputs, and whether more are dead than chance explains."""
    (examples, width), tops = inputs.shape, inputs.max(0)
    units = Units(
        "fraction of examples on which it is active", (inputs > 0).mean(0), axis, "dead", tops <= 0
    )
    # Deep in a new net, a unit is as likely to be always off as always on.
    limit = min(width, max(0.75 * width, width / 2 + 1.5 * math.sqrt(width)))
    far_off = (tops < -5 * tops.max()).sum() >= max(0.25 * width, 4)
    if examples < 8:  # That is too few to tell a dead unit from one that is off for now.
        limit, far_off = max(width, 8), False
    # Inputs that are all 0 come from weights of 0, which have a mark of their own.
    return units, inputs.any() and (units.faulty.sum() >= limit or far_off)


def _saturated(outputs: Array, axis: int, limit: float) -> tuple[Units, bool]:
    """The units of a sigmoid, given its outputs, and whether too many lie on its flat ends."""
    levels = (abs(outputs - 0.5) > 0.495).mean(0)
    units = Units(
        "fraction of examples on which it is saturated", levels, axis, "saturated", levels > 0.5
    )
    stuck = len(outputs) >= 8 and (levels == 1).sum() >= max(len(levels) / 2, 2)
    return units, stuck or (levels.mean() > limit and outputs.size >= 8)


def _measure(name: str, calls: list[Box], layer: Box, limit: float) -> tuple[Units | None, bool]:
    """The units of an op over all its calls, and whether they deserve a mark."""
    arrays = [op.sources[0].value if name == "relu" else op.value for op in calls]
    if name == "lstm" and known(calls[0].results[2]):  # Its third result holds the four gates.
        gates = [op.results[2].swapaxes(1, 2) for op in calls]
        gates = [x * [[1], [1], [0.5], [1]] + [[0], [0], [0.5], [0]] for x in gates]
        arrays = [x.reshape(-1, 4 * x.shape[-1]) for x in gates]
    table, axis = by_unit(arrays, layer)
    if not table.size:
        # Where backward() has freed a ReLU's input, its dead units show in the bias before it.
        grad = next((x.grad for x in calls[0].sources[0].sources[-1:] if parameter(x)), None)
        if name != "relu" or np.ndim(grad) != 1 or not grad.any() or not calls[0].value.shape:
            return None, False
        units, is_faulty = _dead(np.tile(abs(np.sign(grad)), (calls[0].value.shape[0], 1)), 0)
        return units._replace(meaning="1 if its bias got a gradient"), is_faulty
    if name == "relu":
        return _dead(table, axis)
    if name in ("tanh", "sigmoid", "lstm"):
        return _saturated((table + 1) / 2 if name == "tanh" else table, axis, limit)
    return Units("standard deviation across the batch", table.std(0), axis), False


def mark(ops: list[Box], weights: dict[Box, Box], saturation_limit: float, fits: bool) -> None:
    """A net that `fits` its targets saturates because it is sure, which is no fault."""
    # A layer that runs at each step of a loop is judged on all its steps together.
    groups: dict[Hashable, tuple[str, Box, list[Box]]] = {}
    for op, name in ({op: op.title for op in weights} | activations(ops)).items():
        layer = op if op in weights else _layer_before(op, weights)
        if op.kind == "result" and op.sources and (layer or op.module):
            gate = op.sources[0].settings * (op not in weights)  # It may read a slice of the layer.
            key = (name, weights[layer], gate) if layer else op
            groups.setdefault(key, (name, layer or op, []))[2].append(op)
    for name, layer, calls in groups.values():
        units, is_faulty = _measure(name, calls, layer, saturation_limit)
        for op in calls:
            op.units = units
        if units and is_faulty and not op.mark and not (fits and units.state == "saturated"):
            first, index = int(units.faulty.argmax()), [0] * len(getattr(op.value, "shape", "0"))
            index[units.axis] = first
            count = f"{units.faulty.sum():,} of {len(units.faulty):,} units {units.state}"
            message = f"{describe(op, weights.get(layer))}, {count}; the first is unit {first}"
            op.mark = Mark(units.state, message, tuple(index))
