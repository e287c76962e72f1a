"""Hints that make Graphviz keep the main flow straight and the picture narrow."""

from collections import Counter

from minigrad.viz.diagram import Arrow, Box, Diagram, Path, shared
from minigrad.viz.labels import ROLES


class Placement:
    """Which leaves sit beside their op, and how long each arrow should be."""

    def __init__(self, diagram: Diagram, title_rows: bool) -> None:
        ranks = self.ranks = diagram.ranks()
        widths = self.widths = Counter(rank for box, rank in ranks.items() if not box.is_leaf)
        # Where arrows cross this many rows in all, a quick layout is worth more than a fine one.
        self.tangled = sum(abs(ranks[a.target] - ranks[a.source]) for a in diagram.arrows) > 1200

        # An op with a row to itself takes a leaf on either side, unless the arrow needs a label.
        uses = Counter(arrow.source for arrow in diagram.arrows)
        sides: dict[Box, list[Box]] = {}
        for leaf, op, _, _ in diagram.arrows:
            has_room = uses[leaf] == widths[ranks[op]] == 1
            labelled = op.symbol or op.title in ROLES
            if leaf.is_leaf and leaf.path == op.path and has_room and not labelled:
                sides.setdefault(op, []).append(leaf)
        self.side = {x: i for row in sides.values() if len(row) <= 2 for i, x in enumerate(row)}

        self.tops: dict[Path, int] = {}  # each frame's first row
        self.first_box: dict[Path, Box] = {}
        for box in sorted([x for x in ranks if x not in self.side], key=ranks.__getitem__):
            top = ranks[box] - (box.is_leaf and not box.owned)  # Data sit above the weights.
            for depth in range(len(box.path), 0, -1):
                path, top = box.path[:depth], top - title_rows
                self.tops[path] = min(top, self.tops.get(path, 0))
                self.first_box.setdefault(path, box)

    def hints(self, arrow: Arrow) -> dict[str, str]:
        """An arrow's attributes. With `dir`, its ends must be swapped: tails are placed first."""
        source, target, _, loop = arrow
        if loop:
            return {"dir": "back"}
        if source in self.side:
            return {"minlen": "0"} | ({"dir": "back"} if self.side[source] else {})
        # An arrow starts above the frame that it enters, not beside it.
        depth = len(shared(source.path, target.path))
        top = self.tops[target.path[: depth + 1]] if target.path[depth:] else self.ranks[target]
        spine = self.ranks[target] - self.ranks[source] == self.widths[self.ranks[source]] == 1
        return {"minlen": str(1 + self.ranks[target] - top), "weight": "300" if spine else "4"}
