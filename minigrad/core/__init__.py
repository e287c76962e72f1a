"""The engine: `Tensor`, the graph that it records and the walk back through that graph."""
