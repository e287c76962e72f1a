"""Pictures of a graph: read it, mark its faults, fold it, and write it as DOT, text or a page."""

from minigrad.viz.picture import draw

__all__ = ["draw"]
