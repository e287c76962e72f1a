"""Fuse primitives into kernels, and turn those into machine code."""
