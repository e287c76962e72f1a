"""Fold each loop into one step, and join the boxes that remain with arrows."""

from dataclasses import replace

from minigrad.viz import layers, loops
from minigrad.viz.diagram import Arrow, Box, Diagram, Frame, Use, replaced, shared
from minigrad.viz.labels import largest, stem

WIDE = 8
"""An op with more inputs than this gets one box for all its leaves of a kind."""


def _gradient_sizes(steps: list[loops.Step]) -> list[float]:
    """How large the gradient is at each step, measured on the state that the steps hand on."""
    read = {x for box in steps[-1] if box for x in box.sources}
    columns = [column for column in zip(*steps) if column[-2] in read] or list(zip(*steps))[-1:]
    rows = [[largest(box.grad if box else None) for box in column] for column in columns]
    # A first step may lack the op. Of several states take the one that varies: not a running sum.
    known = [[size or 0 for size in row] for row in rows if None not in row[1:]]
    # Once backward() has freed those, each layer of a stack still has the gradient of its weight.
    weights = [layers.parameters([box for box in step if box])[:1] for step in steps]
    sizes = [largest(x.grad) for x in dict.fromkeys(x for found in weights for x in found)]
    if not known and len(sizes) == len(steps) and None not in sizes:
        return [size or 0 for size in sizes]
    return min(known, key=lambda row: min(row) / (max(row) or 1), default=[])


def _interest(op: Box) -> int:
    return 2 if op.is_marked or any(x.mark for x in op.sources if x.is_leaf) else op.is_output


def _fold(ops: list[Box], into: dict[Box, Box], nested: bool = False) -> None:
    for steps in loops.find(ops):
        if nested and len(steps) <= 4 and len(ops) <= 32:
            continue  # These are the gates of a cell, which a reader wants to see side by side.
        # The step to show is the first that went wrong or made an output, and else the last.
        ranks = [max(_interest(box) for box in step if box) for step in steps]
        shown = ranks.index(max(ranks)) if any(ranks) else len(steps) - 1
        first, before, last = ([box for box in steps[k] if box] for k in (0, -2, -1))
        has_own = set(layers.parameters(last)) - set(layers.parameters(before))
        unit = "layer" if has_own and any(x.title in layers.PRODUCTS for x in last) else "step"
        name = f"× {len(steps):,} {unit}s, showing {unit} {shown + 1:,}"
        loop = Frame(name, None, "", len(steps), unit, shown, _gradient_sizes(steps))
        depth, body = len(shared(first[0].path, last[-1].path)), []
        for cells in zip(*steps):
            box = cells[shown] or cells[-1]
            for k, cell in enumerate(cells):
                for member in cell.members if cell else ():
                    member.steps += ((loop, k),)
            into.update((cell, box) for cell in cells if cell and cell is not box)
            box.repeats = tuple(member for cell in cells if cell for member in cell.members)
            box.path, box.count = (*box.path[:depth], loop, *box.path[depth:]), len(box.repeats)
            body.append(box)
        _fold(body, into, nested=True)  # Each level is at most a third as long.


def _merge_leaves(diagram: Diagram) -> Diagram:
    """Leaves that play the same part, such as each step's input, become one."""
    parts: dict[object, list[Arrow]] = {}
    for arrow in diagram.arrows:
        source, target, slot, _ = arrow
        alike = source.is_leaf and (target.count > 1 or len(target.inputs) > WIDE)
        few = target.count == 1 and len(target.inputs) <= 3 * WIDE
        part = target, slot, source.kind, few and stem(source.title)
        parts.setdefault(part if alike else arrow, []).append(arrow)
    merged, boxes = Diagram(diagram.boxes), {}
    for arrows in parts.values():
        leaves, target = tuple(arrow.source for arrow in arrows), arrows[0].target
        uses = [use for arrow in arrows for use in diagram.arrows[arrow]]
        if len(leaves) > 1 and leaves not in boxes:
            shown = set(target.sources)
            box = max(reversed(leaves), key=lambda x: (x in shown, bool(x.mark)))
            note = f"and {len(leaves) - 1:,} more like it"
            if target.count > 1:
                unit = target.steps[-1][0].unit
                note = f"each {unit} has its own" if len(leaves) == target.count else "varies"
            repeats = tuple(replace(use.source, steps=use.op.steps) for use in uses)
            boxes[leaves] = replace(box, note=note, count=len(leaves), repeats=repeats)
        merged.arrows[arrows[0]._replace(source=boxes.get(leaves, leaves[0]))] += uses
    return merged


def _place_leaves(diagram: Diagram) -> Diagram:
    """Put each leaf beside the op that uses it, again if need be: long arrows stall Graphviz."""
    latest: dict[Box, tuple[Box, int]] = {}
    placed = Diagram()
    for place, (op, arrows) in enumerate(diagram.inputs().items()):
        # Data stay outside the frames that begin with this op, unless each step has its own.
        outer = shared(diagram.boxes[place - 1].path, op.path) if place else ()
        looped = [i + 1 for i, frame in enumerate(op.path) if frame.steps]
        for arrow in sorted(arrows, key=lambda arrow: arrow.slot):
            leaf, uses = arrow.source, diagram.arrows[arrow]
            if leaf.is_leaf:
                inside = looped if leaf.count > 1 or leaf.kind == "parameter" else []
                path = op.path if leaf.owned else op.path[: max([len(outer), *inside])]
                copy, since = latest.get(leaf, (None, 0))
                far = place - since > 4 and len(diagram.boxes) > loops.LEAST and not leaf.symbol
                if copy is None or far or (leaf.owned and copy.path != path):
                    copy = replace(leaf, path=path, note="used again" if copy else leaf.note)
                    latest[leaf] = copy, place
                    placed.boxes.append(copy)
                copy.path, arrow = shared(copy.path, path), arrow._replace(source=copy)
            placed.arrows[arrow] = uses
        placed.boxes.append(op)
    return placed


def arrange(ops: list[Box], fold: bool) -> Diagram:
    """The diagram of the ops, which are oldest first, and of their leaves."""
    into: dict[Box, Box] = {}
    if fold:
        _fold(ops, into)
        for box, other in reversed(into.items()):  # an inner loop is folded after its outer one
            into[box] = into.get(other, other)
    diagram = Diagram(replaced(ops, into))
    places = {box: i for i, box in enumerate(diagram.boxes)}
    for op in ops:
        target = into.get(op, op)
        for slot, x in enumerate(op.inputs):
            if isinstance(x, Box):
                source, loop = into.get(x, x), None
                if places.get(source, -1) >= places[target]:
                    frames = reversed(shared(source.path, target.path))
                    loop = next((frame for frame in frames if frame.steps), None)
                place = slot if len(op.inputs) <= WIDE else -1
                diagram.arrows[Arrow(source, target, place, loop)].append(Use(x, op, slot))
    return _place_leaves(_merge_leaves(diagram) if fold else diagram)
