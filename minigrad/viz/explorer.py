"""A diagram as a web page. Graphviz lays it out with all modules open, for the scripts in page/."""

import html
import json
from importlib import resources
from typing import Any

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz import dot, heatmaps, labels, shrinking
from minigrad.viz.diagram import Arrow, Box, Diagram, Path, Steps, Use
from minigrad.viz.rendering import render

BOXES = 600
"""A page of up to this many boxes leaves the closing of modules to its reader."""
RECORDS = 2500
"""Past this many tensors, the page keeps evenly spaced steps of each loop."""
BYTES = 7_500_000


class _Page:
    """Numbers the boxes, frames and arrays of a diagram, and describes each for the script.

    Each box, frame and arrow has a record for every step that is kept of the loops around it.
    """

    def __init__(self, diagram: Diagram, whole: Diagram) -> None:
        # A closed module speaks for the boxes of the `whole` that did not fit as well.
        self.whole, self.boxes = whole.boxes, {box: i for i, box in enumerate(diagram.boxes)}
        self.paths = {path: i for i, path in enumerate(diagram.paths())}
        self.loops = {path[-1]: i for path, i in self.paths.items() if path[-1].steps}
        self.arrays: dict[Any, tuple[int, Array, tuple[int, ...], int]] = {}
        members = [member for box in diagram.boxes for member in box.members]
        # A marked op and its inputs open at the entry that the mark is about.
        marked = [x for x in members if x.mark]
        self.focus = {id(y.value): x.mark.entry for x in marked if x.mark for y in (*x.sources, x)}
        always = {(x, x.shown) for x in self.loops} | {s for x in marked[:24] for s in x.steps}
        for most in [RECORDS >> k for k in range(11)]:
            spaced = {x: np.linspace(0, x.steps - 1, most).round() for x in self.loops}
            self.kept = always | {(x, int(k)) for x in spaced for k in spaced[x]}
            if sum(self.is_kept(x.steps) for x in members) <= RECORDS:
                break

    def is_kept(self, steps: Steps) -> bool:
        return all(step in self.kept or step[0] not in self.loops for step in steps)

    def records(self, items: Any, describe: Any) -> list[dict[str, Any]]:
        """One record for each step that is kept, with that step's place in each loop around it."""
        places = ({self.loops[x]: k for x, k in steps if x in self.loops} for steps, _ in items)
        found = {str(at): (at, x) for at, (steps, x) in zip(places, items) if self.is_kept(steps)}
        return [{"steps": at, **describe(item)} for at, item in found.values()]

    def array(self, x: Array, focus: tuple[int, ...], weight: int) -> int | None:
        """An array's number. Its room in the page grows with `weight`."""
        key, entry = (id(x), focus), (len(self.arrays), x, focus, weight)
        return self.arrays.setdefault(key, entry)[0] if labels.known(x) and x.size else None

    def tensor(self, x: Box) -> dict[str, Any]:
        shape, marked = getattr(x.value, "shape", ()), self.focus.get(id(x.value))
        index = marked or labels.first_bad(x.value) or labels.first_bad(x.grad)
        # An input with fewer dimensions was broadcast. Else the last dimensions were reduced.
        index = (*index[0 if x.mark else max(len(index) - len(shape), 0) :], *[0] * len(shape))
        focus = tuple(min(i, n - 1) for i, n in zip(index, shape))
        weight = 16 if marked or x.title == "softmax" else 4 if x.kind == "parameter" else 1
        return {
            "heading": list(map(labels.visible, labels.heading(x))),
            "rows": labels.rows(x),
            "note": x.note,
            "modules": [labels.visible(str(f)) for f in x.path if f.cls and not x.is_leaf],
            "mark": labels.visible(str(x.mark or "")),
            "focus": focus,
            "arrays": [self.array(array, focus, weight) for array in (x.value, x.grad)],
            "units": [self.array(y, (0,), 64) if labels.known(y) else y for y in x.units or ()],
        }

    def use(self, use: Use) -> dict[str, Any]:
        source, *chain = map(labels.visible, [labels.origin(use), *labels.chain_rule(use)])
        grad = (x := use.contribution) and [x.label, labels.signed(x)]
        return {"stroke": dot.stroke(x)[0], "source": source, "chain": chain, "grad": grad}

    def box(self, box: Box) -> dict[str, Any]:
        members = sorted(box.members, key=lambda x: bool(x.mark))  # A marked one wins its step.
        place = {"kind": box.kind, "frame": self.paths.get(box.path), "note": box.note}
        return place | {"records": self.records([(x.steps, x) for x in members], self.tensor)}

    def frame(self, path: Path) -> dict[str, Any]:
        frame, inside = path[-1], [x for x in self.whole if x.path[: len(path)] == path]
        calls = shrinking.calls(path, inside).items() if frame.cls else ()
        return {
            "kind": frame.kind,
            "frame": self.paths.get(path[:-1]),
            "title": labels.visible(str(frame)),
            "loop": [sorted(k for x, k in self.kept if x is frame), frame.shown],
            "plot": labels.plot(frame),
            "records": self.records(calls, lambda ops: self.tensor(shrinking.close(path, ops))),
        }

    def arrow(self, arrow: Arrow, uses: list[Use]) -> dict[str, Any]:
        # An arrow that leaves a loop belongs to the step that it comes from.
        steps = [tuple(dict(x.source.steps + x.op.steps).items()) for x in uses]
        ends, notes = [self.boxes[x] for x in arrow[:2]], dot.arrow_notes(arrow, uses)
        records = self.records(list(zip(steps, uses)), self.use)
        return {"ends": ends, "loop": bool(arrow.loop), "notes": notes, "records": records}


def _file(name: str) -> str:
    return (resources.files("minigrad.viz") / "page" / name).read_text("utf-8")


def page(whole: Diagram, most: int, rankdir: str, depth: int | None, timeout: float | None) -> str:
    """One HTML file that holds the graph, its style and its script."""
    # The page can open and close modules itself, so it takes more boxes if they are in some.
    diagram = shrinking.fit(whole, None, max(most, BOXES if whole.paths() else 0))
    source = dot.source(diagram, rankdir, title_rows=False)  # The script places the titles.
    layout = json.loads(render(source, "json0", timeout))
    placed = {x.get("name") or x["id"]: x for x in layout["objects"] + layout.get("edges", [])}
    parts = _Page(diagram, whole)
    graph = {
        "boxes": list(map(parts.box, parts.boxes)),
        "frames": list(map(parts.frame, parts.paths)),
        "arrows": [parts.arrow(*pair) for pair in diagram.arrows.items()],
        "places": {id: [x.get(k) for k in ("pos", "bb", "lp", "dir")] for id, x in placed.items()},
        "caption": list(map(labels.visible, dot.caption(diagram))),
        "depth": depth,
    }
    graph["arrays"] = heatmaps.encode(parts.arrays.values(), BYTES - len(json.dumps(graph)))
    # With every < spelled as an escape, no name can end the script element.
    data = json.dumps(graph, separators=(",", ":")).replace("<", "\\u003c")
    js = "\n".join(_file(f"{name}.js") for name in ("graph", "layout", "view", "panel", "main"))
    return _file("page.html").format(data=data, css=_file("page.css"), js=js)


def embed(page: str, text: str) -> str:
    """The page for a notebook, in a frame that shields each from the other, or else the text."""
    # In single quotes, the many double quotes of the page's JSON need no escape.
    quoted = html.escape(page, quote=False).replace("'", "&#39;")
    return _file("notebook.html").format(page=quoted, text=html.escape(text))
