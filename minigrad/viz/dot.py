"""A diagram in Graphviz's DOT language."""

import html
import math
import textwrap
from typing import Any

import graphviz

from minigrad.viz import labels
from minigrad.viz.diagram import Arrow, Box, Contribution, Diagram, Frame, Path, Use, shown
from minigrad.viz.layout import Placement

INK, GREY, RED, BLUE, ORANGE = "#1f2933", "#5f6b76", "#b3141c", "#1f66b0", "#c25a00"
PURPLE = "#7a2fa8"  # all that belongs to the backward pass
VANISHING, EXPLODING = 1e-6, 1e4

# Outline and shade tell the kinds apart, so that colour is never needed.
STYLES = {
    "input": {"style": "filled,dashed", "fillcolor": "white"},
    "parameter": {"style": "filled", "fillcolor": "#d6e6f7", "penwidth": "1.6"},
    "result": {"style": "filled,rounded", "fillcolor": "#fffaeb"},
    "backward": {"style": "filled,rounded", "fillcolor": "#f1e4fa", "color": PURPLE},
    "group": {"style": "filled", "fillcolor": "#eceef1", "shape": "box3d"},
    "module": {"style": "rounded", "color": "#b5bec8", "penwidth": "1"},
    "loop": {"style": "rounded,filled", "color": GREY, "fillcolor": "#f2f4f7", "penwidth": "2"},
    "pass": {"style": "rounded,dashed", "color": PURPLE, "penwidth": "1.5"},
}


def _text(text: str, color: str = INK, size: int = 12, bold: bool = False) -> str:
    # Graphviz expands \N and its like even in HTML labels, and refuses an empty tag.
    text = html.escape(labels.visible(text)[:400]).replace("\\", "\\\\") or " "
    return f'<font color="{color}" point-size="{size}">{f"<b>{text}</b>" if bold else text}</font>'


def _cell(text: str, more: str = "") -> str:
    return f'<td align="left" balign="left" valign="top" {more}>{text}</td>'


def _table(table: list[str], padding: int = 1) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in table)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def _label(box: Box) -> str:
    title, aside, formula = labels.heading(box)
    # The gap grows with the title, because the viewer's font may be wider than Graphviz's.
    head = _cell(_text(title, size=14, bold=True)) + _cell("", f'width="{8 + len(title[:60])}"')
    head += f'<td align="right">{_text(aside, GREY, 11)}</td>'
    # A wide title widens all columns alike, so the numbers span many and stay by their labels.
    table = [_cell(_table([head], padding=0), 'colspan="12"')]
    table += [_cell(_text(formula), 'colspan="12"')] if formula else []
    for name, lines in labels.rows(box):
        texts = "<br/>".join(_text(line, PURPLE if "grad" in name else INK) for line in lines)
        table.append(_cell(_text(f"{name} ", GREY)) + _cell(texts, 'colspan="11"'))
    table += [_cell(_text(box.note, GREY, 11), 'colspan="12"')] if box.note else []
    if marks := labels.marks(box):
        lines = [x for part in marks[0].split("; ") for x in textwrap.wrap(part, 44)]
        lines += [f"and {len(marks) - 1:,} more: print the picture for all"] * (len(marks) > 1)
        texts = "<br/>".join(_text(f" {line}   ", "white", bold=True) for line in lines)
        table.append(_cell(texts, f'colspan="12" bgcolor="{RED}" cellpadding="3"'))
    return f"<{_table(table)}>"


def stroke(contribution: Contribution | None) -> tuple[dict[str, str], str]:
    """How an arrow shows the size of its gradient, and what the key says of that."""
    if contribution is None:
        return {"color": "#8793a0", "arrowhead": "empty", "arrowtail": "empty"}, ""
    if not math.isfinite(size := contribution.size):
        return {"color": RED, "penwidth": "1.5", "style": "dashed"}, "Dashed red: NaN or infinite."
    if size < VANISHING:
        return {"color": BLUE, "penwidth": "2", "style": "dotted"}, "Dotted: below 1e-6."
    if size > EXPLODING:
        return {"color": ORANGE, "penwidth": "8"}, "Heavy orange: above 1e4."
    return {"color": "#52606d", "penwidth": f"{0.5 * (size / VANISHING) ** 0.1:.2f}"}, ""


def _bar(height: float, width: int) -> str:
    size = f'fixedsize="true" width="{width}" height="{1 + round(25 * height)}"'
    bar = f'<table {size} border="0" cellspacing="0" cellpadding="0" valign="bottom">'
    return f'<td>{bar}<tr><td {size} bgcolor="{PURPLE}"></td></tr></table></td><td width="1"></td>'


def _title(frame: Frame) -> str:
    if not frame.steps:
        return _text(str(frame), GREY) if frame.cls else _text(str(frame), PURPLE, 14, True)
    table = [_cell(_text(str(frame), INK, 14, True))]
    heights, words = labels.plot(frame)
    if heights:
        bars = "".join(_bar(x, min(16, 190 // len(heights))) for x in heights)
        table += [_cell(_table([bars + "<td></td>"], 0)), _cell(_text(words, PURPLE, 11))]
    return _table(table)


def caption(diagram: Diagram) -> list[str]:
    """The diagram's caption, and a key to what it holds."""
    texts = [*diagram.caption, "Boxes: dashed = input, shaded = parameter, round = result."]
    if uses := [use for use in map(shown, diagram.arrows.values()) if use.contribution]:
        strokes = sorted({stroke(use.contribution)[1] for use in uses} - {""})
        texts.append(" ".join(["Arrows: the thicker, the larger the gradient.", *strokes]))
    if any(use.op.symbol and labels.chain_rule(use) for use in uses):
        texts.append("On an arrow: local derivative × grad of its result = contribution.")
    return texts


def arrow_notes(arrow: Arrow, uses: list[Use]) -> list[str]:
    """The words on an arrow that hold at every step of a loop."""
    (use, *others), words = uses, ["next step"] * bool(arrow.loop)
    if not others and arrow.target.steps:
        words = [f"into {labels.place(use.op)}"]
    elif not others and arrow.source.steps:
        words = [f"from {labels.place(use.source)}"]
    # Where the order of two operands matters, and no formula of symbols gives it, the arrows do.
    is_ordered = use.op.title in labels.ROLES and len(use.op.sources) == 2 and not use.op.symbol
    if is_ordered and arrow.slot >= 0:
        words.append(labels.ROLES[use.op.title][use.slot])
    return words


def _arrow(arrow: Arrow, uses: list[Use]) -> dict[str, str]:
    style = stroke(grad := (use := shown(uses)).contribution)[0]
    lines = [_text(f"  {note} ", GREY, 11) for note in arrow_notes(arrow, uses)]
    if grad:
        style["tooltip"] = f"{labels.place(use.op)} {grad.label} {labels.signed(grad)}".strip()
    if arrow.target.symbol and (chain := labels.chain_rule(use)):
        lines += [_text(f"  {chain[0]} "), _text(f"  {chain[1]} ", PURPLE)]
    return style | ({"label": f"<{_table(list(map(_cell, lines)))}>"} if lines else {})


def _graph(diagram: Diagram, rankdir: str) -> Any:
    """An empty graph, with the fonts, the spacing and the caption."""
    font = {"fontname": "Helvetica,Arial,sans-serif"}
    graph = graphviz.Digraph(
        "minigrad",
        graph_attr={"pad": "0.15", "nodesep": "0.35", "ranksep": "0.35", **font},
        node_attr={"shape": "box", "color": INK, "margin": "0.1,0.05", **font},
        edge_attr={"arrowsize": "0.7", "fontsize": "11", **font},
    )
    lines = [x for text in caption(diagram) for x in textwrap.wrap(labels.visible(text), 80)]
    key = _table([_cell(" "), *[_cell(_text(line, GREY, 11)) for line in lines]])
    graph.attr(label=f"<{key}>", rankdir=rankdir)
    return graph


def source(diagram: Diagram, rankdir: str, title_rows: bool) -> str:
    """The DOT text. Ids are made up, so that no name can be taken for syntax.

    With `title_rows`, each frame's title is a node on a row of its own. Graphviz leads arrows
    round a node, but straight through a frame's label.
    """
    graph, layout = _graph(diagram, rankdir), Placement(diagram, title_rows)
    ids = {box: f"n{i}" for i, box in enumerate(diagram.boxes, 1)}
    titles = {path: f"t{i}" for i, path in enumerate(diagram.paths(), 1)}
    clusters: dict[Path, Any] = {(): graph}
    for i, path in enumerate(titles, 1):
        frame, label = path[-1], f"<{_title(path[-1])}>"
        clusters[path] = graphviz.Digraph(f"cluster{i}", graph_attr=STYLES[frame.kind])
        clusters[path].attr(label="" if title_rows else label, labelloc="t", labeljust="l")
        if title_rows:  # It sits above the frame's first box, or above an inner frame's title.
            first = layout.first_box[path]
            below = ids[first] if first.path == path else titles[first.path[: len(path) + 1]]
            clusters[path].node(titles[path], label, shape="plain")
            graph.edge(titles[path], below, style="invis")
    for box, key in ids.items():
        style = STYLES[box.kind] | ({"color": RED, "penwidth": "3"} if box.is_marked else {})
        clusters[box.path].node(key, _label(box), **style)
    for path in reversed(titles):  # A subgraph is copied in, so inner ones go first.
        clusters[path[:-1]].subgraph(clusters[path])
    for i, (arrow, uses) in enumerate(diagram.arrows.items()):
        # An arrow back to the top of a stack of layers would make it look recurrent.
        if not arrow.loop or arrow.loop.unit == "step":
            style = _arrow(arrow, uses) | layout.hints(arrow)
            ends = [ids[arrow.source], ids[arrow.target]]
            graph.edge(*(reversed(ends) if "dir" in style else ends), id=f"a{i}", **style)
    if layout.tangled:
        graph.attr(nslimit="0.5", mclimit="0.1", splines="line", outputorder="edgesfirst")
    return str(graph.source)
