"""What only scalars can show: a gradient as a sum of contributions, and each op as a formula."""

import itertools

from minigrad.viz.diagram import Box
from minigrad.viz.labels import known, size

SMALL = 60
"""A graph of up to this many ops, most of them on scalars, shows the chain rule on its arrows."""


def add_terms(ops: list[Box]) -> None:
    """Give each scalar the contributions that its gradient is the sum of, if they are few."""
    terms: dict[Box, list[float]] = {}
    for op in ops:
        for i, contribution in op.contributions.items():
            if isinstance(x := op.inputs[i], Box) and known(x.grad) and x.grad.size == 1:
                terms.setdefault(x, []).append(contribution.low)
    for box, parts in terms.items():
        # After backward(), the gradient may also hold contributions from outside this graph.
        if 1 < len(parts) < 10 and abs(sum(parts) - box.grad) <= 1e-5 * max(map(abs, parts)):
            box.terms = tuple(parts)


def add_symbols(ops: list[Box]) -> None:
    """In a small graph of scalars, call the tensors that have no name v1, v2 and so on."""
    if len(ops) <= SMALL and 2 * sum(size(op) == 1 for op in ops if op.inputs) > len(ops):
        boxes = dict.fromkeys(x for op in ops for x in (*op.sources, op))
        names = [x.name or (x.title if x.is_leaf and x.title != x.kind else "") for x in boxes]
        fresh = (f"v{i}" for i in itertools.count(1) if f"v{i}" not in names)
        for box, name in zip(boxes, names):
            box.symbol = name or next(fresh)
