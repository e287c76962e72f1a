"""A diagram in Graphviz's DOT language."""

import html
import math
import textwrap
from typing import Any

import graphviz

from minigrad.viz.diagram import Arrow, Box, Diagram, Frame
from minigrad.viz.layout import Layout
from minigrad.viz.wording import heading, number, rows, visible

INK, GREY, RED, BLUE, ORANGE = "#1f2933", "#5f6b76", "#b3141c", "#1f66b0", "#c25a00"
VANISHING, EXPLODING = 1e-6, 1e4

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
        lines = [_text(f" {line} ", "white", bold=True) for line in box.mark.split("; ")]
        table.append(_cell("<br/>".join(lines), f'colspan="12" bgcolor="{RED}" cellpadding="3"'))
    return f"<{_table(table)}>"


def _stroke(size: float | None) -> tuple[dict[str, str], str]:
    """How an arrow shows the size of its gradient, and what the key says of that."""
    if size is None:
        return {"color": "#8793a0", "arrowhead": "empty", "arrowtail": "empty"}, ""
    if not math.isfinite(size):
        return {"color": RED, "penwidth": "1.5", "style": "dashed"}, "Dashed red: NaN or infinite."
    if size < VANISHING:
        return {"color": BLUE, "penwidth": "2", "style": "dotted"}, "Dotted: below 1e-6."
    if size > EXPLODING:
        return {"color": ORANGE, "penwidth": "8"}, "Heavy orange: above 1e4."
    return {"color": "#3e4c59", "penwidth": f"{0.5 * (size / VANISHING) ** 0.112:.2f}"}, ""


def _cluster(frame: Frame, index: int) -> Any:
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


def _arrow(arrow: Arrow, size: float | None, starts: bool, roomy: bool) -> dict[str, str]:
    look, words = _stroke(size)[0], ["next step"] if arrow.loop else ["at first"] * starts
    if size is not None:
        look["tooltip"] = f"grad {number(size)}"
        extreme = size < VANISHING or size > EXPLODING
        if extreme and arrow.loop:
            words += [f"grad {'falls' if size < 1 else 'grows'} to", number(size)]
        elif extreme and roomy:
            words.append(look["tooltip"])
    if words:
        look["label"] = f"<{'<br/>'.join(_text(f' {x} ', look['color'], 11) for x in words)}>"
    return look


def source(diagram: Diagram) -> str:
    """The DOT text. Node ids are made up, so that no name can be taken for syntax."""
    font = {"fontname": "Helvetica,Arial,sans-serif"}
    graph = graphviz.Digraph(
        "minigrad",
        graph_attr={"pad": "0.15", "nodesep": "0.35", "ranksep": "0.35", **font},
        node_attr={"shape": "box", "color": INK, "margin": "0.1,0.05", **font},
        edge_attr={"arrowsize": "0.7", "fontsize": "11", **font},
    )
    graph.attr(label=_caption(diagram))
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
    layout = Layout(diagram)
    # In a loop, what shares its slot with a result of the loop feeds only the first step.
    fed = [a for a in diagram.arrows if a.slot >= 0 and a.source.count > 1 and not a.source.is_leaf]
    taken = {(a.target, a.slot): a for a in sorted(fed, key=lambda a: bool(a.loop))}
    for arrow, size in diagram.arrows.items():
        starts = taken.get((arrow.target, arrow.slot), arrow) != arrow
        # Labels double the rows that Graphviz lays out, so a large picture has few.
        look = _arrow(arrow, size, starts, roomy=len(ids) <= 20)
        look |= layout.hints(arrow)
        ends = [ids[arrow.source], ids[arrow.target]]
        graph.edge(*(reversed(ends) if "dir" in look else ends), **look)
    if layout.tangled:
        graph.attr(nslimit="0.5", mclimit="0.1", splines="line", outputorder="edgesfirst")
    return str(graph.source)
