"""A diagram as plain text."""

from minigrad.viz import labels
from minigrad.viz.diagram import Diagram, Frame, Path, shared, shown


def _frame(frame: Frame) -> str:
    heights, words = labels.plot(frame)
    bars = "".join("_▁▂▃▄▅▆▇█"[round(8 * height)] for height in heights)
    return f"[{frame}]  {bars}  {words}".rstrip()


def listing(diagram: Diagram) -> str:
    """One numbered entry per box, indented under its modules and loops."""
    ids, inputs = {box: f"#{i}" for i, box in enumerate(diagram.boxes, 1)}, diagram.inputs()
    lines: list[str] = []
    path: Path = ()
    for box, key in ids.items():
        for level in range(len(shared(path, box.path)), len(box.path)):
            lines.append("  " * level + _frame(box.path[level]))
        path, title, (heading, _, formula) = box.path, labels.title(box), labels.heading(box)
        before = {a: f" of the {a.loop.unit} before" for a in inputs[box] if a.loop}
        sources = [ids[a.source] + before.get(a, "") for a in inputs[box]]
        origin = f"from {', '.join(sources)}" if sources else box.kind
        parts = [f"{key} {title}", formula or heading, labels.shape(box), origin, box.note]
        parts += [f"!! {mark}" for mark in labels.marks(box)]
        indent = "  " * len(path)
        lines.append(indent + "  ".join(part for part in parts if part and part != title))
        for name, texts in labels.rows(box):  # A line that ends in a comma runs on.
            lines.append(f"{indent}    {name:5} " + "; ".join(texts).replace(",;", ","))
        for arrow, source in zip(inputs[box], sources) if box.symbol else ():
            if chain := labels.chain_rule(shown(diagram.arrows[arrow])):
                lines.append(f"{indent}    {chain[0]}, so {source} gets {chain[1]}")
    return "\n".join(map(labels.visible, lines + diagram.caption))
