"""A diagram in Graphviz's DOT language."""

import html
import math
import textwrap
from typing import Any

from minigrad.viz.diagram import Box, Diagram, Frame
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
    table = [f'<td colspan="2">{_table([head])}</td>']
    for label, lines in rows(box):
        texts = "<br/>".join(_text(line) for line in lines)
        table.append(_cell(_text(f"{label} ", GREY)) + _cell(texts))
    if box.note:
        table.append(_cell(_text(box.note, GREY, 11), 'colspan="2"'))
    if box.mark:
        mark = _text(f" {box.mark} ", "white", bold=True)
        table.append(f'<td colspan="2" bgcolor="{RED}" cellpadding="3">{mark}</td>')
    return f"<{_table(table)}>"


def _stroke(size: float | None) -> dict[str, str]:
    """How an arrow shows the size of its gradient."""
    if size is None:
        return {"color": "#9aa5b1", "penwidth": "0.8", "arrowhead": "empty"}
    if not math.isfinite(size):
        return {"color": RED, "penwidth": "2.5", "style": "dashed"}
    if size < VANISHING:
        return {"color": BLUE, "penwidth": "1.4", "style": "dotted"}
    width = min(0.5 * (size / VANISHING) ** 0.11, 8)
    return {"color": ORANGE if size > EXPLODING else "#3e4c59", "penwidth": f"{width:.2f}"}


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
    keys = {"input": "dashed: input", "parameter": "shaded: parameter", "result": "rounded: result"}
    key = ", ".join(text for kind, text in keys.items() if kind in kinds).capitalize() + "."
    if any(size is not None for size in diagram.arrows.values()):
        key += " A thicker arrow carries a larger gradient."
    lines = [line for text in [*diagram.caption, key] for line in textwrap.wrap(visible(text), 96)]
    return f"<{_table([_cell(' '), *[_cell(_text(line, GREY, 11)) for line in lines]])}>"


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
    graph.attr(nodesep="0.25", ranksep="0.6" if sideways else "0.3", label=_caption(diagram))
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
    for (tail, head, _, loop), size in diagram.arrows.items():
        look, words = _stroke(size), ["next step"] if loop else []
        if size is not None and not VANISHING <= size <= EXPLODING:
            words.append(f"grad {number(size)}")
        if words:
            look["label"] = f"<{'<br/>'.join(_text(f' {x} ', look['color'], 11) for x in words)}>"
        if loop:  # reversed, so that the layout still runs forward
            tail, head, look["dir"] = head, tail, "back"
        graph.edge(ids[tail], ids[head], **look)
    return str(graph.source)
