"""Mark the layers that keep a net from learning.

The limits were chosen on a grid of nets, with real training as the judge: see tests/viz/grid.py.
"""

import itertools
import math

import numpy as np

from minigrad.viz import units
from minigrad.viz.diagram import Box, Mark
from minigrad.viz.labels import known, largest, norm, number
from minigrad.viz.layers import PRODUCTS, describe, parameter

VANISHING, EXPLODING = 1e-5, 1e3
VANISHING_IN_TIME = 1e-10
"""Weights that are used again at later steps still learn from those, so a loop may fade more."""


def _fits(op: Box) -> bool:
    """Whether an op compares a prediction with targets, and the two agree."""
    results = [x.value for x in op.sources if x.kind == "result" and known(x.value)]
    data = [
        x.value for x in op.sources if x.kind == "input" and known(x.value) and x.value.size > 3
    ]
    for guess, y in itertools.product(results, data):
        if y.size == guess.size and np.corrcoef(guess.ravel(), y.ravel())[0, 1] > 0.85:
            return True
        if y.shape == guess.shape[:-1] and guess.size and np.mean(guess.argmax(-1) == y) > 0.85:
            return True
    return False


def _mark_gradients(ops: list[Box], weights: dict[Box, Box]) -> float:
    """Mark the first layer, counting from the output, whose gradient is out of all proportion.

    Return the largest ratio of a layer's gradient norm to that of the last layer.
    """
    last: dict[Box, float] = {}  # the gradient's norm at the last layer that a tensor feeds
    seen, faults, growth = set[Box](), set[str](), 1.0
    # Where backward() has freed the layers' gradients, those of their weights must do.
    is_freed = any(op.grad is not None and not known(op.grad) for op in weights)
    for op in reversed(ops):
        # An LSTM is one op for all its steps, and its first input has a gradient for each.
        grad = op.sources[0].grad if op.title == "lstm" else None
        sizes = [norm(x) for x in grad[::-1]] if known(grad) else []
        if op in weights and not sizes:
            sizes = [norm((weights[op] if is_freed else op).grad)]
        # A gradient of exactly 0 has another cause: dead units, or weights that start at 0.
        if found := [size for size in sizes if size and math.isfinite(size)]:
            ratio = found[-1] / last.setdefault(op, found[0])
            least = VANISHING_IN_TIME if weights[op] in seen or sizes[1:] else VANISHING
            fault, verb = ("vanishing", "vanishes") if ratio < 1 else ("exploding", "explodes")
            if not least <= ratio <= EXPLODING and fault not in faults and not op.mark:
                times = f"{number(ratio, 2)} times its size at the last layer"
                op.mark = Mark(fault, f"{describe(op, weights[op])}, gradient {verb}; {times}")
                faults.add(fault)
            seen.add(weights[op])
            growth = max(growth, ratio)
        for x in op.sources if op in last else ():
            last[x] = max(last.get(x, 0), last[op])
    return growth


def _mark_symmetry(weights: dict[Box, Box]) -> bool:
    """Units with the same outputs and the same gradients get the same updates for ever."""
    for op, weight in weights.items():
        tables = (units.by_unit([x], op)[0] for x in (op.value, op.grad))
        if all(x.shape[1] > 1 and np.ptp(x, axis=1).max() < 1e-5 * abs(x).max() for x in tables):
            op.mark = op.mark or Mark(
                "symmetric", f"{describe(op, weight)}, its units are all alike"
            )
            return True
    return False


def _mark_no_gradient(weights: dict[Box, Box], loss: Box) -> bool:
    """Mark the last of the layers, from the first on, whose weights get a gradient of exactly 0."""
    stuck = list(itertools.takewhile(lambda op: largest(weights[op].grad) == 0, weights))
    # A weight of 0 that has a gradient soon lets one through, and a loss of 0 needs none.
    will_open = any(largest(x.value) == 0 and largest(x.grad) for x in weights.values())
    if not stuck or will_open or not largest(loss.value):
        return False
    message = (
        f"{describe(op := stuck[-1], weights[op])}, no gradient; for its weights or earlier ones"
    )
    op.mark = op.mark or Mark("no gradient", message)
    return True


def _mark_signal(weights: dict[Box, Box]) -> None:
    """Mark where the differences between examples fade away, or blow up, and stay so to the end."""
    inputs = {
        op: x for op in weights for x in op.sources[:2] if not parameter(x) and op.results == ()
    }
    tables = {op: units.by_unit([x.value], op)[0] for op, x in inputs.items()}
    if not tables or min(map(len, tables.values())) < 4:
        return
    stds = {op: float(np.sqrt(table.var(0).mean())) for op, table in tables.items()}
    first = next(filter(None, stds.values()), math.nan)
    # One layer of zeros gets a gradient, and leaves 0 at the first step.
    low = min(0.006, first / 20) * (sum(largest(x.value) == 0 for x in {*weights.values()}) != 1)
    for fault, words, is_off in [
        ("collapsed", "barely differ between examples", lambda op: stds[op] < low),
        ("exploding", "blow up", lambda op: stds[op] > 20 * max(first, 1)),
    ]:
        run = list(itertools.takewhile(is_off, reversed(stds)))
        if run and not (box := inputs[run[-1]]).is_leaf:
            before = next((weights[op] for op in reversed(weights) if op.order < box.order), None)
            sizes = f"std {number(stds[run[-1]], 2)} across the batch, from {number(first, 2)}"
            box.mark = box.mark or Mark(fault, f"{describe(box, before)}, outputs {words}; {sizes}")


def mark(ops: list[Box]) -> None:
    """Mark the faults that one batch can show."""
    weights = {}  # Here a layer is a product with a parameter, which is its weight.
    for op in ops:
        sources = op.sources[-1:] if op.title == "lstm" else op.sources[1::-1]
        if op.title in (*PRODUCTS, "lstm") and op.kind == "result":
            weights.update([(op, x) for x in map(parameter, sources) if x][:1])
    fits, growth = any(map(_fits, ops[-20:])), _mark_gradients(ops, weights)
    # Nets learn in spite of much saturation, unless the gradient also grows from layer to layer.
    units.mark(ops, weights, 0.5 if growth > 30 else 0.85, fits)
    # Dead or saturated units would explain all the rest.
    is_explained = fits or any(op.mark and op.mark.fault in ("dead", "saturated") for op in ops)
    if weights and not _mark_symmetry(weights) and not is_explained:
        if not _mark_no_gradient(weights, ops[-1]):
            _mark_signal(weights)
