"""Make a diagram smaller: close modules, and count what still does not fit."""

import math
from dataclasses import replace
from functools import reduce
from itertools import groupby

from minigrad.viz import layers
from minigrad.viz.diagram import Arrow, Box, Diagram, Path, Steps, replaced, shared
from minigrad.viz.labels import counted, size


def _merge(diagram: Diagram, into: dict[Box, Box]) -> Diagram:
    merged = Diagram(replaced(diagram.boxes, into), caption=list(diagram.caption))
    for (source, target, slot, loop), uses in diagram.arrows.items():
        a, b = into.get(source, source), into.get(target, target)
        if a is not b or loop in a.path:
            merged.arrows[Arrow(a, b, slot if b is target else -1, loop)] += uses
    return merged


def _count_ops(boxes: list[Box]) -> int:
    return sum(box.count for box in boxes if not box.is_leaf)


def calls(path: Path, boxes: list[Box]) -> dict[Steps, list[Box]]:
    """The ops that some boxes of a module stand for, by the step of the loops around the module."""
    found: dict[Steps, list[Box]] = {}
    for op in sorted([x for box in boxes for x in box.members if x.op], key=lambda x: x.order):
        found.setdefault(tuple(step for step in op.steps if step[0] in path), []).append(op)
    return found


def close(path: Path, ops: list[Box], is_part: bool = False) -> Box:
    """The box for one call of a module, with the numbers of its output."""
    (output, *others), level = layers.outputs(ops), sum(bool(frame.cls) for frame in path[:-1])
    title = str([frame for frame in output.path if frame.cls][level])
    note = counted(len(ops), "op")
    if count := sum(map(size, layers.parameters(ops))):
        note += f", {counted(count, 'parameter')}"
    # Where the module has no single output, the box says which it shows.
    shows = f"shows {output.title}" + f", 1 of {len(others) + 1} outputs" * bool(others)
    box = Box("group", title, output.value, output.grad, path[:-1], output.name, note=note)
    box.settings = shows if others or is_part else ""
    box.units, box.labels = output.units, output.labels
    box.steps, box.is_output = output.steps[: sum(x.steps > 0 for x in path)], output.is_output
    return box


def collapse(diagram: Diagram, depth: int) -> Diagram:
    """Draw each module inside `depth` others as one box. A marked box splits its module."""
    parts: dict[tuple[Path, int], list[Box]] = {}
    into, split = dict[Box, Box](), list[Path]()
    for box in diagram.boxes:
        ends = [i + 1 for i, frame in enumerate(box.path) if frame.cls][depth:]
        path = box.path[: ends[0]] if ends else ()
        if box.is_marked:
            split.append(path)
        elif path and box.is_leaf and not box.owned:
            into[box] = replace(box, path=path[:-1])
        elif path:
            parts.setdefault((path, len(split)), []).append(box)
    for (path, _), boxes in parts.items():
        for ops in calls(path, boxes).values():
            if not set(ops).isdisjoint(boxes):  # This is the call at the step on show.
                module = close(path, ops, path in split)
                module.count = _count_ops(boxes)
                into.update(dict.fromkeys(boxes, module))
    return _merge(diagram, into)


def _cut(diagram: Diagram, room: int) -> Diagram:
    """Keep the marks, the outputs and the start, and put one box in each gap between them."""
    boxes = diagram.boxes
    places = {box: i for i, box in enumerate(boxes)}
    sources = [[places[arrow.source] for arrow in arrows] for arrows in diagram.inputs().values()]
    # Of a culprit's thousands of calls only the first is sure to stay.
    marks = {x.mark: places[box] for box in reversed(boxes) for x in box.members if x.mark}.values()
    outputs = [i for i, box in enumerate(boxes) if box.is_output][: room // 4]
    causes = [j for i in marks for j in sources[i][:3]]
    steps = [i for i, box in enumerate(boxes) if not box.is_leaf]
    ends = sorted(steps, key=lambda i: min(2 * (i - steps[0]) + 2, len(boxes) - i))
    kept = {*marks, *outputs, len(boxes) - 1}
    for i in [*causes, *ends]:
        more = kept | {i, *[j for j in sources[i] if boxes[j].is_leaf][:3]}
        gaps = sum(j > 0 and j - 1 not in more for j in more)
        if len(more) + gaps > room:
            break
        kept = more
    row = [box for i, box in enumerate(boxes) if not (box.is_leaf and i in kept)]
    into: dict[Box, Box] = {}
    for keep, group in groupby(row, lambda box: places[box] in kept):
        if not keep:
            gap = list(group)
            count, path = _count_ops(gap), reduce(shared, (box.path for box in gap))
            title = counted(count, "more op") if count else counted(len(gap), "more input")
            into |= dict.fromkeys(gap, Box("group", title, path=path))
    cut, ops = _merge(diagram, into), counted(_count_ops(list(into)), "op")
    ranks, groups = cut.ranks(), set(into.values())
    for arrow in list(cut.arrows):  # A fan of long arrows would crowd out the boxes.
        far = [box for box in arrow[:2] if box not in groups]
        if len(far) == 1 and ranks[arrow.target] - ranks[arrow.source] > 3:
            del cut.arrows[arrow]
            far[0].note = far[0].note or "also linked to left-out ops"
    cut.caption += [f"Left out: {ops} and the inputs that feed them. Raise max_nodes to see more."]
    return cut


def fit(diagram: Diagram, depth: int | None, max_nodes: int, rows: float = math.inf) -> Diagram:
    """The diagram in at most `max_nodes` boxes, and `rows` high if closing modules will do."""

    def fits(diagram: Diagram) -> bool:
        return len(diagram.boxes) <= max_nodes and -min(diagram.ranks().values()) < rows

    if depth is not None:
        diagram = collapse(diagram, depth)
    elif not fits(diagram):
        deepest = max(sum(bool(frame.cls) for frame in box.path) for box in diagram.boxes)
        for level in reversed(range(min(deepest, 9))):
            closed = collapse(diagram, level)
            # With the whole model in one box there would be nothing left to see.
            if fits(closed) and (level or len(closed.boxes) > 10):
                closed.caption += [f"Modules are closed at depth={level}. Raise max_nodes to open."]
                return closed
        if rows < math.inf:
            return fit(diagram, depth, max_nodes)
    return diagram if len(diagram.boxes) <= max_nodes else _cut(diagram, max_nodes)
