"""See a graph: read it, mark its faults, and show it as a picture, a page, text or a table."""

from minigrad.viz.picture import Picture, draw
from minigrad.viz.table import Summary, summary

__all__ = ["Picture", "Summary", "draw", "summary"]
