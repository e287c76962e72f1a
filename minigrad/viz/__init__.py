"""Pictures of a graph: read it, fold it, fit it to a budget, and write it as DOT or text."""
