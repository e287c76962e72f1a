"""Hints that make Graphviz keep the main flow straight and the picture narrow."""

from collections import Counter

from minigrad.viz.diagram import Arrow, Box, Diagram, Frame, shared
from minigrad.viz.labels import ROLES


class Placement:
    """Which leaves sit beside their op, and how long each arrow should be."""

    def __init__(self, diagram: Diagram) -> None:
        ranks = self.ranks = diagram.ranks()
        widths = self.widths = Counter(rank for box, rank in ranks.items() if not box.is_leaf)
        # Where arrows cross this many rows in all, a quick layout is worth more than a fine one.
        self.tangled = sum(abs(ranks[a.target] - ranks[a.source]) for a in diagram.arrows) > 1200

        # An op with a row to itself takes a leaf on either side, unless the arrow needs a label.
        uses = Counter(arrow.source for arrow in diagram.arrows)
        flowing = {arrow.target for arrow in diagram.arrows if not arrow.source.is_leaf}
        sides: dict[Box, list[Box]] = {}
        for leaf, op, _, _ in diagram.arrows:
            near = leaf.path == op.path or (leaf.path == op.path[:-1] and op in flowing)
            labelled = op.symbol or op.title in ROLES
            if leaf.is_leaf and near and not labelled and uses[leaf] == widths[ranks[op]] == 1:
                sides.setdefault(op, []).append(leaf)
        self.side = {x: i for row in sides.values() if len(row) <= 2 for i, x in enumerate(row)}
        self.fed = {b: a.path for a, b, _, _ in diagram.arrows if a.is_leaf and a not in self.side}
        self.tops: dict[Frame, int] = {}
        for box in ranks.keys() - self.side:
            top = ranks[box] - (box.is_leaf and not box.owned)  # data sit above the weights
            self.tops |= {frame: min(top, self.tops.get(frame, 0)) for frame in box.path}

    def hints(self, arrow: Arrow) -> dict[str, str]:
        """An arrow's attributes. With `dir`, its ends must be swapped: tails are placed first."""
        source, target, _, loop = arrow
        if loop:
            return {"dir": "back"}
        if source in self.side:
            return {"minlen": "0"} | ({"dir": "back"} if self.side[source] else {})
        if target.symbol:
            return {}  # Graphviz's own symmetric tree suits a formula best
        # Start above the frame that it enters and above the target's leaves, not beside them.
        rows = 1 + (self.fed.get(target, source.path) != source.path)
        for frame in target.path[len(shared(source.path, target.path)) :][:1]:
            rows = max(rows, 1 + self.ranks[target] - self.tops[frame])
        spine = self.ranks[target] - self.ranks[source] == self.widths[self.ranks[source]] == 1
        return {"minlen": str(rows), "weight": "1" if source.is_leaf else "300" if spine else "4"}
