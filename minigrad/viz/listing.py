"""A diagram as plain text."""

from minigrad.viz.diagram import Diagram, Path, shared
from minigrad.viz.wording import heading, rows, visible


def listing(diagram: Diagram) -> str:
    """One numbered entry per box, indented under its modules and loops."""
    # A frame is listed where its last box stands, so what it reads from outside comes before it.
    ends = {key: i for i, box in enumerate(diagram.boxes) for key in (*box.path, box)}
    boxes = sorted(diagram.boxes, key=lambda box: [ends[key] for key in (*box.path, box)])
    ids = {box: f"#{i}" for i, box in enumerate(boxes, 1)}
    sources: dict[str, list[str]] = {key: [] for key in ids.values()}
    for source, target, _, loop in diagram.arrows:
        sources[ids[target]].append(ids[source] + " of the step before" * bool(loop))
    lines: list[str] = []
    path: Path = ()
    for box, key in ids.items():
        for level in range(len(shared(path, box.path)), len(box.path)):
            lines.append(f"{'  ' * level}[{box.path[level]}]")
        path, (title, shape) = box.path, heading(box)
        origin = f"from {', '.join(sources[key])}" if sources[key] else box.kind
        parts = [f"{key} {title}", shape, origin, box.note, box.mark and f"!! {box.mark}"]
        indent = "  " * len(path)
        lines.append(indent + "  ".join(part for part in parts if part and part != title))
        lines += [f"{indent}    {label:5} {'; '.join(texts)}" for label, texts in rows(box)]
    return "\n".join(map(visible, lines + diagram.caption))
