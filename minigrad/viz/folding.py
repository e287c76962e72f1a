"""Fold each loop into one step, and join the boxes that remain with arrows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from minigrad.viz import loops
from minigrad.viz.diagram import Arrow, Box, Diagram, Frame, shared
from minigrad.viz.wording import span, stem

WIDE = 8
"""An op with more inputs than this gets one box for all its leaves of a kind."""


def _absorb(box: Box, group: list[Box]) -> None:
    """Let `box` stand for the whole group, which is oldest first."""
    box.first_grad = group[0].grad if group[0].first_grad is None else group[0].first_grad
    box.count = sum(other.count for other in group)


def _marks(cells: Sequence[Box | None], step: str) -> str:
    """All the marks that one op has over the steps, each with its step."""
    found: dict[str, list[int]] = {}
    for k, box in enumerate(cells, 1):
        if box and box.mark:
            found.setdefault(box.mark, []).append(k)
    return "; ".join(
        f"{mark}; in {step} {ks[0]:,}" + f" and {len(ks) - 1:,} more" * (len(ks) > 1)
        for mark, ks in found.items()
    )


def _fold(ops: list[Box], into: dict[Box, Box], nested: bool = False) -> None:
    for steps in loops.find(ops):
        if nested and len(steps) <= 4 and len(ops) <= 32:
            continue  # the gates of a cell, which a reader wants to see side by side
        # The step to show is the one that went wrong, and else the last.
        marked = (k for k, step in enumerate(steps) if any(box and box.mark for box in step))
        shown = next(marked, len(steps) - 1)
        aside = f", showing step {shown + 1:,}" * (shown < len(steps) - 1)
        loop = Frame(f"× {len(steps):,} steps{aside}")
        whole = [box for step in (steps[0], steps[-1]) for box in step if box]
        depth = len(shared(whole[0].path, whole[-1].path))
        body, names = [], {}
        for cells in zip(*steps):
            column = [box for box in cells if box]
            box, last = cells[shown] or cells[-1], cells[-1]
            box.mark = _marks(cells, "inner step" if nested else "step")
            for a, b in zip(column[0].path[depth:], last.path[depth:]):
                names[b] = span(a.name, b.name)
            box.path = (*last.path[:depth], loop, *last.path[depth:])
            _absorb(box, column)
            into.update((x, box) for x in column if x is not box)
            body.append(box)
        for frame, name in names.items():
            frame.name = name
        _fold(body, into, nested=True)  # each level is at most a third as long


def _merge_leaves(diagram: Diagram) -> Diagram:
    """Leaves that play the same part, such as each step's input, become one."""
    parts: dict[Hashable, list[Arrow]] = {}
    for arrow in diagram.arrows:
        source, target, slot, _ = arrow
        alike = source.is_leaf and (target.count > 1 or len(target.inputs) > WIDE)
        few = target.count == 1 and len(target.inputs) <= 3 * WIDE
        part = target, slot, source.kind, few and stem(source.title)
        parts.setdefault(part if alike else arrow, []).append(arrow)
    merged, boxes = Diagram(diagram.boxes), {}
    for arrows in parts.values():
        leaves = tuple(arrow.source for arrow in arrows)
        if len(leaves) > 1 and leaves not in boxes:
            shown = set(arrows[0].target.inputs)
            box = max(reversed(leaves), key=lambda x: (bool(x.mark), x in shown))
            title, note = span(leaves[0].title, leaves[-1].title), f"1 of {len(leaves):,}"
            boxes[leaves] = replace(box, title=title, note=note)
            _absorb(boxes[leaves], list(leaves))
        source = boxes.get(leaves, leaves[0])
        for arrow in arrows:
            merged.connect(arrow._replace(source=source), diagram.arrows[arrow])
    return merged


def _place_leaves(diagram: Diagram) -> Diagram:
    """Put each leaf beside the op that uses it, again if need be: long arrows stall Graphviz."""
    places = {box: i for i, box in enumerate(diagram.boxes)}
    reach = len(places) if len(places) <= loops.LEAST else 4
    latest: dict[Box, tuple[Box, int]] = {}
    placed = Diagram()
    for arrow in sorted(diagram.arrows, key=lambda arrow: (places[arrow.target], arrow.slot)):
        leaf, op, size = arrow.source, arrow.target, diagram.arrows[arrow]
        if leaf.is_leaf:
            # Data stay outside the frames that begin with this op, unless each step has its own.
            outer = shared(diagram.boxes[places[op] - 1].path, op.path) if places[op] else ()
            looped = [i + 1 for i, frame in enumerate(op.path) if not frame.cls]
            inside = looped if leaf.count > 1 or leaf.kind == "parameter" else []
            path = op.path if leaf.owned else op.path[: max([len(outer), *inside])]
            copy, since = latest.get(leaf, (None, 0))
            if copy is None or places[op] - since > reach or (leaf.owned and copy.path != path):
                copy = replace(leaf, path=path, note="used again" if copy else leaf.note)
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
                place = slot if len(op.inputs) <= WIDE else -1
                diagram.connect(Arrow(source, target, place, loop), size)
    return _place_leaves(_merge_leaves(diagram) if fold else diagram)
