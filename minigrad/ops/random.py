"""Random draws."""

from minigrad.ops.op import Op

sample = Op("sample", lambda rng, *xs, draw: draw(rng, *xs), kind="random", promotes=False)
"""`draw(rng, *xs)`. A draw is an input of the op that uses it, so that op can be run again."""
