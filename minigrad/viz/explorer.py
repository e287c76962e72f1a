"""A diagram as a web page. Graphviz lays it out with all modules open, for explorer.js."""

import html
import json
from collections.abc import Iterable
from importlib import resources
from typing import Any, TypeAlias, TypeVar

import numpy as np

from minigrad.ops.op import Array
from minigrad.viz import dot, heatmaps, labels
from minigrad.viz.diagram import Arrow, Box, Diagram, Frame
from minigrad.viz.rendering import render

BOXES = 600
"""A page of up to this many boxes leaves the closing of modules to its reader."""
RECORDS = 1200
"""Past this many tensors, the page keeps evenly spaced steps of each loop."""
BYTES = 1_800_000

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")


def _points(text: str) -> list[list[float]]:
    """Graphviz's `x,y x,y ...`, with y turned to run down the page."""
    pairs = (pair.split(",")[-2:] for pair in text.split())
    return [[round(float(x), 1), -round(float(y), 1)] for x, y in pairs]


def _kept_steps(diagram: Diagram) -> dict[Frame, set[int]]:
    """The steps of each loop that a reader can pick. Those that went wrong come first."""
    members = [member for box in diagram.boxes for member in box.members]
    loops = {frame for member in members for frame, _ in member.steps}
    marked = [step for member in members if member.mark for step in member.steps][:24]
    most = max((loop.steps for loop in loops), default=1)
    while True:
        kept = {x: {x.shown, *np.linspace(0, x.steps - 1, most, dtype=int).tolist()} for x in loops}
        for loop, k in marked:
            kept[loop].add(k)
        count = sum(all(k in kept[loop] for loop, k in x.steps) for x in members)
        if count <= RECORDS or most <= 2:
            return kept
        most = max(2, min(most - 1, most * RECORDS // count))


class _Page:
    """Numbers the boxes, frames and arrays of a diagram, and describes each for the script."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.kept = diagram, _kept_steps(diagram)
        self.boxes = {box: i for i, box in enumerate(diagram.boxes)}
        self.paths = {path: i for i, path in enumerate(diagram.paths())}
        self.loops = {path[-1]: i for path, i in self.paths.items()}
        self.arrays: dict[int, tuple[int, Array, int]] = {}

    def array(self, x: Array, weight: int) -> int | None:
        if not labels.known(x) or not x.size:
            return None
        return self.arrays.setdefault(id(x), (len(self.arrays), x, weight))[0]

    def per_step(self, items: Iterable[tuple[Box, T]]) -> list[tuple[dict[int, int], T]]:
        """One item for each step that is kept, with that step's place in each loop around it."""
        found: dict[tuple[tuple[int, int], ...], T] = {}
        for box, item in items:
            steps = [(loop, k) for loop, k in box.steps if loop in self.loops]
            if not found or all(k in self.kept.get(loop, [k]) for loop, k in steps):
                found[tuple((self.loops[loop], k) for loop, k in steps)] = item
        return [(dict(steps), item) for steps, item in found.items()]

    def tensor(self, steps: dict[int, int], x: Box) -> Json:
        weight = 16 if x.title == "softmax" else 1  # attention is read as a whole matrix
        return {
            "steps": steps,
            "heading": list(map(labels.visible, labels.heading(x))),
            "rows": labels.rows(x)[:2],
            "modules": [labels.visible(str(f)) for f in x.path if f.cls and not x.is_leaf],
            "mark": labels.visible(x.mark.message if x.mark else ""),
            "arrays": [self.array(x.value, weight), self.array(x.grad, 1)],
        }

    def box(self, box: Box, node: Json) -> Json:
        members = sorted(box.members, key=lambda x: bool(x.mark))  # a marked one wins its step
        records = [self.tensor(*pair) for pair in self.per_step(zip(members, members))]
        place = {"frame": self.paths.get(box.path), "at": _points(node["pos"])[0]}
        return {"kind": box.kind, "note": box.note, "records": records, **place}

    def frame(self, path: tuple[Frame, ...], cluster: Json) -> Json:
        frame = path[-1]
        left, bottom, right, top = map(float, cluster["bb"].split(","))
        bars, words = labels.plot(frame)
        return {
            "kind": "loop" if frame.steps else "module" if frame.cls else "pass",
            "frame": self.paths.get(path[:-1]),
            "title": labels.visible(str(frame)),
            "area": [left, -top, right, -bottom],
            "steps": sorted(self.kept.get(frame, [frame.shown])),
            "step": frame.shown,
            "bars": bars,
            "words": words,
        }

    def arrow(self, arrow: Arrow, notes: list[str], edge: Json) -> Json:
        tip, *points = _points(edge["pos"])  # the tip is listed first, whichever end it is at
        records = []
        for steps, use in self.per_step((use.op, use) for use in self.diagram.arrows[arrow]):
            chain, contribution = (
                list(map(labels.visible, labels.chain_rule(use))),
                use.contribution,
            )
            words = {"chain": chain, "contribution": contribution and labels.signed(contribution)}
            records.append({"steps": steps, "stroke": dot.stroke(contribution)[0], **words})
        return {
            "source": self.boxes[arrow.source],
            "target": self.boxes[arrow.target],
            "points": [*(points[::-1] if "dir" in edge else points), tip],
            "at": _points(edge["lp"])[0] if "lp" in edge else None,
            "loop": bool(arrow.loop),
            "notes": notes,
            "records": records,
        }


def page(diagram: Diagram, rankdir: str, depth: int | None, timeout: float | None) -> str:
    """One HTML file that holds the graph, its style and its script."""
    layout = json.loads(render(dot.source(diagram, rankdir), "json0", timeout))
    placed = {x.get("name") or x["id"]: x for x in layout["objects"] + layout.get("edges", [])}
    parts, notes = _Page(diagram), dot.arrow_notes(diagram).items()
    graph = {
        "boxes": [parts.box(box, placed[f"n{i + 1}"]) for box, i in parts.boxes.items()],
        "frames": [parts.frame(path, placed[f"cluster{i + 1}"]) for path, i in parts.paths.items()],
        "arrows": [parts.arrow(*pair, placed[f"a{i}"]) for i, pair in enumerate(notes, 1)],
        "caption": list(map(labels.visible, dot.caption(diagram))),
        "depth": depth,
    }
    arrays = [(x, weight, heatmaps.histogram(x)) for _, x, weight in parts.arrays.values()]
    for room in [round(2 ** (k / 2)) for k in range(28, 3, -1)]:
        if sum(min(x.size, room * weight) for x, weight, _ in arrays) > BYTES / 3 and room > 4:
            continue  # too many to be worth encoding
        graph["arrays"] = [heatmaps.corner(x, room * weight) | more for x, weight, more in arrays]
        if len(data := json.dumps(graph, separators=(",", ":"))) < BYTES:
            break
    files = resources.files("minigrad.viz")
    text = {x: (files / f"explorer.{x}").read_text("utf-8") for x in ("html", "css", "js")}
    # With every < spelled as an escape, no name can end the script element.
    return text["html"].format(data=data.replace("<", "\\u003c"), **text)


def embed(page: str, height: int) -> str:
    """The page for a notebook, in a frame as wide as the cell that shields each from the other."""
    style = "width: 100%; height: 100%; box-sizing: border-box; border: 1px solid #d5dae0"
    attributes = f'title="minigrad graph" sandbox="allow-scripts" style="{style}"'
    # In single quotes, the many double quotes of the page's JSON need no escape.
    quoted = html.escape(page, quote=False).replace("'", "&#39;")
    outer = f"height: {height}px; resize: vertical; overflow: hidden; padding-bottom: 8px"
    return f"<div style='{outer}'><iframe {attributes} srcdoc='{quoted}'></iframe></div>"
