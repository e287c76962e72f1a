"""A diagram in Graphviz's DOT language."""

import html
import math
import textwrap
from collections import Counter
from typing import Any

from minigrad.viz.diagram import Box, Diagram, Frame
from minigrad.viz.wording import heading, number, rows, visible

INK, GREY, RED, BLUE, ORANGE = "#1f2933", "#5f6b76", "#b3141c", "#1f66b0", "#c25a00"
VANISHING, EXPLODING = 1e-6, 1e4
TANGLED = 600
"""Once arrows cross this many rows in all, a quick layout is worth more than a fine one."""

# Outline and shade tell the kinds apart, so that colour is never needed.
LOOKS = {
    "input": {"style": "filled,dashed", "fillcolor": "white"},
    "parameter": {"style": "filled", "fillcolor": "#c9ddf2", "penwidth": "1.6"},
    "result": {"style": "filled,rounded", "fillcolor": "#fffaeb"},
    "summary": {"style": "filled", "fillcolor": "#eceef1", "shape": "box3d"},
}


def _text(text: str, color: str = INK, size: int = 12, bold: bool = False) -> str:
    # Graphviz expands \N and its like even in HTML labels, and refuses an empty tag.
    text = html.escape(visible(text)[:400]).replace("\\", "\\\\") or " "
    return f'<font color="{color}" point-size="{size}">{f"<b>{text}</b>" if bold else text}</font>'


def _cell(text: str, more: str = "") -> str:
    return f'<td align="left" balign="left" valign="top" {more}>{text}</td>'


def _table(table: list[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in table)
    return f'<table border="0" cellspacing="0" cellpadding="1">{body}</table>'


def _label(box: Box) -> str:
    title, shape = heading(box)
    head = _cell(_text(title, size=14, bold=True))
    head += f'<td align="right">{_text(f"  {shape}", GREY, 11)}</td>'
    # A wide title widens all columns alike, so the numbers span many and stay by their labels.
    table = [_cell(_table([head]), 'colspan="12"')]
    for label, lines in rows(box):
        texts = "<br/>".join(_text(line) for line in lines)
        table.append(_cell(_text(f"{label} ", GREY)) + _cell(texts, 'colspan="11"'))
    if box.note:
        table.append(_cell(_text(box.note, GREY, 11), 'colspan="12"'))
    if box.mark:
        lines = [_text(f" {line} ", "white", bold=True) for line in box.mark.split(", ")]
        table.append(_cell("<br/>".join(lines), f'colspan="12" bgcolor="{RED}" cellpadding="3"'))
    return f"<{_table(table)}>"


def _stroke(size: float | None) -> tuple[dict[str, str], str]:
    """How an arrow shows the size of its gradient, and what the key says of that."""
    if size is None:
        return {"color": "#8793a0", "arrowhead": "empty", "arrowtail": "empty"}, ""
    if not math.isfinite(size):
        return {"color": RED, "penwidth": "1.5", "style": "dashed"}, "Dashed red: NaN or infinite."
    if size < VANISHING:
        return {"color": BLUE, "penwidth": "2", "style": "dotted"}, "Dotted: vanishing, below 1e-6."
    if size > EXPLODING:
        return {"color": ORANGE, "penwidth": "8"}, "Heavy orange: exploding, above 1e4."
    return {"color": "#3e4c59", "penwidth": f"{0.6 * (size / VANISHING) ** 0.095:.2f}"}, ""


def _cluster(frame: Frame, index: int) -> Any:
    import graphviz

    look = {"style": "rounded", "color": "#b5bec8", "penwidth": "1"}
    if not frame.cls:
        look = {"style": "rounded,filled", "color": GREY, "fillcolor": "#f2f4f7", "penwidth": "2"}
    label = _text(str(frame), GREY if frame.cls else INK, 12 if frame.cls else 14, not frame.cls)
    attributes = {"label": f"<{label}>", "labelloc": "t", "labeljust": "l", **look}
    return graphviz.Digraph(f"cluster{index}", graph_attr=attributes)


def _caption(diagram: Diagram) -> str:
    kinds = {box.kind for box in diagram.boxes}
    keys = {
        "input": "dashed = input",
        "parameter": "shaded = parameter",
        "result": "round = result",
    }
    texts = [*diagram.caption, f"Boxes: {', '.join(keys[k] for k in keys if k in kinds)}."]
    if sizes := [size for size in diagram.arrows.values() if size is not None]:
        strokes = sorted({_stroke(size)[1] for size in sizes} - {""})
        texts.append(" ".join(["Arrows: the thicker, the larger the gradient.", *strokes]))
    lines = [line for text in texts for line in textwrap.wrap(visible(text), 80)]
    return f"<{_table([_cell(' '), *[_cell(_text(line, GREY, 11)) for line in lines]])}>"


def _beside(diagram: Diagram) -> dict[Box, bool]:
    """The leaves that fit in their op's own row, out of the main flow: True if on the right."""
    ranks, uses = diagram.ranks(), Counter(arrow.source for arrow in diagram.arrows)
    abreast = Counter(rank for box, rank in ranks.items() if not box.is_leaf)
    sides: dict[Box, list[Box]] = {}
    for leaf, op, _, _ in diagram.arrows:
        if leaf.is_leaf and uses[leaf] == abreast[ranks[op]] == 1 and leaf.path == op.path:
            sides.setdefault(op, []).append(leaf)
    return {x: bool(i) for row in sides.values() if len(row) <= 2 for i, x in enumerate(row)}


def _arrows(graph: Any, diagram: Diagram, ids: dict[Box, str], sideways: bool) -> None:
    beside = {} if sideways else _beside(diagram)
    fed = {b: a.path for a, b, _, _ in diagram.arrows if a.is_leaf and a not in beside}
    carried = {(a.target, a.slot) for a in diagram.arrows if a.loop}
    for (source, target, slot, loop), size in diagram.arrows.items():
        look = _stroke(size)[0]
        words = ["next step"] if loop else ["at first"] * ((target, slot) in carried)
        if size is not None:
            look["tooltip"] = grad = f"grad {number(size)}"
            # Labels double the rows that Graphviz lays out, so a large picture goes without.
            if (size < VANISHING or size > EXPLODING) and (loop or len(ids) <= 20):
                words += (
                    ["grad falls to" if size < 1 else "grad grows to", number(size)]
                    if loop
                    else [grad]
                )
        if words and source not in beside:
            look["label"] = f"<{'<br/>'.join(_text(f' {x} ', look['color'], 11) for x in words)}>"
        if source in beside:
            look["minlen"] = "0"
        elif not sideways and not loop and fed.get(target, source.path) != source.path:
            look["minlen"] = "2"  # a row for the target's leaves, or frames would sit abreast
        look["weight"] = "1" if loop or source.is_leaf else "4"  # keeps the main flow straight
        if loop or beside.get(source):  # Graphviz puts the tail first
            source, target, look["dir"] = target, source, "back"
        graph.edge(ids[source], ids[target], **look)


def source(diagram: Diagram) -> str:
    """The DOT text. Node ids are made up, so that no name can be taken for syntax."""
    import graphviz

    font = {"fontname": "Helvetica,Arial,sans-serif"}
    sideways = sum(not box.is_leaf for box in diagram.boxes) <= 2
    graph = graphviz.Digraph(
        "minigrad",
        graph_attr={"rankdir": "LR" if sideways else "TB", "pad": "0.15", **font},
        node_attr={"shape": "box", "color": INK, "margin": "0.1,0.05", **font},
        edge_attr={"arrowsize": "0.7", "fontsize": "11", **font},
    )
    graph.attr(nodesep="0.35", ranksep="0.6" if sideways else "0.35", label=_caption(diagram))
    ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes, 1)}
    clusters: dict[tuple[Frame, ...], Any] = {(): graph}
    for box, key in ids.items():
        for n, frame in enumerate(box.path, 1):
            if box.path[:n] not in clusters:
                clusters[box.path[:n]] = _cluster(frame, len(clusters))
        look = LOOKS[box.kind] | ({"color": RED, "penwidth": "3"} if box.mark else {})
        clusters[box.path].node(key, _label(box), **look)
    for path in reversed(list(clusters)[1:]):  # a subgraph is copied in, so inner ones go first
        clusters[path[:-1]].subgraph(clusters[path])
    _arrows(graph, diagram, ids, sideways)
    ranks = diagram.ranks()
    if sum(abs(ranks[a.target] - ranks[a.source]) for a in diagram.arrows) > TANGLED:
        graph.attr(nslimit="0.5", mclimit="0.1", splines="line")
    return str(graph.source)
