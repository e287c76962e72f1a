"""Fold each loop into one step, and join the boxes that remain with arrows."""

from collections.abc import Hashable
from dataclasses import replace

from minigrad.viz import loops
from minigrad.viz.diagram import Arrow, Box, Diagram, Frame, shared
from minigrad.viz.wording import span

WIDE = 8
"""An op with more inputs than this gets one box for all its leaves of a kind."""


def _absorb(box: Box, others: list[Box]) -> None:
    """Let `box` stand for all of `others`, which are in order and include it."""
    box.first = others[0].first or others[0]
    box.count = sum(other.count for other in others)
    if any(other.detail != box.detail for other in others[1:]) and not box.mark:
        box.detail = ""


def _fold(ops: list[Box], into: dict[Box, Box]) -> None:
    for steps in loops.find(ops):
        # The step to show is the one that went wrong, and else the last.
        marked = (k for k, step in enumerate(steps) if any(box and box.mark for box in step))
        shown = next(marked, len(steps) - 1)
        loop = Frame(f"× {len(steps):,} steps, showing step {shown + 1:,}")
        columns = [[box for box in column if box] for column in zip(*steps)]
        depth = len(shared(columns[0][1].path, columns[-1][-1].path))
        body, names = [], {}
        for column, whole, chosen, last in zip(columns, zip(*steps), steps[shown], steps[-1]):
            assert last
            box = next((x for x in column if x.mark), chosen or last)
            if box.mark and sum(bool(x.mark) for x in column) < len(column):
                box.mark += f", in step {whole.index(box) + 1:,}"
            for a, b in zip(column[0].path[depth:], last.path[depth:]):
                names[b] = span(a.name, b.name)
            box.path = (*last.path[:depth], loop, *last.path[depth:])
            _absorb(box, column)
            into.update((x, box) for x in column if x is not box)
            body.append(box)
        for frame, name in names.items():
            frame.name = name
        _fold(body, into)  # as deep as loops nest, and each is a third as long at most


def _merge_leaves(ops: list[Box], into: dict[Box, Box]) -> None:
    """Leaves that play the same part, such as each step's input, become one."""
    parts: dict[Hashable, list[Box]] = {}
    seen = set()
    for op in ops:
        for slot, x in enumerate(op.inputs):
            if x and x.is_leaf and x not in seen:
                seen.add(x)
                part = into.get(op, op), slot if len(op.inputs) <= WIDE else 0, x.kind
                parts.setdefault(part, []).append(x)
    for leaves in parts.values():
        if len(leaves) > 1:
            box = next((x for x in leaves if x.mark), leaves[-1])
            _absorb(box, leaves)
            box.note = f"{box.count:,} tensors"
            into.update((x, box) for x in leaves if x is not box)


def _place_leaves(diagram: Diagram) -> Diagram:
    """Put each leaf beside the op that uses it, again if need be: long arrows stall Graphviz."""
    places = {box: i for i, box in enumerate(diagram.boxes)}
    reach = len(places) if len(places) <= loops.LEAST else 4
    latest: dict[Box, tuple[Box, int]] = {}
    placed = Diagram()
    for arrow in sorted(diagram.arrows, key=lambda arrow: (places[arrow.target], arrow.slot)):
        leaf, op, size = arrow.source, arrow.target, diagram.arrows[arrow]
        if leaf.is_leaf:
            looped = [i + 1 for i, frame in enumerate(op.path) if not frame.cls and leaf.count > 1]
            path = op.path if leaf.path else op.path[: max(looped, default=0)]
            copy, since = latest.get(leaf, (None, 0))
            if copy is None or places[op] - since > reach:
                copy = replace(leaf, path=path, note="used again" if copy else leaf.note)
                copy.first = None if leaf.first is leaf else leaf.first
                latest[leaf] = copy, places[op]
            copy.path, arrow = shared(copy.path, path), arrow._replace(source=copy)
        placed.arrows[arrow] = size
    before: dict[Box, list[Box]] = {box: [] for box in places}
    for arrow in placed.arrows:
        if arrow.source.is_leaf:
            before[arrow.target].append(arrow.source)
    placed.boxes = list(dict.fromkeys(x for op in places for x in (*before[op], op)))
    return placed


def arrange(ops: list[Box], fold: bool) -> Diagram:
    """The diagram of the ops, which are oldest first, and of their leaves."""
    into: dict[Box, Box] = {}
    if fold:
        _fold(ops, into)
        for box, other in reversed(into.items()):  # an inner loop is folded after its outer one
            into[box] = into.get(other, other)
        _merge_leaves(ops, into)
    # The last step sets the order, since the first may lack some ops.
    diagram = Diagram(list(dict.fromkeys(into.get(op, op) for op in reversed(ops)))[::-1])
    places = {box: i for i, box in enumerate(diagram.boxes)}
    for op in ops:
        target = into.get(op, op)
        for slot, (x, size) in enumerate(zip(op.inputs, op.sizes)):
            if x:
                source, loop = into.get(x, x), None
                if places.get(source, -1) >= places[target]:
                    frames = reversed(shared(source.path, target.path))
                    loop = next((frame for frame in frames if not frame.cls), None)
                diagram.connect(Arrow(source, target, slot * (len(op.inputs) <= 3), loop), size)
    return _place_leaves(diagram)
