"""Mark the layers that keep a net from learning.

The limits were chosen on a grid of nets, with real training as the judge: see tests/viz/grid.py.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from minigrad.viz import units
from minigrad.viz.diagram import Box, Mark
from minigrad.viz.labels import known, largest, norm, number
from minigrad.viz.layers import PRODUCTS, describe, parameter

Faults = Iterator[tuple[Box, str, str]]  # each with its box and its words

VANISHING, EXPLODING = 1e-5, 1e3
VANISHING_IN_TIME = 1e-10
"""Weights that are used again at later steps still learn from those, so a loop may fade more."""


def _fits(op: Box) -> bool:
    """Whether an op compares a prediction with targets, and the two agree."""
    for a, b in itertools.permutations([x for x in op.sources[:3] if known(x.value)], 2):
        if (a.kind, b.kind) == ("result", "input") and min(a.value.size, b.value.size) > 3:
            if b.value.shape == a.value.shape[:-1] and a.value.shape[-1] > 1:  # These are labels.
                return bool(np.mean(a.value.argmax(-1) == b.value) > 0.85)
            if b.value.size == a.value.size:
                return bool(np.corrcoef(a.value.ravel(), b.value.ravel())[0, 1] > 0.85)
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
        has_steps = op.title == "lstm" and known(op.sources[0].grad)
        sizes = [norm(x) for x in op.sources[0].grad[::-1]] if has_steps else []
        if op in weights and not sizes:
            sizes = [norm((weights[op] if is_freed else op).grad)]
        # A gradient of exactly 0 has another cause: dead units, or weights that start at 0.
        if found := [size for size in sizes if size and math.isfinite(size)]:
            ratio = found[-1] / last.setdefault(op, found[0])
            least = VANISHING_IN_TIME if weights[op] in seen or sizes[1:] else VANISHING
            fault, verb = ("vanishing", "vanishes") if ratio < 1 else ("exploding", "explodes")
            if not least <= ratio <= EXPLODING and fault not in faults and not op.mark:
                times = f"{number(ratio, 2)} times its size at the output end"
                op.mark = Mark(fault, f"{describe(op, weights[op])}, gradient {verb}; {times}")
                faults.add(fault)
            seen.add(weights[op])
            growth = max(growth, ratio)
        for x in op.sources if op in last else ():
            last[x] = max(last.get(x, 0), last[op])
    return growth


def _symmetry(weights: dict[Box, Box]) -> Faults:
    """Units with the same outputs and the same gradients get the same updates for ever."""
    for op in {weight: op for op, weight in weights.items()}.values():  # one call of each layer
        tables = (units.by_unit([x], op)[0] for x in (op.value, op.grad))
        if all(x.shape[1] > 1 and np.ptp(x, axis=1).max() < 1e-5 * abs(x).max() for x in tables):
            yield op, "symmetric", "its units are all alike"


def _no_signal(weights: dict[Box, Box], loss: Box, has_dropout: bool) -> Faults:
    """Where the gradient stops, or where the differences between examples fade or blow up."""
    zeros = {x for x in weights.values() if largest(x.value) == 0}
    stuck = list(itertools.takewhile(lambda op: largest(weights[op].grad) == 0, weights))
    # Weights of 0 that have a gradient soon let one through, and a loss of 0 needs none.
    if stuck and largest(loss.value) and not any(largest(x.grad) for x in zeros):
        yield stuck[-1], "no gradient", "no gradient; its weights get none, nor do earlier ones"
    inputs = {x: op for op in weights for x in op.sources[:2] if not (parameter(x) or op.results)}
    # The noise of dropout would pass for a signal.
    values = {x: x.now.value if has_dropout and x.now else x.value for x in inputs}
    tables = {x: units.by_unit([values[x]], op)[0] for x, op in inputs.items()}
    if tables and min(map(len, tables.values())) >= 4:
        stds = {x: float(np.sqrt(table.var(0).mean())) for x, table in tables.items()}
        first = next(filter(None, stds.values()), math.nan)
        # A single layer of zeros is no fault, since it leaves 0 at the first step.
        low, high = min(0.006, first / 20) * (len(zeros) != 1), 20 * max(first, 1)
        for x in [*itertools.takewhile(lambda x: not low <= stds[x] <= high, reversed(stds))][-1:]:
            sizes = f"std {number(stds[x], 2)} across the batch, from {number(first, 2)} at first"
            sizes += ", without dropout" * has_dropout
            if stds[x] < low:
                yield x, "collapsed", f"outputs barely differ between examples; {sizes}"
            elif stds[x] > high:
                yield x, "exploding", f"outputs blow up; {sizes}"


def mark(ops: list[Box]) -> None:
    """Mark the faults that one batch can show."""
    weights: dict[Box, Box] = {}  # Here a layer is a product with a parameter, its weight.
    for op in (op for op in ops if op.title in (*PRODUCTS, "lstm") and op.kind == "result"):
        sources = op.sources[-1:] if op.title == "lstm" else op.sources[1::-1]
        weights.update([(op, x) for x in map(parameter, sources) if x][:1])
    fits, growth = any(map(_fits, ops[-20:])), _mark_gradients(ops, weights)
    # A net that fits its targets saturates because it is sure. Others learn in spite of much
    # saturation, unless the gradient also grows from layer to layer.
    units.mark(ops, weights, 1 if fits else 0.5 if growth > 30 else 0.85)
    found = list(_symmetry(weights))
    # Dead or saturated units would explain why no signal gets through.
    if ops and not fits and not any(x.mark and x.mark.fault in ("dead", "saturated") for x in ops):
        found += _no_signal(weights, ops[-1], any(op.title == "dropout" for op in ops))
    for box, fault, words in found[:1]:
        weight = next((weights[op] for op in reversed(weights) if op.order <= box.order), None)
        # Equal weights also make contributions cancel, so the gradient only seems to vanish.
        if not box.mark or box.mark.fault == "vanishing":
            box.mark = Mark(fault, f"{describe(box, weight)}, {words}")
